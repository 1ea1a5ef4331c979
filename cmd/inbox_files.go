package cmd

import (
	"fmt"
	"strings"

	"github.com/anpctl/anpctl/internal/agent/files"
	"github.com/anpctl/anpctl/internal/wire"
)

// describeAttachments is the text of a manifest for a person: its caption, and a line for each file.
func describeAttachments(push *wire.Envelope) string {
	m := files.Read(push)
	if len(m.Attachments) == 0 {
		return ""
	}
	var lines []string
	for _, a := range m.Attachments {
		lines = append(lines, fmt.Sprintf("[file: %s, %s]", a.Label(), wire.Size(a.Size)))
	}
	return strings.TrimSpace(strings.Join(lines, "\n") + "\n" + m.Caption)
}
