package tui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

type composeStep int

const (
	closed composeStep = iota
	choosingMethod
	choosingTarget
	editing
)

// compose leads from a method to a target to the editor.
type compose struct {
	step   composeStep
	input  textinput.Model
	scroll scroll
	method *catalog.Method
	// suggestion is the target if none is typed.
	suggestion string
	// busy is set while a template is fetched or a message sent. Only esc works meanwhile.
	busy bool
	// editor outlives the step, so that a draft is not lost by leaving it.
	editor *editor
}

type draftMsg struct {
	message []byte
	err     error
}

func (m *model) canCompose() bool {
	if m.Composer == nil {
		m.notify("Sending needs a connection of your own: anpctl inspect wss://…")
	}
	return m.Composer != nil
}

func (m *model) startCompose() {
	if m.canCompose() {
		m.compose = compose{step: choosingMethod, input: m.newInput("Method", ""), editor: m.compose.editor}
	}
}

// methods returns those that fit what is typed. nil, at the top, stands for the last draft.
func (c *compose) methods() (found []*catalog.Method) {
	typed := strings.ToLower(strings.TrimSpace(c.input.Value()))
	if typed == "" && c.editor != nil {
		found = append(found, nil)
	}
	for _, method := range catalog.Methods() {
		if !method.Notification && strings.Contains(method.Name, typed) {
			found = append(found, method)
		}
	}
	return found
}

func (m *model) composeKey(key tea.KeyMsg) tea.Cmd {
	c := &m.compose
	switch {
	case key.Type == tea.KeyEsc && c.step == choosingTarget:
		m.startCompose()
	case key.Type == tea.KeyEsc:
		c.step, c.busy = closed, false
	case c.busy:
	case c.step == editing:
		return m.editorKey(key)
	case key.Type == tea.KeyEnter && c.step == choosingTarget:
		return m.fetchTemplate(c.input.Value())
	case key.Type == tea.KeyEnter:
		return m.chooseMethod()
	case key.Type == tea.KeyDown || key.Type == tea.KeyTab || key.Type == tea.KeyCtrlN:
		c.scroll.cursor = min(c.scroll.cursor+1, len(c.methods())-1)
	case key.Type == tea.KeyUp || key.Type == tea.KeyShiftTab || key.Type == tea.KeyCtrlP:
		c.scroll.cursor = max(c.scroll.cursor-1, 0)
	default:
		c.input, _ = c.input.Update(key)
		c.scroll = scroll{}
	}
	return nil
}

func (m *model) chooseMethod() tea.Cmd {
	c := &m.compose
	methods := c.methods()
	if len(methods) == 0 {
		return nil
	}
	switch c.method = methods[max(c.scroll.cursor, 0)]; {
	case c.method == nil:
		c.step = editing
		m.sizeEditor()
	case c.method.Target == "":
		return m.fetchTemplate("")
	default:
		c.step, c.input, c.suggestion = choosingTarget, m.newInput("To", ""), m.likelyTarget()
	}
	return nil
}

// likelyTarget is the latest party on screen, up to the selected frame, that the method can address.
func (m *model) likelyTarget() string {
	self, kind := m.Composer.Self(), m.compose.method.Target
	for _, e := range slices.Backward(append(slices.Clone(m.list.rows), m.list.selected)) {
		if e == nil {
			continue
		}
		switch s := &e.Report.Summary; {
		case s.TargetKind == kind && s.Target != self && s.Target != "":
			return s.Target
		case kind == catalog.Agent && s.Sender != self && s.Sender != "":
			return s.Sender
		}
	}
	return ""
}

func (m *model) fetchTemplate(to string) tea.Cmd {
	ctx, composer, method := m.ctx, m.Composer, m.compose.method
	if to = cmp.Or(strings.TrimSpace(to), m.compose.suggestion); to == "" && method.Target != "" {
		return nil
	}
	m.compose.busy = true
	return func() tea.Msg {
		message, err := composer.Template(ctx, method, to)
		return draftMsg{message, err}
	}
}

func (m *model) handleDraft(draft draftMsg) {
	if !m.compose.busy || m.compose.step == editing {
		return
	}
	if m.compose.busy = false; draft.err != nil {
		m.notice = failed(draft.err)
		return
	}
	m.openEditor(draft.message)
}

func (m *model) composeHints() []hint {
	switch m.compose.step {
	case choosingMethod:
		return []hint{{"a-z", "search"}, {"↑↓", "choose"}, {"enter", "next"}}
	case choosingTarget:
		return []hint{{"enter", "next"}}
	}
	return []hint{{"ctrl+s", "sign and send"}, {"ctrl+r", "send as it is"}, {"ctrl+n", "new ids"}}
}

func (m *model) viewCompose(height int) []string {
	t, c := m.theme, &m.compose
	as := "with no identity"
	if self := m.Composer.Self(); self != "" {
		as = "as " + traffic.ShortDID(self, 36)
	}
	lines := []string{t.rule(t.Bold("Compose"), as, m.width)}
	switch c.step {
	case editing:
		return append(lines, m.viewEditor(height-1)...)
	case choosingTarget:
		lines = append(lines, " "+t.Bold("Method")+" "+c.method.Name, viewInput(&c.input, m.width), "")
		help := "The " + c.method.Target + "'s DID, its handle, or the name of a local identity."
		lines = append(lines, wrapAfter(" ", help, m.width)...)
		if c.suggestion != "" {
			fallback := "With nothing typed: " + t.Accent(safetext.Clip(c.suggestion, 600))
			lines = append(lines, wrapAfter(" ", fallback, m.width)...)
		}
		if c.busy {
			lines = append(lines, "", " Looking it up…")
		}
		return block(lines, m.width, height)
	}
	lines = append(lines, viewInput(&c.input, m.width), "")
	return block(append(lines, m.viewMethods(height-len(lines))...), m.width, height)
}

func (m *model) viewMethods(height int) []string {
	const aboutRows = 3
	t, c, methods := m.theme, &m.compose, m.compose.methods()
	if len(methods) == 0 {
		return wrapAfter("  ", "No method has that in its name. For one of your own, take any and rename it.", m.width)
	}
	var nameCells int
	for _, method := range catalog.Methods() {
		nameCells = max(nameCells, len(method.Name))
	}
	var rows []string
	from, to := c.scroll.window(len(methods), height-aboutRows)
	for i := from; i < to; i++ {
		row := " (the last draft)"
		if method := methods[i]; method != nil {
			extra := method.Profiles[0]
			if m.width >= wide {
				extra = fit(extra, 24) + method.Summary
			}
			row = " " + fit(method.Name, nameCells+2) + t.Faint(extra)
		}
		if i == c.scroll.cursor {
			rows = append(rows, t.cursorRow(row, m.width-1, true))
		} else {
			rows = append(rows, " "+row)
		}
	}
	spec, about := "", "What was last in the editor."
	if method := methods[c.scroll.cursor]; method != nil {
		spec, about = method.Spec, method.Summary
	}
	rows = t.withScrollbar(rows, m.width, height-aboutRows, from, to, len(methods))
	rows = append(rows, t.rule(spec, traffic.Number(c.scroll.cursor+1)+" of "+traffic.Number(len(methods)), m.width))
	return append(rows, wrapAfter(" ", about, m.width-1)...)
}
