package agent

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/dev/mock"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/net/transport"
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

// receive returns the text of each of some verified frames, and the reason for each other one, as they are judged.
func receive(t *testing.T, self *Agent, url string, count int) (got []string) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	err := self.Receive(ctx, must(self.Endpoint(url)), Receiver{
		Deliver: func(context.Context, inbox.Message) error { return nil },
		OnVerdict: func(m inbox.Message, _ *inspect.Report) {
			if got = append(got, cmp.Or(m.Reason, textOf(m.Frame))); len(got) == count {
				stop()
			}
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return got
}

// stored returns the texts in an inbox.
func stored(self *Agent, q inbox.Query) (texts []string) {
	for m, err := range must(self.Inbox()).List(q) {
		texts = append(texts, textOf(must(m, err).Frame))
	}
	return texts
}

func TestOnlyGenuinePushesPass(t *testing.T) {
	alice, bob, eve := newIdentity("alice"), newIdentity("bob"), newIdentity("eve")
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
	for i, got := range receive(t, self, mock.Start(t, mock.Push(frames...)).URL, len(cases)) {
		if !strings.Contains(got, cases[i].want) {
			t.Errorf("frame %d gave %q, want %q", i, got, cases[i].want)
		}
	}
}

func TestAHeldMessageIsJudgedAgainWhenItsSignersDocumentChanges(t *testing.T) {
	spec := keys.Spec{Name: "alice", Method: keys.MethodWeb}
	alice, replaced, bob := must(keys.NewIdentity(spec)), must(keys.NewIdentity(spec)), newIdentity("bob")
	endpoint, dir := mock.Start(t, mock.Push(push(alice, bob.DID, "late")), mock.Push()), home.Dir(t.TempDir())
	for _, run := range []struct {
		documents *keys.Documents
		want      string
	}{
		{keys.NewDocuments(), "could not fetch"},
		{keys.NewDocuments(replaced.Document), "it is invalid: "},
		{keys.NewDocuments(alice.Document), "late"},
	} {
		self := newAgent(t, client.Config{Identity: bob, Resolver: run.documents})
		self.home = dir
		if got := receive(t, self, endpoint.URL, 1); !strings.Contains(got[0], run.want) {
			t.Errorf("got %q, want %q", got, run.want)
		}
		if got := stored(self, inbox.Query{Unverified: true}); !slices.Equal(got, []string{"late"}) {
			t.Errorf("the inbox holds %q", got)
		}
	}
}

// gatedHost answers for the DIDs of one host only once its gate is closed.
type gatedHost struct {
	*keys.Documents
	host string
	gate chan struct{}
}

func (g gatedHost) Resolve(ctx context.Context, did string) (*keys.Document, error) {
	if strings.Contains(did, g.host) {
		select {
		case <-g.gate:
		case <-ctx.Done():
		}
	}
	return g.Documents.Resolve(ctx, did)
}

func TestASlowHostDelaysOnlyItsOwnSigners(t *testing.T) {
	alice, bob := newIdentity("alice"), newIdentity("bob")
	documents := []*keys.Document{alice.Document}
	var frames [][]byte
	for n := range 40 {
		slow := must(keys.NewIdentity(keys.Spec{Name: fmt.Sprint("s", n), Domain: "slow.test"}))
		documents = append(documents, slow.Document)
		frames = append(frames, push(slow, bob.DID, fmt.Sprint(n, " first")), push(slow, bob.DID, fmt.Sprint(n, " second")))
	}
	resolver := gatedHost{keys.NewDocuments(documents...), "slow.test", make(chan struct{})}
	self := newAgent(t, client.Config{Identity: bob, Resolver: resolver})
	endpoint := must(self.Endpoint(mock.Start(t, mock.Push(append(frames, push(alice, bob.DID, "good"))...)).URL))
	var got []string
	err := self.Receive(t.Context(), endpoint, Receiver{
		Count: len(frames) + 1, OnVerdict: func(inbox.Message, *inspect.Report) {},
		Deliver: func(_ context.Context, m inbox.Message) error {
			if got = append(got, textOf(m.Frame)); len(got) == 1 {
				close(resolver.gate)
			}
			return nil
		},
	})
	if err != nil || got[0] != "good" {
		t.Fatalf("got %q, %v", got, err)
	}
	for n := range 40 {
		if first := slices.Index(got, fmt.Sprint(n, " first")); first < 0 || first > slices.Index(got, fmt.Sprint(n, " second")) {
			t.Errorf("signer %d is out of order in %q", n, got)
		}
	}
}

func TestPushesToASocketForCallsAreKept(t *testing.T) {
	alice, bob := newIdentity("alice"), newIdentity("bob")
	endpoint := mock.Start(t, mock.OnSocket(func(s *mock.Socket) {
		s.Send([]byte(`{"method":"sync"}`), mock.Response(s.Next().ID.Raw(), `"result":{}`), push(alice, bob.DID, "meanwhile"))
	}))
	directory := NewDirectory(must(transport.New(transport.Config{})), keys.ResolverOptions{Given: keys.NewDocuments(alice.Document)}, nil, nil)
	self := New(client.Config{Identity: bob, Transport: must(transport.New(transport.Config{}))}, directory, home.Dir(t.TempDir()))
	defer self.Close()
	must(self.Call(t.Context(), must(self.Endpoint(endpoint.SocketURL())), []byte(`{"id":1,"method":"x.y"}`)))
	self.Client.Close()
	if err := self.JudgeStored(t.Context(), false); err != nil {
		t.Fatal(err)
	}
	if got := stored(self, inbox.Query{Unverified: true}); !slices.Equal(got, []string{"meanwhile"}) {
		t.Errorf("the inbox holds %q", got)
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
	before, after, bob := must(keys.NewIdentity(spec)), must(keys.NewIdentity(spec)), newIdentity("bob")
	self := newAgent(t, client.Config{Identity: bob, Resolver: &rotated{keys.NewDocuments(before.Document), keys.NewDocuments(after.Document)}})
	if got := receive(t, self, mock.Start(t, mock.Push(push(after, bob.DID, "new"))).URL, 1); got[0] != "new" {
		t.Errorf("got %q", got)
	}
}

func TestListenerReconnectsAndAuthenticatesAgain(t *testing.T) {
	alice, bob := newIdentity("alice"), newIdentity("bob")
	one, two := push(alice, bob.DID, "one"), push(alice, bob.DID, "two")
	endpoint := mock.Start(t, mock.OnSocket(func(s *mock.Socket) { s.Send(one); s.Close(1001, "") }), mock.Status(500, ""), mock.Push(one, two))
	var events []client.EventKind
	self := newAgent(t, client.Config{Identity: bob, Resolver: keys.NewDocuments(alice.Document), OnEvent: func(e client.Event) { events = append(events, e.Kind) }})
	if got := receive(t, self, endpoint.URL, 3); got[0] != "one" || !strings.Contains(got[1], "repeats") || got[2] != "two" {
		t.Errorf("got %q", got)
	}
	if want := []client.EventKind{client.Connected, client.Disconnected, client.Retrying, client.Connected}; !slices.Equal(events, want) {
		t.Errorf("the events are %v, want %v", events, want)
	}
	if upgrades := endpoint.Requests(); upgrades[0].Header.Get("Signature") == upgrades[2].Header.Get("Signature") {
		t.Error("the signature was used again")
	}
}
