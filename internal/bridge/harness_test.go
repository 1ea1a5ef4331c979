package bridge_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/anpctl/anpctl/internal/bridge"
	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/bridge/ndp"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// bigInteger changes if anything on its way holds it as a float.
const bigInteger = "9007199254740993"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// running is a bridge on a free port, which stops with its test.
type running struct {
	*bridge.Bridge
	t      testing.TB
	client *http.Client
	events chan nps.Event
	stop   func() error // begins the shutdown, and waits for its end
}

// nodes maps names to base URLs.
type nodes map[string]string

func start(t testing.TB, fronted nodes, options ...func(*bridge.Config)) *running {
	t.Helper()
	r := &running{t: t, client: newClient(t), events: make(chan nps.Event, 1000)}
	config := bridge.Config{
		Listen: "127.0.0.1:0", NID: bridge.DefaultNID, Version: "test", MaxBody: bridge.DefaultMaxBody, Timeout: time.Minute,
		Declared: nps.Declaration{Inbound: []string{nps.A2A, nps.GRPC, nps.MCP}},
		Signer:   must(ndp.OpenSigner(t.TempDir())),
		Record: func(event nps.Event) {
			select {
			case r.events <- event:
			default:
			}
		},
	}
	for _, option := range options {
		option(&config)
	}
	config.Nodes = backend.NewSet(backend.Config{Timeout: config.Timeout, Record: config.Record})
	toNodes := must(transport.New(transport.Config{}))
	t.Cleanup(toNodes.CloseIdleConnections)
	for name, address := range fronted {
		if err := config.Nodes.Add(name, &backend.Remote{Name: name, URL: must(toNodes.TrustURL(address)), Transport: toNodes}); err != nil {
			t.Fatal(err)
		}
	}
	r.Bridge = must(bridge.Listen(config))
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- r.Serve(ctx) }()
	r.stop = sync.OnceValue(func() error { cancel(); return <-served })
	t.Cleanup(func() {
		r.client.CloseIdleConnections()
		if err := r.stop(); err != nil {
			t.Error(err)
		}
	})
	return r
}

func newClient(t testing.TB) *http.Client {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func withTimeout(timeout time.Duration) func(*bridge.Config) {
	return func(c *bridge.Config) { c.Timeout = timeout }
}

func inboundOnly(protocols ...string) func(*bridge.Config) {
	return func(c *bridge.Config) { c.Declared.Inbound = protocols }
}

// dispatching declares every protocol outbound, to the given prefixes.
func dispatching(allow ...string) func(*bridge.Config) {
	return func(c *bridge.Config) {
		c.Declared.Outbound, c.Allow = []string{nps.A2A, nps.GRPC, nps.HTTP, nps.MCP}, allow
	}
}

// reply is an HTTP response, read whole.
type reply struct {
	t      testing.TB
	status int
	header http.Header
	body   []byte
}

// send makes a request. Headers are names and values in turn.
func (r *running) send(method, path, body string, headers ...string) reply {
	r.t.Helper()
	request := must(http.NewRequest(method, r.NWP+path, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := r.client.Do(request)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	return reply{r.t, response.StatusCode, response.Header, must(io.ReadAll(response.Body))}
}

func (r *running) get(path string) reply { return r.send(http.MethodGet, path, "") }

func rpcCall(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
}

func (r *running) rpc(path, method, params string) reply {
	return r.send(http.MethodPost, path, rpcCall(method, params), "Content-Type", "application/json")
}

func (r *running) invoke(frame string, headers ...string) reply {
	return r.send(http.MethodPost, "/invoke", frame, append([]string{"Content-Type", nwp.MediaFrame}, headers...)...)
}

func dispatchFrame(protocol, endpoint, extras, params string) string {
	target := fmt.Sprintf(`{"protocol":%q,"endpoint":%q,"extras":%s}`, protocol, endpoint, cmp.Or(extras, "{}"))
	all := must(wire.Parse([]byte(cmp.Or(params, "{}")))).Edit(wire.Set("bridge_target", []byte(target)))
	return fmt.Sprintf(`{"frame":"0x11","action_id":"bridge.dispatch","request_id":"r-9","timeout_ms":60000,"params":%s}`, all)
}

func (r *running) dispatch(protocol, endpoint, extras, params string) reply {
	return r.invoke(dispatchFrame(protocol, endpoint, extras, params))
}

// at returns a string's content or any other value's JSON, and "" for one that is missing.
func (r reply) at(pointer string) string {
	value, _ := wire.Parse(r.body)
	if value = value.Find(pointer); value.Kind() == wire.String {
		return value.Text()
	}
	return string(value.Raw())
}

// want checks the HTTP status, and then pointers and values in turn.
func (r reply) want(status int, pairs ...string) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Errorf("HTTP %d, want %d: %.600s", r.status, status, r.body)
	}
	for i := 0; i < len(pairs); i += 2 {
		if got := r.at(pairs[i]); got != pairs[i+1] {
			r.t.Errorf("%s is %.200q, want %q in %.600s", pairs[i], got, pairs[i+1], r.body)
		}
	}
	return r
}

// wantError checks an ErrorFrame.
func (r reply) wantError(status nps.Status, code string, pairs ...string) reply {
	r.t.Helper()
	if got := r.header.Get("Content-Type"); got != nwp.MediaError {
		r.t.Errorf("the media type is %q", got)
	}
	return r.want(status.HTTP(), append(pairs, "/status", string(status), "/error", code)...)
}

func wantIn(t testing.TB, text any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if got := fmt.Sprintf("%s", text); !strings.Contains(got, part) {
			t.Errorf("%q is not in %.600s", part, got)
		}
	}
}

func (r *running) mcpClient(version string) *mcp.ClientSession {
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	link := &mcp.StreamableClientTransport{Endpoint: r.MCP, HTTPClient: r.client}
	session := must(client.Connect(r.t.Context(), link, &mcp.ClientSessionOptions{ProtocolVersion: version}))
	r.t.Cleanup(func() { session.Close() })
	return session
}

func (r *running) grpcConn(options ...grpc.DialOption) *grpc.ClientConn {
	options = append([]grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()}, options...)
	conn := must(grpc.NewClient("passthrough:///"+r.GRPC, options...))
	r.t.Cleanup(func() { conn.Close() })
	return conn
}

func serve(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// node is an NWP node that answers with what it was sent, unless the parameters ask for a failure:
// "fail" is a status to report, and "stall" makes it wait until its caller has gone or it is released.
type node struct {
	kind    nwp.NodeType
	actions []string

	stalled, abandoned, release chan struct{}
}

func newNode(kind nwp.NodeType, actions ...string) *node {
	return &node{kind, actions, make(chan struct{}, 10), make(chan struct{}, 10), make(chan struct{})}
}

func actionNode(t testing.TB, actions ...string) string {
	return serve(t, newNode(nwp.ActionNode, actions...))
}

func (n *node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	frame, _ := wire.Parse(body)
	status := nps.Status(cmp.Or(frame.Find("/params/fail").Text(), frame.Get("cursor").Text()))
	if frame.Find("/params/stall").True() {
		n.stalled <- struct{}{}
		select {
		case <-n.release:
		case <-r.Context().Done():
			n.abandoned <- struct{}{}
			return
		}
	}
	switch {
	case r.URL.Path == "/.nwm":
		fmt.Fprintf(w, `{"nwp":"0.4","node_type":%q,"display_name":"Shop"}`, n.kind)
	case r.URL.Path == "/actions":
		var specs []wire.Member
		for _, id := range n.actions {
			specs = append(specs, wire.Set(id, []byte(`{"async":false,"description":"Does `+id+`"}`)))
		}
		fmt.Fprintf(w, `{"actions":%s}`, wire.NewObject(specs...))
	case status.Registered():
		w.WriteHeader(status.HTTP())
		fmt.Fprintf(w, `{"status":%q,"error":"NWP-TEST-FAULT","message":"as asked"}`, status)
	default:
		fmt.Fprintf(w, `{"anchor_ref":"nps://test","count":1,"data":[%s],"agent":%q,"traceparent":%q}`,
			bytes.TrimSpace(body), r.Header.Get("X-NWP-Agent"), r.Header.Get("Traceparent"))
	}
}

// certificate returns a self-signed certificate for some hosts, and a pool that trusts it.
func certificate(hosts ...string) (*tls.Certificate, *x509.CertPool) {
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	leaf, pool := must(x509.ParseCertificate(der)), x509.NewCertPool()
	pool.AddCert(leaf)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, pool
}
