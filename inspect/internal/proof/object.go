package proof

import (
	"slices"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/lint"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// objectCheck is the state of P1 B.7 on one object.
type objectCheck struct {
	signature
	object wire.Value
	kind   *form.Kind
	fields *form.ObjectFields
	data   sign.ObjectData

	// How each step came out.
	issuer, authority, signed, profile report.Verdict
	signedBytes                        []byte
}

// maxObjectProofs bounds the look-ups and searches that one message can cause.
const maxObjectProofs = 256

// prepareObjects finds the objects that P1 B.1 gives a proof, and does what needs no key.
func (j *Job) prepareObjects() {
	switch j.Summary.Kind {
	case report.Object:
		if j.Root.Get("proof").Exists() || form.KindOf(j.Root) != form.OtherObject {
			j.prepareObject(j.Root)
		}
		j.findObjects(j.Root)
	case report.Result, report.ErrorResponse: // some servers put "error":null beside a result
		j.findObjects(j.Result)
	case report.Request, report.Notification:
		if j.Body.Exists() {
			j.findObjects(j.Body)
		} else {
			j.findObjects(j.Params) // some servers push flat parameters
		}
	}
}

func (j *Job) findObjects(parent wire.Value) {
	for child := range parent.Children() {
		if child.Kind() < wire.Array {
			continue
		}
		switch name := child.Name(); {
		case form.IsApplicationData(name):
		case child.Kind() == wire.Object && slices.ContainsFunc(form.Kinds, func(kind *form.Kind) bool { return kind.Name == name }):
			j.prepareObject(child)
		default:
			j.findObjects(child)
		}
	}
}

var ruleObjectTooMany = rules.Error("object.limit", "anpctl", 1003,
	"A message holds at most 256 object proofs.",
	"Each proof may cost a DID look-up, so those beyond the limit stay unproven.").
	WithFix("take the objects out, for example with jq, and verify them as a stream")

func (j *Job) prepareObject(object wire.Value) {
	kind := form.KindOf(object)
	switch proof := object.Get("proof"); {
	case j.cancelled():
		return
	case !proof.Exists() && kind.ProofOptional:
		j.Report(lint.RuleObjectUnsigned, proof, "this %s has no proof, so another domain cannot rely on it", kind.Name)
		return
	case !proof.Exists():
		f := j.Report(lint.RuleObjectMissing, proof, "a %s needs a proof, and has none", kind.Name)
		f.Code, f.Spec, j.verdict = kind.Code, kind.Spec, report.Invalid
		return
	case len(j.objects) == maxObjectProofs:
		j.Report(ruleObjectTooMany, proof, "this proof is not checked: the message is over the limit of %d object proofs", maxObjectProofs)
		j.verdict.Worsen(report.Unproven)
		return
	}
	c := &objectCheck{object: object, kind: kind, fields: j.LintObjectProof(object)}
	c.subject, c.created = j.subject, c.fields.Created
	j.objects = append(j.objects, c)
	if c.fields.Proof.Kind() == wire.Object {
		c.keyID, c.bytes = c.fields.KeyAt.Text(), c.fields.Signature
		c.data, _ = sign.NewObjectData(object.Edit(wire.Drop("proof")), c.fields.Proof.Edit(wire.Drop("proofValue"))) // Parse has accepted the parts
		c.message = c.data.Hash()
	}
}

var ruleObjectSignature = rules.Error("object.signature", "P1 B.4", 0,
	"The named key signed the hash of the proof's options, then that of the object.",
	"Both are SHA-256 over RFC 8785 bytes: of the proof without proofValue, and of the whole object without proof.").
	WithFix("compare what the signer hashed with `anpctl canon --signed`, or give it to `anpctl verify --against`").
	DespiteLint()

func (c *objectCheck) conclude() report.Proof {
	proof := report.Proof{Kind: report.ObjectProof, Verdict: report.Verified, Signer: c.signer(), KeyID: c.keyID, Created: c.fields.Created}
	proof.Pointer, _ = c.fields.Proof.ShortPointer()
	if c.fields.Malformed {
		proof.Verdict = report.Invalid
	}
	if c.signer() != "" {
		c.issuer = c.judgeIssuer()
		c.authority = c.judgeKey(c.fields.KeyAt, keyRole{assertionMethod, "P1 B.5", c.kind.Code, true})
	}
	switch {
	case c.key != nil && c.key.Type() != keys.Ed25519:
		c.signed = report.Invalid
		c.Report(form.RuleObjectShape, c.fields.KeyAt, "eddsa-jcs-2022 needs an Ed25519 key, and this one is %s", c.key.Type()).Code = c.kind.Code
	case c.holds:
		c.signed = report.Verified
	case c.checkable():
		suspects := c.suspects()
		result := c.search.Object(c.object, &suspects)
		c.signed, c.signedBytes = report.Invalid, result.Bytes
		c.reportSignature(ruleObjectSignature, c.fields.ValueAt, result).Code = c.kind.Code
	default:
		proof.Verdict.Worsen(report.Unproven)
	}
	if c.CheckIntegers(c.object) != report.Verified {
		c.signed.Worsen(report.Unconfirmed)
	}
	c.profile = c.judgeProfile()
	for _, part := range [...]report.Verdict{c.issuer, c.authority, c.signed, c.profile} {
		proof.Verdict.Worsen(part)
	}
	proof.Authentic = proof.Verdict == report.Verified
	if c.options.Explain {
		proof.Steps = c.steps()
	}
	return proof
}

var ruleObjectNoIssuer = rules.Note("object.no-issuer", "P1 B.5",
	"An object of no known kind has no issuer rule.",
	"Its proof shows who signed it, but not that this was the right party.").
	WithFix("check the signer, for example with --signer DID")

func (c *objectCheck) judgeIssuer() report.Verdict {
	switch issuer, ruled := c.kind.IssuerOf(c.object); {
	case !ruled:
		c.Report(ruleObjectNoIssuer, c.fields.KeyAt, "no profile says who must sign this kind of object, so any signer passes")
	case !issuer.Is(c.signer()):
		f := c.Report(lint.RuleObjectIssuer, issuer, "%s is %s, but the key belongs to %s", c.kind.Issuer, check.Describe(issuer), check.ClipDID(c.signer())).Name("signer-mismatch")
		f.Code, f.Spec = c.kind.Code, c.kind.Spec
		return report.Invalid
	}
	return report.Verified
}
