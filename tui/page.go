package tui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire"
)

// page is a text that covers the panes.
type page struct {
	pager
	title string
	lines func(width int) []string
}

func (m *model) viewPage(height int) []string {
	title := m.theme.rule(m.theme.Bold(m.page.title), "", m.width)
	return append([]string{title}, m.page.view(m.page.lines(m.width-1), m.width, height-1)...)
}

func (m *model) pageKey(key string) {
	switch key {
	case "esc", "q", "?", "i", "enter", "left", "h":
		m.page = nil
	case " ":
		m.pageKey("pgdown")
	default:
		m.page.top = max(m.page.top+m.movement(key, m.bodyHeight()-1), 0)
	}
}

// readField gives the whole screen to the explanation of the field under the cursor or, in the
// other views, to the frame's findings.
func (m *model) readField() {
	const maxValue = 20_000
	d := &m.detail
	switch {
	case d.showsTree():
		n := d.tree.current()
		lines := func(width int) []string { return m.explainField(n, width, maxValue) }
		m.page = &page{title: cmp.Or(n.path(), "the whole frame"), lines: lines}
	case d.entry != nil && len(d.entry.Report.Findings) > 0:
		findings := d.entry.Report.Findings
		lines := func(width int) []string { return m.explainFindings(findings, width, true) }
		m.page = &page{title: "Findings", lines: lines}
	default:
		m.notify("There is no more to say about this frame.")
		return
	}
	m.list.follow = false
}

type helpSection struct {
	title string
	keys  []hint
}

func helpSections() []helpSection {
	return []helpSection{
		{"Move", []hint{
			{"↑ ↓ k j", "up and down; also the wheel"}, {"pgup pgdn", "a page; ctrl+u, d: half"}, {"g G", "to the first, the last"},
			{"tab", "between list and frame"}, {"J K", "next, previous frame"}, {"n N", "next, previous fault"}, {"a", "between request and answer"},
			{"space", "follow new frames, or pause"},
		}},
		{"Frame", []hint{
			{"1-4 ] [", "the views; next, previous"}, {"← → h l", "fold, unfold"}, {"- +", "fold all, unfold all below"},
			{"enter i", "all about this field"}, {"x", "bytes as hex or text"}, {"z", "zoom this pane"},
		}},
		{"Do", []hint{
			{"/ esc", "filter, filter off"}, {"y Y", "copy the value, the frame"}, {"s S", "save the list, the frame"},
			{"c e", "compose, edit and resend"}, {"q ctrl+c", "quit"},
		}},
		{"Marks", []hint{
			{"✗ !", "error or refusal, warning"}, {"✓ i", "checked and right, note"}, {"…", "waits for a DID document"}, {"→ ←", "to, from the server"},
			{"↳", "an answer"},
		}},
	}
}

func (m *model) helpLines(width int) []string {
	const keyCells, columnCells = 9, 39
	t := m.theme
	columns := make([][]string, min(max(width/columnCells, 1), 4))
	column := width / len(columns)
	for i, section := range helpSections() {
		lines := &columns[i%len(columns)]
		*lines = append(*lines, " "+t.Bold(section.title))
		for _, h := range section.keys {
			*lines = append(*lines, " "+t.Accent(fit(h.key, keyCells))+" "+h.does)
		}
		*lines = append(*lines, "")
	}
	var lines []string
	for i, texts := range columns {
		for row, text := range texts {
			if row == len(lines) {
				lines = append(lines, "")
			}
			lines[row] = fit(lines[row], i*column) + text
		}
	}
	lines = append(lines, " "+t.Bold("Filter"))
	lines = append(lines, wrapAfter(" ", `Words that must all match: text, "two words", method:, from:, to:, id:, conn:, rule: and is:. `+
		"Commas mean or, and a leading - means not: from:alice is:error,warning -rule:session", width)...)
	lines = append(lines, wrapAfter(" "+t.Accent("is:")+" ", strings.Join(traffic.States(), ", "), width)...)
	lines = append(lines, "", " "+t.Bold("Memory"))
	memory := fmt.Sprintf("The cap is %s. Within it, the list keeps the latest %s or %s, and now holds %s.",
		wire.Size(traffic.MaxMemory), traffic.Count(traffic.MaxFrames, "frame"),
		wire.Size(traffic.MaxBytes), wire.Size(m.list.stats.Bytes))
	if m.Recording != "" {
		memory += " Every frame is recorded in " + safetext.Escape(m.Recording) + "."
	}
	lines = append(lines, wrapAfter(" ", memory, width)...)
	if detail := m.state().Detail; detail != "" {
		lines = append(append(lines, "", " "+t.Bold("Source")), wrapAfter(" ", safetext.Lines(detail), width)...)
	}
	return lines
}
