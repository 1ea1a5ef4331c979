// Package mcpserver serves a bridge's nodes over MCP: actions as tools, and records as resources.
//
// The official library runs the life cycle, version negotiation and Streamable HTTP. Two things
// happen in front of it. Malformed requests and unknown methods get JSON-RPC errors where the
// library sends plain text. And tools/call is answered directly, because the library strips the
// message and data from the -32601 that NWP §16.3 demands for an unknown or ambiguous tool.
package mcpserver

import (
	"context"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/bridge/nps"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/bridge/rpc"
	"github.com/anpctl/anpctl/internal/wire"
)

const (
	methodInitialize = "initialize"
	methodCallTool   = "tools/call"
)

// methods are the six that a bridge must serve, and those that clients send unasked.
var methods = []string{
	methodInitialize, "ping", "tools/list", methodCallTool, "resources/list", "resources/read",
	"server/discover", "resources/templates/list",
}

// Server is an MCP server that keeps nothing between requests.
type Server struct {
	nodes    *backend.Set
	edge     rpc.Edge
	versions []string
	library  *mcp.Server
	http     *mcp.StreamableHTTPHandler
}

// New returns a server that takes messages of up to maxBody bytes.
func New(nodes *backend.Set, version string, maxBody int) *Server {
	s := &Server{nodes: nodes, edge: rpc.Edge{Code: nps.Status.MCP, MaxBody: maxBody}, versions: mcp.SupportedProtocolVersions()}
	s.library = mcp.NewServer(&mcp.Implementation{Name: "anpctl-bridge", Title: "anpctl bridge", Version: version}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}, Resources: &mcp.ResourceCapabilities{}},
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	s.library.AddReceivingMiddleware(s.fromNodes)
	s.http = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.library }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true,
		DisableLocalhostProtection: true, // the host checks Host and Origin for every protocol
		MaxRequestBodyBytes:        int64(maxBody),
	})
	return s
}

// answerDirectly returns the response to a call that the library is not to see, or nil.
func (s *Server) answerDirectly(ctx context.Context, m rpc.Message) []byte {
	if !slices.Contains(methods, m.Method) {
		return m.UnknownMethod()
	}
	needsParams := m.Method == methodInitialize || m.Method == "resources/read"
	if m.Params.Kind() != wire.Object && (needsParams || nwp.Present(m.Params)) {
		return m.Fail(nps.RPCInvalidParams, nps.Errorf(nps.CodeParamsInvalid, "params must be an object"))
	}
	version := m.Params.Get("_meta").Get(mcp.MetaKeyProtocolVersion)
	if m.Method != methodCallTool || version.Exists() && !slices.Contains(s.versions, version.Text()) {
		return nil
	}
	answer, err := s.callTool(ctx, m.Params.Get("name").Text(), m.Params.Get("arguments"))
	if err != nil {
		failure := nps.AsError(err)
		return m.Fail(failure.Status.MCP(), failure)
	}
	// Written in place, as this is the path of every call and an answer may be large.
	result := append(make([]byte, 0, len(answer)+len(answer)/4+128), `{"content":[{"type":"text","text":`...)
	result, _ = jsontext.AppendQuote(result, answer) // a node's answer is JSON, and so UTF-8
	result = append(result, `}],"isError":false`...)
	if version.Exists() { // since 2026-07-28, which is also when requests began to name their version
		result = append(result, `,"resultType":"complete"`...)
	}
	return m.Result(append(result, '}'))
}

func (s *Server) callTool(ctx context.Context, name string, arguments wire.Value) ([]byte, error) {
	switch {
	case name == "":
		return nil, nps.Errorf(nps.CodeParamsInvalid, "params.name must name a tool")
	case !nwp.Present(arguments):
		arguments = nwp.EmptyObject()
	case arguments.Kind() != wire.Object:
		return nil, nps.Errorf(nps.CodeParamsInvalid, "params.arguments is %s, and must be an object", arguments.Kind())
	}
	return s.nodes.Call(ctx, nwp.Action{ID: name, Params: arguments})
}

// callerKey finds the caller's own context in the one that the library hands on, which it cuts
// loose from the caller's cancellation.
type callerKey struct{}

func withCaller(ctx context.Context) context.Context { return context.WithValue(ctx, callerKey{}, ctx) }
