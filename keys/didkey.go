package keys

import (
	"strings"

	"github.com/oasisprotocol/curve25519-voi/primitives/x25519"
)

const didKeyPrefix = "did:key:"

// DIDKey returns the did:key of this key.
func (k *PublicKey) DIDKey() string { return didKeyPrefix + k.String() }

// key returns the key of a did:key, which ParseDID has seen to be one.
func (d DID) key() *PublicKey {
	key, _ := ParsePublicKey(strings.TrimPrefix(d.text, didKeyPrefix))
	return key
}

// keyDocument expands a did:key. An Ed25519 key gets its X25519 twin for key agreement.
func keyDocument(key *PublicKey) (*Document, error) {
	if err := key.Check(); err != nil {
		return nil, err
	}
	draft := documentJSON{Context: []string{contextDID, contextMultikey}, ID: key.DIDKey()}
	add := func(key *PublicKey) []string {
		multibase := key.String()
		method := methodJSON{ID: draft.ID + "#" + multibase, Type: "Multikey", Controller: draft.ID, Multibase: multibase}
		draft.Methods = append(draft.Methods, method)
		return []string{method.ID}
	}
	own := add(key)
	if key.kind != X25519 {
		draft.Authentication, draft.Assertion, draft.Invocation, draft.Delegation = own, own, own, own
	}
	if key.kind != Ed25519 {
		draft.KeyAgreement = own
	} else if twin, ok := x25519.EdPublicKeyToX25519(key.raw); ok {
		draft.KeyAgreement = add(&PublicKey{kind: X25519, raw: twin})
	}
	return ParseDocument(draft.text())
}
