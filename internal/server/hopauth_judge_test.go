package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/sign"
)

func TestAChallengeNamesTheCausesOfABadHopSignature(t *testing.T) {
	t.Parallel()
	w := newWorld(t, requireHopAuth)
	body := capabilitiesRequest()
	signed := w.request(http.MethodGet, w.URL+"/", nil)
	must(0, sign.HTTPRequest(signed, append(body[:len(body):len(body)], '\n'), w.bob.Key, sign.Params{KeyID: w.bob.KeyID}))
	request := w.request(http.MethodPost, w.URL, body)
	request.Header = signed.Header
	a := w.do(request)
	expectChallenge(t, a, "invalid_signature")
	if got := parameter(a.header, "WWW-Authenticate", "error_description"); !strings.HasSuffix(got, "[http-method http-path body-reserialized]") {
		t.Errorf("got %s", got)
	}
	if !strings.Contains(string(a.raw), `"rule":"http.signature"`) || !strings.Contains(string(a.raw), `"rule":"http.digest"`) {
		t.Errorf("got %s", a.raw)
	}
}

func TestTheOlderHopHeaderIsNamedAndAcceptedOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	call := func(w *world, audience, nonce string) *answer {
		request := w.request(http.MethodPost, w.URL, capabilitiesRequest())
		if audience == "" {
			audience = request.URL.Hostname()
		}
		header := must(sign.NewDIDWba("1.0", audience, w.bob.Key, sign.Params{KeyID: w.bob.KeyID, Nonce: nonce}))
		request.Header.Set("Authorization", header.String())
		return w.do(request)
	}
	a := call(newWorld(t, requireHopAuth), "", "n")
	if expectChallenge(t, a, "invalid_request"); !strings.Contains(string(a.raw), "--accept-didwba") {
		t.Errorf("got %s", a.raw)
	}
	w := newWorld(t, func(c *server.Config) { c.RequireHopAuth, c.AcceptDIDWba = true, true })
	if a := call(w, "", "n"); a.Result == nil || a.header.Get("Authentication-Info") == "" {
		t.Errorf("got %s", a.raw)
	}
	expectChallenge(t, call(w, "", "n"), "invalid_nonce")
	expectChallenge(t, call(w, "example.com", "m"), "invalid_signature")
}
