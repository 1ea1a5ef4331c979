// Package secret hides tokens in what is logged, shown or recorded. It goes by the names of
// headers, query parameters and JSON members. Masking twice gives the same text as masking once.
package secret

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Mask stands where a secret was.
const Mask = "REDACTED"

// Placeholder stands for the user's bearer token in the query of a URL that they typed or saved.
const Placeholder = "{token}"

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
		if value != "" && value != Placeholder && (err != nil || isSecretName(plain)) {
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

// Values returns the tokens in a request's URL and headers.
func Values(u *url.URL, header http.Header) (tokens []string) {
	for _, fields := range []map[string][]string{u.Query(), header} {
		for name, values := range fields {
			for _, value := range values {
				if isSecretName(name) && value != "" && value != Placeholder {
					tokens = append(tokens, value[strings.LastIndexByte(value, ' ')+1:])
				}
			}
		}
	}
	return tokens
}

// MaskText hides known tokens wherever they stand in a text, such as a server's echo of a request.
func MaskText(text string, tokens []string) string {
	for _, token := range tokens {
		if len(token) >= 4 { // anything shorter is no secret, and would be found inside words
			text = strings.ReplaceAll(strings.ReplaceAll(text, token, Mask), url.QueryEscape(token), Mask)
		}
	}
	return text
}
