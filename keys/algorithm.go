package keys

// Algorithms returns the values that an RFC 9421 alg parameter may have under this key. The registry
// has no name for secp256k1, so the two that follow its pattern are given.
func (k *PublicKey) Algorithms() []string {
	switch k.Type() {
	case Ed25519:
		return []string{"ed25519"}
	case P256:
		return []string{"ecdsa-p256-sha256"}
	case Secp256k1:
		return []string{"ecdsa-secp256k1-sha256", "ecdsa-k256-sha256"}
	}
	return nil
}
