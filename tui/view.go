package tui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/traffic"
)

const (
	minWidth, minHeight = 50, 12
	// wide is the width from which an explanation is beside its field, not below.
	wide = 130
	// tall is the height from which there are rows to spare.
	tall = 36
)

// layout is the heights of the panes between the status line and the footer.
type layout struct {
	listHead int // the column titles and, if there is one, the line about what is hidden
	list     int
	detail   int // with its tabs
}

// bodyHeight is what the status line and the footer leave.
func (m *model) bodyHeight() int {
	if m.height >= tall {
		return m.height - 3
	}
	return max(m.height-2, 0)
}

func (m *model) layout(stats traffic.Stats) layout {
	l := layout{listHead: 1}
	if m.Filter != nil || stats.Dropped > 0 {
		l.listHead++
	}
	room := m.bodyHeight()
	switch {
	case stats.Shown == 0 && m.list.selected == nil, m.zoomed && !m.inDetail:
		l.list = room - l.listHead
	case m.zoomed:
		l.listHead = 0
	case m.inDetail && m.height < tall:
		l.list = 4 - l.listHead
	default:
		l.list = room*2/5 - l.listHead
	}
	if m.ended.Phase != "" && l.listHead+l.list < room {
		l.list = min(l.list, stats.Total) // no more will come, so the frame gets the spare rows
	}
	l.list = max(l.list, 0)
	l.detail = max(room-l.listHead-l.list, 0)
	return l
}

func (m *model) View() string {
	if m.width < minWidth || m.height < minHeight {
		text := fmt.Sprintf("anpctl needs a window of at least %d by %d. q quits.", minWidth, minHeight)
		return strings.Join(block(wrapAfter("", text, m.width), m.width, m.height), "\n")
	}
	var body []string
	switch height := m.bodyHeight(); {
	case m.page != nil:
		body = m.viewPage(height)
	case m.compose.step != closed:
		body = m.viewCompose(height)
	default:
		l := m.layout(m.list.stats)
		body = append(m.viewList(l), m.viewDetail(l.detail)...)
	}
	if m.height >= tall {
		body = append(body, m.theme.rule("", "", m.width))
	}
	return m.viewStatus() + "\n" + strings.Join(body, "\n") + "\n" + m.viewFooter()
}

func (m *model) state() traffic.State {
	return cmp.Or(m.ended, m.list.stats.State, traffic.State{Phase: traffic.Connecting})
}

func (m *model) viewStatus() string {
	t, stats, state := m.theme, m.list.stats, m.state()
	phase := string(state.Phase)
	switch state.Phase {
	case traffic.Connected, traffic.Relaying:
		phase = t.Good("● " + phase)
	case traffic.Failed:
		phase = t.Bad("✗ " + phase)
	case traffic.Ended:
		phase = t.Faint("■ " + phase)
	default:
		phase = t.Warn("○ " + phase)
	}
	counts := []string{traffic.Count(stats.Total, "frame")}
	add := func(n int, paint func(string) string, format string) {
		if n > 0 {
			counts = append(counts, paint(fmt.Sprintf(format, traffic.Number(n))))
		}
	}
	add(stats.Errors, t.Bad, "✗ %s")
	add(stats.Warnings, t.Warn, "! %s")
	add(stats.Pending, t.Faint, "… %s")
	if m.ended.Phase == "" {
		counts = append(counts, t.Faint(traffic.Number(m.rate.perSecond)+"/s"))
		if m.list.follow {
			counts = append(counts, t.Accent("following"))
		} else if m.Follow {
			counts = append(counts, t.Warn("paused"))
		}
	}
	if m.Recording != "" {
		phase += "  " + t.Bad("REC")
	}
	title := safetext.Clip(m.Title, m.width)
	if state.Phase == traffic.Reconnecting || state.Phase == traffic.Relaying {
		title, _, _ = strings.Cut(state.Detail, "\n")
		title = safetext.Clip(title, m.width)
	}
	left := " " + phase + "  " + title
	if m.width >= 100 {
		left = t.reverse.Bold(true).Render(" anpctl inspect ") + left
	}
	return spread(left, " "+strings.Join(counts, "  ")+" ", m.width)
}

func (m *model) viewFooter() string {
	switch {
	case m.prompt != nil:
		return m.viewPrompt()
	case m.notice.failed:
		return fit(" "+m.theme.Bad("✗ "+m.notice.text), m.width)
	case m.notice.text != "":
		return fit(" "+m.theme.Accent(m.notice.text), m.width)
	}
	hints, always := m.hints()
	right, left := m.viewHints(always)+" ", ""
	for n := len(hints); n > 0; n-- {
		if left = m.viewHints(hints[:n]); cells(left)+cells(right)+1 <= m.width {
			break
		}
	}
	return spread(left, right, m.width)
}

type hint struct{ key, does string }

func (m *model) viewHints(hints []hint) string {
	parts := make([]string, len(hints))
	for i, h := range hints {
		parts[i] = m.theme.Bold(h.key) + " " + m.theme.Faint(h.does)
	}
	return " " + strings.Join(parts, "  ")
}

// hints returns the keys that matter now, the most useful first, and those that always have room.
func (m *model) hints() (hints, always []hint) {
	switch {
	case m.page != nil:
		return []hint{{"↑↓", "scroll"}}, []hint{{"esc", "close"}}
	case m.compose.step != closed:
		return m.composeHints(), []hint{{"esc", "back"}}
	case !m.inDetail:
		hints = []hint{{"↑↓", "frame"}, {"enter", "open"}, {"/", "filter"}, {"n", "next fault"}}
		if m.Composer != nil {
			hints = append(hints, hint{"c", "compose"}, hint{"e", "edit"})
		}
		if m.ended.Phase == "" {
			hints = append(hints, hint{"space", map[bool]string{true: "pause", false: "follow"}[m.list.follow]})
		}
	case m.detail.showsTree():
		hints = []hint{{"esc", "list"}, {"←→", "fold"}, {"enter", "read all"},
			{"n", "next fault"}, {"y", "copy value"}, {"J K", "frame"}}
	case m.detail.tab == rawTab:
		hints = []hint{{"esc", "list"}, {"↑↓", "scroll"}, {"x", "hex"}, {"J K", "frame"}}
	default:
		hints = []hint{{"esc", "list"}, {"↑↓", "scroll"}, {"J K", "frame"}}
	}
	hints = append(hints, hint{"a", "answer"}, hint{"1-4", "view"},
		hint{"Y", "copy frame"}, hint{"s", "save"}, hint{"z", "zoom"})
	return hints, []hint{{"?", "help"}, {"q", "quit"}}
}

func (m *model) centred(height int, paragraphs ...string) []string {
	var lines []string
	for _, paragraph := range paragraphs {
		lines = append(lines, wrapAfter("", paragraph, m.width-4)...)
	}
	style := m.theme.plain.Width(m.width).Height(height).Align(lipgloss.Center, lipgloss.Center)
	return block(strings.Split(style.Render(strings.Join(lines, "\n")), "\n"), m.width, height)
}

// beside joins two blocks of one height.
func (m *model) beside(left, right []string) []string {
	for i := range left {
		left[i] += m.theme.Faint("│") + right[i]
	}
	return left
}
