package render

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/wire"
)

func findingAt(text, value string) (wire.Item, inspect.Finding) {
	start := strings.Index(text, value)
	return wire.Item{Line: 20, Column: 1, Text: []byte(text)}, inspect.Finding{
		Rule: "a.rule", Severity: inspect.Error, Pointer: "/b", Message: "it is wrong", Fix: "fix it", Spec: "P1 §1",
		Expected: "7", Diagnosis: "the signer erred", Causes: []inspect.Cause{"expired"}, Start: start, End: start + len(value),
	}
}

func TestFindingReadsLikeACompilers(t *testing.T) {
	item, f := findingAt("{\r\n  \"名\": 1, \"b\": \"值\"\r\n}", `"值"`)
	want := `error[a.rule]: it is wrong
  --> a.json:21:16  /b
   |
21 |   "名": 1, "b": "值"
   |                 ^^^^ expected 7
   = cause: the signer erred [expired]
   = fix: fix it (P1 §1)
`
	if got := (Style{}).Finding("a.json", item, f); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestALongLineIsCutAroundTheValue(t *testing.T) {
	for _, filler := range []string{"x", "订单", "😀", "\u202e"} {
		padding := strings.Repeat(filler, 50_000)
		item, f := findingAt(`{"a":"`+padding+`","b":12345,"c":"`+padding+`"}`, "12345")
		lines := strings.Split(Style{Width: 80}.Finding("a.json", item, f), "\n")
		source, carets := lines[3], lines[4]
		before, _, _ := strings.Cut(source, "12345")
		if ansi.StringWidth(source) > 80 || ansi.StringWidth(before) != strings.Index(carets, "^^^^^ ") {
			t.Errorf("the carets are not under the value:\n%s\n%s", source, carets)
		}
	}
}

func TestMessageTextCannotReachTheTerminal(t *testing.T) {
	item, f := findingAt("{\"b\":\x1b[2J\xff\u202e}", "\x1b")
	f.Pointer = "/\x1b]0;x\a"
	if got := (Style{}).Finding("\x1bname", item, f); strings.ContainsAny(got, "\x1b\a\u202e\uFFFD") {
		t.Errorf("got %q", got)
	}
}
