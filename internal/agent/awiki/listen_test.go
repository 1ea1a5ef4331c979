package awiki

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/dev/recorded"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

func (w *world) send(from *agent.Agent, method, target, text string) {
	body := wire.NewObject(wire.SetText("text", text))
	w.invoke(from, catalog.Draft{Method: method, Target: target, Body: body})
}

func (w *world) invoke(from *agent.Agent, d catalog.Draft) wire.Value {
	m := must(from.Prepare(w.Context(), must(from.Home()), d, true))
	answer := must(wire.Parse(must(from.Post(w.Context(), m.Endpoint, m.Envelope)).Body))
	return must(resultOf(d.Method, answer))
}

func (w *world) group(owner *agent.Agent, member string) string {
	did := w.invoke(owner, catalog.Draft{Method: "group.create", Body: []byte(`{"group_profile":{}}`)}).Get("group_did").Text()
	w.invoke(owner, catalog.Draft{Method: "group.add", Target: did, Body: wire.NewObject(wire.SetText("member_did", member))})
	return did
}

// receive returns the texts of the next messages. after is called with each.
func (w *world) receive(a *agent.Agent, count int, after func(string)) (texts []string) {
	ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
	defer cancel()
	w.check(a.Receive(ctx, must(a.PushEndpoint()), agent.Receiver{
		Count: count, TrustServer: true, Source: a.Account().(*Account).Listen, OnVerdict: func(inbox.Message, *inspect.Report) {},
		Deliver: func(_ context.Context, m inbox.Message) error {
			text := must(wire.ParseEnvelope(m.Frame)).Body.Get("text").Text()
			if texts = append(texts, text); after != nil {
				after(text)
			}
			return nil
		},
	}))
	return texts
}

func (w *world) listener(a *agent.Agent) *listener {
	return &listener{self: a, box: must(a.Inbox()), endpoint: must(a.Home()), server: w.server.ServiceDID, onStored: func() {}}
}

func (w *world) states(a *agent.Agent) (states []inbox.State) {
	w.check(a.JudgeStored(w.Context(), false))
	for m, err := range must(a.Inbox()).List(inbox.Query{Unverified: true, Events: true}) {
		w.check(err)
		states = append(states, m.State)
	}
	return states
}

func TestABacklogComesOnceAndInOrderWhileItsPagesShift(t *testing.T) {
	w := newWorld(t, recorded.Config{})
	alice, _ := w.open("alice")
	bob, _ := w.open("bob")
	to := bob.Identity().DID
	group := w.group(alice, to)
	var want []string
	for i := range 520 {
		if want = append(want, fmt.Sprint(i)); i%4 == 0 {
			w.send(alice, "group.send", group, want[i])
		} else {
			w.send(alice, "direct.send", to, want[i])
		}
	}
	w.send(bob, "direct.send", alice.Identity().DID, "not to bob")
	late := []string{"late 1", "late 2"}
	want = append(want, late...)
	w.on(userPath, func(out http.ResponseWriter, r *http.Request, server http.Handler) {
		body := must(io.ReadAll(r.Body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte(`"inbox.get"`)) && len(late) > 0 {
			w.send(alice, "direct.send", to, late[0])
			late = late[1:]
		} else if bytes.Contains(body, []byte("mark_read")) && must(must(bob.Inbox()).Cursor()) == 0 {
			t.Error("messages are marked as read before they are stored")
		}
		server.ServeHTTP(out, r)
	})
	if got := w.receive(bob, len(want), nil); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if n := len(w.states(bob)); n != len(want)+1 { // and the event
		t.Errorf("the inbox has %d messages, want %d", n, len(want)+1)
	}
}

func TestALongListenOutlivesItsToken(t *testing.T) {
	w := newWorld(t, recorded.Config{NoLogin: true})
	alice, _ := w.open("alice")
	bob, account := w.open("bob")
	group := w.group(alice, bob.Identity().DID)
	w.send(alice, "group.send", group, "before")
	got := w.receive(bob, 2, func(text string) {
		if text == "before" {
			account.mu.Lock()
			w.age(account, 50*time.Minute)
			account.mu.Unlock()
			w.send(alice, "group.send", group, "after")
		}
	})
	if _, err := account.Token(""); err != nil || !slices.Equal(got, []string{"before", "after"}) || w.refreshes() != 1 {
		t.Errorf("got %q and %v after %d refreshes", got, err, w.refreshes())
	}
}

func TestAGroupInAnotherDomainIsPushedAndListedAndComesOnce(t *testing.T) {
	here, there := newWorld(t, recorded.Config{}), newWorld(t, recorded.Config{Domain: "peer.test"})
	recorded.Link(here.server, there.server)
	alice, _ := there.open("alice")
	bob, _ := here.open("bob", "peer.test="+there.server.URL)
	group := there.group(alice, bob.Identity().DID)
	there.send(alice, "group.send", group, "0")
	got := here.receive(bob, 3, func(text string) {
		if len(text) < 3 {
			there.send(alice, "group.send", group, text+"0")
		}
	})
	want := []inbox.State{inbox.Event, inbox.Trusted, inbox.Trusted, inbox.Trusted}
	if states := here.states(bob); !slices.Equal(got, []string{"0", "00", "000"}) || !slices.Equal(states, want) {
		t.Errorf("got %q in the states %v", got, states)
	}
}

// rewrite changes the text of the server's answers.
func (w *world) rewrite(old, changed string) {
	w.on(userPath, func(out http.ResponseWriter, r *http.Request, server http.Handler) {
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, r)
		_, _ = io.WriteString(out, strings.ReplaceAll(answer.Body.String(), old, changed))
	})
}

func TestAMessageThatCannotBeReadBlocksNoOther(t *testing.T) {
	w := newWorld(t, recorded.Config{})
	alice, _ := w.open("alice")
	bob, _ := w.open("bob")
	for _, text := range []string{"a", "odd", "b"} {
		w.send(alice, "direct.send", bob.Identity().DID, text)
	}
	w.rewrite(`:"odd"`, ":NaN")
	if got := w.receive(bob, 2, nil); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("got %q", got)
	}
}

func TestTheServerVouchesForNothingThatFailsOrComesFromElsewhere(t *testing.T) {
	w := newWorld(t, recorded.Config{})
	alice, _ := w.open("alice")
	bob, _ := w.open("bob")
	to, l := bob.Identity().DID, w.listener(bob)
	w.send(alice, "group.send", w.group(alice, to), "forged receipt")
	w.rewrite("group-message-accepted", "group-message-accepteD")
	w.check(l.update(t.Context()))

	push := func(id, to string) []byte {
		const format = `{"jsonrpc":"2.0","method":"direct.incoming","params":{"message":{"message_id":%q,"sender_did":%q,` +
			`"recipient_did":%q,"content_type":"text/plain","body":{"text":"x"}}}}`
		return fmt.Appendf(nil, format, id, alice.Identity().DID, to)
	}
	e := must(wire.ParseEnvelope(push("elsewhere", to)))
	m, _ := readPush(&e)
	w.check(l.box.Add(m.standard(to, l.server).Frame))

	draft := catalog.Draft{Method: "direct.send", Target: to, Body: []byte(`{"text":"signed"}`)}
	signed := must(alice.Prepare(t.Context(), l.endpoint, draft, true)).Envelope
	changed := strings.NewReplacer(`"direct.send"`, `"direct.incoming"`, `"signed"`, `"changed"`).Replace(string(signed))
	w.check(l.update(t.Context(), []byte(changed), push("other", alice.Identity().DID), push("good", to), push("good", to)))

	want := []inbox.State{inbox.Event, inbox.Held, inbox.Held, inbox.Held, inbox.Held, inbox.Vouched}
	if got := w.states(bob); !slices.Equal(got, want) {
		t.Errorf("the states are %v, want %v", got, want)
	}
}

func TestTheRecordedPushesAndListingsBecomeStandard(t *testing.T) {
	type line struct {
		Direction string `json:"direction"`
		Text      string `json:"text"`
		Name      string `json:"name"`
		Body      string `json:"response_body"`
	}
	verifier := inspect.NewVerifier(inspect.Options{Resolver: must(keys.LoadDocuments(testenv.Vectors(t, "real-server/dids")))})
	check := func(m message) {
		frame := m.standard("did:wba:localhost:users:bob", "did:wba:localhost").Frame
		report := verifier.VerifyAt(t.Context(), frame, time.Unix(1798892200, 0))
		if s := report.Summary; report.Verdict == inspect.Invalid || s.Sender == "" || s.Target == "" || s.OperationID == "" {
			t.Errorf("%s: %s: %v", frame, report.Verdict, report.Findings)
		}
	}
	pushed := map[inbox.Key]bool{}
	for _, l := range testenv.Lines[line](t, testenv.Vectors(t, "real-server/ws.jsonl")) {
		e, _ := wire.ParseEnvelope([]byte(l.Text))
		if m, ok := readPush(&e); ok {
			check(m)
			pushed[m.key()] = true
		}
	}
	if len(pushed) != 16 {
		t.Errorf("%d different pushes were read, want 16", len(pushed))
	}
	w := newWorld(t, recorded.Config{})
	self, _ := w.open("bob")
	results := map[string]wire.Value{}
	for _, l := range testenv.Lines[line](t, testenv.Vectors(t, "real-server/http.jsonl")) {
		root, _ := wire.Parse([]byte(l.Body))
		results[l.Name] = root.Get("result")
	}
	self.Identity().DID = results["sync-delta"].Get("owner_did").Text()
	w.on(userPath, func(out http.ResponseWriter, r *http.Request, _ http.Handler) {
		method := must(wire.ParseEnvelope(must(io.ReadAll(r.Body)))).Method.Text()
		_, _ = out.Write(wire.NewResult(nil, results[strings.NewReplacer(".", "-", "_", "-").Replace(method)].Edit()))
	})
	l := w.listener(self)
	w.check(l.fetch(t.Context()))
	var got []string
	for m := range l.box.List(inbox.Query{Unverified: true}) {
		report := verifier.VerifyAt(t.Context(), m.Frame, time.Unix(1798892200, 0))
		got = append(got, fmt.Sprint(report.Summary.Method, " ", report.Summary.MessageID, " ", report.Verdict == inspect.Invalid))
	}
	want := []string{
		"direct.incoming msg-009 false", "direct.incoming msg-010 false", "direct.incoming msg-011 false",
		"group.state_changed  false", "group.incoming msg-016 false",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
