package localca

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
)

// relayHeader holds a relay's proof: the server that it called, its certificate and a signature.
// Only a program that can read a home's CA key has such a certificate. The signature covers that
// server and one hop signature, so it is of no use anywhere else, or a second time.
const relayHeader = "Anpctl-Relay"

func relayDigest(r *http.Request, server string) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "anpctl relay %q %q %q", server, r.Host, r.Header.Values("Signature")))
	return sum[:]
}

// SignRelayed adds to an outgoing request the proof that its caller called the relay that serves with leaf.
func SignRelayed(r *http.Request, leaf *tls.Certificate) error {
	key, ok := leaf.PrivateKey.(*ecdsa.PrivateKey)
	if !ok {
		return nil // not from a local CA
	}
	signature, err := ecdsa.SignASN1(rand.Reader, key, relayDigest(r, r.URL.Host))
	encode := base64.RawURLEncoding.EncodeToString
	r.Header.Set(relayHeader, r.URL.Host+" "+encode(leaf.Certificate[0])+" "+encode(signature))
	return err
}

// IsRelayed reports whether a relay of the home sent an incoming request, and sent it to this listener.
func IsRelayed(r *http.Request, home string) bool {
	parts := strings.Split(r.Header.Get(relayHeader), " ")
	if len(parts) != 3 || !NamesListener(r, parts[0]) {
		return false
	}
	// Whatever cannot be read or decoded fails the checks below.
	der, _ := base64.RawURLEncoding.DecodeString(parts[1])
	signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
	authority, _ := os.ReadFile(CertFile(home))
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return false
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	_, err = leaf.Verify(x509.VerifyOptions{Roots: roots})
	key, ok := leaf.PublicKey.(*ecdsa.PublicKey)
	return err == nil && ok && ecdsa.VerifyASN1(key, relayDigest(r, parts[0]), signature)
}

// NamesListener reports whether the HOST[:PORT] of an https URL is the address on which a request
// came in. A host name is taken to be a loopback name.
func NamesListener(r *http.Request, authority string) bool {
	host, port, err := net.SplitHostPort(authority)
	if err != nil {
		host, port = strings.Trim(authority, "[]"), "443"
	}
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	ip := net.ParseIP(host)
	return ok && port == fmt.Sprint(local.Port) && (ip == nil || ip.Equal(local.IP))
}
