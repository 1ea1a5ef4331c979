package inspect

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
)

// Direction says which way a message went.
type Direction uint8

// The directions. A plain log of messages does not tell.
const (
	EitherWay Direction = iota
	ToServer
	ToClient
)

func (d Direction) opposite() Direction { return [...]Direction{EitherWay, ToClient, ToServer}[d] }

// Frame is a message as it was seen on a connection. Only Number and Data are needed.
type Frame struct {
	// Number is the caller's name for the frame, from 1 up. Findings refer to other frames by it.
	Number int
	Data   []byte
	Time   time.Time
	// Connection names a socket or an HTTP exchange. Ids are unique within one.
	Connection string
	// Endpoint names the server. What it says about its capabilities holds for all its connections.
	Endpoint  string
	Direction Direction
	// Binary marks a binary WebSocket frame.
	Binary bool
}

// Pairing tells which call a frame answers. The zero Pairing means none.
type Pairing struct {
	Number  int
	Request Summary
	Latency time.Duration // 0 without times
}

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

	connections  recent[*connection]
	serial       uint64
	ids          recent[*call]
	waiting      []*call // oldest first; some may no longer wait
	operations   recent[operation]
	capabilities recent[*capabilities]
	encrypted    recent[encryptedUse]
}

// Observe adds to a message's report what the messages before it reveal. Call it in arrival order,
// with a report from [Lint] or a [Verifier].
func (s *Session) Observe(f Frame, report *Report) Pairing {
	s.Expire(f.Time)
	s.Replays.Check(report)
	o := observation{Frame: f, pass: pass{summary: report.Summary}}
	var pairing Pairing
	switch report.Summary.Kind {
	case Request, Notification:
		o.parse()
		s.observeCall(&o)
	case Result, ErrorResponse:
		o.parse()
		pairing = s.observeAnswer(&o)
	case Unreadable:
		s.observeUnreadable(&o)
	}
	if pairing.Request.Kind == Request && report.Summary.Kind == Result {
		for _, found := range Lint(f.Data, LintOptions{Answering: pairing.Request, PairedByID: f.Direction == EitherWay}).Findings {
			if !slices.ContainsFunc(report.Findings, func(f Finding) bool { return f.Rule == found.Rule && f.Pointer == found.Pointer }) {
				report.Add(found)
			}
		}
	}
	if f.Binary {
		o.findings = append(o.findings, ruleBinary.finding("", "this is a binary frame, where ANP sends text"))
	}
	if len(o.findings) > 0 {
		report.Add(o.finish("").Findings...)
	}
	return pairing
}

// Waiting returns the number of the oldest request that may yet be reported as unanswered, or 0.
func (s *Session) Waiting() int {
	for len(s.waiting) > 0 && s.waiting[0].state != waiting {
		s.waiting[0], s.waiting = nil, s.waiting[1:]
	}
	if len(s.waiting) == 0 {
		return 0
	}
	return s.waiting[0].number
}

// Expire reports the requests that have waited 30 seconds by now. Observe does so by itself; call
// this while a live connection is quiet.
func (s *Session) Expire(now time.Time) {
	for s.Waiting() != 0 && !s.waiting[0].time.IsZero() && now.Sub(s.waiting[0].time) > patience {
		s.giveUp(s.waiting[0])
	}
}

// Close reports the requests that still wait on a connection which has ended.
func (s *Session) Close(name string) {
	if c, known := s.connections.get(keyOf(name)); known {
		for len(c.waiting) > 0 {
			s.giveUp(c.waiting[0])
		}
		s.connections.remove(keyOf(name))
	}
}

// End reports the requests that still wait when the traffic is over.
func (s *Session) End() {
	for s.Waiting() != 0 {
		s.giveUp(s.waiting[0])
	}
}

// observation is a frame under the session's rules.
type observation struct {
	Frame
	pass
}

// parse cannot fail on a message whose report has a kind.
func (o *observation) parse() { o.Envelope, _ = wire.ParseEnvelope(o.Data) }

// key stands for some strings, so that a peer's long ones cost no memory. The seed is secret, which
// keeps a peer from making two keys collide.
type key uint64

var keySeed = maphash.MakeSeed()

func keyOf(parts ...string) key {
	var hash maphash.Hash
	hash.SetSeed(keySeed)
	for _, part := range parts {
		maphash.WriteComparable(&hash, len(part))
		_, _ = hash.WriteString(part)
	}
	return key(hash.Sum64())
}

// recent is a map that keeps at least the latest entries put, and at most twice as many.
type recent[V any] struct{ current, previous map[key]V }

const recentEntries = 50_000

func (r *recent[V]) get(k key) (V, bool) {
	if value, found := r.current[k]; found {
		return value, true
	}
	value, found := r.previous[k]
	return value, found
}

func (r *recent[V]) put(k key, value V) { r.putWithin(recentEntries, k, value) }

func (r *recent[V]) putWithin(entries int, k key, value V) {
	if r.current == nil || len(r.current) >= entries {
		r.previous, r.current = r.current, map[key]V{}
	}
	r.current[k] = value
}

func (r *recent[V]) remove(k key) {
	delete(r.current, k)
	delete(r.previous, k)
}
