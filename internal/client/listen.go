package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/coder/websocket"
)

// ErrEnough is what a frame handler returns when it has taken its frame and wants no more.
var ErrEnough = errors.New("enough frames")

// Listen hands each frame on an endpoint's socket to take, and reconnects when the socket is lost.
// A frame is confirmed to the server only once take has returned nil or [ErrEnough]; any other error
// leaves it there and is returned. Listen returns nil after ErrEnough or when ctx ends.
func (c *Client) Listen(ctx context.Context, e Endpoint, take func(frame []byte) error) error {
	e = e.WithSocket(true)
	redial := c.NewRedial(e)
	var lost time.Time // when the last socket ended
	for {
		l := &listener{take: take}
		socket, err := c.Dial(ctx, e, Consume, &websocket.DialOptions{OnPingReceived: l.mayConfirm})
		if err == nil {
			opened := time.Now()
			event := Event{Kind: Connected, Endpoint: e}
			if !lost.IsZero() {
				event.Duration = opened.Sub(lost)
			}
			c.emit(event)
			if err = l.run(ctx, socket); l.stopped {
				return err
			}
			lost = time.Now()
			if err = redial.Lost(err, lost.Sub(opened)); retryPolicyFor(err) != nil {
				c.emit(Event{Kind: Disconnected, Endpoint: e, Err: err})
			}
			if l.taken > 1 { // more than a greeting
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
		if socket == nil {
			c.emit(Event{Kind: Retrying, Endpoint: e, Err: err, Duration: wait})
		}
		if !sleep(ctx, wait) {
			return nil
		}
	}
}

// listener reads one socket. The local endpoint follows each push with a ping, and takes the pong,
// or the count in the close frame, as word that the push is safe. So nothing is ever read ahead.
type listener struct {
	take func(frame []byte) error

	mu      sync.Mutex // held while a frame is being taken
	taken   int
	stopped bool
}

func (l *listener) mayConfirm(context.Context, []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.stopped
}

// run returns when the socket is lost or, with l.stopped set, when listening is over.
func (l *listener) run(ctx context.Context, socket *Socket) error {
	// Cancelling a read would drop the connection without the close frame that has the count.
	reading, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	ended := make(chan error, 1)
	go func() { ended <- l.read(reading, socket) }()

	var err error
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	l.mu.Lock()
	l.stopped = l.stopped || ctx.Err() != nil
	stopped, taken := l.stopped, l.taken
	l.mu.Unlock()
	if !stopped {
		socket.CloseNow()
		return err
	}
	closeSocket(socket, fmt.Sprintf("consumed=%d", taken))
	if errors.Is(err, ErrEnough) || ctx.Err() != nil {
		return nil
	}
	return err
}

func (l *listener) read(ctx context.Context, socket *Socket) error {
	for {
		_, frame, err := socket.Read(ctx)
		if err == nil {
			err = l.handOver(frame)
		}
		if err != nil {
			return err
		}
	}
}

func (l *listener) handOver(frame []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return ErrEnough
	}
	err := l.take(frame)
	if err == nil || errors.Is(err, ErrEnough) {
		l.taken++
	}
	l.stopped = err != nil
	return err
}
