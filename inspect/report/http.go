package report

import "net/http"

// HTTPRequest is the head of an HTTP request.
type HTTPRequest struct {
	Method string
	// URL is the URL that was called, as it was spelled. Where that is not known it is the request's
	// path and query, or "": the Host header then gives the host, and the scheme is the one that verifies.
	URL    string
	Header http.Header
	// BodyMissing means that the request had a body whose exact bytes are not at hand, because a log or
	// an export left them out or changed them. The signer is then not blamed for a digest that differs.
	BodyMissing bool
	// URLUncertain means that another URL may have been called, so the signer is not blamed for signing one.
	URLUncertain bool
	// ForwardedTo is the URL that the server saw, if a relay changed it. Either of the two may be signed.
	ForwardedTo string
}

// Field is the value of a header, unescaped, with the offsets of the part to show.
type Field struct {
	Value      string
	Start, End int
}

// CodeUnauthorized is the JSON-RPC code that goes with an HTTP 401.
const CodeUnauthorized = 1005

// The ids of the rules for a request that has the older Authorization header, and for one that was sent before.
const (
	RuleDIDWba     = "http.didwba"
	RuleHTTPReplay = "http.replay"
)
