package check

import (
	"errors"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

var ruleSyntax = rules.Error("json.syntax", "P1 §4.1", -32700,
	"A message is JSON.",
	"Comments, trailing commas, single quotes and log prefixes are not JSON, "+
		"and a server cannot even find the id of such a message.").
	Made(rules.Response.Change(rules.Sent, ":1", ":1,"))

var ruleDuplicateName = rules.Error("json.duplicate-name", "P1 A.3, RFC 8785 §3.1", -32700,
	"No object has two members of one name.",
	"Some parsers keep the first and some the last, so one signature could vouch for two meanings.").
	Made(rules.Response.Change(rules.Sent, `"n":1`, `"n":1,"n":2`))

var ruleUnicode = rules.Error("json.unicode", "P1 B.4, RFC 8785 §3.2.2.2", -32700,
	"A message is UTF-8 without lone surrogates.",
	"Broken Unicode has no canonical form. "+
		"Many parsers replace it silently, and then hash other text than was sent.").
	Made(rules.Response.Change(rules.Sent, ":1", `:"\ud83d"`))

var ruleOverflow = rules.Error("json.number-overflow", "P1 §7.3", -32700,
	"Every number fits a double.",
	"A number such as 1e400 has no canonical form, so it can be neither signed nor verified.").
	Made(rules.Response.Change(rules.Sent, ":1", ":1e400"))

var ruleLimit = rules.Error("json.limit", "P1 §8.1", -32600,
	"A message has at most 16 MiB, 256 levels and 1,000,000 values.",
	"These are anpctl's own limits. "+
		"An endpoint states its limits, which are usually lower, in anp.get_capabilities.").
	Made(rules.Nested.Mistake())

var ruleBatch = rules.Error("envelope.batch", "P1 §5.4", 1004,
	"A message is never an array.",
	"JSON-RPC allows a batch of calls in an array. ANP forbids it, and a server must refuse it.").
	Made(rules.Response.Change(rules.Sent, ".+", "[$0]"))

var ruleNotObject = rules.Error("envelope.object", "P1 §4.1", -32600,
	"A message is a JSON object.",
	"The usual cause is JSON that was encoded twice, and so arrives as one string.").
	Made(rules.Response.Change(rules.Sent, ".+", `"{\"jsonrpc\":\"2.0\",\"id\":\"req-1\",\"result\":{\"n\":1}}"`))

var ruleUnsignable = rules.Error("proof.unsignable", "P1 A.3, B.3", 0,
	"Only what can be verified is signed.",
	"anpctl refuses to sign for another sender or issuer, without a target, "+
		"or over an integer that JCS would change.").
	Made(rules.ToSign.Change(rules.Sent, `"target":\{.*?\},`, ""))

func syntaxFinding(e *wire.SyntaxError) report.Finding {
	rule := map[wire.Fault]*rules.Rule{
		wire.Malformed: ruleSyntax, wire.DuplicateName: ruleDuplicateName, wire.BadUnicode: ruleUnicode,
		wire.NumberOverflow: ruleOverflow, wire.OverLimit: ruleLimit, wire.Batch: ruleBatch,
		wire.NotObject: ruleNotObject,
		wire.Unusable:  ruleUnsignable,
	}[e.Fault]
	f := NewFinding(rule, e.Pointer, e.Message)
	f.Fix, f.Start, f.End = e.Fix, e.Offset, e.Offset+1
	if fix, section, cites := strings.Cut(e.Fix, " (P1 "); cites {
		f.Fix, f.Spec = fix, "P1 "+strings.TrimSuffix(section, ")")
	}
	return f
}

var ruleRounded = rules.Warning(report.RuleBigInteger, "P1 §7.3",
	"An integer survives being read as a double.",
	"JCS reads every number as a double. "+
		"9007199254740993 is signed as 9007199254740992, so anybody could have changed its last digits. "+
		"`sign` refuses it in any spelling, and a proof over it is unconfirmed.").
	Fix("write it as a decimal string, and sign again").
	Example(rules.JSON, "body/payload/a", `9007199254740993`, `"9007199254740993"`)

// CheckIntegers warns of the integers in v that a proof would not pin down, and returns the best
// verdict that a proof over v can have.
func (p *Pass) CheckIntegers(v wire.Value) report.Verdict {
	verdict := report.Verified
	for number := range v.RoundedIntegers() {
		if verdict = report.Unconfirmed; p.IsFull(ruleRounded) {
			break
		}
		if slices.Contains(p.rounded, number) {
			continue // lint and each proof over it all come here
		}
		p.rounded = append(p.rounded, number)
		p.Report(ruleRounded, number,
			"the integer %s does not fit a double: a proof covers only its rounded value, and so cannot confirm it",
			safetext.Clip(string(number.Raw()), 40))
	}
	return verdict
}

// Refusal returns the finding for any error of signing.
func Refusal(err error) report.Finding {
	if syntax, ok := errors.AsType[*wire.SyntaxError](err); ok {
		return syntaxFinding(syntax)
	}
	return NewFinding(ruleUnsignable, "", safetext.Escape(err.Error()))
}
