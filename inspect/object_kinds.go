package inspect

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// objectKind is what an object's own profile adds to P1 Appendix B.
type objectKind struct {
	name   string // also the member that it stands in
	spec   string
	issuer string // the member that names the DID that must sign
	code   int
	// telltales are members by which an object that stands alone is known.
	telltales     []string
	required      []string
	proofOptional bool
}

var (
	groupReceipt = &objectKind{
		name: "group_receipt", spec: "P4 §7.9", issuer: "group_did", code: 3010, proofOptional: true,
		telltales: []string{"receipt_type", "payload_digest"},
		required:  []string{"receipt_type", "group_did", "group_state_version", "group_event_seq", "subject_method", "operation_id", "actor_did", "accepted_at", "payload_digest"},
	}
	prekeyBundle = &objectKind{
		name: "prekey_bundle", spec: "P5 §6.2", issuer: "owner_did", code: 4001,
		telltales: []string{"signed_prekey", "static_key_agreement_id"},
		required:  []string{"bundle_id", "owner_did", "suite", "static_key_agreement_id", "signed_prekey/key_id", "signed_prekey/public_key_b64u", "signed_prekey/expires_at"},
	}
	didBinding = &objectKind{
		name: "did_wba_binding", spec: "P6 §6.3", issuer: "agent_did", code: 5002,
		telltales: []string{"leaf_signature_key_b64u", "verification_method"},
		required:  []string{"agent_did", "verification_method", "leaf_signature_key_b64u", "issued_at", "expires_at"},
	}
	objectKinds = []*objectKind{groupReceipt, prekeyBundle, didBinding}
	// otherObject has no profile. If it names a DID as its issuer, that DID must sign.
	otherObject = &objectKind{name: "object", spec: "P1 B.5", issuer: "issuer", proofOptional: true}
)

func kindOfObject(object wire.Value) *objectKind {
	name := object.Name()
	for _, kind := range objectKinds {
		if name == kind.name || name == "" && slices.ContainsFunc(kind.telltales, func(member string) bool { return object.Get(member).Exists() }) {
			return kind
		}
	}
	return otherObject
}

// CheckIssuer returns an error if did is not the one to sign an object, by its profile's rule (P1 B.5).
func CheckIssuer(object []byte, did string) error {
	root, err := wire.ParseObject(object)
	if err != nil {
		return err
	}
	if version := root.Get("jsonrpc"); version.Exists() {
		return version.Refuse("this is a JSON-RPC message, and an object proof covers only an object inside one", "a request takes an origin proof")
	}
	kind := kindOfObject(root)
	if issuer, ruled := kind.issuerOf(root); ruled && !issuer.Is(did) {
		return issuer.Refuse(fmt.Sprintf("this %s must be signed by its %s, which is %s, and the key belongs to %s", kind.name, kind.issuer, describeValue(issuer), did),
			"sign as that DID")
	}
	return nil
}

func (k *objectKind) issuerOf(object wire.Value) (issuer wire.Value, ruled bool) {
	issuer = object.Get(k.issuer)
	return issuer, k != otherObject || strings.HasPrefix(issuer.Text(), "did:")
}

// judgeProfile is the last step of P1 B.7: a good signature does not excuse an incomplete, expired
// or misplaced object.
func (j *job) judgeProfile(c *objectCheck) Verdict {
	verdict := Verified
	fail := func(rule *Rule, at wire.Value, format string, args ...any) *Finding {
		verdict = Invalid
		f := j.report(rule, at, format, args...)
		f.Code, f.Spec = c.kind.code, c.kind.spec
		return f
	}
	for _, path := range c.kind.required {
		if member := c.object.Find("/" + path); member.Kind() != wire.String && path != c.kind.issuer {
			fail(ruleObjectFields, member, "a %s needs the string %s, which is %s", c.kind.name, path, member.Kind())
		}
	}
	switch c.kind {
	case groupReceipt:
		j.checkReceiptInPlace(c.object, fail)
	case prekeyBundle:
		j.checkBundle(c, fail)
	case didBinding:
		j.checkBinding(c, fail)
	}
	return verdict
}

// failure reports an error that fails the object being judged.
type failure func(rule *Rule, at wire.Value, format string, args ...any) *Finding

// checkReceiptInPlace holds a receipt to the result or push that carries it.
func (j *job) checkReceiptInPlace(receipt wire.Value, fail failure) {
	agree := func(name string, other wire.Value) {
		own := receipt.Get(name)
		if own.Kind() != wire.String || other.Kind() != wire.String || own.Is(other.Text()) {
			return
		}
		ownTime, isTime := readTime(own)
		if otherTime, _ := readTime(other); !isTime || !ownTime.Equal(otherTime) {
			fail(ruleObjectContext, own, "the receipt's %s is %s, but %s is %s", name, describeValue(own), other.Pointer(), describeValue(other))
		}
	}
	carrier := receipt.Parent()
	for _, name := range []string{"group_did", "group_state_version", "group_event_seq", "accepted_at", "operation_id", "message_id", "subject_method", "actor_did"} {
		agree(name, carrier.Get(name))
	}
	if j.summary.Method != "group.incoming" || carrier != j.Body {
		return
	}
	agree("operation_id", j.Meta.Get("operation_id"))
	agree("message_id", j.Meta.Get("message_id"))
	agree("actor_did", j.Meta.Get("sender_did"))
	agree("group_did", carrier.Find("/group_cipher_object/group_state_ref/group_did"))
	if c := j.origin; c != nil && c.push != nil {
		if method := receipt.Get("subject_method"); method.Kind() == wire.String && !method.Is(c.request.Method.Text()) {
			fail(ruleObjectContext, method, "the receipt is for %s, and this push delivers a %s", describeValue(method), c.request.Method.Text())
		}
		digest := receipt.Get("payload_digest")
		if _, sum, err := sign.ParseBytes(digest.Text()); err == nil && c.fields.digest != nil && !bytes.Equal(sum, c.fields.digest) {
			j.report(ruleObjectPayloadDigest, digest, "payload_digest differs from the origin proof's contentDigest")
		}
	}
}

func (j *job) checkBundle(c *objectCheck, fail failure) {
	if forbidden := c.object.Get("one_time_prekey"); forbidden.Exists() {
		fail(ruleObjectFields, forbidden, "a one-time prekey travels beside the bundle, never in it")
	}
	if f := j.checkValidity(c, wire.Value{}, c.object.Get("signed_prekey").Get("expires_at"), fail); f != nil {
		f.Code = 4002
	}
	agreement := c.object.Get("static_key_agreement_id")
	if c.document == nil || agreement.Kind() != wire.String {
		return
	}
	if method := c.document.Method(agreement.Text()); method == nil || !method.KeyAgreement {
		fail(ruleObjectKeys, agreement, "the owner's document does not list this key under keyAgreement")
	}
	if device := j.objectDevice(c, "owner_device_id"); device != nil && !agreement.Is(device.E2EEKeyID) {
		fail(ruleObjectKeys, agreement, "the device's e2ee_key_id is %s", clipDID(device.E2EEKeyID))
	}
}

func (j *job) checkBinding(c *objectCheck, fail failure) {
	j.checkValidity(c, c.object.Get("issued_at"), c.object.Get("expires_at"), fail)
	named := c.object.Get("verification_method")
	if c.document == nil || named.Kind() != wire.String {
		return
	}
	if method := c.document.Method(named.Text()); !named.Is(c.keyID) && (method == nil || !method.Assertion) {
		fail(ruleObjectKeys, named, "the agent's document does not list this key under assertionMethod")
	}
	if device := j.objectDevice(c, "device_id"); device != nil && !named.Is(device.SigningKeyID) {
		fail(ruleObjectKeys, named, "the device's signing_key_id is %s", clipDID(device.SigningKeyID))
	}
}

// objectDevice returns the device that an object names, if it names one whose key made the proof.
func (j *job) objectDevice(c *objectCheck, member string) *keys.Device {
	id := c.object.Get(member)
	if id.Kind() != wire.String {
		return nil
	}
	device := j.deviceSigningWith(c.document, id, c.keyID, c.kind.code)
	if device == nil {
		c.authority = Invalid
	}
	return device
}

// checkValidity judges an object's own window, and returns the finding if it has expired.
func (j *job) checkValidity(c *objectCheck, from, until wire.Value, fail failure) *Finding {
	now := j.timeFor(c.fields.created)
	bound := func(v wire.Value) (time.Time, bool) {
		t, ok := readTime(v)
		if !ok && v.Kind() == wire.String {
			fail(ruleObjectFields, v, "%s is not an RFC 3339 time", v.Name())
		}
		return t, ok
	}
	if start, ok := bound(from); ok && start.Sub(now) > sign.ClockSkew {
		fail(ruleObjectTime, from, "the %s is dated %s, which is %s ahead of %s", c.kind.name, formatTime(start), formatDuration(start.Sub(now)), formatTime(now)).name("not-yet-valid")
	}
	if end, ok := bound(until); ok && now.Sub(end) > sign.ClockSkew {
		return fail(ruleObjectTime, until, "the %s expired at %s, %s before %s", c.kind.name, formatTime(end), formatDuration(now.Sub(end)), formatTime(now)).name("expired")
	}
	return nil
}
