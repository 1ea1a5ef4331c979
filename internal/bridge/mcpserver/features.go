package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/anpctl/anpctl/internal/bridge/nps"
	"github.com/anpctl/anpctl/internal/wire"
)

// fromNodes takes the place of the library's own registries, which hold what was added at start-up.
// Nodes come and go.
func (s *Server) fromNodes(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		caller := ctx.Value(callerKey{}).(context.Context)
		switch request := request.(type) {
		case *mcp.CallToolRequest: // only in a batch
			arguments, _ := wire.Parse(request.Params.Arguments)
			answer, err := s.callTool(caller, request.Params.Name, arguments)
			if err != nil {
				return nil, wireError(nps.AsError(err).Status.MCP(), err)
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(answer)}}}, nil
		case *mcp.ReadResourceRequest:
			return s.readResource(caller, request.Params.URI)
		}
		result, err := next(ctx, method, request)
		if err != nil {
			return nil, err
		}
		switch list := result.(type) {
		case *mcp.ListToolsResult:
			s.listTools(caller, list)
		case *mcp.ListResourcesResult:
			s.listResources(caller, list)
		}
		return result, nil
	}
}

func (s *Server) listTools(ctx context.Context, list *mcp.ListToolsResult) {
	for _, tool := range s.nodes.Tools(ctx) {
		listed := &mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: inputSchema(tool.ParamsSchema)}
		if tool.ReadOnly || tool.Idempotent {
			listed.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: tool.ReadOnly, IdempotentHint: tool.Idempotent}
		}
		list.Tools = append(list.Tools, listed)
	}
}

// inputSchema makes sure that a schema says "object", for want of which clients refuse the whole list.
func inputSchema(schema []byte) json.RawMessage {
	parsed, err := wire.ParseObject(schema)
	if err != nil {
		return json.RawMessage(`{"type":"object","additionalProperties":true}`)
	}
	return parsed.Edit(wire.SetText("type", "object"))
}

func (s *Server) listResources(ctx context.Context, list *mcp.ListResourcesResult) {
	for _, node := range s.nodes.List(ctx) {
		if node.Type.Queryable() {
			list.Resources = append(list.Resources, &mcp.Resource{
				URI: "nwp://" + node.Name + "/", Name: cmp.Or(node.DisplayName, node.Name), MIMEType: "application/json",
				Description: cmp.Or(node.Summary, "The first records of "+node.Name+". For more, add ?cursor= and the answer's next_cursor to the URI."),
			})
		}
	}
}

func (s *Server) readResource(ctx context.Context, uri string) (mcp.Result, error) {
	address, err := url.Parse(uri)
	if err != nil || address.Scheme != "nwp" {
		return nil, wireError(nps.RPCInvalidParams, nps.Errorf(nps.CodeParamsInvalid, "params.uri must be an nwp:// URI from resources/list"))
	}
	var answer []byte
	if strings.Trim(address.Path, "/") == "" {
		answer, err = s.nodes.Read(ctx, address.Host, address.Query().Get("cursor"))
	} else {
		err = nps.Errorf(nps.CodeToolNotFound, "a node is one resource, with no paths below it")
	}
	if err != nil {
		failure := *nps.AsError(err)
		failure.URI = uri
		if failure.Status == nps.NotFound || failure.Code == nps.CodeToolNotFound {
			return nil, wireError(nps.RPCInvalidParams, failure.WithStatus(nps.NotFound))
		}
		return nil, wireError(failure.Status.MCP(), &failure)
	}
	return &mcp.ReadResourceResult{
		Cacheable: mcp.Cacheable{CacheScope: "private"},
		Contents:  []*mcp.ResourceContents{{URI: uri, MIMEType: "application/json", Text: string(answer)}},
	}, nil
}

func wireError(code int, err error) error {
	failure := nps.AsError(err)
	sent := &jsonrpc.Error{Code: int64(code), Message: failure.Error(), Data: failure.JSON()}
	if code == nps.RPCMethodNotFound {
		return disguised{sent}
	}
	return sent
}

// disguised keeps the message of a -32601, which the library replaces if errors.Is can see the code.
type disguised struct{ sent *jsonrpc.Error }

func (d disguised) Error() string { return d.sent.Message }

func (d disguised) As(target any) bool {
	pointer, ok := target.(**jsonrpc.Error)
	if ok {
		*pointer = d.sent
	}
	return ok
}
