package bridge_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/anpctl/anpctl/internal/bridge"
	"github.com/anpctl/anpctl/internal/bridge/grpcserver/ingress"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// raw writes some bytes and returns all that comes back until the bridge closes the connection.
func (r *running) raw(text string) []byte {
	conn := must(net.Dial("tcp", r.GRPC))
	defer conn.Close()
	fmt.Fprint(conn, text)
	answer, _ := io.ReadAll(conn)
	return answer
}

func TestANodeThatIsDownHidesNoOtherAndComesBack(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	down.Store(true)
	billing := newNode(nwp.ActionNode, "pay", "status")
	flaky := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		billing.ServeHTTP(w, r)
	}))
	session := start(t, nodes{"orders": actionNode(t, "status"), "billing": flaky}).mcpClient("")
	wantTools := func(want ...string) {
		t.Helper()
		if got := toolNames(t, session); !slices.Equal(got, want) {
			t.Errorf("the tools are %v, want %v", got, want)
		}
	}
	wantTools("orders__status")
	_, failure := callTool(t, session, "billing__pay", "{}")
	wantCode(t, failure, -32603, "NPS-DOWNSTREAM-UNAVAILABLE", nps.CodeUpstreamFailed)

	down.Store(false)
	text, _ := callTool(t, session, "pay", "{}")
	wantIn(t, text, `"action_id":"pay"`)
	wantTools("billing__pay", "billing__status", "orders__status")

	down.Store(true)
	wantTools("orders__status")
	_, failure = callTool(t, session, "status", "{}") // still ambiguous, not quietly the other node's
	wantCode(t, failure, -32601, "billing__status")
}

// brokenServers stall or vanish at each point of an answer.
func brokenServers(t *testing.T, next func(*http.Request) http.Handler) map[string]nps.Status {
	servers := map[string]nps.Status{}
	add := func(status nps.Status, begin string, end func(*http.Request)) {
		servers[serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if handler := next(r); handler != nil {
				handler.ServeHTTP(w, r)
				return
			}
			_, _ = io.Copy(io.Discard, r.Body)
			if begin != "" {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprint(w, begin)
				w.(http.Flusher).Flush()
			}
			end(r)
		}))] = status
	}
	for _, begin := range []string{"", `{"data":[`} {
		add(nps.Timeout, begin, func(r *http.Request) { <-r.Context().Done() })
		add(nps.DownstreamUnavailable, begin, func(*http.Request) { panic(http.ErrAbortHandler) })
	}
	return servers
}

// timeoutFor is short only where running out is the point, so that a busy machine changes no outcome.
func timeoutFor(status nps.Status) func(*bridge.Config) {
	if status == nps.Timeout {
		return withTimeout(500 * time.Millisecond)
	}
	return withTimeout(time.Minute)
}

func TestNodesThatStallOrVanish(t *testing.T) {
	t.Parallel()
	healthy := newNode(nwp.ActionNode, "run")
	var wg sync.WaitGroup
	for address, status := range brokenServers(t, func(r *http.Request) http.Handler {
		if r.Method == http.MethodGet {
			return healthy
		}
		return nil
	}) {
		b := start(t, nodes{"orders": address}, timeoutFor(status))
		wg.Go(func() {
			b.rpc("/mcp", "tools/call", `{"name":"orders__run"}`).want(200, "/error/data/status", string(status), "/error/data/error", nps.CodeUpstreamFailed)
		})
	}
	wg.Wait()
}

// The timeout is an hour, so a test that waited for the silent node would not end in time.
func TestASilentNodeHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	b := start(t, nodes{"silent": "http://" + silent.Addr().String(), "orders": actionNode(t, "run")}, withTimeout(time.Hour))
	b.rpc("/mcp", "tools/call", `{"name":"orders__run"}`).want(200, "/result/isError", "false")
	b.rpc("/mcp", "tools/list", "{}").want(200, "/result/tools/0/name", "orders__run")
	b.rpc("/mcp", "tools/call", `{"name":"run"}`).want(200, "/result/isError", "false")
	wantIn(t, b.rpc("/mcp", "tools/call", `{"name":"nope"}`).want(200, "/error/code", "-32601").body, "not answering: silent")
}

func TestEndpointsThatStallOrVanish(t *testing.T) {
	t.Parallel()
	servers := brokenServers(t, func(*http.Request) http.Handler { return nil })
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	silentURL := "http://" + silent.Addr().String()
	var wg sync.WaitGroup
	check := func(protocol, address string, status nps.Status) {
		b := start(t, nil, dispatching(address), timeoutFor(status))
		wg.Go(func() { b.dispatch(protocol, address+"/a.B/C", "", "").wantError(status, nps.CodeUpstreamFailed) })
	}
	for address, status := range servers {
		for _, protocol := range []string{"http", "mcp", "a2a"} {
			check(protocol, address, status)
		}
	}
	check("grpc", silentURL, nps.Timeout)
	check("grpc", echoServer(t), nps.DownstreamUnavailable) // which has no HTTP/2
	wg.Wait()
}

func TestCallersThatStall(t *testing.T) {
	t.Parallel()
	b := start(t, nil, withTimeout(time.Second))
	var wg sync.WaitGroup
	for sent, want := range map[string]string{
		"":                                 "",
		"POST /mcp HTTP/1.1\r\nHost: loca": "",
		"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{":                                           "NPS-SERVER-TIMEOUT",
		"POST /invoke HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/nwp-frame\r\nContent-Length: 99\r\n\r\n{": "NPS-SERVER-TIMEOUT",
	} {
		wg.Go(func() { wantIn(t, b.raw(sent), want) })
	}
	b.rpc("/mcp", "ping", "{}").want(200)
	wg.Wait()
}

func TestACallerThatVanishesEndsItsCall(t *testing.T) {
	t.Parallel()
	orders := newNode(nwp.ActionNode, "run")
	b := start(t, nodes{"orders": serve(t, orders)}, withTimeout(time.Hour))
	post := func(path, body string) func(context.Context) {
		return func(ctx context.Context) {
			if response, err := b.client.Do(must(http.NewRequestWithContext(ctx, http.MethodPost, b.NWP+path, strings.NewReader(body)))); err == nil {
				response.Body.Close()
			}
		}
	}
	for _, call := range []func(context.Context){
		post("/mcp", rpcCall("tools/call", `{"name":"run","arguments":{"stall":true}}`)),
		post("/mcp", "["+rpcCall("tools/call", `{"name":"run","arguments":{"stall":true}}`)+"]"),
		post("/a2a", rpcCall("SendMessage", `{"message":{"messageId":"m","parts":[{"data":{"stall":true}}]}}`)),
		func(ctx context.Context) {
			_, _ = ingress.NewNwpIngressClient(b.grpcConn()).Invoke(ctx, &ingress.InvokeRequest{ActionId: "run", ParamsJson: []byte(`{"stall":true}`)})
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-orders.stalled; cancel() }()
		call(ctx)
		<-orders.abandoned
		if event := <-b.events; event.Outcome != nps.Cancelled {
			t.Errorf("the outcome is %+v", event)
		}
	}
}

func TestShutdownLetsCallsFinish(t *testing.T) {
	t.Parallel()
	orders := newNode(nwp.ActionNode, "run")
	b := start(t, nodes{"orders": serve(t, orders)}, withTimeout(time.Hour))
	unused := must(net.Dial("tcp", b.GRPC))
	defer unused.Close()
	watch := must(grpc_health_v1.NewHealthClient(b.grpcConn()).Watch(t.Context(), &grpc_health_v1.HealthCheckRequest{}))
	must(watch.Recv())

	var wg sync.WaitGroup
	wg.Go(func() {
		b.rpc("/mcp", "tools/call", `{"name":"run","arguments":{"stall":true}}`).want(200, "/result/isError", "false")
	})
	wg.Go(func() {
		_, err := b.invokeGRPC("", "run", `{"stall":true}`)
		wantStatus(t, err, 0)
	})
	<-orders.stalled
	<-orders.stalled
	wg.Go(func() { _ = b.stop() })
	if _, err := watch.Recv(); err == nil { // which is how the test knows that the shutdown has begun
		t.Error("the health stream went on")
	}
	_, _ = io.ReadAll(unused) // which ends while the calls go on
	close(orders.release)
	wg.Wait()
}

func TestShutdownOutlastsACallerThatDoesNotRead(t *testing.T) {
	t.Parallel()
	upstream := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("x", 15<<20)) }))
	b := start(t, nil, dispatching(upstream), withTimeout(3*time.Second))
	conn := must(net.Dial("tcp", b.GRPC))
	defer conn.Close()
	frame := dispatchFrame("http", upstream, "", "")
	fmt.Fprintf(conn, "POST /invoke HTTP/1.1\r\nHost: localhost\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s", nwp.MediaFrame, len(frame), frame)
	must(conn.Read(make([]byte, 1)))
	if err := b.stop(); err != nil {
		t.Error(err)
	}
}
