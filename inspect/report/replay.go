package report

import (
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

var ruleProofReplay = rules.Error(RuleProofReplay, "P1 A.6", 2007,
	"A key never uses one nonce on two different requests.",
	"The same request twice is a retry, and a push may repeat a nonce. Only an authentic request uses a nonce up.").
	Fix("take each nonce from the system's random source")

// MarkReplayed fails a report whose origin proof reuses the nonce of a different request. It is for
// those who keep nonces themselves; the report must have an origin proof.
func (r *Report) MarkReplayed() {
	proof := &r.Proofs[0]
	if last := len(proof.Steps) - 1; last >= 0 {
		proof.Steps[last].Status = Failed
		proof.Steps[last].Facts = append(proof.Steps[last].Facts, Fact{"replay", "the nonce was used before"})
	}
	proof.Verdict, r.Verdict = Invalid, Invalid
	_, _, code := catalog.Default(r.Summary.Method).ProofCodes()
	known, _ := catalog.ErrorByCode(code)
	r.Add(Finding{
		Rule: RuleProofReplay, Severity: Error, Fix: ruleProofReplay.Advice, Spec: ruleProofReplay.Spec,
		Message: "this key has used the nonce " + safetext.Quote(proof.Nonce) + " on a different request",
		Pointer: proof.Pointer + "/signatureInput", Start: proof.InputStart, End: proof.InputEnd,
		Code: code, ANPCode: known.Name,
	})
}
