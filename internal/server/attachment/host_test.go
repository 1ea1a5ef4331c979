package attachment_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/dev/servertest"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/server/attachment"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// world is an endpoint whose clock can be put forward. It takes 100 bytes an object, and 150 in all.
type world struct {
	*servertest.Endpoint
	t                 *testing.T
	ahead             atomic.Int64
	alice, bob, carol *keys.Identity
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t}
	w.Endpoint = servertest.Start(t, func(c *server.Config) {
		c.Now, c.Objects = w.now, attachment.Limits{ObjectBytes: 100, TotalBytes: 150}
	})
	w.alice, w.bob, w.carol = w.NewIdentity("alice"), w.NewIdentity("bob"), w.NewIdentity("carol")
	return w
}

func (w *world) now() time.Time { return time.Now().Add(time.Duration(w.ahead.Load())) }

type answer struct {
	wire.Envelope
	status int
	body   string
}

func (w *world) do(r *http.Request) answer {
	response := must(w.Client.Do(r)) //nolint:bodyclose // closed below; the linter loses it in must
	defer response.Body.Close()
	body := must(io.ReadAll(response.Body))
	e, _ := wire.ParseEnvelope(body)
	return answer{e, response.StatusCode, string(body)}
}

// want checks the error code, of which 0 is none.
func (w *world) want(code int, a answer) wire.Value {
	w.t.Helper()
	if got, _ := a.Error.Get("code").Int(); int(got) != code {
		w.t.Fatalf("want the code %d, got HTTP %d %s", code, a.status, a.body)
	}
	return a.Result
}

func (w *world) wantStatus(status, code int, a answer) {
	w.t.Helper()
	if w.want(code, a); a.status != status {
		w.t.Fatalf("want HTTP %d, got %d %s", status, a.status, a.body)
	}
}

// post signs the hop as caller, which may be nil, and the message too if its method needs that.
func (w *world) post(caller *keys.Identity, d catalog.Draft) answer {
	if d.Target == "" {
		d.Target = w.ServiceDID
	}
	envelope, params := must(catalog.Build(d)), sign.Params{Created: w.now()}
	if caller != nil {
		params.KeyID = caller.KeyID
	}
	if d.Row().Proof == catalog.ProofRequired {
		envelope = must(sign.Request(envelope, caller.Key, params))
	}
	r := must(http.NewRequest(http.MethodPost, w.URL, strings.NewReader(string(envelope))))
	if caller != nil {
		must(sign.HTTPRequestAs(r, r.URL, envelope, caller.Key, params))
	}
	return w.do(r)
}

func (w *world) call(caller *keys.Identity, method, target, format string, args ...any) answer {
	return w.post(caller, catalog.Draft{Method: method, Sender: caller.DID, Target: target, Body: fmt.Appendf(nil, format, args...)})
}

const slotBody = `{"attachment_id":"a","intended_message_security_profile":"transport-protected","object_encryption_mode":"none"%s}`

func (w *world) slot(more string) wire.Value {
	w.t.Helper()
	return w.want(0, w.call(w.alice, "attachment.create_slot", "", slotBody, more))
}

func (w *world) put(slot wire.Value, content string) answer {
	return w.do(must(http.NewRequest(http.MethodPut, slot.Get("upload_uri").Text(), strings.NewReader(content))))
}

func described(content string) string {
	sum := sha256.Sum256([]byte(content))
	return fmt.Sprintf(`"size":"%d","digest":{"alg":"sha-256","value_b64u":%q}`, len(content), base64.RawURLEncoding.EncodeToString(sum[:]))
}

func (w *world) commit(caller *keys.Identity, slot wire.Value, content string) answer {
	return w.call(caller, "attachment.commit_object", "", `{"attachment_id":"a","slot_id":%s,"commit_token":%s,%s,"object_encryption_mode":"none"}`,
		slot.Get("slot_id").Raw(), slot.Get("commit_token").Raw(), described(content))
}

func (w *world) abort(slot wire.Value) answer {
	return w.call(w.alice, "attachment.abort_object", "", `{"attachment_id":"a","slot_id":%s}`, slot.Get("slot_id").Raw())
}

func (w *world) object(content string) wire.Value {
	w.t.Helper()
	slot := w.slot("")
	w.wantStatus(http.StatusNoContent, 0, w.put(slot, content))
	w.want(0, w.commit(w.alice, slot, content))
	return slot
}

func (w *world) send(from *keys.Identity, method, to, id string, slot wire.Value) answer {
	return w.post(from, catalog.Draft{Method: method, Sender: from.DID, Target: to, MessageID: id, Body: fmt.Appendf(nil,
		`{"payload":{"attachments":[{"attachment_id":"a","mime_type":"text/plain",%s,"access_info":{"object_uri":%s},"encryption_info":{"mode":"none"}}]}}`,
		described(""), slot.Get("object_uri").Raw())})
}

// ticket takes the members that name the message's recipient or group, and any others.
func (w *world) ticket(caller *keys.Identity, id string, slot wire.Value, more string) answer {
	return w.call(caller, "attachment.get_download_ticket", "",
		`{"attachment_id":"a","object_uri":%s,"requester_did":%q,"message_id":%q,"message_security_profile":"transport-protected",%s}`,
		slot.Get("object_uri").Raw(), caller.DID, id, more)
}

func (w *world) get(slot, ticket wire.Value) answer {
	r := must(http.NewRequest(http.MethodGet, slot.Get("object_uri").Text(), nil))
	r.Header.Set("Authorization", "Bearer "+ticket.Get("download_ticket_b64u").Text())
	return w.do(r)
}

func (w *world) files() []string { return must(filepath.Glob(filepath.Join(w.Home, "objects", "*"))) }

// awaitFiles waits, since the endpoint cleans up in the background.
func (w *world) awaitFiles(count int) {
	w.t.Helper()
	for deadline := time.Now().Add(time.Minute); len(w.files()) != count; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("the folder has %v, want %d files", w.files(), count)
		}
	}
}

func TestTheCallerMustBeTheSender(t *testing.T) {
	w := newWorld(t)
	d := catalog.Draft{Method: "attachment.create_slot", Sender: w.alice.DID, OperationID: "1", Body: fmt.Appendf(nil, slotBody, "")}
	w.wantStatus(http.StatusUnauthorized, 1005, w.post(nil, d))
	w.want(1006, w.post(w.bob, d))
	first := w.want(0, w.post(w.alice, d))
	if again := w.want(0, w.post(w.alice, d)); string(again.Raw()) != string(first.Raw()) {
		t.Errorf("a retry got %s after %s", again.Raw(), first.Raw())
	}
	d.Body = fmt.Appendf(nil, slotBody, `,"expected_size":"1"`)
	w.want(1008, w.post(w.alice, d))
}

func TestASlotsStates(t *testing.T) {
	w := newWorld(t)
	slot := w.slot(`,"expected_size":"5"`)
	w.want(6012, w.commit(w.alice, slot, "hello"))
	w.wantStatus(http.StatusNotFound, 6000, w.do(must(http.NewRequest(http.MethodPut, slot.Get("object_uri").Text(), nil))))
	w.put(slot, "hi")
	w.want(6010, w.commit(w.alice, slot, "hi"))
	w.put(slot, "hello")
	w.want(6010, w.commit(w.alice, slot, "HELLO"))
	w.want(6000, w.commit(w.bob, slot, "hello"))
	w.want(6002, w.commit(w.alice, must(wire.Parse(slot.Edit(wire.SetText("commit_token", "x")))), "hello"))
	w.Restart()
	first := w.want(0, w.commit(w.alice, slot, "hello"))
	w.ahead.Store(int64(time.Hour))
	if again := w.want(0, w.commit(w.alice, slot, "hello")); string(again.Raw()) != string(first.Raw()) {
		t.Errorf("a second commit got %s after %s", again.Raw(), first.Raw())
	}
	w.want(6012, w.put(slot, "other"))
	w.want(6012, w.abort(slot))

	aborted := w.slot("")
	w.put(aborted, "hello")
	w.want(0, w.abort(aborted))
	w.want(0, w.abort(aborted))
	w.want(6012, w.put(aborted, "hello"))
	w.want(6012, w.commit(w.alice, aborted, "hello"))
	if files := w.files(); len(files) != 1 || string(must(os.ReadFile(files[0]))) != "hello" {
		t.Errorf("the folder has %v", files)
	}
}

func TestExpiredSlotsAndWhatACrashLeftAreRemoved(t *testing.T) {
	w := newWorld(t)
	kept, slot := w.object("kept"), w.slot("")
	w.put(slot, "hello")
	for _, suffix := range []string{".X.part", ".X"} {
		must(0, os.WriteFile(filepath.Join(w.Home, "objects", kept.Get("slot_id").Text()+suffix), nil, 0o600))
	}
	w.ahead.Store(int64(16 * time.Minute))
	w.wantStatus(http.StatusGone, 6001, w.put(slot, "hello"))
	w.Restart()
	w.awaitFiles(1)
	w.want(6001, w.commit(w.alice, slot, "hello"))
	w.want(6001, w.abort(slot))
	if content := must(os.ReadFile(w.files()[0])); string(content) != "kept" {
		t.Errorf("%q is left", content)
	}
	w.ahead.Store(int64(25 * time.Hour))
	w.Restart()
	for w.put(slot, "").status == http.StatusGone { // until the slot itself is removed
		time.Sleep(5 * time.Millisecond)
	}
	w.want(6000, w.abort(slot))
}

func TestABrokenUploadLeavesNothing(t *testing.T) {
	w := newWorld(t)
	slot := w.slot("")
	body, feed := io.Pipe()
	go func() {
		_, _ = feed.Write([]byte("half"))
		w.awaitFiles(1)
		feed.CloseWithError(io.ErrClosedPipe)
	}()
	if response, err := w.Client.Do(must(http.NewRequest(http.MethodPut, slot.Get("upload_uri").Text(), body))); err == nil {
		response.Body.Close()
		t.Fatal("the upload was answered")
	}
	w.Await(server.Failed, 1)
	w.awaitFiles(0)
	w.want(6012, w.commit(w.alice, slot, "half"))
}

func TestLimits(t *testing.T) {
	w := newWorld(t)
	full := strings.Repeat("x", 100)
	for _, size := range []string{"101", "99999999999999999999999"} {
		w.want(6003, w.call(w.alice, "attachment.create_slot", "", slotBody, `,"expected_size":"`+size+`"`))
	}
	slot := w.slot("")
	w.wantStatus(http.StatusRequestEntityTooLarge, 6003, w.put(slot, full+"x"))
	unknownLength := io.MultiReader(strings.NewReader(full + "x"))
	w.want(6003, w.do(must(http.NewRequest(http.MethodPut, slot.Get("upload_uri").Text(), unknownLength))))
	w.object(full)
	w.Restart()
	w.want(6003, w.call(w.alice, "attachment.create_slot", "", slotBody, `,"expected_size":"51"`))
	w.want(6003, w.put(slot, full[:51]))
	w.object(full[:50])
	for _, file := range w.files() {
		must(0, os.Remove(file))
	}
	w.object(full)
}

func TestOnlyAMessageGrantsAndOnlyTheSendersOwnObjects(t *testing.T) {
	w := newWorld(t)
	object, other, open := w.object("hello"), w.object("other"), w.slot("")
	w.put(open, "open")
	toBob := fmt.Sprintf(`"message_target_did":%q`, w.bob.DID)
	w.want(6005, w.ticket(w.bob, "m", object, toBob))
	w.want(6012, w.send(w.alice, "direct.send", w.bob.DID, "m", open))
	w.want(6012, w.send(w.carol, "direct.send", w.bob.DID, "m", object))
	w.want(1007, w.send(w.alice, "direct.send", w.bob.DID+"x", "m", object))
	w.want(6005, w.ticket(w.bob, "m", object, toBob))
	w.want(0, w.send(w.alice, "direct.send", w.bob.DID, "m", object))

	w.want(6005, w.ticket(w.bob, "another", object, toBob))
	w.want(6005, w.ticket(w.bob, "m", other, toBob))
	w.want(6006, w.ticket(w.carol, "m", object, toBob))
	w.want(6005, w.ticket(w.carol, "m", object, fmt.Sprintf(`"message_target_did":%q`, w.carol.DID)))
	ticket := w.want(0, w.ticket(w.bob, "m", object, toBob+`,"sender_did":"did:web:x"`))
	once := w.want(0, w.ticket(w.alice, "m", object, toBob+`,"one_time":true`))
	w.wantStatus(http.StatusForbidden, 6008, w.get(other, ticket))
	for _, good := range []wire.Value{ticket, ticket, once} {
		if a := w.get(object, good); a.body != "hello" {
			t.Errorf("got HTTP %d %s", a.status, a.body)
		}
	}
	w.wantStatus(http.StatusUnauthorized, 6007, w.get(object, once))
	inQuery := object.Get("object_uri").Text() + "?ticket=" + ticket.Get("download_ticket_b64u").Text()
	w.want(6007, w.do(must(http.NewRequest(http.MethodGet, inQuery, nil))))
	w.ahead.Store(int64(5 * time.Minute))
	w.wantStatus(http.StatusUnauthorized, 6009, w.get(object, ticket))
}

func TestAGroupsGrantFollowsItsMembers(t *testing.T) {
	w := newWorld(t)
	template := must(wire.ParseEnvelope(must(catalog.Template(catalog.Draft{Method: "group.create", Sender: w.alice.DID, Target: w.ServiceDID}))))
	group := w.want(0, w.call(w.alice, "group.create", "", "%s", template.Body.Raw())).Get("group_did").Text()
	object, inGroup := w.object("hello"), fmt.Sprintf(`"group_did":%q`, group)
	w.want(0, w.send(w.alice, "group.send", group, "m", object))
	w.want(6006, w.ticket(w.bob, "m", object, inGroup))
	w.want(0, w.call(w.alice, "group.add", group, `{"member_did":%q}`, w.bob.DID))
	w.want(0, w.ticket(w.bob, "m", object, inGroup))
	w.want(6012, w.send(w.bob, "group.send", group, "n", object))
	w.want(0, w.call(w.alice, "group.remove", group, `{"member_did":%q}`, w.bob.DID))
	w.want(6006, w.ticket(w.bob, "m", object, inGroup))
}

func TestAnEncryptedMessageGrantsWhatWasCommittedForItsRecipient(t *testing.T) {
	w := newWorld(t)
	commit := func() wire.Value {
		slot := w.want(0, w.call(w.alice, "attachment.create_slot", "", `{"attachment_id":"a","object_encryption_mode":"none",`+
			`"intended_message_security_profile":"direct-e2ee","intended_target":{"kind":"agent","did":%q}}`, w.bob.DID))
		w.put(slot, "hello")
		w.want(0, w.commit(w.alice, slot, "hello"))
		return slot
	}
	send := func(to *keys.Identity, id string) {
		d := catalog.Draft{Method: "direct.send", Profile: catalog.DirectE2EE, Sender: w.alice.DID, Target: to.DID, MessageID: id}
		d.Body = must(wire.ParseEnvelope(must(catalog.Template(d)))).Body.Raw()
		w.want(0, w.post(w.alice, d))
	}
	ticket := func(caller *keys.Identity, id string, slot wire.Value) answer {
		return w.call(caller, "attachment.get_download_ticket", "", `{"attachment_id":"a","object_uri":%s,"requester_did":%[2]q,`+
			`"message_target_did":%[2]q,"message_id":%q,"message_security_profile":"direct-e2ee"}`, slot.Get("object_uri").Raw(), caller.DID, id)
	}
	object, plain := commit(), w.object("plain")
	w.want(6005, ticket(w.bob, "m", object))
	send(w.bob, "m")
	send(w.carol, "m")
	w.want(0, ticket(w.bob, "m", object))
	w.want(6005, ticket(w.carol, "m", object))
	w.want(6005, ticket(w.bob, "m", plain))
	w.want(6005, ticket(w.bob, "m", commit()))
	w.ahead.Store(int64(25 * time.Hour))
	send(w.bob, "late")
	w.want(6005, ticket(w.bob, "late", object))
}
