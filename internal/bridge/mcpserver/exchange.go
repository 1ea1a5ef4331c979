package mcpserver

import (
	"context"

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
	text, err := s.exchange(ctx, request, &state)
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return m.Fail(nps.RPCInternalError, nps.AsError(err))
	}
	response, _ := wire.Parse(text)
	return response.Edit(wire.Set("id", m.ID.Raw())) // the library reads a numeric id as a float
}

func (s *Server) exchange(ctx context.Context, request jsonrpc.Message, state *mcp.ServerSessionState) ([]byte, error) {
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	session, err := s.library.Connect(withCaller(ctx), serverEnd, &mcp.ServerSessionOptions{State: state})
	if err != nil {
		return nil, err
	}
	defer session.Close()
	conn, _ := clientEnd.Connect(ctx) // it only wraps a pipe
	defer conn.Close()
	if err := conn.Write(ctx, request); err != nil {
		return nil, err
	}
	response, err := conn.Read(ctx)
	if err != nil {
		return nil, err
	}
	return jsonrpc.EncodeMessage(response)
}
