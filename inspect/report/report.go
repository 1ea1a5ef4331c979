// Package report has the values that package inspect returns. That package has an alias for each.
package report

import "slices"

// Severity says how much a finding matters.
type Severity string

// A broken MUST is an error, and a broken SHOULD a warning.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Note    Severity = "note"
)

// Verdict says what a message's proofs vouch for.
type Verdict string

// The verdicts. With several proofs the worst one counts.
const (
	None     Verdict = "none"     // a response, or a standard call that needs no proof
	Verified Verdict = "verified" // every proof is valid, and covers all that a reader would act on
	// a signature is valid, but not for all that a push carries, or for a number as written
	Unconfirmed Verdict = "unconfirmed"
	// the signer's document could not be fetched, or no proof covers some of the input
	Unproven Verdict = "unproven"
	Invalid  Verdict = "invalid" // a proof fails, or a required one is missing
)

// Cause names a signer's mistake that was proven by reproducing its bytes. inspect.Causes lists them.
type Cause string

// Finding is one thing that is wrong with a message, or worth knowing. Message text that it quotes
// is already escaped for a terminal; Pointer is not.
type Finding struct {
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	// Pointer is a JSON Pointer. A missing member has the one that it would have. One of more than
	// 512 bytes is replaced by that of the nearest ancestor that fits.
	Pointer string `json:"pointer"`
	// Header names the HTTP header that the finding is about. Pointer is then "", and Field has its value.
	Header  string `json:"header,omitempty"`
	Field   Field  `json:"-"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	Spec    string `json:"spec,omitempty"`
	// Code and ANPCode are what a conforming server answers. Only errors have them.
	Code    int    `json:"code,omitzero"`
	ANPCode string `json:"anp_code,omitempty"`
	// HTTPError is the error in the challenge of a server that refuses the request with a 401.
	HTTPError string  `json:"http_error,omitempty"`
	Causes    []Cause `json:"causes,omitempty"`
	// Diagnosis tells in words what the signer did.
	Diagnosis string `json:"diagnosis,omitempty"`
	// Expected is the value that belongs at Pointer, where there is just one.
	Expected string `json:"expected,omitempty"`
	// Start and End are the offsets of the bytes to show: the value, or the parent of a missing one.
	Start int `json:"-"`
	End   int `json:"-"`
}

// Report is the judgement of one message.
type Report struct {
	// OK means that no finding is an error, and that the verdict, if any, is Verified or None. See
	// inspect.Options.Lint for the exception.
	OK      bool    `json:"ok"`
	Verdict Verdict `json:"verdict,omitempty"`
	// Signer is the DID whose key the message's main proof names. Only Verdict says whether it signed.
	Signer   string    `json:"signer,omitempty"`
	Findings []Finding `json:"findings"`
	Summary  Summary   `json:"-"`
	// Proofs lists the proofs that were checked, an origin proof first and those in HTTP headers last.
	Proofs []Proof `json:"-"`

	// Where the verdict is Unproven for what no rule wants signed, Excused keeps that from failing
	// the report, under inspect.Options.Lint, and Uncovered says that it does.
	Excused, Uncovered bool `json:"-"`
}

// FirstError returns the error that a server answers with, or nil.
func (r *Report) FirstError() *Finding {
	if i := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.Severity == Error }); i >= 0 {
		return &r.Findings[i]
	}
	return nil
}

// Count returns the number of findings of one severity.
func (r *Report) Count(severity Severity) (count int) {
	for i := range r.Findings {
		if r.Findings[i].Severity == severity {
			count++
		}
	}
	return count
}

// Add appends findings from outside the message, such as a session's, and keeps OK true to them.
func (r *Report) Add(findings ...Finding) {
	r.Findings = append(r.Findings, findings...)
	r.OK = r.FirstError() == nil &&
		(r.Verdict == "" || r.Verdict == Verified || r.Verdict == None || r.Excused && r.Verdict == Unproven)
}

// Worsen replaces a verdict with another, if that one is worse.
func (v *Verdict) Worsen(other Verdict) {
	order := [...]Verdict{None, Verified, Unconfirmed, Unproven, Invalid}
	if slices.Index(order[:], other) > slices.Index(order[:], *v) {
		*v = other
	}
}

// Unreachable reports whether a signer's document could not be fetched, or the check was cancelled, and
// nothing else is wrong.
func (r *Report) Unreachable() bool {
	unresolved := false
	for i := range r.Findings {
		switch f := &r.Findings[i]; {
		case f.Rule == RuleUnresolved, f.Rule == RuleCancelled:
			unresolved = true
		case f.Severity == Error, f.Rule == RuleUnconfirmed, f.Rule == RuleBigInteger:
			return false
		}
	}
	return unresolved && r.Verdict == Unproven && !r.Uncovered
}

// The ids of the rules that a server treats apart: an exact retry is answered although its proof is
// stale, and a document that could not be fetched now may be there later.
const (
	RuleProofTime   = "proof.time"
	RuleProofReplay = "proof.replay"
	RuleUnresolved  = "proof.unresolved"
)

// RuleBigInteger is the id of the warning that names a number for which a proof is [Unconfirmed].
const RuleBigInteger = "json.big-integer"

// RuleUnanswered is the one rule whose findings come after their message: see inspect.Session.
const RuleUnanswered = "session.unanswered"

// The ids of the other rules that [Report.Unreachable] looks for.
const (
	RuleCancelled   = "report.cancelled"
	RuleUnconfirmed = "proof.unconfirmed"
)
