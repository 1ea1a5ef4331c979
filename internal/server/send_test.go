package server_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func (w *world) expectResult(want *answer, message []byte) {
	w.t.Helper()
	if got := w.expect(0, message); !bytes.Equal(got.Result, want.Result) {
		w.t.Errorf("got %s, want %s", got.Result, want.Result)
	}
}

func TestRetryGetsTheFirstResult(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	payload := func(text string) func(*catalog.Draft) {
		return func(d *catalog.Draft) { d.Body = []byte(`{"payload":` + text + `}`) }
	}
	request := w.message("m", payload(`{"a":1,"b":2}`))
	first := w.expect(0, request)

	w.advance(time.Minute)
	w.expectResult(first, request)
	w.expectResult(first, w.message("m", payload(`{"b":2.0,"a":1}`), func(d *catalog.Draft) { d.CreatedAt = w.now() }))
	w.advance(48 * time.Hour)
	w.Restart()
	w.expectResult(first, request) // whose proof expired long ago
	w.expectMail("m")

	must(0, w.Store.Remove("bob"))
	w.expectResult(first, request)
	w.expect(1007, w.message("new"))
}

func TestReusedIDs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	operation := func(id string) func(*catalog.Draft) { return func(d *catalog.Draft) { d.OperationID = id } }
	first := w.expect(0, w.message("m"))
	w.expect(1008, w.message("m", withText("other")))
	w.expect(1008, w.message("m", func(d *catalog.Draft) { d.ContentType = "text/plain; charset=utf-8" }))
	w.expect(1008, w.message("n", withText("m"), operation("m")))
	w.expect(1008, w.message("m", withText("other"), operation("second")))

	// The same message under a new operation is accepted, and not pushed again.
	again := w.expect(0, w.message("m", operation("second")))
	if want := replace(first.Result, `"operation_id":"m"`, `"operation_id":"second"`); !bytes.Equal(again.Result, want) {
		t.Errorf("got %s, want %s", again.Result, want)
	}
	w.expect(1008, w.message("n", operation("second")))

	// Ids belong to one sender and one target.
	w.expect(0, w.message("m", withText("other"), func(d *catalog.Draft) { d.Target = w.alice.DID }))
	w.expect(0, w.signAs(w.bob, w.draft("m", withText("other")), ""))
	w.expectMail("m", "m")
}

func TestSimultaneousDuplicates(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	answers := make([]*answer, 32)
	var senders sync.WaitGroup
	for i := range answers {
		request := w.message("m", withText(fmt.Sprint(i%2)))
		senders.Go(func() { answers[i] = w.post(request) })
	}
	senders.Wait()
	winner := 0
	if answers[0].Result == nil {
		winner = 1
	}
	for i, a := range answers {
		if won := i%2 == winner; won && (a.Result == nil || !bytes.Equal(a.Result, answers[winner].Result)) || !won && a.Error.Code != 1008 {
			t.Errorf("request %d got %s", i, a.raw)
		}
	}
	w.expectMail("m")
}

func TestForgeryNeitherReadsNorPoisonsARecord(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	impostor := *w.alice
	impostor.Key = w.bob.Key
	forge := func(changes ...func(*catalog.Draft)) []byte {
		return w.signAs(&impostor, w.draft("m", changes...), "n-1")
	}
	expiredForgery := forge()
	w.advance(time.Hour)

	before := w.expect(2005, forge(withText("other")))
	w.expect(0, w.signAs(w.alice, w.draft("m"), "n-1"))
	if after := w.expect(2005, forge(withText("other"))); after.Error.Message != before.Error.Message {
		t.Errorf("the refusal changed from %s to %s", before.raw, after.raw)
	}
	w.expect(2005, forge())
	w.expect(2005, expiredForgery)
	w.expectMail("m")
}

func TestNonceIsGoodForOneRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.expect(0, w.signAs(w.alice, w.draft("1"), "first"))
	w.expect(0, w.signAs(w.alice, w.draft("1"), "of the retry"))
	w.Restart()
	w.expect(2007, w.signAs(w.alice, w.draft("2"), "first"))
	w.expect(2007, w.signAs(w.alice, w.draft("2"), "of the retry"))
	w.expect(0, w.signAs(w.bob, w.draft("2"), "first"))
	w.expectMail("1", "2")
}

func TestProofOutOfItsTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	lasting := func(id string) []byte {
		return must(sign.Request(w.draft(id), w.alice.Key, sign.Params{KeyID: w.alice.KeyID, Expires: time.Now().AddDate(1, 0, 0)}))
	}
	old, early, late := w.message("old"), lasting("early"), lasting("late")
	w.advance(time.Hour)
	if a := w.expect(2005, old); a.Error.Data.Details.Findings[0].Causes[0] != "expired" {
		t.Errorf("got %s", a.raw)
	}
	w.expect(0, early)
	w.advance(24 * time.Hour)
	w.expect(2005, late)

	// Once its record is gone too, a captured request still cannot be delivered again.
	w.advance(8 * 24 * time.Hour)
	w.send("old")
	w.expect(2005, early)
	w.expectMail("early", "old")
}

type resolverFunc func(did string) (*keys.Document, error)

func (resolverFunc) Invalidate(string) bool { return false }

func (f resolverFunc) Resolve(_ context.Context, did string) (*keys.Document, error) { return f(did) }

func foreigner(name string) *keys.Identity {
	return must(keys.NewIdentity(keys.Spec{Name: name, Domain: "agents.example"}))
}

func TestAgentsFromElsewhere(t *testing.T) {
	t.Parallel()
	given, published, unknown, offline := foreigner("given"), foreigner("published"), foreigner("unknown"), foreigner("offline")
	bare := must(keys.NewIdentity(keys.Spec{Name: "bare", Method: keys.MethodKey, Type: keys.Secp256k1}))
	w := newWorld(t, func(c *server.Config) {
		c.Documents = []*keys.Document{given.Document}
		web := keys.NewDocuments(published.Document)
		c.Resolver = resolverFunc(func(did string) (*keys.Document, error) {
			if did == offline.DID {
				return nil, fmt.Errorf("no answer: %w", keys.ErrTemporary)
			}
			return web.Resolve(t.Context(), did)
		})
	})
	for _, sender := range []*keys.Identity{given, published, bare} {
		w.expect(0, w.signAs(sender, w.draft(sender.Name), ""))
	}
	for sender, retryable := range map[*keys.Identity]bool{unknown: false, offline: true} {
		if a := w.expect(2005, w.signAs(sender, w.draft("m"), "")); *a.Error.Data.Retryable != retryable || !bytes.Contains(a.raw, []byte("--did-doc")) {
			t.Errorf("%s got %s", sender.Name, a.raw)
		}
	}
	w.expectMail("given", "published", "bare")

	for recipient, code := range map[*keys.Identity]int{given: 0, published: 1007, bare: 1007} {
		w.expect(code, w.message("out", func(d *catalog.Draft) { d.Target = recipient.DID }))
	}
	w.dial(w.upgradeHeader(given, "")).expect("out")
}

// rotatingHost has a cached document, and a newer one once that is invalidated.
type rotatingHost struct {
	versions []*keys.Identity
	fetched  atomic.Int32
}

func (h *rotatingHost) Invalidate(string) bool { return h.fetched.Add(1) > 0 }
func (h *rotatingHost) Resolve(context.Context, string) (*keys.Document, error) {
	return h.versions[h.fetched.Load()].Document, nil
}

func TestRotatedKeyIsFetchedForProofsAndHops(t *testing.T) {
	t.Parallel()
	host := new(rotatingHost)
	for range 3 {
		host.versions = append(host.versions, must(keys.NewIdentity(keys.Spec{Name: "x", Method: keys.MethodWeb, Domain: "agents.example"})))
	}
	w := newWorld(t, func(c *server.Config) { c.Resolver = host })
	w.expect(0, w.signAs(host.versions[1], w.draft("1"), ""))
	w.dial(w.upgradeHeader(host.versions[2], ""))
}

func TestSlowLookUpHoldsUpNoOtherCall(t *testing.T) {
	t.Parallel()
	slow, release := foreigner("slow"), make(chan struct{})
	w := newWorld(t, func(c *server.Config) {
		c.Resolver = resolverFunc(func(string) (*keys.Document, error) { <-release; return slow.Document, nil })
	})
	s := w.dial(nil)
	s.write(w.signAs(slow, w.draft("slow"), ""))
	s.call(w.message("quick"))
	close(release)
	s.read()
	w.expectMail("quick", "slow")
}

func TestDeactivatedRecipient(t *testing.T) {
	t.Parallel()
	gone := must(keys.ParseDocument([]byte(`{"id":"did:web:gone.example","deactivated":true}`)))
	moved := must(keys.ParseDocument([]byte(`{"id":"did:web:old.example","deactivated":true,"successorDid":"did:web:new.example"}`)))
	w := newWorld(t, func(c *server.Config) { c.Documents = []*keys.Document{gone, moved} })
	w.expect(1007, w.message("m", func(d *catalog.Draft) { d.Target = gone.ID }))
	if a := w.expect(1019, w.message("m", func(d *catalog.Draft) { d.Target = moved.ID })); a.Error.Data.Details.CurrentDID != moved.Successor {
		t.Errorf("got %s", a.raw)
	}
}

// BenchmarkSend posts signed messages of about 1 KB over TLS. Each is on disk before it is answered.
func BenchmarkSend(b *testing.B) {
	for _, senders := range []int{1, 64} {
		b.Run(fmt.Sprint("senders=", senders), func(b *testing.B) {
			w := newWorld(b, withoutLog)
			requests := w.messages(b.N)
			b.ResetTimer()
			w.sendAll(requests, senders)
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "messages/s")
		})
	}
}

// BenchmarkDeliver empties a mailbox through one socket, with each push confirmed.
func BenchmarkDeliver(b *testing.B) {
	w := newWorld(b, withoutLog)
	w.sendAll(w.messages(b.N), 64)
	b.ResetTimer()
	s := w.listen()
	for range b.N {
		s.read()
	}
	s.leave(b.N)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "messages/s")
}

func withoutLog(c *server.Config) { c.Log = nil }

func (w *world) messages(count int) [][]byte {
	requests := make([][]byte, count)
	for i := range requests {
		requests[i] = w.message(catalog.NewID("msg"))
	}
	return requests
}

func (w *world) sendAll(requests [][]byte, senders int) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range senders {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(requests); i = int(next.Add(1)) - 1 {
				if a := w.post(requests[i]); a.Result == nil {
					w.t.Errorf("got %s", a.raw)
				}
			}
		})
	}
	group.Wait()
}

func TestUnconfirmedNumberIsRefusedByName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	signed := w.message("m", func(d *catalog.Draft) { d.Body = []byte(`{"payload":{"n":1,"amount":9007199254740992}}`) })
	changed := replace(signed, "9007199254740992", "9007199254740993")
	refused := func() {
		t.Helper()
		e := w.expect(2005, changed).Error
		if *e.Data.Retryable || !strings.Contains(e.Message, "9007199254740993") ||
			e.Data.Details.Findings[0].Pointer != "/params/body/payload/amount" {
			t.Errorf("got %+v", e)
		}
	}
	refused()
	w.expect(0, signed)
	refused() // and not taken for a retry
	w.advance(time.Hour)
	refused()
	w.expectMail("m")
}
