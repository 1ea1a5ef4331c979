package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Facts writes pairs of a label and a text under each other, leaving out those without text.
func (s Style) Facts(pairs ...string) string {
	width := 0
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			width = max(width, len(pairs[i]))
		}
	}
	var out strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		if label, text := pairs[i], pairs[i+1]; text != "" {
			out.WriteString(s.Hang("  "+s.Faint(label+":")+strings.Repeat(" ", width-len(label)+1), text) + "\n")
		}
	}
	return out.String()
}

// Heading writes a name and what it means.
func (s Style) Heading(name, meaning string) string {
	return s.Bold(name) + "\n" + s.Hang("  ", meaning) + "\n"
}

// DecodedError tells what an error means, whether to retry, and what to do next.
func (s Style) DecodedError(d inspect.DecodedError) string {
	known, _ := catalog.ErrorByCode(cmp.Or(d.StandardCode, d.Code))
	retry := "no"
	switch {
	case d.RetryStated && d.Retryable:
		retry = "yes, says the server"
	case d.Retryable:
		retry = "yes, after a wait"
	case known.Retry == catalog.RetryAfterFix:
		retry = "not as it is, but after the fix"
	case d.RetryStated:
		retry = "no, says the server"
	}
	var standard string
	if d.StandardCode != 0 {
		standard = "the code " + strconv.Itoa(d.StandardCode)
		if d.Inferred {
			standard += ", going by the server's message"
		}
	}
	name := strings.TrimSpace(strconv.Itoa(d.Code) + " " + safetext.Clip(cmp.Or(d.ANPCode, known.Name), 120))
	return s.Heading(name, d.Meaning) + s.Facts(
		"message", safetext.Clip(d.Message, 400), "details", safetext.Clip(string(wire.Compact(d.Details)), 400),
		"standard", standard, "retry", retry, "fix", d.Fix, "spec", d.Spec,
	)
}

// Rule explains a rule, and shows what it says of its failing example.
func (s Style) Rule(r inspect.Rule) string {
	var code string
	if known, ok := catalog.ErrorByCode(r.Code); ok && r.Severity == inspect.Error {
		code = fmt.Sprintf("%d %s, unless the profile has a code of its own", known.Code, known.Name)
	}
	out := s.Heading(r.ID, r.Summary+" "+r.Explanation) +
		s.Facts("severity", s.Severity(r.Severity, string(r.Severity)), "code", code, "fix", r.Fix, "spec", r.Spec)
	example, ok := r.Example()
	if !ok {
		return out
	} else if example.Part != "" {
		return out + s.example(r.ID, example)
	}
	out += "\n" + s.Hang("  ", "In "+example.Context+", at "+cmp.Or(example.Pointer, "the top")+":") + "\n" +
		s.Facts("fails", cmp.Or(example.Wrong, "(left out)"), "passes", cmp.Or(example.Right, "(left out)"))
	failing := wire.Indent(example.Failing)
	for _, f := range inspect.Lint(failing, example.Options).Findings {
		if f.Rule == r.ID {
			out += "\n" + s.Finding("example.json", wire.Item{Line: 1, Column: 1, Text: failing}, f)
		}
	}
	return out
}

// Cause explains a signer's mistake.
func (s Style) Cause(c inspect.CauseInfo) string {
	out := s.Heading(string(c.ID), strings.TrimSpace("The signer "+c.Summary+". "+c.Explanation)) +
		s.Facts("fix", c.Fix)
	if example, ok := c.Example(); ok {
		out += s.example(string(c.ID), example)
	}
	return out
}

// example shows the wrong text over the right one, marks where they part, and says how to run it.
// Neither they nor the commands are wrapped: the first must line up, and the second be copied.
func (s Style) example(id string, e inspect.Example) string {
	wrong, right, same := []rune(e.Wrong), []rune(e.Right), 0
	for same < min(len(wrong), len(right)) && wrong[same] == right[same] {
		same++
	}
	common := string(wrong[:same])
	out := "\n" + s.Hang("  ", "In "+e.Context+", "+e.Part+":") + "\n" +
		"  " + s.Faint("fails:") + "  " + common + s.Bad(string(wrong[same:])) + "\n" +
		"  " + s.Faint("passes:") + " " + common + s.Good(string(right[same:])) + "\n" +
		strings.Repeat(" ", ansi.StringWidth("  passes: "+common)) + s.Bad("^") + "\n"
	if e.Command == "" {
		return out
	}
	explain := "anpctl explain --json " + id + " | jq -r .failing"
	lines := []string{explain + " |", "  " + e.Command}
	if strings.HasSuffix(e.Command, " example") {
		lines = []string{explain + " > example", e.Command}
	} else if e.FailingDocument != nil {
		lines = slices.Insert(lines, 0, explain+"_document >did.json")
	}
	out += "  To reproduce it:\n"
	for _, line := range lines {
		if last := strings.LastIndex(line, " --"); len(line) > 78 && last > 0 {
			line = line[:last] + " \\\n     " + line[last:]
		}
		out += "  " + s.Accent(line) + "\n"
	}
	return out
}

// Method describes one row of the catalog, down to the members of its body and result.
func (s Style) Method(m *catalog.Method) string {
	kind := "request"
	if m.Notification {
		kind = "notification"
	}
	var meta, types []string
	for _, member := range []struct {
		name   string
		needed bool
	}{
		{"sender_did", !m.Anonymous}, {"operation_id", m.ChangesState}, {"message_id", m.HasMessage},
		{"content_type", m.HasMessage},
		{"sender_device_id (v2)", m.SenderDevice}, {"recipient_device_id (v2)", m.RecipientDevice},
	} {
		if member.needed {
			meta = append(meta, member.name)
		}
	}
	for _, e := range m.Envelopes {
		types = append(types, e.ContentType)
	}
	out := s.Heading(m.Name, m.Summary) + s.Facts(
		"kind", kind, "profile", strings.Join(m.Profiles, ", "), "security", m.Security, "target",
		cmp.Or(m.Target, "none (endpoint-local)"),
		"meta needs", strings.Join(meta, ", "), "content type", strings.Join(types, ", "), "origin proof",
		m.Proof.String(), "spec", m.Spec,
	)
	if len(m.Envelopes) < 2 {
		out += s.shape("Body", m.Body)
	} else {
		for _, e := range m.Envelopes {
			if e.Body.Fields != nil {
				out += s.shape("Body of "+e.ContentType, e.Body)
			}
		}
	}
	if m.Result != nil {
		out += s.shape("Result", m.Result)
	}
	return out
}

func (s Style) shape(title string, shape *catalog.Shape) string {
	if len(shape.Fields) == 0 {
		return "\n  " + s.Bold(title) + ": empty\n"
	}
	return "\n  " + s.Bold(title) + "\n" + s.fields(shape, 2)
}

func (s Style) fields(shape *catalog.Shape, depth int) (out string) {
	const nameWidth = 34
	for _, f := range shape.Fields {
		if f.Need == catalog.Never {
			continue
		}
		lead := fmt.Sprintf("%-*s ", nameWidth, strings.Repeat("  ", depth)+f.Name)
		out += s.Hang(lead, describeField(shape, f)) + "\n"
		// A receipt is in nearly every group result, and would bury the rest.
		if inner := cmp.Or(f.Shape.Element, f.Shape); inner != catalog.GroupReceipt {
			out += s.fields(inner, depth+1)
		}
	}
	return out
}

func describeField(parent *catalog.Shape, f catalog.Field) string {
	text := strings.TrimPrefix(strings.TrimPrefix(f.Shape.Type.String(), "a "), "an ")
	switch shape := f.Shape; {
	case shape.Suggested:
		text += ", such as " + strings.Join(shape.Values, " | ")
	case shape.Values != nil:
		text = strings.Join(shape.Values, " | ")
	case shape.Bytes > 0:
		text += fmt.Sprintf(" of %d bytes", shape.Bytes)
	case shape.Patch:
		text = "merge patch"
	}
	need := map[catalog.Need]string{catalog.Must: "required", catalog.Should: "recommended"}[f.Need]
	switch {
	case parent.Patch:
	case slices.Contains(parent.OneOf, f.Name):
		text += "; exactly one of " + strings.Join(parent.OneOf, ", ")
	case need != "":
		text += "; " + need
	}
	if f.Only != catalog.AnyVersion {
		text += fmt.Sprintf(" (v%d)", f.Only)
	}
	return text
}
