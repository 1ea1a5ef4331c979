package inspect

import (
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

var (
	ruleSyntax = define(Rule{
		ID: "json.syntax", Severity: Error, Spec: "P1 §4.1", Code: -32700,
		Summary:     "A message is JSON.",
		Explanation: "Comments, trailing commas, single quotes and log prefixes are not JSON, and a server cannot even find the id of such a message.",
	})
	ruleDuplicateName = define(Rule{
		ID: "json.duplicate-name", Severity: Error, Spec: "P1 A.3, RFC 8785 §3.1", Code: -32700,
		Summary:     "No object has two members of one name.",
		Explanation: "Some parsers keep the first and some the last, so one signature could vouch for two meanings.",
	})
	ruleUnicode = define(Rule{
		ID: "json.unicode", Severity: Error, Spec: "P1 B.4, RFC 8785 §3.2.2.2", Code: -32700,
		Summary:     "A message is UTF-8 without lone surrogates.",
		Explanation: "Broken Unicode has no canonical form. Many parsers replace it silently, and then hash other text than was sent.",
	})
	ruleOverflow = define(Rule{
		ID: "json.number-overflow", Severity: Error, Spec: "P1 §7.3", Code: -32700,
		Summary:     "Every number fits a double.",
		Explanation: "A number such as 1e400 has no canonical form, so it can be neither signed nor verified.",
	})
	ruleLimit = define(Rule{
		ID: "json.limit", Severity: Error, Spec: "P1 §8.1", Code: -32600,
		Summary:     "A message has at most 16 MiB, 256 levels and 1,000,000 values.",
		Explanation: "These are anpctl's own limits. An endpoint states its limits, which are usually lower, in anp.get_capabilities.",
	})
	ruleBatch = define(Rule{
		ID: "envelope.batch", Severity: Error, Spec: "P1 §5.4", Code: 1004,
		Summary:     "A message is never an array.",
		Explanation: "JSON-RPC allows a batch of calls in an array. ANP forbids it, and a server must refuse it.",
	})
	ruleNotObject = define(Rule{
		ID: "envelope.object", Severity: Error, Spec: "P1 §4.1", Code: -32600,
		Summary:     "A message is a JSON object.",
		Explanation: "The usual cause is JSON that was encoded twice, and so arrives as one string.",
	})
	ruleRounded = define(Rule{
		ID: RuleBigInteger, Severity: Warning, Spec: "P1 §7.3",
		Summary:     "An integer survives being read as a double.",
		Explanation: "JCS reads every number as a double. 9007199254740993 is signed as 9007199254740992, so anybody could have changed its last digits. `sign` refuses it in any spelling, and a proof over it is unconfirmed.",
		Fix:         "write it as a decimal string, and sign again",
	})
	ruleUnsignable = define(Rule{
		ID: "proof.unsignable", Severity: Error, Spec: "P1 A.3, B.3",
		Summary:     "Only what can be verified is signed.",
		Explanation: "anpctl refuses to sign for another sender or issuer, without a target, or over an integer that JCS would change.",
	})
	ruleCancelled = define(Rule{
		ID: "report.cancelled", Severity: Error, Spec: "anpctl", Code: -32603,
		Summary:     "A check runs to its end.",
		Explanation: "The caller left or its deadline passed, so the work was stopped. This says nothing about the message, whose verdict is unproven.",
	})
	ruleTooMany = define(Rule{
		ID: "report.shortened", Severity: Note, Spec: "anpctl",
		Summary:     "A report shows at most 50 findings of one rule.",
		Explanation: "More of the same were found. They appear once the first ones are fixed.",
	})
)

func syntaxFinding(e *wire.SyntaxError) Finding {
	rule := map[wire.Fault]*Rule{
		wire.Malformed: ruleSyntax, wire.DuplicateName: ruleDuplicateName, wire.BadUnicode: ruleUnicode,
		wire.NumberOverflow: ruleOverflow, wire.OverLimit: ruleLimit, wire.Batch: ruleBatch, wire.NotObject: ruleNotObject,
		wire.Unfit: ruleUnsignable,
	}[e.Fault]
	f := newFinding(rule, e.Pointer, e.Message)
	f.Fix, f.Start, f.End = e.Fix, e.Offset, e.Offset+1
	if fix, section, cites := strings.Cut(e.Fix, " (P1 "); cites {
		f.Fix, f.Spec = fix, "P1 "+strings.TrimSuffix(section, ")")
	}
	return f
}

// checkIntegers warns of the integers in v that a proof would not pin down, and returns the best
// verdict that a proof over v can have.
func (p *pass) checkIntegers(v wire.Value) Verdict {
	verdict := Verified
	for number := range v.RoundedIntegers() {
		if verdict = Unconfirmed; p.isFull(ruleRounded) {
			break
		}
		if slices.Contains(p.rounded, number) {
			continue // lint and each proof over it all come here
		}
		p.rounded = append(p.rounded, number)
		p.report(ruleRounded, number, "the integer %s does not fit a double: a proof covers only its rounded value, and so cannot confirm it", safetext.Clip(string(number.Raw()), 40))
	}
	return verdict
}
