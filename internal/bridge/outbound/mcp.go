package outbound

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/anpctl/anpctl/internal/bridge/nps"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/transport"
	"github.com/anpctl/anpctl/internal/wire"
)

// mcpVersion is the last version of MCP that has a handshake. Newer servers speak it too.
const mcpVersion = "2025-11-25"

// callMCP opens a session, makes one call and ends the session. It drives the library's transports
// without its client, which rounds a result's numbers and hides the codes -32003 and -32004.
func (c *call) callMCP(ctx context.Context) (answer, error) {
	method, params := c.mcpRequest()
	link := &mcpLink{call: c, ctx: ctx}
	client := &http.Client{Transport: link, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := link.session(&mcp.StreamableClientTransport{Endpoint: c.url.String(), HTTPClient: client, DisableStandaloneSSE: true}, method, params)
	last := link.latest()
	if last.version == "" && (last.status == http.StatusBadRequest || last.status == http.StatusNotFound || last.status == http.StatusMethodNotAllowed) {
		// MCP tells a client to try the older HTTP+SSE transport after these. If that is no better, the first answer stands.
		if older, olderErr := link.session(&mcp.SSEClientTransport{Endpoint: c.url.String(), HTTPClient: client}, method, params); olderErr == nil {
			response, err, last = older, nil, link.latest()
		}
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
	return true, nps.ErrorIn(reported)
}

// mcpLink is the library's way to one endpoint. It holds every request to the policy and the
// deadline, and remembers what the library does not report.
type mcpLink struct {
	*call
	ctx context.Context

	mu   sync.Mutex
	last linkState
}

type linkState struct {
	head
	body    []byte // of a response that is no success
	err     error
	version string // once the handshake has settled it
}

func (l *mcpLink) latest() linkState {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}

// session returns the response to the call, or the error response to the handshake.
func (l *mcpLink) session(t mcp.Transport, method string, params []byte) ([]byte, error) {
	conn, err := t.Connect(l.ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	hello := wire.NewObject(
		wire.SetText("protocolVersion", mcpVersion), wire.Set("capabilities", []byte("{}")),
		wire.Set("clientInfo", wire.NewObject(wire.SetText("name", "anpctl-bridge"), wire.SetText("version", l.config.Version))),
	)
	response, err := l.ask(conn, []byte(`"anpctl-initialize"`), "initialize", hello)
	greeting, _ := wire.Parse(response)
	if err != nil || !greeting.Get("result").Exists() || method == "initialize" {
		return response, err
	}
	l.mu.Lock()
	l.last.version = cmp.Or(greeting.Find("/result/protocolVersion").Text(), mcpVersion)
	l.mu.Unlock()
	if err := conn.Write(l.ctx, &jsonrpc.Request{Method: "notifications/initialized"}); err != nil {
		return nil, err
	}
	return l.ask(conn, l.rpcID(), method, params)
}

func (l *mcpLink) ask(conn mcp.Connection, id []byte, method string, params []byte) ([]byte, error) {
	request, err := jsonrpc.DecodeMessage(rpcRequest(id, method, params))
	if err == nil {
		err = conn.Write(l.ctx, request)
	}
	for err == nil {
		var message jsonrpc.Message
		message, err = conn.Read(l.ctx)
		switch m := message.(type) {
		case *jsonrpc.Response:
			if _, fromServer := errors.AsType[*jsonrpc.Error](m.Error); m.Error != nil && !fromServer {
				return nil, m.Error // the library's word for a stream that ended early
			}
			return jsonrpc.EncodeMessage(m)
		case *jsonrpc.Request:
			if m.IsCall() {
				err = conn.Write(l.ctx, replyTo(m))
			}
		}
	}
	return nil, err
}

// replyTo answers what a server asks in the middle of a call.
func replyTo(request *jsonrpc.Request) *jsonrpc.Response {
	if request.Method == "ping" {
		return &jsonrpc.Response{ID: request.ID, Result: []byte("{}")}
	}
	return &jsonrpc.Response{ID: request.ID, Error: &jsonrpc.Error{Code: nps.RPCMethodNotFound, Message: "a bridge has no user or model to ask"}}
}

// RoundTrip implements http.RoundTripper.
func (l *mcpLink) RoundTrip(r *http.Request) (*http.Response, error) {
	state := l.latest()
	response, err := l.send(r, state.version)
	state = linkState{err: err, version: state.version}
	if err == nil {
		state.head = head{response.StatusCode, response.Header}
		if state.succeeded() {
			response.Body = http.MaxBytesReader(nil, response.Body, nwp.MaxAnswer)
		} else {
			state.body, state.err = nwp.ReadAnswer(l.url.Host, response)
			response.Body = io.NopCloser(bytes.NewReader(state.body))
		}
	}
	// How the session ends is no part of the answer.
	if r.Method != http.MethodDelete {
		l.mu.Lock()
		l.last = state
		l.mu.Unlock()
	}
	return response, err
}

func (l *mcpLink) send(r *http.Request, version string) (*http.Response, error) {
	// Under HTTP+SSE the server names the URL to post to, and that URL would get the target's headers.
	if _, err := l.policy.admit(r.URL.String()); err != nil || transport.Origin(r.URL) != transport.Origin(l.url) {
		return nil, cmp.Or(err, refused("the server named another origin"))
	}
	r = r.Clone(l.ctx)
	for name, values := range l.header {
		if r.Header.Get(name) == "" {
			r.Header[name] = values
		}
	}
	r.Header.Del("Idempotency-Key") // it would stand for each of the session's requests
	if version != "" {
		r.Header.Set("Mcp-Protocol-Version", version)
	}
	return l.http.RoundTrip(r)
}
