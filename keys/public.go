package keys

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/big"
	"slices"
	"sync"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"
	k1ecdsa "github.com/decred/dcrd/dcrec/secp256k1/v4/ecdsa"
	"github.com/mr-tron/base58"
	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

// KeyType is a curve, under its name in a JWK.
type KeyType string

// The key types. X25519 keys are read, but sign nothing.
const (
	Ed25519   KeyType = "Ed25519"
	Secp256k1 KeyType = "secp256k1"
	P256      KeyType = "P-256"
	X25519    KeyType = "X25519"
)

// size is that of a seed, a scalar or a coordinate, on all four curves.
const size = 32

var keyTypes = []KeyType{Ed25519, Secp256k1, P256, X25519}

// hasY reports whether a key is a point with two coordinates.
func (t KeyType) hasY() bool { return t == Secp256k1 || t == P256 }

// multicodec returns the prefix that marks a public key of this type in multibase.
func (t KeyType) multicodec() []byte {
	switch t {
	case Ed25519:
		return []byte{0xed, 0x01}
	case Secp256k1:
		return []byte{0xe7, 0x01}
	case P256:
		return []byte{0x80, 0x24}
	}
	return []byte{0xec, 0x01}
}

// PublicKey is a public key of any [KeyType]. It is safe for concurrent use.
type PublicKey struct {
	kind KeyType
	raw  []byte // 32 bytes, or a compressed point

	// The point is computed on first use, since most keys of a document are never used.
	once    sync.Once
	edwards *ed25519.ExpandedPublicKey
	k1      *secp256k1.PublicKey
	p256    *ecdsa.PublicKey

	fingerprintOnce sync.Once
	fingerprint     string

	batchOnce sync.Once
	batched   *curve.EdwardsPoint
}

// NewPublicKey makes a key from its 32 bytes or, for secp256k1 and P-256, from a SEC 1 point.
func NewPublicKey(kind KeyType, raw []byte) (*PublicKey, error) {
	switch {
	case !slices.Contains(keyTypes, kind):
		return nil, unsupportedCurve(string(kind))
	case kind.hasY() && len(raw) == 1+2*size:
		return compress(kind, raw)
	case kind.hasY() && len(raw) != 1+size:
		return nil, fmt.Errorf("a %s public key has 33 or 65 bytes, and this one has %d", kind, len(raw))
	case !kind.hasY() && len(raw) != size:
		return nil, fmt.Errorf("an %s public key has 32 bytes, and this one has %d", kind, len(raw))
	}
	return &PublicKey{kind: kind, raw: bytes.Clone(raw)}, nil
}

// compress checks a point at once, as a wrong y would be lost otherwise.
func compress(kind KeyType, point []byte) (*PublicKey, error) {
	var err error
	if kind == Secp256k1 {
		_, err = secp256k1.ParsePubKey(point)
	} else {
		_, err = ecdsa.ParseUncompressedPublicKey(elliptic.P256(), point)
	}
	if err != nil {
		return nil, notOnCurve(kind)
	}
	parity := point[2*size] & 1
	return &PublicKey{kind: kind, raw: append([]byte{2 | parity}, point[1:1+size]...)}, nil
}

func notOnCurve(kind KeyType) error { return fmt.Errorf("the key is not a point on %s", kind) }

func (k *PublicKey) expand() {
	k.once.Do(func() {
		switch k.kind {
		case Ed25519:
			k.edwards, _ = ed25519.NewExpandedPublicKey(k.raw)
		case Secp256k1:
			k.k1, _ = secp256k1.ParsePubKey(k.raw)
		case P256:
			if x, y := elliptic.UnmarshalCompressed(elliptic.P256(), k.raw); x != nil {
				point := slices.Concat([]byte{4}, k.raw[1:], y.FillBytes(make([]byte, size)))
				k.p256, _ = ecdsa.ParseUncompressedPublicKey(elliptic.P256(), point)
			}
		}
	})
}

// Check reports bytes that have a key's length but are no point on its curve. Such a key verifies nothing.
func (k *PublicKey) Check() error {
	if k.expand(); k.kind != X25519 && k.edwards == nil && k.k1 == nil && k.p256 == nil {
		return notOnCurve(k.kind)
	}
	return nil
}

// Type returns the key's curve.
func (k *PublicKey) Type() KeyType { return k.kind }

// Bytes returns the key's 32 bytes or, for secp256k1 and P-256, its compressed point.
func (k *PublicKey) Bytes() []byte { return bytes.Clone(k.raw) }

// Equal reports whether both are the same key. Nil equals nothing.
func (k *PublicKey) Equal(other *PublicKey) bool {
	return k != nil && other != nil && k.kind == other.kind && bytes.Equal(k.raw, other.raw)
}

// String returns the key in multibase, as a Multikey and a did:key hold it.
func (k *PublicKey) String() string {
	return "z" + base58.Encode(append(k.kind.multicodec(), k.raw...))
}

// Verify checks a pure Ed25519 signature, or an ECDSA one over SHA-256 that is written as r and s.
// A high s is accepted, since the Python and TypeScript SDKs write it.
func (k *PublicKey) Verify(message, signature []byte) bool {
	if len(signature) != 2*size || k.Check() != nil {
		return false
	}
	if k.kind == Ed25519 {
		return ed25519.VerifyExpanded(k.edwards, message, signature)
	}
	digest := sha256.Sum256(message)
	switch k.kind {
	case Secp256k1:
		var r, s secp256k1.ModNScalar
		overflows := r.SetByteSlice(signature[:size]) || s.SetByteSlice(signature[size:])
		return !overflows && k1ecdsa.NewSignature(&r, &s).Verify(digest[:], k.k1)
	case P256:
		r, s := new(big.Int).SetBytes(signature[:size]), new(big.Int).SetBytes(signature[size:])
		return ecdsa.Verify(k.p256, digest[:], r, s)
	}
	return false
}

// point returns the uncompressed SEC 1 point of a secp256k1 or P-256 key, and the bytes of any other.
func (k *PublicKey) point() []byte {
	switch k.expand(); {
	case k.k1 != nil:
		return k.k1.SerializeUncompressed()
	case k.p256 != nil:
		point, _ := k.p256.Bytes()
		return point
	}
	return k.raw
}

// JWK returns the key as a JSON Web Key, in the canonical spelling of RFC 7638.
func (k *PublicKey) JWK() []byte {
	encode := base64.RawURLEncoding.EncodeToString
	if point := k.point(); len(point) == 1+2*size {
		return fmt.Appendf(nil, `{"crv":%q,"kty":"EC","x":%q,"y":%q}`,
			k.kind, encode(point[1:1+size]), encode(point[1+size:]))
	}
	return fmt.Appendf(nil, `{"crv":%q,"kty":"OKP","x":%q}`, k.kind, encode(k.raw))
}

// Fingerprint returns the key's RFC 7638 thumbprint, which follows "e1_" or "k1_" in a did:wba.
func (k *PublicKey) Fingerprint() string {
	k.fingerprintOnce.Do(func() {
		digest := sha256.Sum256(k.JWK())
		k.fingerprint = base64.RawURLEncoding.EncodeToString(digest[:])
	})
	return k.fingerprint
}
