package proof

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/diagnose"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/httpsig"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// hop is the state of ANP-02 §3.2.1 on one HTTP request. Its findings are kept apart from the body's.
type hop struct {
	*subject
	headers *form.Headers
	input   *report.HTTPRequest
	request httpsig.Request
	others  []httpsig.URL // that the input may stand for
	body    []byte
	// bodyLost means that body may not be what was sent.
	bodyLost  bool
	rpcMethod string

	// checks has the signatures. The first is the main one, which has to cover the request.
	checks       []*httpCheck
	digests      []form.Digest
	badDigest    bool   // in its form
	failedDigest []byte // the first that is not the body's

	content     report.Verdict // how the digest came out
	hashedBytes []byte
}

// httpCheck is the state of one RFC 9421 signature, or of a DIDWba header.
type httpCheck struct {
	signature
	*form.HTTPFields
	hop     *hop
	baseErr error

	covered, signed, authority, timing report.Verdict
	signedBytes                        []byte
}

// prepareHop returns nil if the request has no credentials that can be checked.
func (m *subject) prepareHop(body []byte) *hop {
	in := m.http
	headers := form.ReadHeaders(in.Header)
	all := headers.Signatures()
	if older := headers.DIDWba(); older != nil {
		all = append(all, older)
	}
	if all == nil {
		return nil
	}
	h := &hop{headers: headers, input: in, body: body, bodyLost: isBodyLost(in, body),
		subject: &subject{Message: &headers.Message, ctx: m.ctx, options: m.options, at: m.at}}
	if h.request, h.others = httpsig.NewRequest(in); !h.bodyLost {
		h.request.Length = strconv.Itoa(len(body))
	}
	if all[0].DIDWba == nil {
		h.digests, h.badDigest = headers.Digests()
	}
	sums := map[int][]byte{} // a header may repeat an algorithm many times
	for _, d := range h.digests {
		if sums[len(d.Sum)] == nil {
			sums[len(d.Sum)] = diagnose.Sum(body, len(d.Sum))
		}
		if h.failedDigest == nil && !bytes.Equal(sums[len(d.Sum)], d.Sum) {
			h.failedDigest = d.Sum
		}
	}
	for _, fields := range all {
		h.checks = append(h.checks, h.prepareCheck(fields))
	}
	slices.SortStableFunc(h.checks, func(a, b *httpCheck) int { return a.rank() - b.rank() })
	return h
}

func isBodyLost(in *report.HTTPRequest, body []byte) bool {
	return in.BodyMissing || len(body) == 0 && strings.Trim(in.Header.Get("Content-Length"), "0 ") != ""
}

func (h *hop) prepareCheck(fields *form.HTTPFields) *httpCheck {
	c := &httpCheck{HTTPFields: fields, hop: h}
	c.subject = h.subject
	input := fields.Input
	if input == nil {
		return c
	}
	if c.keyID, c.bytes = input.KeyID, fields.Signature; input.Created != nil {
		c.created = time.Unix(*input.Created, 0)
	}
	if c.message, c.baseErr = c.base(&h.request, input.Params); c.message != nil {
		c.otherMessages = c.otherBases
	}
	return c
}

func (c *httpCheck) base(r *httpsig.Request, params string) ([]byte, error) {
	switch {
	case c.DIDWba != nil && r.Host != "":
		return c.DIDWba.Message(c.DIDWba.AudienceName(), diagnose.Audience(r.URL)), nil
	case c.DIDWba != nil, r.Path == "":
		return nil, httpsig.ErrNoURL
	}
	return r.Base(c.Input.Covered, params)
}

// otherBases returns the bases that are as right as the first.
func (c *httpCheck) otherBases() (bases [][]byte) {
	r := c.hop.request
	for _, params := range slices.Compact([]string{c.Input.Params, c.Input.StrictParams()}) {
		for _, r.URL = range append(slices.Clip(c.hop.others), c.hop.request.URL) {
			if base, err := c.base(&r, params); err == nil && !bytes.Equal(base, c.message) {
				bases = append(bases, base)
			}
		}
	}
	return bases
}

// rank puts the signatures that cover the whole request first, and among them the wanted signer's.
func (c *httpCheck) rank() (rank int) {
	if c.DIDWba != nil || c.Input == nil {
		rank = 4
	} else if !c.coversBody() || c.Input.Uncovered(&c.hop.request) != nil {
		rank = 2
	}
	if c.signer() != c.options.Signer {
		rank++
	}
	return rank
}

func (c *httpCheck) coversBody() bool {
	h := c.hop
	return len(h.body) == 0 && !h.bodyLost || c.coversDigest()
}

func (c *httpCheck) coversDigest() bool {
	return c.Input != nil && (c.Input.Covers("content-digest") || slices.ContainsFunc(c.hop.digests,
		func(d form.Digest) bool { return c.Input.CoversMember("content-digest", d.Label) }))
}

func (h *hop) needsSearch() bool {
	return h != nil && (h.failedDigest != nil || slices.ContainsFunc(h.checks, (*httpCheck).fails))
}

// conclude judges each signature. Every check that can run does.
func (h *hop) conclude(search diagnose.Search) (proofs []report.Proof) {
	h.search = search
	var hashed diagnose.Result
	if h.failedDigest != nil && !h.bodyLost {
		hashed = search.Body(h.checks[0].signer(), h.body, h.failedDigest)
		h.hashedBytes = hashed.Bytes
	}
	digestWasSigned := false
	for _, c := range h.checks {
		c.judge()
		digestWasSigned = digestWasSigned || c.coversDigest() && (c.valid || c.signedBytes != nil)
	}
	h.judgeDigest(hashed, digestWasSigned)
	h.checks[0].judgeCoverage()
	h.checkSDKLimits()
	for _, c := range h.checks {
		proofs = append(proofs, c.proof())
	}
	// An encoding is the least of a signer's mistakes, and a summary shows only the first.
	isEncoding := func(f check.Finding) bool { return f.Rule == form.RuleHTTPSignatureForm.ID }
	encodings := slices.DeleteFunc(slices.Clone(h.Findings), func(f check.Finding) bool { return !isEncoding(f) })
	h.Findings = append(slices.DeleteFunc(h.Findings, isEncoding), encodings...)
	for i := range h.Findings {
		nameHTTPError(&h.Findings[i])
	}
	return proofs
}

func (c *httpCheck) headerNames() (input, signature string) {
	if c.DIDWba != nil {
		return form.AuthorizationHeader, form.AuthorizationHeader
	}
	return form.InputHeader, form.SignatureHeader
}

func (c *httpCheck) judge() {
	headers := c.hop.headers
	inputHeader, _ := c.headerNames()
	if headers.In(inputHeader); c.keyID != "" {
		c.authority = c.judgeKey(wire.Value{}, keyRole{relationship: authentication, spec: hopSpec})
	}
	c.judgeSignature()
	if headers.In(inputHeader); c.Input == nil {
		return
	}
	if c.key != nil {
		if err := c.Input.CheckAlgorithm(c.key); err != nil {
			headers.Reportf(ruleAlgorithm, "%s", err).Narrow("alg")
			c.signed = invalid
		}
	}
	if c.Input.Created != nil {
		c.timing = c.judgeTime(&c.Input.Input, wire.Value{}, false)
	}
}

const hopSpec = "ANP-02 §3.2.1"

var ruleHTTPSignature = rules.Error("http.signature", hopSpec+", RFC 9421 §2.5", 1005,
	"The named key signed the request's signature base.",
	"The base is rebuilt from the URL that was called and the headers as sent, so this is judged apart from the "+
		"digest. If it fails, anpctl tries other methods and URLs, and the ways in which signers get a base wrong.").
	Fix("sign exactly the expected base, or give the signer's own to `anpctl verify --against`").
	Made(rules.HTTP.Change(rules.Signed, "POST", "GET"))

var ruleHTTPLost = rules.Warning("http.not-recorded", "anpctl",
	"The input has all that an HTTP signature covers.",
	"Logs and exports leave out bodies and URLs, and captures mask credentials. "+
		"That is no fault of the signer's, but what is missing cannot be verified.").
	Made(rules.HTTP.Change(rules.Sent, `https://[^/]+|Host: .*\n`, ""))

var ruleHTTPScheme = rules.Note("http.scheme-assumed", "RFC 9421 §2.2.2",
	"Where the input states no scheme, the one that was signed is accepted.",
	"A raw request has only a path and a Host header. "+
		"A server that rebuilds the URL with the other scheme refuses the same signature.").
	Fix("give the URL that the server sees with --url").
	Made(rules.HTTP.Change(rules.Sent, "https://[^/]+", ""))

func (c *httpCheck) judgeSignature() {
	h := c.hop
	inputHeader, signatureHeader := c.headerNames()
	headers := h.headers.In(signatureHeader)
	switch {
	case c.Masked:
		c.signed = unproven
		headers.Reportf(ruleHTTPLost, "the signature was masked when it was recorded, so it cannot be checked again").
			Fix = "check the request as it travels, with `anpctl inspect --proxy`"
	case errors.Is(c.baseErr, httpsig.ErrNoURL):
		c.signed = unproven
		headers.Reportf(ruleHTTPLost, "the input does not state the URL that was called, so there is no base to check").
			Fix = "give it with --url"
	case c.baseErr != nil:
		c.signed = invalid
		headers.In(inputHeader).Reportf(form.RuleHTTPInput, "%s", c.baseErr).
			Fix = "send what was signed; a proxy or a client library may have dropped it"
	case form.PaddedSignatures(c.bytes) != nil:
		c.signed = invalid
		f := headers.Reportf(form.RuleHTTPSignatureForm, "the signature has %d bytes, where every key type gives 64",
			len(c.bytes))
		if c.key != nil && slices.ContainsFunc(form.PaddedSignatures(c.bytes),
			func(padded []byte) bool { return c.key.Verify(c.message, padded) }) {
			f.Name("signature-unpadded")
		}
	case c.valid:
		c.signed = verified
		if c.DIDWba == nil && httpsig.ParseURL(h.input.URL).Scheme == "" && c.Input.Covers("@target-uri", "@scheme") {
			headers.Reportf(ruleHTTPScheme, "the input states no scheme; the signature is for %s", c.signedScheme())
		}
		c.checkForwarding()
	case !c.checkable():
	case c.DIDWba == nil && isMaskedBase(c.message):
		c.signed = unproven
		headers.Reportf(ruleHTTPLost,
			"a secret in the URL or in a signed header was masked, so the signature cannot be checked again")
	default:
		c.diagnose()
	}
}

var ruleHTTPRelayed = rules.Warning("http.relayed", "RFC 9421 §2.2.2",
	"A request that goes through the relay is signed for the URL that the server sees.",
	"The relay calls a server on another machine by that server's own name, "+
		"so a signature for the relay's URL is valid and will be refused.").
	Fix("have the agent sign the server's URL, or run the server on this machine").
	Made(rules.Relayed.Change(rules.Signed, "example.com", "localhost"))

func (c *httpCheck) checkForwarding() {
	in := c.hop.input
	if in.ForwardedTo == "" {
		return
	}
	seen, alike := httpsig.NewRequest(&report.HTTPRequest{Method: in.Method, URL: in.ForwardedTo, Header: in.Header})
	seen.Length = c.hop.request.Length
	for _, seen.URL = range append(alike, seen.URL) {
		if base, _ := c.base(&seen, c.Input.Params); bytes.Equal(base, c.message) {
			return
		}
	}
	c.hop.headers.Reportf(ruleHTTPRelayed, "the signature is for the relay's URL, and the server sees %s",
		safetext.Clip(secret.MaskURL(in.ForwardedTo), 200))
}

func isMaskedBase(base []byte) bool { return form.IsMasked(string(base)) }

// signedScheme returns the scheme in the base that verified.
func (c *httpCheck) signedScheme() string {
	for _, u := range c.hop.others {
		for _, line := range [...]string{`"@target-uri": ` + u.Scheme + "://", `"@scheme": ` + u.Scheme + "\n"} {
			if bytes.Contains(c.message, []byte(line)) {
				return u.Scheme
			}
		}
	}
	return c.hop.request.Scheme
}

var urlCauses = []string{"http-scheme", "http-host", "http-port", "http-path", "didwba-audience"}

func (c *httpCheck) diagnose() {
	h := c.hop
	suspect := &diagnose.HTTP{Signed: c.suspects(), Request: h.request, Others: h.others, Input: c.Input,
		DIDWba: c.DIDWba, RPCMethod: h.rpcMethod}
	if h.hashedBytes != nil {
		suspect.HashedLength = strconv.Itoa(len(h.hashedBytes))
	}
	result := c.search.HTTP(suspect)
	if h.input.URLUncertain && !slices.ContainsFunc(result.Causes,
		func(cause string) bool { return !slices.Contains(urlCauses, cause) }) {
		c.signed = unproven
		h.headers.Reportf(ruleHTTPLost, "the signature is not for this URL, which may not be the one that was called").
			Fix = "record the request again; earlier releases of the relay recorded the server's URL"
		return
	}
	if c.signedBytes = result.Bytes; c.key != nil || len(result.Causes) > 0 {
		c.signed = invalid
	}
	f := c.reportSignature(ruleHTTPSignature, wire.Value{}, result)
	if c.DIDWba != nil {
		f.Narrow("signature").Expected = safetext.Clip("a signature of the SHA-256 of "+string(c.signedText()), 2000)
		f.Spec = didwbaSpec
		return
	}
	f.Expected = safetext.Clip(string(maskBase(c.message)), 4000)
}

// signedText returns the signature base, or the JSON whose hash a DIDWba header signs.
func (c *httpCheck) signedText() []byte {
	if c.DIDWba != nil && c.message != nil {
		return c.DIDWba.Content(c.DIDWba.AudienceName(), diagnose.Audience(c.hop.request.URL))
	}
	return c.message
}

func (c *httpCheck) proof() report.Proof {
	proof := report.Proof{Kind: report.HTTPSignature, Verdict: verified, Signer: c.signer(), KeyID: c.keyID, Key: c.key}
	proof.Header, _ = c.headerNames()
	content := c.hop.content
	if c.DIDWba != nil {
		proof.Kind, content = report.DIDWbaHeader, ""
	}
	if c.Malformed {
		proof.Verdict = invalid
	}
	for _, part := range [...]report.Verdict{cmp.Or(c.authority, unproven), cmp.Or(c.signed, unproven), content, c.covered} {
		proof.Verdict.Worsen(part)
	}
	proof.Authentic = proof.Verdict == verified || proof.Verdict == unconfirmed
	if c.Input != nil && c.Input.Created != nil {
		proof.Nonce = c.Input.Nonce
		proof.Created, proof.Expires = c.Input.Window()
		proof.Verdict.Worsen(c.timing)
	}
	if proof.Nonce == "" {
		copy(proof.Digest[:], diagnose.Sum(c.message, len(proof.Digest)))
	}
	if c.options.Explain {
		proof.Steps = c.steps(&proof)
	}
	return proof
}

// httpErrors gives the error of ANP-02 §3.2.4.1 with which a server answers the breach of a rule.
var httpErrors = map[string]string{
	ruleHTTPSignature.ID: "invalid_signature", form.RuleHTTPSignatureForm.ID: "invalid_signature",
	ruleAlgorithm.ID: "invalid_signature", ruleHTTPDigest.ID: "invalid_content_digest",
	form.RuleHTTPDigestForm.ID: "invalid_content_digest", ruleTime.ID: "invalid_timestamp",
	ruleKey.ID: "invalid_verification_method", ruleUnresolved.ID: "invalid_did", ruleDocument.ID: "invalid_did",
	ruleDeactivated.ID: "invalid_did", ruleHTTPPartial.ID: "invalid_request",
}

// nameHTTPError also fits the findings of the rules that origin proofs share to a hop.
func nameHTTPError(f *check.Finding) {
	if f.HTTPError = cmp.Or(f.HTTPError, httpErrors[f.Rule]); f.Severity == report.Error {
		f.Code, f.HTTPError = report.CodeUnauthorized, cmp.Or(f.HTTPError, "invalid_request")
	}
	if f.Rule == ruleKey.ID && strings.HasPrefix(f.Message, "the key id ") {
		f.HTTPError = "invalid_did"
	}
	if strings.HasPrefix(f.Spec, "P1 ") {
		f.Spec = hopSpec
	}
	if f.Header == form.AuthorizationHeader {
		f.Message = strings.Replace(f.Message, "without expires it", "a DIDWba header", 1)
	}
}
