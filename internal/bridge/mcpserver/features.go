package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// fromNodes takes the place of the library's own registries, which hold what was added at start-up.
// Nodes come and go.
func (s *Server) fromNodes(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		caller := ctx.Value(callerKey{}).(context.Context)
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
		listed.Annotations = &mcp.ToolAnnotations{
			ReadOnlyHint: tool.ReadOnly, IdempotentHint: tool.Idempotent,
			DestructiveHint: new(!tool.ReadOnly && !tool.Additive), OpenWorldHint: new(!tool.Offline),
		}
		if tool.AnswerSchema != nil {
			listed.OutputSchema = json.RawMessage(tool.AnswerSchema)
		}
		list.Tools = append(list.Tools, listed)
	}
}

// inputSchema makes sure that a schema says "object", or clients would refuse the whole list.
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
			summary := "The first records of " + node.Name + ". For more, add ?cursor= and the answer's next_cursor to the URI."
			list.Resources = append(list.Resources, &mcp.Resource{
				URI: "nwp://" + node.Name + "/", MIMEType: "application/json",
				Name: cmp.Or(node.DisplayName, node.Name), Description: cmp.Or(node.Summary, summary),
			})
		}
	}
}

func (s *Server) callTool(ctx context.Context, params wire.Value) ([]byte, error) {
	name := params.Get("name").Text()
	if name == "" {
		return nil, nps.Errorf(nps.CodeParamsInvalid, "params.name must name a tool")
	}
	arguments, err := argumentsOf(params.Get("arguments"))
	if err != nil {
		return s.toolFailure(err)
	}
	tool, answer, err := s.nodes.CallTool(ctx, nwp.Action{ID: name, Params: arguments})
	if err != nil {
		return s.toolFailure(err)
	}
	result := textResult(answer)
	if tool.AnswerSchema != nil {
		result = append(append(result, `"structuredContent":`...), answer...)
		result = append(result, ',')
	}
	return append(result, `"isError":false}`...), nil
}

// argumentsOf also takes the object as JSON text.
func argumentsOf(given wire.Value) (wire.Value, error) {
	if !nwp.Present(given) || given.Is("") {
		return nwp.EmptyObject(), nil
	} else if given.Kind() == wire.Object {
		return given, nil
	}
	arguments, err := wire.ParseObject([]byte(given.Text()))
	if err != nil {
		return given, nps.Errorf(nps.CodeParamsInvalid, "params.arguments is %s, and must be an object", given.Kind())
	}
	return arguments, nil
}

// toolFailure returns an isError result on stdio, as clients hide a JSON-RPC error from their model.
// MCP wants an error for an unknown tool, and NWP §16.3 for a refused credential and for anything over HTTP.
func (s *Server) toolFailure(err error) ([]byte, error) {
	failure := nps.AsError(err)
	if !s.onStdio || failure.Tool != "" || failure.Status == nps.Unauthenticated || failure.Status == nps.Forbidden {
		return nil, err
	}
	return append(textResult(failure.JSON()), `"isError":true}`...), nil
}

// textResult begins a result. It is written in place, as this is the path of every call and an answer may be large.
func textResult(answer []byte) []byte {
	result := append(make([]byte, 0, len(answer)+len(answer)/4+128), `{"content":[{"type":"text","text":`...)
	result, _ = jsontext.AppendQuote(result, answer) // a node's answer is JSON, and so UTF-8
	return append(result, `}],`...)
}

func (s *Server) readResource(ctx context.Context, uri string) ([]byte, error) {
	address, err := url.Parse(uri)
	if err != nil || address.Scheme != "nwp" {
		return nil, nps.Errorf(nps.CodeParamsInvalid, "params.uri must be an nwp:// URI from resources/list")
	}
	var answer []byte
	if strings.Trim(address.Path, "/") == "" {
		answer, err = s.nodes.Read(ctx, address.Host, address.Query().Get("cursor"))
	} else {
		err = nps.Errorf(nps.CodeToolNotFound, "a node is one resource, with no paths below it")
	}
	if err != nil {
		failure := *nps.AsError(err)
		if failure.URI = uri; failure.Code == nps.CodeToolNotFound {
			failure.Status = nps.NotFound // also for a node without records, which is not a resource
		}
		return nil, &failure
	}
	return json.Marshal(&mcp.ReadResourceResult{
		Cacheable: mcp.Cacheable{CacheScope: "private"},
		Contents:  []*mcp.ResourceContents{{URI: uri, MIMEType: "application/json", Text: string(answer)}},
	})
}
