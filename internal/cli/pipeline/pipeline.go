// Package pipeline works through a stream, such as one of JSON texts, concurrently and keeps its order.
package pipeline

import (
	"context"
	"io"

	"github.com/anpctl/anpctl/internal/cli/ballast"
	"github.com/anpctl/anpctl/internal/wire"
)

// maxBatch is the size past which batch verification gains nothing.
const maxBatch = 256

// Stages are the steps that each batch of texts goes through.
type Stages[R any] struct {
	// Work runs on several batches at once, and returns a result for each item.
	Work func(items []wire.Item) []R
	// Emit is given every item with its result, one at a time and in input order.
	Emit func(item wire.Item, result R) error
	// Idle is called when the next result is not ready: the time to flush.
	Idle func() error
}

// Run reads source to its end. A batch holds only what has already arrived, so a slow writer gets
// each answer at once. After an error, a read in progress is left to end by itself.
func Run[R any](ctx context.Context, source io.Reader, stages Stages[R]) error {
	emit := func(items []wire.Item, results []R) error {
		for i, result := range results {
			if err := stages.Emit(items[i], result); err != nil {
				return err
			}
		}
		return nil
	}
	pool := Pool[wire.Item, []R]{BatchSize: maxBatch, Work: stages.Work, Emit: emit, Idle: stages.Idle}
	return pool.Run(ctx, func(ctx context.Context, add Add[wire.Item]) error { return split(ctx, source, add) })
}

// split adds the texts that were read together in one call, so that they are verified as a batch.
func split(ctx context.Context, source io.Reader, add Add[wire.Item]) error {
	var items []wire.Item
	size := 0
	flush := func() {
		if len(items) > 0 {
			add(size, items...)
			clear(items)
			items, size = items[:0], 0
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
		items, size = append(items, item), size+len(item.Text)
		if len(items) >= maxBatch || size >= maxBatchBytes {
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
