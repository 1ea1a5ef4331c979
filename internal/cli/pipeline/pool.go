package pipeline

import (
	"cmp"
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/anpctl/anpctl/internal/wire"
)

const maxBatchBytes = 256 << 10

// Pool works on items concurrently and emits the results in input order, in bounded memory. Items
// that arrive while every worker is busy form a batch, so a lone item is started at once.
type Pool[T, R any] struct {
	Workers   int   // by default, one for each core
	BatchSize int   // the number of items at which a batch is full; by default 1
	Backlog   int   // the batches for each worker that may wait behind a slow one; by default 2
	MaxBytes  int64 // the size of all items not yet emitted; by default, that of the largest message

	// Work runs on several batches at once.
	Work func(items []T) R
	// Emit gets each batch with its result, on the goroutine that called Run.
	Emit func(items []T, result R) error
	// Idle, if set, follows Emit when the next result is not ready: the time to flush.
	Idle func() error
}

// Add gives a pool items of some size in bytes, and blocks while it is full. Calls must not overlap.
type Add[T any] func(size int, items ...T)

type batch[T, R any] struct {
	items  []T
	bytes  int64
	result chan R
}

// Run calls produce on a new goroutine, and returns its error once all that it added is emitted.
// If ctx ends, or Emit or Idle fails, Run cancels produce's context and returns without waiting.
func (p Pool[T, R]) Run(ctx context.Context, produce func(context.Context, Add[T]) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p.Workers, p.MaxBytes = cmp.Or(p.Workers, runtime.GOMAXPROCS(0)), cmp.Or(p.MaxBytes, wire.MaxBytes)
	queued := 0
	if p.BatchSize > 1 { // a batch grows while it is queued
		queued = p.Workers
	}
	r := &run[T, R]{
		Pool: p, room: semaphore.NewWeighted(p.MaxBytes),
		work:    make(chan *batch[T, R], queued),
		ordered: make(chan *batch[T, R], queued+cmp.Or(p.Backlog, 2)*p.Workers),
	}
	for range p.Workers {
		go r.worker()
	}
	var produceErr error
	go func() {
		defer close(r.work)
		defer close(r.ordered)
		produceErr = produce(ctx, func(size int, items ...T) { r.add(ctx, size, items) })
	}()
	if err := r.emitAll(ctx); err != nil {
		return err
	}
	return cmp.Or(ctx.Err(), produceErr)
}

type run[T, R any] struct {
	Pool[T, R]
	room          *semaphore.Weighted
	work, ordered chan *batch[T, R]

	mu   sync.Mutex
	open *batch[T, R] // the newest batch, until a worker takes it
}

func (r *run[T, R]) add(ctx context.Context, size int, items []T) {
	bytes := min(int64(size), r.MaxBytes)
	if r.room.Acquire(ctx, bytes) != nil {
		return
	}
	r.mu.Lock()
	b := r.open
	isNew := b == nil || len(b.items) >= r.BatchSize || b.bytes >= maxBatchBytes
	if isNew {
		b = &batch[T, R]{result: make(chan R, 1)}
	}
	r.open, b.items, b.bytes = b, append(b.items, items...), b.bytes+bytes
	r.mu.Unlock()
	if isNew {
		select {
		case r.ordered <- b:
			r.work <- b
		case <-ctx.Done():
		}
	}
}

func (r *run[T, R]) worker() {
	for b := range r.work {
		r.mu.Lock()
		if r.open == b {
			r.open = nil
		}
		r.mu.Unlock()
		b.result <- r.Work(b.items)
	}
}

func (r *run[T, R]) emitAll(ctx context.Context) error {
	for idle := (func() error)(nil); ; idle = r.Idle {
		b, err := receive(ctx, r.ordered, idle)
		if b == nil {
			return err
		}
		result, err := receive(ctx, b.result, idle)
		if err != nil {
			return err
		}
		if err := r.Emit(b.items, result); err != nil {
			return err
		}
		r.room.Release(b.bytes)
	}
}

// receive takes a channel's next value, and calls idle first if it has to wait.
func receive[V any](ctx context.Context, from <-chan V, idle func() error) (value V, err error) {
	if len(from) == 0 && idle != nil {
		if err := idle(); err != nil {
			return value, err
		}
	}
	select {
	case value = <-from:
		return value, nil
	case <-ctx.Done():
		return value, ctx.Err()
	}
}
