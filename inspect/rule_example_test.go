package inspect

import (
	"slices"
	"strings"
	"testing"
)

// Rules of these families need keys, broken JSON or several messages, and are tested with the
// verifier and the session.
func testedElsewhere(id string) bool {
	family, _, _ := strings.Cut(id, ".")
	return slices.Contains([]string{"json", "report", "proof", "object", "document", "session", "http"}, family) || id == "envelope.batch" || id == "envelope.object"
}

func TestRuleExamples(t *testing.T) {
	for _, rule := range Rules() {
		example, ok := rule.Example()
		if !ok {
			if !testedElsewhere(rule.ID) {
				t.Errorf("%s has no example", rule.ID)
			}
			continue
		}
		passing := Lint(example.Passing, example.Options)
		if len(passing.Findings) > 0 {
			t.Errorf("%s: the passing example has findings: %s", rule.ID, briefly(passing))
		}
		failing := Lint(example.Failing, example.Options)
		if len(failing.Findings) != 1 || failing.Findings[0].Rule != rule.ID {
			t.Errorf("%s: the failing example has: %s", rule.ID, briefly(failing))
		}
	}
}
