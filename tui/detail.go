package tui

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/capture"
)

type tab int

const (
	fieldsTab tab = iota
	proofTab
	rawTab
	handshakeTab
)

var tabNames = [...]string{"Fields", "Proof", "Raw", "Handshake"}

type detail struct {
	tab   tab
	entry *traffic.Entry
	// version counts the entries shown, so that a stale result can be ignored.
	version int

	tree    *tree // nil if the frame is not JSON
	hasTree bool  // parsing has finished
	parsing bool  // a large frame is being read, maybe an earlier one

	steps       []string // nil until loaded
	stopExplain context.CancelFunc

	raw   raw
	pager pager
}

type treeMsg struct {
	version int
	tree    *tree
}

type proofsMsg struct {
	version int
	steps   []string
}

// maxSyncParse is the largest frame that is parsed on the event loop.
const maxSyncParse = 32 << 10

func looksSame(a, b *traffic.Entry) bool {
	return a == b || a != nil && b != nil &&
		a.Number == b.Number && a.Pending == b.Pending && len(a.Report.Findings) == len(b.Report.Findings)
}

func (m *model) showEntry(e *traffic.Entry) tea.Cmd {
	d := &m.detail
	if !looksSame(d.entry, e) {
		if d.stopExplain != nil {
			d.stopExplain()
		}
		*d = detail{tab: d.tab, version: d.version + 1, parsing: d.parsing, raw: raw{hex: d.raw.hex}}
	}
	d.entry = e
	version := d.version
	switch {
	case e == nil:
		m.inDetail = false
	case d.tab == fieldsTab && !d.hasTree && len(e.Data) <= maxSyncParse:
		d.tree, d.hasTree = newTree(e), true
	case d.tab == fieldsTab && !d.hasTree && !d.parsing:
		d.parsing = true
		return func() tea.Msg { return treeMsg{version, newTree(e)} }
	case d.tab == proofTab && d.stopExplain == nil && len(e.Report.Proofs) > 0:
		ctx, stop := context.WithCancel(m.ctx)
		d.stopExplain = stop
		explain, style := m.Explain, m.theme.Style
		return func() tea.Msg {
			const maxProofs = 20
			proofs, steps := explain(ctx, e), []string{}
			for _, proof := range proofs[:min(len(proofs), maxProofs)] {
				steps = append(steps, strings.Split(style.Steps(proof), "\n")...)
			}
			if len(proofs) > maxProofs {
				const more = `%d more proofs follow; "anpctl verify --explain" shows them all`
				steps = append(steps, fmt.Sprintf(more, len(proofs)-maxProofs))
			}
			return proofsMsg{version, steps}
		}
	}
	return nil
}

func (d *detail) handleTree(message treeMsg) {
	if d.parsing = false; message.version == d.version {
		d.tree, d.hasTree = message.tree, true
	}
}

func (d *detail) handleProofs(message proofsMsg) {
	if message.version == d.version {
		d.steps = message.steps
	}
}

func (d *detail) showsTree() bool { return d.tab == fieldsTab && d.tree != nil }

// showsBytes is also true for the fields of a message that has none to show.
func (d *detail) showsBytes() bool {
	notJSON := d.hasTree && d.tree == nil
	return d.entry != nil && (d.tab == rawTab || d.tab == fieldsTab && notJSON && d.entry.IsMessage())
}

func (d *detail) setTab(to tab) { d.tab, d.pager = to, pager{} }

func (d *detail) move(by int) {
	switch {
	case d.showsTree():
		d.tree.move(by)
	case d.showsBytes():
		d.raw.move(d.entry.Data, by)
	default:
		d.pager.top = max(d.pager.top+by, 0)
	}
}

func tabLabel(i int) string { return fmt.Sprintf(" %d %s ", i+1, tabNames[i]) }

func (m *model) viewDetail(height int) []string {
	t, d, e := m.theme, &m.detail, m.detail.entry
	if e == nil || height < 2 {
		return block(nil, m.width, height)
	}
	var tabs string
	for i := range tabNames {
		if tab(i) == d.tab {
			tabs += t.reverse.Render(tabLabel(i))
		} else {
			tabs += t.Faint(tabLabel(i))
		}
	}
	about := "#" + strconv.Itoa(e.Number)
	if e.Connection != "" {
		about += " on " + safetext.Clip(e.Connection, 20)
	}
	if e.IsMessage() || len(e.Data) > 0 {
		about += ", " + wire.Size(len(e.Data))
	}
	lines := []string{t.rule(tabs, about, m.width)}
	switch height--; {
	case d.showsTree():
		return append(lines, m.viewFields(height)...)
	case d.showsBytes() && d.tab == fieldsTab:
		explain := func(width int) []string { return m.explainFindings(e.Report.Findings, width, true) }
		return append(lines, m.withExplanation(height, "these bytes cannot be read as JSON", m.viewRaw, explain)...)
	case d.showsBytes():
		return append(lines, m.viewRaw(m.width, height)...)
	case d.tab == fieldsTab && !d.hasTree:
		return append(lines, m.centred(height, "Reading "+wire.Size(len(e.Data))+"…")...)
	case d.tab == proofTab:
		return append(lines, m.viewProof(height)...)
	case d.tab == handshakeTab && e.Exchange() == nil:
		return append(lines, m.centred(height, t.Faint("No handshake was seen for this frame."))...)
	case d.tab == handshakeTab:
		return append(lines, d.pager.view(m.exchangeLines(e), m.width, height)...)
	}
	return append(lines, d.pager.view(m.eventLines(e), m.width, height)...)
}

func (m *model) viewProof(height int) []string {
	d, e := &m.detail, m.detail.entry
	faults := slices.DeleteFunc(slices.Clone(e.Report.Findings), func(f inspect.Finding) bool {
		area, _, _ := strings.Cut(f.Rule, ".")
		return area != "proof" && area != "object" && area != "document" && area != "http"
	})
	const maxFindings = 20
	lines := m.explainFindings(faults[:min(len(faults), maxFindings)], m.width-1, false)
	switch {
	case e.Pending:
		return m.centred(height, "Waiting for the signer's DID document…")
	case len(e.Report.Proofs) == 0 && len(lines) == 0:
		return m.centred(height, m.theme.Faint("This frame has no proof."))
	case len(e.Report.Proofs) > 0 && d.steps == nil:
		lines = append(lines, " Checking…")
	}
	if len(lines) > 0 {
		lines = append(lines, "")
	}
	for _, step := range d.steps {
		if len(lines) > d.pager.top+height+maxUnfolded {
			break
		}
		text := strings.TrimLeft(step, " ")
		indent := strings.Repeat(" ", 1+len(step)-len(text))
		for part := range strings.SplitSeq(ansi.Hardwrap(stableWidth(text), m.width-len(indent)-1, true), "\n") {
			lines = append(lines, indent+part)
		}
	}
	return d.pager.view(lines, m.width, height)
}

var closeMeanings = map[int]string{
	1000: "a normal end", 1001: "the peer is going away", 1002: "a protocol error", 1003: "a type of frame that the peer does not take",
	1005: "no code was given", 1006: "the connection ended without a close frame", 1007: "text that is not UTF-8",
	1008: "against the peer's policy", 1009: "a frame was too large", 1011: "an internal error", 1012: "the server is restarting", 1013: "try again later",
}

// eventLines describes a frame that is not a message.
func (m *model) eventLines(e *traffic.Entry) []string {
	const maxLen = 2000
	var when, code string
	if !e.Time.IsZero() {
		when = date(e.Time)
	}
	if e.Kind == capture.Close {
		code = strings.TrimSuffix(strconv.Itoa(e.CloseCode)+": "+closeMeanings[e.CloseCode], ": ")
	}
	direction := strings.ReplaceAll(safetext.Clip(string(e.Direction), 20), "-", " ")
	data := safetext.Clip(string(e.Data[:min(len(e.Data), 4*maxLen)]), maxLen)
	lines := m.labelled(m.width-1, "event", strings.TrimSpace(e.Title()+" "+direction), "time", when, "code", code,
		"note", safetext.Clip(e.Note, maxLen), "data", data)
	if e.HTTP != nil {
		lines = append(append(lines, ""), m.exchangeLines(e)...)
	}
	return lines
}
