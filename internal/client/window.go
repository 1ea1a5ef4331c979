package client

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/anpctl/anpctl/internal/wire"
)

const (
	// windowPerCall is how many ended calls may wait behind a slow one, for each that may be under way.
	windowPerCall = 16
	windowBytes   = 2 * wire.MaxBytes
)

// Window runs calls side by side and hands over their results in order, within a fixed amount of memory.
type Window[R any] struct {
	work    chan func()
	ordered chan windowEntry[R]
	room    *semaphore.Weighted
	done    chan struct{}
}

type windowEntry[R any] struct {
	size   int64
	result chan R
}

// NewWindow starts a window for some calls at a time. emit gets each result in the order in which
// the calls were added, and idle is called whenever the next result is not ready: the time to flush.
// Both run on one goroutine of the window's own.
func NewWindow[R any](concurrency int, emit func(R), idle func()) *Window[R] {
	w := &Window[R]{
		work: make(chan func()), ordered: make(chan windowEntry[R], windowPerCall*concurrency),
		room: semaphore.NewWeighted(windowBytes), done: make(chan struct{}),
	}
	for range concurrency {
		go func() {
			for run := range w.work {
				run()
			}
		}()
	}
	go func() {
		defer close(w.done)
		for entry := range w.ordered {
			if len(entry.result) == 0 {
				idle()
			}
			emit(<-entry.result)
			w.room.Release(entry.size)
			if len(w.ordered) == 0 {
				idle()
			}
		}
	}()
	return w
}

// Add starts a call on a request of some size, once there is room for it.
func (w *Window[R]) Add(size int, call func() R) {
	entry := windowEntry[R]{min(int64(size), windowBytes), make(chan R, 1)}
	_ = w.room.Acquire(context.Background(), entry.size) // it fails only with its context
	w.ordered <- entry
	w.work <- func() { entry.result <- call() }
}

// Close returns when every result has been emitted.
func (w *Window[R]) Close() {
	close(w.work)
	close(w.ordered)
	<-w.done
}
