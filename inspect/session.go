package inspect

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/anpctl/anpctl/inspect/internal/session"
)

// Session applies the rules that span messages: it pairs answers with requests, and checks each
// request against what came before. The zero Session is ready. It is not safe for concurrent use.
//
// Its memory is bounded: it waits for 10,000 requests at a time, and remembers at least the latest
// 50,000 ids, operations and conversations. [ReplaySet.Limit] bounds the nonces.
type Session struct {
	// OnUnanswered is given a finding about an earlier request, once that has waited too long.
	OnUnanswered func(number int, f Finding)
	// Replays has the nonces. Use it for a report whose proofs are judged after [Session.Observe].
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

// Refused ends an HTTP exchange whose answer was a status, such as 401, so that its request is not unanswered.
func (s *Session) Refused(name string) { s.tracker.Close(name, nil) }

// End reports the requests that still wait when the traffic is over.
func (s *Session) End() { s.tracker.End(s.OnUnanswered) }

// ReplaySet finds one key and nonce on two different requests. The same message twice is a retry,
// but the same HTTP signature twice is a replay.
// It takes some 20 to 40 bytes for each request. The zero value is ready; it is not safe for
// concurrent use, because the order of messages decides which one is the replay.
type ReplaySet struct {
	// Limit, if not 0, bounds memory: at least the last Limit requests are remembered, and at most twice that.
	Limit int

	seeds           [2]maphash.Seed
	recent, earlier map[nonceKey]uint32
}

// nonceKey is 96 bits of a hash whose seed no sender knows.
type nonceKey [3]uint32

// Check remembers a report's origin proof and HTTP signatures, and marks the report if a nonce was used
// before. Only an authentic request counts: a forged one must not spoil a nonce, and pushes repeat them.
func (s *ReplaySet) Check(r *Report) {
	for i := range r.Proofs {
		switch proof := &r.Proofs[i]; {
		case !proof.Authentic || proof.Nonce == "" || proof.Delivered:
		case proof.Kind == OriginProof:
			if seen, same := s.remember(proof); seen && !same {
				r.MarkReplayed()
			}
		case proof.Header != "" && !slices.ContainsFunc(r.Proofs[:i], func(p Proof) bool {
			return p.Header != "" && p.KeyID == proof.KeyID && p.Nonce == proof.Nonce
		}):
			if seen, _ := s.remember(proof); seen {
				r.MarkHeaderReplayed(i)
			}
		}
	}
}

// remember reports whether a proof's nonce was seen before, and if so, whether with the same digest.
func (s *ReplaySet) remember(proof *Proof) (seen, same bool) {
	if s.recent == nil {
		s.seeds, s.recent = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, map[nonceKey]uint32{}
	}
	type use struct {
		keyID, nonce string
		inHeader     bool // a hop may take the nonce of the origin proof that it carries
	}
	u := use{proof.KeyID, proof.Nonce, proof.Header != ""}
	first, second := maphash.Comparable(s.seeds[0], u), maphash.Comparable(s.seeds[1], u)
	key, digest := nonceKey{uint32(first), uint32(first >> 32), uint32(second)},
		uint32(maphash.Bytes(s.seeds[0], proof.Digest[:]))

	before, seen := s.recent[key]
	if !seen {
		before, seen = s.earlier[key]
	}
	if !seen {
		if s.Limit > 0 && len(s.recent) >= s.Limit {
			s.earlier, s.recent = s.recent, map[nonceKey]uint32{}
		}
		s.recent[key] = digest
	}
	return seen, before == digest
}
