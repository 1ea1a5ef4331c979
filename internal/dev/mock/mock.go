// Package mock is a scripted ANP server on loopback, for tests of clients.
package mock

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/wire"
)

// Request is one that the server has received.
type Request struct {
	*http.Request
	wire.Envelope
	Text []byte
}

// Reply is one way of answering.
type Reply func(w http.ResponseWriter, r Request)

// Server gives its replies in turn, and the last one from then on.
type Server struct {
	*httptest.Server
	mu       sync.Mutex
	requests []Request
}

// Start runs a server until the test ends.
func Start(t testing.TB, replies ...Reply) *Server {
	s := new(Server)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := Request{Request: r}
		request.Text, _ = io.ReadAll(r.Body)
		request.Envelope, _ = wire.ParseEnvelope(request.Text)
		s.mu.Lock()
		turn := min(len(s.requests), len(replies)-1)
		s.requests = append(s.requests, request)
		s.mu.Unlock()
		replies[turn](w, request)
	}))
	t.Cleanup(s.Close)
	return s
}

// Requests returns those received so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// SocketURL is the server's URL with the scheme ws.
func (s *Server) SocketURL() string { return "ws" + strings.TrimPrefix(s.URL, "http") }

// Response writes a JSON-RPC response around its result or error member.
func Response(id []byte, member string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%s}`, id, member)
}

// Respond answers with a [Response] that has the request's id.
func Respond(member string) Reply {
	return func(w http.ResponseWriter, r Request) { _, _ = w.Write(Response(r.ID.Raw(), member)) }
}

// Accept answers that the call was accepted.
var Accept = Respond(`"result":{"accepted":true}`)

// Status answers with a status, a body, and pairs of header names and values.
func Status(code int, body string, header ...string) Reply {
	return func(w http.ResponseWriter, _ Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

// HangUp cuts the connection.
func HangUp(http.ResponseWriter, Request) { panic(http.ErrAbortHandler) }

// OnSocket accepts an upgrade, runs talk, and then reads until the client has gone.
func OnSocket(talk func(*Socket)) Reply {
	return func(w http.ResponseWriter, r Request) {
		conn, err := websocket.Accept(w, r.Request, nil)
		if err != nil {
			return
		}
		defer conn.CloseNow()
		s := &Socket{conn, r.Request}
		talk(s)
		for s.Next().Root.Exists() {
			continue
		}
	}
}

// Push accepts an upgrade, and sends frames without waiting for anything.
func Push(frames ...[]byte) Reply { return OnSocket(func(s *Socket) { s.Send(frames...) }) }

// Socket is the server's end of a WebSocket.
type Socket struct {
	*websocket.Conn
	Upgrade *http.Request
}

// Next reads a frame. At the end of the connection, its Root does not exist.
func (s *Socket) Next() wire.Envelope {
	_, frame, _ := s.Read(s.Upgrade.Context())
	envelope, _ := wire.ParseEnvelope(frame)
	return envelope
}

// Send writes text frames.
func (s *Socket) Send(frames ...[]byte) {
	for _, frame := range frames {
		_ = s.Write(s.Upgrade.Context(), websocket.MessageText, frame)
	}
}
