// Package coalesce gathers the calls that goroutines make at the same time, for work that is cheaper in bulk.
package coalesce

import (
	"runtime"
	"sync"
)

// Group is ready for use as its zero value.
type Group[T any] struct {
	mu   sync.Mutex
	open *batch[T]
}

type batch[T any] struct {
	items []T
	err   error
	done  sync.WaitGroup
}

// Do returns the outcome of a call of work whose items included this one. The first caller makes
// that call, once the goroutines that are ready to run have had their turn. It waits for no others,
// so a lone caller is not delayed.
func (g *Group[T]) Do(item T, work func(items []T) error) error {
	g.mu.Lock()
	if b := g.open; b != nil {
		b.items = append(b.items, item)
		g.mu.Unlock()
		b.done.Wait()
		return b.err
	}
	b := &batch[T]{items: []T{item}}
	b.done.Add(1)
	defer b.done.Done()
	g.open = b
	for seen := 0; seen < len(b.items); { // it ends, since a caller that has joined waits
		seen = len(b.items)
		g.mu.Unlock()
		runtime.Gosched()
		g.mu.Lock()
	}
	g.open = nil
	g.mu.Unlock()
	b.err = work(b.items)
	return b.err
}
