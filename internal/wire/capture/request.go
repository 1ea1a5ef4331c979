package capture

import (
	"net/url"
	"strings"
)

// IsRequest reports whether the frame is an HTTP request or a WebSocket upgrade.
func (f *Frame) IsRequest() bool {
	return f.HTTP != nil && (f.Direction == ToServer || f.Kind == Handshake)
}

// IsSigned reports whether the frame is a request with an HTTP signature or the older DIDWba header.
func (f *Frame) IsSigned() bool {
	if !f.IsRequest() {
		return false
	}
	header := f.HTTP.RequestHeader
	scheme, _, _ := strings.Cut(header.Get("Authorization"), " ")
	return header["Signature-Input"] != nil || header["Signature"] != nil || strings.EqualFold(scheme, "DIDWba")
}

// recordedHTTP gives a signed request its Host header. A capture without one is from a release whose relay
// recorded the server's URL in place of the one that was called.
func (f *Frame) recordedHTTP() *Exchange {
	if !f.IsSigned() || f.URLUncertain || f.HTTP.RequestHeader["Host"] != nil {
		return f.HTTP
	}
	x := *f.HTTP
	if address, err := url.Parse(x.URL); err == nil {
		x.RequestHeader = x.RequestHeader.Clone()
		x.RequestHeader.Set("Host", address.Host)
	}
	return &x
}
