package mcpserver

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/bridge/rpc"
	"github.com/anpctl/anpctl/internal/wire"
)

// ServeHTTP serves Streamable HTTP.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m, ok := s.edge.Read(w, r)
	if !ok {
		return
	}
	if accept := r.Header.Get("Accept"); strings.Contains(accept, eventStream) && !strings.Contains(accept, "json") {
		w = &eventWriter{ResponseWriter: w}
	}
	if !m.IsCall() && !m.IsBatch() {
		rpc.Answer(w, m, nil) // without sessions, no notification has anything to change
		return
	}
	if s.headersAgree(r.Header, m) {
		if m.IsBatch() || !fitsFloat(m.ID) {
			rpc.Answer(w, m, s.answer(r.Context(), m))
			return
		}
		if response := s.answerDirectly(r.Context(), m); response != nil {
			rpc.Answer(w, m, response)
			return
		}
	}
	r = r.Clone(withCaller(r.Context()))
	r.Body = io.NopCloser(bytes.NewReader(m.Root.Raw()))
	// The library insists on both headers. NPS's own clients and a plain curl send neither.
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, "+eventStream)
	s.http.ServeHTTP(w, r)
}

// fitsFloat reports whether the library's HTTP handler would send an id back as it came.
func fitsFloat(id wire.Value) bool {
	number, whole := id.Int()
	return id.Kind() == wire.String || whole && -1<<53 <= number && number <= 1<<53
}

// headersAgree reports whether MCP's headers, where sent, say what the message says.
// Otherwise the library writes the refusal.
func (s *Server) headersAgree(header http.Header, m rpc.Message) bool {
	version, method, name := header.Get("Mcp-Protocol-Version"), header.Get("Mcp-Method"), header.Get("Mcp-Name")
	if version != "" && !slices.Contains(s.versions, version) {
		return false
	}
	if version < sessionless { // which brought the other two
		return true
	}
	subject := cmp.Or(m.Params.Get("name").Text(), m.Params.Get("uri").Text())
	encoded := "=?base64?" + base64.StdEncoding.EncodeToString([]byte(subject)) + "?="
	return (method == "" || method == m.Method) && (name == "" || name == subject || name == encoded)
}

const eventStream = "text/event-stream"

// eventWriter sends a JSON response as one event, for a client that accepts nothing else.
// It relies on the response coming in one write.
type eventWriter struct {
	http.ResponseWriter
	started, isEvent bool
}

func (w *eventWriter) WriteHeader(status int) {
	w.started, w.isEvent = true, status == http.StatusOK
	if w.isEvent {
		w.Header().Set("Content-Type", eventStream)
		w.Header().Del("Content-Length")
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *eventWriter) Write(response []byte) (int, error) {
	if !w.started {
		w.WriteHeader(http.StatusOK)
	}
	if !w.isEvent {
		return w.ResponseWriter.Write(response)
	}
	event := slices.Concat([]byte("event: message\ndata: "), wire.Compact(response), []byte("\n\n"))
	_, err := w.ResponseWriter.Write(event)
	return len(response), err
}
