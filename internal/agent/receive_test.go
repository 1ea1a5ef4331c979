package client

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/server/servertest"
	"github.com/anpctl/anpctl/internal/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func signedText(from *keys.Identity, to, text string) []byte {
	d := textTo(to, text)
	d.MessageID = "id-" + text
	return must(sign.Request(must(catalog.Build(d)), from.Key, sign.Params{KeyID: from.KeyID}))
}

func push(from *keys.Identity, to, text string) []byte {
	return must(wire.Parse(signedText(from, to, text))).Edit(wire.Drop("id"), wire.SetText("method", "direct.incoming"))
}

func textOf(frame []byte) string {
	envelope, _ := wire.ParseEnvelope(frame)
	return envelope.Body.Get("text").Text()
}

// receive returns the text of each of some genuine deliveries, and the reason for each other one.
func receive(t *testing.T, client *Client, url, heldFolder string, count int) (got []string) {
	err := client.Receive(t.Context(), must(client.Endpoint(url)), heldFolder, func(d Delivery) error {
		if got = append(got, d.Reason); d.Reason == "" {
			got[len(got)-1] = textOf(d.Frame)
		}
		if len(got) == count {
			return ErrEnough
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func pushing(frames ...[]byte) reply { return onSocket(func(s *testSocket) { s.write(frames...) }) }

func TestOnlyGenuinePushesPass(t *testing.T) {
	alice, bob, eve := newIdentity("alice", ""), newIdentity("bob", ""), newIdentity("eve", "")
	good := push(alice, bob.DID, "good")
	replace := func(frame []byte, from, to string) []byte { return bytes.ReplaceAll(frame, []byte(from), []byte(to)) }
	cases := []struct {
		frame []byte
		want  string
	}{
		{replace(good, `"good"`, `"evil"`), "unconfirmed"},
		{replace(push(eve, bob.DID, "good"), eve.DID, alice.DID), "invalid"},
		{replace(push(alice, eve.DID, "good"), eve.DID, bob.DID), "invalid"},
		{new(must(wire.ParseEnvelope(good))).WithParams(wire.Drop("auth")), "no origin proof"},
		{push(alice, eve.DID, "good"), "addressed to " + eve.DID},
		{signedText(alice, bob.DID, "good"), "direct.send is not one of ANP's pushes"},
		{[]byte("hello"), "not a JSON object"},
		{good, "good"},
		{good, "repeats"},
		{push(alice, bob.DID, "good"), "repeats"},
		{push(eve, bob.DID, "good"), "good"},
	}
	var frames [][]byte
	for _, c := range cases {
		frames = append(frames, c.frame)
	}
	client := newClient(t, Config{Identity: bob, Resolver: keys.NewDocuments(alice.Document, eve.Document)})
	for i, got := range receive(t, client, startMock(t, pushing(frames...)).URL, "", len(cases)) {
		if !strings.Contains(got, cases[i].want) {
			t.Errorf("frame %d gave %q, want %q", i, got, cases[i].want)
		}
	}
}

func TestMessageWaitsForItsSignersDocument(t *testing.T) {
	alice, bob, folder := newIdentity("alice", ""), newIdentity("bob", ""), t.TempDir()
	endpoint := startMock(t, pushing(push(alice, bob.DID, "late"), push(alice, bob.DID, "stale")), pushing())
	blind := newClient(t, Config{Identity: bob, Resolver: keys.NewDocuments()})
	if got := receive(t, blind, endpoint.URL, folder, 2); !strings.Contains(got[0], "it is kept") {
		t.Fatalf("got %q", got)
	}
	held := func() []string { return must(filepath.Glob(filepath.Join(folder, "*", "*.v1.json"))) }
	for _, path := range held() {
		if old := time.Now().Add(-heldLifetime); textOf(must(os.ReadFile(path))) == "stale" && os.Chtimes(path, old, old) != nil {
			t.Fatal("cannot date the file")
		}
	}
	if got := receive(t, blind, endpoint.URL, folder, 1); !strings.Contains(got[0], "kept no longer") {
		t.Errorf("after a week: %q", got)
	}
	later := newClient(t, Config{Identity: bob, Resolver: keys.NewDocuments(alice.Document)})
	if got := receive(t, later, endpoint.URL, folder, 1); got[0] != "late" || len(held()) > 0 {
		t.Errorf("got %q, and %d are still held", got, len(held()))
	}
}

// rotated is a cache that has an old document until it is told to forget it.
type rotated struct {
	*keys.Documents
	current *keys.Documents
}

func (r *rotated) Forget(string) { r.Documents = r.current }

func TestSignerWithANewKeyIsLookedUpAgain(t *testing.T) {
	spec := keys.Spec{Name: "alice", Method: keys.MethodWeb}
	before, after, bob := must(keys.NewIdentity(spec)), must(keys.NewIdentity(spec)), newIdentity("bob", "")
	client := newClient(t, Config{Identity: bob, Resolver: &rotated{keys.NewDocuments(before.Document), keys.NewDocuments(after.Document)}})
	if got := receive(t, client, startMock(t, pushing(push(after, bob.DID, "new"))).URL, "", 1); got[0] != "new" {
		t.Errorf("got %q", got)
	}
}

func TestListenerReconnectsAndAuthenticatesAfresh(t *testing.T) {
	alice, bob := newIdentity("alice", ""), newIdentity("bob", "")
	one, two := push(alice, bob.DID, "one"), push(alice, bob.DID, "two")
	endpoint := startMock(t, onSocket(func(s *testSocket) { s.write(one); s.Close(1001, "") }), status(500, ""), pushing(one, two))
	var events []EventKind
	client := newClient(t, Config{Identity: bob, Resolver: keys.NewDocuments(alice.Document), OnEvent: func(e Event) { events = append(events, e.Kind) }})
	if got := receive(t, client, endpoint.URL, "", 3); got[0] != "one" || !strings.Contains(got[1], "repeats") || got[2] != "two" {
		t.Errorf("got %q", got)
	}
	if want := []EventKind{Connected, Disconnected, Retrying, Connected}; !slices.Equal(events, want) {
		t.Errorf("the events are %v, want %v", events, want)
	}
	if upgrades := endpoint.seen(); upgrades[0].Header.Get("Signature") == upgrades[2].Header.Get("Signature") {
		t.Error("the signature was used again")
	}
}

func TestListenerThatIsShutOutGivesUp(t *testing.T) {
	endpoint, client := startMock(t, onSocket(func(s *testSocket) { s.CloseNow() }), status(403, "")), newClient(t, Config{})
	wantError(t, client.Listen(t.Context(), must(client.Endpoint(endpoint.URL)), nil), "HTTP 403")
}

func localClient(t testing.TB, e *servertest.Endpoint, identity *keys.Identity) *Client {
	return newClient(t, Config{
		Transport: must(transport.New(transport.Config{LocalCAFile: e.CAFile})), Identity: identity, Resolver: e.Store, Local: e.Store,
	})
}

func TestMailboxLosesNothingHoweverTheListenerEnds(t *testing.T) {
	e := servertest.Start(t, func(c *server.Config) { c.RequireHopAuth = true })
	alice, bob := localClient(t, e, e.NewIdentity("alice")), localClient(t, e, e.NewIdentity("bob"))
	texts := strings.Fields("1 2 3 4 5 6")
	for _, text := range texts {
		did := bob.Identity().DID
		if result := must(alice.Invoke(t.Context(), must(alice.Discover(t.Context(), did)), textTo(did, text))); result.Failed {
			t.Fatalf("%s", result.Response)
		}
	}
	errFull := errors.New("the disk is full")
	var written []string
	for _, end := range []func(cancel func()) error{
		func(func()) error { return ErrEnough },
		func(func()) error { return errFull },
		func(cancel func()) error { cancel(); return nil },
		func(func()) error { return ErrEnough },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		stopAt := min(len(written)+2, len(texts))
		err := bob.Listen(ctx, must(bob.Inbox()), func(frame []byte) (err error) {
			if len(written)+1 == stopAt {
				err = end(cancel)
			}
			if err != errFull {
				written = append(written, textOf(frame))
			}
			return err
		})
		if cancel(); err != nil && err != errFull {
			t.Fatal(err)
		}
	}
	if !slices.Equal(written, texts) {
		t.Errorf("wrote %q", written)
	}
}
