package server

import (
	"slices"
	"time"

	"github.com/anpctl/anpctl/inspect"
)

// Outcome is a word for what became of a request, a socket or a push.
type Outcome string

// The outcomes.
const (
	Answered  Outcome = "answered"  // a request that changes nothing
	Accepted  Outcome = "accepted"  // a message is stored
	Repeated  Outcome = "repeated"  // a retry got the first result
	Refused   Outcome = "refused"   // with an error code or an HTTP status
	Ignored   Outcome = "ignored"   // a notification, which gets no answer
	Opened    Outcome = "opened"    // a socket
	Closed    Outcome = "closed"    // a socket
	Delivered Outcome = "delivered" // a listener confirmed a push
	Waiting   Outcome = "waiting"   // a listener is slow to confirm one
	Failed    Outcome = "failed"    // the connection broke
)

// Event is an entry in the endpoint's log. Its strings may come from a peer, unescaped.
type Event struct {
	Time      time.Time `json:"time"`
	Transport string    `json:"transport"` // an HTTP method, WSS or TLS
	Peer      string    `json:"peer,omitempty"`
	Path      string    `json:"path,omitempty"` // without its query, which may hold a token
	// Caller is the DID that the hop proved. Sender and Target are as the message states them.
	Caller    string  `json:"caller,omitempty"`
	Method    string  `json:"method,omitempty"`
	Sender    string  `json:"sender,omitempty"`
	Target    string  `json:"target,omitempty"`
	MessageID string  `json:"message_id,omitempty"`
	Outcome   Outcome `json:"outcome"`
	Status    int     `json:"status,omitzero"` // of HTTP
	Code      int     `json:"code,omitzero"`   // of JSON-RPC
	ANPCode   string  `json:"anp_code,omitempty"`
	Detail    string  `json:"detail,omitempty"`
	// Fault lists the faults that were injected.
	Fault        string            `json:"fault,omitempty"`
	Milliseconds float64           `json:"ms,omitzero"`
	Findings     []inspect.Finding `json:"findings,omitempty"`
}

func (s *Server) log(event Event) {
	event.Time = s.config.Now()
	s.config.Log(event)
}

// logReply logs a request with what it got. The event holds what the transport knows.
func (s *Server) logReply(event Event, r *reply, start time.Time) {
	event.Method, event.MessageID = r.request.Method, r.request.MessageID
	event.Sender, event.Target = r.request.Sender, r.request.Target
	event.Outcome, event.Findings, event.Fault, event.Detail = r.outcome, slices.Concat(r.findings, event.Findings), r.fault, r.private
	if r.refusal != nil {
		event.Code, event.ANPCode = r.refusal.Code, r.refusal.ANPCode
	}
	event.Milliseconds = float64(time.Since(start).Microseconds()) / 1000
	s.log(event)
}
