package tui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/cli/render"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire"
)

func (m *model) viewFields(height int) []string {
	at := m.detail.tree.current()
	explain := func(width int) []string { return m.explainField(at, width, 600) }
	return m.withExplanation(height, cmp.Or(at.path(), "the whole frame"), m.viewTree, explain)
}

// withExplanation shares a pane between a view and its explanation.
func (m *model) withExplanation(height int, title string,
	view func(width, height int) []string, explain func(width int) []string,
) []string {
	t := m.theme
	panel := func(lines []string, width, height int) []string {
		out := block(lines, width, height)
		if len(lines) > height && height > 0 && !m.isTyping() {
			out[height-1] = spread(strings.TrimRight(out[height-1], " "), t.Accent("i")+t.Faint(" for all "), width)
		}
		return out
	}
	viewWidth, viewHeight := m.splitForExplanation(height)
	if right := m.width - viewWidth - 1; right > 0 {
		lines := append(wrapAfter(" ", t.Bold(title), right-1), "")
		return m.beside(view(viewWidth, height), panel(append(lines, explain(right-1)...), right, height))
	}
	lines := append(view(m.width, viewHeight), t.rule(title, "", m.width))
	return append(lines, panel(explain(m.width-1), m.width, height-viewHeight-1)...)
}

// splitForExplanation returns the size of a view that has an explanation beside or below it.
func (m *model) splitForExplanation(height int) (viewWidth, viewHeight int) {
	if m.width >= wide {
		return m.width * 5 / 8, height
	}
	if m.compose.step == editing {
		return m.width, height - 1 - height/5
	}
	return m.width, height - 1 - min((height-1)*2/5, 8)
}

func (m *model) viewTree(width, height int) []string {
	tree := m.detail.tree
	var lines []string
	from, to := tree.window(len(tree.rows), height)
	for i := from; i < to; i++ {
		if row := m.viewField(tree.rows[i], width-2); i == tree.cursor {
			lines = append(lines, m.theme.cursorRow(row, width-1, m.inDetail))
		} else {
			lines = append(lines, " "+row)
		}
	}
	return m.theme.withScrollbar(lines, width, height, from, to, len(tree.rows))
}

var marks = map[inspect.Severity]string{inspect.Error: "✗", inspect.Warning: "!", inspect.Note: "i"}

func (t theme) bullet(s inspect.Severity) string { return " " + t.Severity(s, marks[s]) + " " }

// viewField draws a row: the mark, the name, the value, and a column for the finding or note.
func (m *model) viewField(n *node, width int) string {
	t, tree := m.theme, m.detail.tree
	mark, words := " ", ""
	severity := worst(n.findings)
	switch inside := tree.worstInside(n); {
	case severity != "":
		for _, f := range n.findings {
			if f.Severity == severity && words == "" {
				words = safetext.Clip(f.Message, width)
			}
		}
		if len(n.findings) > 1 {
			words = fmt.Sprintf("(1 of %d) %s", len(n.findings), words)
		}
		mark, words = t.Severity(severity, marks[severity]), t.Severity(severity, words)
	case inside != "" && !n.open:
		words = "holds a warning"
		if inside == inspect.Error {
			words = "holds an error"
		}
		mark, words = t.Severity(inside, marks[inside]), t.Severity(inside, words)
	default:
		note := m.detail.noteOn(n)
		if words = t.Faint(note.text); note.good {
			mark = t.Good("✓")
		}
		if note.proven {
			words = t.Good(note.text)
		} else if note.refusal {
			mark, words = t.Bad("✗"), t.Bad(note.text)
		}
	}

	fold := "  "
	if n.open {
		fold = "▾ "
	} else if tree.canOpen(n) {
		fold = "▸ "
	}
	left := mark + " " + strings.Repeat(" ", min(2*max(n.depth-1, 0), width/4)) + t.Faint(fold)
	if n.parent == nil {
		left = mark + " "
	}
	shortest := cells(left+n.label) + len(`: "abcdefg`)
	left += m.viewValue(n, width)
	if words == "" {
		return left
	}
	column := width * 11 / 20
	if severity != "" { // a finding matters more than its column, or the end of its value
		column = min(column, max(width-2-cells(words), shortest))
	}
	return fit(left, column) + "  " + words
}

func (m *model) viewValue(n *node, width int) string {
	t, name := m.theme, m.theme.name.Render(n.label)
	switch kind := n.value.Kind(); {
	case n.isRange:
		return t.Faint("[" + n.label + "]")
	case kind == wire.Missing:
		return name + t.Faint(": (missing)")
	case n.parent == nil && n.isContainer():
		return t.Bold(n.label)
	case n.open:
		return name
	case kind == wire.Object && n.isContainer():
		return name + t.Faint(" {"+traffic.Count(n.count, "member")+"}")
	case n.isContainer():
		return name + t.Faint(" ["+traffic.Count(n.count, "element")+"]")
	case kind == wire.Object:
		return name + t.Faint(": {}")
	case kind == wire.Array:
		return name + t.Faint(": []")
	case kind == wire.String:
		return name + t.Faint(": ") + `"` + decoded(n.value.Raw(), width) + `"`
	}
	raw := n.value.Raw()
	return name + t.Faint(": ") + t.literal.Render(string(raw[:min(len(raw), width)]))
}

// explainField says all that is known about a field, and shows at most limit characters of its value.
func (m *model) explainField(n *node, width, limit int) []string {
	t := m.theme
	lines := m.explainFindings(n.findings, width, true)
	note := m.detail.noteOn(n)
	if text := cmp.Or(note.more, note.text); text != "" {
		if len(lines) > 0 {
			lines = append(lines, "")
		}
		lead := " "
		if note.good && len(n.findings) == 0 {
			lead = " " + t.Good("✓") + " "
		}
		lines = append(lines, wrapAfter(lead, text, width)...)
		lines = append(lines, m.labelled(width, "fix", note.fix, "spec", note.spec)...)
	}
	switch raw := n.value.Raw(); {
	case n.parent == nil && n.isContainer():
		lines = append(lines, m.summarize(width)...)
	case n.value.Kind() == wire.String:
		lines = append(lines, m.labelled(width, "value", cmp.Or(decoded(raw, limit), "(empty)"))...)
	case n.value.Kind() == wire.Object || n.value.Kind() == wire.Array:
		size := traffic.Count(n.count, "value") + " in " + wire.Size(n.end-n.start)
		lines = append(lines, m.labelled(width, "size", size)...)
	case n.value.Exists():
		value := safetext.Clip(string(raw[:min(len(raw), limit+1)]), limit)
		lines = append(lines, m.labelled(width, "value", value)...)
	}
	return lines
}

func (m *model) summarize(width int) []string {
	e := m.detail.entry
	var when, signer string
	if !e.Time.IsZero() {
		when = date(e.Time)
	}
	if e.Report.Verdict == inspect.Verified {
		signer = safetext.Clip(e.Report.Signer, 600)
	}
	found := traffic.Count(e.Report.Count(inspect.Error), "error") + ", " +
		traffic.Count(e.Report.Count(inspect.Warning), "warning")
	return m.labelled(width, "found", found, "proof", cmp.Or(string(e.Report.Verdict), "being checked"),
		"by", signer, "e2ee", encryptedSummary(e), "time", when, "note", safetext.Clip(e.Note, 600))
}

func (m *model) explainFindings(findings []inspect.Finding, width int, withRule bool) (lines []string) {
	const maxLen = 2000
	t := m.theme
	for i, f := range findings {
		if i > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, wrapAfter(t.bullet(f.Severity), safetext.Clip(f.Message, maxLen), width)...)
		cause := safetext.Clip(render.Diagnosis(f), maxLen)
		lines = append(lines, m.labelled(width, "cause", cause, "fix", safetext.Clip(f.Fix, maxLen))...)
		if !withRule {
			continue
		}
		rule, _ := inspect.RuleByID(f.Rule)
		source := strings.TrimSuffix(f.Rule+", "+f.Spec, ", ")
		if f.Code != 0 {
			source += strings.TrimSpace(fmt.Sprintf("; a server answers %d %s", f.Code, f.ANPCode))
		}
		want := safetext.Clip(f.Expected, maxLen)
		if f.Header != "" {
			want, source = "", source+"; view 4 shows it at the "+f.Header+" header"
		}
		lines = append(lines, m.labelled(width, "rule", source, "want", want, "why", rule.Explanation)...)
	}
	return lines
}

// labelled takes pairs of a label and a text, and leaves out the empty ones.
func (m *model) labelled(width int, pairs ...string) (lines []string) {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			lines = append(lines, wrapAfter(" "+m.theme.Accent(fitRight(pairs[i], 5))+"  ", pairs[i+1], width)...)
		}
	}
	return lines
}
