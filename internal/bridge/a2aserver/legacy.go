package a2aserver

import (
	"context"
	"time"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/bridge/rpc"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// sendTask answers tasks/send, the method of A2A's first drafts that NPS tests a bridge with.
func (s *Server) sendTask(ctx context.Context, m rpc.Message) []byte {
	if m.Params.Get("id").Text() == "" {
		return m.Fail(nps.RPCInvalidParams, nps.Errorf(nps.CodeParamsInvalid, "params.id must name the task"))
	}
	ended, refusal := run(ctx, s.nodes, m.Params)
	if refusal != nil {
		return m.Fail(refusal.Status.A2A(), refusal)
	}
	status := []wire.Member{wire.SetText("state", "completed"),
		wire.SetText("timestamp", time.Now().UTC().Format(time.RFC3339Nano))}
	if ended.failure != nil {
		status[0] = wire.SetText("state", "failed")
		message := wire.NewObject(wire.SetText("role", "agent"), onePart("text", wire.Quote(ended.failure.Error())))
		status = append(status, wire.Set("message", message))
	}
	artifact := wire.NewObject(wire.SetText("name", ended.artifact),
		onePart("data", ended.data), nwp.Number("index", 0))
	return m.Result(wire.NewObject(
		wire.Set("id", m.Params.Get("id").Raw()),
		wire.Set("sessionId", m.Params.Get("sessionId").Raw()),
		wire.Set("status", wire.NewObject(status...)),
		wire.Set("artifacts", nwp.Array(artifact)),
		wire.Set("history", nwp.Array(m.Params.Get("message").Raw())),
	))
}

func onePart(kind string, content []byte) wire.Member {
	return wire.Set("parts", nwp.Array(wire.NewObject(wire.SetText("type", kind), wire.Set(kind, content))))
}
