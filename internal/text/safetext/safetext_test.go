package safetext

import (
	"encoding/json"
	"testing"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"你好 😀 \\n":              "你好 😀 \\n",
		"\x1b]0;title\a":        `\u001b]0;title\u0007`,
		"a\r\nb\tc":             `a\r\nb\tc`,
		"\u009b31m\x7f":         `\u009b31m\u007f`,
		"\u202etxt\u2066\u2028": `\u202etxt\u2066\u2028`,
		"\x9b\xff":              `\x9b\xff`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("Escape(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestClipCountsCharacters(t *testing.T) {
	if got := Clip("你好\n世界", 3); got != `你好\n…` {
		t.Errorf("got %q", got)
	}
	if got := Clip("你好", 2); got != "你好" {
		t.Errorf("got %q", got)
	}
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	const text = "a\u202e\u0085\x7f"
	escaped := JSON([]byte("[\r\n\t\"" + text + "\"]"))
	var got []string
	err := json.Unmarshal(escaped, &got)
	if err != nil || got[0] != text || string(escaped) != "[\n\t\"a\\u202e\\u0085\\u007f\"]" {
		t.Errorf("got %q as %q, %v", escaped, got, err)
	}
}
