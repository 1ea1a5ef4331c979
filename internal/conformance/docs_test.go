package conformance

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/dev/testenv"
)

func TestTheManualAccountsForEveryProbe(t *testing.T) {
	page := string(testenv.Read(t, filepath.Join(testenv.Root(), "docs", "checking-endpoints.md")))
	_, table, _ := strings.Cut(page, "## What P1 asks of a server")
	var patterns []string
	for _, match := range regexp.MustCompile("`([a-z*]+\\.[a-z0-9*-]+)`").FindAllStringSubmatch(table, -1) {
		if patterns = append(patterns, match[1]); len(Probes(match[1])) == 0 {
			t.Errorf("%s names no probe", match[1])
		}
	}
	listed, harmless := Probes(patterns...), 0
	for _, p := range Probes() {
		if !slices.Contains(listed, p) {
			t.Errorf("%s is not in the table", p.ID)
		}
		if !p.Sends {
			harmless++
		}
	}
	for _, claim := range []string{fmt.Sprintf("runs %d probes", len(Probes())),
		fmt.Sprintf("| Without `--to` | %d |", harmless)} {
		if !strings.Contains(page, claim) {
			t.Errorf("the page does not say %q", claim)
		}
	}
}
