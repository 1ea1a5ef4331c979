// Package httpsig builds the signature base of an HTTP request (RFC 9421 §2).
package httpsig

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/anpctl/anpctl/inspect/report"
)

// Request is what a signature can cover. Its strings are spelled as they were sent.
type Request struct {
	Method string
	URL
	Header http.Header
	// Length stands in for a Content-Length header that the input does not show.
	Length string
	// Spelled, if not "", is @authority in a spelling that RFC 9421 does not give it.
	Spelled string
}

// URL has the parts of a URL. net/url would not keep their spelling.
type URL struct {
	Scheme, Host string
	Port         string // with its colon
	Path         string
	Query        string // with its question mark
}

// ParseURL splits a URL, or a path with its query. User information and a fragment are never sent.
func ParseURL(text string) (u URL) {
	text, _, _ = strings.Cut(text, "#")
	if i := strings.IndexByte(text, '?'); i >= 0 {
		text, u.Query = text[:i], text[i:]
	}
	scheme, rest, absolute := strings.Cut(text, "://")
	if !absolute || strings.Contains(scheme, "/") {
		u.Path = text
		return u
	}
	if i := strings.IndexByte(rest, '/'); i >= 0 {
		rest, u.Path = rest[:i], rest[i:]
	}
	u.Scheme = strings.ToLower(scheme)
	u.Host, u.Port = SplitHost(rest[strings.LastIndexByte(rest, '@')+1:])
	return u
}

// SplitHost splits an authority. The port keeps its colon.
func SplitHost(authority string) (host, port string) {
	if i := strings.LastIndexByte(authority, ':'); i > strings.LastIndexByte(authority, ']') {
		return authority[:i], authority[i:]
	}
	return authority, ""
}

func (u URL) String() string {
	if u.Scheme == "" {
		return u.Path + u.Query
	}
	return u.Scheme + "://" + u.Host + u.Port + u.Path + u.Query
}

// DefaultPort returns that of the scheme.
func (u URL) DefaultPort() string {
	if u.Scheme == "http" || u.Scheme == "ws" {
		return ":80"
	}
	return ":443"
}

// Authority returns the host in lower case, and the port unless it is the default.
func (u URL) Authority() string {
	return strings.ToLower(u.Host) + strings.TrimSuffix(u.Port, u.DefaultPort())
}

// NewRequest also returns the other URLs that the input may stand for. No specification says whether
// a WebSocket upgrade is signed as https or wss, and a raw request states no scheme at all.
func NewRequest(in *report.HTTPRequest) (r Request, others []URL) {
	r = Request{Method: cmp.Or(in.Method, http.MethodGet), URL: ParseURL(in.URL), Header: in.Header}
	schemes := []string{strings.Replace(r.Scheme, "ws", "http", 1)}
	upgrade := strings.HasPrefix(r.Scheme, "ws") || strings.EqualFold(in.Header.Get("Upgrade"), "websocket")
	if r.Scheme == "" {
		host, _ := Field(in.Header, "Host") // of two, neither is the request's
		r.Host, r.Port = SplitHost(host)
		schemes = []string{"https", "http"}
	} else if r.Path == "" {
		others = append(others, r.URL) // as it was typed; a client sends "/"
		r.Path = "/"
	}
	if upgrade {
		for _, scheme := range schemes {
			schemes = append(schemes, strings.Replace(scheme, "http", "ws", 1))
		}
	}
	for _, r.Scheme = range schemes[1:] {
		others = append(others, r.URL)
	}
	if r.Scheme = schemes[0]; in.ForwardedTo != "" {
		seen, alike := NewRequest(&report.HTTPRequest{URL: in.ForwardedTo, Header: in.Header})
		others = append(append(others, seen.URL), alike...)
	}
	return r, others
}

// Field joins the lines of a header as RFC 9421 §2.1 does.
func Field(header http.Header, name string) (value string, present bool) {
	lines := header.Values(name)
	if len(lines) == 1 {
		return strings.Trim(lines[0], " \t"), true
	}
	trimmed := make([]string, len(lines))
	for i, line := range lines {
		trimmed[i] = strings.Trim(line, " \t")
	}
	return strings.Join(trimmed, ", "), len(lines) > 0
}
