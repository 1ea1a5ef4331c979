// Package pipeline works through a stream of JSON texts on every core and keeps their order.
package pipeline

import (
	"context"
	"io"
	"runtime"

	"golang.org/x/sync/semaphore"

	"github.com/anpctl/anpctl/internal/ballast"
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

type batch[R any] struct {
	items   []wire.Item
	bytes   int64
	results chan []R
}

// Run reads source to its end. A batch holds only what has already arrived, so a slow writer gets
// each answer at once. After an error, a read that is under way is left to end by itself.
func Run[R any](ctx context.Context, source io.Reader, stages Stages[R]) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	workers := runtime.GOMAXPROCS(0)
	room := semaphore.NewWeighted(maxBytesInFlight)
	ordered, work := make(chan batch[R], 2*workers), make(chan batch[R], 2*workers)
	for range workers {
		go func() {
			for b := range work {
				b.results <- stages.Work(b.items)
			}
		}()
	}
	var readErr error
	go func() {
		defer close(ordered)
		defer close(work)
		readErr = split(ctx, source, func(b batch[R]) {
			if room.Acquire(ctx, b.bytes) != nil {
				return
			}
			select {
			case ordered <- b:
				work <- b
			case <-ctx.Done():
			}
		})
	}()

	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case b, more := <-ordered:
			if !more {
				return readErr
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

func split[R any](ctx context.Context, source io.Reader, submit func(batch[R])) error {
	var next batch[R]
	flush := func() {
		if len(next.items) > 0 {
			next.bytes, next.results = min(next.bytes, maxBytesInFlight), make(chan []R, 1)
			submit(next)
			next = batch[R]{}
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
		if len(next.items) == maxBatch || next.bytes >= maxBatchBytes {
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
