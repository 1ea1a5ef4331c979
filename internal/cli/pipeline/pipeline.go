// Package pipeline works through a stream, such as one of JSON texts, concurrently and keeps its order.
package pipeline

import (
	"cmp"
	"context"
	"io"

	"github.com/anpctl/anpctl/internal/cli/ballast"
	"github.com/anpctl/anpctl/internal/wire"
)

// maxBatch is the size past which batch verification gains nothing.
const maxBatch = 256

// Stages are the steps that the items of a stream go through.
type Stages[T, R any] struct {
	// Split yields the items of source, each with its size in bytes, until yield returns false.
	Split func(source io.Reader, yield func(item T, size int) bool) error
	// Work runs on several batches at once, and returns a result for each item.
	Work func(items []T) []R
	// Emit is given every item with its result, one at a time and in input order.
	Emit func(item T, result R) error
	// Idle is called when the next result is not ready: the time to flush.
	Idle func() error
}

// Run reads source to its end. A batch holds only what has already arrived, so a slow writer gets
// each answer at once. After an error, a read in progress is left to end by itself.
func Run[T, R any](ctx context.Context, source io.Reader, stages Stages[T, R]) error {
	emit := func(items []T, results []R) error {
		for i, result := range results {
			if err := stages.Emit(items[i], result); err != nil {
				return err
			}
		}
		return nil
	}
	pool := Pool[T, []R]{BatchSize: maxBatch, Work: stages.Work, Emit: emit, Idle: stages.Idle}
	return pool.Run(ctx, func(ctx context.Context, add Add[T]) error {
		b := &batcher[T]{source: source, add: add}
		defer b.flush()
		err := stages.Split(b, func(item T, size int) bool {
			b.append(item, size)
			return ctx.Err() == nil
		})
		return cmp.Or(ctx.Err(), err)
	})
}

// batcher adds the items that were read together in one call, so that they are verified as a batch.
type batcher[T any] struct {
	source      io.Reader
	add         Add[T]
	items       []T
	size, total int
}

// Read may have to wait, so it hands over what has arrived first.
func (b *batcher[T]) Read(p []byte) (int, error) {
	b.flush()
	return b.source.Read(p)
}

func (b *batcher[T]) append(item T, size int) {
	if b.total += size; b.total > maxBatchBytes {
		ballast.Hold(12 << 20)
	}
	b.items, b.size = append(b.items, item), b.size+size
	if len(b.items) >= maxBatch || b.size >= maxBatchBytes {
		b.flush()
	}
}

func (b *batcher[T]) flush() {
	if len(b.items) > 0 {
		b.add(b.size, b.items...)
		clear(b.items)
		b.items, b.size = b.items[:0], 0
	}
}

// Texts is the [Stages.Split] for a stream of JSON texts.
func Texts(source io.Reader, yield func(item wire.Item, size int) bool) error {
	for reader := wire.NewReader(source); ; {
		item, err := reader.Next()
		if err == io.EOF {
			return nil
		} else if err != nil || !yield(item, len(item.Text)) {
			return err
		}
	}
}

// Each adapts a function of one item to [Stages.Work].
func Each[T, R any](work func(T) R) func([]T) []R {
	return func(items []T) []R {
		results := make([]R, len(items))
		for i, item := range items {
			results[i] = work(item)
		}
		return results
	}
}
