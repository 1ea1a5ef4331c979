package bridge_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

func toolNames(t *testing.T, session *mcp.ClientSession) (names []string) {
	for _, tool := range must(session.ListTools(t.Context(), nil)).Tools {
		names = append(names, tool.Name)
	}
	slices.Sort(names)
	return names
}

func callTool(t *testing.T, session *mcp.ClientSession, name, arguments string) (string, *jsonrpc.Error) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	if failure, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return "", failure
	}
	if err != nil || result.IsError {
		t.Fatalf("%s: %v, %+v", name, err, result)
	}
	return result.Content[0].(*mcp.TextContent).Text, nil
}

func wantCode(t *testing.T, failure *jsonrpc.Error, code int, inData ...string) {
	t.Helper()
	if failure == nil || failure.Code != int64(code) {
		t.Fatalf("got the error %+v, want the code %d", failure, code)
	}
	wantIn(t, failure.Data, inData...)
}

func TestBridgeIn01AllSixMCPMethods(t *testing.T) {
	t.Parallel()
	b := start(t, nodes{"orders-node": actionNode(t, "orders.lookup"), "products": serve(t, newNode(nwp.MemoryNode))})
	for _, version := range mcp.SupportedProtocolVersions() {
		session := b.mcpClient(version)
		if hello := session.InitializeResult(); hello.ProtocolVersion != version || hello.Capabilities.Tools == nil || hello.Capabilities.Resources == nil {
			t.Errorf("%s: initialize gave %+v", version, hello)
		}
		if err := session.Ping(t.Context(), nil); err != nil && version < "2026" { // which has no ping
			t.Errorf("%s: ping: %v", version, err)
		}
		if names := toolNames(t, session); !slices.Equal(names, []string{"orders-node__orders_lookup"}) {
			t.Errorf("%s: the tools are %v", version, names)
		}
		text, _ := callTool(t, session, "orders-node__orders_lookup", `{"n":`+bigInteger+`}`)
		wantIn(t, text, `"action_id":"orders.lookup"`, `"params":{"n":`+bigInteger+`}`)

		resources := must(session.ListResources(t.Context(), nil)).Resources
		if len(resources) != 1 || resources[0].URI != "nwp://products/" || resources[0].Name != "Shop" {
			t.Fatalf("%s: the resources are %+v", version, resources)
		}
		wantIn(t, must(session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: resources[0].URI})).Contents[0].Text, `"data":[{"limit":100}]`)
	}
}

func TestBridgeIn01ResourcesWithoutAMemoryNode(t *testing.T) {
	t.Parallel()
	b := start(t, nodes{"orders": actionNode(t, "orders.lookup")})
	b.rpc("/mcp", "resources/list", "{}").want(200, "/result/resources", "[]")
	for _, uri := range []string{"nwp://orders/", "nwp://nobody/"} {
		b.rpc("/mcp", "resources/read", `{"uri":"`+uri+`"}`).want(200, "/error/code", "-32602", "/error/data/error", nps.CodeToolNotFound, "/error/data/uri", uri)
	}
	b.rpc("/mcp", "resources/read", `{"uri":"file:///notes.txt"}`).want(200, "/error/code", "-32602")
	b.rpc("/mcp", "resources/read", `{}`).want(200, "/error/code", "-32602")
}

func TestBridgeIn04BareNames(t *testing.T) {
	t.Parallel()
	session := start(t, nodes{"orders": actionNode(t, "orders.lookup", "status"), "billing": actionNode(t, "status")}).mcpClient("")
	for _, name := range []string{"orders_lookup", "orders.lookup", "ORDERS__Orders_Lookup"} {
		text, _ := callTool(t, session, name, "{}")
		wantIn(t, text, `"action_id":"orders.lookup"`)
	}
	_, failure := callTool(t, session, "status", "{}")
	wantCode(t, failure, -32601, nps.CodeToolNotFound, `"candidates":[`, "orders__status", "billing__status")
	wantIn(t, failure.Message, "orders__status", "billing__status")
}

func TestBridgeIn05ErrorsAreJSONRPCErrors(t *testing.T) {
	t.Parallel()
	orders := nodes{"orders": actionNode(t, "run")}
	session := start(t, orders).mcpClient("")
	_, failure := callTool(t, session, "run", `{"fail":"NPS-AUTH-UNAUTHENTICATED"}`)
	wantCode(t, failure, -32001, "NPS-AUTH-UNAUTHENTICATED", "NWP-TEST-FAULT")
	_, failure = callTool(t, session, "nope", "{}")
	wantCode(t, failure, -32601, nps.CodeToolNotFound, `"tool":"nope"`)
	_, failure = callTool(t, start(t, orders, timeoutFor(nps.Timeout)).mcpClient(""), "run", `{"stall":true}`)
	wantCode(t, failure, -32603, "NPS-SERVER-TIMEOUT", nps.CodeUpstreamFailed)
}

// The official client hides -32003 and -32004, so the whole table is read off the wire.
func TestEveryStatusReachesMCP(t *testing.T) {
	t.Parallel()
	b := start(t, nodes{"shop": serve(t, newNode(nwp.ComplexNode, "run"))})
	for _, row := range statusTable {
		status, code := string(row.status), strconv.Itoa(row.mcp)
		b.rpc("/mcp", "tools/call", `{"name":"run","arguments":{"fail":"`+status+`"}}`).
			want(200, "/error/code", code, "/error/data/status", status, "/error/data/error", "NWP-TEST-FAULT", "/result", "")
		if row.status == nps.NotFound {
			code = "-32602"
		}
		b.rpc("/mcp", "resources/read", `{"uri":"nwp://shop/?cursor=`+status+`"}`).
			want(200, "/error/code", code, "/error/data/status", status, "/error/data/error", "NWP-TEST-FAULT")
	}
}

// statusTable is NWP §16.3.
var statusTable = []struct {
	status          nps.Status
	http, mcp, grpc int
}{
	{"NPS-CLIENT-BAD-FRAME", 400, -32600, 3},
	{"NPS-CLIENT-BAD-PARAM", 400, -32602, 3},
	{"NPS-CLIENT-UNPROCESSABLE", 422, -32602, 3},
	{"NPS-CLIENT-NOT-FOUND", 404, -32601, 5},
	{"NPS-CLIENT-GONE", 410, -32602, 5},
	{"NPS-CLIENT-CONFLICT", 409, -32004, 10},
	{"NPS-AUTH-UNAUTHENTICATED", 401, -32001, 16},
	{"NPS-AUTH-FORBIDDEN", 403, -32003, 7},
	{"NPS-LIMIT-RATE", 429, -32005, 8},
	{"NPS-LIMIT-BUDGET", 429, -32005, 8},
	{"NPS-LIMIT-RESOURCE", 429, -32005, 8},
	{"NPS-LIMIT-PAYLOAD", 413, -32005, 8},
	{"NPS-SERVER-UNSUPPORTED", 501, -32601, 12},
	{"NPS-SERVER-INTERNAL", 500, -32603, 13},
	{"NPS-SERVER-UNAVAILABLE", 503, -32603, 14},
	{"NPS-DOWNSTREAM-UNAVAILABLE", 502, -32603, 14},
	{"NPS-SERVER-TIMEOUT", 504, -32603, 4},
	{"NPS-SERVER-ENCODING-UNSUPPORTED", 415, -32603, 13},
}

func TestMCPEdge(t *testing.T) {
	t.Parallel()
	b := start(t, nodes{"orders": actionNode(t, "run")})
	post := func(body string, headers ...string) reply { return b.send(http.MethodPost, "/mcp", body, headers...) }
	call := rpcCall("tools/call", `{"name":"run"}`)

	post(`{"jsonrpc":"2.0",`).want(400, "/error/code", "-32700", "/id", "null")
	post(`{"id":7,"method":"ping"}`).want(400, "/error/code", "-32600", "/id", "7")
	post(`{"jsonrpc":"2.0","id":{},"method":"ping"}`).want(400, "/error/code", "-32600", "/id", "null")
	post(rpcCall("prompts/get", "{}")).want(200, "/error/code", "-32601", "/error/data", "")
	post(rpcCall("tools/call", "{}")).want(200, "/error/code", "-32602")
	post(rpcCall("tools/call", `{"name":"run","arguments":[1]}`)).want(200, "/error/code", "-32602")
	post(`{"jsonrpc":"2.0","id":1,"method":"resources/read"}`).want(200, "/error/code", "-32602")
	post(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"run"}}`).want(202)
	post("\uFEFF"+rpcCall("ping", "{}")).want(200, "/result", "{}")
	post(`{"jsonrpc":"2.0","id":`+bigInteger+`,"method":"tools/call","params":{"name":"run"}}`).want(200, "/id", bigInteger, "/result/isError", "false")
	post(`{"jsonrpc":"2.0","id":`+bigInteger+`,"method":"ping"}`).want(200, "/id", bigInteger)
	post(rpcCall("initialize", `{"protocolVersion":5}`)).want(200, "/error/code", "-32602")
	post(`{"jsonrpc":"2.0","params":{"a":1,"a":2},"id":7,"method":"ping"}`).want(400, "/error/code", "-32600", "/id", "7")

	const notice = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	post("[" + notice + "]").want(202)
	post("[]").want(200, "/error/code", "-32600")
	post("["+call+","+notice+",5,"+rpcCall("unheard-of", "{}")+","+rpcCall("tools/call", `{"name":"nope"}`)+"]").want(200,
		"/0/result/content/0/type", "text", "/1/error/code", "-32600", "/2/error/code", "-32601", "/3/error/data/tool", "nope", "/4", "")

	post(call, "Mcp-Protocol-Version", "2025-11-25", "Mcp-Name", "other").want(200, "/result/isError", "false")
	post(call, "Mcp-Protocol-Version", "2026-07-28", "Mcp-Name", "other").want(400)
	post(call, "Mcp-Protocol-Version", "1999-01-01").want(400)
	b.get("/mcp").want(405)

	for _, message := range []string{call, rpcCall("tools/list", "{}")} {
		event := b.send(http.MethodPost, "/mcp/sse", message, "Accept", "text/event-stream").want(200)
		wantIn(t, event.header.Get("Content-Type"), "text/event-stream")
		wantIn(t, event.body, "event: message\ndata: {\"jsonrpc\"", "}\n\n")
	}
}

func TestABridgeWithoutBackends(t *testing.T) {
	t.Parallel()
	start(t, nil).rpc("/mcp", "tools/call", `{"name":"run"}`).want(200, "/error/code", "-32603", "/error/data/error", nps.CodeDispatcherMissing)
}

func TestOddAnswersOfANode(t *testing.T) {
	t.Parallel()
	describing := newNode(nwp.ActionNode, "run", "a.b", "a_b")
	b := start(t, nodes{"orders": serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			describing.ServeHTTP(w, r)
			return
		}
		fmt.Fprint(w, must(wire.Parse(must(io.ReadAll(r.Body)))).Find("/params/say").Text())
	}))})
	answering := func(body string) reply {
		return b.rpc("/mcp", "tools/call", `{"name":"run","arguments":{"say":`+string(wire.Quote(body))+`}}`)
	}
	for _, valid := range []string{`{"a":1,"a":2}`, `{"cut":"\ud83d"}`, `{"status":"NPS-OK"}`, `{"error":"none"}`} {
		answering("\uFEFF"+valid+"\n").want(200, "/result/content/0/text", valid)
	}
	for body, status := range map[string]nps.Status{
		`{"status":"NPS-CLIENT-UNAUTHORIZED"}`: nps.Unauthenticated, `{"status":"NPS-SERVER-ERROR"}`: nps.Internal,
		`{"frame":"0xFE"}`: nps.Internal, `{"frame":254}`: nps.Internal, "<html>": nps.DownstreamUnavailable, "": nps.DownstreamUnavailable,
	} {
		answering(body).want(200, "/error/data/status", string(status))
	}
	b.rpc("/mcp", "tools/call", `{"name":"orders__a_b"}`).want(200, "/error/data/candidates", `["a.b","a_b"]`)
}
