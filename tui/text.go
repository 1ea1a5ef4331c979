package tui

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/muesli/termenv"

	"github.com/anpctl/anpctl/internal/cli/render"
	"github.com/anpctl/anpctl/internal/text/safetext"
)

// theme uses the terminal's own palette and sets no background, so it suits light and dark alike.
// Without colour, reverse video still shows the cursor.
type theme struct {
	render.Style
	plain, reverse, name, literal, faulty lipgloss.Style
}

func newTheme(color bool) theme {
	renderer := lipgloss.NewRenderer(io.Discard)
	renderer.SetColorProfile(termenv.ANSI)
	plain := renderer.NewStyle()
	t := theme{Style: render.Style{Color: color}, plain: plain, name: plain, literal: plain}
	t.reverse, t.faulty = plain.Reverse(true), plain.Reverse(true)
	if color {
		t.name, t.literal = plain.Foreground(lipgloss.Color("12")), plain.Foreground(lipgloss.Color("5"))
		t.faulty = t.faulty.Foreground(lipgloss.Color("1"))
	}
	return t
}

func (t theme) cursorRow(row string, width int, focused bool) string {
	if !focused {
		return fit(t.Bold("›")+row, width)
	}
	return t.reverse.Render(fit("›"+ansi.Strip(row), width))
}

// rule draws a line across the screen, with labels at its ends.
func (t theme) rule(left, right string, width int) string {
	if left != "" {
		left = " " + clip(left, width-4) + " "
	}
	if right = " " + right + " "; right == "  " || cells(left)+cells(right)+4 > width {
		right = ""
	}
	line := strings.Repeat("─", max(width-2-cells(left)-cells(right), 0))
	return fit(t.Faint("─")+left+t.Faint(line+right+"─"), width)
}

// wrapAfter wraps text to a width after a lead, with later lines under the first.
func wrapAfter(lead, text string, width int) []string {
	indent := cells(lead)
	var lines []string
	for paragraph := range strings.SplitSeq(stableWidth(text), "\n") {
		for _, line := range wrap(paragraph, max(width-indent, 10)) {
			lines, lead = append(lines, lead+line), strings.Repeat(" ", indent)
		}
	}
	return lines
}

// wrap breaks at spaces only, since a hyphen may be part of a flag, a digest or a DID. A word that
// no line could hold starts on the current line.
func wrap(text string, room int) (lines []string) {
	var line string
	for i, word := range strings.Split(text, " ") {
		switch size := ansi.StringWidth(word); {
		case i == 0:
			line = word
		case size <= room && ansi.StringWidth(line)+1+size > room:
			lines, line = append(lines, line), word
		default:
			line += " " + word
		}
		if ansi.StringWidth(line) > room {
			parts := strings.Split(ansi.Hardwrap(line, room, false), "\n")
			lines, line = append(lines, parts[:len(parts)-1]...), parts[len(parts)-1]
		}
	}
	return append(lines, line)
}

func cells(text string) int { return ansi.StringWidth(stableWidth(text)) }

func clip(text string, width int) string {
	return ansi.Truncate(stableWidth(text), max(width, 0), "…")
}

// fit makes text exactly so many cells wide.
func fit(text string, width int) string {
	text = clip(text, width)
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

func fitRight(text string, width int) string {
	return fit(strings.Repeat(" ", max(width-cells(text), 0))+text, width)
}

// spread puts left and right at the ends of a line, and shortens left if both do not fit.
func spread(left, right string, width int) string {
	return fit(fit(left, width-cells(right)-1)+" "+right, width)
}

// block makes lines a rectangle.
func block(lines []string, width, height int) []string {
	out := make([]string, max(height, 0))
	for i := range out {
		if i < len(lines) {
			out[i] = lines[i]
		}
		out[i] = fit(out[i], width)
	}
	return out
}

// stableWidth removes what terminals give different widths, which would break every column behind it:
// an emoji loses its joiners, selectors and skin tones. Other invisible characters become escapes,
// since one in a name is a fault that nobody could see.
func stableWidth(text string) string {
	if !strings.ContainsFunc(text, isAmbiguous) {
		return text
	}
	var out strings.Builder
	var last rune
	for _, char := range text {
		switch afterEmoji := last >= '\u2190'; {
		case !isAmbiguous(char):
			out.WriteRune(char)
			last = char
		case !unicode.Is(unicode.Cf, char), afterEmoji && (char == '\u200d' || char >= 0xE0020):
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(char), "'"))
		}
	}
	return out.String()
}

// escapeAmbiguous writes what stableWidth would remove as JSON escapes, for where every character counts.
func escapeAmbiguous(text string) string {
	if !strings.ContainsFunc(text, isAmbiguous) {
		return text
	}
	var out strings.Builder
	for _, char := range text {
		if !isAmbiguous(char) {
			out.WriteRune(char)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, char) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

func isAmbiguous(char rune) bool {
	isSelector := char == '\ufe0e' || char == '\ufe0f' || char == '\u20e3'
	isSkinTone := char >= 0x1F3FB && char <= 0x1F3FF
	return char >= '\u00ad' && (isSelector || isSkinTone || unicode.Is(unicode.Cf, char))
}

// decoded returns the beginning of a JSON string's content, escaped. It reads no more than it shows.
func decoded(raw []byte, limit int) string {
	const maxCharLen = len(`\ud83d\ude00`)
	// On a cut string, what came before the error is still appended.
	text, _ := jsontext.AppendUnquote(nil, raw[:min(len(raw), (limit+2)*maxCharLen)])
	return safetext.Clip(string(text), limit)
}

// scroll is a cursor in a list of rows, and the window that follows it.
type scroll struct{ cursor, top, height int }

func (s *scroll) window(rows, height int) (from, to int) {
	s.cursor, s.height = max(min(s.cursor, rows-1), 0), height
	margin := min(2, (height-1)/2)
	s.top = min(max(s.top, s.cursor+margin+1-height), s.cursor-margin)
	s.top = max(min(s.top, rows-height), 0)
	return s.top, min(s.top+max(height, 0), rows)
}

// withScrollbar makes lines a rectangle whose right edge shows which part of a whole they are.
func (t theme) withScrollbar(lines []string, width, height, from, to, whole int) []string {
	lines = block(lines, width-1, height)
	size := max(height*(to-from)/max(whole, 1), 1)
	top := (height - size) * from / max(whole-(to-from), 1)
	for i := range lines {
		if to-from < whole && i >= top && i < top+size {
			lines[i] += t.Faint("▐")
		} else {
			lines[i] += " "
		}
	}
	return lines
}

// pager scrolls without a cursor.
type pager struct{ top int }

func (p *pager) view(lines []string, width, height int) []string {
	p.top = max(min(p.top, len(lines)-height), 0)
	out := block(lines[p.top:], width, height)
	if below := len(lines) - p.top - height; below > 0 && height > 1 {
		out[height-1] = spread(strings.TrimRight(out[height-1], " "), "↓ "+strconv.Itoa(below)+" more ", width)
	}
	return out
}
