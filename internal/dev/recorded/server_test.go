package recorded

import (
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

func TestRegisterSendAndListen(t *testing.T) {
	s := start(t, Config{})
	alice, aliceToken, err := s.NewUser("alice")
	if err != nil {
		t.Fatal(err)
	}
	bob, bobToken, err := s.NewUser("bob")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.Register("bob", bob.Document.Raw); err == nil || !strings.Contains(err.Error(), "handle_already_registered") {
		t.Errorf("registering twice: %v", err)
	}
	path := strings.ReplaceAll(strings.TrimPrefix(bob.DID, s.ServiceDID), ":", "/")
	if _, _, served := send(t, http.MethodGet, s.URL+path+"/did.json", nil, ""); !parse([]byte(served)).Get("id").Is(bob.DID) {
		t.Errorf("bob's document is served as %s", served)
	}

	header := http.Header{"Authorization": {"Bearer " + bobToken}}
	options := &websocket.DialOptions{HTTPHeader: header}
	_, response, err := websocket.Dial(t.Context(), s.URL+SocketPath, options) //nolint:bodyclose // Dial closes it
	if err == nil || response.StatusCode != http.StatusForbidden {
		t.Errorf("a token in the header alone: %v", err)
	}
	socket := listen(t, s, "token="+bobToken)
	if first := read(t, socket); !strings.Contains(first, `"method":"sync"`) {
		t.Errorf("the first frame is %s", first)
	}

	unsigned := string(object("jsonrpc", "2.0", "id", "1", "method", "direct.send", "params", object("body", object("text", "hi"), "meta", object(
		"profile", directProfile, "security_profile", "transport-protected", "sender_did", alice.DID, "target", object("kind", "agent", "did", bob.DID),
		"operation_id", "m", "message_id", "m", "content_type", "text/plain"))))
	before := s.Changes()
	for _, c := range []struct{ path, token, want string }{
		{UserPath, "old", "invalid_bearer_token"},
		{PublicPath, aliceToken, "missing_origin_proof"},
		{UserPath, aliceToken, `"server_seq":1`},
		{UserPath, aliceToken, `"idempotent_replay":true`},
	} {
		headers := map[string]string{"Authorization": "Bearer " + c.token}
		if _, _, answer := send(t, http.MethodPost, s.URL+c.path, headers, unsigned); !strings.Contains(answer, c.want) {
			t.Errorf("%s answered %s, want %s", c.path, answer, c.want)
		}
	}
	if push := parse([]byte(read(t, socket))); !push.Find("/params/message/body/text").Is("hi") || push.Find("/params/meta").Exists() {
		t.Errorf("the push is %s", push.Raw())
	}
	if changes := s.Changes() - before; changes != 1 {
		t.Errorf("%d changes, want 1", changes)
	}
}
