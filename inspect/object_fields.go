package inspect

import (
	"strings"
	"time"

	"github.com/mr-tron/base58"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

// objectFields are the members of an object proof. Like [originFields], they are read as far as
// their meaning is plain.
type objectFields struct {
	proof, keyAt, valueAt wire.Value
	created               time.Time
	signature             []byte // nil if unreadable
	malformed             bool
}

// ruleObjectShape is also applied by package proof.
var ruleObjectShape = errorRule("object.shape", "P1 B.2", 0,
	"An object's proof is an eddsa-jcs-2022 DataIntegrityProof for assertionMethod.",
	"Its type, cryptosuite and proofPurpose are fixed, verificationMethod is the full DID URL of an Ed25519 "+
		"key, and created is an RFC 3339 time.").
	WithFix("sign the object again, for example with `anpctl sign --object`").
	WithExample(sampleAnswer("group.add"), "/result/group_receipt/proof/proofPurpose", `"authentication"`)

var ruleObjectValue = errorRule("object.proof-value", "P1 B.2", 0,
	`proofValue is "z" and base58.`,
	"The official SDKs write base64url in a DID document's own proof, "+
		"but an object proof is always base58 multibase.").
	WithFix(`write "z" and the base58-btc of the 64-byte signature`)

// lintObjectProof checks the form of an object's proof (P1 B.2), once.
func (p *parsed) lintObjectProof(object wire.Value) *objectFields {
	if o := p.objectFields[object]; o != nil {
		return o
	}
	proof := object.Get("proof")
	o := &objectFields{proof: proof, keyAt: proof.Get("verificationMethod"), valueAt: proof.Get("proofValue")}
	if p.objectFields == nil {
		p.objectFields = map[wire.Value]*objectFields{}
	}
	p.objectFields[object] = o
	fail := func(rule *ruleDef, at wire.Value, format string, args ...any) *draft {
		o.malformed = true
		f := p.report(rule, at, format, args...)
		f.Code = kindOfObject(object).code
		return f
	}

	if proof.Kind() != wire.Object {
		fail(ruleObjectShape, proof, "proof is %s, where an object belongs", proof.Kind())
		return o
	}
	for _, fixed := range [...]struct{ name, value string }{{"type", sign.ProofType}, {"cryptosuite", sign.Cryptosuite}, {"proofPurpose", sign.ProofPurpose}} {
		if member := proof.Get(fixed.name); !member.Is(fixed.value) {
			fail(ruleObjectShape, member, "%s is %s", fixed.name, describeValue(member)).Expected = fixed.value
		}
	}
	if did, fragment, _ := strings.Cut(o.keyAt.Text(), "#"); !strings.HasPrefix(did, "did:") || fragment == "" {
		fail(ruleObjectShape, o.keyAt, "verificationMethod is %s, where a full DID URL belongs", describeValue(o.keyAt))
	}
	created := proof.Get("created")
	var ok bool
	if o.created, ok = readTime(created); !ok {
		fail(ruleObjectShape, created, "created is %s, where an RFC 3339 time belongs", describeValue(created))
	}

	var cause Cause
	switch o.signature, cause = readProofValue(o.valueAt.Text()); {
	case o.signature == nil:
		fail(ruleObjectValue, o.valueAt, `proofValue is not "z" and the base58 of a 64-byte signature`)
	case cause != "":
		fail(ruleObjectValue, o.valueAt, `proofValue is not "z" and base58`).name(cause)
	}
	return o
}

// readProofValue returns a signature, and the mistake in its encoding if there is one. A leading z
// decides nothing: one base64url value in 64 has it too.
func readProofValue(text string) ([]byte, Cause) {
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
