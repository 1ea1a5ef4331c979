package transport

import (
	"crypto/x509"
	"os"
)

// Roots returns every CA that t trusts now, for a connection that t does not make. The local CA's
// own name constraints keep it to loopback.
func (t *Transport) Roots() *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if local, err := os.ReadFile(t.config.LocalCAFile); err == nil {
		pool.AppendCertsFromPEM(local)
	}
	return t.withAuthorities(pool)
}
