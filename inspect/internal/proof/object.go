package proof

import (
	"errors"
	"slices"
	"time"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/lint"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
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
		case child.Kind() == wire.Object &&
			slices.ContainsFunc(form.Kinds, func(kind *form.Kind) bool { return kind.Name == name }):
			j.prepareObject(child)
		default:
			j.findObjects(child)
		}
	}
}

var ruleObjectTooMany = rules.Error("object.limit", "anpctl", 1003,
	"A message has at most 256 object proofs.",
	"Each proof may cost a DID look-up, so those beyond the limit stay unproven.").
	Fix("take the objects out, for example with jq, and verify them as a stream").
	Made(rules.Bindings.Mistake())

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
		f.Code, f.Spec, j.verdict = kind.Code, kind.Spec, invalid
		return
	case len(j.objects) == maxObjectProofs:
		j.Report(ruleObjectTooMany, proof,
			"this proof is not checked: the message is over the limit of %d object proofs", maxObjectProofs)
		j.verdict.Worsen(unproven)
		return
	}
	c := &objectCheck{object: object, kind: kind, fields: j.LintObjectProof(object)}
	c.subject, c.created = j.subject, c.fields.Created
	j.objects = append(j.objects, c)
	if c.fields.Proof.Kind() == wire.Object {
		c.keyID, c.bytes = c.fields.KeyAt.Text(), c.fields.Signature
		// Parse has accepted the parts
		c.data, _ = sign.NewObjectData(object.Edit(wire.Drop("proof")), c.fields.Proof.Edit(wire.Drop("proofValue")))
		c.message = c.data.Hash()
	}
}

var ruleObjectSignature = rules.Error("object.signature", "P1 B.4", 0,
	"The named key signed the hash of the proof's options, then that of the object.",
	"Both are SHA-256 over RFC 8785 bytes: of the proof without proofValue, and of the whole object without proof.").
	Fix("compare what the signer hashed with `anpctl canon --signed`, or give it to `anpctl verify --against`").
	DespiteLint().
	Made(rules.Object.Change(rules.Sent, "pay 100", "pay 900"))

func (c *objectCheck) conclude() report.Proof {
	proof := report.Proof{Kind: report.ObjectProof, Verdict: verified, Signer: c.signer(), KeyID: c.keyID,
		Created: c.fields.Created}
	proof.Pointer, _ = c.fields.Proof.ShortPointer()
	if c.fields.Malformed {
		proof.Verdict = invalid
	}
	if c.signer() != "" {
		c.issuer = c.judgeIssuer()
		c.authority = c.judgeKey(c.fields.KeyAt, keyRole{assertionMethod, "P1 B.5", c.kind.Code, true})
	}
	switch {
	case c.key != nil && c.key.Type() != keys.Ed25519:
		c.signed = invalid
		c.Report(form.RuleObjectShape, c.fields.KeyAt, "eddsa-jcs-2022 needs an Ed25519 key, and this one is %s",
			c.key.Type()).Code = c.kind.Code
	case c.valid:
		c.signed = verified
	case c.checkable():
		suspects := c.suspects()
		result := c.search.Object(c.object, &suspects)
		c.signed, c.signedBytes = invalid, result.Bytes
		c.reportSignature(ruleObjectSignature, c.fields.ValueAt, result).Code = c.kind.Code
	default:
		proof.Verdict.Worsen(unproven)
	}
	if c.CheckIntegers(c.object) != verified {
		c.signed.Worsen(unconfirmed)
	}
	c.profile = c.judgeProfile()
	for _, part := range [...]report.Verdict{c.issuer, c.authority, c.signed, c.profile} {
		proof.Verdict.Worsen(part)
	}
	proof.Authentic = proof.Verdict == verified
	if c.options.Explain {
		proof.Steps = c.steps()
	}
	return proof
}

var ruleObjectNoIssuer = rules.Note("object.no-issuer", "P1 B.5",
	"An object of no known kind has no issuer rule.",
	"Its proof shows who signed it, but not that this was the right party.").
	Fix("check the signer, for example with --signer DID").
	Made(rules.Object.Change(rules.Unsigned, `"issuer"`, `"author"`))

func (c *objectCheck) judgeIssuer() report.Verdict {
	switch issuer, ruled := c.kind.IssuerOf(c.object); {
	case !ruled:
		c.Report(ruleObjectNoIssuer, c.fields.KeyAt,
			"no profile says who must sign this kind of object, so any signer passes")
	case !issuer.Is(c.signer()):
		f := c.Report(lint.RuleObjectIssuer, issuer, "%s is %s, but the key belongs to %s",
			c.kind.Issuer, check.Describe(issuer), check.ClipDID(c.signer())).Name("signer-mismatch")
		f.Code, f.Spec = c.kind.Code, c.kind.Spec
		return invalid
	}
	return verified
}

// judgeProfile is the last step of P1 B.7: a good signature does not excuse an incomplete, expired
// or misplaced object.
func (c *objectCheck) judgeProfile() report.Verdict {
	verdict := verified
	fail := func(rule *rules.Rule, at wire.Value, format string, args ...any) *check.Finding {
		verdict = invalid
		f := c.Report(rule, at, format, args...)
		f.Code, f.Spec = c.kind.Code, c.kind.Spec
		return f
	}
	requireFields(c.object, c.kind.Shape, c.kind.Issuer, fail)
	switch c.kind {
	case form.GroupReceipt:
		if !lint.Receipt(c.Message, c.object) {
			verdict = invalid
		}
	case form.PrekeyBundle:
		c.checkBundle(fail)
	case form.DidBinding:
		c.checkBinding(fail)
	}
	return verdict
}

// failure reports an error that fails the object being judged.
type failure func(rule *rules.Rule, at wire.Value, format string, args ...any) *check.Finding

var ruleObjectFields = rules.Error("object.fields", "P1 B.6", 0,
	"A signed object has the fields that its profile requires.",
	"A good signature over an incomplete object proves nothing about what is left out.").
	Fix("fix the object, and sign it again").
	Made(rules.Binding.Change(rules.Unsigned, `"issued_at":"[^"]+",`, ""))

// requireFields reports what an object lacks of the members that every version of its profile has.
func requireFields(object wire.Value, shape *catalog.Shape, issuer string, fail failure) {
	for _, field := range shape.Fields {
		switch member := object.Get(field.Name); {
		case field.Name == "proof" || field.Name == issuer: // each has its own step
		case field.Need == catalog.Never && member.Exists():
			fail(ruleObjectFields, member, "%s may not be inside this object", field.Name)
		case field.Need != catalog.Must || field.Only != catalog.AnyVersion:
		case field.Shape.Type == catalog.Object && member.Kind() == wire.Object:
			requireFields(member, field.Shape, "", fail)
		case field.Shape.Type == catalog.Object || member.Kind() != wire.String:
			fail(ruleObjectFields, member, "%s is %s, where %s belongs", field.Name, member.Kind(), field.Shape.Type)
		}
	}
}

var ruleObjectKeys = rules.Error("object.keys", "P1 B.6", 0,
	"The keys that a signed object names are in its issuer's document.",
	"A bundle's static key must be under keyAgreement, and a binding's under assertionMethod. "+
		"If the object names a device, they must be that device's.").
	Fix("name the right key, and sign again").
	Made(rules.Binding.Change(rules.Unsigned, `#\w+`, "#key-9"))

func (c *objectCheck) checkBundle(fail failure) {
	if f := c.checkValidity(wire.Value{}, c.object.Get("signed_prekey").Get("expires_at"), fail); f != nil {
		f.Code = 4002
	}
	agreement := c.object.Get("static_key_agreement_id")
	if c.document == nil || agreement.Kind() != wire.String {
		return
	}
	if method := c.document.Method(agreement.Text()); method == nil || !method.KeyAgreement {
		fail(ruleObjectKeys, agreement, "the owner's document does not list this key under keyAgreement")
	} else if err := c.document.CheckKey(method, "keyAgreement", c.at); errors.Is(err, keys.ErrDeactivated) {
		fail(ruleObjectKeys, agreement, "%v", err)
	}
	if device := c.objectDevice("owner_device_id"); device != nil && !agreement.Is(device.E2EEKeyID) {
		fail(ruleObjectKeys, agreement, "the device's e2ee_key_id is %s", check.ClipDID(device.E2EEKeyID))
	}
}

func (c *objectCheck) checkBinding(fail failure) {
	c.checkValidity(c.object.Get("issued_at"), c.object.Get("expires_at"), fail)
	named := c.object.Get("verification_method")
	if c.document == nil || named.Kind() != wire.String {
		return
	}
	if method := c.document.Method(named.Text()); !named.Is(c.keyID) && (method == nil || !method.Assertion) {
		fail(ruleObjectKeys, named, "the agent's document does not list this key under assertionMethod")
	} else if !named.Is(c.keyID) {
		if err := c.document.CheckKey(method, assertionMethod, c.at); errors.Is(err, keys.ErrDeactivated) {
			fail(ruleObjectKeys, named, "%v", err)
		}
	}
	if device := c.objectDevice("device_id"); device != nil && !named.Is(device.SigningKeyID) {
		fail(ruleObjectKeys, named, "the device's signing_key_id is %s", check.ClipDID(device.SigningKeyID))
	}
}

// objectDevice returns the device that an object names, if it names one whose key made the proof.
func (c *objectCheck) objectDevice(member string) *keys.Device {
	id := c.object.Get(member)
	if id.Kind() != wire.String {
		return nil
	}
	device := c.deviceSigningWith(c.document, id, c.keyID, c.kind.Code)
	if device == nil {
		c.authority = invalid
	}
	return device
}

var ruleObjectTime = rules.Error("object.time", "P1 B.7", 0,
	"A signed prekey or a binding is inside its own period of validity.",
	"60 seconds are allowed for clock skew. The age of the proof itself is not judged.").
	Made(rules.Binding.Change(rules.Unsigned, "2026-12-31", "2026-01-31"))

// checkValidity judges an object's own window, and returns the finding if it has expired.
func (c *objectCheck) checkValidity(from, until wire.Value, fail failure) *check.Finding {
	now := c.timeFor(c.fields.Created)
	bound := func(v wire.Value) (time.Time, bool) {
		t, ok := check.ReadTime(v)
		if !ok && v.Kind() == wire.String {
			fail(ruleObjectFields, v, "%s is not an RFC 3339 time", v.Name())
		}
		return t, ok
	}
	if start, ok := bound(from); ok && start.Sub(now) > sign.ClockSkew {
		fail(ruleObjectTime, from, "the %s is dated %s, which is %s ahead of %s", c.kind.Name, formatTime(start),
			formatDuration(start.Sub(now)), formatTime(now)).Name("not-yet-valid")
	}
	if end, ok := bound(until); ok && now.Sub(end) > sign.ClockSkew {
		return fail(ruleObjectTime, until, "the %s expired at %s, %s before %s",
			c.kind.Name, formatTime(end), formatDuration(now.Sub(end)), formatTime(now)).Name("expired")
	}
	return nil
}
