package traffic

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire/capture"
)

func TestLogIsCappedInFramesAndInBytes(t *testing.T) {
	for _, c := range []struct{ size, held int }{{10, 50}, {100 << 10, 10}, {2 << 20, 1}} {
		log, data := NewLog(50, 1<<20), make([]byte, c.size)
		for number := 1; number <= 200; number++ {
			log.Add(&Entry{Number: number, Frame: capture.Frame{Data: data}})
		}
		log.Read(func(v View) {
			if stats := v.Stats(); v.Len() != c.held || stats.Dropped != 200-c.held || v.At(0).Number != stats.Dropped+1 || v.Get(stats.Dropped) != nil {
				t.Errorf("frames of %d bytes: %d held, %+v", c.size, v.Len(), stats)
			}
		})
	}
}

// Whatever happens while a search runs, it ends with just the entries that pass.
func TestLogKeepsItsFilterTrue(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		log, total := NewLog(20, MaxBytes), 0
		var filter *Filter
		for range rapid.IntRange(1, 200).Draw(t, "steps") {
			switch rapid.IntRange(0, 9).Draw(t, "action") {
			case 0:
				filter = must(ParseFilter(rapid.SampledFrom([]string{"", "is:pending", "is:error", "-is:error"}).Draw(t, "filter")))
				log.SetFilter(filter)
			case 1, 2, 3:
				var report inspect.Report
				report.Add(inspect.Finding{Severity: inspect.Error})
				log.Settle(rapid.IntRange(0, total).Draw(t, "settled"), report)
			default:
				total++
				log.Add(&Entry{Number: total, Pending: true})
			}
			log.Progress(0, false)
		}
		await(log, func(v View) bool { return !v.Stats().Searching })
		want := slices.DeleteFunc(slices.Clone(log.entries), func(e *Entry) bool { return !filter.Match(e) })
		if got := shown(log); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", outline(got), outline(want))
		}
	})
}
