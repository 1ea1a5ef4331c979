package bridge_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/bridge"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// eachVector runs a file's vectors, but for those whose ids end in one of skip.
func eachVector(t *testing.T, file string, skip []string, run func(t *testing.T, input, expected wire.Value)) {
	t.Parallel()
	for vector := range must(wire.Parse(testenv.Read(t, testenv.Vectors(t, "nps/"+file)))).Get("vectors").Children() {
		if id := vector.Get("id").Text(); !slices.Contains(skip, id[len(id)-3:]) {
			t.Run(id, func(t *testing.T) { run(t, vector.Get("input"), vector.Get("expected")) })
		}
	}
}

func texts(array wire.Value) (all []string) {
	for element := range array.Children() {
		all = append(all, element.Text())
	}
	return all
}

// publicServer stands in for the vectors' public addresses: every dial reaches it instead.
// It answers at once, unless it is to stall until its caller has gone.
func publicServer(t *testing.T, stall bool) (_ func(*bridge.Config), called chan struct{}) {
	called = make(chan struct{}, 1)
	serverCertificate, roots := certificate("203.0.113.10")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		called <- struct{}{}
		if stall {
			<-r.Context().Done()
		}
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*serverCertificate}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return func(c *bridge.Config) {
		c.Roots = roots
		c.Dialer.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		}
	}, called
}

// abandon sends a frame and goes away once the endpoint has been called.
func (r *running) abandon(frame string, called <-chan struct{}) {
	conn := must(net.Dial("tcp", r.GRPC)).(*net.TCPConn)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /invoke HTTP/1.1\r\nHost: localhost\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s", nwp.MediaFrame, len(frame), frame)
	<-called
	_ = conn.CloseWrite()
	if written, _ := io.ReadAll(conn); len(written) > 0 {
		r.t.Errorf("a caller that had gone was sent %q", written)
	}
}

func (r *running) wantAsExpected(got reply, expected wire.Value) {
	r.t.Helper()
	status, _ := expected.Get("http_status").Int()
	if expected.Get("error").Exists() {
		got.wantError(nps.Status(expected.Get("status").Text()), expected.Get("error").Text())
	}
	got.want(int(cmp.Or(status, 200)))
	for header, member := range map[string]string{"X-NWP-Request-ID": "correlation_id", "Content-Type": "content_type", "Allow": "allow"} {
		if want := expected.Get(member); want.Exists() && !want.Is(got.header.Get(header)) {
			r.t.Errorf("%s is %q, want %s", header, got.header.Get(header), want.Raw())
		}
	}
}

func (r *running) wantOneOutcome(want string) {
	r.t.Helper()
	if err := r.stop(); err != nil {
		r.t.Fatal(err)
	}
	if count := len(r.events); count != 1 {
		r.t.Fatalf("%d outcomes were recorded", count)
	}
	if event := <-r.events; string(event.Outcome) != want {
		r.t.Errorf("the outcome is %+v, want %s", event, want)
	}
}

// 010 admits an async call, which this bridge declares that it does not.
func TestLifecycleVectors(t *testing.T) {
	eachVector(t, "bridge_lifecycle_vectors.json", []string{"010"}, func(t *testing.T, input, expected wire.Value) {
		expired := bytes.Equal(input.Get("timeout_ms").Raw(), input.Get("elapsed_ms").Raw())
		public, called := publicServer(t, expired)
		b := start(t, nil, public, inboundOnly(), dispatching(texts(input.Get("allowed_prefixes"))...),
			func(c *bridge.Config) { c.Declared.Outbound = texts(input.Get("registered_protocols")) })
		frame := dispatchFrame(input.Get("protocol").Text(), input.Get("endpoint").Text(), "", "")
		if input.Get("cancelled").True() {
			b.abandon(frame, called)
		} else {
			frame = strings.Replace(frame, "60000", string(input.Get("timeout_ms").Raw()), 1)
			b.wantAsExpected(b.invoke(frame, "X-NWP-Request-ID", input.Get("correlation_id").Text()), expected)
		}
		if expected.Get("telemetry_outcome").Is("rejected") && len(called) > 0 {
			t.Error("the endpoint was called")
		}
		b.wantOneOutcome(expected.Get("telemetry_outcome").Text())
	})
}

// 002 needs a memory node, and 010 to 012 the native transport.
func TestAdmissionVectors(t *testing.T) {
	eachVector(t, "portable_node_server_vectors.json", []string{"002", "010", "011", "012"}, func(t *testing.T, input, expected wire.Value) {
		public, called := publicServer(t, input.Get("cancelled").True())
		b := start(t, nil, public, dispatching())
		body := "{"
		if input.Get("body_valid").True() {
			body = dispatchFrame("http", "https://203.0.113.10/", "", "")
		}
		if size, _ := input.Get("body_bytes").Int(); int(size) > len(body) {
			body += strings.Repeat(" ", int(size)-len(body))
		}
		if input.Get("cancelled").True() {
			b.abandon(body, called)
		} else {
			b.wantAsExpected(b.send(input.Get("method").Text(), input.Get("path").Text(), body, "Content-Type", input.Get("content_type").Text(),
				"Accept", input.Get("accept").Text(), "X-NWP-Request-ID", input.Get("correlation_id").Text()), expected)
		}
		b.wantOneOutcome(expected.Get("telemetry_outcome").Text())
	})
}

// The others are about tasks and stored idempotency keys, which a node without state has none of.
func TestActionFrameVectors(t *testing.T) {
	eachVector(t, "action_frame_vectors.json", []string{"002", "003", "004", "005", "006", "007", "008", "009", "013"}, func(t *testing.T, input, expected wire.Value) {
		public, _ := publicServer(t, false)
		frame := input.Get("frame")
		text := frame.Raw()
		if frame.Get("action_id").Is("orders.create") {
			text = frame.Edit(wire.SetText("action_id", "bridge.dispatch"), wire.Set("params", []byte(`{"protocol":"http","endpoint":"https://203.0.113.10/"}`)))
		}
		got := start(t, nil, public, dispatching()).invoke(string(text))
		if expected.Get("dispatched").True() {
			got.want(200, "/frame", "0x04", "/request_id", frame.Get("request_id").Text())
		} else {
			got.wantError(nps.Status(expected.Get("status").Text()), expected.Get("error").Text())
		}
	})
}

type recordedMessage struct {
	Method  string            `json:"method"`
	Path    string            `json:"path"`
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
	BodyHex string            `json:"body_hex"`
}

type recordedExchange struct {
	ID       string          `json:"id"`
	Request  recordedMessage `json:"request"`
	Upstream recordedMessage `json:"upstream_request"`
	Response recordedMessage `json:"response"`
}

func recordedExchanges(t *testing.T) map[string]recordedExchange {
	byID := map[string]recordedExchange{}
	for _, exchange := range testenv.Lines[recordedExchange](t, testenv.Vectors(t, "nps/recorded-exchanges.jsonl")) {
		byID[exchange.ID] = exchange
	}
	return byID
}

func TestTheRecordedNodeAsABackend(t *testing.T) {
	t.Parallel()
	recorded := recordedExchanges(t)
	base := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		frame, _ := wire.Parse(must(io.ReadAll(r.Body)))
		response := recorded[map[string]string{
			"/orders/.nwm": "action.manifest", "/orders/actions": "action.actions", "/locked/.nwm": "action.manifest", "/locked/actions": "action.actions",
			"/orders/invokeorders.create": "action.invoke", "/orders/invokeorders.nope": "action.error.not-found",
			"/orders/invokeorders.fail": "action.error.internal", "/orders/invokeorders.slow": "action.error.timeout",
			"/locked/invokeorders.create": "action.error.unauthenticated",
			"/products/.nwm":              "memory.manifest", "/products/query": "memory.query", "/bridge/.nwm": "bridge.manifest",
		}[r.URL.Path+frame.Get("action_id").Text()]].Response
		w.Header().Set("Content-Type", response.Headers["Content-Type"])
		w.WriteHeader(response.Status)
		fmt.Fprint(w, response.Body)
	}))
	b := start(t, nodes{"orders": base + "/orders", "locked": base + "/locked/", "products": base + "/products", "other": base + "/bridge"})
	session := b.mcpClient("")
	if names := toolNames(t, session); len(names) != 6 {
		t.Errorf("the tools are %v", names)
	}
	text, _ := callTool(t, session, "orders__orders_create", `{"sku":"A"}`)
	wantIn(t, text, strings.TrimSpace(recorded["action.invoke"].Response.Body))
	_, failure := callTool(t, session, "orders__orders_fail", "{}")
	wantCode(t, failure, -32603, "NPS-SERVER-INTERNAL", "NWP-NODE-UNAVAILABLE")
	_, failure = callTool(t, session, "orders__orders_slow", "{}")
	wantCode(t, failure, -32603, "NPS-SERVER-TIMEOUT")
	_, failure = callTool(t, session, "locked__orders_create", "{}")
	wantCode(t, failure, -32001, "NPS-AUTH-UNAUTHENTICATED", "NWP-AUTH-NID-SCOPE-VIOLATION")
	_, err := b.invokeGRPC("orders", "orders.nope", "")
	wantStatus(t, err, 5, nps.CodeActionNotFound)
	b.rpc("/mcp", "resources/read", `{"uri":"nwp://products/"}`).want(200, "/result/contents/0/text", recorded["memory.query"].Response.Body)
}

func TestRecordedClients(t *testing.T) {
	t.Parallel()
	recorded := recordedExchanges(t)
	upstream := echoServer(t)
	b := start(t, nodes{"orders": actionNode(t, "orders.create")}, dispatching(upstream))
	replay := func(id string) reply {
		request := recorded[id].Request
		body := strings.NewReplacer("http://127.0.0.1:18080", upstream, `"timeout_ms":300`, `"timeout_ms":60000`).Replace(request.Body)
		return b.send(request.Method, request.Path[strings.LastIndex(request.Path, "/"):], body+string(must(hex.DecodeString(request.BodyHex))),
			"Content-Type", request.Headers["Content-Type"], "Accept", request.Headers["Accept"])
	}
	wantIn(t, replay("client.invoke.msgpack").wantError(nps.NotFound, nps.CodeActionNotFound).body, "orders.create")
	replay("client.query.json").wantError(nps.Unsupported, nps.CodeToolNotFound)
	replay("outbound.http").want(200, echoed+"/body", recorded["outbound.http"].Upstream.Body, echoed+"/X-Tenant", "acme")
	replay("outbound.error.protocol").wantError(nps.Unsupported, nps.CodeProtocolUnsupported)
	replay("outbound.error.no-target").wantError(nps.Unprocessable, nps.CodeTargetInvalid)
	echo := must(wire.Parse([]byte(replay("outbound.a2a").at("/details/body_text"))))
	sent := must(wire.Canonical([]byte(echo.Get("body").Text())))
	wantIn(t, sent, string(must(wire.Canonical([]byte(recorded["outbound.a2a"].Upstream.Body)))))
	replay("inbound.mcp.initialize").want(200, "/result/protocolVersion", "2025-06-18", "/result/capabilities/resources", "{}")
	replay("inbound.mcp.tools-call").want(200, "/result/isError", "false")
	replay("inbound.mcp.tools-call.unknown").want(200, "/error/code", "-32601")
	replay("inbound.a2a.tasks-send").want(200, "/result/status/state", "completed")
}
