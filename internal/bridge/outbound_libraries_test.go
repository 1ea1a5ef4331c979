package bridge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"

	"github.com/anpctl/anpctl/internal/bridge"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

func officialMCPServer(versions ...string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, &mcp.ServerOptions{SupportedProtocolVersions: versions})
	add := func(name string, handler mcp.ToolHandler) {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, handler)
	}
	add("echo", func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{StructuredContent: r.Params.Arguments, Content: []mcp.Content{&mcp.TextContent{Text: r.Session.InitializeParams().ProtocolVersion}}}, nil
	})
	add("ping", func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{}, r.Session.Ping(ctx, nil)
	})
	add("denied", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return nil, &jsonrpc.Error{Code: -32003, Message: "not for you"}
	})
	add("broken", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "out of stock"}}}, nil
	})
	return server
}

// locked lets through only requests with the token.
func locked(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer s3cret" {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

const tokenHeader = `"headers":{"Authorization":"Bearer s3cret"}`

func TestOutboundMCP(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]*mcp.StreamableHTTPOptions{"events": {}, "json": {JSONResponse: true}, "stateless": {Stateless: true}, "http+sse": nil} {
		t.Run(name, func(t *testing.T) {
			server := officialMCPServer()
			get := func(*http.Request) *mcp.Server { return server }
			var handler http.Handler = mcp.NewSSEHandler(get, nil)
			if options != nil {
				handler = mcp.NewStreamableHTTPHandler(get, options)
			}
			upstream := serve(t, locked(handler))
			b := start(t, nil, dispatching(upstream))
			call := func(extras, params string) reply {
				return b.dispatch("mcp", upstream, `{`+tokenHeader+extras+`}`, params)
			}
			const content = "/data/0/result/structuredContent"
			call(``, `{"name":"echo","arguments":{"n":`+bigInteger+`}}`).want(200, "/anchor_ref", "nps://bridge/mcp-jsonrpc-response/v1",
				content+"/n", bigInteger, "/data/0/jsonrpc_response/id", "r-9", "/data/0/success", "true", "/data/0/result/content/0/text", "2025-11-25")
			call(`,"tool":"echo"`, `{"id":5,"sku":"A"}`).want(200, content, `{"id":5,"sku":"A"}`)
			call(`,"tool":"echo"`, `{"arguments":{"sku":"A"}}`).want(200, content, `{"sku":"A"}`)
			call(`,"rpc_method":"tools/list"`, "").want(200, "/data/0/result/tools/0/name", "broken")
			call(`,"tool":"broken"`, "").want(200, "/data/0/success", "false", "/data/0/result/isError", "true")
			call(`,"tool":"denied"`, "").wantError(nps.Forbidden, nps.CodeUpstreamFailed, "/message", "not for you", "/details/error/code", "-32003")
			b.dispatch("mcp", upstream, `{"tool":"echo"}`, "").wantError(nps.Unauthenticated, nps.CodeUpstreamFailed, "/details/body_text", "who are you?\n")
			if name == "events" {
				call(`,"tool":"ping"`, "").want(200, "/data/0/success", "true")
				for session := range server.Sessions() {
					_ = session.Wait() // for ever, if the bridge left it open
				}
			}
		})
	}
}

func TestOutboundMCPWithoutAHandshake(t *testing.T) {
	t.Parallel()
	server := officialMCPServer("2026-07-28")
	upstream := serve(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	b := start(t, nil, dispatching(upstream))
	b.dispatch("mcp", upstream, "", `{"name":"echo","arguments":{"n":`+bigInteger+`},"_meta":{"progressToken":1}}`).
		want(200, "/data/0/result/structuredContent/n", bigInteger, "/data/0/result/content/0/text", "2026-07-28")
	b.dispatch("mcp", upstream, `{"rpc_method":"tools/list"}`, "").want(200, "/data/0/result/tools/0/name", "broken")
	b.dispatch("mcp", upstream, `{"tool":"denied"}`, "").wantError(nps.Forbidden, nps.CodeUpstreamFailed)
	b.dispatch("mcp", upstream, `{"tool":"nope"}`, "").wantError(nps.BadParam, nps.CodeUpstreamFailed)
}

func TestAnAbandonedMCPCallEndsItsSession(t *testing.T) {
	t.Parallel()
	ctx, abandon := context.WithCancel(t.Context())
	deleted := make(chan struct{})
	server := officialMCPServer()
	server.AddTool(&mcp.Tool{Name: "wait", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		abandon()
		<-deleted
		return &mcp.CallToolResult{}, nil
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	upstream := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			close(deleted)
		}
		handler.ServeHTTP(w, r)
	}))
	b := start(t, nil, dispatching(upstream))
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, b.NWP+"/invoke", strings.NewReader(dispatchFrame("mcp", upstream, `{"tool":"wait"}`, ""))))
	request.Header.Set("Content-Type", nwp.MediaFrame)
	if response, err := b.client.Do(request); err == nil {
		response.Body.Close()
		t.Fatalf("the answer is HTTP %d", response.StatusCode)
	}
	<-deleted
}

func TestAnHTTPStatusBeatsACatchAllCode(t *testing.T) {
	t.Parallel()
	for code, status := range map[int]nps.Status{401: nps.Unauthenticated, 429: nps.LimitRate, 503: nps.Unavailable} {
		upstream := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(code)
			fmt.Fprint(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"not now"}}`)
		}))
		b := start(t, nil, dispatching(upstream))
		for _, protocol := range []string{"mcp", "a2a"} {
			b.dispatch(protocol, upstream, "", "").wantError(status, nps.CodeUpstreamFailed, "/message", "not now")
		}
	}
}

func TestAnMCPServerCannotSendTheBridgeElsewhere(t *testing.T) {
	t.Parallel()
	other := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other origin was called") }))
	upstream := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", other)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	start(t, nil, dispatching(upstream, other)).dispatch("mcp", upstream, `{`+tokenHeader+`}`, "").wantError(nps.NotFound, nps.CodeUpstreamFailed)
}

// parrot is an agent that repeats a message, unless its text names a state to end in.
func parrot(_ context.Context, request *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		task := a2a.NewSubmittedTask(request, request.Message)
		task.Status.State = a2a.TaskStateCompleted
		if text := request.Message.Parts[0].Text(); strings.HasPrefix(text, "TASK_STATE_") {
			task.Status.State = a2a.TaskState(text)
		}
		task.Artifacts = []*a2a.Artifact{{ID: "a", Parts: request.Message.Parts}}
		yield(task, nil)
	}
}

func TestOutboundA2A(t *testing.T) {
	t.Parallel()
	agent := a2asrv.NewHandler(a2asrv.AgentExecutorFunc(parrot))
	for _, c := range []struct {
		handler             http.Handler
		task, getTask, send string
	}{
		{a2asrv.NewJSONRPCHandler(agent), "/data/0/result/task", "GetTask", "SendMessage"},
		{a2av0.NewJSONRPCHandler(agent), "/data/0/result", "tasks/get", "message/send"},
	} {
		upstream := serve(t, c.handler)
		b := start(t, nil, dispatching(upstream))
		say := func(text string) reply {
			return b.dispatch("a2a", upstream, "", `{"rpc_params":{"id":"t-1","message":{"role":"user","parts":[{"type":"text","text":"`+text+`"}]}}}`)
		}
		say("hi").want(200, "/anchor_ref", "nps://bridge/a2a-jsonrpc-response/v1", c.task+"/artifacts/0/parts/0/text", "hi")
		say("TASK_STATE_FAILED").wantError(nps.DownstreamUnavailable, nps.CodeUpstreamFailed, "/details/success", "false")
		role := map[string]string{"SendMessage": "ROLE_USER", "message/send": "user"}[c.send]
		b.dispatch("a2a", upstream, `{"rpc_method":"`+c.send+`"}`, `{"message":{"messageId":"m","role":"`+role+`","parts":[{"kind":"text","text":"ho"}]}}`).
			want(200, c.task+"/artifacts/0/parts/0/text", "ho")
		// In MCP, this -32001 would mean "unauthenticated".
		b.dispatch("a2a", upstream, `{"rpc_method":"`+c.getTask+`"}`, `{"params":{"id":"none"}}`).wantError(nps.NotFound, nps.CodeUpstreamFailed, "/details/error/code", "-32001")
	}
}

type testService struct {
	testpb.UnimplementedTestServiceServer
}

func (testService) UnaryCall(ctx context.Context, request *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	if ending := request.GetResponseStatus(); ending != nil {
		return nil, status.Error(codes.Code(ending.GetCode()), ending.GetMessage())
	}
	tenant := strings.Join(metadata.ValueFromIncomingContext(ctx, "x-tenant"), "")
	return &testpb.SimpleResponse{Payload: request.GetPayload(), Username: tenant}, grpc.SetTrailer(ctx, metadata.Pairs("x-cost", "3"))
}

func (testService) StreamingOutputCall(request *testpb.StreamingOutputCallRequest, stream testpb.TestService_StreamingOutputCallServer) error {
	for range request.GetResponseParameters() {
		if err := stream.Send(&testpb.StreamingOutputCallResponse{}); err != nil {
			return err
		}
	}
	return nil
}

func serveGRPC(t *testing.T, server *grpc.Server) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func TestOutboundGRPCThroughReflection(t *testing.T) {
	t.Parallel()
	serverCertificate, roots := certificate("127.0.0.1")
	plain, secure := grpc.NewServer(), grpc.NewServer(grpc.Creds(credentials.NewServerTLSFromCert(serverCertificate)))
	testpb.RegisterTestServiceServer(plain, testService{})
	testpb.RegisterTestServiceServer(secure, testService{})
	reflection.RegisterV1(plain)
	grpc_reflection_v1alpha.RegisterServerReflectionServer(secure, reflection.NewServer(reflection.ServerOptions{Services: secure}))
	plainURL, secureAddress := "http://"+serveGRPC(t, plain), serveGRPC(t, secure)
	b := start(t, nil, dispatching(plainURL, "https://"+secureAddress), func(c *bridge.Config) { c.Roots = roots })

	for _, base := range []string{plainURL, secureAddress} {
		service := base + "/grpc.testing.TestService/"
		b.dispatch("grpc", service+"UnaryCall", `{"headers":{"X-Tenant":"acme"}}`, `{"payload":{"body":"aGk="}}`).want(200,
			"/anchor_ref", "nps://bridge/grpc-json-response/v1", "/data/0/messages", `[{"payload":{"body":"aGk="},"username":"acme"}]`,
			"/data/0/grpc_status", "0", "/data/0/grpc_message", "null", "/data/0/trailers/X-Cost", "3")
		b.dispatch("grpc", service+"StreamingOutputCall", "", `{"grpc_message":{"response_parameters":[{},{}]}}`).want(200, "/data/0/messages", "[{},{}]")
		b.dispatch("grpc", service+"UnaryCall", "", `{"no_such_field":1}`).wantError(nps.Unprocessable, nps.CodeParamsInvalid)
		b.dispatch("grpc", service+"Missing", "", "").wantError(nps.Unsupported, nps.CodeUpstreamFailed)
		for code, want := range map[string]nps.Status{"3": nps.BadParam, "6": nps.Conflict, "7": nps.Forbidden, "14": nps.Unavailable, "16": nps.Unauthenticated} {
			b.dispatch("grpc", service+"UnaryCall", "", `{"response_status":{"code":`+code+`,"message":"no"}}`).
				wantError(want, nps.CodeUpstreamFailed, "/details/grpc_status", code, "/details/grpc_message", "no")
		}
	}
	untrusting := start(t, nil, dispatching("https://"+secureAddress))
	wantIn(t, untrusting.dispatch("grpc", secureAddress+"/a.B/C", "", "").wantError(nps.DownstreamUnavailable, nps.CodeUpstreamFailed).body, "certificate")
}

type jsonCodec struct{}

func (jsonCodec) Name() string                       { return "json" }
func (jsonCodec) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (jsonCodec) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

func TestOutboundGRPCWithTheJSONCodec(t *testing.T) {
	t.Parallel()
	server := grpc.NewServer(grpc.ForceServerCodec(jsonCodec{}))
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "orders.OrderService", Methods: []grpc.MethodDesc{{
		MethodName: "Create",
		Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			var message json.RawMessage
			err := decode(&message)
			return map[string]any{"got": message, "as": metadata.ValueFromIncomingContext(ctx, "content-type")[0]}, err
		},
	}}}, nil)
	upstream := "http://" + serveGRPC(t, server)
	b := start(t, nil, dispatching(upstream))
	method := upstream + "/orders.OrderService/Create"
	for _, extras := range []string{"", `{"codec":"json"}`} {
		b.dispatch("grpc", method, extras, `{"n":`+bigInteger+`}`).want(200, "/data/0/messages", `[{"as":"application/grpc+json","got":{"n":`+bigInteger+`}}]`)
	}
	wantIn(t, b.dispatch("grpc", method, `{"codec":"proto"}`, "").wantError(nps.DownstreamUnavailable, nps.CodeUpstreamFailed).body, "reflection")
	b.dispatch("grpc", upstream+"/orders.OrderService", "", "").wantError(nps.Unprocessable, nps.CodeEndpointInvalid)
}
