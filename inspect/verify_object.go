package inspect

import (
	"errors"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// objectCheck is the state of P1 B.7 on one object.
type objectCheck struct {
	signature
	object wire.Value
	kind   *objectKind
	fields *objectFields
	data   sign.ObjectData

	// How each step came out.
	issuer, authority, signed, profile Verdict
	signedBytes                        []byte
}

// maxObjectProofs bounds the look-ups and searches that one message can cause.
const maxObjectProofs = 256

// prepareObjects finds the objects that P1 B.1 gives a proof, and does what needs no key.
func (j *job) prepareObjects() {
	switch j.summary.Kind {
	case Object:
		if j.Root.Get("proof").Exists() || kindOfObject(j.Root) != otherObject {
			j.prepareObject(j.Root)
		}
		j.findObjects(j.Root)
	case Result, ErrorResponse: // some servers put "error":null beside a result
		j.findObjects(j.Result)
	case Request, Notification:
		if j.Body.Exists() {
			j.findObjects(j.Body)
		} else {
			j.findObjects(j.Params) // some servers push flat parameters
		}
	}
}

func (j *job) findObjects(parent wire.Value) {
	for child := range parent.Children() {
		if child.Kind() < wire.Array {
			continue
		}
		switch name := child.Name(); {
		case isApplicationData(name):
		case child.Kind() == wire.Object && slices.ContainsFunc(objectKinds, func(kind *objectKind) bool { return kind.name == name }):
			j.prepareObject(child)
		default:
			j.findObjects(child)
		}
	}
}

// isApplicationData reports whether a member's inside belongs to the application, which may well
// use the same names for other things.
func isApplicationData(name string) bool {
	return name == "payload" || name == "annotations" || name == "labels" || strings.HasPrefix(name, "x_") || strings.HasSuffix(name, "_patch")
}

func (j *job) prepareObject(object wire.Value) {
	kind := kindOfObject(object)
	switch proof := object.Get("proof"); {
	case j.cancelled():
		return
	case !proof.Exists() && kind.proofOptional:
		j.report(ruleObjectUnsigned, proof, "this %s has no proof, so another domain cannot rely on it", kind.name)
		return
	case !proof.Exists():
		f := j.report(ruleObjectMissing, proof, "a %s needs a proof, and has none", kind.name)
		f.Code, f.Spec, j.verdict = kind.code, kind.spec, Invalid
		return
	case len(j.objects) == maxObjectProofs:
		j.report(ruleObjectTooMany, proof, "this proof is not checked: the message is over the limit of %d object proofs", maxObjectProofs)
		j.verdict.worsen(Unproven)
		return
	}
	c := &objectCheck{object: object, kind: kind, fields: j.lintObjectProof(object)}
	j.objects = append(j.objects, c)
	if c.fields.proof.Kind() == wire.Object {
		c.keyID, c.bytes = c.fields.keyAt.Text(), c.fields.signature
		c.data, _ = sign.NewObjectData(object.Edit(wire.Drop("proof")), c.fields.proof.Edit(wire.Drop("proofValue"))) // Parse has accepted the parts
		c.message = c.data.Hash()
	}
}

func (j *job) concludeObject(c *objectCheck) Proof {
	proof := Proof{Kind: ObjectProof, Verdict: Verified, Signer: c.signer(), KeyID: c.keyID, Created: c.fields.created}
	proof.Pointer, _ = c.fields.proof.ShortPointer()
	if c.fields.malformed {
		proof.Verdict = Invalid
	}
	if c.signer() != "" {
		c.issuer = j.judgeIssuer(c)
		c.authority = j.judgeKey(&c.signature, c.fields.keyAt, keyRole{assertionMethod, "P1 B.5", c.kind.code, true})
	}
	switch {
	case c.key != nil && c.key.Type() != keys.Ed25519:
		c.signed = Invalid
		j.report(ruleObjectShape, c.fields.keyAt, "eddsa-jcs-2022 needs an Ed25519 key, and this one is %s", c.key.Type()).Code = c.kind.code
	case c.holds:
		c.signed = Verified
	case c.checkable():
		suspects := c.suspects()
		result := j.memory.Object(c.object, &suspects)
		c.signed, c.signedBytes = Invalid, result.Bytes
		j.reportSignature(ruleObjectSignature, &c.signature, c.fields.valueAt, result).Code = c.kind.code
	default:
		proof.Verdict.worsen(Unproven)
	}
	if j.checkIntegers(c.object) != Verified {
		c.signed.worsen(Unconfirmed)
	}
	c.profile = j.judgeProfile(c)
	for _, part := range [...]Verdict{c.issuer, c.authority, c.signed, c.profile} {
		proof.Verdict.worsen(part)
	}
	proof.Authentic = proof.Verdict == Verified
	if j.options.Explain {
		proof.Steps = j.objectSteps(c)
	}
	return proof
}

func (j *job) judgeIssuer(c *objectCheck) Verdict {
	switch issuer, ruled := c.kind.issuerOf(c.object); {
	case !ruled:
		j.report(ruleObjectNoIssuer, c.fields.keyAt, "no profile says who must sign this kind of object, so any signer passes")
	case !issuer.Is(c.signer()):
		f := j.report(ruleObjectIssuer, issuer, "%s is %s, but the key belongs to %s", c.kind.issuer, describeValue(issuer), clipDID(c.signer())).name("signer-mismatch")
		f.Code, f.Spec = c.kind.code, c.kind.spec
		return Invalid
	}
	return Verified
}

// verifyDocument checks a DID document's own proof, and its binding to its DID.
func (j *job) verifyDocument() Proof {
	at := j.Root.Get("proof")
	proof := Proof{Kind: DocumentProof, Pointer: at.Pointer(), Verdict: Invalid, KeyID: at.Get("verificationMethod").Text()}
	proof.Created, _ = readTime(at.Get("created"))
	document, err := keys.ParseDocument(j.Root.Raw())
	if err != nil {
		j.report(ruleDocumentProof, j.Root, "this is not a usable DID document: %s", safetext.Clip(err.Error(), 600))
		return proof
	}
	proof.Signer = document.ID
	binding, own := document.Check(), document.CheckProof()
	switch {
	case errors.Is(binding, keys.ErrFingerprint):
		j.report(ruleDocumentBinding, j.ID, "%s", safetext.Clip(binding.Error(), 600)).name("fingerprint-mismatch")
	case binding != nil:
		j.report(ruleDocumentProof, at, "%s", safetext.Clip(binding.Error(), 600))
	case errors.Is(own, keys.ErrNoProof):
		proof.Verdict, proof.Signer = None, ""
	case own != nil:
		j.report(ruleDocumentProof, at, "%s", safetext.Clip(own.Error(), 600))
	default:
		proof.Verdict = j.judgeDocumentKey(document)
		proof.Verdict.worsen(j.checkIntegers(j.Root))
		proof.Authentic = proof.Verdict == Verified
	}
	if document.Deactivated {
		j.report(ruleDocumentDeactivated, j.Root.Get("deactivated"), "the document is deactivated, so it can authenticate nothing new")
	}
	if j.options.Explain {
		proof.Steps = documentSteps(&proof, binding, own)
	}
	return proof
}

// judgeDocumentKey says whether the key that signed a document speaks for its DID. A document lists
// its own keys, so only the DID can show that.
func (j *job) judgeDocumentKey(document *keys.Document) Verdict {
	method, _ := document.Proof()
	switch _, fingerprint := document.DID().Binding(); {
	case document.DID().Method() == keys.MethodKey, method.Key.Fingerprint() == fingerprint:
		return Verified
	case fingerprint != "":
		// Check lets a deactivated document be signed by a recovery key.
		j.report(ruleDocumentUnbound, j.Root.Get("proof").Get("verificationMethod"), "this key is not the one in the DID, so anybody could have added it and signed this document").
			Fix = "compare the key with a copy of the document from before its deactivation"
		return Unproven
	}
	j.report(ruleDocumentUnbound, j.ID, "this DID has no fingerprint, so anybody could have made and signed this document")
	if j.options.Signer != "" {
		return Unproven
	}
	return Verified
}
