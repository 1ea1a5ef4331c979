package server

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/semaphore"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/coalesce"
	"github.com/anpctl/anpctl/internal/net/cork"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// MailboxHeader on an upgrade says what the socket does with its caller's mailbox: "none" gets no
// pushes, and "peek" gets copies. Without the header, it consumes them. The answer to every upgrade
// has the header too, which tells a client that this server keeps what is not confirmed.
const MailboxHeader = "Anpctl-Mailbox"

// WindowHeader on an upgrade says how many pushes may come before each ping. The default is one.
const WindowHeader = "Anpctl-Window"

const maxWindow = 1024

// maxCalls is how many requests of one socket are worked on at once, fewer if they are large.
const maxCalls = 64

// socket is one WSS connection. Answers and pushes are written independently.
type socket struct {
	*Server
	conn  *websocket.Conn
	tcp   net.Conn
	out   *cork.Writer
	event Event // what each of its log entries starts from

	caller credential // zero if the upgrade was not authenticated
	hosted bool       // the caller had a mailbox here when the socket opened

	// ctx ends once nothing more will be read. Only then may readErr be looked at.
	ctx     context.Context
	readErr error
	buffer  [8 << 10]byte

	answers  coalesce.Group[[]byte]
	revoke   sync.Once
	lastPong atomic.Pointer[string]
	calls    atomic.Int32
	dropping atomic.Bool // an answer was dropped, and the connection goes once the others are out
}

func (x *exchange) upgrade() {
	x.event.Transport = "WSS"
	mode := x.r.Header.Get(MailboxHeader)
	if mode != "" && mode != "none" && mode != "peek" {
		x.decline(http.StatusBadRequest, MailboxHeader+" is none or peek, not "+safetext.Quote(mode))
		return
	}
	window, err := strconv.Atoi(cmp.Or(x.r.Header.Get(WindowHeader), "1"))
	if err != nil || window < 1 || window > maxWindow {
		x.decline(http.StatusBadRequest, fmt.Sprintf("%s is a number from 1 to %d", WindowHeader, maxWindow))
		return
	}
	if (x.config.RequireHopAuth || x.hops.isSigned(x.r)) && !x.authenticate(nil) {
		return
	}
	c := &socket{Server: x.Server, tcp: x.r.Context().Value(tcpKey{}).(net.Conn), event: x.event, caller: x.caller}
	feed, err := c.chooseFeed(x.r.Context(), mode, window)
	if err != nil {
		x.reply(http.StatusServiceUnavailable, fail(new(inspect.Report), err))
		return
	}
	defer feed.stop()
	x.w.Header().Set(MailboxHeader, cmp.Or(mode, "consume"))
	c.conn, err = websocket.Accept(corking{x.w, c}, x.r, &websocket.AcceptOptions{
		OnPongReceived: func(_ context.Context, payload []byte) { c.lastPong.Store(new(string(payload))) },
	})
	if err != nil { // it has answered
		c.note(Refused, err.Error())
		return
	}
	c.note(Opened, feed.description)
	c.run(feed.push)
	c.note(Closed, describeEnd(c.readErr))
}

// corking puts a socket's cork beneath the library.
type corking struct {
	http.ResponseWriter
	socket *socket
}

func (w corking) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.socket.out = cork.NewWriter(conn)
		buffers.Writer.Reset(w.socket.out)
	}
	return conn, buffers, err
}

func (c *socket) note(outcome Outcome, detail string) {
	event := c.event
	event.Outcome, event.Detail = outcome, detail
	c.log(event)
}

// run serves the socket until it has ended, and whatever it held is settled.
func (c *socket) run(push func() error) {
	c.conn.SetReadLimit(-1) // read has its own, and answers before it hangs up
	defer context.AfterFunc(c.stopping, func() {
		c.conn.Close(websocket.StatusGoingAway, "the endpoint is stopping")
	})()
	defer context.AfterFunc(c.stopped, c.cut)()

	ctx, cancel := context.WithCancel(context.Background())
	c.ctx = ctx
	var work sync.WaitGroup
	work.Go(func() {
		if err := push(); err != nil && ctx.Err() == nil {
			c.note(Failed, err.Error())
			c.conn.Close(websocket.StatusTryAgainLater, "pushes cannot go on")
		}
	})
	if c.hosted {
		work.Go(c.watchCaller)
	}
	c.readErr = c.serveCalls(&work)
	cancel()
	c.conn.CloseNow()
	work.Wait()
}

// callerIsValid checks the caller against its current document, and closes the socket if that fails.
func (c *socket) callerIsValid(ctx context.Context) bool {
	if c.event.Caller == "" {
		return true
	}
	resolve := c.directory.Resolve
	if c.hosted {
		resolve = c.directory.resolveHosted // a document from elsewhere would not give it a mailbox
	}
	failure := c.caller.recheck(ctx, resolve)
	if failure == nil {
		return true
	}
	c.revoke.Do(func() {
		c.note(Failed, failure.description)
		if failure.transient {
			c.conn.Close(websocket.StatusTryAgainLater, "could not fetch the caller's DID document")
		} else {
			c.conn.Close(websocket.StatusPolicyViolation, "the caller's DID document has changed")
		}
	})
	return false
}

// watchCaller closes an idle socket too, so that its owner learns that no push will come.
func (c *socket) watchCaller() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.callerIsValid(c.ctx)
		case <-c.ctx.Done():
			return
		}
	}
}

// cut ends the connection at once. The library's CloseNow would wait for a close that is under way.
func (c *socket) cut() { c.tcp.Close() }

func (c *socket) serveCalls(work *sync.WaitGroup) error {
	room := semaphore.NewWeighted(wire.MaxBytes)
	// A goroutine stays for further calls, since it has grown the stack that one takes.
	idle := make(chan func())
	defer close(idle)
	for {
		message, err := c.read()
		if err != nil {
			return err
		}
		start, share := time.Now(), int64(max(len(message), wire.MaxBytes/maxCalls))
		c.calls.Add(1)
		if err := room.Acquire(c.stopped, share); err != nil {
			return err
		}
		call := func() {
			defer room.Release(share)
			if ctx := context.WithValue(c.ctx, arrivalKey{}, start); c.callerIsValid(ctx) {
				c.respond(c.answer(ctx, c.event.Caller, message, true), start)
			}
			if c.calls.Add(-1) == 0 && c.dropping.Load() {
				c.cut()
			}
		}
		select {
		case idle <- call:
		default:
			work.Go(func() {
				for ; call != nil; call = <-idle {
					call()
				}
			})
		}
	}
}

// read waits for a message as long as it takes, but not for the rest of one that has begun.
func (c *socket) read() ([]byte, error) {
	_, reader, err := c.conn.Reader(context.Background())
	if err != nil {
		return nil, err
	}
	stalled := time.AfterFunc(c.config.Timeout, c.cut)
	defer stalled.Stop()
	buffer := bytes.NewBuffer(c.buffer[:0]) // it spares a usual message the growing
	_, err = buffer.ReadFrom(io.LimitReader(reader, wire.MaxBytes+1))
	message := buffer.Bytes()
	if buffer.Cap() == len(c.buffer) {
		message = bytes.Clone(message)
	}
	if len(message) > wire.MaxBytes {
		c.respond(refuseUnread(nil, errTooLarge), time.Now())
		c.conn.Close(websocket.StatusMessageTooBig, "over max_request_bytes")
		return nil, errTooLarge
	}
	return message, err
}

func (c *socket) respond(r *reply, start time.Time) {
	c.logReply(c.event, r, start)
	if r.dropped {
		c.dropping.Store(true)
	} else if response := r.response(); response != nil {
		_ = c.answers.Do(response, c.write) // the reader learns of a broken connection too
	}
}

// write cuts the connection of a peer that does not take each message in time.
func (c *socket) write(messages [][]byte) error {
	stalled := time.AfterFunc(c.config.Timeout, c.cut)
	defer stalled.Stop()
	return c.out.Batch(func() error {
		for _, message := range messages {
			stalled.Reset(c.config.Timeout)
			if err := c.conn.Write(context.Background(), websocket.MessageText, message); err != nil {
				return err
			}
		}
		return nil
	})
}

func describeEnd(err error) string {
	closing, clean := errors.AsType[websocket.CloseError](err)
	switch {
	case clean && closing.Code == websocket.StatusNormalClosure:
		return closing.Reason
	case clean:
		return fmt.Sprintf("code %d %s", closing.Code, closing.Reason)
	case errors.Is(err, errTooLarge):
		return "a message was over the limit"
	}
	return "without a close frame"
}
