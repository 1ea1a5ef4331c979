package client

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/dev/mock"
	"github.com/anpctl/anpctl/internal/wire/secret"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// proofs describes how each request authenticated, and fails the test on a signature that does not hold.
func proofs(t *testing.T, server *mock.Server, signer *keys.Identity) (kinds []string) {
	for _, r := range server.Requests() {
		kind := r.Header.Get("Authorization")
		if signature, err := sign.ParseHTTPRequest(r.Request, r.Text); err == nil {
			if err := signature.Verify(signer.Key.Public()); err != nil {
				t.Error(err)
			}
			if kind += "signed"; strings.HasPrefix(signature.Input.Nonce, "challenge") {
				kind += " " + signature.Input.Nonce
			}
		}
		kinds = append(kinds, kind)
	}
	return kinds
}

func challenge(nonce string) mock.Reply {
	return mock.Status(401, "", "WWW-Authenticate", `DIDWba realm="a, nonce=b", error="invalid_nonce", nonce="`+nonce+`"`)
}

func issue(seconds int) mock.Reply {
	return func(w http.ResponseWriter, r mock.Request) {
		w.Header().Set("Authentication-Info", `access_token="t1", token_type="Bearer", expires_in=`+strconv.Itoa(seconds))
		mock.Accept(w, r)
	}
}

func TestHopAuthentication(t *testing.T) {
	alice := newIdentity("alice", "")
	for name, c := range map[string]struct {
		calls   int
		replies []mock.Reply
		want    []string
	}{
		"one challenge is answered": {1, []mock.Reply{challenge("challenge1"), challenge("challenge2")}, []string{"signed", "signed challenge1"}},
		"a 401 without a nonce":     {1, []mock.Reply{mock.Status(401, "")}, []string{"signed"}},
		"an issued token is used":   {2, []mock.Reply{issue(60), mock.Accept}, []string{"signed", "Bearer t1"}},
		"an expired one is not":     {2, []mock.Reply{issue(0), mock.Accept}, []string{"signed", "signed"}},
		"a refused one is given up": {3, []mock.Reply{issue(60), mock.Status(401, ""), challenge("challenge1"), mock.Accept}, []string{"signed", "Bearer t1", "signed", "signed challenge1", "signed"}},
		"also if refused in the body": {
			2, []mock.Reply{issue(60), mock.Respond(`"error":{"code":1005,"message":""}`), mock.Accept}, []string{"signed", "Bearer t1", "signed"},
		},
	} {
		server, client := mock.Start(t, c.replies...), newClient(t, Config{Identity: alice})
		for range c.calls {
			_, _ = client.Call(t.Context(), must(client.Endpoint(server.URL)), []byte(unkeyed))
		}
		if got := proofs(t, server, alice); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestIssuedTokenStaysWithItsOrigin(t *testing.T) {
	alice := newIdentity("alice", "")
	issuer, other := mock.Start(t, issue(60)), mock.Start(t, mock.Accept)
	client := newClient(t, Config{Identity: alice})
	for _, server := range []*mock.Server{issuer, other} {
		must(client.Call(t.Context(), must(client.Endpoint(server.URL)), []byte(unkeyed)))
	}
	if got := proofs(t, other, alice); !slices.Equal(got, []string{"signed"}) {
		t.Errorf("the other origin got %q", got)
	}
}

func TestUpgradeAnswersAChallenge(t *testing.T) {
	alice := newIdentity("alice", "")
	server, client := mock.Start(t, challenge("challenge1"), mock.OnSocket(func(*mock.Socket) {})), newClient(t, Config{Identity: alice})
	must(client.Dial(t.Context(), must(client.Endpoint(server.SocketURL())), Consume, nil)).CloseNow()
	if got := proofs(t, server, alice); !slices.Equal(got, []string{"signed", "signed challenge1"}) {
		t.Errorf("got %q", got)
	}
}

func TestWhoGetsTheUsersCredentials(t *testing.T) {
	home, other := mock.Start(t, mock.Accept), mock.Start(t, mock.Accept)
	alice, neighbour := newIdentity("alice", home.URL+"/anp"), newIdentity("neighbour", home.URL+"/anp")
	tenant, stranger := newIdentity("tenant", home.URL+"/tenant"), newIdentity("stranger", other.URL+"/anp?token={token}")
	documents := keys.NewDocuments(neighbour.Document, tenant.Document, stranger.Document)
	alice.Settings.BearerFile = filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(alice.Settings.BearerFile, []byte("\ufeff saved\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	given := newClient(t, Config{Identity: alice, Resolver: documents, Bearer: "given", Header: http.Header{"X-Tenant": {"acme"}}}, home.URL, other.URL)
	saved := newClient(t, Config{Identity: alice})

	for name, c := range map[string]struct {
		client   *Client
		endpoint Endpoint
		server   *mock.Server
		want     string
	}{
		"a typed URL":                   {given, must(given.Endpoint(other.URL + "?t={token}")), other, "Bearer given|acme|t=given"},
		"the own service":               {given, must(given.Home()), home, "Bearer given|acme|"},
		"somebody on the own service":   {given, must(given.Discover(t.Context(), neighbour.DID)), home, "Bearer given|acme|"},
		"another path of the own host":  {given, must(given.Discover(t.Context(), tenant.DID)), home, "||"},
		"somebody else's service":       {given, must(given.Discover(t.Context(), stranger.DID)), other, "||token={token}"},
		"the saved token, at home":      {saved, must(saved.Endpoint(home.URL + "/im/rpc")), home, "Bearer saved||"},
		"the saved token, at another's": {saved, must(saved.Endpoint(other.URL)), other, "||"},
	} {
		must(c.client.Post(t.Context(), c.endpoint, []byte(unkeyed)))
		requests := c.server.Requests()
		r := requests[len(requests)-1]
		if got := r.Header.Get("Authorization") + "|" + r.Header.Get("X-Tenant") + "|" + r.URL.RawQuery; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestParseToken(t *testing.T) {
	for text, want := range map[string]string{
		"abc\r\n": "abc", "bearer  a.b=": "a.b=", "": "no token", "a\nb": "several words", `{"token":"s3cret"}`: "holds JSON", "é": "printable ASCII",
	} {
		if got, err := ParseToken(text); got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("ParseToken(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestEchoedTokensAreMasked(t *testing.T) {
	client := newClient(t, Config{Bearer: "bearer-1", Header: http.Header{"X-Api-Key": {"header-2"}}})
	must(client.Endpoint("https://example.test/?ticket=query-3"))
	if got := secret.MaskJSON([]byte(`{"message":"bearer-1 header-2 query-3"}`)); string(got) != `{"message":"REDACTED REDACTED REDACTED"}` {
		t.Errorf("got %s", got)
	}
}
