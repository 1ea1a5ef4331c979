package proof

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/diagnose"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/httpsig"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/sign"
)

var ruleHTTPDigest = rules.Error("http.digest", hopSpec+", RFC 9530 §2", 1005,
	"Content-Digest is the hash of the body as sent.",
	"It covers the bytes, after any content coding, and not the JSON that they stand for. "+
		"If it differs, anpctl hashes the body in the layouts of common libraries.").
	Fix("serialize the body once, and hash and send those same bytes").
	Made(rules.HTTP.Change(rules.Sent, `"seats":2`, `"seats":9`))

func (h *hop) judgeDigest(hashed diagnose.Result, digestWasSigned bool) {
	headers := h.headers.In(form.DigestHeader)
	switch {
	case h.failedDigest != nil && h.bodyLost:
		h.content = unconfirmed
		headers.Reportf(ruleHTTPLost, "the input does not have the body as it was sent, so its digest cannot be checked").
			Fix = "record the request with its body, for example with `anpctl inspect --proxy`"
	case h.failedDigest != nil:
		h.content = invalid
		message := "the digest does not match the body"
		switch {
		case hashed.Found:
			message = fmt.Sprintf("the digest is of %d bytes with the same content, and not of the %d that were sent",
				len(hashed.Bytes), len(h.body))
		case bytes.Equal(h.failedDigest, diagnose.Sum(nil, len(h.failedDigest))):
			message = "the digest is that of an empty body"
			fallthrough
		case !hashed.CutShort:
			if hashed = (diagnose.Result{}); digestWasSigned {
				hashed.Causes = []string{"content-changed"}
			}
		}
		headers.Reportf(ruleHTTPDigest, "%s", message).Explain(hashed).Expected = sign.ContentDigest(h.body)
	case h.digests != nil:
		h.content = verified
	}
	if h.badDigest {
		h.content = invalid
	}
}

var ruleHTTPBody = rules.Error("http.body-unsigned", "ANP-02 §3.1", 1005,
	"The signature of a request with a body covers content-digest.",
	"Otherwise anybody on the way can replace the body, and its digest with it.").
	Made(rules.HTTP.Change(rules.Input, ` "content-digest"`, ""))

var ruleHTTPPartial = rules.Warning("http.partly-signed", "ANP-02 §3.1",
	"An HTTP signature covers the method and the whole URL.",
	"@authority, @path and @query may stand in for @target-uri. "+
		"With less, the signature also holds for other requests, so the verdict is unconfirmed.").
	Fix(`cover "@method" and "@target-uri", and sign again`).
	Made(rules.HTTP.Change(rules.Input, ` "@target-uri"`, ""))

const didwbaSpec = "did:wba 0.1 §3.1"

var ruleDIDWba = rules.Warning(report.RuleDIDWba, didwbaSpec,
	"The older Authorization: DIDWba header vouches for no method, path or body.",
	"It signs the server's host name, a nonce and a time, so a good one is unconfirmed. "+
		"The Java SDK speaks only this header, and the other SDKs accept it unless it is turned off.").
	Fix("sign the request itself (RFC 9421), where the server accepts that").
	Made(rules.HTTP.Change(rules.Sent, "", ""))

func (c *httpCheck) judgeCoverage() {
	inputHeader, _ := c.headerNames()
	headers := c.hop.headers.In(inputHeader)
	if c.DIDWba != nil {
		c.covered = unconfirmed
		headers.Reportf(ruleDIDWba, "this is the older DIDWba header, which covers no method, path or body").Mark("DIDWba")
		return
	} else if c.Input == nil {
		return
	}
	c.covered = verified
	list, _ := httpsig.CutList(c.Input.Params)
	if parts := c.Input.Uncovered(&c.hop.request); parts != nil {
		c.covered = unconfirmed
		headers.Reportf(ruleHTTPPartial, "the signature does not cover the request's %s", strings.Join(parts, " or ")).
			Mark(list)
	}
	if !c.coversBody() {
		c.covered = invalid
		headers.Reportf(ruleHTTPBody, "the request has a body, and the signature does not cover content-digest").
			Name("digest-not-covered").Mark(list)
	}
}
