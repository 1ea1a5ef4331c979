package tui

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/anpctl/anpctl/internal/home/atomicfile"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/traffic"
)

// prompt is a question in the footer.
type prompt struct {
	input textinput.Model
	hint  string
	// change is called on each edit, and may reject the text.
	change func(text string) error
	accept func(text string) tea.Cmd
	cancel func()
}

func (m *model) newInput(label, text string) textinput.Model {
	input := textinput.New()
	input.Prompt, input.CharLimit = " "+label+" ", 2000
	input.PromptStyle, input.Cursor.Style = m.theme.plain.Bold(true), m.theme.plain
	input.KeyMap.Paste.SetEnabled(false) // the terminal's own paste works
	input.Cursor.SetMode(cursor.CursorStatic)
	input.SetValue(text)
	input.Focus()
	return input
}

func viewInput(input *textinput.Model, width int) string {
	input.Width = max(width-cells(input.Prompt)-1, 1)
	input.SetCursor(input.Position())
	return fit(input.View(), width)
}

func (m *model) promptKey(key tea.KeyMsg) tea.Cmd {
	p := m.prompt
	if key.Type == tea.KeyEsc {
		if m.prompt = nil; p.cancel != nil {
			p.cancel()
		}
		return nil
	}
	p.input, _ = p.input.Update(key)
	text := strings.TrimSpace(p.input.Value())
	if err := p.change(text); err != nil {
		// A word that is half typed is not an error yet.
		if key.Type == tea.KeyEnter {
			m.notice = failed(err)
		}
		return nil
	}
	if key.Type != tea.KeyEnter {
		return nil
	}
	m.prompt = nil
	return p.accept(text)
}

func (m *model) viewPrompt() string {
	p := m.prompt
	field := min(max(cells(p.input.Prompt+p.input.Value())+2, m.width/3), m.width)
	extra := m.theme.Faint(p.hint)
	if m.notice.failed {
		field, extra = min(field, m.width/2), m.theme.Bad("✗ "+m.notice.text)
	} else if field+cells(extra)+1 > m.width {
		extra = ""
	}
	return viewInput(&p.input, field) + fitRight(extra+" ", m.width-field)
}

// askFilter applies the filter while it is typed.
func (m *model) askFilter() {
	before, selected := m.Filter, m.list.selected
	m.prompt = &prompt{
		input: m.newInput("/", before.String()),
		hint:  "text  method:  from:  to:  rule:  is:error  -not",
		change: func(text string) error {
			filter, err := traffic.ParseFilter(text)
			if err == nil && filter.String() != m.Filter.String() {
				m.setFilter(filter)
				m.list.selected = selected
			}
			return err
		},
		accept: func(string) tea.Cmd { return nil },
		cancel: func() {
			m.setFilter(before)
			m.list.selected = selected
		},
	}
}

func (m *model) askSaveCapture() {
	if m.list.stats.Shown == 0 {
		m.notify("There are no frames to save.")
		return
	}
	log, save := m.Log, m.Save
	m.askPath("the list", time.Now().Format("anpctl-20060102-150405.jsonl"), func(path string) (string, error) {
		// Collected only now, so that an open prompt does not keep frames in memory.
		var entries []*traffic.Entry
		log.Read(func(v traffic.View) {
			entries = make([]*traffic.Entry, v.Len())
			for i := range entries {
				entries[i] = v.At(i)
			}
		})
		return traffic.Count(len(entries), "frame"), save(path, entries)
	})
}

func (m *model) askSaveFrame() {
	if e := m.list.selected; e != nil {
		what := fmt.Sprintf("frame #%d", e.Number)
		write := func(path string) (string, error) { return what, atomicfile.Create(path, e.Data, 0o600) }
		m.askPath(what, fmt.Sprintf("frame-%d.json", e.Number), write)
	}
}

func (m *model) askPath(what, suggestion string, write func(path string) (saved string, err error)) {
	m.prompt = &prompt{
		input: m.newInput("Save "+what+" as", suggestion),
		hint:  "enter saves, esc does not",
		change: func(text string) error {
			if text == "" {
				return errors.New("give a file name")
			}
			return nil
		},
		accept: func(path string) tea.Cmd {
			m.notify("Saving…")
			return func() tea.Msg {
				saved, err := write(expandHome(path))
				if errors.Is(err, fs.ErrExist) {
					return failed(fmt.Errorf("%s exists, and was left as it is", path))
				} else if err != nil {
					return failed(err)
				}
				return notice{text: "Saved " + saved + " as " + safetext.Escape(path)}
			}
		},
	}
}

func expandHome(path string) string {
	rest, inHome := strings.CutPrefix(path, "~/")
	if home, err := os.UserHomeDir(); inHome && err == nil {
		return filepath.Join(home, rest)
	}
	return path
}
