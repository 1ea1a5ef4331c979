package cmd

import (
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

func TestHelpFits80Columns(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		if command.Name() == "completion" { // its text is cobra's
			return
		}
		var help strings.Builder
		args := strings.Fields(command.CommandPath() + " --help")[1:]
		if code := run(t.Context(), args, newApp(nil, &help, io.Discard, func(string) string { return "" })); code != 0 {
			t.Errorf("%v exits %d", args, code)
		}
		if !strings.Contains(help.String(), "\n\nUsage:\n") {
			t.Errorf("%v prints %q", args, help.String())
		}
		for line := range strings.SplitSeq(help.String(), "\n") {
			if utf8.RuneCountInString(line) > 80 {
				t.Errorf("%s: %s", command.CommandPath(), line)
			}
		}
		for _, child := range command.Commands() {
			visit(child)
		}
	}
	visit(Tree())
}

func TestReflowKeepsParagraphsAndIndentedLines(t *testing.T) {
	got := reflow("one two\nthree --dry-run\n  a   long indented line\nfour\n\nfive\n", 16)
	if want := "one two three\n--dry-run\n  a   long indented line\nfour\n\nfive"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
