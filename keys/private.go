package keys

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"
	k1ecdsa "github.com/decred/dcrd/dcrec/secp256k1/v4/ecdsa"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

// PrivateKey is a private key of any [KeyType]. It is safe for concurrent use.
type PrivateKey struct {
	secret []byte
	public *PublicKey
	sign   func(message []byte) ([]byte, error)
}

var errScalar = errors.New("the private key is zero or beyond the order of its curve")

// GenerateKey makes a key from the system's random source.
func GenerateKey(kind KeyType) (*PrivateKey, error) {
	for {
		secret := make([]byte, size)
		_, _ = rand.Read(secret) // it never fails
		if key, err := NewPrivateKey(kind, secret); !errors.Is(err, errScalar) {
			return key, err
		}
	}
}

// NewPrivateKey makes a key from its 32-byte seed or scalar.
func NewPrivateKey(kind KeyType, secret []byte) (*PrivateKey, error) {
	if len(secret) != size {
		return nil, fmt.Errorf("a private key has 32 bytes, and this one has %d", len(secret))
	}
	k := &PrivateKey{secret: bytes.Clone(secret)}
	var point []byte
	switch kind {
	case Ed25519:
		key := ed25519.NewKeyFromSeed(secret)
		point = key[size:]
		k.sign = func(message []byte) ([]byte, error) { return ed25519.Sign(key, message), nil }
	case Secp256k1:
		var key secp256k1.PrivateKey
		if overflows := key.Key.SetByteSlice(secret); overflows || key.Key.IsZero() {
			return nil, errScalar
		}
		point = key.PubKey().SerializeCompressed()
		k.sign = func(message []byte) ([]byte, error) {
			digest := sha256.Sum256(message)
			return k1ecdsa.SignCompact(&key, digest[:], true)[1:], nil // without the recovery byte
		}
	case P256:
		key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), secret)
		if err != nil {
			return nil, errScalar
		}
		point, _ = key.PublicKey.Bytes()
		k.sign = func(message []byte) ([]byte, error) { return signP256(key, message) }
	case X25519:
		key, err := ecdh.X25519().NewPrivateKey(secret)
		if err != nil {
			return nil, err
		}
		point = key.PublicKey().Bytes()
		k.sign = func([]byte) ([]byte, error) { return nil, errors.New("an X25519 key cannot sign") }
	}
	var err error
	if k.public, err = NewPublicKey(kind, point); err != nil {
		return nil, err
	}
	return k, nil
}

func signP256(key *ecdsa.PrivateKey, message []byte) ([]byte, error) {
	digest := sha256.Sum256(message)
	r, s, err := ecdsa.Sign(rand.Reader, key, digest[:])
	if err != nil {
		return nil, err
	}
	signature := make([]byte, 2*size)
	r.FillBytes(signature[:size])
	s.FillBytes(signature[size:])
	return signature, nil
}

// Public returns the key's public half.
func (k *PrivateKey) Public() *PublicKey { return k.public }

// Sign makes the 64-byte signature that [PublicKey.Verify] checks.
func (k *PrivateKey) Sign(message []byte) ([]byte, error) { return k.sign(message) }

// Format keeps the secret out of logs: every verb prints the public half.
func (k *PrivateKey) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "private key of %s", k.public) }
