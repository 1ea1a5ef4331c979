package inspect

import (
	"slices"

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

var ruleObjectTooMany = errorRule("object.limit", "anpctl", 1003,
	"A message holds at most 256 object proofs.",
	"Each proof may cost a DID look-up, so those beyond the limit stay unproven.").
	WithFix("take the objects out, for example with jq, and verify them as a stream")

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
	c.subject, c.created = j.subject, c.fields.created
	j.objects = append(j.objects, c)
	if c.fields.proof.Kind() == wire.Object {
		c.keyID, c.bytes = c.fields.keyAt.Text(), c.fields.signature
		c.data, _ = sign.NewObjectData(object.Edit(wire.Drop("proof")), c.fields.proof.Edit(wire.Drop("proofValue"))) // Parse has accepted the parts
		c.message = c.data.Hash()
	}
}

var ruleObjectSignature = errorRule("object.signature", "P1 B.4", 0,
	"The named key signed the hash of the proof's options, then that of the object.",
	"Both are SHA-256 over RFC 8785 bytes: of the proof without proofValue, and of the whole object without proof.").
	WithFix("compare what the signer hashed with `anpctl canon --signed`, or give it to `anpctl verify --against`").
	DespiteLint()

func (c *objectCheck) conclude() Proof {
	proof := Proof{Kind: ObjectProof, Verdict: Verified, Signer: c.signer(), KeyID: c.keyID, Created: c.fields.created}
	proof.Pointer, _ = c.fields.proof.ShortPointer()
	if c.fields.malformed {
		proof.Verdict = Invalid
	}
	if c.signer() != "" {
		c.issuer = c.judgeIssuer()
		c.authority = c.judgeKey(c.fields.keyAt, keyRole{assertionMethod, "P1 B.5", c.kind.code, true})
	}
	switch {
	case c.key != nil && c.key.Type() != keys.Ed25519:
		c.signed = Invalid
		c.report(ruleObjectShape, c.fields.keyAt, "eddsa-jcs-2022 needs an Ed25519 key, and this one is %s", c.key.Type()).Code = c.kind.code
	case c.holds:
		c.signed = Verified
	case c.checkable():
		suspects := c.suspects()
		result := c.memory.Object(c.object, &suspects)
		c.signed, c.signedBytes = Invalid, result.Bytes
		c.reportSignature(ruleObjectSignature, c.fields.valueAt, result).Code = c.kind.code
	default:
		proof.Verdict.worsen(Unproven)
	}
	if c.checkIntegers(c.object) != Verified {
		c.signed.worsen(Unconfirmed)
	}
	c.profile = c.judgeProfile()
	for _, part := range [...]Verdict{c.issuer, c.authority, c.signed, c.profile} {
		proof.Verdict.worsen(part)
	}
	proof.Authentic = proof.Verdict == Verified
	if c.options.Explain {
		proof.Steps = c.steps()
	}
	return proof
}

var ruleObjectNoIssuer = noteRule("object.no-issuer", "P1 B.5",
	"An object of no known kind has no issuer rule.",
	"Its proof shows who signed it, but not that this was the right party.").
	WithFix("check the signer, for example with --signer DID")

func (c *objectCheck) judgeIssuer() Verdict {
	switch issuer, ruled := c.kind.issuerOf(c.object); {
	case !ruled:
		c.report(ruleObjectNoIssuer, c.fields.keyAt, "no profile says who must sign this kind of object, so any signer passes")
	case !issuer.Is(c.signer()):
		f := c.report(ruleObjectIssuer, issuer, "%s is %s, but the key belongs to %s", c.kind.issuer, describeValue(issuer), clipDID(c.signer())).name("signer-mismatch")
		f.Code, f.Spec = c.kind.code, c.kind.spec
		return Invalid
	}
	return Verified
}
