package keys

import (
	"bytes"
	"crypto/sha512"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"testing"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/curve/scalar"
	"pgregory.net/rapid"
)

func goodSignatures(count, signers int) []Signed {
	var keys []*PrivateKey
	for seed := range signers {
		keys = append(keys, testKey(Ed25519, byte(seed)))
	}
	all := make([]Signed, count)
	for i := range all {
		key, message := keys[i%signers], fmt.Append(nil, "message ", i)
		all[i] = Signed{key.Public(), message, must(key.Sign(message))}
	}
	return all
}

// VerifyAll falls back on single checks, which would hide an equation that never holds.
func TestGoodSignaturesPassAsOneBatch(t *testing.T) {
	for _, count := range []int{2, 9, 300} { // the library changes its algorithm at 190 terms
		b := newBatch(count)
		for _, s := range goodSignatures(count, 4) {
			if !b.add(s) {
				t.Fatal("a good signature was left out")
			}
		}
		if !b.holds() {
			t.Errorf("a batch of %d fails", count)
		}
	}
}

func encode(point *curve.EdwardsPoint) []byte { return must(point.MarshalBinary()) }

func times(n uint64) *curve.EdwardsPoint {
	return new(curve.EdwardsPoint).MulBasepoint(curve.ED25519_BASEPOINT_TABLE, scalar.NewFromUint64(n))
}

// crafted signs with the secret a and the nonce r, under any encoding of their points.
func crafted(a, r uint64, key, commitment []byte) Signed {
	message := []byte("crafted")
	digest := sha512.Sum512(slices.Concat(commitment, key, message))
	s := must(scalar.NewFromBytesModOrderWide(digest[:]))
	s.Add(s.Mul(s, scalar.NewFromUint64(a)), scalar.NewFromUint64(r))
	return Signed{must(NewPublicKey(Ed25519, key)), message, slices.Concat(commitment, must(s.MarshalBinary()))}
}

// shifted adds to a signature's S, without reducing it.
func shifted(s Signed, by *big.Int) Signed {
	half := bytes.Clone(s.Signature[size:])
	slices.Reverse(half)
	new(big.Int).Add(new(big.Int).SetBytes(half), by).FillBytes(half)
	slices.Reverse(half)
	return Signed{s.Key, s.Message, slices.Concat(s.Signature[:size], half)}
}

func TestABatchGivesTheVerdictsOfSingleChecks(t *testing.T) {
	type sample struct {
		Signed
		valid bool
	}
	good := goodSignatures(4, 2)
	order, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
	orderFour := decodePoint(make([]byte, size))
	plusTorsion := func(n uint64) []byte { return encode(new(curve.EdwardsPoint).Add(times(n), orderFour)) }
	identity := encode(times(0))
	identityPlusP := slices.Concat([]byte{0xee}, bytes.Repeat([]byte{0xff}, 30), []byte{0x7f})
	identityNegative := slices.Concat(identity[:size-1], []byte{0x80})
	offCurve := slices.Concat([]byte{2}, make([]byte, size-1))
	k1 := testKey(Secp256k1, 1)
	samples := map[string]sample{
		"good":                 {good[0], true},
		"good, the same key":   {good[2], true},
		"good, another key":    {good[1], true},
		"secp256k1":            {Signed{k1.Public(), []byte("m"), must(k1.Sign([]byte("m")))}, true},
		"torsion in the key":   {crafted(5, 7, plusTorsion(5), encode(times(7))), true},
		"torsion in R":         {crafted(5, 7, encode(times(5)), plusTorsion(7)), true},
		"small R":              {crafted(5, 0, encode(times(5)), identity), true},
		"another message":      {Signed{good[0].Key, good[2].Message, good[0].Signature}, false},
		"another's key":        {Signed{good[1].Key, good[0].Message, good[0].Signature}, false},
		"short":                {Signed{good[0].Key, good[0].Message, good[0].Signature[:63]}, false},
		"S+1":                  {shifted(good[0], big.NewInt(1)), false},
		"S-1, to cancel S+1":   {shifted(good[2], big.NewInt(-1)), false},
		"S plus the order":     {shifted(good[0], order), false},
		"small key":            {crafted(0, 7, encode(orderFour), encode(times(7))), false},
		"key not reduced":      {crafted(0, 7, identityPlusP, encode(times(7))), false},
		"key off the curve":    {crafted(0, 7, offCurve, encode(times(7))), false},
		"R not reduced":        {crafted(5, 0, encode(times(5)), identityPlusP), false},
		"R with negative zero": {crafted(5, 0, encode(times(5)), identityNegative), false},
		"R off the curve":      {crafted(5, 0, encode(times(5)), offCurve), false},
	}
	check := func(t rapid.TB, names ...string) {
		var all []Signed
		for _, name := range names {
			all = append(all, samples[name].Signed)
		}
		for i, valid := range VerifyAll(all) {
			if valid != samples[names[i]].valid {
				t.Fatalf("%q is %v in %q", names[i], valid, names)
			}
		}
	}
	names := slices.Sorted(maps.Keys(samples))
	for _, first := range names {
		check(t, first)
		for _, second := range names {
			check(t, first, second)
		}
	}
	rapid.Check(t, func(t *rapid.T) { check(t, rapid.SliceOfN(rapid.SampledFrom(names), 0, 6).Draw(t, "batch")...) })
}

func BenchmarkVerifyAll(b *testing.B) {
	for _, count := range []int{1, 2, 8, 32, 256} {
		for _, signers := range slices.Compact([]int{min(count, 4), count}) {
			all := goodSignatures(count, signers)
			b.Run(fmt.Sprintf("%d from %d", count, signers), func(b *testing.B) {
				for b.Loop() {
					VerifyAll(all)
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/signature")
			})
		}
	}
}
