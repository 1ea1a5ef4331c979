package inspect_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anpctl/anpctl/inspect"
)

func undiagnosable() []byte {
	d := helloRequest()
	d.body = `{"text":"` + strings.Repeat("hello ", 4000) + `"}`
	return []byte(edited(byCarol(d), "hello", "hallo"))
}

func TestTheRateLimitDoesNotDependOnBatchesOrWorkers(t *testing.T) {
	forged, inputs := undiagnosable(), make([]inspect.Input, 1500)
	for i := range inputs {
		inputs[i].Message = forged
	}
	skipped := func(size int) (pattern []bool) {
		verifier := inspect.NewVerifier(testOptions())
		batches := slices.Collect(slices.Chunk(inputs, size))
		started := make([][]func() inspect.Report, len(batches))
		var workers sync.WaitGroup
		for i, batch := range slices.Backward(batches) {
			workers.Go(func() { started[i] = verifier.Start(t.Context(), batch) })
		}
		workers.Wait()
		for _, finish := range slices.Concat(started...) {
			pattern = append(pattern, wasCutShort(finish()))
		}
		return pattern
	}
	want := skipped(len(inputs))
	if first := slices.Index(want, true); first < 20 || !slices.Contains(want[first:], false) {
		t.Fatalf("the first skipped search is number %d, and searches must resume after it", first)
	}
	for _, size := range []int{1, 97} {
		if !slices.Equal(skipped(size), want) {
			t.Errorf("batches of %d skip other searches", size)
		}
	}
}

func TestANewMistakeIsDiagnosedAMinuteAfterTheRateLimit(t *testing.T) {
	options := testOptions()
	now := options.Now()
	options.Now = func() time.Time { return now }
	verifier, forged := inspect.NewVerifier(options), undiagnosable()
	for range 1000 {
		if wasCutShort(verifier.Verify(t.Context(), forged)) {
			break
		}
	}
	mistake := []byte(careless{"json-spaces"}.sign(helloRequest(), carolDID+"#ed", carolKeys["#ed"]))
	if r := verifier.Verify(t.Context(), mistake); !wasCutShort(r) {
		t.Fatalf("over the limit: %s", outlineOf(r))
	}
	now = now.Add(time.Minute)
	if r := verifier.Verify(t.Context(), mistake); !slices.Equal(namedCauses(r), []string{"json-spaces"}) {
		t.Errorf("a minute later: %s", outlineOf(r))
	}
}
