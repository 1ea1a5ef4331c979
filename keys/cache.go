package keys

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/anpctl/anpctl/internal/text/errkind"
)

// cacheBudget bounds a cache's memory, roughly. It holds some 10,000 ordinary documents.
const cacheBudget = 48 << 20

// cache remembers look-ups, failed ones too, and runs one at a time for each DID. The zero cache is empty.
type cache struct {
	running singleflight.Group
	mu      sync.RWMutex
	entries map[string]cacheEntry
	weight  int
}

type cacheEntry struct {
	document          *Document
	err               error
	answered, expires time.Time
}

// lookup finds a document, and says how long its answer is valid.
type lookup func(ctx context.Context, did string) (*Document, time.Duration, error)

// get returns a fresh answer, or waits for one. A caller that gives up does not end the look-up for the others.
func (c *cache) get(ctx context.Context, did string, now time.Time, find lookup) (*Document, error) {
	if entry := c.peek(did); now.Before(entry.expires) {
		return entry.document, entry.err
	}
	if err := ctx.Err(); err != nil {
		return nil, errkind.Wrap(ErrTemporary, err)
	}
	fill := func() (any, error) { return c.fill(context.WithoutCancel(ctx), did, now, find) }
	select {
	case result := <-c.running.DoChan(did, fill):
		return result.Val.(*Document), result.Err
	case <-ctx.Done():
		return nil, errkind.Wrap(ErrTemporary, ctx.Err())
	}
}

func (c *cache) peek(did string) cacheEntry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.entries[did]
}

func (c *cache) fill(ctx context.Context, did string, now time.Time, find lookup) (*Document, error) {
	if entry := c.peek(did); now.Before(entry.expires) { // another look-up has just ended
		return entry.document, entry.err
	}
	start := time.Now()
	document, lifetime, err := find(ctx, did)
	answered := now.Add(time.Since(start)) // or a timeout would be stale on arrival

	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(did)
	c.weight += len(did) + document.weight()
	for other := range c.entries { // evicting at random keeps a hit free of bookkeeping
		if c.weight <= cacheBudget {
			break
		}
		c.drop(other)
	}
	if c.entries == nil {
		c.entries = map[string]cacheEntry{}
	}
	c.entries[did] = cacheEntry{document, err, answered, answered.Add(lifetime)}
	return document, err
}

func (c *cache) drop(did string) {
	if entry, ok := c.entries[did]; ok {
		c.weight -= len(did) + entry.document.weight()
		delete(c.entries, did)
	}
}

// dropBefore drops an answer that is older than limit, and reports whether there was one.
func (c *cache) dropBefore(did string, limit time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, ok := c.entries[did]
	if ok = ok && entry.answered.Before(limit); ok {
		c.drop(did)
	}
	return ok
}

// weight estimates the bytes that a cached answer holds on to.
func (d *Document) weight() int {
	const overhead, perItem = 2 << 10, 256
	if d == nil {
		return overhead
	}
	return overhead + 2*len(d.Raw) + (len(d.Methods)+len(d.Services)+2*len(d.Devices))*(perItem+len(d.ID))
}
