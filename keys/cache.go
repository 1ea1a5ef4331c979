package keys

import (
	"context"
	"sync"
	"time"
)

// cacheBudget bounds a cache's memory, roughly. It holds some 10,000 ordinary documents.
const cacheBudget = 48 << 20

// cache remembers look-ups, failed ones too, and runs one at a time for each DID. The zero cache is empty.
type cache struct {
	mu      sync.RWMutex
	entries map[string]*cacheEntry
	weight  int
}

type cacheEntry struct {
	ready    chan struct{} // closed once the fields below are set
	document *Document
	err      error
	answered time.Time
	expires  time.Time
	weight   int // 0 while the look-up runs
}

// lookup finds a document, and says for how long its answer holds.
type lookup func(ctx context.Context, did string) (*Document, time.Duration, error)

// get returns a fresh answer, or waits for one. A caller that gives up does not end the look-up for the others.
func (c *cache) get(ctx context.Context, did string, now time.Time, find lookup) (*Document, error) {
	c.mu.RLock()
	entry := c.entries[did]
	fresh := entry != nil && now.Before(entry.expires)
	c.mu.RUnlock()
	if fresh {
		return entry.document, entry.err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	entry = c.join(context.WithoutCancel(ctx), did, now, find)
	select {
	case <-entry.ready:
		return entry.document, entry.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// join returns the look-up that is running or has just ended, or starts one.
func (c *cache) join(ctx context.Context, did string, now time.Time, find lookup) *cacheEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry := c.entries[did]; entry != nil && (entry.weight == 0 || now.Before(entry.expires)) {
		return entry
	}
	c.drop(did)
	if c.entries == nil {
		c.entries = map[string]*cacheEntry{}
	}
	entry := &cacheEntry{ready: make(chan struct{})}
	c.entries[did] = entry
	go func() {
		start := time.Now()
		document, lifetime, err := find(ctx, did)
		c.mu.Lock()
		defer c.mu.Unlock()
		// The lifetime runs from the answer, or a time-out would be stale on arrival.
		entry.document, entry.err, entry.answered = document, err, now.Add(time.Since(start))
		entry.expires = entry.answered.Add(lifetime)
		close(entry.ready)
		if c.entries[did] == entry {
			c.admit(did, entry)
		}
	}()
	return entry
}

// admit counts a finished entry, after making room for it. Victims are taken in the map's random
// order, which keeps a hit free of bookkeeping.
func (c *cache) admit(did string, entry *cacheEntry) {
	weight := len(did) + entry.document.weight()
	for other, victim := range c.entries {
		if c.weight+weight <= cacheBudget {
			break
		}
		if victim.weight > 0 {
			c.drop(other)
		}
	}
	entry.weight = weight
	c.weight += weight
}

func (c *cache) drop(did string) {
	if entry := c.entries[did]; entry != nil {
		c.weight -= entry.weight
		delete(c.entries, did)
	}
}

// forgetBefore drops an answer that was given before a moment, and reports whether there was one.
func (c *cache) forgetBefore(did string, moment time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.entries[did]
	if entry == nil || entry.weight == 0 || !entry.answered.Before(moment) {
		return false
	}
	c.drop(did)
	return true
}

// weight estimates the bytes that a cached answer holds on to.
func (d *Document) weight() int {
	const overhead, perItem = 2 << 10, 256
	if d == nil {
		return overhead
	}
	return overhead + 2*len(d.Raw) + (len(d.Methods)+len(d.Services)+2*len(d.Devices))*(perItem+len(d.ID))
}
