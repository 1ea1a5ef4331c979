// Package sign makes and checks ANP's signatures: origin proofs on requests (P1 Appendix A), object
// proofs (P1 Appendix B) and HTTP message signatures (RFC 9421).
//
// It works on JSON text and takes keys as small interfaces. It knows no DID method, so its checks
// cover the bytes only; whether a key may speak for a sender is decided by package inspect.
package sign

import (
	"errors"
	"time"
)

// Signer is a private key. It picks the algorithm and hashes the message if that algorithm does.
type Signer interface {
	Sign(message []byte) (signature []byte, err error)
}

// Verifier is a public key. If it also has the method Algorithms() []string, as those of package keys
// do, a signature's alg parameter must be one of them.
type Verifier interface {
	Verify(message, signature []byte) bool
}

const (
	// Lifetime is how long a signature lasts unless its parameters say otherwise.
	Lifetime = 300 * time.Second
	// ClockSkew is how far a signer's clock may be from the verifier's.
	ClockSkew = 60 * time.Second
)

var (
	// ErrDigest means that the content is not what the carried digest was taken over.
	ErrDigest = errors.New("the digest does not match the content")
	// ErrAlgorithm means that the alg parameter names another algorithm than the key's.
	ErrAlgorithm = errors.New("the alg parameter is not the key's algorithm")
	// ErrSignature means that the key did not sign these bytes.
	ErrSignature = errors.New("the signature does not verify")
)
