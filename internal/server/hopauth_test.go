package server_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func requireHopAuth(c *server.Config) { c.RequireHopAuth = true }

// parameter reads name="value" from a header, as simply as some clients do.
func parameter(header http.Header, field, name string) string {
	match := regexp.MustCompile(`\b` + name + `="([^"]*)"`).FindStringSubmatch(header.Get(field))
	if match == nil {
		return ""
	}
	return match[1]
}

// expectChallenge checks a 401 and returns its nonce.
func expectChallenge(t *testing.T, a *answer, name string) string {
	t.Helper()
	if a == nil {
		t.Fatalf("want %s, and the upgrade was accepted", name)
	}
	nonce := parameter(a.header, "WWW-Authenticate", "nonce")
	if a.status != http.StatusUnauthorized || a.Error.Code != 1005 || parameter(a.header, "WWW-Authenticate", "error") != name ||
		nonce == "" || !strings.HasPrefix(a.header.Get("Accept-Signature"), `sig1=("@method"`) || a.header.Get("Authentication-Info") != "" {
		t.Fatalf("want %s, got HTTP %d %v %s", name, a.status, a.header, a.raw)
	}
	return nonce
}

func (w *world) signedPost(who *keys.Identity, body []byte, nonce string) *http.Request {
	request := w.request(http.MethodPost, w.URL, body)
	must(0, sign.HTTPRequest(request, body, who.Key, sign.Params{KeyID: who.KeyID, Created: w.now(), Nonce: nonce}))
	return request
}

func TestChallengeNonceAndToken(t *testing.T) {
	t.Parallel()
	w := newWorld(t, requireHopAuth)
	caps := capabilitiesRequest()
	unsigned := w.post(caps)
	nonce := expectChallenge(t, unsigned, "invalid_request")
	if string(unsigned.ID) != `"caps"` {
		t.Errorf("got %s", unsigned.raw)
	}

	answered := w.do(w.signedPost(w.bob, caps, nonce))
	token := parameter(answered.header, "Authentication-Info", "access_token")
	if answered.Result == nil || !strings.HasSuffix(answered.header.Get("Authentication-Info"), `token_type="Bearer", expires_in=3600`) {
		t.Fatalf("got %v %s", answered.header, answered.raw)
	}
	for _, spelling := range []string{nonce, nonce + "=", nonce + "A"} {
		expectChallenge(t, w.do(w.signedPost(w.alice, caps, spelling)), "invalid_nonce")
	}

	bearing := func(token string, request *http.Request) *answer {
		request.Header.Set("Authorization", "Bearer "+token)
		return w.do(request)
	}
	post := func(body []byte) *http.Request { return w.request(http.MethodPost, w.URL, body) }
	if a := bearing(token, post(w.message("forwarded"))); a.Result == nil {
		t.Errorf("got %s", a.raw)
	}
	if a := bearing(token, post(replace(w.message("m"), `"text":"m"`, `"text":"n"`))); a.Error.Code != 2005 {
		t.Errorf("a token stood in for an origin proof: %s", a.raw)
	}
	w.dial(http.Header{"Authorization": {"Bearer " + token}}).expect("forwarded")

	fresh := expectChallenge(t, bearing(token[:len(token)-4]+"AAAA", post(caps)), "invalid_access_token")
	expectChallenge(t, bearing(strings.Replace(fresh, "challenge", "token", 1), post(caps)), "invalid_access_token")
	w.advance(time.Hour)
	expectChallenge(t, bearing(token, post(caps)), "invalid_access_token")
	expectChallenge(t, w.do(w.signedPost(w.bob, caps, fresh)), "invalid_nonce")
	if a := bearing(token, w.signedPost(w.bob, caps, "")); a.Result == nil {
		t.Errorf("a stale token hid a good signature: %s", a.raw)
	}

	_, refusal := w.tryDial(nil)
	expectChallenge(t, refusal, "invalid_request")
	if a := w.do(w.request(http.MethodGet, w.bob.Document.DID().DocumentURL(), nil)); a.status != http.StatusOK {
		t.Errorf("a DID document got HTTP %d", a.status)
	}
}

func TestEachHopFailureIsNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, requireHopAuth)
	message := w.message("m")
	as := func(change func(*keys.Identity)) *http.Request {
		who := *w.alice
		change(&who)
		return w.signedPost(&who, message, "")
	}
	dated := func(created time.Duration) *http.Request {
		request := w.request(http.MethodPost, w.URL, message)
		must(0, sign.HTTPRequest(request, message, w.alice.Key, sign.Params{KeyID: w.alice.KeyID, Created: time.Now().Add(created), Expires: time.Now().Add(time.Hour)}))
		return request
	}
	otherBody := w.request(http.MethodPost, w.URL, w.message("other"))
	otherBody.Header = w.signedPost(w.alice, message, "").Header
	for name, requests := range map[string][]*http.Request{
		"invalid_content_digest":      {otherBody},
		"invalid_did":                 {w.signedPost(foreigner("x"), message, ""), as(func(i *keys.Identity) { i.KeyID = `", nonce="x` })},
		"invalid_verification_method": {as(func(i *keys.Identity) { i.KeyID = i.DID + "#key-9" })},
		"invalid_signature":           {as(func(i *keys.Identity) { i.Key = w.bob.Key })},
		"invalid_timestamp":           {dated(-7 * time.Minute), dated(10 * time.Minute)},
	} {
		for _, request := range requests {
			if nonce := expectChallenge(t, w.do(request), name); !strings.HasPrefix(nonce, "anpctl-") {
				t.Errorf("the challenge's nonce reads as %q", nonce)
			}
		}
	}
}

func TestCapturedUpgradeCannotBeReplayed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	refused := func(header http.Header, name string) string {
		t.Helper()
		_, refusal := w.tryDial(header)
		return expectChallenge(t, refusal, name)
	}
	own := w.upgradeHeader(w.bob, "")
	w.dial(own).CloseNow()
	challenged := w.upgradeHeader(w.bob, refused(own, "invalid_nonce"))
	w.dial(challenged).CloseNow()
	refused(challenged, "invalid_nonce")

	w.Restart()
	refused(own, "invalid_nonce")
	refused(challenged, "invalid_nonce")
	w.advance(10 * time.Minute)
	refused(own, "invalid_timestamp")
	refused(w.signedPost(w.bob, nil, "").Header, "invalid_signature")
}

func TestUpgradeSignedOverItsWSSURLWithoutANonce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	params := fmt.Sprintf(`("@method" "@target-uri");keyid=%q;created=%d`, w.bob.KeyID, time.Now().Unix())
	signature := must(w.bob.Key.Sign([]byte("\"@method\": GET\n\"@target-uri\": " + w.WSURL + "\n\"@signature-params\": " + params)))
	header := http.Header{"Signature-Input": {"sig1=" + params}, "Signature": {"sig1=:" + base64.StdEncoding.EncodeToString(signature) + ":"}}
	w.send("m")
	w.dial(header).expect("m")
	_, refusal := w.tryDial(header)
	expectChallenge(t, refusal, "invalid_nonce")
}

func TestUpgradeSignedForAnotherPortOpensNoMailbox(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	elsewhere := w.request(http.MethodGet, "https://localhost:1/anp", nil)
	must(0, sign.HTTPRequest(elsewhere, nil, w.bob.Key, sign.Params{KeyID: w.bob.KeyID}))
	options := &websocket.DialOptions{HTTPClient: w.Client, HTTPHeader: elsewhere.Header, Host: elsewhere.Host}
	_, response, err := websocket.Dial(t.Context(), w.WSURL, options)
	if err == nil {
		t.Fatal("the upgrade was accepted")
	}
	defer response.Body.Close()
	if got := response.Header.Get("WWW-Authenticate"); !strings.Contains(got, "the signature is for localhost:1") {
		t.Errorf("got HTTP %d %s", response.StatusCode, got)
	}
}
