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
	known    *catalog.Method // nil unless the catalog has this method under this profile
	findings []draft
	perRule  map[*ruleDef]int
	// linted counts the findings that lint made, if a verification follows.
	linted int
	// rounded holds the numbers that have been reported.
	rounded []wire.Value
}

// maxPerRule keeps a message with a million faults from making a million findings.
const maxPerRule = 50

// begin parses a message. If that fails, the pass holds the finding and its kind is Unreadable.
func begin(message []byte) *pass {
	p := new(pass)
	envelope, err := wire.ParseEnvelope(message)
	if syntax, ok := errors.AsType[*wire.SyntaxError](err); ok {
		p.summary.Kind = Unreadable
		p.findings = []draft{{Finding: syntaxFinding(syntax)}}
		return p
	}
	p.Envelope = envelope
	p.summary = summarize(&p.Envelope)
	p.known = catalog.Lookup(p.summary.Method, p.summary.Profile)
	return p
}

var ruleTooMany = noteRule("report.shortened", "anpctl",
	"A report shows at most 50 findings of one rule.",
	"More of the same were found. They appear once the first ones are fixed.")

// report adds a finding at a value, which may be missing. The caller may refine what is returned,
// until the next report. Text from the message must be passed through safetext first.
func (p *pass) report(rule *ruleDef, at wire.Value, format string, args ...any) *draft {
	if p.isFull(rule) || p.lintFound(rule, at) {
		return new(draft)
	}
	if p.perRule == nil {
		p.perRule = map[*ruleDef]int{}
	}
	if p.perRule[rule]++; p.perRule[rule] > maxPerRule {
		p.add(ruleTooMany, at, fmt.Sprintf("findings of %s after the first %d are not shown", rule.ID, maxPerRule))
		return new(draft)
	}
	return p.add(rule, at, fmt.Sprintf(format, args...))
}

func (p *pass) add(rule *ruleDef, at wire.Value, message string) *draft {
	pointer, _ := at.ShortPointer()
	f := draft{newFinding(rule, pointer, message), at}
	if f.Start, f.End = at.Span(); !at.Exists() {
		f.Start, _ = at.Parent().Span() // the opening of a missing member's parent
		f.End = f.Start + 1
	}
	p.findings = append(p.findings, f)
	return &p.findings[len(p.findings)-1]
}

// isFull reports whether further findings of a rule would be dropped.
func (p *pass) isFull(rule *ruleDef) bool { return p.perRule[rule] > maxPerRule }

// hasFound reports whether a rule has a finding.
func (p *pass) hasFound(rule *ruleDef) bool { return p.perRule[rule] > 0 }

// lintFound reports whether lint has already found what a verification is about to report.
func (p *pass) lintFound(rule *ruleDef, at wire.Value) bool {
	if rule.Separate {
		return false
	}
	for i := range p.linted {
		if f := &p.findings[i]; f.at == at {
			aboutForm := strings.HasPrefix(f.Rule, "proof.") || strings.HasPrefix(f.Rule, "object.")
			if f.Rule == rule.ID || f.Severity == Error && !aboutForm {
				return true
			}
		}
	}
	return false
}

// hasErrorAt reports whether an error has been found in v itself.
func (p *pass) hasErrorAt(v wire.Value) bool {
	return slices.ContainsFunc(p.findings, func(f draft) bool { return f.at == v && f.Severity == Error })
}

// finish turns the pass into a report. Lint has no verdict.
func (p *pass) finish(verdict Verdict) Report {
	r := Report{Verdict: verdict, Summary: p.summary, Findings: make([]Finding, len(p.findings))}
	for i := range p.findings {
		p.findings[i].nameCode()
		r.Findings[i] = p.findings[i].Finding
	}
	r.Add()
	return r
}

func summarize(e *wire.Envelope) Summary {
	s := Summary{Kind: Object, ID: string(e.ID.Raw()), Method: e.Method.Text()}
	switch isEnvelope := e.Root.Get("jsonrpc").Exists() || e.Params.Exists(); {
	case !isEnvelope && e.Root.Get("verificationMethod").Kind() == wire.Array && e.ID.Exists():
		return Summary{Kind: Document}
	case !isEnvelope && e.Root.Get("proof").Exists():
		return Summary{Kind: Object}
	case e.IsCall():
		s.Kind = Request
		if !e.ID.Exists() || catalog.IsPush(s.Method) {
			s.Kind = Notification
		}
		s.Profile, s.SecurityProfile = e.Profile(), e.Meta.Get("security_profile").Text()
		s.Sender = e.Sender()
		s.TargetKind, s.Target = e.Target()
		s.OperationID, s.MessageID = e.Meta.Get("operation_id").Text(), e.Meta.Get("message_id").Text()
		s.ContentType = e.Meta.Get("content_type").Text()
	case e.Error.Exists():
		code, _ := e.Error.Get("code").Int()
		s.Kind, s.ErrorCode = ErrorResponse, int(code)
	case e.Result.Exists():
		s.Kind = Result
	}
	return s
}
