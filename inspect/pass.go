package inspect

import (
	"errors"
	"fmt"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// pass is one judgement in progress: a parsed message and what has been found in it.
type pass struct {
	wire.Envelope
	summary  Summary
	method   *catalog.Method // nil unless the catalog has this method under this profile
	findings []Finding
	// places holds the value that each finding is about. A pointer may be shortened, so it cannot tell.
	places  []wire.Value
	perRule map[*Rule]int
	// linted counts the findings that lint made, if a verification follows.
	linted int
	// rounded holds the numbers that have been reported.
	rounded []wire.Value

	variants      []caseVariant
	variantsFound bool

	// Proofs are read once, for lint and verification alike.
	originFields *originFields
	objectFields map[wire.Value]*objectFields
}

// maxPerRule keeps a message with a million faults from making a million findings.
const maxPerRule = 50

// begin parses a message. If that fails, the pass holds the finding and its kind is Unreadable.
func begin(message []byte) *pass {
	p := new(pass)
	envelope, err := wire.ParseEnvelope(message)
	if syntax, ok := errors.AsType[*wire.SyntaxError](err); ok {
		p.summary.Kind = Unreadable
		p.findings = []Finding{syntaxFinding(syntax)}
		return p
	}
	p.Envelope = envelope
	p.summary = summarize(&p.Envelope)
	p.method = catalog.Lookup(p.summary.Method, p.summary.Profile)
	return p
}

// report adds a finding at a value, which may be missing. The caller may refine what is returned,
// until the next report. Text from the message must be passed through safetext first.
func (p *pass) report(rule *Rule, at wire.Value, format string, args ...any) *Finding {
	if p.perRule[rule] > maxPerRule || p.lintFound(rule, at) {
		return new(Finding)
	}
	if p.perRule == nil {
		p.perRule = map[*Rule]int{}
	}
	if p.perRule[rule]++; p.perRule[rule] > maxPerRule {
		p.add(ruleTooMany, at, fmt.Sprintf("findings of %s after the first %d are not shown", rule.ID, maxPerRule))
		return new(Finding)
	}
	return p.add(rule, at, fmt.Sprintf(format, args...))
}

func (p *pass) add(rule *Rule, at wire.Value, message string) *Finding {
	pointer, _ := at.ShortPointer()
	p.findings, p.places = append(p.findings, rule.finding(pointer, message)), append(p.places, at)
	return p.last().locate(at)
}

// lintFound reports whether lint has already found what a verification is about to report. The
// form of a proof's field and its content are separate faults, and so is adding a member after signing.
func (p *pass) lintFound(rule *Rule, at wire.Value) bool {
	if rule == ruleProofDigest || rule == ruleObjectSignature || rule == ruleProofUnconfirmed {
		return false
	}
	for i, place := range p.places[:p.linted] {
		if f := &p.findings[i]; place == at {
			aboutForm := strings.HasPrefix(f.Rule, "proof.") || strings.HasPrefix(f.Rule, "object.")
			if f.Rule == rule.ID || f.Severity == Error && !aboutForm {
				return true
			}
		}
	}
	return false
}

func (p *pass) hasErrorAt(v wire.Value) bool {
	for i, place := range p.places {
		if place == v && p.findings[i].Severity == Error {
			return true
		}
	}
	return false
}

func (p *pass) last() *Finding { return &p.findings[len(p.findings)-1] }

// locate ties a finding to a value's bytes, or to the opening of a missing member's parent.
func (f *Finding) locate(at wire.Value) *Finding {
	if f.Start, f.End = at.Span(); !at.Exists() {
		f.Start, _ = at.Parent().Span()
		f.End = f.Start + 1
	}
	return f
}

// finish turns the pass into a report. Lint has no verdict.
func (p *pass) finish(verdict Verdict) Report {
	for i := range p.findings {
		p.findings[i].nameCode()
	}
	report := Report{Verdict: verdict, Summary: p.summary, Findings: []Finding{}}
	report.Add(p.findings...)
	return report
}

// nameCode completes an error's code with its name. Only an error is answered with a code.
func (f *Finding) nameCode() {
	if f.Severity != Error {
		f.Code = 0
	}
	known, _ := catalog.ErrorByCode(f.Code)
	if f.ANPCode = ""; f.Code > 0 {
		f.ANPCode = known.Name
	}
}
