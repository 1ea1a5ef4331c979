package agent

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

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/dev/mock"
	"github.com/anpctl/anpctl/internal/dev/servertest"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/server"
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
func receive(t *testing.T, self *Agent, url string, hold bool, count int) (got []string) {
	err := self.Receive(t.Context(), must(self.Endpoint(url)), hold, func(d Delivery) error {
		if got = append(got, d.Reason); d.Reason == "" {
			got[len(got)-1] = textOf(d.Frame)
		}
		if len(got) == count {
			return client.ErrEnough
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return got
}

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
	self := newAgent(t, client.Config{Identity: bob, Resolver: keys.NewDocuments(alice.Document, eve.Document)})
	for i, got := range receive(t, self, mock.Start(t, mock.Push(frames...)).URL, false, len(cases)) {
		if !strings.Contains(got, cases[i].want) {
			t.Errorf("frame %d gave %q, want %q", i, got, cases[i].want)
		}
	}
}

func TestMessageWaitsForItsSignersDocument(t *testing.T) {
	alice, bob := newIdentity("alice", ""), newIdentity("bob", "")
	endpoint := mock.Start(t, mock.Push(push(alice, bob.DID, "late"), push(alice, bob.DID, "stale")), mock.Push())
	blind := newAgent(t, client.Config{Identity: bob, Resolver: keys.NewDocuments()})
	if got := receive(t, blind, endpoint.URL, true, 2); !strings.Contains(got[0], "it is kept") {
		t.Fatalf("got %q", got)
	}
	held := func() []string { return must(filepath.Glob(filepath.Join(blind.home.Held(bob.DID), "*.v1.json"))) }
	for _, path := range held() {
		if old := time.Now().Add(-heldLifetime); textOf(must(os.ReadFile(path))) == "stale" && os.Chtimes(path, old, old) != nil {
			t.Fatal("cannot date the file")
		}
	}
	if got := receive(t, blind, endpoint.URL, true, 1); !strings.Contains(got[0], "kept no longer") {
		t.Errorf("after a week: %q", got)
	}
	later := newAgent(t, client.Config{Identity: bob, Resolver: keys.NewDocuments(alice.Document)})
	later.home = blind.home
	if got := receive(t, later, endpoint.URL, true, 1); got[0] != "late" || len(held()) > 0 {
		t.Errorf("got %q, and %d are still held", got, len(held()))
	}
}

// rotated is a cache that has an old document until it is told to forget it.
type rotated struct {
	*keys.Documents
	current *keys.Documents
}

func (r *rotated) Invalidate(string) bool {
	r.Documents = r.current
	return true
}

func TestSignerWithANewKeyIsLookedUpAgain(t *testing.T) {
	spec := keys.Spec{Name: "alice", Method: keys.MethodWeb}
	before, after, bob := must(keys.NewIdentity(spec)), must(keys.NewIdentity(spec)), newIdentity("bob", "")
	self := newAgent(t, client.Config{Identity: bob, Resolver: &rotated{keys.NewDocuments(before.Document), keys.NewDocuments(after.Document)}})
	if got := receive(t, self, mock.Start(t, mock.Push(push(after, bob.DID, "new"))).URL, false, 1); got[0] != "new" {
		t.Errorf("got %q", got)
	}
}

func TestListenerReconnectsAndAuthenticatesAfresh(t *testing.T) {
	alice, bob := newIdentity("alice", ""), newIdentity("bob", "")
	one, two := push(alice, bob.DID, "one"), push(alice, bob.DID, "two")
	endpoint := mock.Start(t, mock.OnSocket(func(s *mock.Socket) { s.Send(one); s.Close(1001, "") }), mock.Status(500, ""), mock.Push(one, two))
	var events []client.EventKind
	self := newAgent(t, client.Config{Identity: bob, Resolver: keys.NewDocuments(alice.Document), OnEvent: func(e client.Event) { events = append(events, e.Kind) }})
	if got := receive(t, self, endpoint.URL, false, 3); got[0] != "one" || !strings.Contains(got[1], "repeats") || got[2] != "two" {
		t.Errorf("got %q", got)
	}
	if want := []client.EventKind{client.Connected, client.Disconnected, client.Retrying, client.Connected}; !slices.Equal(events, want) {
		t.Errorf("the events are %v, want %v", events, want)
	}
	if upgrades := endpoint.Requests(); upgrades[0].Header.Get("Signature") == upgrades[2].Header.Get("Signature") {
		t.Error("the signature was used again")
	}
}

func localAgent(t testing.TB, e *servertest.Endpoint, identity *keys.Identity) *Agent {
	return newAgent(t, client.Config{
		Transport: must(transport.New(transport.Config{LocalCAFile: e.CAFile})), Identity: identity, Resolver: e.Store, Local: e.Store,
	})
}

func TestMailboxLosesNothingHoweverTheListenerEnds(t *testing.T) {
	e := servertest.Start(t, func(c *server.Config) { c.RequireHopAuth = true })
	alice, bob := localAgent(t, e, e.NewIdentity("alice")), localAgent(t, e, e.NewIdentity("bob"))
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
		func(func()) error { return client.ErrEnough },
		func(func()) error { return errFull },
		func(cancel func()) error { cancel(); return nil },
		func(func()) error { return client.ErrEnough },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		stopAt := min(len(written)+2, len(texts))
		err := bob.Listen(ctx, must(bob.PushEndpoint()), func(frame []byte) (err error) {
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
