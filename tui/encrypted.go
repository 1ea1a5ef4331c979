package tui

import (
	"fmt"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/traffic"
)

// refreshEncrypted looks again for the plaintext of the frame that is shown, which a listener may have opened since.
func refreshEncrypted(e *traffic.Entry) tea.Cmd {
	if e == nil || !e.Encrypted.MayChange() {
		return nil
	}
	return func() tea.Msg {
		e.Encrypted.Refresh()
		return refreshedMsg{}
	}
}

// refreshedMsg only has the screen drawn again.
type refreshedMsg struct{}

// encryptedSummary says all that is known of an encrypted frame, or nothing for another.
func encryptedSummary(e *traffic.Entry) string {
	if e.Encrypted == nil {
		return ""
	}
	return strings.TrimPrefix(e.Encrypted.Position()+": "+plaintextNote(e.Encrypted, 600), ": ")
}

func plaintextNote(x *traffic.Encrypted, limit int) string {
	record := x.Record()
	plaintext := safetext.Clip(string(record.Plaintext[:min(len(record.Plaintext), 4*limit)]), limit)
	switch {
	case record.Problem != "" && plaintext != "":
		return record.Problem + ". It was sent as " + plaintext
	case record.Problem != "" || plaintext != "":
		return record.Problem + plaintext
	}
	return "no inbox of this home has its plaintext"
}

// encryptedNote explains the members of an encrypted body.
func (d *detail) encryptedNote(n *node) note {
	x := d.entry.Encrypted
	if x == nil || n.depth > 4 {
		return note{}
	}
	switch member := strings.TrimPrefix(n.path(), "/params/body/"); {
	case member == "ciphertext_b64u":
		return note{text: plaintextNote(x, 200), more: plaintextNote(x, 8<<10), spec: "P5 §10.4"}
	case x.Message == nil:
	case member == "session_id" && x.Message.Init != nil:
		return note{text: "starts this session", spec: "P5 §9.4"}
	case member == "ratchet_header/n":
		return note{text: fmt.Sprintf("follows %d under this ratchet key", x.Message.Header.Number), spec: "P5 §10.2"}
	case member == "ratchet_header/pn":
		return note{text: fmt.Sprintf("%d under the sender's previous key", x.Message.Header.Previous), spec: "P5 §10.2"}
	}
	return note{}
}
