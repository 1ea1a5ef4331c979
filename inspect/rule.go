package inspect

import (
	"cmp"
	"maps"
	"slices"
)

// ruleDef is one requirement that a message can break. Its first fields are those of inspect.Rule.
type ruleDef struct {
	ID, Severity, Spec        string
	Summary, Explanation, Fix string
	Code                      int
	Example                   *ruleExample
	// Separate keeps an error that lint found in the same value from hiding this rule's finding.
	Separate bool
}

// ruleExample breaks a rule by changing one value of a good message.
type ruleExample struct {
	Base                  exampleBase
	Pointer, Wrong, Right string
}

// registry is filled while package variables are initialised, and only read afterwards.
var registry = map[string]*ruleDef{}

// errorRule registers a MUST. The code is what a conforming server answers, or 0. The summary states the
// requirement in one line, and the explanation says why it matters.
func errorRule(id, spec string, code int, summary, explanation string) *ruleDef {
	return register(&ruleDef{ID: id, Severity: "error", Spec: spec, Code: code, Summary: summary, Explanation: explanation})
}

// warningRule registers a SHOULD.
func warningRule(id, spec, summary, explanation string) *ruleDef {
	return register(&ruleDef{ID: id, Severity: "warning", Spec: spec, Summary: summary, Explanation: explanation})
}

// noteRule registers something that is only worth knowing.
func noteRule(id, spec, summary, explanation string) *ruleDef {
	return register(&ruleDef{ID: id, Severity: "note", Spec: spec, Summary: summary, Explanation: explanation})
}

func register(r *ruleDef) *ruleDef {
	if registry[r.ID] != nil {
		panic("two rules have the id " + r.ID)
	}
	registry[r.ID] = r
	return r
}

// IsError reports whether breaking the rule fails a message.
func (r *ruleDef) IsError() bool { return r.Severity == "error" }

// WithFix sets the advice that each finding starts with.
func (r *ruleDef) WithFix(fix string) *ruleDef {
	r.Fix = fix
	return r
}

// WithExample says which JSON value at a pointer breaks this rule alone; "" leaves the member out.
// The right value is needed only where base does not have it.
func (r *ruleDef) WithExample(base exampleBase, pointer, wrong string, right ...string) *ruleDef {
	r.Example = &ruleExample{base, pointer, wrong, cmp.Or(right...)}
	return r
}

// DespiteLint sets Separate, for a fault of content in a value whose form may be wrong too.
func (r *ruleDef) DespiteLint() *ruleDef {
	r.Separate = true
	return r
}

// allRules returns every rule, sorted by id.
func allRules() []*ruleDef {
	return slices.SortedFunc(maps.Values(registry), func(a, b *ruleDef) int { return cmp.Compare(a.ID, b.ID) })
}

// ruleByID returns a rule, or nil.
func ruleByID(id string) *ruleDef { return registry[id] }
