package conformance

import (
	"bytes"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
)

func idempotencyProbes() []probe {
	return controlled(
		must("idempotency.retry", "P1 §9.1, §9.2", "A retry with a fresh proof gets the first result",
			func(s *session) verdict {
				return sameResult(s.first.exchange, s.retry(s.first.exchange, s.again()))
			}),
		must("idempotency.resend", "P1 §6.2.6, §9.2",
			"The very same request gets the first result, or is refused as a replay", func(s *session) verdict {
				x := s.retry(s.first.exchange, s.first.request)
				if _, _, replayed := s.method().ProofCodes(); x.is(replayed, unauthorized) {
					// P1 A.6 also asks for a replay policy, and does not say which comes first.
					return exactly(replayed, unauthorized).judge(x, s.first.baseline)
				}
				return sameResult(s.first.exchange, x)
			}),
		should("idempotency.created-at", "P1 §9.1, §13.2", "A retry with a later created_at gets the first result",
			func(s *session) verdict {
				later := s.first.proof.created.Add(2 * time.Second).UTC().Format(time.RFC3339)
				request := s.again(setText("/params/meta/created_at", later))
				return sameResult(s.first.exchange, s.retry(s.first.exchange, request))
			}),
		must("idempotency.trace-id", "P1 §6.2.9, §13.3", "A retry with another trace id gets the first result",
			ignoresTraceID),
		must("idempotency.conflict", "P1 §9.1", "The same operation_id with another body gets 1008",
			func(s *session) verdict {
				x := s.send(s.again(otherText()))
				return exactly(idempotencyConflict).judge(x, s.first.baseline).after(s.first.exchange)
			}),
		must("idempotency.other-message", "P1 §6.2.7, §9.1", "The same operation_id on another message gets 1008",
			func(s *session) verdict {
				x := s.send(s.again(otherText(), setText("/params/meta/message_id", newID())))
				return exactly(idempotencyConflict).judge(x, s.first.baseline).after(s.first.exchange)
			}),
		must("idempotency.scope", "P1 §9.1", "An operation_id does not conflict with a message to another target",
			withUnknownDID(scopesByTarget)),
	)
}

// again returns the control message as a client would retry it: with a new id and a fresh proof.
func (s *session) again(edits ...edit) []byte {
	return s.signed(s.first.unsigned, append(edits, setText("/id", newID()))...)
}

// retry sends a request late enough that processing it again would give another accepted_at.
func (s *session) retry(first *exchange, request []byte) *exchange {
	resolution := 10 * time.Millisecond
	at, err := wire.ParseTime(first.Result.Get("accepted_at").Text())
	if err == nil && at.Nanosecond() == 0 && !first.Result.Get("group_event_seq").Exists() {
		resolution = time.Second
	}
	s.sleep(time.Until(first.ended.Add(resolution)))
	return s.send(request)
}

// stampsResults is the control of [sameResult]: a message that is processed gets a result that
// differs by more than the ids that it echoes.
func stampsResults(s *session) verdict {
	later := s.closing(s.first.baseline) // sent after the retries, and so late enough too
	if later == nil {
		return skip("no second message was sent")
	}
	if !later.accepted() {
		return skip("a second good message is not accepted (%s)", later.outcome())
	}
	for _, name := range []string{"accepted_at", "group_event_seq"} {
		if !sameValue(s.first.Result.Get(name), later.Result.Get(name)) {
			return pass(later)
		}
	}
	return skip("a new message gets the same accepted_at, so a result does not show whether a retry was processed")
}

// sameResult compares what identifies an operation. An endpoint may add, say, that this is a repeat.
func sameResult(first, retry *exchange) verdict {
	const expected = "the first result again"
	if v := isAccepted(retry); !v.passed() {
		v.expected = expected
		return v.after(first)
	}
	for _, name := range []string{"message_id", "operation_id", "accepted_at", "group_event_seq"} {
		if !sameValue(first.Result.Get(name), retry.Result.Get(name)) {
			return fail("its "+name+" differs, so it was processed twice", expected, first, retry)
		}
	}
	return pass(first, retry).given(stampsResults)
}

// sameValue ignores spelling: escapes, the order of members, and how a time is written.
func sameValue(a, b wire.Value) bool {
	if moment, err := wire.ParseTime(a.Text()); err == nil {
		other, _ := wire.ParseTime(b.Text())
		return moment.Truncate(time.Millisecond).Equal(other.Truncate(time.Millisecond))
	}
	one, _ := wire.Canonical(a.Raw())
	other, _ := wire.Canonical(b.Raw())
	return bytes.Equal(one, other)
}

// ignoresTraceID tries both names, since an endpoint may refuse either as unknown.
func ignoresTraceID(s *session) verdict {
	for _, pointer := range []string{"/params/meta/trace_id", "/params/meta/x_trace_id"} {
		message := s.message()
		if first := s.send(s.signed(message, setText(pointer, newID()))); first.accepted() {
			request := s.signed(message, setText(pointer, newID()), setText("/id", newID()))
			return sameResult(first, s.retry(first, request))
		}
	}
	return skip("the endpoint accepts no trace id in meta")
}

// scopesByTarget needs a second recipient to pass, since an endpoint may refuse an unknown one
// before it looks at the operation_id. The sender is one, unless it is the first.
func scopesByTarget(s *session, other string) verdict {
	if self := s.Client.Identity().DID; s.To != self && !s.Group {
		other = self
	}
	x := s.send(s.again(setText("/params/meta/target/did", other), setText("/params/meta/message_id", newID())))
	id := s.first.Result.Get("message_id")
	repeated := x.accepted() && id.Exists() && sameValue(id, x.Result.Get("message_id"))
	switch {
	case repeated, x.is(idempotencyConflict):
		return fail("it was taken for the first operation, and got "+x.outcome(), "an answer of its own",
			s.first.exchange, x)
	case x.accepted() && x.Result.Get("message_id").Exists():
		return pass(s.first.exchange, x).given(detectsConflicts)
	}
	return skip("needs a second recipient: --to another agent on the sender's own endpoint (%s)", x.got())
}
