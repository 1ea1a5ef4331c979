package check

import (
	"cmp"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
)

// Header is an HTTP header, with its lines joined.
type Header struct{ Name, Value string }

// Mark points a finding about a header at some text in it, if that is there.
func (f *Finding) Mark(text string) *Finding {
	if start := strings.Index(f.Field.Value, text); start >= 0 && text != "" {
		f.Field.Start, f.Field.End = start, start+len(text)
	}
	return f
}

// didwbaNames gives the fields of the older header that stand for the parameters of RFC 9421.
var didwbaNames = map[string]string{"keyid": "verification_method", "created": "timestamp"}

func (f *Finding) narrowField(parameter string) *Finding {
	value, separator := f.Field.Value, ";"
	if f.Header == "Authorization" {
		if separator = ","; didwbaNames[parameter] != "" {
			parameter = didwbaNames[parameter]
		}
	}
	if start := strings.Index(value, parameter+"="); start >= 0 {
		text, _, _ := strings.Cut(value[start:], separator)
		f.Mark(text)
	}
	return f
}

const (
	fixHTTPBase = "sign exactly the expected lines, joined by LF"
	fixHTTPURL  = "sign the very URL that the server rebuilds; behind a proxy, tell the server its public URL"
)

// httpCauses are the causes that only the signature of an HTTP request has.
var httpCauses = []causeInfo{
	{"http-method", "signed another method",
		"The Python SDK's get_auth_header signs a GET unless it is given the method.",
		"sign the method that is sent, in upper case",
		rules.HTTP.Change(rules.Signed, "POST", "GET")},
	{"http-scheme", "signed the other scheme", "Behind a proxy that ends TLS, the server sees http.", fixHTTPURL,
		rules.HTTP.Change(rules.Signed, "https", "http")},
	{"http-host", "signed another host",
		"A proxy may rewrite Host, and localhost is not 127.0.0.1 to a signature.", fixHTTPURL,
		rules.HTTP.Change(rules.Signed, "example.com", "localhost")},
	{"http-port", "signed another port",
		"A proxy or container may map the port, and libraries disagree on writing a default one.", fixHTTPURL,
		rules.HTTP.Change(rules.Signed, ":8443", "")},
	{"http-path", "signed another path",
		"That comes of signing the base URL, of a prefix that a proxy strips, or of a trailing slash.", fixHTTPURL,
		rules.HTTP.Change(rules.Signed, "/rpc", "/rpc/")},
	{"http-query", "did not sign the query as it was sent",
		"HTTP clients add their params argument to the URL after it was signed.", fixHTTPURL,
		rules.HTTP.Change(rules.Signed, `\?room=7`, "")},
	{"parameter-order", "signed the parameters in another order than the header has them",
		"The official SDKs rebuild them as created, expires, nonce, keyid, and leave out any others.",
		"write the parameters once, for both the base and Signature-Input",
		rules.HTTP.Change(rules.Sent, `(;created.*)(;nonce="n-1")`, "$2$1")},
	{"body-reserialized", "hashed the same JSON in another layout than was sent",
		"An HTTP client that is given an object, as with json= in Python, writes it anew.",
		"serialize the body once, and hash and send those same bytes",
		rules.HTTP.Change(rules.Hashed, "[:,]", "$0 ")},
	{"digest-not-covered", "sent a body that the signature does not cover",
		"The Python SDK's get_auth_header leaves it out unless it is given the body.",
		`send Content-Digest, cover "content-digest", and sign again`,
		rules.HTTP.Change(rules.Input, ` "content-digest"`, "")},
	{"signature-unpadded", "dropped a leading zero from r or s",
		"The Java SDK does that to about one ECDSA signature in 256.", fixRaw,
		rules.HTTP.Mistake().By(rules.ECDSA)},
	{"didwba-audience", "signed another audience than the server's host name",
		"The DIDWba header signs the host alone, with no scheme or port.", "sign the host name that is in the Host header",
		rules.DIDWba.Change(rules.Hashed, "example.com", "$0:8443")},
	{"didwba-version", "named the audience as another version of the header does",
		"It is aud from v=1.1 on, which is the default, and service before that.",
		`sign "aud" with v="1.1", or "service" with v="1.0"`,
		rules.DIDWba.Change(rules.Hashed, `("aud":"example.com",)(.*)("timestamp")`, `$2"service":"example.com",$3`)},
	{"didwba-unhashed", "signed the JSON itself",
		"The DIDWba header signs its SHA-256, which ECDSA then hashes again.", "give the key the 32 bytes of the hash",
		rules.DIDWba.Mistake()},
}

// inHeaders rewords the causes whose usual text is about origin proofs.
var inHeaders = map[report.Cause]causeInfo{
	"base64url":       {Explanation: "JWT libraries do.", Fix: fixBase64},
	"signature-hex":   {Fix: "write the bytes in base64"},
	"base-label-kept": {Explanation: "The line contains what follows sig1= in Signature-Input."},
	"signed-signature-input": {Summary: "signed the Signature-Input text",
		Explanation: "Despite its name, that header only describes the base."},
	"json-unsorted": {Summary: "did not sort the members of the JSON", Fix: "hash the RFC 8785 form"},
	"json-spaces":   {Fix: "hash the RFC 8785 form"},
	"wrong-label": {Summary: "used two labels", Explanation: "Any label will do, if both headers have it.",
		Fix: "use one label in both headers"},
	"content-changed": {Summary: "signed the carried digest, and no known layout of this body gives it",
		Explanation: "So the body was changed after signing.",
		Fix:         "send exactly what was hashed; `anpctl verify --against FILE` compares the body with that"},
	"key-not-authorized": {Explanation: "An HTTP request needs a key under authentication."},
	"unexplained": {Explanation: "What is left: a key that is not in the document, a URL that nothing here hints at, " +
		"or a signed header that changed on the way.",
		Fix: "check the key pair, or give the signer's own base to `anpctl verify --against`"},
}

func (c causeInfo) inHeader() causeInfo {
	if c.Fix == fixBase {
		c.Fix = fixHTTPBase
	}
	own := inHeaders[c.ID]
	return causeInfo{ID: c.ID, Summary: cmp.Or(own.Summary, c.Summary),
		Explanation: cmp.Or(own.Explanation, c.Explanation), Fix: cmp.Or(own.Fix, c.Fix)}
}
