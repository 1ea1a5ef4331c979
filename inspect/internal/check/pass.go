// Package check parses a message and collects its findings.
package check

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Pass is one judgement in progress: a parsed message and what has been found in it.
type Pass struct {
	wire.Envelope
	Summary  report.Summary
	Known    *catalog.Method // nil unless the catalog has this method under this profile
	Findings []Finding
	perRule  map[*rules.Rule]int
	// Linted counts the findings that lint made, if a verification follows.
	Linted  int
	rounded []wire.Value
	// Header, if set, is what new findings point at, in place of a value.
	Header Header
}

// MaxPerRule keeps a message with a million faults from making a million findings.
const MaxPerRule = 50

// Begin parses a message. If that fails, the pass has the finding and its kind is Unreadable.
func Begin(message []byte) *Pass {
	p := new(Pass)
	envelope, err := wire.ParseEnvelope(message)
	if syntax, ok := errors.AsType[*wire.SyntaxError](err); ok {
		p.Summary.Kind = report.Unreadable
		p.Findings = []Finding{{Finding: syntaxFinding(syntax)}}
		return p
	}
	p.Envelope = envelope
	p.Summary = summarize(&p.Envelope)
	p.Known = catalog.Lookup(p.Summary.Method, p.Summary.Profile)
	return p
}

// RuleTooMany marks a shortened report.
var RuleTooMany = rules.Note("report.shortened", "anpctl",
	"A report shows at most 50 findings of one rule.",
	"More of the same were found. They appear once the first ones are fixed.").
	Made(rules.Padded.Mistake())

// Report adds a finding at a value, which may be missing. The caller may refine what is returned,
// until the next report. Text from the message must be passed through safetext first.
func (p *Pass) Report(rule *rules.Rule, at wire.Value, format string, args ...any) *Finding {
	if p.IsFull(rule) || p.lintFound(rule, at) {
		return new(Finding)
	}
	if p.perRule == nil {
		p.perRule = map[*rules.Rule]int{}
	}
	if p.perRule[rule]++; p.perRule[rule] > MaxPerRule {
		p.add(RuleTooMany, at, fmt.Sprintf("findings of %s after the first %d are not shown", rule.ID, MaxPerRule))
		return new(Finding)
	}
	return p.add(rule, at, fmt.Sprintf(format, args...))
}

func (p *Pass) add(rule *rules.Rule, at wire.Value, message string) *Finding {
	pointer, _ := at.ShortPointer()
	f := Finding{NewFinding(rule, pointer, message), at}
	if p.Header.Name != "" {
		f.Header, f.Field = p.Header.Name, report.Field{Value: p.Header.Value, End: len(p.Header.Value)}
	} else if f.Start, f.End = at.Span(); !at.Exists() {
		f.Start, _ = at.Parent().Span() // the opening of a missing member's parent
		f.End = f.Start + 1
	}
	p.Findings = append(p.Findings, f)
	return &p.Findings[len(p.Findings)-1]
}

// IsFull reports whether further findings of a rule would be dropped.
func (p *Pass) IsFull(rule *rules.Rule) bool { return p.perRule[rule] > MaxPerRule }

// HasFound reports whether a rule has a finding.
func (p *Pass) HasFound(rule *rules.Rule) bool { return p.perRule[rule] > 0 }

// lintFound reports whether lint has already found what a verification is about to report.
func (p *Pass) lintFound(rule *rules.Rule, at wire.Value) bool {
	if rule.Separate {
		return false
	}
	for i := range p.Linted {
		if f := &p.Findings[i]; f.at == at {
			aboutForm := strings.HasPrefix(f.Rule, "proof.") || strings.HasPrefix(f.Rule, "object.")
			if f.Rule == rule.ID || f.Severity == report.Error && !aboutForm {
				return true
			}
		}
	}
	return false
}

// HasErrorAt reports whether an error has been found in v itself.
func (p *Pass) HasErrorAt(v wire.Value) bool {
	return slices.ContainsFunc(p.Findings, func(f Finding) bool { return f.at == v && f.Severity == report.Error })
}

// Finish turns the pass into a report. Lint has no verdict.
func (p *Pass) Finish(verdict report.Verdict) report.Report {
	r := report.Report{Verdict: verdict, Summary: p.Summary, Findings: make([]report.Finding, len(p.Findings))}
	for i := range p.Findings {
		p.Findings[i].nameCode()
		r.Findings[i] = p.Findings[i].Finding
	}
	r.Add()
	return r
}

func summarize(e *wire.Envelope) report.Summary {
	s := report.Summary{Kind: report.Object, ID: string(e.ID.Raw()), Method: e.Method.Text()}
	switch isEnvelope := e.Root.Get("jsonrpc").Exists() || e.Params.Exists(); {
	case !isEnvelope && e.Root.Get("verificationMethod").Kind() == wire.Array && e.ID.Exists():
		return report.Summary{Kind: report.Document}
	case !isEnvelope && e.Root.Get("proof").Exists():
		return report.Summary{Kind: report.Object}
	case e.IsCall():
		s.Kind = report.Request
		if !e.ID.Exists() || catalog.IsPush(s.Method) {
			s.Kind = report.Notification
		}
		s.Profile, s.SecurityProfile = e.Profile(), e.Meta.Get("security_profile").Text()
		s.Sender = e.Sender()
		s.TargetKind, s.Target = e.Target()
		s.OperationID, s.MessageID = e.Meta.Get("operation_id").Text(), e.Meta.Get("message_id").Text()
		s.ContentType = e.Meta.Get("content_type").Text()
	case e.Error.Exists():
		code, _ := e.Error.Get("code").Int()
		s.Kind, s.ErrorCode = report.ErrorResponse, int(code)
	case e.Result.Exists():
		s.Kind = report.Result
	}
	return s
}
