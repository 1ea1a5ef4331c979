package inspect

import (
	"github.com/anpctl/anpctl/inspect/internal/check"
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

// Example is a message that breaks a rule and its twin that does not. They differ in one value.
type Example struct {
	// Context says what the message is, such as "a direct.send request".
	Context string
	Pointer string
	// Wrong and Right are the two JSON values at Pointer. "" means that there is none.
	Wrong, Right string
	// Failing and Passing are the whole messages. Their proofs have the right form, and are not real.
	Failing, Passing []byte
	// Options are those to give [Lint].
	Options LintOptions
}

// Example returns a rule's example. Rules that need keys or several messages have none.
func (r Rule) Example() (Example, bool) {
	rule := rules.ByID(r.ID)
	if rule == nil || rule.Edit == nil {
		return Example{}, false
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
		all = append(all, CauseInfo(c))
	}
	return all
}
