package server_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

func TestPushKeepsTheSignedBytes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	request := wire.Indent(w.message("m", func(d *catalog.Draft) {
		d.Body = []byte(`{"payload":{"z":1.0,"a":"\u4f60好<&>","e":1e-07}}`)
	}))
	w.expect(0, request)
	push := w.listen().read()

	sent, got := must(wire.Parse(request)), must(wire.Parse(push))
	for _, pointer := range []string{"/params/meta", "/params/auth", "/params/body"} {
		if !bytes.Equal(sent.Find(pointer).Raw(), got.Find(pointer).Raw()) {
			t.Errorf("%s was changed to %s", pointer, got.Find(pointer).Raw())
		}
	}
	report := inspect.NewVerifier(inspect.Options{Resolver: w.Store, Lint: true}).Verify(t.Context(), push)
	if report.Verdict != inspect.Verified || len(report.Findings) > 0 || report.Summary.Method != "direct.incoming" || report.Summary.ID != "" {
		t.Errorf("the push %s got %+v", push, report)
	}
}

func TestListenerTakesOnlyWhatItConsumed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ids := []string{"1", "2", "3", "4", "5"}
	for count := 1; count <= len(ids); count++ {
		var round []string
		for _, id := range ids {
			round = append(round, fmt.Sprint(count, "-", id))
		}
		w.send(round...)
		first := w.listen()
		first.expect(round[:count]...)
		first.leave(count)
		w.expectMail(round[count:]...)
	}
}

func TestUnconfirmedPushComesAgain(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*socket){
		"the connection is cut":  func(s *socket) { s.CloseNow() },
		"a close with no count":  func(s *socket) { s.Close(websocket.StatusNormalClosure, "") },
		"a count that is short":  func(s *socket) { s.leave(1) },
		"a count that is no use": func(s *socket) { s.Close(websocket.StatusNormalClosure, "consumed=all") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.send("1", "2", "3")
			s := w.listen()
			s.expect("1", "2")
			end(s)
			w.Await(server.Closed, 1)
			w.expectMail("2", "3")
		})
	}
}

func TestMailOutlastsARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.send("1", "2", "3")
	s := w.listen()
	s.expect("1")
	s.leave(1)
	w.Restart()
	w.expectMail("2", "3")
	w.Restart()
	w.expectMail()
}

func TestTwoListenersNeverShareAMessage(t *testing.T) {
	t.Parallel()
	const messages = 200
	w := newWorld(t)
	got := make(chan string, 3*messages)
	var listeners sync.WaitGroup
	for range 3 {
		s := w.listen()
		listeners.Go(func() {
			for push, err := s.tryRead(); err == nil; push, err = s.tryRead() {
				got <- idOf(push)
			}
		})
	}
	var senders sync.WaitGroup
	for sender := range 8 {
		senders.Go(func() {
			for i := sender; i < messages; i += 8 {
				w.post(w.message(fmt.Sprint(i)))
			}
		})
	}
	senders.Wait()
	w.Await(server.Delivered, messages)
	w.Restart()
	listeners.Wait()
	close(got)
	seen := map[string]bool{}
	for id := range got {
		if seen[id] {
			t.Errorf("%s was pushed twice", id)
		}
		seen[id] = true
	}
	if len(seen) != messages {
		t.Errorf("%d of %d messages arrived", len(seen), messages)
	}
	w.expectMail()
}

func TestStalledListenerHoldsUpOneMessageOnly(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(c *server.Config) { c.Timeout = 2 * time.Second })
	w.send("1", "2", "3")
	stalled := w.listen()
	stalled.expect("1")
	other := w.listen()
	other.expect("2", "3")
	// The other has not confirmed "3" either, and the two timers run out together.
	if event := w.Await(server.Waiting, 1); event.MessageID != "1" && w.Await(server.Waiting, 2).MessageID != "1" {
		t.Errorf("the log says %+v", event)
	}
	stalled.CloseNow()
	other.expect("1")
}

func TestAnswerDoesNotWaitForPushes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.send("1", "2")
	// This client never confirms a push, so the mailbox stands still while it calls.
	conn, _, err := websocket.Dial(t.Context(), w.WSURL, &websocket.DialOptions{ //nolint:bodyclose // the socket is the body
		HTTPClient: w.Client, HTTPHeader: w.upgradeHeader(w.bob, ""), OnPingReceived: refusePings,
	})
	s := &socket{must(conn, err), t}
	defer s.CloseNow()
	s.expect("1")
	if a := s.call(capabilitiesRequest()); a.Result == nil {
		t.Errorf("got %s", a.raw)
	}
}

func TestOtherSocketsTakeNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.send("1", "2")
	for name, s := range map[string]*socket{
		"none": w.listen("none"), "unsigned": w.dial(nil), "another DID": w.dial(w.upgradeHeader(w.alice, "")),
		"a made-up token": w.dial(http.Header{"Authorization": {"Bearer " + w.bob.DID}}),
	} {
		for range 2 {
			if a := s.call(capabilitiesRequest()); a.Result == nil {
				t.Errorf("%s got %s", name, a.raw)
			}
		}
	}
	w.expectMail("1", "2")

	header := w.upgradeHeader(w.bob, "")
	header.Set(server.MailboxHeader, "peak")
	if _, refusal := w.tryDial(header); refusal == nil || refusal.status != http.StatusBadRequest {
		t.Errorf("a misspelt mode got %+v", refusal)
	}
}

func TestPeekSeesEverythingAndTakesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.send("1", "2")
	peek := w.listen("peek")
	peek.expect("1", "2")
	listener := w.listen()
	w.send("3", "4")
	listener.expect("1", "2", "3")
	listener.leave(3)
	peek.expect("3", "4")
	w.Await(server.Closed, 1)
	w.listen("peek").expect("4")
	w.expectMail("4")
}

func TestFullMailboxIsRetryable(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]func(*server.Config){
		"messages": func(c *server.Config) { c.Store.MailboxMessages = 2 },
		"bytes":    func(c *server.Config) { c.Store.MailboxBytes = 25_000 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, limit)
			long := withText(strings.Repeat("x", 10_000))
			first, third := w.message("1", long), w.message("3", long)
			w.expect(0, first)
			w.expect(0, w.message("2", long))
			if full := w.expect(2000, third); !*full.Error.Data.Retryable {
				t.Errorf("got %s", full.raw)
			}
			w.expect(0, first)
			w.expect(0, w.message("to another", func(d *catalog.Draft) { d.Target = w.alice.DID }))

			s := w.listen()
			s.expect("1")
			s.leave(1)
			w.Await(server.Delivered, 1)
			w.expect(0, third) // the refusal spent neither its nonce nor its ids
			w.listen().expect("2", "3")
		})
	}
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(c *server.Config) { c.Store.FileBytes = 1 << 20 })
	long := withText(strings.Repeat("x", 20_000))
	var accepted []string
	var refused []byte
	for refused == nil {
		id := fmt.Sprint(len(accepted))
		message := w.message(id, long)
		switch a := w.post(message); {
		case a.Result != nil:
			accepted = append(accepted, id)
		case a.Error.Code != 1012 || !*a.Error.Data.Retryable || bytes.Contains(a.raw, []byte(w.Home)):
			t.Fatalf("got %s", a.raw)
		default:
			refused = message
		}
	}
	if event := w.Await(server.Refused, 1); !strings.Contains(event.Detail, "maximum size") {
		t.Errorf("the log says %+v", event)
	}
	w.expect(0, w.message("0", long))

	s := w.listen()
	s.expect(accepted...)
	s.leave(len(accepted))
	w.Await(server.Closed, 1)
	w.expect(0, refused)
	w.expectMail(fmt.Sprint(len(accepted)))
}

func refusePings(context.Context, []byte) bool { return false }
