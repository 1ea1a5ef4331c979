package tui

import (
	"net/http"
	"testing"

	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/sign"
)

func TestHeadersAreAnnotated(t *testing.T) {
	upgrade := func(signedURL string, status int, answer http.Header) capture.Frame {
		r := must(http.NewRequest(http.MethodGet, signedURL, nil))
		must(0, sign.HTTPRequest(r, nil, alice.Key, sign.Params{KeyID: alice.KeyID}))
		return capture.Frame{Kind: capture.Handshake, Direction: capture.ToServer, HTTP: &capture.Exchange{
			Method: http.MethodGet, URL: "wss://b.example/anp", RequestHeader: r.Header, Status: status, ResponseHeader: answer}}
	}
	open(t, 160, 50, upgrade("https://b.example/anp", 101, nil)).press("4").
		shows("✓ Signature:").shows("made by the key #key-1").shows("for 5 min")
	challenge := http.Header{"Www-Authenticate": {`DIDWba error="invalid_signature"`}}
	open(t, 160, 50, upgrade("https://b.example/", 401, challenge)).press("4").
		shows("✗", "handshake", "invalid").shows("✗ Signature:").shows("[http-path]").
		shows(`"@target-uri": https://b.example/anp`).shows("invalid_signature: The signature does not verify").hides("made by")
}
