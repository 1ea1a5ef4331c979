package inspect

import (
	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/example"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/wire"
)

// Rule is one requirement that a message can break.
type Rule struct {
	ID       string   `json:"id"` // such as "meta.profile"
	Severity Severity `json:"severity"`
	Spec     string   `json:"spec"`
	// Summary states the requirement in one line.
	Summary string `json:"summary"`
	// Explanation says what is checked and why it matters.
	Explanation string `json:"explanation"`
	Fix         string `json:"fix,omitempty"`
	// Code is what a conforming server answers. Some findings have a profile's own code instead.
	Code int `json:"code,omitzero"`
}

// Rules returns every rule, sorted by id.
func Rules() (all []Rule) {
	for _, r := range rules.All() {
		all = append(all, publicRule(r))
	}
	return all
}

// RuleByID looks a rule up.
func RuleByID(id string) (Rule, bool) {
	if r := rules.ByID(id); r != nil {
		return publicRule(r), true
	}
	return Rule{}, false
}

func publicRule(r *rules.Rule) Rule {
	return Rule{r.ID, Severity(r.Severity), r.Spec, r.Summary, r.Explanation, r.Advice, r.Code}
}

// Example is an input that breaks a rule or shows a cause, and its twin that does not.
type Example struct {
	// Context says what the input is, such as "a direct.send request".
	Context string
	// Pointer is the one value in which the two differ, unless Part names what does, such as "the bytes hashed".
	Pointer, Part string
	// Wrong and Right are the JSON values at Pointer, "" for none, or else Part around its first difference.
	Wrong, Right string
	// Failing and Passing are the whole inputs: JSON, raw HTTP or a capture. With a Part, their proofs are
	// made with a throw-away key. Otherwise they only have the right form.
	Failing, Passing []byte
	// FailingDocument and PassingDocument are the signer's, where one is needed. Command reads it from "did.json".
	FailingDocument, PassingDocument []byte
	// Command reproduces an example that has a Part. It reads the file "example" if it names it, or else a pipe.
	Command string
	// Options are those to give [Lint].
	Options LintOptions
}

func exampleFrom(id string, recipe rules.Recipe) (Example, bool) {
	if recipe.Scene == "" {
		return Example{}, false
	}
	p := example.Make(id, recipe)
	return Example{Context: string(recipe.Scene), Part: string(p.Step), Wrong: p.Wrong, Right: p.Right,
		Failing: p.Failing, Passing: p.Passing,
		FailingDocument: p.FailingDocument, PassingDocument: p.PassingDocument, Command: p.Command}, true
}

// Example makes a rule's example, which is the same on every call.
func (r Rule) Example() (Example, bool) {
	rule := rules.ByID(r.ID)
	if rule == nil || rule.Edit == nil && rule.Recipe == nil {
		return Example{}, false
	} else if rule.Edit == nil {
		return exampleFrom(r.ID, *rule.Recipe)
	}
	edit := rule.Edit
	e := exampleOf(edit.Base)
	if edit.Right != "" {
		e.Passing = rules.WithValue(e.Passing, edit.Pointer, edit.Right)
	}
	root, _ := wire.Parse(e.Passing)
	e.Pointer, e.Wrong, e.Right = edit.Pointer, edit.Wrong, string(root.Find(edit.Pointer).Raw())
	e.Failing = rules.WithValue(e.Passing, e.Pointer, e.Wrong)
	const longest = 130
	if len(e.Right) > longest {
		e.Right = e.Right[:1] + "…" + e.Right[len(e.Right)-1:]
	}
	return e, true
}

func exampleOf(base rules.Base) Example {
	context, message, request := base.Build()
	e := Example{Context: context, Passing: message}
	if request != nil {
		e.Options = LintOptions{Answering: check.Begin(request).Summary, PairedByID: true}
	}
	return e
}

// CauseInfo describes a [Cause].
type CauseInfo struct {
	ID Cause `json:"id"`
	// Summary completes the sentence "The signer ...".
	Summary string `json:"summary"`
	// Explanation says which libraries or habits lead to it.
	Explanation string `json:"explanation"`
	Fix         string `json:"fix"`
}

// Causes returns every cause that a finding can name.
func Causes() (all []CauseInfo) {
	for _, c := range check.Causes {
		all = append(all, CauseInfo{c.ID, c.Summary, c.Explanation, c.Fix})
	}
	return all
}

// Example makes a cause's example, which is the same on every call.
func (c CauseInfo) Example() (Example, bool) {
	for _, known := range check.Causes {
		if known.ID == c.ID {
			return exampleFrom(string(c.ID), known.Recipe)
		}
	}
	return Example{}, false
}
