package inspect

import (
	"errors"
	"fmt"
	"slices"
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
	perRule  map[*Rule]int
	// linted counts the findings that lint made, if a verification follows.
	linted int
	// rounded holds the numbers that have been reported.
	rounded []wire.Value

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
	if p.linted > 0 && p.lintFound(rule, at.Pointer()) {
		return new(Finding)
	}
	if p.perRule == nil {
		p.perRule = map[*Rule]int{}
	}
	p.perRule[rule]++
	switch count := p.perRule[rule]; {
	case count == maxPerRule+1:
		p.findings = append(p.findings, ruleTooMany.finding(at.Pointer(), fmt.Sprintf("findings of %s after the first %d are not shown", rule.ID, maxPerRule)))
		p.last().locate(at)
		fallthrough
	case count > maxPerRule:
		return new(Finding)
	}
	p.findings = append(p.findings, rule.finding(at.Pointer(), fmt.Sprintf(format, args...)))
	return p.last().locate(at)
}

// lintFound reports whether lint has already found what a verification is about to report. The
// form of a proof's field and its content are separate faults, and so is adding a member after signing.
func (p *pass) lintFound(rule *Rule, pointer string) bool {
	if rule == ruleProofDigest || rule == ruleObjectSignature || rule == ruleProofUnconfirmed {
		return false
	}
	return slices.ContainsFunc(p.findings[:p.linted], func(f Finding) bool {
		aboutForm := strings.HasPrefix(f.Rule, "proof.") || strings.HasPrefix(f.Rule, "object.")
		return f.Pointer == pointer && (f.Rule == rule.ID || f.Severity == Error && !aboutForm)
	})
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
