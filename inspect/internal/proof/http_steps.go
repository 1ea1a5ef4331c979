package proof

import (
	"bytes"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/diagnose"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/httpsig"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/wire/secret"
	"github.com/anpctl/anpctl/sign"
)

func (c *httpCheck) steps(proof *report.Proof) []report.Step {
	h, l := c.hop, stepList{spec: hopSpec}
	request := fact("request", h.request.Method+" "+secret.MaskURL(h.request.String()))
	// What the input has lost was not checked, and so has not failed.
	status := func(v report.Verdict) report.Status {
		if v == unproven || v == unconfirmed {
			return skipped
		}
		return statusOf(v)
	}
	if c.DIDWba != nil {
		l.spec = "did:wba 0.1 §3.2.1"
		l.add("Read the DIDWba header", passedIf(!c.Malformed, failed), request, fact("version", c.DIDWba.Version))
	} else {
		l.add("Read Signature-Input and Signature", passedIf(!c.Malformed, failed), request,
			fact(form.InputHeader, h.header(form.InputHeader).Value),
			fact(form.SignatureHeader, h.header(form.SignatureHeader).Value))
		if c.covered != "" {
			l.add("Check that it covers the method, the URL and any body", statusOf(c.covered))
		}
		var recomputed string
		if h.content != "" {
			recomputed = sign.ContentDigest(h.body)
		}
		l.add("Recompute the digest of the body", status(h.content), fact("body", strconv.Itoa(len(h.body))+" bytes"),
			fact("recomputed", recomputed), fact("carried", h.header(form.DigestHeader).Value),
			fact("the signer hashed", string(h.mask(h.hashedBytes))))
	}
	l.add("Resolve the key, which must be under authentication", statusOf(c.authority), keyFacts(&c.signature)...)
	title, name := "Rebuild the signature base and verify it", "signature base"
	if c.DIDWba != nil {
		title, name = "Rebuild the signed JSON, hash it and verify that", "canonical bytes"
	}
	l.add(title, status(c.signed), fact(name, string(maskBase(c.signedText()))),
		fact("the signer signed", textOrHex(maskBase(c.signedBytes))))

	var judged time.Time
	if !proof.Created.IsZero() {
		judged = c.timeFor(proof.Created)
	}
	l.add("Check the time window and the nonce", statusOf(c.timing),
		timeFact("created", proof.Created), timeFact("expires", proof.Expires), timeFact("judged at", judged),
		fact("nonce", proof.Nonce))
	return l.steps
}

// baseLine also matches the lines of a signer who gets their form wrong.
var baseLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^("?([@\w-]+)"?(?:;name="([^"\n]*)"|;[^:\n]*)?: ?)([^\r\n]*)`)
})

// maskBase hides the secrets that a signature base covers, since reports are logged and sent on.
func maskBase(base []byte) []byte {
	return baseLine().ReplaceAllFunc(base, func(line []byte) []byte {
		parts := baseLine().FindStringSubmatch(string(line))
		start, name, parameter, value := parts[1], parts[2], parts[3], parts[4]
		switch {
		case name == "@signature-params":
		case parameter != "":
			_, value, _ = strings.Cut(secret.MaskURL("?"+parameter+"="+value), "=")
		case name[0] == '@':
			value = secret.MaskURL(value)
		default:
			value = secret.MaskHeader(http.Header{name: {value}})[name][0]
		}
		return []byte(start + value)
	})
}

// mask hides the secrets in a body or a signature base, and any that it repeats from the request's head.
func (h *hop) mask(text []byte) []byte {
	if len(text) == 0 {
		return text
	}
	secret.LearnRequest(h.input.URL, h.input.Header)
	return maskBase(secret.MaskJSON(text))
}

func (h *hop) header(name string) check.Header {
	value, _ := httpsig.Field(h.input.Header, name)
	return check.Header{Name: name, Value: value}
}

// signedTexts returns what --against can be compared with.
func (h *hop) signedTexts() (texts []signedText) {
	if h == nil {
		return nil
	}
	for _, c := range h.checks {
		_, name := c.headerNames()
		text := signedText{name: "HTTP signature base", text: c.signedText(), header: h.header(name)}
		text.isSigners = func(peer []byte) bool {
			if c.DIDWba != nil {
				peer = diagnose.Sum(peer, 0)
			}
			return c.key != nil && c.key.Verify(peer, c.bytes)
		}
		if c.DIDWba != nil {
			text.name, text.isJSON = "DIDWba JSON", true
		}
		texts = append(texts, text)
	}
	if h.digests == nil {
		return texts
	}
	carried := h.digests[0].Sum
	return append(texts, signedText{name: "body", text: h.body, header: h.header(form.DigestHeader),
		isJSON:    startsAsObject(h.body),
		isSigners: func(peer []byte) bool { return bytes.Equal(diagnose.Sum(peer, len(carried)), carried) }})
}
