package keys

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

// SignDocument returns a DID document with a new proof of its own, made by a key of the identity that the
// document lists. The proof keeps the form and the further members of the one that it replaces. Without
// one, it takes the form of the identity's document, or else the SDKs'. A zero created means now.
func (i *Identity) SignDocument(text []byte, created time.Time) (*Document, error) {
	if err := i.checkSigning(i.Document.Method(i.KeyID), authentication); err != nil {
		return nil, err
	}
	return i.signDocument(text, i.privateKeys(), created)
}

func (i *Identity) signDocument(text []byte, keys []*PrivateKey, created time.Time) (*Document, error) {
	draft, err := parseBareDocument(text)
	if err != nil {
		return nil, err
	}
	root, _ := wire.ParseObject(text) // it has just been parsed
	old := root.Get("proof")
	legacy := old.Get("type").Is(legacyProofType)
	signer, err := draft.proofKey(keys, legacy)
	if err != nil {
		return nil, err
	}
	form := i.proofForm(old)
	o := sign.ObjectOptions{
		VerificationMethod: signer.Method.ID, Created: created, Cryptosuite: suites[signer.Key.public.kind],
		CopyContext: form == FormW3C, Base64URL: form == FormSDK,
	}
	if legacy && signer.Key.public.kind == Secp256k1 || old.Get("cryptosuite").Is(o.Cryptosuite) {
		o.Template = old.Raw()
	}
	if text, err = sign.Object(text, signer.Key, o); err != nil {
		return nil, err
	}
	document, err := parseBareDocument(text)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(document.Check(), document.CheckProof()); err != nil {
		return nil, err
	}
	return document, nil
}

var suites = map[KeyType]string{Ed25519: sign.Cryptosuite, Secp256k1: suiteSecp256k1, P256: "ecdsa-jcs-2019"}

// proofKey picks the key for the document's own proof: the one to which the DID is bound, if it is bound.
func (d *Document) proofKey(keys []*PrivateKey, legacy bool) (HeldKey, error) {
	binding, _ := d.did.Binding()
	for n := range d.Methods {
		method := &d.Methods[n]
		at := slices.IndexFunc(keys, func(key *PrivateKey) bool { return key.public.Equal(method.Key) })
		switch {
		case at < 0, method.Key.kind == X25519, binding != "" && !d.did.binds(method.Key):
		case d.CheckDates(method, time.Now()) != nil:
		case method.Assertion, legacy && method.Authentication:
			return HeldKey{method, keys[at]}, nil
		}
	}
	wanted := "a current key that it lists under assertionMethod"
	if binding != "" {
		wanted = "the key in its DID, listed under assertionMethod"
	}
	return HeldKey{}, fmt.Errorf("the document of %s must be signed by %s, and this identity has no such key", d.ID, wanted)
}

// proofForm goes by the look of a proof, since an edit has made it invalid.
func (i *Identity) proofForm(proof wire.Value) ProofForm {
	const base64Length = 86 // of 64 bytes, which are longer in base58
	switch value := proof.Get("proofValue").Text(); {
	case len(value) == base64Length:
		return FormSDK
	case proof.Get("@context").Exists():
		return FormW3C
	}
	_, own := i.Document.Proof()
	return cmp.Or(own, FormSDK)
}

// withDocument returns the identity with another document and other keys. It signs the document, unless
// the identity's own has no proof.
func (i *Identity) withDocument(text []byte, keys []*PrivateKey) (*Identity, error) {
	document, err := parseBareDocument(text)
	if root, _ := wire.ParseObject(i.Document.Raw); root.Get("proof").Exists() {
		document, err = i.signDocument(text, keys, time.Time{})
	}
	if err != nil {
		return nil, err
	}
	next, err := assemble(i.Name, document, keys)
	if err != nil {
		return nil, err
	}
	next.Settings, next.Earlier, next.handles = i.Settings, i.Earlier, i.handles
	return next, document.Check()
}
