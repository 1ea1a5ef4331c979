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
}
