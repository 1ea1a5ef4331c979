package form

import (
	"cmp"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/httpsig"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
	"github.com/anpctl/anpctl/sign"
)

// The headers that carry a request's credentials.
const (
	InputHeader         = "Signature-Input"
	SignatureHeader     = "Signature"
	DigestHeader        = "Content-Digest"
	AuthorizationHeader = "Authorization"
)

// Headers reads the credentials of an HTTP request. As with an origin proof, a field in the wrong
// form is reported, and still read if its meaning is plain. Its findings are apart from the body's.
type Headers struct {
	Message
	header http.Header
	named  []report.Cause // a mistake in two headers is one fault
}

// ReadHeaders begins to check the headers of a request.
func ReadHeaders(header http.Header) *Headers {
	return &Headers{Message: Message{Pass: new(check.Pass)}, header: header}
}

// In makes the findings that follow point at a header.
func (h *Headers) In(name string) *Headers {
	value, _ := httpsig.Field(h.header, name)
	h.Header = check.Header{Name: name, Value: value}
	return h
}

// Reportf adds a finding about the header that was last named.
func (h *Headers) Reportf(rule *rules.Rule, format string, args ...any) *check.Finding {
	return h.Report(rule, wire.Value{}, format, args...)
}

func (h *Headers) mistaken(rule *rules.Rule, cause report.Cause, format string, args ...any) {
	if !slices.Contains(h.named, cause) {
		h.named = append(h.named, cause)
		h.Reportf(rule, format, args...).Name(cause)
	}
}

// HTTPFields are one signature of a request, or its DIDWba header.
type HTTPFields struct {
	Input     *httpsig.Input // nil if unreadable; its Created may be nil
	DIDWba    *sign.DIDWba   // nil for an RFC 9421 signature
	Signature []byte         // nil if unreadable
	Malformed bool
	Masked    bool // the signature was taken out when the request was recorded
}

// RuleHTTPInput is also broken by a component that the request does not have.
var RuleHTTPInput = rules.Error("http.input", "ANP-02 §3.1, RFC 9421 §4.1", 1005,
	"Signature-Input lists components that the request has, with created and keyid.",
	"Components, nonce and keyid are quoted strings, times are integers, and nothing is given twice. "+
		"Each label has a signature under the same label in Signature.").
	Fix(`write sig1=("@method" "@target-uri" "@authority" "content-digest");created=N;expires=N;nonce="…";` +
		`keyid="DID#KEY" and sign again`).
	Made(rules.HTTP.Change(rules.Input, `;created=\d+`, ""))

var ruleForeignSignature = rules.Note("http.other-signature", "RFC 9421 §4.3",
	"A signature whose keyid is no DID URL is not checked, if another one's is.",
	"A proxy may add a signature of its own, with a key that only the server knows.").
	Made(rules.TwoSignatures.Change(rules.Input, `(proxy=.*keyid=)".*"`, `$1"gateway-1"`))

// Signatures reads Signature-Input and Signature.
func (h *Headers) Signatures() (all []*HTTPFields) {
	const most = 8
	inputs, hasInput := httpsig.Field(h.header, InputHeader)
	signatures, hasSignature := httpsig.Field(h.header, SignatureHeader)
	unreadable := func(name, format string, args ...any) []*HTTPFields {
		h.In(name).Reportf(RuleHTTPInput, format, args...)
		return []*HTTPFields{{Malformed: true}}
	}
	switch {
	case !hasInput && !hasSignature:
		return nil
	case !hasInput && strings.Contains(strings.ToLower(signatures), `keyid="`):
		return unreadable(SignatureHeader, "Signature has the draft-cavage form, from before RFC 9421")
	case !hasInput:
		return unreadable(SignatureHeader, "the request has a Signature header, but no Signature-Input")
	case len(inputs) > httpsig.MaxField || len(signatures) > httpsig.MaxField:
		return unreadable(InputHeader, "Signature-Input or Signature is over the limit of 8 KiB")
	}
	for member := range wire.SplitField(inputs, ',') {
		input, err := httpsig.ParseInput(strings.Trim(member, " \t"))
		switch {
		case err != nil:
			return unreadable(InputHeader, "Signature-Input is not an RFC 9421 field%s", because(err))
		case slices.ContainsFunc(all, func(f *HTTPFields) bool { return f.Input.Label == input.Label }):
			return unreadable(InputHeader, "the label %s is given twice", safetext.Quote(input.Label))
		case len(all) == most:
			return unreadable(InputHeader, "the request has more than %d signatures", most)
		}
		all = append(all, &HTTPFields{Input: &input})
	}
	alone := len(all) == 1
	if byDID := func(f *HTTPFields) bool { return strings.HasPrefix(f.Input.KeyID, "did:") }; slices.ContainsFunc(all, byDID) {
		all = slices.DeleteFunc(all, func(f *HTTPFields) bool {
			if !byDID(f) {
				h.In(InputHeader).Reportf(ruleForeignSignature, "the signature %s is not by a DID, and was not checked",
					safetext.Quote(f.Input.Label))
			}
			return !byDID(f)
		})
	}
	for _, f := range all {
		h.In(InputHeader).checkParameters(f)
		h.In(SignatureHeader).findSignature(f, alone)
	}
	return all
}

func (h *Headers) checkParameters(f *HTTPFields) {
	input := f.Input
	switch {
	case input.Created == nil:
		h.Reportf(RuleHTTPInput, "Signature-Input has no created parameter, so its age cannot be judged")
		f.Malformed = true
	case input.Expires != nil && *input.Expires < *input.Created && !check.InMilliseconds(*input.Created):
		h.Reportf(RuleHTTPInput,
			"the signature expires (%d) before it was created (%d); expires is a Unix time, not a duration",
			*input.Expires, *input.Created).Narrow("expires")
		f.Malformed, input.Expires = true, nil // or the one fault would be reported as an expiry too
	}
	if input.KeyID == "" {
		h.Reportf(RuleHTTPInput, "Signature-Input has no keyid parameter, so there is no key to check it with")
		f.Malformed = true
	}
}

// RuleHTTPSignatureForm is broken by a signature's encoding or length.
var RuleHTTPSignatureForm = rules.Error("http.signature-form", "RFC 9421 §3.3, §4.2", 1005,
	"Signature is LABEL=:BASE64: of 64 bytes.",
	"Ed25519 gives 64 bytes. ECDSA is written as r and s, of 32 bytes each, and not as DER. "+
		"The older DIDWba header has the same bytes in base64url.").
	Fix("write the 64 bytes in padded, standard base64, as sig1=:BASE64:").
	Made(rules.HTTP.Change(rules.SignatureField, ":", ""))

func (h *Headers) findSignature(f *HTTPFields, alone bool) {
	field, label := h.Header.Value, f.Input.Label
	if f.Masked = IsMasked(field); f.Masked {
		return
	}
	var members []string
	for member := range wire.SplitField(field, ',') {
		if member = strings.Trim(member, " \t"); strings.HasPrefix(member, label+"=") {
			members = append(members, member)
		}
	}
	if len(members) == 1 {
		h.readSignature(f, members[0])
		return
	}
	switch f.Malformed = true; {
	case len(members) > 1:
		h.Reportf(RuleHTTPInput, "the label %s is given twice", safetext.Quote(label))
	case field == "":
		h.Reportf(RuleHTTPInput, "the request has a Signature-Input header, but no Signature")
	default:
		finding := h.Reportf(RuleHTTPInput, "Signature has nothing under %s, the label in Signature-Input",
			safetext.Quote(label))
		if finding.Fix = "use one label in both headers"; alone && !strings.Contains(field, ",") {
			finding.Name("wrong-label")
			h.readSignature(f, field)
		}
	}
}

func (h *Headers) readSignature(f *HTTPFields, member string) {
	_, raw, err := sign.ParseBytes(member)
	if err == nil && len(raw) == signatureSize {
		f.Signature = raw
		return
	}
	f.Malformed = true
	loose := readLoosely(member, signatureSize)
	if loose.bytes == nil || err != nil && loose.colons && loose.encoding == "" {
		h.Reportf(RuleHTTPSignatureForm, "Signature is not an RFC 9421 field, sig1=:BASE64:%s", because(err))
	} else if h.reshape(f, loose.bytes); f.Signature != nil {
		h.reportEncoding(RuleHTTPSignatureForm, loose, "signature-hex")
	}
}

// reshape takes the signature out of raw. One that is a little short is kept for [PaddedSignatures].
func (h *Headers) reshape(f *HTTPFields, raw []byte) {
	if f.Signature = raw; len(raw) == signatureSize {
		return
	}
	const wrongSize = "the signature has %d bytes, where every key type gives 64"
	var cause report.Cause
	f.Malformed = true
	if f.Signature, cause = reshapeSignature(raw); cause != "" {
		h.mistaken(RuleHTTPSignatureForm, cause, wrongSize, len(raw))
	} else if PaddedSignatures(raw) != nil {
		f.Signature = raw
	} else {
		h.Reportf(RuleHTTPSignatureForm, wrongSize, len(raw))
	}
}

// PaddedSignatures returns what a short signature may have been before r or s lost its leading zeros.
func PaddedSignatures(raw []byte) (all [][]byte) {
	const half = signatureSize / 2
	lost := signatureSize - len(raw)
	if lost < 1 || lost > 2 {
		return nil
	}
	for ofR := range lost + 1 {
		all = append(all, slices.Concat(make([]byte, ofR), raw[:half-ofR], make([]byte, lost-ofR), raw[half-ofR:]))
	}
	return all
}

func (h *Headers) reportEncoding(rule *rules.Rule, loose looseField, hexCause report.Cause) {
	if !loose.colons {
		h.mistaken(rule, "missing-colons", "the value of %s does not stand between colons", h.Header.Name)
	}
	cause := loose.encoding
	switch cause {
	case "":
		return
	case hexEncoding:
		cause = hexCause
	case unpaddedOrURL:
		// Only a character that the two alphabets do not share tells them apart, in either header.
		if cause = "base64url"; strings.ContainsAny(h.header.Get(DigestHeader)+h.header.Get(SignatureHeader), "+/") {
			cause = "base64-unpadded"
		}
	}
	h.mistaken(rule, cause, "%s is not in padded, standard base64", h.Header.Name)
}

// Digest is a member of Content-Digest. The length of Sum tells its algorithm.
type Digest struct {
	Label string
	Sum   []byte
}

var digestSizes = map[string]int{"sha-256": sha256.Size, "sha-512": sha512.Size}

// RuleHTTPDigestForm is broken by a digest's label or encoding.
var RuleHTTPDigestForm = rules.Error("http.digest-form", "RFC 9530 §2, §5", 1005,
	"Content-Digest has sha-256=:BASE64: or sha-512=:BASE64:.",
	"The raw bytes of the hash stand between colons, in standard base64 with its padding. "+
		"Other algorithms are deprecated, and are ignored beside these two.").
	Fix("write sha-256=:BASE64: and sign again").
	Made(rules.HTTP.Change(rules.DigestField, "sha-256", "SHA256"))

// Digests reads the members of Content-Digest that can be checked.
func (h *Headers) Digests() (digests []Digest, malformed bool) {
	field, present := httpsig.Field(h.header, DigestHeader)
	if h.In(DigestHeader); !present {
		return nil, false
	} else if len(field) > httpsig.MaxField {
		h.Reportf(RuleHTTPDigestForm, "Content-Digest is over the limit of 8 KiB")
		return nil, true
	}
	for member := range wire.SplitField(field, ',') {
		member = strings.Trim(member, " \t")
		label, sum, err := sign.ParseBytes(member)
		if err == nil && len(sum) > 0 && len(sum) == digestSizes[label] {
			digests = append(digests, Digest{label, sum})
		} else if algorithm := digestAlgorithm(label); err != nil || algorithm != "" {
			digests, malformed = append(digests, h.readDigest(member, err)...), true
		}
	}
	if digests == nil && !malformed {
		h.Reportf(RuleHTTPDigestForm, "Content-Digest has neither sha-256 nor sha-512")
	}
	return digests, malformed || digests == nil
}

// digestAlgorithm returns the algorithm that a label means, however it is spelled, or "".
func digestAlgorithm(label string) string {
	if name := "sha-" + strings.TrimPrefix(strings.ToLower(withoutSeparators.Replace(label)), "sha"); digestSizes[name] > 0 {
		return name
	}
	return ""
}

func (h *Headers) readDigest(member string, err error) []Digest {
	label := readLoosely(member, 0).label
	algorithm := cmp.Or(digestAlgorithm(label), "sha-256")
	loose := readLoosely(member, digestSizes[algorithm])
	if len(loose.bytes) != digestSizes[algorithm] || label == algorithm && loose.colons && loose.encoding == "" {
		h.Reportf(RuleHTTPDigestForm, "Content-Digest does not have %d bytes as %s=:BASE64:%s",
			digestSizes[algorithm], algorithm, because(err))
		return nil
	}
	if label != algorithm {
		h.mistaken(RuleHTTPDigestForm, "digest-label", "Content-Digest does not begin with %s=", algorithm)
	}
	h.reportEncoding(RuleHTTPDigestForm, loose, "digest-hex")
	return []Digest{{algorithm, loose.bytes}}
}

// IsMasked reports whether a recorder has taken a secret out of text.
func IsMasked(text string) bool { return strings.Contains(text, secret.Mask) }

var ruleDIDWbaForm = rules.Error("http.didwba-form", "did:wba 0.1 §3.1", 1005,
	"The DIDWba header has did, nonce, timestamp, verification_method and signature.",
	"Each is given once, in double quotes. The timestamp is an RFC 3339 time, and v is optional.").
	Fix(`write DIDWba v="1.1", did="…", nonce="…", timestamp="2026-01-02T03:04:05Z", ` +
		`verification_method="key-1", signature="…"`).
	Made(rules.DIDWba.Change(rules.Sent, `nonce="n-1"`, "nonce=n-1"))

// RuleHTTPSDK names what is valid, and will be refused all the same.
var RuleHTTPSDK = rules.Warning("http.sdk-limit", "official SDKs 0.9.2",
	"A signed request keeps to what the official SDKs can verify.",
	"They take one signature over @method, @target-uri, @authority and plain headers, with one sha-256 digest. "+
		"They rebuild its parameters as created, expires, nonce, keyid, and allow no time after expires. "+
		"A bearer token is tried before the signature.").
	Made(rules.HTTP.Change(rules.Input, ";nonce", `;tag="shop"$0`))

// DIDWba reads the older Authorization header, if the request has it.
func (h *Headers) DIDWba() *HTTPFields {
	const name = "DIDWba"
	scheme, rest, _ := strings.Cut(h.In(AuthorizationHeader).Header.Value, " ")
	if !strings.EqualFold(scheme, name) {
		return nil
	}
	f := &HTTPFields{DIDWba: new(sign.DIDWba), Masked: IsMasked(rest)}
	if f.Masked && !strings.Contains(rest, "did=") {
		return f
	}
	unreadable := func(format string, args ...any) *HTTPFields {
		h.Reportf(ruleDIDWbaForm, format, args...)
		f.Malformed = true
		return f
	}
	if len(rest) > httpsig.MaxField {
		return unreadable("the DIDWba header is over the limit of 8 KiB")
	}
	values := map[string]string{}
	for field := range wire.SplitField(rest, ',') {
		key, value, _ := strings.Cut(field, "=")
		key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
		text := strings.Trim(value, `"`)
		if _, twice := values[key]; twice {
			return unreadable("the DIDWba header has %s twice", safetext.Quote(key))
		} else if key != "" && (value != `"`+text+`"` || strings.ContainsAny(text, `"\`)) {
			return unreadable("in the DIDWba header, %s is not a plain string in double quotes", safetext.Quote(key))
		}
		values[key] = text
	}
	for _, key := range [...]string{"did", "nonce", "timestamp", "verification_method", "signature"} {
		if values[key] == "" {
			return unreadable("the DIDWba header has no %s", key)
		}
	}
	*f.DIDWba = sign.DIDWba{Version: values["v"], DID: values["did"], Nonce: values["nonce"],
		Timestamp: values["timestamp"], VerificationMethod: values["verification_method"]}
	f.Input = &httpsig.Input{Input: sign.Input{Nonce: values["nonce"],
		KeyID: values["did"] + "#" + values["verification_method"]}}
	if created, err := wire.ParseTime(values["timestamp"]); err == nil {
		f.Input.Created = new(created.Unix())
	} else {
		unreadable("the timestamp %s is not an RFC 3339 time", safetext.Quote(values["timestamp"]))
	}
	if scheme != name {
		h.Reportf(RuleHTTPSDK, "the official SDKs know the scheme only when it is spelled DIDWba")
	}
	if !f.Masked {
		h.readDIDWbaSignature(f, values["signature"])
	}
	return f
}

func (h *Headers) readDIDWbaSignature(f *HTTPFields, text string) {
	raw, encoding := decodeLoosely(text, signatureSize)
	switch _, err := base64.RawURLEncoding.DecodeString(text); {
	case raw == nil:
		h.Reportf(ruleDIDWbaForm, "the signature is not in base64url").Narrow("signature")
		f.Malformed = true
		return
	case encoding == hexEncoding:
		h.mistaken(RuleHTTPSignatureForm, "signature-hex", "the signature is not in base64url")
		f.Malformed = true
	case err != nil:
		h.Reportf(RuleHTTPSDK, "the signature is not in base64url without padding, which the official SDKs write").
			Narrow("signature")
	}
	h.reshape(f, raw)
}
