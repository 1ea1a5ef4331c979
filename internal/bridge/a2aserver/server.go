// Package a2aserver serves a bridge's actions as A2A skills, in three dialects on one endpoint:
// A2A 1.0 and 0.3 through the official library, and NPS's tasks/send, which that library lacks.
package a2aserver

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	a2alog "github.com/a2aproject/a2a-go/v2/log"

	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/bridge/rpc"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// Server is an A2A agent whose every task has ended by the time that it answers.
type Server struct {
	nodes   *backend.Set
	version string
	edge    rpc.Edge
	v1, v03 http.Handler
}

// New returns a server that takes requests of up to maxBody bytes.
func New(nodes *backend.Set, version string, maxBody int) *Server {
	return &Server{
		nodes: nodes, version: version, edge: rpc.Edge{Code: nps.Status.A2A, MaxBody: maxBody},
		v1:  a2asrv.NewJSONRPCHandler(agent{nodes}),
		v03: a2av0.NewJSONRPCHandler(agent{nodes}),
	}
}

// ServeHTTP serves A2A's JSON-RPC binding. The method's name picks the dialect.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m, ok := s.edge.Read(w, r)
	switch {
	case !ok:
	case !m.IsCall():
		rpc.Answer(w, m, m.Invalid("A2A has no batches"))
	case m.Method == "tasks/send":
		rpc.Answer(w, m, s.sendTask(r.Context(), m))
	default:
		ctx := context.WithValue(r.Context(), paramsKey{}, m.Params)
		r = r.WithContext(a2alog.AttachLogger(ctx, slog.New(slog.DiscardHandler)))
		r.Body = io.NopCloser(bytes.NewReader(m.Root.Raw()))
		if strings.Contains(m.Method, "/") {
			s.v03.ServeHTTP(responseFixer{w, m.ID, true}, r)
		} else {
			s.v1.ServeHTTP(responseFixer{w, m.ID, false}, r)
		}
	}
}

// responseFixer corrects the library's responses, each of which comes in one write.
type responseFixer struct {
	http.ResponseWriter
	id    wire.Value // which the library reads as a float
	isV03 bool
}

func (w responseFixer) Write(text []byte) (int, error) {
	response, err := wire.ParseObject(text)
	if err != nil { // the framing of an event stream
		return w.ResponseWriter.Write(text)
	}
	edits := []wire.Member{wire.Set("id", w.id.Raw())}
	if fault := response.Get("error"); fault.Exists() {
		var fixes []wire.Member
		// The request has been parsed by now, so it is the parameters that did not fit.
		if code, _ := fault.Get("code").Int(); code == nps.RPCParseError {
			fixes = []wire.Member{nwp.Number("code", nps.RPCInvalidParams), wire.Drop("data")}
		} else if w.isV03 { // whose Go client cannot read an error with an array as its data
			fixes = []wire.Member{wire.Set("data", fault.Find("/data/0").Raw())}
		}
		edits = append(edits, wire.Set("error", fault.Edit(fixes...)))
	}
	_, err = w.ResponseWriter.Write(response.Edit(edits...))
	return len(text), err
}

// Flush lets the library send an event stream.
func (w responseFixer) Flush() { _ = http.NewResponseController(w.ResponseWriter).Flush() }
