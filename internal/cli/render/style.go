// Package render writes findings and proof steps for people. It uses the terminal's own sixteen
// colours, so it needs to know nothing about the background.
package render

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/anpctl/anpctl/inspect"
)

// Style is what a destination can show. The zero Style is plain text.
type Style struct {
	Color bool
	Width int // in cells; 0 for no wrapping
}

func (s Style) paint(code, text string) string {
	if !s.Color || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Bold marks what should be read first.
func (s Style) Bold(text string) string { return s.paint("1", text) }

// Faint marks what can be passed over.
func (s Style) Faint(text string) string { return s.paint("2", text) }

// Good marks what is right.
func (s Style) Good(text string) string { return s.paint("32", text) }

// Bad marks an error.
func (s Style) Bad(text string) string { return s.paint("1;31", text) }

// Warn marks a warning.
func (s Style) Warn(text string) string { return s.paint("33", text) }

// Accent marks commands, names and notes.
func (s Style) Accent(text string) string { return s.paint("36", text) }

// Severity paints text in a severity's colour.
func (s Style) Severity(severity inspect.Severity, text string) string {
	switch severity {
	case inspect.Error:
		return s.Bad(text)
	case inspect.Warning:
		return s.Warn(text)
	}
	return s.Accent(text)
}

// Verdict returns a verdict's name in its colour.
func (s Style) Verdict(verdict inspect.Verdict) string {
	switch verdict {
	case inspect.Verified:
		return s.Good(string(verdict))
	case inspect.Invalid:
		return s.Bad(string(verdict))
	case inspect.None:
		return s.Faint(string(verdict))
	}
	return s.Warn(string(verdict))
}

// Hang wraps text after a lead, such as "fix: ", with later lines indented under the first.
func (s Style) Hang(lead, text string) string {
	indent := ansi.StringWidth(lead)
	const narrowest = 30
	if s.Width-indent >= narrowest {
		text = ansi.Wrap(text, s.Width-indent, "")
	}
	return lead + strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", indent))
}
