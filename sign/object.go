package sign

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"
	"time"

	"github.com/mr-tron/base58"

	"github.com/anpctl/anpctl/internal/wire"
)

// The fixed members of an object proof (P1 B.2).
const (
	ProofType    = "DataIntegrityProof"
	Cryptosuite  = "eddsa-jcs-2022"
	ProofPurpose = "assertionMethod"
)

// ObjectOptions are the members of a new object proof.
type ObjectOptions struct {
	VerificationMethod string    // the full DID URL of the key
	Created            time.Time // now, if zero
	Cryptosuite        string    // [Cryptosuite], if empty

	// The rest serve the forms that a DID document's own proof takes. P1 Appendix B has none.

	CopyContext bool // repeat the object's @context in the proof, as W3C signers do
	Base64URL   bool // write proofValue in base64url, as the official SDKs do
	// Template is an earlier proof. The new one keeps its type, suite, purpose and any further members.
	Template []byte
}

// Object returns the object on one line with a new proof, in place of any that it had.
func Object(object []byte, key Signer, o ObjectOptions) ([]byte, error) {
	root, err := wire.ParseObject(object)
	if err != nil {
		return nil, err
	}
	if err := refuseRounding(root); err != nil {
		return nil, err
	}
	if o.Created.IsZero() {
		o.Created = time.Now()
	}
	created, method := wire.SetText("created", o.Created.UTC().Format(time.RFC3339)),
		wire.SetText("verificationMethod", o.VerificationMethod)
	context := wire.Drop("@context")
	if o.CopyContext {
		context = wire.Set("@context", root.Get("@context").Raw())
	}
	proof := func(value wire.Member) []byte {
		return wire.NewObject(wire.SetText("type", ProofType), wire.SetText("cryptosuite", cmp.Or(o.Cryptosuite, Cryptosuite)),
			created, method, wire.SetText("proofPurpose", ProofPurpose), context, value)
	}
	if template, err := wire.ParseObject(o.Template); err == nil {
		proof = func(value wire.Member) []byte { return template.Edit(created, method, context, value) }
	}
	data, err := NewObjectData(root.Edit(wire.Drop("proof")), proof(wire.Drop("proofValue")))
	if err != nil {
		return nil, err
	}
	signature, err := key.Sign(data.Hash())
	if err != nil {
		return nil, err
	}
	value := "z" + base58.Encode(signature)
	if o.Base64URL {
		value = base64.RawURLEncoding.EncodeToString(signature)
	}
	return finish(root, root.Edit(wire.Set("proof", proof(wire.SetText("proofValue", value)))))
}

// VerifyObject checks that key made an object's proof, whose proofValue must be base58. It does not
// look at the other members of the proof, or at whose key it is. A mismatch is [ErrSignature],
// and an integer of which only a rounded value was signed is [ErrDigest].
func VerifyObject(object []byte, key Verifier) error {
	root, err := wire.ParseObject(object)
	if err != nil {
		return err
	}
	proof := root.Get("proof")
	signature, err := DecodeMultibase(proof.Get("proofValue").Text())
	if err != nil {
		return err
	}
	data, err := NewObjectData(root.Edit(wire.Drop("proof")), proof.Edit(wire.Drop("proofValue")))
	if err != nil {
		return err
	}
	if !key.Verify(data.Hash(), signature) {
		return ErrSignature
	}
	return checkRounding(root)
}

// ObjectData has the two canonical texts that an object proof covers (P1 B.3, B.4).
type ObjectData struct{ Document, Options []byte }

// NewObjectData canonicalises an object without its proof, and that proof without its proofValue.
func NewObjectData(document, options []byte) (ObjectData, error) {
	document, documentErr := wire.Canonical(document)
	options, optionsErr := wire.Canonical(options)
	return ObjectData{document, options}, cmp.Or(documentErr, optionsErr)
}

// Hash returns the 64 bytes that are signed: the hash of the options, then that of the document.
func (d ObjectData) Hash() []byte {
	options, document := sha256.Sum256(d.Options), sha256.Sum256(d.Document)
	return append(options[:], document[:]...)
}

// DecodeMultibase decodes "z" and base58-btc, the form of a proofValue or a public key.
func DecodeMultibase(text string) ([]byte, error) {
	const maxLength = 256 // decoding takes quadratic time
	digits, ok := strings.CutPrefix(text, "z")
	switch {
	case !ok:
		return nil, errors.New(`base58 multibase begins with "z", and this does not`)
	case len(digits) > maxLength:
		return nil, errors.New("the value is too long for a key or a signature")
	}
	decoded, err := base58.Decode(digits)
	if err != nil {
		return nil, errors.New(`what follows the "z" is not base58-btc`)
	}
	return decoded, nil
}
