package keys

import "github.com/oasisprotocol/curve25519-voi/primitives/ed25519"

// Signed is a message with its signature and the key to check that with.
type Signed struct {
	Key                *PublicKey
	Message, Signature []byte
}

// VerifyAll gives what [PublicKey.Verify] gives for each, at about twice the speed.
func VerifyAll(all []Signed) []bool {
	valid := make([]bool, len(all))
	var batched []int
	for i, s := range all {
		if s.Key.expand(); len(all) > 1 && s.Key.edwards != nil && len(s.Signature) == ed25519.SignatureSize {
			batched = append(batched, i)
		} else {
			valid[i] = s.Key.Verify(s.Message, s.Signature)
		}
	}
	if len(batched) == 0 {
		return valid
	}
	batch := ed25519.NewBatchVerifierWithCapacity(len(batched))
	for _, i := range batched {
		batch.AddExpanded(all[i].Key.edwards, all[i].Message, all[i].Signature)
	}
	_, results := batch.Verify(nil)
	for n, i := range batched {
		valid[i] = results[n]
	}
	return valid
}
