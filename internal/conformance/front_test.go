package conformance

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/dev/servertest"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newAlice has a second key that is not listed under authentication, so that every probe can run.
func newAlice() *keys.Identity {
	alice, spare := ok(keys.NewIdentity(keys.Spec{Name: "alice", Domain: "agents.example", KeyAgreement: true})),
		ok(keys.GenerateKey(keys.Ed25519))
	methods := ok(wire.Parse(alice.Document.Raw)).Get("verificationMethod").Raw()
	added := fmt.Sprintf(`%s,{"id":"%s#spare","type":"Multikey","controller":%q,"publicKeyMultibase":%q}]`,
		bytes.TrimSuffix(methods, []byte("]")), alice.DID, alice.DID, spare.Public())
	document := ok(sign.Object(set("/verificationMethod", added)(alice.Document.Raw), alice.Key,
		sign.ObjectOptions{VerificationMethod: alice.KeyID, Base64URL: true}))
	return ok(keys.ImportIdentity("alice", ok(keys.ParseDocument(document)), alice.Key, spare))
}

// backend is the local endpoint, with an identity that it knows.
type backend struct {
	*servertest.Endpoint
	alice *keys.Identity
}

func newBackend(t *testing.T, options ...func(*server.Config)) *backend {
	alice := newAlice()
	return &backend{servertest.Start(t, append(options, func(c *server.Config) {
		c.Documents = []*keys.Document{alice.Document}
	})...), alice}
}

func (b *backend) resolver() keys.Resolver {
	return keys.NewWebResolver(keys.ResolverOptions{Client: b.Client})
}

// configFor grades url as an identity, which may be nil, and sends the messages to that identity.
func configFor(t *testing.T, url string, c client.Config, settings transport.Config) Config {
	settings.Timeout = cmp.Or(settings.Timeout, time.Minute)
	c.Transport = ok(transport.New(settings))
	config := Config{Client: client.New(c)}
	t.Cleanup(config.Client.Close)
	if config.Endpoint = ok(config.Client.Endpoint(url)); c.Identity != nil {
		config.To = c.Identity.DID
	}
	return config
}

// front is a proxy for the local endpoint. By default it conforms. A test changes it in one way.
type front struct {
	Config
	*backend
	url string
	// answer returns what a request is answered with: nil for nothing, dropIt, or frames with NULs between.
	answer func(*call) []byte
	push   edit
	status func(answer wire.Envelope) int
	// download changes the answer to a GET of an object.
	download func(status int, answer, uploaded []byte) (int, []byte)
	// noSocket refuses upgrades, and oneShot closes a socket after an error.
	noSocket, oneShot bool

	mu        sync.Mutex
	listeners []*websocket.Conn
	memory    map[string][]byte
}

// call is a request at the front.
type call struct {
	*front
	wire.Envelope
	raw    []byte
	header http.Header
	socket bool
}

var dropIt = []byte("drop the connection")

func twice(answer []byte) []byte { return slices.Concat(answer, []byte("\x00"), answer) }

func newFront(t *testing.T, b *backend, timeout time.Duration) *front {
	f := &front{backend: b, answer: (*call).conform, push: func(frame []byte) []byte {
		return frame
	}, memory: map[string][]byte{}}
	listener := httptest.NewServer(f)
	t.Cleanup(listener.Close)
	f.url = listener.URL
	f.Config = configFor(t, f.url, client.Config{Identity: b.alice},
		transport.Config{Timeout: timeout, MapHosts: []string{b.Host + "=" + f.url}})
	f.Resolver = b.resolver()
	return f
}

func (f *front) grade(t *testing.T) []Result {
	t.Helper()
	results, err := Run(t.Context(), f.Config)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func (f *front) handle(r *http.Request, raw []byte) []byte {
	c := &call{front: f, raw: raw, header: r.Header, socket: r.Method == http.MethodGet}
	c.Envelope, _ = wire.ParseEnvelope(raw)
	answer := f.answer(c)
	if c.Method.Is("direct.send") && newExchange(nil, answer).accepted() {
		frame := f.push(apply(raw, drop("/id"), setText("/method", "direct.incoming")))
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, socket := range f.listeners {
			_ = socket.Write(context.Background(), websocket.MessageText, frame)
		}
	}
	return answer
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/objects/") {
		f.serveObject(w, r)
		return
	}
	if r.Method == http.MethodPost {
		answer := f.handle(r, ok(io.ReadAll(r.Body)))
		if bytes.Equal(answer, dropIt) {
			panic(http.ErrAbortHandler)
		} else if f.status != nil {
			w.WriteHeader(f.status(newExchange(nil, answer).Envelope))
		}
		_, _ = w.Write(answer)
		return
	} else if f.noSocket {
		http.NotFound(w, r)
		return
	}
	socket := ok(websocket.Accept(w, r, nil))
	defer socket.CloseNow()
	if r.Header.Get(server.MailboxHeader) == "peek" {
		f.mu.Lock()
		f.listeners = append(f.listeners, socket)
		f.mu.Unlock()
	}
	_ = socket.Write(r.Context(), websocket.MessageText, []byte(`{"type":"welcome"}`))
	for {
		_, raw, err := socket.Read(r.Context())
		if err != nil {
			return
		}
		answer := f.handle(r, raw)
		if bytes.Equal(answer, dropIt) {
			return
		}
		for frame := range bytes.FieldsFuncSeq(answer, func(c rune) bool { return c == 0 }) {
			_ = socket.Write(r.Context(), websocket.MessageText, frame)
		}
		if f.oneShot && newExchange(nil, answer).refused() {
			return
		}
	}
}

func (c *call) conform() []byte { return c.conformWith(c.raw) }

// conformWith answers as if raw had been sent.
func (c *call) conformWith(raw []byte) []byte {
	// The local endpoint would search for the signer's mistake, which is most of these tests' time.
	if c.Method.Is(send) && errors.Is(sign.VerifyRequest(raw, c.alice.Key.Public()), sign.ErrSignature) &&
		bytes.Contains(raw, []byte(c.alice.KeyID+`\"`)) {
		return c.refuse(2005)
	}
	request := ok(http.NewRequest(http.MethodPost, c.URL, bytes.NewReader(raw)))
	byHop := c.Method.Is("group.get_info") || strings.HasPrefix(c.Method.Text(), "attachment.")
	if byHop && c.header.Get("Signature") != "" {
		ok(0, sign.HTTPRequest(request, raw, c.alice.Key, sign.Params{KeyID: c.alice.KeyID}))
	}
	response := ok(c.backend.Client.Do(request)) //nolint:bodyclose // closed below; the linter loses it in ok
	defer response.Body.Close()
	return ok(io.ReadAll(response.Body))
}

func (c *call) respond(member string, value []byte) []byte {
	id := c.ID.Raw()
	if id == nil {
		id = []byte("null")
	}
	return wire.NewObject(wire.SetText("jsonrpc", "2.0"), wire.Set("id", id), wire.Set(member, value))
}

// accept makes up a result, whatever is wrong with the request.
func (c *call) accept() []byte {
	_, target := c.Target()
	if c.Method.Is("direct.send") || strings.HasPrefix(c.Method.Text(), "attachment.") {
		return c.respond("result", catalog.ResultTemplate(catalog.Draft{
			Method: c.Method.Text(), Sender: c.Sender(), Target: target,
			MessageID: c.Meta.Get("message_id").Text(), OperationID: c.Meta.Get("operation_id").Text(),
		}))
	}
	good := &call{front: c.front}
	return c.respond("result",
		newExchange(nil, good.conformWith(build(catalog.Draft{Method: "anp.get_capabilities"}))).Result.Raw())
}

func (c *call) refuse(code int) []byte {
	failure := fmt.Sprintf(`{"code":%d,"message":"no"}`, code)
	if known, _ := catalog.ErrorByCode(code); known.ANPCode() != "" {
		failure = fmt.Sprintf(`{"code":%d,"message":"no","data":{"anp_code":%q,"retryable":false}}`, code, known.Name)
	}
	return c.respond("error", []byte(failure))
}

// recall returns what was first kept under a key, or nil if value is the first.
func (c *call) recall(key string, value []byte) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier := c.memory[key]
	if earlier == nil {
		c.memory[key] = value
	}
	return earlier
}

// withStatus lists the ids of the probes that ended in one way over a transport.
func withStatus(results []Result, over Transport, status Status) (ids []string) {
	for _, r := range results {
		if r.Transport == over && r.Status == status {
			ids = append(ids, r.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func expectIDs(t *testing.T, results []Result, over Transport, status Status, want ...string) {
	t.Helper()
	slices.Sort(want)
	if got := withStatus(results, over, status); !slices.Equal(got, want) {
		t.Errorf("over %s, these %s: %v\nwant: %v", over, status, got, want)
		for _, r := range results {
			if r.Transport == over && (r.Status == status) != slices.Contains(want, r.ID) {
				t.Logf("%s: %s: %s ", r.ID, r.Status, r.Reason)
			}
		}
	}
}
