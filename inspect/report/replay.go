package report

import (
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

var ruleProofReplay = rules.Error(RuleProofReplay, "P1 A.6", 2007,
	"A key never uses one nonce on two different requests.",
	"The same request twice is a retry, and a push may repeat a nonce. Only an authentic request uses a nonce up.").
	Fix("take each nonce from the system's random source").
	Made(rules.TwoRequests.Change(rules.Input, "n-2", "n-1"))

// MarkReplayed fails a report whose origin proof reuses the nonce of a different request. It is for
// those who keep nonces themselves; the report must have an origin proof.
func (r *Report) MarkReplayed() {
	proof := &r.Proofs[0]
	r.failReplayed(proof)
	_, _, code := catalog.Default(r.Summary.Method).ProofCodes()
	known, _ := catalog.ErrorByCode(code)
	r.Add(Finding{
		Rule: RuleProofReplay, Severity: Error, Fix: ruleProofReplay.Advice, Spec: ruleProofReplay.Spec,
		Message: "this key has used the nonce " + safetext.Quote(proof.Nonce) + " on a different request",
		Pointer: proof.Pointer + "/signatureInput", Start: proof.InputStart, End: proof.InputEnd,
		Code: code, ANPCode: known.Name,
	})
}

var ruleHTTPReplay = rules.Error(RuleHTTPReplay, "ANP-02 §3.2.1", CodeUnauthorized,
	"A key signs one HTTP request with each nonce.",
	"Unlike an origin proof, the same headers sent again are a replay too. "+
		"The Java SDK keeps its header for each domain, and a client's own retry may resend one.").
	Fix("sign each request anew, also when it is a retry").
	Made(rules.TwoHTTP.Change(rules.Input, "n-2", "n-1"))

// MarkHeaderReplayed fails a report whose proof number i, which is in a header, reuses a nonce.
func (r *Report) MarkHeaderReplayed(i int) {
	proof := &r.Proofs[i]
	r.failReplayed(proof)
	message := "this signature has no nonce, and was sent before"
	if proof.Nonce != "" {
		message = "this key has used the nonce " + safetext.Quote(proof.Nonce) + " before"
	}
	known, _ := catalog.ErrorByCode(CodeUnauthorized)
	r.Add(Finding{
		Rule: RuleHTTPReplay, Severity: Error, Fix: ruleHTTPReplay.Advice, Spec: ruleHTTPReplay.Spec, Message: message,
		Header: proof.Header, Code: CodeUnauthorized, ANPCode: known.Name, HTTPError: "invalid_nonce",
	})
}

func (r *Report) failReplayed(proof *Proof) {
	if last := len(proof.Steps) - 1; last >= 0 {
		proof.Steps[last].Status = Failed
		proof.Steps[last].Facts = append(proof.Steps[last].Facts, Fact{"replay", "the nonce was used before"})
	}
	proof.Verdict, r.Verdict = Invalid, Invalid
}
