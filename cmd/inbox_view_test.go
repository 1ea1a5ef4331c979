//go:build unix

package cmd

import (
	"regexp"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
)

func TestTheListMarksWhatWasEncrypted(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	c.run(nil, "keys", "edit", "alice", "--add-key-agreement")
	c.run(nil, "keys", "edit", "bob", "--add-key-agreement")
	c.run(nil, "e2ee", "publish", "-i", "bob")
	c.run(nil, "send", "bob", "open")
	c.run(nil, "send", "bob", strings.Repeat("secret ", 30), "--e2ee")
	c.run(nil, "listen", "-i", "bob", "--count", "2")
	c.run(nil, "send", "-i", "bob", "alice", "answer")
	list := ansi.Strip(onTerminal(t, c.command("inbox", "-i", "bob", "--with", "alice")).await(`(?s).*end-to-end encrypted`))
	if !regexp.MustCompile(`(?m)^   \S.* open .*\n E \S.* secret .*\n→E \S.* answer .*\nE end-to-end`).MatchString(list) {
		t.Errorf("the list is\n%s", list)
	}
	for row := range strings.SplitSeq(list, "\r\n") {
		if ansi.StringWidth(row) > 80 {
			t.Errorf("%q is too wide", row)
		}
	}
}
