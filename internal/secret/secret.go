// Package secret hides tokens in what is logged, shown or recorded. It goes by the names of
// headers, query parameters and JSON members. Masking twice gives the same text as masking once.
package secret

import (
	"bytes"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
)

// Mask stands where a secret was.
const Mask = "REDACTED"

// isSecretName judges the name of a header or query parameter. Vendors invent these, so it errs
// on the side of hiding.
func isSecretName(name string) bool {
	name = strings.ToLower(name)
	if name == "www-authenticate" || name == "proxy-authenticate" || name == "sec-websocket-key" || name == "idempotency-key" {
		return false
	}
	return name == "sig" || strings.HasSuffix(name, "key") || slices.ContainsFunc(
		[]string{"token", "ticket", "secret", "passw", "auth", "cookie", "credential", "session", "bearer", "jwt"},
		func(word string) bool { return strings.Contains(name, word) })
}

// MaskURL hides the user information and the tokens in the query of a URL or request path.
// The rest keeps its spelling, and the URL need not be valid.
func MaskURL(text string) string {
	base, query, hasQuery := strings.Cut(text, "?")
	if scheme, rest, ok := strings.Cut(base, "://"); ok {
		authority, _, _ := strings.Cut(rest, "/")
		if at := strings.LastIndexByte(authority, '@'); at >= 0 {
			base = scheme + "://" + Mask + rest[at:]
		}
	}
	if !hasQuery {
		return base
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		plain, err := url.QueryUnescape(name)
		if value != "" && (err != nil || isSecretName(plain)) {
			pairs[i] = name + "=" + Mask
		}
	}
	return base + "?" + strings.Join(pairs, "&")
}

// MaskHeader returns a copy of header without its credentials. An authorization scheme stays.
func MaskHeader(header http.Header) http.Header {
	masked := header.Clone()
	for name, values := range masked {
		for i, value := range values {
			values[i] = maskHeaderValue(strings.ToLower(name), value)
		}
	}
	return masked
}

func maskHeaderValue(name, value string) string {
	switch {
	case name == "location" || name == "referer":
		return MaskURL(value)
	case !isSecretName(name):
		return value
	case strings.HasSuffix(name, "authorization"):
		if scheme, _, ok := strings.Cut(value, " "); ok {
			return scheme + " " + Mask
		}
	}
	return Mask
}

// isSecretMember judges the name of a JSON member, in snake case or camel case.
func isSecretMember(name string) bool {
	name = strings.TrimSuffix(strings.ToLower(name), "_b64u")
	return slices.ContainsFunc([]string{"token", "ticket", "secret", "password", "authorization", "api_key", "apikey"},
		func(word string) bool { return strings.HasSuffix(name, word) })
}

// MaskJSON hides the strings of well-known members, such as access_token, and the tokens in URLs.
// What a proof covers is left alone, so that the result still verifies. If there is nothing to
// hide, or text is not JSON, text itself comes back.
func MaskJSON(text []byte) []byte {
	root, err := wire.Parse(text)
	if err != nil {
		return text
	}
	m := masker{text: text}
	m.walk(root)
	if m.out == nil {
		return text
	}
	return append(m.out, text[m.copied:]...)
}

type masker struct {
	text, out []byte
	copied    int // how much of text is in out
}

func (m *masker) walk(parent wire.Value) {
	if parent.Get("proof").Get("proofValue").Exists() {
		return
	}
	signed := parent.Get("auth").Get("origin_proof").Exists()
	for v := range parent.Children() {
		switch kind := v.Kind(); {
		case signed && (v.Name() == "meta" || v.Name() == "body"):
		case kind == wire.Object || kind == wire.Array:
			m.walk(v)
		case kind != wire.String:
		case isSecretMember(v.Name()):
			m.replace(v, Mask)
		case bytes.HasPrefix(v.Raw(), []byte(`"http`)) || bytes.HasPrefix(v.Raw(), []byte(`"ws`)):
			if address := v.Text(); !strings.ContainsAny(address, " \n") {
				m.replace(v, MaskURL(address))
			}
		}
	}
}

func (m *masker) replace(v wire.Value, with string) {
	if v.Is(with) || v.Is("") {
		return
	}
	start, end := v.Span()
	m.out = append(append(m.out, m.text[m.copied:start]...), wire.Quote(with)...)
	m.copied = end
}
