package keys

import (
	"crypto/rand"
	"crypto/sha512"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/curve/scalar"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

// Signed is a message with its signature and the key to check that with.
type Signed struct {
	Key                *PublicKey
	Message, Signature []byte
}

// VerifyAll gives what [PublicKey.Verify] gives for each, at up to three times the speed.
func VerifyAll(all []Signed) []bool {
	valid := make([]bool, len(all))
	if len(all) > 1 {
		b := newBatch(len(all))
		for i, s := range all {
			valid[i] = b.add(s)
		}
		if !b.holds() {
			clear(valid)
		}
	}
	for i, s := range all {
		valid[i] = valid[i] || s.Key.Verify(s.Message, s.Signature)
	}
	return valid
}

// batch is the cofactored equation of RFC 8032 §5.1.7, summed over many signatures with a random
// 128-bit weight z for each:
//
//	[8]( Σ [z]R + Σ [z·k]A - [Σ z·S]B ) = 0
//
// The library's own batch has a term for each signature's A. Here a key has one term, however much
// it signed, which leaves a third of the work when there are few signers.
type batch struct {
	scalars []*scalar.Scalar // the first is that of B
	points  []*curve.EdwardsPoint
	ofKey   map[*PublicKey]*scalar.Scalar
	random  []byte
}

const weightSize = 16

func newBatch(capacity int) *batch {
	b := &batch{ofKey: map[*PublicKey]*scalar.Scalar{}, random: make([]byte, capacity*weightSize)}
	rand.Read(b.random)
	b.addTerm(scalar.New(), curve.ED25519_BASEPOINT_POINT)
	return b
}

func (b *batch) addTerm(factor *scalar.Scalar, point *curve.EdwardsPoint) {
	b.scalars, b.points = append(b.scalars, factor), append(b.points, point)
}

// add reports whether it took the signature. It takes none whose encoding a single check would refuse.
func (b *batch) add(s Signed) bool {
	if s.Key.kind != Ed25519 || len(s.Signature) != ed25519.SignatureSize {
		return false
	}
	var S, k, z scalar.Scalar
	A, R := s.Key.batchPoint(), decodePoint(s.Signature[:size])
	if _, err := S.SetCanonicalBytes(s.Signature[size:]); err != nil || A == nil || R == nil {
		return false
	}
	var digest [sha512.Size]byte
	hash := sha512.New()
	hash.Write(s.Signature[:size])
	hash.Write(s.Key.raw)
	hash.Write(s.Message)
	var weight [size]byte
	b.random = b.random[copy(weight[:weightSize], b.random):]
	_, _ = k.SetBytesModOrderWide(hash.Sum(digest[:0])) // only a wrong length fails
	_, _ = z.SetBits(weight[:])                         // the same

	ofKey := b.ofKey[s.Key]
	if ofKey == nil {
		ofKey = scalar.New()
		b.ofKey[s.Key] = ofKey
		b.addTerm(ofKey, A)
	}
	ofKey.Add(ofKey, k.Mul(&z, &k))
	b.scalars[0].Sub(b.scalars[0], S.Mul(&z, &S))
	b.addTerm(&z, R)
	return true
}

func (b *batch) holds() bool {
	return new(curve.EdwardsPoint).MultiscalarMulVartime(b.scalars, b.points).IsSmallOrder()
}

// batchPoint returns an Ed25519 key's point, or nil if the key verifies nothing.
func (k *PublicKey) batchPoint() *curve.EdwardsPoint {
	k.batchOnce.Do(func() {
		if point := decodePoint(k.raw); point != nil && !point.IsSmallOrder() {
			k.batched = point
		}
	})
	return k.batched
}

// decodePoint returns nil unless its 32 bytes are the canonical encoding of a point.
func decodePoint(encoded []byte) *curve.EdwardsPoint {
	compressed := (*curve.CompressedEdwardsY)(encoded)
	point, err := new(curve.EdwardsPoint).SetCompressedY(compressed)
	if err != nil || !compressed.IsCanonicalVartime() {
		return nil
	}
	return point
}
