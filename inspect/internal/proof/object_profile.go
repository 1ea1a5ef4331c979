package proof

import (
	"errors"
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

// judgeProfile is the last step of P1 B.7: a good signature does not excuse an incomplete, expired
// or misplaced object.
func (c *objectCheck) judgeProfile() report.Verdict {
	verdict := report.Verified
	fail := func(rule *rules.Rule, at wire.Value, format string, args ...any) *check.Finding {
		verdict = report.Invalid
		f := c.Report(rule, at, format, args...)
		f.Code, f.Spec = c.kind.Code, c.kind.Spec
		return f
	}
	requireFields(c.object, c.kind.Shape, c.kind.Issuer, fail)
	switch c.kind {
	case form.GroupReceipt:
		if !lint.Receipt(c.Message, c.object) {
			verdict = report.Invalid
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
	WithFix("fix the object, and sign it again")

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
	WithFix("name the right key, and sign again")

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
		c.authority = report.Invalid
	}
	return device
}

var ruleObjectTime = rules.Error("object.time", "P1 B.7", 0,
	"A signed prekey or a binding is inside its own period of validity.",
	"60 seconds are allowed for clock skew. The age of the proof itself is not judged.")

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
		fail(ruleObjectTime, from, "the %s is dated %s, which is %s ahead of %s", c.kind.Name, check.FormatTime(start), formatDuration(start.Sub(now)), check.FormatTime(now)).Name("not-yet-valid")
	}
	if end, ok := bound(until); ok && now.Sub(end) > sign.ClockSkew {
		return fail(ruleObjectTime, until, "the %s expired at %s, %s before %s", c.kind.Name, check.FormatTime(end), formatDuration(now.Sub(end)), check.FormatTime(now)).Name("expired")
	}
	return nil
}
