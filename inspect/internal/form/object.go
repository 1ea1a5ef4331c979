package form

import (
	"slices"
	"strings"
	"time"

	"github.com/mr-tron/base58"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/sign"
)

// ObjectFields are the members of an object proof. Like [OriginFields], they are read as far as
// their meaning is plain.
type ObjectFields struct {
	Proof, KeyAt, ValueAt wire.Value
	Created               time.Time
	Signature             []byte // nil if unreadable
	Malformed             bool
}

// RuleObjectShape is shared with proof.
var RuleObjectShape = rules.Error("object.shape", "P1 B.2", 0,
	"An object's proof is an eddsa-jcs-2022 DataIntegrityProof for assertionMethod.",
	"Its type, cryptosuite and proofPurpose are fixed, verificationMethod is the full DID URL of an Ed25519 "+
		"key, and created is an RFC 3339 time.").
	Fix("sign the object again, for example with `anpctl sign --object`").
	Example(rules.Answer("group.add"), "/result/group_receipt/proof/proofPurpose", `"authentication"`)

var ruleObjectValue = rules.Error("object.proof-value", "P1 B.2", 0,
	`proofValue is "z" and base58.`,
	"The official SDKs write base64url in a DID document's own proof, "+
		"but an object proof is always base58 multibase.").
	Fix(`write "z" and the base58-btc of the 64-byte signature`).
	Made(rules.Object.Change(rules.SignatureField, "^z", ""))

// LintObjectProof checks the form of an object's proof (P1 B.2), once.
func (p *Message) LintObjectProof(object wire.Value) *ObjectFields {
	if o := p.objectFields[object]; o != nil {
		return o
	}
	proof := object.Get("proof")
	o := &ObjectFields{Proof: proof, KeyAt: proof.Get("verificationMethod"), ValueAt: proof.Get("proofValue")}
	if p.objectFields == nil {
		p.objectFields = map[wire.Value]*ObjectFields{}
	}
	p.objectFields[object] = o
	fail := func(rule *rules.Rule, at wire.Value, format string, args ...any) *check.Finding {
		o.Malformed = true
		f := p.Report(rule, at, format, args...)
		f.Code = KindOf(object).Code
		return f
	}

	if proof.Kind() != wire.Object {
		fail(RuleObjectShape, proof, "proof is %s, where an object belongs", proof.Kind())
		return o
	}
	for _, fixed := range [...]struct{ name, value string }{{"type", sign.ProofType}, {"cryptosuite", sign.Cryptosuite},
		{"proofPurpose", sign.ProofPurpose}} {
		if member := proof.Get(fixed.name); !member.Is(fixed.value) {
			fail(RuleObjectShape, member, "%s is %s", fixed.name, check.Describe(member)).Expected = fixed.value
		}
	}
	if did, fragment, _ := strings.Cut(o.KeyAt.Text(), "#"); !strings.HasPrefix(did, "did:") || fragment == "" {
		fail(RuleObjectShape, o.KeyAt, "verificationMethod is %s, where a full DID URL belongs",
			check.Describe(o.KeyAt))
	}
	created := proof.Get("created")
	var ok bool
	if o.Created, ok = check.ReadTime(created); !ok {
		fail(RuleObjectShape, created, "created is %s, where an RFC 3339 time belongs", check.Describe(created))
	}

	var cause report.Cause
	switch o.Signature, cause = readProofValue(o.ValueAt.Text()); {
	case o.Signature == nil:
		fail(ruleObjectValue, o.ValueAt, `proofValue is not "z" and the base58 of a 64-byte signature`)
	case cause != "":
		fail(ruleObjectValue, o.ValueAt, `proofValue is not "z" and base58`).Name(cause)
	}
	return o
}

// readProofValue returns a signature, and the mistake in its encoding if there is one. A leading z
// decides nothing: one base64url value in 64 has it too.
func readProofValue(text string) ([]byte, report.Cause) {
	const longest = 4 * signatureSize
	if len(text) > longest {
		return nil, ""
	}
	if raw, err := sign.DecodeMultibase(text); err == nil && len(raw) == signatureSize {
		return raw, ""
	}
	for _, candidate := range []string{text, strings.TrimPrefix(text, "z"), strings.TrimPrefix(text, "u")} {
		switch raw, encoding := decodeLoosely(candidate, signatureSize); {
		case len(raw) != signatureSize:
		case encoding == hexEncoding:
			return raw, "signature-hex"
		case strings.ContainsAny(candidate, "+/"):
			return raw, "object-base64"
		default:
			return raw, "base64url"
		}
	}
	if raw, err := base58.Decode(text); err == nil && len(raw) == signatureSize {
		return raw, "object-no-multibase-prefix"
	}
	return nil, ""
}

// Kind is what an object's own profile adds to P1 Appendix B.
type Kind struct {
	Name   string // also the member that it stands in
	Spec   string
	Issuer string // the member that names the DID that must sign
	Code   int
	Shape  *catalog.Shape
	// markers are members by which an object that stands alone is known.
	markers       []string
	ProofOptional bool
}

// The objects of P1 B.1.
var (
	GroupReceipt = &Kind{
		Name: "group_receipt", Spec: "P4 §7.9", Issuer: "group_did",
		Code: 3010, Shape: catalog.GroupReceipt, ProofOptional: true,
		markers: []string{"receipt_type", "payload_digest"},
	}
	PrekeyBundle = &Kind{
		Name: "prekey_bundle", Spec: "P5 §6.2", Issuer: "owner_did", Code: 4001, Shape: catalog.PrekeyBundle,
		markers: []string{"signed_prekey", "static_key_agreement_id"},
	}
	DidBinding = &Kind{
		Name: "did_wba_binding", Spec: "P6 §6.3", Issuer: "agent_did", Code: 5002, Shape: catalog.Binding,
		markers: []string{"leaf_signature_key_b64u", "verification_method"},
	}
	Kinds = []*Kind{GroupReceipt, PrekeyBundle, DidBinding}
	// OtherObject has no profile. If it names a DID as its issuer, that DID must sign.
	OtherObject = &Kind{Name: "object", Spec: "P1 B.5", Issuer: "issuer",
		Shape: new(catalog.Shape), ProofOptional: true}
)

// KindOf goes by name, or else by members.
func KindOf(object wire.Value) *Kind {
	name := object.Name()
	for _, kind := range Kinds {
		if name == kind.Name || name == "" &&
			slices.ContainsFunc(kind.markers, func(member string) bool { return object.Get(member).Exists() }) {
			return kind
		}
	}
	return OtherObject
}

// IssuerOf returns who must sign, if a rule says.
func (k *Kind) IssuerOf(object wire.Value) (issuer wire.Value, ruled bool) {
	issuer = object.Get(k.Issuer)
	return issuer, k != OtherObject || strings.HasPrefix(issuer.Text(), "did:")
}
