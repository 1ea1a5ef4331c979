package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// overSocket gives each request a socket of its own. Whatever a faulty one does to the connection,
// a late answer or a close, then cannot affect the next.
func (s *session) overSocket(ctx context.Context, c caller, request []byte) *exchange {
	answers, x := s.roundTrip(ctx, c, 1, request)
	if x == nil {
		x = newExchange(request, answers[0])
	}
	return x
}

// roundTrip writes requests to a new socket, and reads count answers. After several requests it
// listens a little longer, for extra answers. If any is missing, failure says why.
func (s *session) roundTrip(
	ctx context.Context, c caller, count int, requests ...[]byte,
) (answers [][]byte, failure *exchange) {
	failed := &exchange{request: bytes.Join(requests, []byte("\n"))}
	start := time.Now()
	socket, err := c.client.Dial(ctx, c.endpoint, client.NoMailbox, nil)
	if err != nil {
		if refusal, ok := errors.AsType[*client.StatusError](err); ok {
			failed.status, failed.retryAfter = refusal.Status, refusal.RetryAfter()
		}
		failed.err, failed.unsent = err, true
		return nil, failed
	}
	defer closeAsync(socket)
	for _, request := range requests {
		if err == nil {
			err = socket.Write(ctx, websocket.MessageText, request)
		}
	}
	for err == nil && len(answers) < count {
		answers, err = s.readAnswer(ctx, socket, answers)
	}
	if err != nil {
		failed.answer, failed.err = bytes.Join(answers, []byte("\n")), describeEnd(err)
		return answers, failed
	}
	if len(requests) > 1 {
		grace, cancel := context.WithTimeout(ctx, max(100*time.Millisecond, time.Since(start)))
		defer cancel()
		for err == nil && len(answers) <= len(requests) {
			answers, err = s.readAnswer(grace, socket, answers)
		}
	}
	return answers, nil
}

// readAnswer reads one frame, and keeps it unless it is a greeting, a heartbeat or a push.
func (s *session) readAnswer(ctx context.Context, socket *client.Socket, answers [][]byte) ([][]byte, error) {
	_, frame, err := socket.Read(ctx)
	if err != nil {
		return answers, err
	}
	x, isBatch := newExchange(nil, frame), bytes.HasPrefix(bytes.TrimSpace(frame), []byte("["))
	if x.isResponse() || x.IsResponse() || isBatch {
		return append(answers, x.answer), nil
	}
	s.forwardPush(frame)
	return answers, nil
}

// forwardPush passes on a push that is not one of this run's own messages.
func (r *run) forwardPush(frame []byte) {
	e, _ := wire.ParseEnvelope(frame)
	if r.OnPush != nil && catalog.IsPush(e.Method.Text()) && !bytes.Contains(frame, []byte(`"`+idPrefix)) {
		r.OnPush(frame)
	}
}

// closeAsync does not wait for the peer's half of the closing handshake.
func closeAsync(socket *client.Socket) { go socket.Close(websocket.StatusNormalClosure, "") }

func describeEnd(err error) error {
	switch code := websocket.CloseStatus(err); {
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("no answer in time")
	case code >= 0:
		return fmt.Errorf("the socket was closed with the code %d, and no answer", code)
	}
	return errors.New("the socket was dropped without an answer")
}

// sendNotification returns an exchange with no answer, unless the endpoint gave one. Silence on a
// socket is known by the answer to a request that follows.
func (s *session) sendNotification(notification []byte) *exchange {
	if s.transport == HTTPS {
		return s.send(notification)
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.requestTimeout())
	defer cancel()
	marker := newExchange(s.capabilitiesCall(), nil).parsedRequest()
	answers, failure := s.roundTrip(ctx, s.caller, 1, notification, marker.Root.Raw())
	if failure != nil {
		return failure
	}
	for _, answer := range answers {
		if x := newExchange(notification, answer); !x.ID.Is(marker.ID.Text()) {
			return x
		}
	}
	return newExchange(notification, nil)
}
