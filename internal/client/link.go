package client

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/net/cork"
)

const (
	// pingInterval is below the 30 and 60 seconds after which proxies commonly cut an idle connection.
	pingInterval = 25 * time.Second
	// After a close frame, a server that does not answer with its own may be silent for
	// closeSilence, and may go on sending for closeTimeout.
	closeSilence, closeTimeout = 2 * time.Second, 10 * time.Second
	// lastRead is how long a read still has once its time is up. A process that was suspended finds
	// its timers expired before it finds what has arrived meanwhile.
	lastRead = 250 * time.Millisecond
)

// The first bytes of two frames, and the second byte's flag (RFC 6455 §5.2).
const finalClose, finalPong, masked = 0x88, 0x8a, 0x80

var errNoPong = errors.New("no pong")

// link is the connection beneath a WebSocket. Its timers run only while a read is waiting, so
// neither a large frame nor a reader that is busy looks like a dead peer.
type link struct {
	conn   io.ReadWriteCloser
	out    *cork.Writer
	closed chan struct{}
	once   sync.Once
	silent atomic.Bool // it was cut because nothing came

	mu                  sync.Mutex
	reading, overdue    bool
	ping, cut           *time.Timer
	pingAfter, cutAfter time.Duration // 0 is never

	writing   sync.Mutex
	closeSent bool
}

func newLink(conn io.ReadWriteCloser) *link {
	l := &link{conn: conn, out: cork.NewWriter(conn), closed: make(chan struct{})}
	l.cut, l.ping = stoppedTimer(l.expire), stoppedTimer(func() {})
	return l
}

func (l *link) expire() {
	l.mu.Lock()
	overdue := l.overdue
	if l.overdue = l.reading; l.reading && !overdue {
		l.cut.Reset(lastRead)
	}
	l.mu.Unlock()
	if overdue {
		l.silent.Store(true)
		l.Close()
	}
}

func stoppedTimer(f func()) *time.Timer {
	t := time.AfterFunc(time.Hour, f)
	t.Stop()
	return t
}

// keepAlive must be called before the first read.
func (l *link) keepAlive(conn *websocket.Conn, interval time.Duration) {
	pongTimeout := interval * 2 / 5
	l.pingAfter, l.cutAfter = interval, interval+pongTimeout
	l.ping = stoppedTimer(func() {
		ctx, cancel := context.WithTimeout(context.Background(), pongTimeout)
		defer cancel()
		_ = conn.Ping(ctx) // any byte that arrives stops the timer that cuts
	})
}

func (l *link) Read(p []byte) (int, error) {
	l.update(func() { l.reading = true })
	n, err := l.conn.Read(p)
	l.update(func() { l.reading = false })
	if err != nil && l.silent.Load() {
		err = errNoPong
	}
	return n, err
}

// update makes a change, and restarts the timers.
func (l *link) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.overdue = false
	set := func(timer *time.Timer, after time.Duration) {
		if l.reading && after > 0 {
			timer.Reset(after)
		} else {
			timer.Stop()
		}
	}
	set(l.ping, l.pingAfter)
	set(l.cut, l.cutAfter)
}

// Write drops what follows the close frame, such as the library's own answer to the server's.
func (l *link) Write(p []byte) (int, error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.closeSent {
		return len(p), nil
	}
	n, err := l.out.Write(p)
	// After a failed pong, the library would not read what has already arrived.
	if err != nil && len(p) > 0 && p[0] == finalPong {
		return len(p), nil
	}
	return n, err
}

func (l *link) Close() error {
	l.once.Do(func() { close(l.closed) })
	return l.conn.Close()
}

// leave writes the close frame itself, because the library would discard every message until the server's.
func (l *link) leave(reason string, messages sync.Locker) {
	defer time.AfterFunc(closeTimeout, func() { l.Close() }).Stop()
	l.update(func() { l.pingAfter, l.cutAfter = 0, closeSilence })
	messages.Lock()
	l.writing.Lock()
	if !l.closeSent {
		l.closeSent = true
		_, _ = l.out.Write(closeFrame(reason)) // the reader learns of a broken connection too
	}
	l.writing.Unlock()
	messages.Unlock()
	<-l.closed
}

// closeFrame is a client's normal close, with a reason of at most 123 bytes (RFC 6455 §5.2, §5.5.1).
func closeFrame(reason string) []byte {
	payload := append(binary.BigEndian.AppendUint16(nil, uint16(websocket.StatusNormalClosure)), reason...)
	frame := append([]byte{finalClose, masked | byte(len(payload))}, make([]byte, 4)...)
	mask := frame[2:]
	_, _ = rand.Read(mask) // it never fails
	for i, b := range payload {
		frame = append(frame, b^mask[i%4])
	}
	return frame
}
