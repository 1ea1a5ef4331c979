// Package pipeline works through a stream of JSON texts on every core and keeps their order.
package pipeline

import (
	"context"
	"io"
	"runtime"

	"golang.org/x/sync/semaphore"

	"github.com/anpctl/anpctl/internal/cli/ballast"
	"github.com/anpctl/anpctl/internal/wire"
)

const (
	// maxBatch is the size past which batch verification gains nothing.
	maxBatch      = 256
	maxBatchBytes = 256 << 10
	// maxBytesInFlight lets the largest messages through one at a time, which bounds memory.
	maxBytesInFlight = wire.MaxBytes
)

// Stages are the steps that each batch of texts goes through.
type Stages[R any] struct {
	// Work runs on several batches at once, and returns a result for each item.
	Work func(items []wire.Item) []R
	// Emit is given every item with its result, one at a time and in input order.
	Emit func(item wire.Item, result R) error
	// Idle is called when all that has been read has been emitted: the time to flush.
	Idle func() error
}

// chunk is texts that were read together.
type chunk struct {
	items []wire.Item
	bytes int64
}

func (c *chunk) full() bool { return len(c.items) >= maxBatch || c.bytes >= maxBatchBytes }

type batch[R any] struct {
	chunk
	results chan []R
}

// Run reads source to its end. A batch holds only what has already arrived, so a slow writer gets
// each answer at once. After an error, a read that is under way is left to end by itself.
func Run[R any](ctx context.Context, source io.Reader, stages Stages[R]) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	workers := runtime.GOMAXPROCS(0)
	room := semaphore.NewWeighted(maxBytesInFlight)
	chunks, work, ordered := make(chan chunk), make(chan batch[R]), make(chan batch[R], 2*workers)
	for range workers {
		go func() {
			for b := range work {
				b.results <- stages.Work(b.items)
			}
		}()
	}
	readErr := make(chan error, 1)
	go func() {
		defer close(chunks)
		readErr <- split(ctx, source, func(c chunk) {
			if room.Acquire(ctx, c.bytes) == nil {
				send(ctx, chunks, c)
			}
		})
	}()
	go gather(ctx, chunks, work, ordered)

	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case b, more := <-ordered:
			if !more && ctx.Err() != nil {
				return ctx.Err()
			} else if !more {
				return <-readErr
			}
			for i, result := range <-b.results {
				if err := stages.Emit(b.items[i], result); err != nil {
					return err
				}
			}
			room.Release(b.bytes)
		}
		if len(ordered) == 0 {
			if err := stages.Idle(); err != nil {
				return err
			}
		}
	}
}

// gather joins chunks for as long as every worker is busy. A pipe delivers little at a time, and
// larger batches are verified faster.
func gather[R any](ctx context.Context, chunks <-chan chunk, work, ordered chan<- batch[R]) {
	defer close(work)
	defer close(ordered)
	next := batch[R]{results: make(chan []R, 1)}
	for chunks != nil || len(next.items) > 0 {
		more, idle := chunks, work
		if next.full() {
			more = nil
		} else if len(next.items) == 0 {
			idle = nil
		}
		select {
		case c, open := <-more:
			if next.items, next.bytes = append(next.items, c.items...), next.bytes+c.bytes; !open {
				chunks = nil
			}
		case idle <- next:
			send(ctx, ordered, next)
			next = batch[R]{results: make(chan []R, 1)}
		case <-ctx.Done():
			return
		}
	}
}

func send[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}

func split(ctx context.Context, source io.Reader, submit func(chunk)) error {
	var next chunk
	flush := func() {
		if len(next.items) > 0 {
			next.bytes = min(next.bytes, maxBytesInFlight)
			submit(next)
			next = chunk{}
		}
	}
	defer flush()

	reader := wire.NewReader(source)
	reader.BeforeRead = flush
	for total := 0; ctx.Err() == nil; {
		item, err := reader.Next()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if total += len(item.Text); total > maxBatchBytes {
			ballast.Hold(12 << 20)
		}
		next.items, next.bytes = append(next.items, item), next.bytes+int64(len(item.Text))
		if next.full() {
			flush()
		}
	}
	return ctx.Err()
}

// Each adapts a function of one item to [Stages.Work].
func Each[R any](work func(wire.Item) R) func([]wire.Item) []R {
	return func(items []wire.Item) []R {
		results := make([]R, len(items))
		for i, item := range items {
			results[i] = work(item)
		}
		return results
	}
}
