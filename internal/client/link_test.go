package client

import (
	"bufio"
	"bytes"
	"context"
	"net"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/dev/mock"
)

// sizesStored listens until count frames are stored or the socket is lost.
func sizesStored(t *testing.T, count int, beforeStore func(), handler mock.Reply) (sizes []int) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	client := newClient(t, Config{OnEvent: func(e Event) {
		if e.Kind == Disconnected {
			stop()
		}
	}})
	must(0, client.Listen(ctx, must(client.Endpoint(mock.Start(t, handler).URL)), Listener{Store: func(frames ...[]byte) error {
		beforeStore()
		for _, frame := range frames {
			sizes = append(sizes, len(frame))
		}
		if len(sizes) == count {
			stop()
		}
		return nil
	}}))
	return sizes
}

func TestFramesBehindAnOversizedOneAreStored(t *testing.T) {
	got := sizesStored(t, 3, func() {}, mock.Push([]byte("a"), bytes.Repeat([]byte("x"), maxFrameBytes+5000), []byte("bc")))
	if want := []int{1, maxFrameBytes, 2}; !slices.Equal(got, want) {
		t.Errorf("stored frames of %v bytes, want %v", got, want)
	}
}

func TestFramesBehindAFailedPongAreStored(t *testing.T) {
	gone := make(chan struct{})
	got := sizesStored(t, 20, func() { <-gone }, func(w http.ResponseWriter, r mock.Request) {
		defer close(gone)
		hijacker := &hijackRecorder{ResponseWriter: w}
		must(websocket.Accept(hijacker, r.Request, nil))
		const pushAndPing = "\x81\x01a\x89\x00"
		must(hijacker.conn.Write(bytes.Repeat([]byte(pushAndPing), 20)))
		hijacker.conn.Close()
	})
	if len(got) != 20 {
		t.Errorf("stored %d of 20", len(got))
	}
}

type hijackRecorder struct {
	http.ResponseWriter
	conn net.Conn
}

func (h *hijackRecorder) Hijack() (conn net.Conn, buffer *bufio.ReadWriter, err error) {
	h.conn, buffer, err = http.NewResponseController(h.ResponseWriter).Hijack()
	return h.conn, buffer, err
}

func TestAnExpiredTimerLetsTheReadTakeWhatHasArrived(t *testing.T) {
	ours, theirs := net.Pipe()
	l := newLink(ours)
	defer l.Close()
	l.update(func() { l.reading, l.cutAfter = true, time.Hour })
	l.expire() // as when the process is resumed
	go func() { _, _ = theirs.Write([]byte("push")) }()
	if n, err := l.Read(make([]byte, 10)); n != 4 || err != nil {
		t.Errorf("read %d bytes, %v", n, err)
	}
}
