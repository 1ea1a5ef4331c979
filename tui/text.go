package tui

import (
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/muesli/termenv"

	"github.com/anpctl/anpctl/internal/render"
	"github.com/anpctl/anpctl/internal/safetext"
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
	t := theme{Style: render.Style{Color: color}, plain: plain, reverse: plain.Reverse(true), name: plain, literal: plain, faulty: plain.Reverse(true)}
	if color {
		t.name, t.literal = plain.Foreground(lipgloss.Color("12")), plain.Foreground(lipgloss.Color("5"))
		t.faulty = t.faulty.Foreground(lipgloss.Color("1"))
	}
	return t
}

// cursorRow shows a row as the one under the cursor.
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
	return fit(t.Faint("─")+left+t.Faint(strings.Repeat("─", max(width-2-cells(left)-cells(right), 0))+right+"─"), width)
}

// hang wraps text to a width after a lead, with later lines under the first.
func hang(lead, text string, width int) []string {
	indent := cells(lead)
	text, room := steady(text), max(width-indent, 10)
	if strings.Contains(text, " ") {
		text = ansi.Wrap(text, room, "")
	}
	// A digest or a DID is not broken at its hyphens.
	lines := strings.Split(ansi.Hardwrap(text, room, true), "\n")
	for i := range lines {
		lines[i] = lead + lines[i]
		lead = strings.Repeat(" ", indent)
	}
	return lines
}

func cells(text string) int { return ansi.StringWidth(steady(text)) }

func clip(text string, width int) string { return ansi.Truncate(steady(text), max(width, 0), "…") }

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

// steady removes what terminals give different widths, which would break every column behind it:
// an emoji loses its joiners, selectors and skin tones. Other invisible characters become escapes,
// since one in a name is a fault that nobody could see.
func steady(text string) string {
	if !strings.ContainsFunc(text, isUnsteady) {
		return text
	}
	var out strings.Builder
	var last rune
	for _, char := range text {
		switch afterEmoji := last >= '\u2190'; {
		case !isUnsteady(char):
			out.WriteRune(char)
			last = char
		case !unicode.Is(unicode.Cf, char), afterEmoji && (char == '\u200d' || char >= 0xE0020):
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(char), "'"))
		}
	}
	return out.String()
}

func isUnsteady(char rune) bool {
	return char >= '\u00ad' && (char == '\ufe0e' || char == '\ufe0f' || char == '\u20e3' || char >= 0x1F3FB && char <= 0x1F3FF || unicode.Is(unicode.Cf, char))
}

// decoded returns the beginning of a JSON string's content, escaped. It reads no more than it shows.
func decoded(raw []byte, limit int) string {
	const longestCharacter = len(`\ud83d\ude00`)
	// On a cut string, what came before the error is still appended.
	text, _ := jsontext.AppendUnquote(nil, raw[:min(len(raw), (limit+2)*longestCharacter)])
	return safetext.Clip(string(text), limit)
}

// scroll is a cursor in a list of rows, and the window that follows it.
type scroll struct{ cursor, top, height int }

// window returns the rows to draw.
func (s *scroll) window(rows, height int) (from, to int) {
	s.cursor, s.height = max(min(s.cursor, rows-1), 0), height
	margin := min(2, (height-1)/2)
	s.top = min(max(s.top, s.cursor+margin+1-height), s.cursor-margin)
	s.top = max(min(s.top, rows-height), 0)
	return s.top, min(s.top+max(height, 0), rows)
}

// pager shows lines that have no cursor.
type pager struct{ top int }

func (p *pager) view(lines []string, width, height int) []string {
	p.top = max(min(p.top, len(lines)-height), 0)
	out := block(lines[p.top:], width, height)
	if below := len(lines) - p.top - height; below > 0 && height > 1 {
		out[height-1] = spread(strings.TrimRight(out[height-1], " "), "↓ "+strconv.Itoa(below)+" more ", width)
	}
	return out
}
