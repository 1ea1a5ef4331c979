package client

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// must panics, which fails the test, on an error in its set-up.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newIdentity(name, endpoint string) *keys.Identity {
	return must(keys.NewIdentity(keys.Spec{Name: name, Domain: name + ".test", Endpoint: endpoint}))
}

// newClient gives config a transport, if it has none, that trusts the URLs as if they had been typed.
func newClient(t testing.TB, config Config, typed ...string) *Client {
	if config.Transport == nil {
		config.Transport = must(transport.New(transport.Config{}))
	}
	for _, url := range typed {
		must(config.Transport.TrustURL(url))
	}
	c := New(config)
	t.Cleanup(c.Close)
	return c
}

// seen is a request that a mock has received.
type seen struct {
	*http.Request
	wire.Envelope
	text []byte
}

// reply is one way of answering.
type reply func(w http.ResponseWriter, r seen)

// mock is a server that gives its replies in turn, and the last one from then on.
type mock struct {
	*httptest.Server
	mu       sync.Mutex
	requests []seen
}

func startMock(t testing.TB, replies ...reply) *mock {
	m := new(mock)
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := seen{Request: r}
		s.text, _ = io.ReadAll(r.Body)
		s.Envelope, _ = wire.ParseEnvelope(s.text)
		m.mu.Lock()
		turn := min(len(m.requests), len(replies)-1)
		m.requests = append(m.requests, s)
		m.mu.Unlock()
		replies[turn](w, s)
	}))
	t.Cleanup(m.Close)
	return m
}

func (m *mock) seen() []seen {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

func (m *mock) socketURL() string { return "ws" + strings.TrimPrefix(m.URL, "http") }

func response(id []byte, member string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%s}`, id, member)
}

func respond(member string) reply {
	return func(w http.ResponseWriter, r seen) { _, _ = w.Write(response(r.ID.Raw(), member)) }
}

var accept = respond(`"result":{"accepted":true}`)

func status(code int, body string, header ...string) reply {
	return func(w http.ResponseWriter, _ seen) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func hangUp(http.ResponseWriter, seen) { panic(http.ErrAbortHandler) }

// onSocket accepts an upgrade, runs talk, and then reads until the client has gone.
func onSocket(talk func(*testSocket)) reply {
	return func(w http.ResponseWriter, r seen) {
		conn, err := websocket.Accept(w, r.Request, nil)
		if err != nil {
			return
		}
		defer conn.CloseNow()
		s := &testSocket{conn, r.Request}
		talk(s)
		for s.read().Root.Exists() {
			continue
		}
	}
}

type testSocket struct {
	*websocket.Conn
	upgrade *http.Request
}

func (s *testSocket) read() wire.Envelope {
	_, frame, _ := s.Read(s.upgrade.Context())
	envelope, _ := wire.ParseEnvelope(frame)
	return envelope
}

func (s *testSocket) write(frames ...[]byte) {
	for _, frame := range frames {
		_ = s.Write(s.upgrade.Context(), websocket.MessageText, frame)
	}
}

func textTo(did, text string) catalog.Draft {
	return catalog.Draft{Method: "direct.send", Target: did, Body: wire.NewObject(wire.SetText("text", text))}
}

const someone = "did:wba:example.test"

// keyed is a private method with an operation_id, spelt as no encoder would; unkeyed has none.
const (
	keyed   = `{ "id":"\u0061", "method":"x.y", "params":{"meta":{"operation_id":"op"},"n":1.0} }`
	unkeyed = `{"id":"a","method":"x.y","params":{}}`
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error is %v, want it to hold %q", err, part)
		}
	}
}
