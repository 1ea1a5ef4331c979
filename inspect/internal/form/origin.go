package form

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

// OriginFields are the three fields of an origin proof. A field in the wrong form is reported, and
// still read if its meaning is plain, so that the mistakes behind it are named in the same run.
type OriginFields struct {
	Proof, DigestAt, InputAt, SignatureAt wire.Value

	DigestField, InputField string
	Digest                  []byte      // nil if unreadable, like the next two
	Input                   *sign.Input // its Created may be nil
	Signature               []byte

	Malformed bool
	named     []report.Cause // a mistake in two fields is one fault
}

var ruleScheme = rules.Error("proof.scheme", "P1 A.1", 2005,
	"auth.scheme is anp-rfc9421-origin-proof-v1.",
	"The scheme tells a verifier how to read the proof, and ANP has only this one.").
	Fix("set the scheme; it is not signed, so the proof stays good").
	Example(rules.Send, "auth/scheme", `"didwba"`)

var ruleShape = rules.Error("proof.shape", "P1 A.2", 2005,
	"origin_proof contains the strings contentDigest, signatureInput and signature.",
	"They are the values of the HTTP fields Content-Digest, Signature-Input and Signature, "+
		"and their names are in camel case.").
	Fix("sign the message, for example with `anpctl sign`").
	Example(rules.Send, "auth/origin_proof/signature", "")

// LintOriginProof checks the form of auth.scheme and auth.origin_proof (P1 A.1, A.2), once.
func (p *Message) LintOriginProof() {
	if p.OriginFields != nil {
		return
	}
	proof := p.Auth.Get("origin_proof")
	o := &OriginFields{Proof: proof, DigestAt: proof.Get("contentDigest"), InputAt: proof.Get("signatureInput"),
		SignatureAt: proof.Get("signature")}
	p.OriginFields = o

	if scheme := p.Auth.Get("scheme"); !scheme.Is(sign.Scheme) {
		p.malformed(ruleScheme, scheme, "the scheme is %s", check.Describe(scheme)).Expected = sign.Scheme
	}
	if proof.Kind() != wire.Object {
		p.malformed(ruleShape, proof, "origin_proof is %s, where an object belongs", proof.Kind())
		return
	}
	if p.isProofField(o.DigestAt, "contentDigest") {
		p.readDigest(o)
	}
	if p.isProofField(o.InputAt, "signatureInput") {
		p.readInput(o)
	}
	if p.isProofField(o.SignatureAt, "signature") {
		p.readSignature(o)
	}
}

// ReportFlatProof reports whether auth has the proof's fields itself, which is one fault.
func (p *Message) ReportFlatProof() bool {
	proof := p.Auth.Get("origin_proof")
	if proof.Exists() ||
		!slices.ContainsFunc(ProofMembers, func(name string) bool { return p.Auth.Get(name).Exists() }) {
		return false
	}
	f := p.Report(ruleShape, proof,
		"contentDigest, signatureInput and signature belong under origin_proof, not directly in auth")
	f.Code = p.ProofCode()
	f.Fix = `write auth as {"scheme":"` + sign.Scheme +
		`","origin_proof":{…}}; auth is not signed, so the proof stays good`
	return true
}

func (p *Message) malformed(rule *rules.Rule, at wire.Value, format string, args ...any) *check.Finding {
	p.OriginFields.Malformed = true
	f := p.Report(rule, at, format, args...)
	f.Code = p.ProofCode()
	return f
}

// mistaken reports a field whose form shows the signer's mistake, unless another field has shown it.
func (p *Message) mistaken(rule *rules.Rule, at wire.Value, cause report.Cause, format string, args ...any) *check.Finding {
	if slices.Contains(p.OriginFields.named, cause) {
		return new(check.Finding)
	}
	p.OriginFields.named = append(p.OriginFields.named, cause)
	return p.malformed(rule, at, format, args...).Name(cause)
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "")

func (p *Message) isProofField(field wire.Value, name string) bool {
	if field.Kind() == wire.String {
		return true
	}
	f := p.malformed(ruleShape, field, "%s is %s, where a string belongs", name, field.Kind())
	for other := range p.OriginFields.Proof.Children() {
		if !field.Exists() && strings.EqualFold(withoutSeparators.Replace(other.Name()), name) {
			f.Fix = "did you mean " + safetext.Quote(name) + " for " + safetext.Quote(other.Name()) + "?"
		}
	}
	return false
}

var ruleDigestForm = rules.Error("proof.digest-form", "P1 A.2", 2005,
	"contentDigest is sha-256=:BASE64:.",
	"RFC 9530 puts the 32 raw bytes of the hash between colons, in standard base64 with its padding.").
	Fix("write sha-256=:BASE64: and sign again").
	Example(rules.Send, "auth/origin_proof/contentDigest", `"sha-512=:AAAA:"`)

func (p *Message) readDigest(o *OriginFields) {
	const algorithm = "sha-256"
	o.DigestField = o.DigestAt.Text()
	label, digest, err := sign.ParseBytes(o.DigestField)
	if err == nil && label == algorithm && len(digest) == sha256.Size {
		o.Digest = digest
		return
	}
	loose := readLoosely(o.DigestField, sha256.Size)
	spelt := strings.EqualFold(strings.ReplaceAll(loose.label, "-", ""), "sha256")
	if loose.label != "" && !spelt {
		p.malformed(ruleDigestForm, o.DigestAt, "the digest's algorithm is %s, and only sha-256 is allowed",
			safetext.Quote(loose.label))
		return
	}
	if len(loose.bytes) != sha256.Size {
		p.malformed(ruleDigestForm, o.DigestAt, "contentDigest does not have 32 bytes as sha-256=:BASE64:%s",
			because(err))
		return
	}
	o.Digest = loose.bytes
	before := len(o.named)
	if loose.label != algorithm {
		p.mistaken(ruleDigestForm, o.DigestAt, "digest-label", "contentDigest does not begin with sha-256=")
	}
	p.reportEncoding(ruleDigestForm, o.DigestAt, loose, "digest-hex")
	if len(o.named) == before {
		p.malformed(ruleDigestForm, o.DigestAt, "contentDigest is not an RFC 9530 field%s", because(err))
	}
}

var ruleInput = rules.Error("proof.input", "P1 A.5", 2005,
	"signatureInput is an RFC 9421 field with created and keyid.",
	"It contains one signature. "+
		"Components, nonce and keyid are quoted strings, times are integers, and no parameter is given twice.").
	Fix(`write sig1=("@method" "@target-uri" "content-digest");created=N;expires=N;nonce="…";keyid="DID#KEY" and ` +
		`sign again`).
	Made(rules.Request.Change(rules.Input, `;created=\d+`, ""))

var ruleComponents = rules.Error("proof.components", "P1 A.2", 2005,
	`The signature covers ("@method" "@target-uri" "content-digest").`,
	"With fewer, part of the request is unsigned. "+
		"Others, such as @authority, belong to one HTTP hop and would not survive forwarding.").
	Made(rules.Request.Change(rules.Input, ` "@target-uri"`, ""))

func (p *Message) readInput(o *OriginFields) {
	o.InputField = o.InputAt.Text()
	input, err := sign.ParseInput(o.InputField)
	if label, list, found := strings.Cut(o.InputField, "("); err != nil && found && label != sign.Label+"=" {
		if relabelled, relabelErr := sign.ParseInput(sign.Label + "=(" + list); relabelErr == nil {
			input, err = relabelled, nil
			input.Label = strings.TrimSuffix(label, "=")
		}
	}
	if err != nil {
		p.malformed(ruleInput, o.InputAt, "signatureInput is not an RFC 9421 field%s", because(err))
		return
	}
	o.Input = &input
	p.checkLabel(o.InputAt, input.Label)
	if !slices.Equal(input.Components, sign.OriginComponentNames()) {
		p.mistaken(ruleComponents, o.InputAt, "wrong-components", "the signature covers (%s)",
			safetext.Clip(strings.Join(input.Components, " "), 200)).
			Expected = `("@method" "@target-uri" "content-digest")`
	}
	switch {
	case input.Created == nil:
		p.malformed(ruleInput, o.InputAt, "signatureInput has no created parameter, so its age cannot be judged")
	case input.Expires != nil && *input.Expires < *input.Created && !check.InMilliseconds(*input.Created):
		p.malformed(ruleInput, o.InputAt,
			"the proof expires (%d) before it was created (%d); expires is a Unix time, not a duration",
			*input.Expires, *input.Created)
		input.Expires = nil // or the one fault would be reported as an expiry too
	}
	if input.KeyID == "" {
		p.malformed(ruleInput, o.InputAt, "signatureInput has no keyid parameter, so there is no key to check it with")
	}
}

var ruleLabel = rules.Error("proof.label", "P1 A.2", 2005,
	"signatureInput and signature use the label sig1.",
	"RFC 9421 allows any label, and its libraries have their own defaults. ANP fixes it.").
	Made(rules.Request.Change(rules.Input, "^sig1", "sig"))

func (p *Message) checkLabel(field wire.Value, label string) {
	if label != sign.Label {
		p.mistaken(ruleLabel, field, "wrong-label", "the signature's label is %s", safetext.Quote(label)).
			Expected = sign.Label
	}
}

var ruleSignatureForm = rules.Error("proof.signature-form", "P1 A.2", 2005,
	"signature is sig1=:BASE64: of 64 bytes.",
	"Ed25519 gives 64 bytes. ECDSA is written as r and s, of 32 bytes each, and not as DER.").
	Fix("write the 64 bytes in padded, standard base64, as sig1=:BASE64:").
	Made(rules.Request.Change(rules.SignatureField, ":", ""))

func (p *Message) readSignature(o *OriginFields) {
	field := o.SignatureAt.Text()
	label, raw, err := sign.ParseBytes(field)
	loose := looseField{label: label, colons: true, bytes: raw}
	if err != nil || len(raw) != signatureSize {
		loose = readLoosely(field, signatureSize)
		if loose.bytes == nil || err != nil && loose.label == sign.Label && loose.colons && loose.encoding == "" {
			p.malformed(ruleSignatureForm, o.SignatureAt, "signature is not an RFC 9421 field, sig1=:BASE64:%s",
				because(err))
			return
		}
	}
	const wrongSize = "the signature has %d bytes, where every key type gives 64"
	var reshaped report.Cause
	if raw = loose.bytes; len(raw) != signatureSize {
		// What has no signature, such as a placeholder, shows no mistake of encoding either.
		if raw, reshaped = reshapeSignature(raw); raw == nil {
			p.malformed(ruleSignatureForm, o.SignatureAt, wrongSize, len(loose.bytes))
			return
		}
	}
	p.reportEncoding(ruleSignatureForm, o.SignatureAt, loose, "signature-hex")
	p.checkLabel(o.SignatureAt, loose.label)
	if reshaped != "" {
		p.mistaken(ruleSignatureForm, o.SignatureAt, reshaped, wrongSize, len(loose.bytes))
	}
	// Whatever kept the field from parsing has been named above. If not, it must still not pass.
	if err != nil && !o.Malformed {
		p.malformed(ruleSignatureForm, o.SignatureAt, "signature is not an RFC 9421 field%s", because(err))
	}
	o.Signature = raw
}

func (p *Message) reportEncoding(rule *rules.Rule, field wire.Value, loose looseField, hexCause report.Cause) {
	if !loose.colons {
		p.mistaken(rule, field, "missing-colons", "the value of %s does not stand between colons", field.Name())
	}
	cause := loose.encoding
	switch cause {
	case "":
		return
	case hexEncoding:
		cause = hexCause
	case unpaddedOrURL:
		// Only a character that the two alphabets do not share tells them apart, in either field.
		o := p.OriginFields
		if cause = "base64url"; strings.ContainsAny(o.DigestField+o.SignatureAt.Text(), "+/") {
			cause = "base64-unpadded"
		}
	}
	p.mistaken(rule, field, cause, "%s is not in padded, standard base64", field.Name())
}

func because(err error) string {
	if err == nil {
		return ""
	}
	return " (" + safetext.Clip(err.Error(), 200) + ")"
}
