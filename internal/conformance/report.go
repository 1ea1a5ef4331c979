package conformance

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// Tally counts results. Failed are the broken MUSTs, and Warned the broken SHOULDs.
type Tally struct{ Passed, Failed, Warned, Skipped int }

// Count tallies results.
func Count(results []Result) (t Tally) {
	for _, r := range results {
		switch {
		case r.Breaks():
			t.Failed++
		case r.Status == Fail:
			t.Warned++
		case r.Status == Skip:
			t.Skipped++
		default:
			t.Passed++
		}
	}
	return t
}

// Line is a labelled line of a failure's evidence, escaped for people to read.
type Line struct{ Label, Text string }

// Evidence returns each request and answer of a failure, and then what was expected.
func (r *Result) Evidence() (lines []Line) {
	oneLine := func(text string) string {
		return safetext.Escape(string(wire.Compact([]byte(strings.TrimSpace(text)))))
	}
	for _, x := range r.Exchanges {
		answer := cmp.Or(oneLine(x.Answer), "(nothing)")
		if x.HTTPStatus != 0 {
			answer = fmt.Sprintf("HTTP %d %s", x.HTTPStatus, answer)
		}
		lines = append(lines, Line{"request", oneLine(x.Request)}, Line{"answer", answer})
	}
	return append(lines, Line{"expected", safetext.Escape(r.Expected)})
}
