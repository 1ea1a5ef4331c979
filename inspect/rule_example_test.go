package inspect

import (
	"context"
	"testing"
)

// The examples that have a command are run with it, in package cmd.
func TestRuleExamples(t *testing.T) {
	for _, rule := range Rules() {
		example, ok := rule.Example()
		if !ok {
			t.Errorf("%s has no example", rule.ID)
		}
		if !ok || example.Part != "" {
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

func TestCancelledExample(t *testing.T) {
	rule, _ := RuleByID("report.cancelled")
	example, _ := rule.Example()
	verifier := NewVerifier(Options{AtCreated: true})
	ctx, cancel := context.WithCancel(t.Context())
	if passing := verifier.Verify(ctx, example.Passing); passing.Verdict != Verified {
		t.Errorf("the passing example has: %s", briefly(passing))
	}
	cancel()
	if failing := verifier.Verify(ctx, example.Failing); len(failing.Findings) != 1 || failing.Findings[0].Rule != rule.ID {
		t.Errorf("the failing example has: %s", briefly(failing))
	}
}
