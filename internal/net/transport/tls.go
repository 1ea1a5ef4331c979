package transport

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/anpctl/anpctl/internal/wire"
)

const maxPEMBytes = 4 << 20

func (t *Transport) loadCertificates() error {
	for _, file := range t.config.CAFiles {
		text, err := wire.ReadTextFile(file, maxPEMBytes)
		if err != nil {
			return fmt.Errorf("--cacert: %w", err)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(text) {
			return fmt.Errorf("--cacert: %s holds no PEM certificate (-----BEGIN CERTIFICATE-----)", file)
		}
		t.authorities = append(t.authorities, text)
	}
	if t.config.CertFile == "" {
		if t.config.KeyFile != "" {
			return errors.New("--key is the key of a client certificate, and needs --cert; choose the signing identity with -i")
		}
		return nil
	}
	certificate, err := wire.ReadTextFile(t.config.CertFile, maxPEMBytes)
	if err != nil {
		return fmt.Errorf("--cert: %w", err)
	}
	keyFile := cmp.Or(t.config.KeyFile, t.config.CertFile)
	key, err := wire.ReadTextFile(keyFile, maxPEMBytes)
	if err != nil {
		return fmt.Errorf("--key: %w", err)
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return fmt.Errorf("cannot use the client certificate %s with the key in %s (--cert, --key): %w",
			t.config.CertFile, keyFile, err)
	}
	t.certificates = []tls.Certificate{pair}
	return nil
}

// tlsConfig returns the settings for one loopback host or, given "", for every other host.
func (t *Transport) tlsConfig(loopback string) *tls.Config {
	config := &tls.Config{Certificates: t.certificates, MinVersion: tls.VersionTLS12}
	if loopback != "" {
		// This switches off only the built-in check, for which the system's roots would have to be
		// loaded. That takes longer than the whole of a call to the local endpoint.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return t.verifyLoopback(loopback, state.PeerCertificates)
		}
	} else if len(t.authorities) > 0 {
		config.RootCAs = t.withAuthorities(systemRoots())
	}
	return config
}

// Roots returns every CA that t trusts now, for a connection that t does not make. The local CA's
// own name constraints keep it to loopback.
func (t *Transport) Roots() *x509.CertPool { return t.withLocalCA(t.withAuthorities(systemRoots())) }

func systemRoots() *x509.CertPool {
	if pool, err := x509.SystemCertPool(); err == nil {
		return pool
	}
	return x509.NewCertPool()
}

// withLocalCA reads the file each time: a listener may be older than the first run of the local endpoint.
func (t *Transport) withLocalCA(pool *x509.CertPool) *x509.CertPool {
	if local, err := os.ReadFile(t.config.LocalCAFile); err == nil {
		pool.AppendCertsFromPEM(local)
	}
	return pool
}

func (t *Transport) withAuthorities(pool *x509.CertPool) *x509.CertPool {
	for _, text := range t.authorities {
		pool.AppendCertsFromPEM(text)
	}
	return pool
}

// verifyLoopback checks a chain against the local CA and the user's, and then against the system's.
func (t *Transport) verifyLoopback(host string, chain []*x509.Certificate) error {
	options := x509.VerifyOptions{DNSName: host, Roots: t.withLocalCA(t.withAuthorities(x509.NewCertPool())),
		Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(options)
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		options.Roots = nil
		_, err = chain[0].Verify(options)
	}
	if err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
