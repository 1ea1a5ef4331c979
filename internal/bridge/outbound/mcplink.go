package outbound

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// mcpLink is the library's way to one endpoint. It checks every request against the policy and the
// deadline, and remembers what the library does not report.
type mcpLink struct {
	*call
	ctx    context.Context
	opened bool // a handshake has succeeded

	mu   sync.Mutex
	last linkState
}

type linkState struct {
	head
	body    []byte // of a response that is not a success
	err     error
	version string // once the handshake has settled it
}

func (l *mcpLink) latest() linkState {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}

// handshake opens a session and returns the server's greeting. If that went well, it also returns
// what each request then needs in its _meta, which may be nothing.
type handshake func(mcp.Connection) (greeting []byte, meta []wire.Member, ok bool, err error)

// session returns the response to the call, or to a handshake that failed.
func (l *mcpLink) session(t mcp.Transport, open handshake, method string, params []byte) ([]byte, error) {
	l.setVersion("")
	conn, err := t.Connect(l.ctx)
	if err != nil {
		return nil, err
	}
	defer l.close(conn)
	greeting, meta, ok, err := open(conn)
	if l.opened = ok; !ok || method == "initialize" {
		return greeting, err
	}
	if given, err := wire.ParseObject(params); err == nil && meta != nil {
		own := given.Get("_meta")
		if own.Kind() != wire.Object {
			own = nwp.EmptyObject()
		}
		params = given.Edit(wire.Set("_meta", own.Edit(meta...)))
	}
	return l.ask(conn, l.rpcID(), method, params)
}

// close ends the session also after the deadline. It waits for half of the time that is left at
// most, so that a slow close does not turn an answer into a timeout.
func (l *mcpLink) close(conn mcp.Connection) {
	closed := make(chan error, 1)
	go func() { closed <- conn.Close() }()
	deadline, _ := l.ctx.Deadline() // every dispatch has one
	select {
	case <-closed:
	case <-time.After(time.Until(deadline) / 2):
	case <-l.ctx.Done():
	}
}

func (l *mcpLink) initialize(conn mcp.Connection) ([]byte, []wire.Member, bool, error) {
	hello := wire.NewObject(wire.SetText("protocolVersion", mcpVersion), wire.Set("capabilities", []byte("{}")),
		wire.Set("clientInfo", l.clientInfo()))
	response, err := l.ask(conn, []byte(`"anpctl-initialize"`), "initialize", hello)
	greeting, _ := wire.Parse(response)
	if !greeting.Get("result").Exists() {
		return response, nil, false, err
	}
	l.setVersion(cmp.Or(greeting.Find("/result/protocolVersion").Text(), mcpVersion))
	err = conn.Write(l.ctx, &jsonrpc.Request{Method: "notifications/initialized"})
	return response, nil, err == nil, err
}

func (l *mcpLink) discover(conn mcp.Connection) ([]byte, []wire.Member, bool, error) {
	meta := []wire.Member{
		wire.SetText(mcp.MetaKeyProtocolVersion, mcpSessionless),
		wire.Set(mcp.MetaKeyClientCapabilities, []byte("{}")), wire.Set(mcp.MetaKeyClientInfo, l.clientInfo()),
	}
	response, err := l.ask(conn, []byte(`"anpctl-discover"`), "server/discover",
		wire.NewObject(wire.Set("_meta", wire.NewObject(meta...))))
	greeting, _ := wire.Parse(response)
	versions := slices.Collect(greeting.Find("/result/supportedVersions").Children())
	return response, meta, slices.ContainsFunc(versions, func(v wire.Value) bool { return v.Is(mcpSessionless) }), err
}

func (l *mcpLink) clientInfo() []byte {
	return wire.NewObject(wire.SetText("name", "anpctl-bridge"), wire.SetText("version", l.config.Version))
}

// setVersion sets the version that requests name in their header.
func (l *mcpLink) setVersion(version string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last.version = version
}

func (l *mcpLink) ask(conn mcp.Connection, id []byte, method string, params []byte) ([]byte, error) {
	request, err := jsonrpc.DecodeMessage(wire.NewRequest(id, method, params))
	if err == nil {
		err = conn.Write(l.ctx, request)
	}
	for err == nil {
		var message jsonrpc.Message
		message, err = conn.Read(l.ctx)
		switch m := message.(type) {
		case *jsonrpc.Response:
			if _, fromServer := errors.AsType[*jsonrpc.Error](m.Error); m.Error != nil && !fromServer {
				return nil, m.Error // the library's error for a stream that ended early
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
	return &jsonrpc.Response{ID: request.ID,
		Error: &jsonrpc.Error{Code: nps.RPCMethodNotFound, Message: "a bridge has no user or model to ask"}}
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
	// How the session ends is not part of the answer.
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
	if r.Method == http.MethodDelete {
		r = r.Clone(r.Context()) // which the library bounds
	} else {
		r = r.Clone(l.ctx)
	}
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
