package secret

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
)

// field is a secret found by its name, and its place in a text.
type field struct {
	span
	value string // unescaped
	class class
}

// classInHead judges the name of a secret header, cookie or query parameter, where even "token" is unambiguous.
func classInHead(name string) class {
	switch c := classOf(name); {
	case c == cursor:
		return cursor
	case c == public && name != "sig":
		return credential
	}
	return password
}

func (s *set) addFields(from origin, fields []field) {
	for _, f := range fields {
		s.add(from, f.value, f.class)
	}
}

func spansOf(fields []field) (spans []span) {
	for _, f := range fields {
		spans = append(spans, f.span)
	}
	return spans
}

// LearnRequest adds the credentials in a request's URL and headers to the known secrets. Either may be empty.
func LearnRequest(address string, header http.Header) {
	known.addFields(sent, urlFields(address))
	learnHeader(sent, header)
}

// LearnOwn is LearnRequest for a URL and headers that the user typed.
func LearnOwn(address string, header http.Header) {
	known.addFields(own, urlFields(address))
	learnHeader(own, header)
}

// LearnResponse adds the tokens and cookies that a response's headers issue to the known secrets.
func LearnResponse(header http.Header) { learnHeader(seen, header) }

func learnHeader(from origin, header http.Header) {
	for name, values := range header {
		for _, value := range values {
			known.addFields(from, headerFields(strings.ToLower(name), value))
		}
	}
}

// HasCredentials reports whether a request carries a token or password.
func HasCredentials(address string, header http.Header) bool {
	for name, values := range header {
		for _, value := range values {
			if len(headerFields(strings.ToLower(name), value)) > 0 {
				return true
			}
		}
	}
	return len(urlFields(address)) > 0
}

// MaskURL hides the user information, the tokens in the query and the known secrets in a URL or request path.
// The rest keeps its spelling, and the URL need not be valid.
func MaskURL(text string) string {
	return hide(text, append(known.find(text), spansOf(urlFields(text))...))
}

// MaskHeader returns a copy of header without its credentials. An authorization scheme stays.
func MaskHeader(header http.Header) http.Header {
	masked := header.Clone()
	for name, values := range masked {
		for i, value := range values {
			values[i] = hide(value, append(known.find(value), spansOf(headerFields(strings.ToLower(name), value))...))
		}
	}
	return masked
}

func urlFields(text string) (fields []field) {
	base, _, _ := strings.Cut(text, "?")
	if scheme, rest, ok := strings.Cut(base, "://"); ok {
		authority, _, _ := strings.Cut(rest, "/")
		if at := strings.LastIndexByte(authority, '@'); at >= 0 {
			start := len(scheme) + len("://")
			fields = append(fields, field{span{start, start + at}, percentDecoded(passwordOf(authority[:at])), password})
		}
	}
	start := strings.IndexAny(text, "?#") + 1
	if start == 0 {
		return fields
	}
	for pair := range strings.SplitSeq(strings.ReplaceAll(text[start:], "#", "&"), "&") {
		name, value, _ := strings.Cut(pair, "=")
		end := start + len(pair)
		plainName, err := url.QueryUnescape(name)
		plain := percentDecoded(value)
		if value != "" && value != Placeholder && (err != nil || isSecretName(plainName) || known.isCredential(plain)) {
			fields = append(fields, field{span{end - len(value), end}, plain, classInHead(plainName)})
		}
		start = end + 1
	}
	return fields
}

// percentDecoded leaves + alone: the search takes it for a space, and a token in base64 means it as it is.
func percentDecoded(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// passwordOf takes "user:password", or a token that is given as the user.
func passwordOf(userinfo string) string {
	if user, rest, _ := strings.Cut(userinfo, ":"); rest == "" || rest == "x-oauth-basic" {
		return user
	}
	return userinfo[strings.IndexByte(userinfo, ':')+1:]
}

// headerFields takes a name in lower case. Several secrets may have one span.
func headerFields(name, value string) (fields []field) {
	switch {
	case name == "location" || name == "referer":
		return urlFields(value)
	case name == "sec-websocket-protocol":
		return subprotocolFields(value)
	case value == "":
		return nil
	case !isSecretName(name):
		return textFields(value)
	}
	whole := span{0, len(value)}
	scheme, token, hasScheme := strings.Cut(value, " ")
	if hasScheme && strings.HasSuffix(name, "authorization") {
		whole.start = len(scheme) + 1
	} else if !strings.EqualFold(scheme, "bearer") {
		token = value
	}
	add := func(secret string, c class) { fields = append(fields, field{whole, secret, c}) }
	switch isList := strings.Contains(strings.TrimRight(token, "="), "="); {
	case strings.HasSuffix(name, "cookie"):
		for cookie := range strings.SplitSeq(value, ";") {
			cookieName, content, _ := strings.Cut(cookie, "=")
			add(percentDecoded(strings.Trim(content, `"`)), classInHead(cookieName))
			if name == "set-cookie" {
				break // the rest are attributes
			}
		}
	case isList && (strings.ContainsAny(token, `,"`) || strings.HasSuffix(name, "authentication-info")):
		add("", public)
		for _, f := range textFields(token) {
			add(f.value, password)
		}
	default:
		add(token, classInHead(name))
		userinfo, err := base64.StdEncoding.DecodeString(token)
		if err == nil && strings.EqualFold(scheme, "basic") {
			add(passwordOf(string(userinfo)), password)
		}
	}
	return fields
}

// tokenSubprotocol matches "bearer.TOKEN" and its kind, and an entry with a word too long for a protocol's name.
var tokenSubprotocol = sync.OnceValue(func() *regexp.Regexp {
	const marker = `(?:bearer|token|jwt|ticket|api[_-]?key|auth|authorization)(?:\.authorization\.k8s\.io)?`
	return regexp.MustCompile(`(?i)^(?:.*?` + marker + `[.=:_ -](.{8,})|(.*[a-z0-9]{16}.*))$`)
})

// subprotocolFields finds the token of a client that, like a browser, can set no other header on a WebSocket.
func subprotocolFields(list string) (fields []field) {
	start, announced := 0, false
	for item := range strings.SplitSeq(list, ",") {
		entry := strings.TrimSpace(item)
		end := start + strings.Index(item, entry) + len(entry)
		start += len(item) + 1
		announces := !announced && strings.Trim(strings.ToLower(entry), lowercase+"-_") == "" &&
			(isSecretMember(entry) || strings.EqualFold(entry, "auth"))
		token := ""
		if announced && !strings.EqualFold(entry, "bearer") || known.isCredential(entry) {
			token = entry
		} else if parts := tokenSubprotocol().FindStringSubmatch(entry); parts != nil && !announces {
			token = parts[1] + parts[2]
		}
		if token != "" {
			f := field{span{end - len(token), end}, percentDecoded(token), credential}
			if announced {
				f.class = password
			}
			fields = append(fields, f)
		}
		announced = announces || strings.EqualFold(entry, "bearer")
	}
	return fields
}
