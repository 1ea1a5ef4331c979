package agent

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// party is an agent that encrypts with no endpoint: the test is its key service and its network.
type party struct {
	*Agent
	t    *testing.T
	did  string
	peer *party

	mu        sync.Mutex
	published wire.Value
	taken     int
}

func newParties(t *testing.T) (alice, bob *party) {
	a := must(keys.NewIdentity(keys.Spec{Name: "alice", Domain: "alice.test", KeyAgreement: true}))
	b := must(keys.NewIdentity(keys.Spec{Name: "bob", Domain: "bob.test", KeyAgreement: true}))
	documents := keys.NewDocuments(a.Document, b.Document)
	create := func(identity *keys.Identity) *party {
		p := &party{Agent: newAgent(t, client.Config{Identity: identity, Resolver: documents}), t: t, did: identity.DID}
		p.publish(time.Now())
		return p
	}
	alice, bob = create(a), create(b)
	alice.peer, bob.peer = bob, alice
	return alice, bob
}

func (p *party) box() *inbox.Inbox { return must(p.Inbox()) }

func (p *party) publish(now time.Time) {
	publication := must(e2ee.Restock(p.box(), p.Identity(), "here", true, now))
	p.published, p.taken = must(wire.Parse(publication.Body)), 0
	must(0, publication.Confirm(p.box(), now))
}

func (p *party) bundle() (*e2ee.Bundle, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken++
	result := p.published.Edit(wire.Set("one_time_prekey", p.published.Find(fmt.Sprint("/one_time_prekeys/", p.taken-1)).Raw()))
	issued := must(wire.ParseTime(p.published.Find("/prekey_bundle/proof/created").Text()))
	return e2ee.CheckBundle(must(wire.Parse(result)), p.Identity().Document, issued)
}

// another is a second process of the same identity.
func (p *party) another() *party {
	a := &Agent{Client: p.Client, home: p.home}
	p.t.Cleanup(a.Close)
	return &party{Agent: a, t: p.t, did: p.did, peer: p.peer}
}

func (p *party) restart() {
	p.box().Close()
	p.inbox = nil
}

// text is a message whose text is also its id.
func (p *party) text(text string) e2ee.Outgoing {
	return e2ee.Outgoing{
		Meta: e2ee.Meta{Profile: catalog.DirectE2EE, MessageID: text, Sender: p.did, Recipient: p.peer.did},
		Own:  must(e2ee.OwnKey(p.Identity())), Recipient: p.peer.Identity().Document, Repeatable: true,
		Plaintext: wire.NewObject(wire.SetText("application_content_type", "text/plain"), wire.SetText("text", "says "+text)),
	}
}

// seal returns the push for a text that no endpoint has seen.
func (p *party) seal(text string) []byte {
	o := p.text(text)
	return must(catalog.Build(catalog.Draft{
		Method: "direct.incoming", Profile: o.Profile, Sender: p.did, Target: p.peer.did, MessageID: text,
		Body: must(e2ee.Seal(p.box(), o, p.peer.bundle)), CreatedAt: testenv.VectorTime,
	}))
}

// send is seal for a message that the endpoint has accepted.
func (p *party) send(text string) []byte {
	push := p.seal(text)
	must(0, e2ee.Accepted(p.box(), new(must(wire.ParseEnvelope(push)))))
	return push
}

// receive returns what the inbox says of the last of some pushes: its text, or why it is held.
func (p *party) receive(pushes ...[]byte) string {
	must(0, p.box().Add(pushes...))
	must(0, p.JudgeStored(context.Background(), false))
	var result string
	for m, err := range p.box().List(inbox.Query{Unverified: true}) {
		if must(0, err); bytes.Equal(m.Frame, pushes[len(pushes)-1]) {
			result = m.Reason + must(wire.Parse(m.Readable())).Find("/params/body/text").Text()
		}
	}
	return result
}

func (p *party) opened() (texts []string) {
	for m, err := range p.box().List(inbox.Query{}) {
		texts = append(texts, strings.TrimPrefix(must(wire.Parse(must(m, err).Plaintext)).Get("text").Text(), "says "))
	}
	return texts
}

func (p *party) want(push []byte, parts ...string) {
	p.t.Helper()
	wantError(p.t, errors.New(p.receive(push)), parts...)
}

func establish(alice, bob *party) {
	bob.want(alice.send("init"), "says init")
	alice.want(bob.send("reply"), "says reply")
}

func at(push []byte, pointer string) string {
	return must(wire.Parse(push)).Find("/params/" + pointer).Text()
}

func replaced(push []byte, pointer, text string) []byte {
	return bytes.ReplaceAll(push, wire.Quote(at(push, pointer)), wire.Quote(text))
}

func damaged(push []byte) []byte {
	ciphertext := must(base64.RawURLEncoding.DecodeString(at(push, "body/ciphertext_b64u")))
	ciphertext[0] ^= 1
	return replaced(push, "body/ciphertext_b64u", base64.RawURLEncoding.EncodeToString(ciphertext))
}

// keyOf names the key and nonce of a push.
func keyOf(push []byte) string {
	return at(push, "body/session_id") + at(push, "body/ratchet_header/dh_pub_b64u") + at(push, "body/ratchet_header/n")
}

func TestReasonsThatAnInitDoesNotOpen(t *testing.T) {
	alice, bob := newParties(t)
	init := alice.send("a1")
	e := must(wire.ParseEnvelope(init))
	python := e.WithParams(wire.Set("body", e.Body.Edit(wire.SetText("recipient_static_key_agreement_id", bob.did+"#key-3"))))
	bob.want(python, "Python SDK", "4007")
	bob.want(damaged(init), "tag is wrong", "4009")
	bob.want(replaced(init, "body/recipient_bundle_id", "other"), `bundle "other" is unknown`, "4007")
	bob.want(replaced(init, "body/recipient_signed_prekey_id", "other"), "not that of its bundle", "4007")
	bob.want(replaced(init, "body/recipient_one_time_prekey_id", "other"), `prekey "other" is unknown`, "4007")
	bob.want(replaced(init, "body/suite", "ANP-DIRECT-E2EE-PQXDH-HYBRID-V1"), "suite", "4007")
	bob.want(replaced(init, "body/session_id", strings.Repeat("A", 22)), "does not follow", "4007")
	bob.want(replaced(init, "body/sender_ephemeral_pub_b64u", strings.Repeat("A", 43)), "not a usable", "4007")
	bob.want(replaced(init, "body/sender_static_key_agreement_id", alice.did+"#key-1"), "keyAgreement", "4004")
	bob.want(bytes.ReplaceAll(init, []byte(alice.did), []byte("did:wba:nobody.test")), "could not get its sender's DID document")
	bob.want(init, "says a1")
	bob.want(replaced(init, "meta/message_id", "again"), "under another message id", "4008")

	bob.taken-- // the service hands the key out again
	bob.want(alice.send("a2"), "is spent", "4007")
	bob.taken = e2ee.Stock
	without := alice.send("a3")
	bob.want(without, "says a3")
	bob.want(replaced(without, "meta/message_id", "again"), "4008")

	bob.edit("UPDATE bundles SET expires = ?", time.Now().Add(-time.Second).UnixMilli())
	bob.want(alice.send("late"), "expired at", "4002")
}

func TestForgeryHarmsNoSession(t *testing.T) {
	alice, bob := newParties(t)
	establish(alice, bob)
	first, second := alice.send("a1"), alice.send("a2")
	bob.want(damaged(second), "4009")
	bob.want(second, "says a2")
	bob.want(damaged(first), "4009") // its key is among the skipped ones
	bob.want(replaced(first, "meta/sender_did", bob.did), "another sender", "4012")
	bob.want(first, "says a1")
	bob.want(replaced(first, "meta/message_id", "a3"), "is spent", "4009")
}

func TestEarlyMessagesOpenLater(t *testing.T) {
	alice, bob := newParties(t)
	bob.receive(alice.send("init"))
	first, second := bob.send("b1"), bob.send("b2")
	alice.want(second, "overtaken the first reply", "it is kept")
	alice.restart()
	alice.receive(first)
	if got := alice.opened(); !slices.Equal(got, []string{"b2", "b1"}) {
		t.Fatalf("alice has %q", got)
	}

	near := alice.send("near")
	for i := range e2ee.MaxSkip {
		alice.seal(fmt.Sprint("lost", i))
	}
	bob.want(alice.send("far"), "gap of 1001", "4010", "it is kept")
	if bob.receive(near); !slices.Contains(bob.opened(), "far") {
		t.Errorf("bob has %q", bob.opened())
	}

	must(bob.box().DeleteSessions(alice.did))
	bob.want(alice.send("after"), "is unknown here", "4005")
	if !must(bob.Encrypts(textTo(alice.did, "x"))) {
		t.Error("a reset has led back to plaintext")
	}
}

func (p *party) edit(statement string, value int64) {
	p.restart()
	db := must(sql.Open("sqlite", filepath.Join(p.home.Inbox(p.did), "inbox.db")))
	defer db.Close()
	must(db.Exec(statement, value))
}

// age makes what is stored older than the wait for a first reply.
func (p *party) age() {
	p.edit("UPDATE messages SET stored = stored - ?", e2ee.FirstReplyTimeout.Milliseconds()+1)
	must(0, p.JudgeStored(context.Background(), false))
}

func TestFirstReplyThatNeverLeftIsNotWaitedFor(t *testing.T) {
	alice, bob := newParties(t)
	bob.receive(alice.send("init"))
	dry := bob.seal("dry")
	alice.want(bob.send("real"), "says real")
	alice.want(dry, "says dry")
	if !bytes.Equal(bob.seal("dry"), dry) {
		t.Error("the same message under the same id was encrypted again")
	}
}

func TestSignedCiphertextOpensWithAWarning(t *testing.T) {
	alice, bob := newParties(t)
	e := must(wire.ParseEnvelope(alice.send("a1")))
	push := e.WithParams(wire.Set("auth", []byte(`{"scheme":"anp-rfc9421-origin-proof-v1"}`)))
	var report inspect.Report
	if readEncrypted(push, &report).err != nil || len(report.Findings) != 1 || report.Findings[0].Severity != inspect.Warning {
		t.Errorf("the findings are %+v", report.Findings)
	}
	bob.want(push, "says a1")
}

func TestOldSecretsLeaveTheFiles(t *testing.T) {
	alice, bob := newParties(t)
	var secrets [][]byte
	must(0, bob.box().Update(func(tx *inbox.Tx) error {
		secrets = append(secrets, must(tx.OneTimePrekey(bob.published.Find("/one_time_prekeys/0/key_id").Text())).Secret)
		return nil
	}))
	establish(alice, bob)
	for i := range 40 {
		for _, s := range must(e2ee.Sessions(bob.box(), "")) {
			for _, secret := range [][]byte{s.Root, s.SendChain, s.ReceiveChain, s.Ratchet} {
				secrets = append(secrets, base64.StdEncoding.AppendEncode(nil, secret))
			}
		}
		for j := range i % 7 * 10 { // the state grows, and moves between pages
			alice.seal(fmt.Sprint("lost", i, "-", j))
		}
		bob.receive(alice.send(fmt.Sprint("a", i)))
		alice.receive(bob.send(fmt.Sprint("b", i)))
	}
	must(bob.box().DeleteSessions(alice.did))
	for _, path := range must(filepath.Glob(filepath.Join(bob.home.Inbox(bob.did), "*"))) {
		if strings.HasSuffix(path, "-shm") {
			continue // reading it would release SQLite's locks
		}
		content := must(os.ReadFile(path))
		if i := slices.IndexFunc(secrets, func(secret []byte) bool { return bytes.Contains(content, secret) }); i >= 0 {
			t.Errorf("%s still has secret %d", filepath.Base(path), i)
		}
	}
}

func TestErasedKeysLeaveTheFiles(t *testing.T) {
	alice, bob := newParties(t)
	establish(alice, bob)
	static := must(e2ee.OwnKey(bob.Identity())).Key.Bytes()
	root := base64.StdEncoding.AppendEncode(nil, must(e2ee.Sessions(bob.box(), ""))[0].Root)
	stored := func(secret []byte) bool {
		files := must(filepath.Glob(filepath.Join(bob.home.Inbox(bob.did), "inbox.db*")))
		return slices.ContainsFunc(files, func(file string) bool { return bytes.Contains(must(os.ReadFile(file)), secret) })
	}
	if !stored(static) || !stored(root) {
		t.Fatal("the keys are not where this test looks")
	}
	must(0, bob.box().EraseKeys())
	if stored(static) || stored(root) || !slices.Equal(bob.opened(), []string{"init"}) {
		t.Errorf("static key kept: %v, root key kept: %v, messages: %q", stored(static), stored(root), bob.opened())
	}
}

func TestSimultaneousProcessesUseNoKeyTwice(t *testing.T) {
	alice, bob := newParties(t)
	establish(alice, bob)
	const processes, each = 4, 15
	pushes := make([][]byte, processes*each)
	var group sync.WaitGroup
	for i := range processes {
		sender, listener := alice.another(), alice.another()
		incoming := bob.send(fmt.Sprint("b", i))
		group.Go(func() { listener.receive(incoming, incoming) })
		group.Go(func() {
			for j := i * each; j < (i+1)*each; j++ {
				pushes[j] = sender.send(fmt.Sprint("a", j))
			}
		})
	}
	group.Wait()
	used := map[string]bool{}
	for _, push := range pushes {
		if used[keyOf(push)] = true; isInit(push) {
			t.Error("another process was taken for a restore")
		}
	}
	bob.receive(pushes...)
	if len(used) != len(pushes) || len(bob.opened()) != len(pushes)+1 || len(alice.opened()) != processes+1 {
		t.Errorf("%d keys for %d messages; bob has %q, and alice %q", len(used), len(pushes), bob.opened(), alice.opened())
	}
}

// crashWhileJudging does all the work of opening what is new, and then ends before the commit.
func (p *party) crashWhileJudging() {
	ctx := context.Background()
	j := p.newJudge(ctx, p.box(), time.Second)
	batch, r := must(p.box().Oldest(inbox.New)), j.lookups.forBatch(time.Second, nil)
	reports := j.verify(ctx, r, batch)
	_ = p.box().Update(func(tx *inbox.Tx) error {
		for i := range batch {
			must(j.judgeOne(tx, &batch[i], &reports[i], r))
		}
		return errors.New("crash")
	})
	p.restart()
}

func TestEachDeliveredMessageOpensOnce(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			alice, bob := newParties(t)
			inTransit, delivered, used := map[*party][][]byte{}, map[*party][]string{}, map[string]string{}
			for step := range 150 {
				p, id := []*party{alice, bob}[random.IntN(2)], fmt.Sprint("m", step)
				switch action := random.IntN(12); {
				case action < 5:
					push := []func(string) []byte{p.seal, p.send, p.send}[random.IntN(3)](id)
					if other, ok := used[keyOf(push)]; ok {
						t.Fatalf("%s has the key of %s", id, other)
					}
					if used[keyOf(push)] = id; action > 0 { // otherwise it is lost
						inTransit[p.peer] = append(inTransit[p.peer], push)
					}
				case action == 5:
					p.crashWhileJudging()
				case len(inTransit[p]) > 0:
					i := random.IntN(len(inTransit[p]))
					push := inTransit[p][i]
					if action == 6 {
						p.receive(damaged(push))
						continue
					} else if action > 7 { // otherwise it comes again
						inTransit[p] = slices.Delete(inTransit[p], i, i+1)
					}
					if delivered[p] = append(delivered[p], at(push, "meta/message_id")); action%2 == 0 {
						must(0, p.box().Add(push))
					} else {
						p.receive(push)
					}
				}
			}
			for _, p := range []*party{alice, bob} {
				p.age()
				got, want := slices.Sorted(slices.Values(p.opened())), slices.Compact(slices.Sorted(slices.Values(delivered[p])))
				if !slices.Equal(got, want) || len(want) < 5 {
					t.Errorf("opened %q of %q", got, want)
				}
			}
		})
	}
}

func TestPrekeysAreRefilledAndRotated(t *testing.T) {
	alice, bob := newParties(t)
	restock := func(days int) *e2ee.Publication {
		now := time.Now().AddDate(0, 0, days)
		p := must(e2ee.Restock(bob.box(), bob.Identity(), "here", false, now))
		if p != nil {
			must(0, p.Confirm(bob.box(), now))
		}
		return p
	}
	first, waiting := bob.published.Find("/prekey_bundle/bundle_id").Text(), alice.send("waiting")
	for i := range e2ee.Stock / 2 {
		if restock(0) != nil {
			t.Fatalf("published again after %d inits", i)
		}
		bob.receive(alice.send(fmt.Sprint("a", i)))
	}
	if p := restock(0); p.OneTime != e2ee.Stock/2 || p.BundleID != first {
		t.Errorf("the refill is %+v", p)
	}
	bob.taken = e2ee.Stock // somebody has drained the service
	bob.receive(alice.send("without"))
	if p := restock(0); p.OneTime != e2ee.Stock {
		t.Errorf("the refill has %d keys", p.OneTime)
	}
	if p := restock(8); p.OneTime != 0 || p.BundleID == first {
		t.Errorf("the rotation is %+v", p)
	}
	bob.want(waiting, "says waiting")
	restock(98)
	bob.want(alice.send("erased"), "4002")
}

func TestGoSDKMessagesPassLint(t *testing.T) {
	conversation := must(wire.Parse(testenv.Read(t, testenv.Vectors(t, "direct-e2ee/v1-opk.json"))))
	for step := range conversation.Get("steps").Children() {
		if params := step.Find("/request/params"); params.Exists() {
			var report inspect.Report
			err := readEncrypted(wire.NewRequest(nil, "direct.incoming", params.Raw()), &report).err
			if err != nil || len(report.Findings) > 0 {
				t.Errorf("%s: %v, %+v", step.Pointer(), err, report.Findings)
			}
		}
	}
}

func TestUnreadableInboxSendsNoPlaintext(t *testing.T) {
	identity := newIdentity("alice")
	a := &Agent{Client: client.New(client.Config{Identity: identity, Transport: must(transport.New(transport.Config{}))})}
	a.home = home.Dir(t.TempDir())
	must(0, os.MkdirAll(a.home.Inbox(identity.DID), 0o700))
	must(0, os.WriteFile(filepath.Join(a.home.Inbox(identity.DID), "inbox.db"), bytes.Repeat([]byte("damaged"), 100), 0o600))
	_, err := a.Encrypts(textTo(someone, "x"))
	wantError(t, err, "--plain")
}
