package client

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/net/netguard"
)

const (
	// maxWindow and maxWindowBytes bound the frames that have been read and are not stored yet.
	maxWindow, maxWindowBytes = 1024, 4 << 20
	// dialGrace is how long an upgrade that is under way may still take once listening is over.
	dialGrace = 2 * time.Second
)

// Listener takes the frames of [Client.Listen].
type Listener struct {
	// Store returns when the frames are on disk. It is called for one batch at a time.
	Store func(frames ...[]byte) error
	// If Limit is not 0, a server that keeps mail is left with what is not wanted: Listen takes only
	// as many frames as Wanted returns, which is at most Limit, and then asks again.
	Limit  int
	Wanted func(context.Context) int
	// Connected, if set, is told of each new socket before its frames, and whether it is to a local endpoint.
	Connected func(local bool)
}

// Listen stores each frame on an endpoint's socket, and reconnects when the socket is lost. No frame
// is confirmed, by a pong or a close, before it is stored. When ctx ends, Listen stores what is still
// on its way and returns nil.
func (c *Client) Listen(ctx context.Context, e Endpoint, l Listener) error {
	e = e.WithSocket(true)
	redial := c.NewRedial(e)
	var lost time.Time // when the last socket ended
	for {
		r := &reception{Listener: l, client: c, arrived: make(chan struct{}, 1)}
		err := r.dial(ctx, e)
		if err == nil {
			opened := time.Now()
			event := Event{Kind: Connected, Endpoint: e}
			if !lost.IsZero() {
				event.Duration = opened.Sub(lost)
			}
			c.emit(event)
			if l.Connected != nil {
				l.Connected(r.socket.KeepsMail() && netguard.IsLoopbackHost(r.socket.Request.URL.Host))
			}
			if err = r.run(ctx); r.failure != nil || ctx.Err() != nil {
				return r.failure
			}
			lost = time.Now()
			if err = redial.Lost(err, lost.Sub(opened)); retryPolicyFor(err) != nil {
				c.emit(Event{Kind: Disconnected, Endpoint: e, Err: err})
			}
			if r.stored > 1 { // more than a greeting
				redial.reset()
			}
		}
		if ctx.Err() != nil {
			return nil
		}
		wait, again := redial.After(err)
		if !again {
			return err
		}
		if r.socket == nil {
			c.emit(Event{Kind: Retrying, Endpoint: e, Err: err, Duration: wait})
		}
		if !sleep(ctx, wait) {
			return nil
		}
	}
}

// WithGrace returns a context that ends some time after ctx. A server may push as soon as it has
// accepted an upgrade, so a dial must not be abandoned at once.
func WithGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(dialGrace, cancel) })
	return later, func() {
		stop()
		cancel()
	}
}

// reception reads one socket, and meanwhile stores whatever has been read, in one transaction.
type reception struct {
	Listener
	client  *Client
	socket  *Socket
	arrived chan struct{}

	mu      sync.Mutex
	pending [][]byte
	bytes   int
	leaving bool

	storing sync.Mutex
	stored  int
	failure error // of Store, which is then not called again
}

func (r *reception) dial(ctx context.Context, e Endpoint) (err error) {
	ctx, cancel := WithGrace(ctx)
	defer cancel()
	mailbox := Mailbox{window: maxWindow}
	if r.Limit > 0 {
		mailbox.window = min(r.Limit, maxWindow)
	}
	r.socket, err = r.client.Dial(ctx, e, mailbox, &websocket.DialOptions{OnPingReceived: r.mayConfirm})
	return err
}

// mayConfirm runs before each pong, which tells the server that all frames before its ping have arrived.
func (r *reception) mayConfirm(ctx context.Context, _ []byte) bool {
	_, err := r.flush()
	r.mu.Lock()
	defer r.mu.Unlock()
	// A pong that is too late for the library would end the socket, with frames still unread.
	return err == nil && !r.leaving && ctx.Err() == nil
}

// run returns the error with which the socket ended.
func (r *reception) run(ctx context.Context) error {
	ctx, leave := context.WithCancel(ctx)
	var background sync.WaitGroup
	background.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-r.arrived:
			case <-ctx.Done():
			}
			if _, err := r.flush(); err != nil {
				leave()
			}
		}
		r.mu.Lock()
		r.leaving = true
		r.mu.Unlock()
		stored, _ := r.flush()
		r.socket.Leave(fmt.Sprintf("consumed=%d", stored))
	})
	err := r.read(ctx)
	_, _ = r.flush() // Listen looks at the failure
	r.socket.CloseNow()
	leave()
	background.Wait()
	return err
}

func (r *reception) read(ctx context.Context) error {
	limited := r.Limit > 0 && r.socket.KeepsMail()
	for wanted := 0; ; wanted-- {
		if limited && wanted <= 0 && ctx.Err() == nil {
			_, _ = r.flush() // a failure ends ctx
			wanted = r.Wanted(ctx)
		}
		// Cancelling a read would drop the connection without a close frame.
		frame, err := r.next(context.WithoutCancel(ctx))
		if err != nil {
			return err
		}
		if ctx.Err() == nil || !r.socket.KeepsMail() {
			r.add(frame)
		} else {
			r.mu.Lock()
			r.leaving = true // the frame stays with the server, so no pong may follow
			r.mu.Unlock()
		}
	}
}

// next keeps only the beginning of a frame that is too large. To close the socket would lose those behind it.
func (r *reception) next(ctx context.Context) ([]byte, error) {
	r.socket.SetReadLimit(-1)
	_, content, err := r.socket.Reader(ctx)
	if err != nil {
		return nil, err
	}
	frame, err := io.ReadAll(io.LimitReader(content, maxFrameBytes))
	if err == nil && len(frame) == maxFrameBytes {
		_, err = io.Copy(io.Discard, content)
	}
	return frame, err
}

func (r *reception) add(frame []byte) {
	r.mu.Lock()
	r.pending, r.bytes = append(r.pending, frame), r.bytes+len(frame)
	full := len(r.pending) >= maxWindow || r.bytes >= maxWindowBytes
	r.mu.Unlock()
	if full {
		_, _ = r.flush() // the background sees a failure too
	}
	select {
	case r.arrived <- struct{}{}:
	default:
	}
}

// flush returns when every frame that has been added is stored, and how many that are.
func (r *reception) flush() (int, error) {
	r.storing.Lock()
	defer r.storing.Unlock()
	r.mu.Lock()
	frames := r.pending
	r.pending, r.bytes = nil, 0
	r.mu.Unlock()
	if len(frames) > 0 && r.failure == nil {
		if r.failure = r.Store(frames...); r.failure == nil {
			r.stored += len(frames)
		}
	}
	if r.failure != nil && len(frames) > 0 && !r.socket.KeepsMail() {
		for _, frame := range frames {
			r.client.emit(Event{Kind: Unstored, Data: frame, Err: r.failure})
		}
	}
	return r.stored, r.failure
}
