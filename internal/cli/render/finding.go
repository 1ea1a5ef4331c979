package render

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// Finding writes a finding as a compiler would, with the line of item that it is about. An item
// without text gives the finding alone. A finding about a header brings its own line.
func (s Style) Finding(source string, item wire.Item, f inspect.Finding) string {
	var out strings.Builder
	line, column := item.Position(f.Start)
	number := strconv.Itoa(line)
	margin := strings.Repeat(" ", max(len(number), 2))

	fmt.Fprintf(&out, "%s %s\n", s.Severity(f.Severity, fmt.Sprintf("%s[%s]:", f.Severity, f.Rule)), s.Bold(f.Message))
	place := safetext.Escape(source)
	text, start, end, pointer := item.Text, f.Start, f.End, f.Pointer
	switch name := f.Header + ": "; {
	case f.Header != "":
		text, number, pointer = nil, "", "header "+f.Header
		if item.Line > 0 {
			place += ":" + strconv.Itoa(item.Line)
		}
		if f.Field.Value != "" {
			text, start, end = []byte(name+f.Field.Value), len(name)+f.Field.Start, len(name)+f.Field.End
		}
	case len(item.Text) > 0:
		place += fmt.Sprintf(":%d:%d", line, column)
	}
	fmt.Fprintf(&out, "%s%s %s\n", margin, s.Accent("-->"), strings.TrimSpace(place+"  "+safetext.Clip(pointer, 200)))

	label := ""
	if f.Expected != "" {
		label = "expected " + f.Expected
	}
	if end > 0 && len(text) > 0 {
		room := cmp.Or(s.Width, 120) - len(margin) - len(" | ")
		before, marked, after := excerpt(text, start, end, max(room, 40))
		carets := strings.Repeat(" ", ansi.StringWidth(before)) + strings.Repeat("^", max(ansi.StringWidth(marked), 1))
		if label != "" && ExpectedBase(f) == nil && len(carets)+1+ansi.StringWidth(label) <= room {
			carets, label = carets+" "+label, ""
		}
		bar := s.Accent(margin + " |")
		fmt.Fprintf(&out, "%s\n%s %s\n%s %s\n", bar, s.Accent(fmt.Sprintf("%*s |", len(margin), number)),
			before+marked+after, bar, s.Severity(f.Severity, carets))
	}

	note := func(name, text string) {
		if text != "" {
			out.WriteString(s.Hang(margin+" "+s.Accent("=")+" "+s.Bold(name+":")+" ", text) + "\n")
		}
	}
	if lines := ExpectedBase(f); lines != nil { // never wrapped, so that it can be copied
		note("expected", "a signature of")
		for _, line := range lines {
			out.WriteString(margin + "     " + line + "\n")
		}
	} else if label != "" {
		note("expected", f.Expected)
	}
	note("cause", Diagnosis(f))
	switch {
	case f.Fix == "":
		note("spec", f.Spec)
	case f.Spec == "" || strings.HasSuffix(f.Fix, f.Spec+")"):
		note("fix", f.Fix)
	default:
		note("fix", f.Fix+" ("+f.Spec+")")
	}
	return out.String()
}

// ExpectedBase returns the lines of the signature base that a finding expects, or nil.
func ExpectedBase(f inspect.Finding) []string {
	const lineBreak = `\n"` // as it is escaped, before the next line's name
	if f.Header == "" || !strings.Contains(f.Expected, lineBreak) {
		return nil
	}
	return strings.Split(strings.ReplaceAll(f.Expected, lineBreak, "\n\""), "\n")
}

// Diagnosis returns what the signer did, followed by the names of the causes.
func Diagnosis(f inspect.Finding) string {
	if len(f.Causes) == 0 {
		return f.Diagnosis
	}
	names := make([]string, len(f.Causes))
	for i, cause := range f.Causes {
		names[i] = string(cause)
	}
	return strings.TrimSpace(f.Diagnosis + " [" + strings.Join(names, ", ") + "]")
}

// excerpt cuts the line that holds text[start:end] down to room cells around that span.
func excerpt(text []byte, start, end, room int) (before, marked, after string) {
	start = min(start, len(text))
	// No cell takes more than four bytes, so nothing further away can be shown.
	reach := 4 * room
	from := runeStart(text, max(start-reach, 0))
	from += bytes.LastIndexByte(text[from:start], '\n') + 1
	to := runeStart(text, min(start+2*reach, len(text)))
	if lineEnd := bytes.IndexAny(text[start:to], "\r\n"); lineEnd >= 0 {
		to = start + lineEnd
	}
	_, firstSize := utf8.DecodeRune(text[start:to])
	end = min(max(end, start+firstSize), to)

	show := func(part []byte) string { return safetext.Escape(strings.ReplaceAll(string(part), "\t", "  ")) }
	masked := secret.MaskMessage(text[from:to])
	start, end = masked.Span(start-from, end-from)
	before, marked, after = show(masked.Text[:start]), show(masked.Text[start:end]), show(masked.Text[end:])
	if ansi.StringWidth(before+marked+after) <= room {
		return before, marked, after
	}
	if excess := ansi.StringWidth(before) - room/3; excess > 0 {
		before = ansi.TruncateLeft(before, excess+1, "…")
	}
	room -= ansi.StringWidth(before)
	if ansi.StringWidth(marked) >= room {
		return before, ansi.Truncate(marked, room, "…"), ""
	}
	return before, marked, ansi.Truncate(after, min(room-ansi.StringWidth(marked), 24), "…")
}

func runeStart(text []byte, offset int) int {
	for back := 0; back < utf8.UTFMax-1 && offset > 0 && offset < len(text) && !utf8.RuneStart(text[offset]); back++ {
		offset--
	}
	return offset
}
