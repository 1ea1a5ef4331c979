package proof

import (
	"bytes"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/httpsig"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// This file relates a request's body to the signature on its headers.

// parseBody reads a message, unless it is a request's body that was never meant as one or is not whole.
func (j *Job) parseBody(body []byte) *form.Message {
	if j.http != nil && len(body) == 0 {
		return plainHTTP()
	}
	m := form.Parse(body)
	if j.http != nil && m.Summary.Kind == report.Unreadable &&
		(j.http.BodyMissing || !isMeantAsMessage(j.http.Header, body)) {
		j.plainBody = true
		return plainHTTP()
	}
	return m
}

func plainHTTP() *form.Message {
	return &form.Message{Pass: &check.Pass{Summary: report.Summary{Kind: report.PlainHTTP}}}
}

// isPlainCall reports whether a request has credentials in its headers, and no ANP message in its body.
func (j *Job) isPlainCall() bool {
	return j.Summary.Kind == report.PlainHTTP ||
		j.http != nil && (j.hop != nil || j.http.Header.Get(form.AuthorizationHeader) != "") && !j.isANP()
}

func isMeantAsMessage(header http.Header, body []byte) bool {
	mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	isJSON := mediaType == "" || strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
	has := func(name string) bool { return bytes.Contains(body, []byte(`"`+name+`"`)) }
	return isJSON && startsAsObject(body) || has("origin_proof") || has("jsonrpc") && has("sender_did")
}

func startsAsObject(text []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) }

// isANP tells an ANP message from the plain JSON or JSON-RPC of an agent with a description, to which
// the rules of P1 do not apply.
func (m *subject) isANP() bool {
	switch m.Summary.Kind {
	case report.PlainHTTP:
		return false
	case report.Request, report.Notification:
		return catalog.Default(m.Summary.Method) != nil || m.Meta.Get("profile").Exists() || m.Summary.Sender != "" ||
			m.Auth.Get("origin_proof").Exists()
	case report.Object:
		return m.Root.Get("proof").Kind() == wire.Object || m.Params.Exists()
	}
	return true
}

// checkPlainHTTP judges a request whose body is no message. One that only reads needs no proof.
func (c *coverage) checkPlainHTTP() {
	if c.plainBody || !slices.Contains([]string{"", http.MethodGet, http.MethodHead, http.MethodOptions}, c.http.Method) {
		c.uncovered = true
		c.Report(ruleUncovered, wire.Value{}, "this request is not signed, so nothing shows who sent it").End = 0
	}
}

// vouchByHop lets the request's main signature speak for the body, and returns the proofs that name the
// signer. A hop never stands in for another sender, or for an origin proof that a method calls for (P1 A.8).
func (c *coverage) vouchByHop(main []report.Proof) []report.Proof {
	if len(c.hopProofs) == 0 {
		return main
	}
	hop := c.hopProofs[:1]
	if c.origin != nil && main[0].Signer != hop[0].Signer || c.HasFound(ruleAbsent) ||
		c.Summary.Sender != "" && c.Summary.Sender != hop[0].Signer && c.uncovered {
		return main
	}
	c.uncovered = false
	c.Findings = slices.DeleteFunc(c.Findings, func(f check.Finding) bool {
		return f.Rule == ruleUncovered.ID || f.Rule == ruleObjectsOnly.ID ||
			f.Rule == ruleUnsignedMember.ID && hop[0].Verdict == verified
	})
	if c.origin != nil {
		return main
	}
	return hop
}

// calledURL returns where the message was sent, or "".
func (m *subject) calledURL() string {
	if m.http == nil {
		return ""
	}
	if r, _ := httpsig.NewRequest(m.http); r.Host != "" {
		return r.String()
	}
	return ""
}
