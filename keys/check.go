package keys

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/text/errkind"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

var (
	// ErrFingerprint means that a document's keys are not those to which its DID is bound.
	ErrFingerprint = errors.New("the document is not bound to its DID")
	// ErrDocumentProof means that a document's own proof is wrong, or missing where one is required.
	ErrDocumentProof = errors.New("the document's proof does not hold")
	// ErrNoProof means that a document has no proof of its own.
	ErrNoProof = errors.New("the document has no proof")
)

// ProofForm is one of the incompatible ways in which documents write their own proof.
type ProofForm string

// The proof forms. All are read; the first two can be written.
const (
	FormSDK       ProofForm = "sdk"       // base64url, as the official SDKs write and read it
	FormW3C       ProofForm = "w3c"       // multibase, with the document's @context among the signed options
	formMultibase ProofForm = "multibase" // multibase without that @context, like an object proof
)

const (
	suiteSecp256k1  = "didwba-jcs-ecdsa-secp256k1-2025"
	legacyProofType = "EcdsaSecp256k1Signature2019"
)

// Check reports whether the document belongs to its DID. The error is [ErrFingerprint] or
// [ErrDocumentProof], or [ErrBadDocument] for a member of the wrong type or in another letter case.
//
//   - An e1_ DID needs a proof by the key with that fingerprint, which must be listed under both
//     authentication and assertionMethod.
//   - A k1_ DID needs the key with that fingerprint under authentication, and any proof must be by that key.
//   - A did:key allows no signing key but its own.
//   - Any other DID relies on where its document came from, and passes.
//
// A deactivated e1_ document need only keep its binding key, with no bad proof. The caller
// decides whether it is still usable. The work is done once.
func (d *Document) Check() error { return d.check() }

// CheckProof checks the document's own proof in any form, also where none is required. The error
// is [ErrNoProof] or [ErrDocumentProof], and also [errors.ErrUnsupported] for an unknown suite.
// The signature is checked once, and its key's dates on each call.
func (d *Document) CheckProof() error {
	proof := d.proof()
	if proof.err != nil {
		return proof.err
	}
	if err := d.CheckDates(proof.method, time.Now()); err != nil {
		return fmt.Errorf("%w: %w", ErrDocumentProof, err)
	}
	return nil
}

// Proof returns the method that made the document's own proof and the form of that proof, or nil
// if the proof is missing or wrong. The key's dates are left to [Document.CheckProof].
func (d *Document) Proof() (*VerificationMethod, ProofForm) {
	if proof := d.proof(); proof.err == nil {
		return proof.method, proof.form
	}
	return nil, ""
}

func (d *Document) verifyBinding() error {
	if d.invalid != nil {
		return d.invalid
	}
	if d.did.method == MethodKey {
		return d.verifyDIDKey()
	}
	kind, _ := d.did.Binding()
	if kind == "" {
		return nil
	}
	proof := d.proof()
	if proof.method != nil && proof.method.Authentication && d.did.binds(proof.method.Key) {
		return proof.err
	}
	bound := d.bound()
	unsigned, retired := errors.Is(proof.err, ErrNoProof), d.Deactivated && kind == Ed25519
	switch {
	case bound == nil:
		return errkind.Errorf(ErrFingerprint, "none of the document's %s keys has the fingerprint that ends its DID%s",
			kind, d.unusableKey())
	case !bound.Authentication && !retired:
		return errkind.Errorf(ErrFingerprint, "the key with the DID's fingerprint, %s, is not listed under authentication",
			d.label(bound))
	case unsigned && (retired || kind == Secp256k1):
		return nil
	case unsigned:
		return errkind.Errorf(ErrDocumentProof, "the document has no proof, and an e1_ DID requires one")
	case proof.method == nil || retired:
		return proof.err
	}
	return errkind.Errorf(ErrFingerprint, "the document's proof names %s, but the key with the DID's fingerprint is %s",
		d.label(proof.method), d.label(bound))
}

// BoundMethod returns the method with the DID's fingerprint, or nil. Of several, it prefers
// the one that signed the document, and then one under authentication.
func (d *Document) BoundMethod() *VerificationMethod { return d.bound() }

func (d *Document) boundMethod() (bound *VerificationMethod) {
	if kind, _ := d.did.Binding(); kind == "" {
		return nil
	}
	if signer, _ := d.Proof(); signer != nil && signer.Authentication && d.did.binds(signer.Key) {
		return signer
	}
	for i := range d.Methods {
		if method := &d.Methods[i]; d.did.binds(method.Key) {
			if bound = method; method.Authentication {
				break
			}
		}
	}
	return bound
}

func (d *Document) verifyDIDKey() error {
	own := d.did.key()
	for i, method := range d.Methods {
		if (method.Authentication || method.Assertion) && !own.Equal(method.Key) {
			return errkind.Errorf(ErrFingerprint, "%s is not the key that the did:key spells", d.label(&d.Methods[i]))
		}
	}
	return nil
}

// label names a method in a sentence.
func (d *Document) label(method *VerificationMethod) string {
	return safetext.Clip(d.relative(method.ID), 120)
}

// unusableKey ends a sentence about a key that was not found with the likely reason, if there is one.
func (d *Document) unusableKey() string {
	for i, method := range d.Methods {
		if method.Key == nil {
			return fmt.Sprintf("; %s cannot be used: %v", d.label(&d.Methods[i]), method.KeyErr)
		}
		if method.Warning != "" {
			return fmt.Sprintf("; a fingerprint is taken over coordinates of 32 bytes, and in %s %s",
				d.label(&d.Methods[i]), method.Warning)
		}
	}
	return ""
}

type checkedProof struct {
	method *VerificationMethod // the one that the proof names, even if the proof fails
	form   ProofForm
	err    error
}

func (d *Document) verifyProof() checkedProof {
	// Parsing again is cheaper than keeping the index of every cached document.
	root, _ := wire.ParseObject(d.Raw)
	proof := root.Get("proof")
	if !proof.Exists() {
		return checkedProof{err: ErrNoProof}
	}
	checked := checkedProof{method: d.Method(proof.Get("verificationMethod").Text())}
	err := d.checkProofOptions(proof, checked.method)
	if err == nil {
		checked.form, err = verifyProofValue(root, checked.method.Key)
	}
	if err != nil {
		checked.err = fmt.Errorf("%w: %w", ErrDocumentProof, err)
	}
	return checked
}

func (d *Document) checkProofOptions(proof wire.Value, method *VerificationMethod) error {
	// The SDKs' oldest documents have a proof type of their own, and no assertionMethod.
	legacy := proof.Get("type").Is(legacyProofType)
	suite, purpose := proof.Get("cryptosuite"), proof.Get("proofPurpose")
	var kind KeyType
	switch {
	case proof.Kind() != wire.Object:
		return fmt.Errorf("it is %s, not an object", proof.Kind())
	case legacy:
		kind = Secp256k1
	case !proof.Get("type").Is(sign.ProofType):
		return errkind.Errorf(errors.ErrUnsupported, "its type is %s, not %s", safetext.Quote(proof.Get("type").Text()), sign.ProofType)
	case suite.Is(sign.Cryptosuite):
		kind = Ed25519
	case suite.Is(suiteSecp256k1):
		kind = Secp256k1
	case suite.Is("ecdsa-jcs-2019"):
		kind = P256
	default:
		return errkind.Errorf(errors.ErrUnsupported, "its cryptosuite %s is not known", safetext.Quote(suite.Text()))
	}
	switch {
	case !purpose.Is(sign.ProofPurpose) && (!legacy || !purpose.Is("authentication")):
		return fmt.Errorf("its proofPurpose is %s, not %s", safetext.Quote(purpose.Text()), sign.ProofPurpose)
	case proof.Get("created").Text() == "":
		return errors.New("it has no created time")
	case method == nil:
		return fmt.Errorf("its verificationMethod %s is not in the document",
			safetext.Quote(proof.Get("verificationMethod").Text()))
	case method.Key == nil:
		return fmt.Errorf("%s cannot be used: %w", d.label(method), method.KeyErr)
	case method.Key.kind != kind:
		return fmt.Errorf("its suite is for %s, but %s is on %s", kind, d.label(method), method.Key.kind)
	case !method.Assertion && (!legacy || !method.Authentication):
		return fmt.Errorf("%s is not listed under assertionMethod", d.label(method))
	}
	return nil
}

// verifyProofValue tries each form that the value can be in. A leading "z" does not decide it, since
// one base64url value in 64 has it too.
func verifyProofValue(root wire.Value, key *PublicKey) (ProofForm, error) {
	proof := root.Get("proof")
	value := proof.Get("proofValue").Text()
	signs := func(signature []byte, documentContext, proofContext wire.Value) bool {
		data, err := sign.NewObjectData(
			root.Edit(wire.Drop("proof"), wire.Set("@context", documentContext.Raw())),
			proof.Edit(wire.Drop("proofValue"), wire.Set("@context", proofContext.Raw())))
		return err == nil && key.Verify(data.Hash(), signature)
	}
	ofDocument, ofProof := root.Get("@context"), proof.Get("@context")

	plain, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(value, "="))
	isPlain := err == nil && len(plain) == 2*size
	multibase, err := sign.DecodeMultibase(value)
	isMultibase := err == nil && len(multibase) == 2*size
	switch {
	case !isPlain && !isMultibase:
		return "", errors.New("its proofValue is not 64 bytes in base64url or in base58 multibase")
	case isPlain && signs(plain, ofDocument, ofProof):
		return FormSDK, nil
	case !isMultibase:
	case ofProof.Exists():
		// A W3C proof covers the contexts that it names, and others may be appended to them.
		if !beginsWith(ofDocument, ofProof) {
			return "", errors.New("the document's @context does not begin with the proof's")
		}
		if signs(multibase, ofProof, ofProof) {
			return FormW3C, nil
		}
	case signs(multibase, ofDocument, ofProof):
		return formMultibase, nil
	case signs(multibase, ofDocument, ofDocument):
		return FormW3C, nil
	}
	return "", errors.New("the signature does not verify: the document was changed after signing, or another key signed it")
}

func beginsWith(list, start wire.Value) bool {
	whole, _ := wire.Canonical(list.Raw())
	head, _ := wire.Canonical(start.Raw())
	open, isList := bytes.CutSuffix(head, []byte("]"))
	return bytes.Equal(whole, head) || isList && bytes.HasPrefix(whole, append(open, ','))
}
