package coalesce

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

func TestEachCallerGetsTheOutcomeOfItsOwnBatch(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that the callers are all ready when the first runs
	const callers, bad = 200, 7
	var (
		group   Group[int]
		all     sync.WaitGroup
		batches atomic.Int32
		worked  [callers]atomic.Int32
		failed  [callers]atomic.Bool
	)
	errBad, start := errors.New("bad"), make(chan struct{})
	work := func(items []int) error {
		batches.Add(1)
		for _, item := range items {
			worked[item].Add(1)
			failed[item].Store(slices.Contains(items, bad))
		}
		if slices.Contains(items, bad) {
			return errBad
		}
		return nil
	}
	for i := range callers {
		all.Go(func() {
			<-start
			if err := group.Do(i, work); worked[i].Load() != 1 || (err != nil) != failed[i].Load() {
				t.Errorf("item %d was worked on %d times, and got %v", i, worked[i].Load(), err)
			}
		})
	}
	close(start)
	all.Wait()
	if got := batches.Load(); got > callers/2 {
		t.Errorf("%d callers made %d batches", callers, got)
	}
}

func TestABatchThatIsStuckHoldsUpNoLaterCaller(t *testing.T) {
	var group Group[int]
	stuck, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	go func() {
		_ = group.Do(1, func([]int) error { close(stuck); <-release; return nil })
	}()
	<-stuck
	_ = group.Do(2, func(items []int) error {
		if !slices.Equal(items, []int{2}) {
			t.Errorf("the second batch is %v", items)
		}
		return nil
	})
}
