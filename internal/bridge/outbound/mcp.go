package outbound

import (
	"cmp"
	"context"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// The last version of MCP that has a handshake, which most newer servers speak too, and the first that has none.
const (
	mcpVersion     = "2025-11-25"
	mcpSessionless = "2026-07-28"
)

// callMCP opens a session, makes one call and ends the session. It drives the library's transports
// without its client, which rounds a result's numbers and hides the codes -32003 and -32004.
func (c *call) callMCP(ctx context.Context) (answer, error) {
	method, params := c.mcpRequest()
	link := &mcpLink{call: c, ctx: ctx}
	client := &http.Client{Transport: link,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	streamable := &mcp.StreamableClientTransport{Endpoint: c.url.String(),
		HTTPClient: client, DisableStandaloneSSE: true}
	response, err := link.session(streamable, link.initialize, method, params)
	last := link.latest()
	// A server that refuses the handshake may be newer, or older. If neither helps, the first answer stands.
	retry := func(t mcp.Transport, open handshake) {
		if link.opened {
			return // the call was sent, and is never sent twice
		}
		if other, otherErr := link.session(t, open, method, params); link.opened {
			response, err, last = other, otherErr, link.latest()
		}
	}
	switch last.status {
	case http.StatusOK:
		retry(streamable, link.discover)
	case http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed:
		retry(streamable, link.discover)
		retry(&mcp.SSEClientTransport{Endpoint: c.url.String(), HTTPClient: client}, link.initialize)
	}
	switch {
	case err == nil:
	case last.err != nil:
		return answer{}, last.err
	case last.status == 0 || last.succeeded():
		return answer{}, nps.Errorf(nps.CodeUpstreamFailed, "%s did not answer as an MCP server: %v", c.url.Host, err)
	default:
		response = last.body
	}
	return rpcAnswer(nps.MCP, last.head, response, nps.FromMCP, toolFailure), nil
}

func (c *call) mcpRequest() (method string, params []byte) {
	method = cmp.Or(c.rpcMethod(), "tools/call")
	tool, named := c.extra("tool"), c.namedRPCParams()
	if method != "tools/call" || tool.Kind() != wire.String {
		return method, c.rpcParams().Raw()
	}
	arguments := firstOf(c.params.Get("arguments"), named.Get("arguments"), named).Raw()
	if arguments == nil {
		arguments = c.remainder("rpc_method")
	}
	return method, wire.NewObject(wire.Set("name", tool.Raw()), wire.Set("arguments", arguments))
}

// toolFailure finds the NPS error that older bridges send as a tool's result. Any other isError is
// an answer for the caller to read, with success false.
func toolFailure(result wire.Value) (bool, *nps.Error) {
	if !result.Get("isError").True() {
		return false, nil
	}
	reported, _ := wire.Parse([]byte(result.Find("/content/0/text").Text()))
	return true, nps.FailureIn(reported, http.StatusOK)
}
