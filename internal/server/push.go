package server

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"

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
func (c *socket) chooseFeed(ctx context.Context, mode string, window int) (feed, error) {
	f := feed{push: func() error { return nil }, stop: func() {}}
	_, err := c.directory.hosted(ctx, c.event.Caller)
	c.hosted = err == nil
	mailboxes := func() store.Mailboxes { return c.store.Mailboxes(c.host.DIDsOf(ctx, c.event.Caller)...) }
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
		return c.peek(mailboxes())
	default:
		f.description = "listening"
		own := mailboxes()
		f.push = func() error { return c.pushMail(own, window) }
	}
	return f, nil
}

func (c *socket) peek(mailboxes store.Mailboxes) (feed, error) {
	var watches []*store.Watch
	stop := func() {
		for _, watch := range watches {
			watch.Stop()
		}
	}
	for _, mailbox := range mailboxes {
		watch, err := mailbox.Watch()
		if err != nil {
			stop()
			return feed{}, err
		}
		watches = append(watches, watch)
	}
	return feed{"peeking", func() error {
		all, ctx := errgroup.WithContext(c.ctx)
		for _, watch := range watches {
			all.Go(func() error { return c.pushCopies(ctx, watch) })
		}
		return all.Wait()
	}, stop}, nil
}

func (c *socket) pushCopies(ctx context.Context, watch *store.Watch) error {
	for {
		push, err := watch.Next(ctx)
		if err != nil {
			return err
		}
		if !c.callerIsValid(c.ctx) || c.write([][]byte{push}) != nil {
			return nil
		}
	}
}

// pushMail sends up to window messages at a time, and removes them when the listener has confirmed them.
func (c *socket) pushMail(mailboxes store.Mailboxes, window int) error {
	defer c.store.Settle() //nolint:errcheck // it fails only on a closed store, or tries again by itself
	for confirmed, pings := 0, 1; ; pings++ {
		mailbox, messages, err := mailboxes.Claim(c.ctx, window)
		if err != nil {
			return err
		}
		count := 0
		if c.callerIsValid(c.ctx) {
			count = c.deliver(messages, confirmed, pings)
		}
		for _, message := range messages[:count] {
			message.Consume()
			c.notePush(Delivered, message.Push, "")
		}
		if count < len(messages) {
			mailbox.Release(messages[count:]...)
			return nil
		}
		confirmed += count
	}
}

// deliver writes pushes and returns how many of them the listener has. A write proves nothing, so
// the socket's nth ping follows. Every WebSocket client answers that when it next reads, and one that
// leaves before then can close with the reason "consumed=N", which counts those it confirmed before too.
//
// There is no timeout on the pong. A listener that is merely slow already has the messages, and
// handing them to another would deliver them twice.
func (c *socket) deliver(messages []store.Message, confirmed, n int) int {
	pushes := make([][]byte, len(messages))
	for i, message := range messages {
		pushes[i] = message.Push
	}
	written := c.write(pushes) == nil
	if written {
		slow := time.AfterFunc(c.config.Timeout, func() {
			c.notePush(Waiting, messages[0].Push, "the listener has not answered the ping that confirms this push")
		})
		err := c.conn.Ping(c.ctx)
		slow.Stop()
		if err == nil {
			return len(messages)
		}
	}
	// The connection is ending, and what the listener said last may not have been read yet.
	select {
	case <-c.ctx.Done():
	case <-time.After(shutdownGrace):
		c.cut()
		<-c.ctx.Done()
	}
	if pong := c.lastPong.Load(); written && pong != nil && *pong == strconv.Itoa(n) {
		return len(messages)
	}
	return min(max(consumedCount(c.readErr)-confirmed, 0), len(messages))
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
