package mcpserver

import (
	"context"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/anpctl/anpctl/internal/bridge/rpc"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// askLibrary has the library answer one call in a session of its own, as its stateless HTTP handler does.
func (s *Server) askLibrary(ctx context.Context, m rpc.Message) []byte {
	request, err := jsonrpc.DecodeMessage(m.Root.Raw())
	if err != nil {
		return m.Invalid(err.Error())
	}
	var state mcp.ServerSessionState
	if m.Method != methodInitialize {
		state.InitializeParams = &mcp.InitializeParams{}
	}
	e := &exchange{request: make(chan jsonrpc.Message, 1), response: make(chan []byte, 1), closed: make(chan struct{})}
	e.request <- request
	session, err := s.library.Connect(withCaller(ctx), e, &mcp.ServerSessionOptions{State: &state})
	if err != nil {
		return m.Fail(nps.RPCInternalError, nps.AsError(err))
	}
	defer session.Close()
	select {
	case text := <-e.response:
		response, _ := wire.Parse(text)
		return response.Edit(wire.Set("id", m.ID.Raw())) // the library reads a numeric id as a float
	case <-ctx.Done():
		return nil
	}
}

// exchange is an mcp.Transport, and its connection, that carries one request and its response.
type exchange struct {
	request  chan jsonrpc.Message
	response chan []byte
	closed   chan struct{}
	closing  sync.Once
}

func (e *exchange) Connect(context.Context) (mcp.Connection, error) { return e, nil }

func (e *exchange) SessionID() string { return "" }

func (e *exchange) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case request := <-e.request:
		return request, nil
	case <-e.closed:
		return nil, io.EOF
	}
}

func (e *exchange) Write(_ context.Context, message jsonrpc.Message) error {
	text, err := jsonrpc.EncodeMessage(message)
	if _, isResponse := message.(*jsonrpc.Response); isResponse {
		e.response <- text
	}
	return err
}

func (e *exchange) Close() error {
	e.closing.Do(func() { close(e.closed) })
	return nil
}
