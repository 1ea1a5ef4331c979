package server

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// feed is what a socket is pushed.
type feed struct {
	description string
	push        func() error // runs until the socket ends
	stop        func()
}

// chooseFeed runs before the handshake ends, so a peeker misses nothing that is sent after it.
func (c *socket) chooseFeed(ctx context.Context, mode string) (feed, error) {
	f := feed{push: func() error { return nil }, stop: func() {}}
	_, err := c.directory.hosted(ctx, c.event.Caller)
	c.hosted = err == nil
	switch {
	case mode == "none":
		f.description = "for calls only"
	case c.event.Caller == "":
		f.description = "for calls only: the upgrade is not signed"
	case errors.Is(err, keys.ErrNotFound):
		f.description = "for calls only: this DID has no mailbox here; see --did-doc"
	case err != nil:
		return f, err
	case mode == "peek":
		watch, err := c.store.Mailbox(c.event.Caller).Watch()
		if err != nil {
			return f, err
		}
		f = feed{"peeking", func() error { return c.pushCopies(watch) }, watch.Stop}
	default:
		f.description, f.push = "listening", func() error { return c.pushMail(c.store.Mailbox(c.event.Caller)) }
	}
	return f, nil
}

func (c *socket) pushCopies(watch *store.Watch) error {
	for {
		push, err := watch.Next(c.ctx)
		if err != nil {
			return err
		}
		if !c.callerIsValid() || c.write(push) != nil {
			return nil
		}
	}
}

func (c *socket) pushMail(mailbox *store.Mailbox) error {
	defer c.store.Settle() //nolint:errcheck // it fails only on a closed store, or tries again by itself
	for number := 1; ; number++ {
		message, err := mailbox.Claim(c.ctx)
		if err != nil {
			return err
		}
		if !c.callerIsValid() || !c.deliver(message.Push, number) {
			message.Release()
			return nil
		}
		message.Consume()
		c.notePush(Delivered, message.Push, "")
	}
}

// deliver writes the socket's nth push and reports whether the listener has it. A write proves
// nothing, so a ping follows. Every WebSocket client answers that when it next reads, and one that
// leaves before then can close with the reason "consumed=N".
//
// There is no time limit on the pong. A listener that is merely slow already has the message, and
// handing it to another would deliver it twice.
func (c *socket) deliver(push []byte, n int) bool {
	if c.write(push) == nil {
		slow := time.AfterFunc(c.config.Timeout, func() {
			c.notePush(Waiting, push, "the listener has not answered the ping that confirms this push")
		})
		err := c.conn.Ping(c.ctx)
		slow.Stop()
		if err == nil {
			return true
		}
	}
	// The connection is ending, and what the listener said last may not have been read yet.
	select {
	case <-c.ctx.Done():
	case <-time.After(shutdownGrace):
		c.cut()
		<-c.ctx.Done()
	}
	pong := c.lastPong.Load()
	return pong != nil && *pong == strconv.Itoa(n) || consumedCount(c.readErr) >= n
}

func consumedCount(end error) int {
	closing, _ := errors.AsType[websocket.CloseError](end)
	digits, stated := strings.CutPrefix(closing.Reason, "consumed=")
	if count, err := strconv.Atoi(digits); stated && err == nil {
		return count
	}
	return 0
}

func (c *socket) notePush(outcome Outcome, push []byte, detail string) {
	event := c.event
	event.Target, event.Outcome, event.Detail = c.event.Caller, outcome, detail
	if e, err := wire.ParseEnvelope(push); err == nil {
		event.Method, event.Sender, event.MessageID = e.Method.Text(), e.Sender(), e.Meta.Get("message_id").Text()
	}
	c.log(event)
}
