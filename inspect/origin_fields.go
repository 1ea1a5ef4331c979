package inspect

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/sign"
)

// originFields are the three fields of an origin proof. A field in the wrong form is reported, and
// still read if its meaning is plain, so that the mistakes behind it are named in the same run.
type originFields struct {
	proof, digestAt, inputAt, signatureAt wire.Value

	digestField, inputField string
	digest                  []byte      // nil if unreadable, like the next two
	input                   *sign.Input // its Created may be nil
	signature               []byte

	malformed bool
	named     []Cause // a mistake in two fields is one fault
}

// originCodes are the codes with which a method's profile refuses an origin proof.
type originCodes struct{ invalid, mismatch int }

// originCodes returns the codes of the message's method.
func (p *parsed) originCodes() originCodes {
	invalid, mismatch, _ := catalog.Default(p.summary.Method).ProofCodes()
	return originCodes{invalid, mismatch}
}

var ruleProofScheme = errorRule("proof.scheme", "P1 A.1", 2005,
	"auth.scheme is anp-rfc9421-origin-proof-v1.",
	"The scheme tells a verifier how to read the proof, and ANP has only this one.").
	WithFix("set the scheme; it is not signed, so the proof stays good").
	WithExample(sampleSend, "/params/auth/scheme", `"didwba"`)

var ruleProofShape = errorRule("proof.shape", "P1 A.2", 2005,
	"origin_proof holds the strings contentDigest, signatureInput and signature.",
	"They are the values of the HTTP fields Content-Digest, Signature-Input and Signature, "+
		"and their names are in camel case.").
	WithFix("sign the message, for example with `anpctl sign`").
	WithExample(sampleSend, "/params/auth/origin_proof/signature", "")

// lintOriginProof checks the form of auth.scheme and auth.origin_proof (P1 A.1, A.2), once.
func (p *parsed) lintOriginProof() {
	if p.originFields != nil {
		return
	}
	proof := p.Auth.Get("origin_proof")
	o := &originFields{proof: proof, digestAt: proof.Get("contentDigest"), inputAt: proof.Get("signatureInput"), signatureAt: proof.Get("signature")}
	p.originFields = o

	if scheme := p.Auth.Get("scheme"); !scheme.Is(sign.Scheme) {
		p.malformed(ruleProofScheme, scheme, "the scheme is %s", describeValue(scheme)).Expected = sign.Scheme
	}
	if proof.Kind() != wire.Object {
		p.malformed(ruleProofShape, proof, "origin_proof is %s, where an object belongs", proof.Kind())
		return
	}
	if p.isProofField(o.digestAt, "contentDigest") {
		p.readDigest(o)
	}
	if p.isProofField(o.inputAt, "signatureInput") {
		p.readInput(o)
	}
	if p.isProofField(o.signatureAt, "signature") {
		p.readSignature(o)
	}
}

// reportFlatProof reports whether auth holds the proof's fields itself, which is one fault.
func (p *parsed) reportFlatProof() bool {
	proof := p.Auth.Get("origin_proof")
	if proof.Exists() || !slices.ContainsFunc(proofMembers, func(name string) bool { return p.Auth.Get(name).Exists() }) {
		return false
	}
	f := p.report(ruleProofShape, proof, "contentDigest, signatureInput and signature belong under origin_proof, not directly in auth")
	f.Code = p.originCodes().invalid
	f.Fix = `write auth as {"scheme":"` + sign.Scheme + `","origin_proof":{…}}; auth is not signed, so the proof stays good`
	return true
}

func (p *parsed) malformed(rule *ruleDef, at wire.Value, format string, args ...any) *draft {
	p.originFields.malformed = true
	f := p.report(rule, at, format, args...)
	f.Code = p.originCodes().invalid
	return f
}

// mistaken reports a field whose form shows the signer's mistake, unless another field has shown it.
func (p *parsed) mistaken(rule *ruleDef, at wire.Value, cause Cause, format string, args ...any) *draft {
	if slices.Contains(p.originFields.named, cause) {
		return new(draft)
	}
	p.originFields.named = append(p.originFields.named, cause)
	return p.malformed(rule, at, format, args...).name(cause)
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "")

func (p *parsed) isProofField(field wire.Value, name string) bool {
	if field.Kind() == wire.String {
		return true
	}
	f := p.malformed(ruleProofShape, field, "%s is %s, where a string belongs", name, field.Kind())
	for other := range p.originFields.proof.Children() {
		if !field.Exists() && strings.EqualFold(withoutSeparators.Replace(other.Name()), name) {
			f.Fix = "did you mean " + safetext.Quote(name) + " for " + safetext.Quote(other.Name()) + "?"
		}
	}
	return false
}

var ruleProofDigestForm = errorRule("proof.digest-form", "P1 A.2", 2005,
	"contentDigest is sha-256=:BASE64:.",
	"RFC 9530 puts the 32 raw bytes of the hash between colons, in standard base64 with its padding.").
	WithFix("write sha-256=:BASE64: and sign again").
	WithExample(sampleSend, "/params/auth/origin_proof/contentDigest", `"sha-512=:AAAA:"`)

func (p *parsed) readDigest(o *originFields) {
	const algorithm = "sha-256"
	o.digestField = o.digestAt.Text()
	label, digest, err := sign.ParseBytes(o.digestField)
	if err == nil && label == algorithm && len(digest) == sha256.Size {
		o.digest = digest
		return
	}
	loose := readLoosely(o.digestField, sha256.Size)
	spelt := strings.EqualFold(strings.ReplaceAll(loose.label, "-", ""), "sha256")
	if loose.label != "" && !spelt {
		p.malformed(ruleProofDigestForm, o.digestAt, "the digest's algorithm is %s, and only sha-256 is allowed", safetext.Quote(loose.label))
		return
	}
	if len(loose.bytes) != sha256.Size {
		p.malformed(ruleProofDigestForm, o.digestAt, "contentDigest does not hold 32 bytes as sha-256=:BASE64:%s", because(err))
		return
	}
	o.digest = loose.bytes
	before := len(o.named)
	if loose.label != algorithm {
		p.mistaken(ruleProofDigestForm, o.digestAt, "digest-label", "contentDigest does not begin with sha-256=")
	}
	p.reportEncoding(ruleProofDigestForm, o.digestAt, loose, "digest-hex")
	if len(o.named) == before {
		p.malformed(ruleProofDigestForm, o.digestAt, "contentDigest is not an RFC 9530 field%s", because(err))
	}
}

var ruleProofInput = errorRule("proof.input", "P1 A.5", 2005,
	"signatureInput is an RFC 9421 field with created and keyid.",
	"It holds one signature. "+
		"Components, nonce and keyid are quoted strings, times are integers, and no parameter is given twice.").
	WithFix(`write sig1=("@method" "@target-uri" "content-digest");created=N;expires=N;nonce="…";keyid="DID#KEY" and ` +
		`sign again`)

var ruleProofComponents = errorRule("proof.components", "P1 A.2", 2005,
	`The signature covers ("@method" "@target-uri" "content-digest").`,
	"With fewer, part of the request is unsigned. "+
		"Others, such as @authority, belong to one HTTP hop and would not survive forwarding.")

func (p *parsed) readInput(o *originFields) {
	o.inputField = o.inputAt.Text()
	input, err := sign.ParseInput(o.inputField)
	if label, list, found := strings.Cut(o.inputField, "("); err != nil && found && label != sign.Label+"=" {
		if relabelled, relabelErr := sign.ParseInput(sign.Label + "=(" + list); relabelErr == nil {
			input, err = relabelled, nil
			input.Label = strings.TrimSuffix(label, "=")
		}
	}
	if err != nil {
		p.malformed(ruleProofInput, o.inputAt, "signatureInput is not an RFC 9421 field%s", because(err))
		return
	}
	o.input = &input
	p.checkLabel(o.inputAt, input.Label)
	if !slices.Equal(input.Components, sign.OriginComponentNames()) {
		p.mistaken(ruleProofComponents, o.inputAt, "wrong-components", "the signature covers (%s)", safetext.Clip(strings.Join(input.Components, " "), 200)).
			Expected = `("@method" "@target-uri" "content-digest")`
	}
	switch {
	case input.Created == nil:
		p.malformed(ruleProofInput, o.inputAt, "signatureInput has no created parameter, so its age cannot be judged")
	case input.Expires != nil && *input.Expires < *input.Created && !inMilliseconds(*input.Created):
		p.malformed(ruleProofInput, o.inputAt, "the proof expires (%d) before it was created (%d); expires is a Unix time, not a duration", *input.Expires, *input.Created)
		input.Expires = nil // or the one fault would be reported as an expiry too
	}
	if input.KeyID == "" {
		p.malformed(ruleProofInput, o.inputAt, "signatureInput has no keyid parameter, so there is no key to check it with")
	}
}

var ruleProofLabel = errorRule("proof.label", "P1 A.2", 2005,
	"signatureInput and signature use the label sig1.",
	"RFC 9421 allows any label, and its libraries have their own defaults. ANP fixes it.")

func (p *parsed) checkLabel(field wire.Value, label string) {
	if label != sign.Label {
		p.mistaken(ruleProofLabel, field, "wrong-label", "the signature's label is %s", safetext.Quote(label)).Expected = sign.Label
	}
}

var ruleProofSignatureForm = errorRule("proof.signature-form", "P1 A.2", 2005,
	"signature is sig1=:BASE64: of 64 bytes.",
	"Ed25519 gives 64 bytes. ECDSA is written as r and s, of 32 bytes each, and not as DER.").
	WithFix("write the 64 bytes in padded, standard base64, as sig1=:BASE64:")

func (p *parsed) readSignature(o *originFields) {
	field := o.signatureAt.Text()
	label, raw, err := sign.ParseBytes(field)
	loose := looseField{label: label, colons: true, bytes: raw}
	if err != nil || len(raw) != signatureSize {
		loose = readLoosely(field, signatureSize)
		if loose.bytes == nil || err != nil && loose.label == sign.Label && loose.colons && loose.encoding == "" {
			p.malformed(ruleProofSignatureForm, o.signatureAt, "signature is not an RFC 9421 field, sig1=:BASE64:%s", because(err))
			return
		}
	}
	const wrongSize = "the signature has %d bytes, where every key type gives 64"
	var reshaped Cause
	if raw = loose.bytes; len(raw) != signatureSize {
		// What holds no signature, such as a placeholder, shows no mistake of encoding either.
		if raw, reshaped = reshapeSignature(raw); raw == nil {
			p.malformed(ruleProofSignatureForm, o.signatureAt, wrongSize, len(loose.bytes))
			return
		}
	}
	p.reportEncoding(ruleProofSignatureForm, o.signatureAt, loose, "signature-hex")
	p.checkLabel(o.signatureAt, loose.label)
	if reshaped != "" {
		p.mistaken(ruleProofSignatureForm, o.signatureAt, reshaped, wrongSize, len(loose.bytes))
	}
	// Whatever kept the field from parsing has been named above. If not, it must still not pass.
	if err != nil && !o.malformed {
		p.malformed(ruleProofSignatureForm, o.signatureAt, "signature is not an RFC 9421 field%s", because(err))
	}
	o.signature = raw
}

func (p *parsed) reportEncoding(rule *ruleDef, field wire.Value, loose looseField, hexCause Cause) {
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
		o := p.originFields
		if cause = "base64url"; strings.ContainsAny(o.digestField+o.signatureAt.Text(), "+/") {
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
