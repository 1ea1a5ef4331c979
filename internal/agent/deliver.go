package agent

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anpctl/anpctl/internal/agent/inbox"
)

// Messages are claimed and marked in batches. These keep a slow reader from holding a batch that
// other listeners could take, and from leaving what it has read unmarked.
const (
	stallTimeout = 25 * time.Millisecond
	batchTimeout = 250 * time.Millisecond
)

// deliverer hands unread messages to a Receiver, and marks them as read.
type deliverer struct {
	Receiver
	reader    *inbox.Reader
	delivered atomic.Int64
}

func (d *deliverer) remaining() int { return max(d.Count-int(d.delivered.Load()), 0) }

// run delivers until ctx ends or the count is reached.
func (d *deliverer) run(ctx context.Context, w *worker) error {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	err := d.reader.TakeOver()
	for err == nil && ctx.Err() == nil && (d.Count == 0 || d.remaining() > 0) {
		limit := cmp.Or(d.remaining(), inbox.MaxBatch)
		if d.OneByOne {
			limit = 1
		}
		var batch []inbox.Message
		if batch, err = d.reader.Claim(limit); err != nil || len(batch) > 0 {
			err = cmp.Or(err, d.deliver(ctx, batch))
			continue
		}
		select {
		case <-poll.C:
			err = d.reader.TakeOver()
		case <-w.wake:
		case <-w.idle:
		case <-ctx.Done():
		}
	}
	return err
}

func (d *deliverer) deliver(ctx context.Context, batch []inbox.Message) (err error) {
	c := &claim{reader: d.reader, unread: batch}
	stall := time.AfterFunc(stallTimeout, c.finish)
	for start := time.Now(); err == nil && ctx.Err() == nil && time.Since(start) < batchTimeout; {
		m, ok := c.next()
		if !ok {
			break
		}
		stall.Reset(stallTimeout)
		if d.OnGroup != nil && (m.Gap != "" || m.State == inbox.Event) {
			d.OnGroup(m)
		}
		if !d.Unverified && m.State != inbox.Verified && m.State != inbox.Vouched { // an event, or the identity's own message
			c.markRead(m)
			continue
		}
		// A message that is not marked stays claimed, so this run does not offer it again.
		if err = d.Deliver(ctx, m); err == nil {
			c.markRead(m)
		} else if errors.Is(err, ErrNotHandled) {
			err = nil
		}
		if err == nil {
			d.delivered.Add(1)
		}
	}
	stall.Stop()
	c.finish()
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		err = nil
	}
	return cmp.Or(c.failure(), err)
}

// claim is a batch on its way to the reader. finish may run while a delivery is stuck.
type claim struct {
	reader *inbox.Reader

	mu           sync.Mutex
	read, unread []inbox.Message
	err          error
}

func (c *claim) next() (m inbox.Message, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ok = len(c.unread) > 0; ok {
		m, c.unread = c.unread[0], c.unread[1:]
	}
	return m, ok
}

func (c *claim) markRead(m inbox.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.read = append(c.read, m)
}

// finish records what has been read, and gives back what has not been started.
func (c *claim) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = cmp.Or(c.err, c.reader.Finish(c.read, c.unread))
	c.read, c.unread = nil, nil
}

func (c *claim) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}
