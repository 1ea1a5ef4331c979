// Package safetext makes text from users and peers safe to show: nothing in the result can move a
// terminal's cursor, start a new line or reorder the text around it.
package safetext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape writes control and bidirectional characters, and bytes that are not UTF-8, as escapes.
func Escape(text string) string { return escape(text, "") }

// Lines is [Escape] for text of several lines: it keeps line feeds and tabs.
func Lines(text string) string { return escape(text, "\n\t") }

// JSON is [Lines] for JSON text. Its escapes are JSON's own, so the result means the same.
func JSON(text []byte) []byte { return []byte(Lines(strings.ReplaceAll(string(text), "\r\n", "\n"))) }

// Clip escapes text and cuts it after limit characters, marking the cut.
func Clip(text string, limit int) string {
	for offset := range text {
		if limit--; limit < 0 {
			return Escape(text[:offset]) + "…"
		}
	}
	return Escape(text)
}

// Quote returns text in double quotes, escaped and short enough for a sentence.
func Quote(text string) string { return `"` + Clip(text, 120) + `"` }

func unsafe(char rune) bool {
	if char < utf8.RuneSelf {
		return char < ' ' || char == 0x7F
	}
	return unicode.In(char, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func escape(text, keep string) string {
	plain := 0
	for plain < len(text) && (' ' <= text[plain] && text[plain] <= '~' || strings.IndexByte(keep, text[plain]) >= 0) {
		plain++
	}
	if rest := text[plain:]; utf8.ValidString(rest) && !strings.ContainsFunc(rest, unsafe) {
		return text
	}
	var out strings.Builder
	out.WriteString(text[:plain])
	text = text[plain:]
	for len(text) > 0 {
		char, size := utf8.DecodeRuneInString(text)
		switch {
		case char == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case !unsafe(char) || strings.ContainsRune(keep, char):
			out.WriteString(text[:size])
		case char == '\n':
			out.WriteString(`\n`)
		case char == '\r':
			out.WriteString(`\r`)
		case char == '\t':
			out.WriteString(`\t`)
		default:
			fmt.Fprintf(&out, `\u%04x`, char)
		}
		text = text[size:]
	}
	return out.String()
}
