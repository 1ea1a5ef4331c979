package server_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/dev/servertest"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// world is an endpoint with two identities, and a clock that a test can move.
type world struct {
	*servertest.Endpoint
	t          testing.TB
	alice, bob *keys.Identity
	ahead      *atomic.Int64
}

func newWorld(t testing.TB, options ...func(*server.Config)) *world {
	w := &world{t: t, ahead: new(atomic.Int64)}
	w.Endpoint = servertest.Start(t, append([]func(*server.Config){func(c *server.Config) { c.Now = w.now }}, options...)...)
	w.alice, w.bob = w.NewIdentity("alice"), w.NewIdentity("bob")
	return w
}

func (w *world) now() time.Time            { return time.Now().Add(time.Duration(w.ahead.Load())) }
func (w *world) advance(gap time.Duration) { w.ahead.Add(int64(gap)) }

// must is for steps that fail only if the test's own set-up does.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// draft is alice's unsigned direct.send to bob. The text is its id too.
func (w *world) draft(text string, changes ...func(*catalog.Draft)) []byte {
	d := catalog.Draft{Method: "direct.send", Target: w.bob.DID, MessageID: text, Body: wire.NewObject(wire.SetText("text", text))}
	for _, change := range changes {
		change(&d)
	}
	return must(catalog.Build(d))
}

func (w *world) signAs(who *keys.Identity, envelope []byte, nonce string) []byte {
	return must(sign.Request(envelope, who.Key, sign.Params{KeyID: who.KeyID, Created: w.now(), Nonce: nonce}))
}

func (w *world) message(text string, changes ...func(*catalog.Draft)) []byte {
	return w.signAs(w.alice, w.draft(text, changes...), "")
}

func withText(text string) func(*catalog.Draft) {
	return func(d *catalog.Draft) { d.Body = wire.NewObject(wire.SetText("text", text)) }
}

func capabilitiesRequest() []byte {
	return must(catalog.Build(catalog.Draft{Method: "anp.get_capabilities", ID: "caps"}))
}

// answer is a response, with the HTTP status and headers that it came with.
type answer struct {
	status int
	header http.Header
	raw    []byte

	ID     jsontext.Value `json:"id"`
	Result jsontext.Value `json:"result"`
	Error  struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
		Data    struct {
			ANPCode   string `json:"anp_code"`
			Retryable *bool  `json:"retryable"`
			Details   struct {
				Findings   []inspect.Finding `json:"findings"`
				CurrentDID string            `json:"current_did"`
			} `json:"details"`
		} `json:"data"`
	} `json:"error"`
}

func parseAnswer(raw []byte) *answer {
	a := &answer{raw: raw}
	_ = json.Unmarshal(raw, a) // not every answer is JSON, and the test looks at what it needs
	return a
}

func (w *world) request(method, url string, body []byte) *http.Request {
	return must(http.NewRequestWithContext(w.t.Context(), method, url, bytes.NewReader(body)))
}

func (w *world) try(request *http.Request) (*answer, error) {
	response, err := w.Client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	raw, err := io.ReadAll(response.Body)
	a := parseAnswer(raw)
	a.status, a.header = response.StatusCode, response.Header
	return a, err
}

func (w *world) do(request *http.Request) *answer { return must(w.try(request)) }
func (w *world) post(body []byte) *answer         { return w.do(w.request(http.MethodPost, w.URL, body)) }

// expect posts a message and checks the code of its answer, of which 0 is a result.
func (w *world) expect(code int, message []byte) *answer {
	w.t.Helper()
	a := w.post(message)
	if a.Error.Code != code || (code == 0) != (a.Result != nil) {
		w.t.Fatalf("want code %d, got HTTP %d %.2000s", code, a.status, a.raw)
	}
	return a
}

func (w *world) send(texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		w.expect(0, w.message(text))
	}
}

// upgradeHeader returns the headers with which a socket proves who it is.
func (w *world) upgradeHeader(who *keys.Identity, nonce string) http.Header {
	request := w.request(http.MethodGet, w.URL, nil)
	must(0, sign.HTTPRequest(request, nil, who.Key, sign.Params{KeyID: who.KeyID, Created: w.now(), Nonce: nonce}))
	return request.Header
}

type socket struct {
	*websocket.Conn
	t testing.TB
}

// tryDial returns a socket, or else the refusal.
func (w *world) tryDial(header http.Header) (*socket, *answer) {
	conn, response, err := websocket.Dial(w.t.Context(), w.WSURL, &websocket.DialOptions{HTTPClient: w.Client, HTTPHeader: header})
	if err != nil {
		if response == nil {
			panic(err)
		}
		defer response.Body.Close()
		refusal := parseAnswer(must(io.ReadAll(response.Body)))
		refusal.status, refusal.header = response.StatusCode, response.Header
		return nil, refusal
	}
	conn.SetReadLimit(wire.MaxBytes)
	w.t.Cleanup(func() { conn.CloseNow() })
	return &socket{conn, w.t}, nil
}

func (w *world) dial(header http.Header) *socket {
	w.t.Helper()
	s, refusal := w.tryDial(header)
	if refusal != nil {
		w.t.Fatalf("the upgrade got HTTP %d %s", refusal.status, refusal.raw)
	}
	return s
}

// listen opens bob's socket, in a mailbox mode if one is given.
func (w *world) listen(mode ...string) *socket {
	w.t.Helper()
	header := w.upgradeHeader(w.bob, "")
	header[server.MailboxHeader] = mode
	return w.dial(header)
}

func (s *socket) tryRead() ([]byte, error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	_, frame, err := s.Read(ctx)
	return frame, err
}

func (s *socket) read() []byte { return must(s.tryRead()) }

func (s *socket) write(message []byte) {
	must(0, s.Write(s.t.Context(), websocket.MessageText, message))
}

func (s *socket) call(message []byte) *answer {
	s.write(message)
	return parseAnswer(s.read())
}

func idOf(push []byte) string { return must(wire.Parse(push)).Find("/params/meta/message_id").Text() }

func (s *socket) expect(ids ...string) {
	s.t.Helper()
	for _, want := range ids {
		if frame := s.read(); idOf(frame) != want {
			s.t.Fatalf("want the push %q, got %.600s", want, frame)
		}
	}
}

func (s *socket) leave(consumed int) {
	s.Close(websocket.StatusNormalClosure, "consumed="+strconv.Itoa(consumed))
}

// expectMail empties bob's mailbox, and checks that it held just these messages.
func (w *world) expectMail(ids ...string) {
	w.t.Helper()
	last := catalog.NewID("last")
	w.send(last)
	s := w.listen()
	s.expect(append(ids, last)...)
	s.leave(len(ids) + 1)
}
