package tui

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/textarea"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// maxEditBytes keeps typing responsive.
const maxEditBytes = 32 << 10

// maxLines also tells the text area how wide its line numbers are.
const maxLines = 9999

// editor is a message that is linted as it is typed.
type editor struct {
	area textarea.Model
	// original is sent if the text is still as it was opened, since the text area changes bytes.
	original []byte
	opened   string
	findings []inspect.Finding
}

type sentMsg struct{ err error }

func (m *model) startEdit() {
	switch e := m.list.selected; {
	case !m.canCompose():
	case e == nil || !e.IsMessage():
		m.notify("Select a message to edit, or press c for a new one.")
	case len(e.Data) > maxEditBytes || len(editable(e.Data)) > 2*maxEditBytes:
		m.notify(fmt.Sprintf(`Too large to edit here (over %s): S saves it, and "anpctl call" sends it.`, wire.Size(maxEditBytes)))
	default:
		m.openEditor(e.Data)
	}
}

// editable lays a message out, and escapes what the text area would drop or mismeasure,
// or a terminal would interpret.
func editable(message []byte) string {
	return strings.ReplaceAll(escapeAmbiguous(string(safetext.JSON(wire.Indent(message)))), "\uFFFD", `\ufffd`)
}

func (m *model) openEditor(message []byte) {
	area := textarea.New()
	area.CharLimit, area.MaxHeight, area.MaxWidth = 0, maxLines, 0
	plain := m.theme.plain
	area.FocusedStyle = textarea.Style{LineNumber: plain.Faint(true), CursorLineNumber: plain.Bold(true)}
	area.Cursor.Style = plain
	area.Cursor.SetMode(cursor.CursorStatic)
	area.KeyMap.Paste.SetEnabled(false) // the terminal's own paste works
	m.compose = compose{step: editing, editor: &editor{area: area, original: message}}
	ed := m.compose.editor
	ed.area.Focus()
	m.sizeEditor()
	ed.setText(editable(message))
	ed.opened = ed.area.Value()
}

// setText puts the cursor at the end of the body's first value, which is what most people change,
// or inside an empty body.
func (ed *editor) setText(text string) {
	ed.area.SetValue(text)
	e, _ := wire.ParseEnvelope([]byte(text))
	at, end := e.Body, 0
	for at = range e.Body.Children() {
		break
	}
	if at.Exists() {
		if _, end = at.Span(); strings.ContainsRune(`"}]`, rune(text[end-1])) {
			end--
		}
	}
	line, column := wire.Item{Line: 1, Column: 1, Text: []byte(text)}.Position(end)
	for ed.area.Line() >= line {
		ed.area.CursorStart()
		ed.area.CursorUp()
	}
	ed.area.SetCursor(column - 1)
	ed.lint()
}

func (ed *editor) lint() {
	ed.findings = inspect.Lint([]byte(ed.area.Value()), inspect.LintOptions{Unsigned: true}).Findings
}

func (m *model) editorKey(key tea.KeyMsg) tea.Cmd {
	ed := m.compose.editor
	switch key.Type {
	case tea.KeyCtrlS, tea.KeyCtrlR:
		return m.send(key.Type == tea.KeyCtrlS)
	case tea.KeyCtrlN:
		if renewed, err := traffic.Renew([]byte(ed.area.Value())); err != nil {
			m.notice = failed(err)
		} else {
			ed.setText(editable(renewed))
		}
		return nil
	case tea.KeyTab:
		key = tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("  ")}
	case tea.KeyRunes:
		if len(ed.area.Value())+len(key.Runes) > 3*maxEditBytes {
			m.notice = notice{text: `Too large to edit here: "anpctl call" sends a file.`, failed: true}
			return nil
		}
	}
	ed.area, _ = ed.area.Update(key)
	ed.lint()
	return nil
}

func (m *model) send(signed bool) tea.Cmd {
	ed, ctx, composer := m.compose.editor, m.ctx, m.Composer
	message := ed.original
	if text := ed.area.Value(); text != ed.opened {
		message = []byte(text)
	}
	m.compose.busy, m.notice = true, notice{text: "Sending…"}
	return func() tea.Msg {
		var err error
		if signed {
			if message, err = composer.Sign(message); err != nil {
				return sentMsg{fmt.Errorf("not sent: %w", err)}
			}
		}
		return sentMsg{composer.Send(ctx, message)}
	}
}

func (m *model) handleSent(sent sentMsg) {
	waited := m.compose.busy && m.compose.step == editing
	if waited {
		m.compose.busy = false
	}
	if sent.err != nil {
		m.notice = failed(sent.err)
		return
	}
	if m.notice = (notice{text: "Sent. c brings the draft back."}); waited {
		m.compose.step, m.inDetail, m.list.follow = closed, false, true
	}
}

func (m *model) sizeEditor() {
	if ed := m.compose.editor; ed != nil {
		width, height := m.splitForExplanation(m.bodyHeight() - 1)
		// The text area leaves room for two digits. A prompt that is then taken away makes it four.
		ed.area.Prompt = "  "
		ed.area.SetWidth(max(width-1, minWidth/2))
		ed.area.Prompt = ""
		ed.area.SetHeight(max(height, 1))
	}
}

func (m *model) viewEditor(height int) []string {
	ed := m.compose.editor
	text := wire.Item{Line: 1, Column: 1, Text: []byte(ed.area.Value())}
	view := func(width, height int) []string {
		// The text area scrolls to its cursor only on an update, and only within what it last drew.
		ed.area.View()
		ed.area, _ = ed.area.Update(nil)
		return block(strings.Split(ed.area.View(), "\n"), width, height)
	}
	explain := func(width int) (lines []string) {
		if bytes.Contains(text.Text, []byte(secret.Mask)) {
			warning := "A token was masked, and would be sent as " + secret.Mask + "."
			lines = wrapAfter(m.theme.bullet(inspect.Warning), warning, width)
		}
		for _, f := range ed.findings[:min(len(ed.findings), height)] {
			line, _ := text.Position(f.Start)
			message := fmt.Sprintf("line %d: %s", line, f.Message)
			lines = append(lines, wrapAfter(m.theme.bullet(f.Severity), message, width)...)
			lines = append(lines, m.labelled(width, "fix", f.Fix)...)
		}
		if len(lines) == 0 {
			lines = []string{" " + m.theme.Good("✓") + " No rule is broken."}
		}
		return lines
	}
	return m.withExplanation(height, "Findings", view, explain)
}
