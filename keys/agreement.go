package keys

import (
	"bytes"
	"crypto/ecdh"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/internal/wire"
)

const (
	keyAgreement  = "keyAgreement"
	contextX25519 = "https://w3id.org/security/suites/x25519-2019/v1"
)

// AddKeyAgreement returns a DID document with an X25519 key added under keyAgreement, and without its proof:
// the caller signs it again. The key has the only form that the official Go SDK accepts, and the first free
// id from #key-3 on, which is the SDKs' name for it.
func AddKeyAgreement(document []byte, key *PublicKey) ([]byte, error) {
	if key.kind != X25519 {
		return nil, fmt.Errorf("key agreement takes an X25519 key, not %s", key.kind)
	}
	parsed, err := parseBareDocument(document)
	if err != nil {
		return nil, err
	}
	root, _ := wire.ParseObject(document) // it has just been parsed
	method := methodJSON{Type: "X25519KeyAgreementKey2019", Controller: parsed.ID, Multibase: key.String()}
	for n := 3; method.ID == "" || parsed.Method(method.ID) != nil; n++ {
		method.ID = parsed.ID + "#key-" + strconv.Itoa(n)
	}
	text, err := json.Marshal(method)
	if err != nil {
		return nil, err
	}
	return root.Edit(
		withItem(root, "@context", wire.Quote(contextX25519)),
		withItem(root, "verificationMethod", text),
		withItem(root, keyAgreement, wire.Quote(method.ID)),
		wire.Drop("proof"),
	), nil
}

// withItem adds an item to a list that lacks it. A single value counts as a list of one.
func withItem(root wire.Value, name string, item []byte) wire.Member {
	var items [][]byte
	switch list := root.Get(name); list.Kind() {
	case wire.Missing, wire.Null:
		if name == "@context" {
			items = [][]byte{wire.Quote(contextDID)}
		}
	case wire.Array:
		for old := range list.Children() {
			items = append(items, old.Raw())
		}
	default:
		items = [][]byte{list.Raw()}
	}
	if !slices.ContainsFunc(items, func(old []byte) bool { return bytes.Equal(old, item) }) {
		items = append(items, item)
	}
	return wire.Set(name, array(items...))
}

// AgreementKeys returns the X25519 keys that the identity holds and may use now for key agreement,
// in the document's order.
func (i *Identity) AgreementKeys() []HeldKey {
	return slices.DeleteFunc(i.Keys(), func(held HeldKey) bool {
		return held.Key.public.kind != X25519 || i.Document.CheckKey(held.Method, keyAgreement, time.Now()) != nil
	})
}

// ECDH returns an X25519 key in the standard library's form.
func (k *PrivateKey) ECDH() (*ecdh.PrivateKey, error) {
	if k.public.kind != X25519 {
		return nil, errNotX25519
	}
	return ecdh.X25519().NewPrivateKey(k.secret)
}

// ECDH returns an X25519 key in the standard library's form.
func (k *PublicKey) ECDH() (*ecdh.PublicKey, error) {
	if k.kind != X25519 {
		return nil, errNotX25519
	}
	return ecdh.X25519().NewPublicKey(k.raw)
}

var errNotX25519 = errors.New("it is not an X25519 key")
