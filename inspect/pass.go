package inspect

import (
	"errors"
	"fmt"

	"github.com/anpctl/anpctl/internal/wire"
)

// pass is one judgement in progress: a parsed message and what has been found in it.
type pass struct {
	wire.Envelope
	summary  Summary
	findings []Finding
	perRule  map[*Rule]int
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
	return p
}

// report adds a finding at a value, which may be missing. The caller may refine what is returned,
// until the next report. Text from the message must be passed through safetext first.
func (p *pass) report(rule *Rule, at wire.Value, format string, args ...any) *Finding {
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
		if f := &p.findings[i]; f.Severity != Error {
			f.Code = 0
		}
	}
	report := Report{Verdict: verdict, Summary: p.summary, Findings: []Finding{}}
	report.Add(p.findings...)
	return report
}
