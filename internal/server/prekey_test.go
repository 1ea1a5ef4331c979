package server_test

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// keyService is a world in which carol has an X25519 key.
type keyService struct {
	*world
	carol *keys.Identity
}

func newKeyService(t *testing.T) *keyService {
	w := newWorld(t)
	carol := must(keys.NewIdentity(keys.Spec{Name: "carol", Domain: w.Host, KeyAgreement: true}))
	must(0, w.Store.Add(carol))
	return &keyService{w, carol}
}

func (w *keyService) bundle(id string, lifetime time.Duration) []byte {
	signed := e2ee.Prekey{ID: "spk", Key: e2ee.NewKey().PublicKey()}
	return must(e2ee.SignBundle(w.carol, id, w.carol.DID+"#key-3", signed, w.now(), w.now().Add(lifetime)))
}

func prekeys(count int) []byte {
	var list []string
	for i := range count {
		list = append(list, fmt.Sprintf(`{"key_id":"k%d","public_key_b64u":"%042dA"}`, i, i))
	}
	return []byte("[" + strings.Join(list, ",") + "]")
}

func (w *keyService) build(who *keys.Identity, method, operation string, body ...wire.Member) []byte {
	return must(catalog.Build(catalog.Draft{
		Method: "direct.e2ee." + method, Sender: who.DID, Target: w.ServiceDID, OperationID: operation, Body: wire.NewObject(body...),
	}))
}

func (w *keyService) as(who *keys.Identity, code int, request []byte) wire.Value {
	w.t.Helper()
	a := w.do(w.signedPost(who, request, ""))
	if a.Error.Code != code || (code == 0) != (a.Result != nil) {
		w.t.Errorf("want code %d, got HTTP %d %.2000s", code, a.status, a.raw)
	}
	return must(wire.Parse(a.raw))
}

func (w *keyService) publish(code int, bundle, oneTime []byte) {
	w.t.Helper()
	w.as(w.carol, code, w.build(w.carol, "publish_prekey_bundle", "", wire.Set("prekey_bundle", bundle), wire.Set("one_time_prekeys", oneTime)))
}

func (w *keyService) get(operation string, more ...wire.Member) []byte {
	return w.build(w.alice, "get_prekey_bundle", operation, append(more, wire.SetText("target_did", w.carol.DID))...)
}

// init starts a session from alice to carol with the one-time prekey k0.
func (w *keyService) init(id string) []byte {
	m := e2ee.Message{SessionID: strings.Repeat("A", 22), Suite: e2ee.Suite, Ciphertext: make([]byte, 20), Init: &e2ee.Init{
		StaticKeyID: w.alice.DID + "#key-3", BundleID: "b1", SignedPrekeyID: "spk", OneTimePrekeyID: "k0", Ephemeral: make([]byte, 32),
	}}
	return must(catalog.Build(catalog.Draft{
		Method: "direct.send", Profile: catalog.DirectE2EE, Sender: w.alice.DID, Target: w.carol.DID, MessageID: id, Body: m.Body(),
	}))
}

func prekeyIn(response wire.Value) string {
	return response.Find("/result/one_time_prekey/key_id").Text()
}

func TestNoOneTimePrekeyIsHandedOutTwice(t *testing.T) {
	t.Parallel()
	w := newKeyService(t)
	bundle := w.bundle("b1", 24*time.Hour)
	w.publish(0, bundle, prekeys(40))
	got := make([]string, 60)
	for round := range 6 {
		w.advance(time.Hour)
		var callers sync.WaitGroup
		for i := round * 10; i < (round+1)*10; i++ {
			callers.Go(func() { got[i] = prekeyIn(w.as(w.alice, 0, w.get(fmt.Sprint("op", i)))) })
		}
		callers.Wait()
		w.Restart()
		w.publish(0, bundle, prekeys(40)) // as the Go SDK does
		w.publish(0, bundle, bytes.ReplaceAll(prekeys(40), []byte(`:"k`), []byte(`:"renamed`)))
	}
	counts := map[string]int{}
	for _, id := range got {
		counts[id]++
	}
	if len(counts) != 41 || counts[""] != 20 {
		t.Errorf("handed out %q", got)
	}
	if again := prekeyIn(w.as(w.alice, 0, w.get("op7"))); again != got[7] {
		t.Errorf("a retry gets %q, and the first call got %q", again, got[7])
	}
	refusal := w.as(w.alice, 4003, w.get("", wire.Set("require_opk", []byte("true"))))
	if !strings.Contains(refusal.Find("/error/message").Text(), "anp.direct.e2ee.opk_unavailable") {
		t.Errorf("the Go SDK would not recognise %s", refusal.Raw())
	}
}

func TestNewBundleReplacesThePrekeysThatItDoesNotList(t *testing.T) {
	t.Parallel()
	w := newKeyService(t)
	w.publish(0, w.bundle("b1", time.Hour), prekeys(4))
	w.publish(0, w.bundle("rotated", time.Hour), nil)
	w.publish(0, w.bundle("restored", time.Hour), prekeys(2))
	for _, want := range []string{"k0", "k1", ""} {
		if got := prekeyIn(w.as(w.alice, 0, w.get(""))); got != want {
			t.Errorf("handed out %q, want %q", got, want)
		}
	}
}

func TestOneCallerCannotDrainThePrekeys(t *testing.T) {
	t.Parallel()
	w := newKeyService(t)
	w.publish(0, w.bundle("b1", 24*time.Hour), prekeys(40))
	want := func(who *keys.Identity, id string) {
		t.Helper()
		response := w.as(who, 0, w.build(who, "get_prekey_bundle", "", wire.SetText("target_did", w.carol.DID)))
		if got := prekeyIn(response); got != id {
			t.Errorf("%s got %q, want %q", who.Name, got, id)
		}
	}
	for i := range 10 {
		want(w.alice, fmt.Sprint("k", i))
	}
	w.Restart()
	want(w.alice, "")
	w.as(w.alice, 4003, w.get("", wire.Set("require_opk", []byte("true"))))
	want(w.bob, "k10")
	w.as(w.alice, 0, w.init("uses-k0"))
	want(w.alice, "k11")
	want(w.alice, "")
	w.advance(time.Hour)
	want(w.alice, "k12")
}

func TestKeyServiceRefusals(t *testing.T) {
	t.Parallel()
	w := newKeyService(t)
	w.as(w.alice, 4000, w.get(""))
	long := w.bundle("long", 2*time.Hour)
	w.publish(4001, bytes.Replace(long, []byte(`"spk"`), []byte(`"other"`), 1), nil)
	w.publish(4002, w.bundle("old", -time.Hour), nil)
	w.publish(4001, long, []byte(`[{"key_id":"short","public_key_b64u":"AAAA"}]`))
	w.as(w.alice, 4001, w.build(w.alice, "publish_prekey_bundle", "", wire.Set("prekey_bundle", long)))
	w.as(w.alice, 1006, w.build(w.carol, "publish_prekey_bundle", "", wire.Set("prekey_bundle", long)))
	w.publish(0, long, prekeys(1))
	w.publish(4001, w.bundle("long", time.Hour), nil)
	w.publish(0, w.bundle("short", time.Hour), nil)
	w.expect(1005, w.get(""))
	w.as(w.bob, 1006, w.get(""))
	for _, want := range []string{"short", "long"} {
		if got := w.as(w.alice, 0, w.get("")).Find("/result/prekey_bundle/bundle_id"); !got.Is(want) {
			t.Errorf("got the bundle %s, want %s", got.Raw(), want)
		}
		w.advance(time.Hour + time.Minute)
	}
	w.as(w.alice, 4002, w.get(""))
}

func TestInitIsDeliveredOnceAndSpendsItsPrekey(t *testing.T) {
	t.Parallel()
	w := newKeyService(t)
	w.publish(0, w.bundle("b1", time.Hour), prekeys(2))
	w.expect(1005, w.init("a1"))
	w.as(w.bob, 1006, w.init("a1"))
	python := bytes.Replace(w.init("a1"), []byte(`"suite"`), []byte(`"recipient_static_key_agreement_id":"did:web:b.test#k","suite"`), 1)
	if refusal := w.as(w.alice, 4007, python); !strings.Contains(refusal.Find("/error/message").Text(), "Python SDK") {
		t.Errorf("got %s", refusal.Raw())
	}
	w.as(w.alice, 0, w.init("a1"))
	w.as(w.alice, 0, w.init("a1"))
	w.as(w.alice, 4008, w.init("a2"))
	if got := prekeyIn(w.as(w.alice, 0, w.get(""))); got != "k1" {
		t.Errorf("handed out %q", got)
	}
	w.bob = w.carol
	w.expectMail("a1")
}

func TestRequestsOfTheGoSDKAreAccepted(t *testing.T) {
	t.Parallel()
	read := func(name string) wire.Value {
		return must(wire.Parse(testenv.Read(t, testenv.Vectors(t, "direct-e2ee/"+name))))
	}
	for _, name := range []string{"v1-opk.json", "v1-no-opk.json"} {
		w, conversation, callers := newKeyService(t), read(name), map[string]*keys.Identity{}
		w.advance(time.Until(must(wire.ParseTime(conversation.Get("now").Text()))))
		for _, who := range []string{"alice", "bob"} {
			v := read("identities.json").Get(who)
			key := must(keys.ParsePrivateKeys([]byte(v.Find("/keys/key-1/private_key_pem").Text())))
			identity := must(keys.ImportIdentity("sdk-"+who, must(keys.ParseDocument(v.Get("did_document").Raw())), key...))
			must(0, w.Store.Add(identity))
			callers[identity.DID] = identity
		}
		call := func(request wire.Value, code int64) wire.Value {
			text := bytes.Replace(request.Raw(), []byte(`"did:wba:localhost%3A7443"`), wire.Quote(w.ServiceDID), 1)
			return w.as(callers[request.Find("/params/meta/sender_did").Text()], int(code), text)
		}
		for exchange := range conversation.Get("key_service").Children() {
			code, _ := exchange.Find("/response/error/code").Int()
			if got := call(exchange.Get("request"), code); prekeyIn(got) != prekeyIn(exchange.Get("response")) {
				t.Errorf("%s: got %s", name, got.Raw())
			}
		}
		for step := range conversation.Get("steps").Children() {
			if step.Get("op").Is("send") {
				call(step.Get("request"), 0)
			}
		}
	}
}
