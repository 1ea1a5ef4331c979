package conformance

import (
	"bytes"
	"context"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/wire"
)

// push is a message to the identity itself, with the frame that delivered it as its answer.
type push struct {
	*exchange
	missed verdict // a skip, if there is no frame
}

func pushProbes() []probe {
	withPush := func(judge func(*exchange) verdict) func(*session) verdict {
		return func(s *session) verdict {
			if s.pushed == nil {
				s.pushed = new(push)
				s.pushed.exchange, s.pushed.missed = s.awaitPush()
			}
			if s.pushed.exchange == nil {
				return s.pushed.missed
			}
			return judge(s.pushed.exchange)
		}
	}
	// A socket that answers no request may still push.
	return []probe{
		must("push.envelope", "P1 §5.3, §6.1", "A push is a notification with meta and body",
			withPush(isNotification)).onSocket().evenWithoutRPC(),
		must("push.proof", "P1 A.8, A.9", "A proof that is passed on is the sender's own, unchanged",
			withPush(keepsProof)).onSocket().evenWithoutRPC(),
	}
}

func (s *session) awaitPush() (*exchange, verdict) {
	sender := s.https
	if sender.skipReason != "" {
		sender = s
	}
	switch {
	case s.openErr != nil, sender.skipReason != "":
		return nil, skip("%s", s.skipReason)
	case s.To != s.Client.Identity().DID && !s.Group:
		return nil, skip("only the recipient sees a push, so --to must name the identity itself, or its group")
	}
	if v := sender.sendFirst(); !v.passed() {
		return nil, v
	}
	ctx, cancel := context.WithTimeout(s.ctx, sender.requestTimeout())
	defer cancel()
	socket, err := s.client.Dial(ctx, s.endpoint, client.PeekMailbox, nil)
	if err != nil {
		return nil, skip("the socket could not be opened: %s", client.ProblemOf(err))
	}
	defer socket.CloseNow()

	id := newID()
	arrived := make(chan []byte, 1)
	go func() {
		defer close(arrived)
		for {
			_, frame, err := socket.Read(ctx)
			if err != nil {
				return
			} else if bytes.Contains(frame, []byte(id)) {
				arrived <- frame
				return
			}
			s.forwardPush(frame)
		}
	}()
	// Once it has answered a ping, the endpoint has most likely registered the listener.
	settle, stop := context.WithTimeout(ctx, time.Second)
	_ = socket.Ping(settle)
	stop()
	sent := sender.send(sender.signed(sender.message(withID(id))))
	frame := <-arrived
	if frame == nil {
		return nil, skip("no push came for a message that got %s", sent.outcome())
	}
	return newExchange(sent.request, frame), verdict{}
}

func isNotification(x *exchange) verdict {
	const expected = "a notification with no id, whose params hold meta, body and perhaps auth"
	if x.Meta.Kind() != wire.Object || x.Body.Kind() != wire.Object {
		return fail("its params have no meta and body, so the recipient cannot verify the sender's proof", expected, x)
	}
	report := inspect.Lint(x.answer, inspect.LintOptions{})
	if f := report.FirstError(); f != nil {
		return fail(f.Message, expected, x)
	}
	return pass(x)
}

func keepsProof(x *exchange) verdict {
	carried := x.Auth.Get("origin_proof")
	switch {
	case !carried.Exists():
		return skip("the push carries no proof, which P3 allows")
	case !sameValue(carried, x.parsedRequest().Auth.Get("origin_proof")):
		return fail("the push carries a different proof from the message's", "the sender's origin_proof, unchanged", x)
	}
	return pass(x)
}
