// Package localca keeps the certificate authority of one anpctl home. Name constraints limit it to
// loopback, so trusting it lets its key speak for no other host.
package localca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/home/atomicfile"
)

const (
	certName = "ca.pem"
	keyName  = "ca-key.pem"

	caYears  = 30
	leafDays = 397 // the longest that every platform accepts
)

// CA is a home's certificate authority.
type CA struct{ pair tls.Certificate }

// CertFile returns where a home keeps its CA's certificate, whether or not it has one yet.
func CertFile(dir string) string { return filepath.Join(home.Dir(dir).CA(), certName) }

// Ensure returns the home's CA, and makes it on first use. Processes that race all get the same one.
func Ensure(home string) (*CA, error) {
	dir := filepath.Dir(CertFile(home))
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := create(dir); err != nil {
			return nil, fmt.Errorf("cannot make the local CA: %w", err)
		}
	}
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, certName), filepath.Join(dir, keyName))
	if err != nil {
		return nil, fmt.Errorf("the local CA cannot be used (%w); remove the folder %s to have a new one made",
			err, dir)
	}
	return &CA{pair}, nil
}

// create writes the key and the certificate together or not at all.
func create(dir string) error {
	key, der, err := issue(&x509.Certificate{
		// Two homes' CAs must differ in name, or a client that trusts both may try the wrong one.
		Subject:                     pkix.Name{CommonName: "anpctl local CA " + rand.Text()[:8]},
		NotAfter:                    time.Now().AddDate(caYears, 0, 0),
		KeyUsage:                    x509.KeyUsageCertSign,
		IsCA:                        true,
		BasicConstraintsValid:       true,
		MaxPathLenZero:              true,
		PermittedDNSDomainsCritical: true,
		PermittedDNSDomains:         []string{"localhost"},
		PermittedIPRanges: []*net.IPNet{
			{IP: net.IP{127, 0, 0, 0}, Mask: net.CIDRMask(8, 32)},
			{IP: net.IPv6loopback, Mask: net.CIDRMask(128, 128)},
		},
	}, nil)
	if err != nil {
		return err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	err = atomicfile.CreateFolder(dir, map[string][]byte{
		keyName:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
		certName: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
	})
	if errors.Is(err, fs.ErrExist) {
		return nil // another process was first
	} else if err != nil {
		return err
	}
	_ = os.Chmod(filepath.Join(dir, certName), 0o644) // for an agent in a container; not every file system has modes
	return nil
}

// issue makes a key and its certificate, which is self-signed if there is no issuer.
func issue(template *x509.Certificate, issuer *tls.Certificate) (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	return key, der, err
}

// Pool returns a pool that trusts this CA alone.
func (ca *CA) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.pair.Leaf)
	return pool
}

// ServerConfig returns a TLS configuration with a new certificate for localhost, 127.0.0.1, ::1
// and those of the given addresses that are loopback. Its key is never written to disk.
func (ca *CA) ServerConfig(addresses ...net.IP) (*tls.Config, error) {
	names := []net.IP{{127, 0, 0, 1}, net.IPv6loopback}
	for _, address := range addresses {
		// One name outside the constraints would make clients refuse the certificate for all of them.
		if address.IsLoopback() && !slices.ContainsFunc(names, address.Equal) {
			names = append(names, address)
		}
	}
	key, der, err := issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		NotAfter:    time.Now().AddDate(0, 0, leafDays),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{"localhost"},
		IPAddresses: names,
	}, &ca.pair)
	if err != nil {
		return nil, fmt.Errorf("cannot make a certificate with the local CA: %w", err)
	}
	leaf := tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	return &tls.Config{Certificates: []tls.Certificate{leaf}, MinVersion: tls.VersionTLS12}, nil
}
