// Package rules is the registry of rules. Each is declared beside its check, and registers itself.
package rules

import (
	"cmp"
	"maps"
	"slices"
)

// Rule is one requirement that a message can break. Its first fields are those of inspect.Rule.
type Rule struct {
	ID, Severity, Spec           string
	Summary, Explanation, Advice string
	Code                         int
	Edit                         *Edit
	Recipe                       *Recipe // where there is no Edit
	// Separate keeps an error that lint found in the same value from hiding this rule's finding.
	Separate bool
}

// Edit breaks a rule by changing one value of a good message.
type Edit struct {
	Base                  Base
	Pointer, Wrong, Right string
}

// registry is filled while package variables are initialised, and only read afterwards.
var registry = map[string]*Rule{}

// Error registers a MUST. The code is what a conforming server answers, or 0. The summary states the
// requirement in one line, and the explanation says why it matters.
func Error(id, spec string, code int, summary, explanation string) *Rule {
	return register(&Rule{ID: id, Severity: "error",
		Spec: spec, Code: code, Summary: summary, Explanation: explanation})
}

// Warning registers a SHOULD.
func Warning(id, spec, summary, explanation string) *Rule {
	return register(&Rule{ID: id, Severity: "warning", Spec: spec, Summary: summary, Explanation: explanation})
}

// Note registers something that is only worth knowing.
func Note(id, spec, summary, explanation string) *Rule {
	return register(&Rule{ID: id, Severity: "note", Spec: spec, Summary: summary, Explanation: explanation})
}

func register(r *Rule) *Rule {
	if registry[r.ID] != nil {
		panic("two rules have the id " + r.ID)
	}
	registry[r.ID] = r
	return r
}

// IsError reports whether breaking the rule fails a message.
func (r *Rule) IsError() bool { return r.Severity == "error" }

// Fix sets the advice that each finding starts with.
func (r *Rule) Fix(fix string) *Rule {
	r.Advice = fix
	return r
}

// Example says which JSON value at a pointer breaks this rule alone; "" leaves the member out.
// A relative pointer starts from params. The right value is needed only where base does not have it.
func (r *Rule) Example(base Base, pointer, wrong string, right ...string) *Rule {
	if pointer != "" && pointer[0] != '/' {
		pointer = "/params/" + pointer
	}
	r.Edit = &Edit{base, pointer, wrong, cmp.Or(right...)}
	return r
}

// DespiteLint sets Separate, for a fault of content in a value whose form may be wrong too.
func (r *Rule) DespiteLint() *Rule {
	r.Separate = true
	return r
}

// All returns every rule, sorted by id.
func All() []*Rule {
	return slices.SortedFunc(maps.Values(registry), func(a, b *Rule) int { return cmp.Compare(a.ID, b.ID) })
}

// ByID returns a rule, or nil.
func ByID(id string) *Rule { return registry[id] }
