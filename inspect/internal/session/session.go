// Package session has the rules that span messages.
package session

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/lint"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/wire"
)

func opposite(d report.Direction) report.Direction {
	return [...]report.Direction{report.EitherWay, report.ToClient, report.ToServer}[d]
}

// Tracker remembers the traffic so far. The zero value is ready.
type Tracker struct {
	connections  *simplelru.LRU[key, *connection]
	serial       uint64
	ids          *simplelru.LRU[key, *call]
	waiting      []*call // oldest first; some may no longer wait
	operations   *simplelru.LRU[key, operation]
	capabilities *simplelru.LRU[key, *capabilities]
	encrypted    *simplelru.LRU[key, encryptedUse]
}

// Sink takes a finding about an earlier frame. It may be nil.
type Sink = func(number int, f report.Finding)

var ruleBinary = rules.Warning("session.binary", "P1 §7.2",
	"A WebSocket frame is a text frame.",
	"An ANP message is JSON text, and bytes travel inside it as base64url. "+
		"Many peers drop a binary frame unread, even one that holds JSON.").
	Fix("send JSON in a text frame").
	Made(rules.Traffic.Change(rules.Frames, "^>", "> binary"))

// Observe applies the rules to the next frame.
func (s *Tracker) Observe(f report.Frame, r *report.Report) report.Pairing {
	if s.ids == nil {
		const size = 50_000
		s.connections, s.ids, s.operations = recent[*connection](size), recent[*call](size), recent[operation](size)
		s.capabilities, s.encrypted = recent[*capabilities](maxEndpoints), recent[encryptedUse](size)
	}
	o := observation{Frame: f, Pass: check.Pass{Summary: r.Summary}}
	var pairing report.Pairing
	switch r.Summary.Kind {
	case report.Request, report.Notification:
		o.parse()
		s.observeCall(&o)
	case report.Result, report.ErrorResponse:
		o.parse()
		pairing = s.observeAnswer(&o)
	case report.Unreadable:
		s.observeUnreadable(&o)
	}
	if pairing.Request.Kind == report.Request && r.Summary.Kind == report.Result {
		m := form.Parse(f.Data)
		lint.Check(m, lint.Options{Answering: pairing.Request, PairedByID: f.Direction == report.EitherWay})
		for _, found := range m.Finish("").Findings {
			if !slices.ContainsFunc(r.Findings,
				func(f report.Finding) bool { return f.Rule == found.Rule && f.Pointer == found.Pointer }) {
				r.Add(found)
			}
		}
	}
	if f.Binary {
		o.Findings = append(o.Findings,
			check.Finding{Finding: check.NewFinding(ruleBinary, "", "this is a binary frame, where ANP sends text")})
	}
	if len(o.Findings) > 0 {
		r.Add(o.Finish("").Findings...)
	}
	return pairing
}

// Waiting returns the number of the oldest request that may yet be reported as unanswered, or 0.
func (s *Tracker) Waiting() int {
	for len(s.waiting) > 0 && s.waiting[0].state != waiting {
		s.waiting[0], s.waiting = nil, s.waiting[1:]
	}
	if len(s.waiting) == 0 {
		return 0
	}
	return s.waiting[0].number
}

// Expire reports the requests that have waited 30 seconds by now.
func (s *Tracker) Expire(now time.Time, out Sink) {
	for s.Waiting() != 0 && !s.waiting[0].time.IsZero() && now.Sub(s.waiting[0].time) > answerTimeout {
		s.giveUp(s.waiting[0], out)
	}
}

// Close reports the requests that still wait on a connection which has ended.
func (s *Tracker) Close(name string, out Sink) {
	if s.connections == nil {
		return
	}
	if c, known := s.connections.Peek(keyOf(name)); known {
		for len(c.waiting) > 0 {
			s.giveUp(c.waiting[0], out)
		}
		s.connections.Remove(keyOf(name))
	}
}

// End reports the requests that still wait when the traffic is over.
func (s *Tracker) End(out Sink) {
	for s.Waiting() != 0 {
		s.giveUp(s.waiting[0], out)
	}
}

type observation struct {
	report.Frame
	check.Pass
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

// recent returns a map that keeps the entries that were added last.
func recent[V any](size int) *simplelru.LRU[key, V] {
	cache, _ := simplelru.NewLRU[key, V](size, nil) // fails only for a size below 1
	return cache
}
