package cmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/conformance"
	"github.com/anpctl/anpctl/internal/text/safetext"
)

// probeIDWidth fits the longest id.
const probeIDWidth = 30

func (a *app) listProbes(probes []conformance.Probe) {
	for _, p := range probes {
		if a.json {
			_ = a.printJSON(p) // a failed write fails the command at exit
			continue
		}
		about := fmt.Sprintf("%s (%s)", p.Title, p.Spec)
		if p.Sends {
			about += a.stdout.Faint(" --to")
		}
		fmt.Fprintln(a.stdout, a.stdout.Hang(fmt.Sprintf("%-*s %-6s ", probeIDWidth, p.ID, p.Level), about))
	}
}

// showResults prints a row for each probe, then why any were skipped, and last what needs fixing.
func (a *app) showResults(endpoint string, results []conformance.Result) {
	if a.json {
		for _, r := range results {
			_ = a.printJSON(r) // a failed write fails the command at exit
		}
		a.notef("%s", describeTally(conformance.Count(results)))
		return
	}
	out := a.stdout
	fmt.Fprintf(out, "%s\n\n%s\n", out.Bold(safetext.Escape(endpoint)), out.Faint("HTTPS WSS   PROBE"))
	rows := groupBy(results, func(r conformance.Result) string { return r.ID })
	order := conformance.Probes()
	position := func(row []conformance.Result) int {
		return slices.IndexFunc(order, func(p conformance.Probe) bool { return p.ID == row[0].ID })
	}
	slices.SortFunc(rows, func(x, y []conformance.Result) int { return position(x) - position(y) })
	for _, row := range rows {
		fmt.Fprintf(out, "%s  %s  %-*s %s\n", a.statusCell(row, conformance.HTTPS), a.statusCell(row, conformance.WSS),
			probeIDWidth, row[0].ID, out.Faint(row[0].Spec))
	}

	a.showSkips(withStatus(results, conformance.Skip))
	failures := withStatus(slices.Concat(rows...), conformance.Fail)
	for _, same := range groupBy(failures, func(r conformance.Result) string { return r.ID + string(r.Level) }) {
		a.showFailure(same)
	}
	tally := conformance.Count(results)
	paint := out.Good
	if tally.Failed > 0 {
		paint = out.Bad
	}
	fmt.Fprintf(out, "\n%s\n", paint(describeTally(tally)))
}

func describeTally(t conformance.Tally) string {
	return fmt.Sprintf("%d passed, %d failed, %d warned, %d skipped", t.Passed, t.Failed, t.Warned, t.Skipped)
}

func (a *app) statusCell(row []conformance.Result, transport conformance.Transport) string {
	i := slices.IndexFunc(row, func(r conformance.Result) bool { return r.Transport == transport })
	switch {
	case i < 0:
		return "    "
	case row[i].Breaks():
		return a.stdout.Bad("FAIL")
	case row[i].Status == conformance.Fail:
		return a.stdout.Warn("warn")
	case row[i].Status == conformance.Skip:
		return a.stdout.Faint("skip")
	}
	return a.stdout.Good("pass")
}

// showSkips gives each reason once, and names its probes if they are few.
func (a *app) showSkips(skipped []conformance.Result) {
	const mostNamed = 4
	if len(skipped) > 0 {
		fmt.Fprintln(a.stdout, "\nSkipped:")
	}
	for _, same := range groupBy(skipped, func(r conformance.Result) string { return r.Reason }) {
		var ids []string
		for _, row := range groupBy(same, func(r conformance.Result) string { return r.ID }) {
			ids = append(ids, row[0].ID)
		}
		which := strings.Join(ids, ", ")
		if len(ids) > mostNamed {
			which = fmt.Sprintf("%d probes", len(ids))
		}
		fmt.Fprintln(a.stdout, a.stdout.Hang("  - ", which+": "+safetext.Escape(same[0].Reason)))
	}
}

// showFailure prints a probe that failed over one transport or both, with the evidence of the first.
func (a *app) showFailure(same []conformance.Result) {
	out, first := a.stdout, &same[0]
	heading := out.Warn("warning[" + first.ID + "]:")
	if first.Breaks() {
		heading = out.Bad("error[" + first.ID + "]:")
	}
	fmt.Fprintf(out, "\n%s %s\n", heading, out.Faint(fmt.Sprintf("%s, %s", first.Level, first.Spec)))
	label := func(text string) string { return out.Accent(fmt.Sprintf("%10s: ", text)) }
	fmt.Fprintln(out, out.Hang(label("rule"), first.Title))
	for _, alike := range groupBy(same, func(r conformance.Result) string { return r.Reason }) {
		over := "both"
		if len(alike) == 1 {
			over = strings.ToUpper(string(alike[0].Transport))
		}
		fmt.Fprintln(out, out.Hang(label(over), out.Bold(safetext.Escape(alike[0].Reason))))
	}
	// Requests are not wrapped, so that they can be copied.
	for _, line := range first.Evidence() {
		if line.Label == "answer" {
			const mostShown = 400
			line.Text = safetext.Clip(line.Text, mostShown)
		}
		fmt.Fprintln(out, label(line.Label)+line.Text)
	}
}

func withStatus(results []conformance.Result, status conformance.Status) []conformance.Result {
	return slices.DeleteFunc(slices.Clone(results), func(r conformance.Result) bool { return r.Status != status })
}

// groupBy keeps the order in which each key first appears.
func groupBy[T any](items []T, key func(T) string) (groups [][]T) {
	index := map[string]int{}
	for _, item := range items {
		i, seen := index[key(item)]
		if !seen {
			i, groups = len(groups), append(groups, nil)
			index[key(item)] = i
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}
