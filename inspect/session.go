package inspect

import (
	"time"

	"github.com/anpctl/anpctl/inspect/internal/session"
)

// Session applies the rules that span messages: it pairs answers with requests, and holds each
// request to what came before. The zero Session is ready. It is not safe for concurrent use.
//
// Its memory is bounded: it waits for 10,000 requests at a time, and remembers at least the latest
// 50,000 ids, operations and conversations. [ReplaySet.Limit] bounds the nonces.
type Session struct {
	// OnUnanswered is given a finding about an earlier request, once that has waited too long.
	OnUnanswered func(number int, f Finding)
	// Replays holds the nonces. Use it for a report whose proofs are judged after [Session.Observe].
	Replays ReplaySet

	tracker session.Tracker
}

// Observe adds to a message's report what the messages before it reveal. Call it in arrival order,
// with a report from [Lint] or a [Verifier].
func (s *Session) Observe(f Frame, r *Report) Pairing {
	s.Expire(f.Time)
	s.Replays.Check(r)
	return s.tracker.Observe(f, r)
}

// Waiting returns the number of the oldest request that may yet be reported as unanswered, or 0.
func (s *Session) Waiting() int { return s.tracker.Waiting() }

// Expire reports the requests that have waited 30 seconds by now. Observe does so by itself; call
// this while a live connection is quiet.
func (s *Session) Expire(now time.Time) { s.tracker.Expire(now, s.OnUnanswered) }

// Close reports the requests that still wait on a connection which has ended.
func (s *Session) Close(name string) { s.tracker.Close(name, s.OnUnanswered) }

// End reports the requests that still wait when the traffic is over.
func (s *Session) End() { s.tracker.End(s.OnUnanswered) }
