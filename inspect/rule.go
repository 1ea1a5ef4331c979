package inspect

import (
	"cmp"
	"slices"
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

// rules is filled while package variables are initialised, and only read afterwards.
var rules []*Rule

func define(r Rule) *Rule {
	rules = append(rules, &r)
	return &r
}

// Rules returns every rule, sorted by id.
func Rules() []Rule {
	all := make([]Rule, len(rules))
	for i, r := range rules {
		all[i] = *r
	}
	slices.SortFunc(all, func(a, b Rule) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// RuleByID looks a rule up.
func RuleByID(id string) (Rule, bool) {
	if i := slices.IndexFunc(rules, func(r *Rule) bool { return r.ID == id }); i >= 0 {
		return *rules[i], true
	}
	return Rule{}, false
}
