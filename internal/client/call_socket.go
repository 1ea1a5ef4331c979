package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/coalesce"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// strayGrace is how long a call still waits for its own response after one that matches no call.
const strayGrace = 2 * time.Second

type socketKey struct {
	chosen bool
	url    string
}

// socketSlot holds the one socket that the calls to an endpoint share.
type socketSlot struct {
	mu      sync.Mutex
	current *callSocket
	// failure is that of the last dial. The calls that waited for it share it, or their timeouts would add up.
	failure atomic.Pointer[error]
}

// callSocket matches the responses on a socket to the calls that wait for them.
type callSocket struct {
	conn *Socket
	dead chan struct{}
	err  error // why it is dead

	requests coalesce.Group[[]byte]

	mu      sync.Mutex
	waiting map[string]*waiter // by id
	// retired means that the socket takes no more calls, because one gave up on it: a late
	// response could be taken for that of a later call with the same id.
	retired bool
	// abandoned has the ids of the calls that gave up. Their late responses are no fault of the server's.
	abandoned []string
	largest   int // the size of its largest request
}

type waiter struct {
	response, stray chan []byte
	gone            chan struct{}
	// other is the last frame that was neither a call nor a response. It may be a greeting, so the
	// call waits on, but it may also be all the answer that there will be.
	other atomic.Pointer[[]byte]
}

func (c *Client) attemptOnSocket(ctx context.Context, e Endpoint, r Request) outcome {
	s, w, err := c.register(ctx, e, r.id)
	if err != nil {
		o := outcome{err: err}
		if status, ok := errors.AsType[*StatusError](err); ok {
			o.body, o.retryAfter = status.Body, status.RetryAfter()
		}
		return o
	}
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, c.transport.Timeout())
	defer cancel()
	var body []byte
	// A write that fails is a whole batch's, so this request may be out and answered. If not, the reader knows why.
	if err = s.write(ctx, r.Envelope); !r.notification {
		body, err = s.await(ctx, w)
	}
	if err != nil || r.notification {
		s.leave(r.id, w, err != nil)
		o := outcome{body: body, err: c.explainSocket(e, err)}
		if failure, ok := errors.AsType[*transport.Error](o.err); ok && s.refusedAsTooBig(r.Envelope, err) {
			failure.Permanent = true
		}
		return o
	}
	c.emit(Event{Kind: Received, Endpoint: e, Data: body, Duration: time.Since(start)})
	o := readResponse(e, r, body)
	s.leave(r.id, w, o.err != nil || idKey(o.response.ID) != r.id)
	return o
}

// register reserves an id on the endpoint's socket. Calls that have the same id take turns.
func (c *Client) register(ctx context.Context, e Endpoint, id string) (*callSocket, *waiter, error) {
	slot, _ := c.sockets.LoadOrStore(socketKey{e.chosen, e.URL.String()}, new(socketSlot))
	w := &waiter{response: make(chan []byte, 1), stray: make(chan []byte, 1), gone: make(chan struct{})}
	for {
		s, ahead, err := slot.(*socketSlot).register(ctx, c, e, id, w)
		if ahead == nil {
			return s, w, err
		}
		<-ahead.gone // it has a timeout
	}
}

func (slot *socketSlot) register(ctx context.Context, c *Client, e Endpoint, id string, w *waiter) (s *callSocket, ahead *waiter, err error) {
	earlier := slot.failure.Load()
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.current != nil {
		if ahead, usable := slot.current.add(id, w); usable {
			return slot.current, ahead, nil
		}
	}
	if failure := slot.failure.Load(); failure != earlier {
		return nil, nil, *failure
	}
	conn, err := c.Dial(ctx, e, NoMailbox, nil)
	if err != nil {
		if ctx.Err() == nil {
			slot.failure.Store(new(err))
		}
		return nil, nil, err
	}
	s = &callSocket{conn: conn, dead: make(chan struct{}), waiting: map[string]*waiter{id: w}}
	slot.current = s
	go s.read(func(frame []byte) { c.emit(Event{Kind: Unsolicited, Endpoint: e, Data: frame}) })
	return s, nil, nil
}

func (slot *socketSlot) close() {
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.current != nil {
		slot.current.conn.Leave("")
	}
}

func (s *callSocket) add(id string, w *waiter) (ahead *waiter, usable bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ahead = s.waiting[id]; ahead == nil && !s.retired {
		s.waiting[id] = w
	}
	return ahead, !s.retired
}

func (s *callSocket) leave(id string, w *waiter, retire bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.waiting, id)
	close(w.gone)
	if retire {
		s.abandoned = append(s.abandoned, id)
	}
	if s.retired = s.retired || retire; s.retired && len(s.waiting) == 0 {
		go s.conn.Leave("")
	}
}

// write ends the connection if ctx ends first, as part of a frame may be out.
func (s *callSocket) write(ctx context.Context, request []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	s.largest = max(s.largest, len(request))
	s.mu.Unlock()
	defer context.AfterFunc(ctx, func() { s.conn.CloseNow() })()
	if err := s.requests.Do(request, s.conn.writeAll); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// refusedAsTooBig reports whether a request is why the socket ended. A smaller one may only have shared it.
func (s *callSocket) refusedAsTooBig(request []byte, end error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return websocket.CloseStatus(end) == websocket.StatusMessageTooBig && len(request) >= s.largest
}

func (s *callSocket) read(unsolicited func(frame []byte)) {
	defer close(s.dead)
	for {
		_, frame, err := s.conn.Read(context.Background())
		if err != nil {
			s.mu.Lock()
			s.err, s.retired = err, true
			s.mu.Unlock()
			s.conn.CloseNow()
			return
		}
		if !s.deliver(frame) {
			unsolicited(frame)
		}
	}
}

// deliver hands a frame to the call that it answers. A response that answers none is shown to all
// that are waiting, since it may be all that one of them will get.
func (s *callSocket) deliver(frame []byte) bool {
	e, _ := wire.ParseEnvelope(frame)
	if e.IsCall() {
		return false
	}
	id := idKey(e.ID)
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.waiting[id]; w != nil && e.IsResponse() {
		return offer(w.response, frame)
	}
	if e.IsResponse() && slices.Contains(s.abandoned, id) {
		return false
	}
	for _, w := range s.waiting {
		if id == nullID && e.Error.Exists() && len(s.waiting) == 1 {
			return offer(w.response, frame)
		}
		if e.IsResponse() {
			offer(w.stray, frame)
		} else {
			w.other.Store(&frame)
		}
	}
	return false
}

func offer(to chan<- []byte, frame []byte) bool {
	select {
	case to <- frame:
		return true
	default:
		return false
	}
}

func (s *callSocket) await(ctx context.Context, w *waiter) ([]byte, error) {
	var stray []byte
	var graceOver <-chan time.Time
	var err error
	for strays := w.stray; err == nil; {
		select {
		case response := <-w.response:
			return response, nil
		case stray = <-strays:
			strays, graceOver = nil, time.After(strayGrace)
		case <-graceOver:
			return stray, nil
		case <-s.dead:
			err = cmp.Or(ctx.Err(), s.err) // the end of ctx may be what closed it
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	// What came before the end still counts.
	select {
	case response := <-w.response:
		return response, nil
	default:
	}
	if len(w.stray) > 0 {
		stray = <-w.stray
	}
	if stray != nil {
		return stray, nil
	}
	if other := w.other.Load(); other != nil {
		return *other, err
	}
	return nil, err
}

// explainSocket puts into words why an open socket gave no frame. It passes nil through.
func (c *Client) explainSocket(e Endpoint, err error) error {
	closed, isClosed := errors.AsType[websocket.CloseError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errNoPong):
		return &transport.Error{Problem: fmt.Sprintf("%s did not answer a ping", e), Err: err}
	case errors.Is(err, websocket.ErrMessageTooBig):
		return &AnswerError{fmt.Errorf("%s sent a frame over the limit of %s", e, wire.Size(wire.MaxBytes))}
	case errors.Is(err, context.DeadlineExceeded):
		return &transport.Error{
			Problem: fmt.Sprintf("%s accepted the socket but gave no answer within %v", e, c.transport.Timeout()),
			Advice:  "some servers use their socket only for pushes, so try the https URL, or wait longer with --timeout",
			Err:     err,
		}
	case isClosed:
		problem := fmt.Sprintf("%s closed the socket with the code %d", e, closed.Code)
		if closed.Reason != "" {
			problem += " " + safetext.Quote(secret.MaskText(closed.Reason))
		}
		return &transport.Error{Problem: problem, Err: err}
	}
	return c.transport.Explain(e.URL, err)
}
