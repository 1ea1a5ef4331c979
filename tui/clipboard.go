package tui

import (
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/atotto/clipboard"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// Clipboard returns a [Config.Copy] that uses the system's clipboard if this machine has one, and
// else asks the terminal (OSC 52), which also works over SSH.
func Clipboard(terminal io.Writer, remote bool) func(string) error {
	return func(text string) error {
		if !remote && clipboard.WriteAll(text) == nil {
			return nil
		}
		const maxOSC52 = 512 << 10
		if len(text) > maxOSC52 {
			return fmt.Errorf("%s is too much for a terminal's clipboard; S saves the frame", wire.Size(len(text)))
		}
		_, err := io.WriteString(terminal, ansi.SetSystemClipboard(text))
		return err
	}
}

// copy takes the value under the cursor, or the frame. Control characters are escaped, since it
// may be pasted into a terminal; in JSON that does not change the meaning.
func (m *model) copy(whole bool) tea.Cmd {
	e, put := m.detail.entry, m.Copy
	if e == nil {
		return nil
	}
	var value wire.Value
	what := fmt.Sprintf("frame #%d", e.Number)
	if !whole && m.inDetail && m.detail.showsTree() {
		n := m.detail.tree.current()
		if value = n.value; !value.Exists() {
			m.notify("This member is missing, so there is nothing to copy.")
			return nil
		} else if n.parent != nil {
			what = n.path()
		}
	}
	return func() tea.Msg {
		var text string
		switch {
		case value.Kind() == wire.String:
			text = safetext.Lines(value.Text())
		case value.Exists():
			text = string(safetext.JSON(value.Raw()))
		case utf8.Valid(e.Data):
			text = string(safetext.JSON(e.Data))
		default:
			text, what = fmt.Sprintf("%x", e.Data), what+" in hex"
		}
		if err := put(secret.MaskText(text)); err != nil {
			return failed(err)
		}
		return notice{text: "Copied " + what + " (" + wire.Size(len(text)) + ")"}
	}
}
