// Package proof verifies the proofs in a message, and finds what they leave unsigned.
package proof

import (
	"context"
	"slices"
	"time"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/diagnose"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/lint"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/coalesce"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/keys"
)

const (
	none        = report.None
	verified    = report.Verified
	unconfirmed = report.Unconfirmed
	unproven    = report.Unproven
	invalid     = report.Invalid
)

// Options are those of inspect.Options.
type Options struct {
	Resolver  keys.Resolver
	Now       func() time.Time
	AtCreated bool
	Signer    string
	Explain   bool
	Against   []byte
	Lint      bool
}

// subject is what every check is given: the message, and the circumstances in which it is verified.
type subject struct {
	*form.Message
	ctx     context.Context
	options *Options
	at      time.Time
	search  diagnose.Search
	http    *report.HTTPRequest // nil unless that is how the message is known to have come

	plainBody bool // that request has a body which is no message
}

// Job is the verification of one message. It has three parts, so that the middle one can be shared:
// Prepare reads the proofs, a Checker checks the signatures of many messages, and Conclude reports.
type Job struct {
	*subject
	origin  *originCheck
	objects []*objectCheck
	hop     *hop
	verdict report.Verdict
	proofs  []report.Proof
}

// Prepare does what needs no key.
func Prepare(ctx context.Context, o *Options, message []byte, in *report.HTTPRequest, at time.Time,
	linting lint.Options,
) *Job {
	j := &Job{subject: &subject{ctx: ctx, options: o, at: at, http: in}, verdict: none}
	if in != nil {
		j.hop = j.prepareHop(message)
	}
	if j.Message = j.parseBody(message); j.hop != nil {
		j.hop.rpcMethod = j.Summary.Method
	}
	if j.cancelled() {
		return j // with its summary, so that the caller can still tell what went unchecked
	}
	if j.Summary.Kind == report.Unreadable {
		j.verdict = invalid
		return j
	}
	if j.isPlainCall() {
		return j
	}
	if o.Lint {
		lint.Check(j.Message, linting)
		j.Linted = len(j.Findings)
	}
	if j.Summary.Kind == report.Request || j.Summary.Kind == report.Notification {
		j.origin = j.prepareOrigin()
	}
	if j.Summary.Kind != report.Document {
		j.prepareObjects()
	}
	return j
}

// PrepareHTTP is Prepare for the headers alone, to which the body is only bytes.
func PrepareHTTP(ctx context.Context, o *Options, body []byte, in *report.HTTPRequest, at time.Time) *Job {
	j := &Job{subject: &subject{Message: plainHTTP(), ctx: ctx, options: o, at: at, http: in}, verdict: none}
	j.hop = j.prepareHop(body)
	return j
}

// Checker is the part of verification that many messages share. It is safe for concurrent use.
type Checker struct {
	Resolver keys.Resolver
	lone     coalesce.Group[*signature]
}

// Check finds the keys of the jobs' signatures, and checks them all at once.
func (c *Checker) Check(ctx context.Context, jobs []*Job) {
	signatures := make([]*signature, 0, len(jobs))
	for _, j := range jobs {
		if j.origin != nil {
			signatures = append(signatures, &j.origin.signature)
		}
		for _, object := range j.objects {
			signatures = append(signatures, &object.signature)
		}
		if j.hop != nil {
			for _, header := range j.hop.checks {
				signatures = append(signatures, &header.signature)
			}
		}
	}
	findKeys(ctx, c.Resolver, signatures)
	if len(signatures) == 1 && signatures[0].key != nil && signatures[0].key.Type() == keys.Ed25519 {
		// A server gets its messages one by one. With their keys found, none can hold up another.
		_ = c.lone.Do(signatures[0], func(gathered []*signature) error {
			checkSignatures(gathered)
			return nil
		})
	} else {
		checkSignatures(signatures)
	}
	if stale := invalidate(c.Resolver, signatures); stale != nil {
		findKeys(ctx, c.Resolver, stale)
		checkSignatures(stale)
	}
}

// checkSignatures sets valid on each signature. A batch accepts exactly what single checks accept.
func checkSignatures(signatures []*signature) {
	checked, batch := make([]*signature, 0, len(signatures)), make([]keys.Signed, 0, len(signatures))
	for _, s := range signatures {
		if s.key != nil && s.message != nil && s.bytes != nil {
			checked, batch = append(checked, s),
				append(batch, keys.Signed{Key: s.key, Message: s.message, Signature: s.bytes})
		}
	}
	for i, valid := range keys.VerifyAll(batch) {
		s := checked[i]
		if s.valid = valid; !valid && s.otherMessages != nil {
			for _, message := range s.otherMessages() {
				if !s.valid && s.key.Verify(message, s.bytes) {
					s.valid, s.message = true, message
				}
			}
		}
	}
}

// cancelled lets a check skip work: Conclude notices.
func (m *subject) cancelled() bool { return m.ctx.Err() != nil }

var ruleCancelled = rules.Error(report.RuleCancelled, "anpctl", -32603,
	"A check runs to its end.",
	"The caller left or its deadline passed, so the work was stopped. "+
		"This says nothing about the message, whose verdict is unproven.").
	Made(rules.Request.Change(rules.Caller, ".+", "cancels the context first"))

// NeedsSearch reports whether Conclude may have to diagnose a digest or a signature.
func (j *Job) NeedsSearch() bool {
	return j.origin != nil && (j.origin.digestFails() || j.origin.fails()) || j.hop.needsSearch() ||
		slices.ContainsFunc(j.objects, func(c *objectCheck) bool { return c.fails() })
}

// Conclude judges each proof, diagnoses those that fail, and returns the report.
func (j *Job) Conclude(search diagnose.Search) report.Report {
	j.search = search
	switch {
	case j.cancelled():
	case j.Summary.Kind == report.Document:
		j.record(j.verifyDocument())
	case j.origin != nil:
		j.record(j.origin.conclude())
	}
	for _, object := range j.objects {
		if !j.cancelled() {
			j.record(object.conclude())
		}
	}
	var hopProofs []report.Proof
	if j.hop != nil && !j.cancelled() {
		hopProofs = j.hop.conclude(search)
	}
	if j.cancelled() {
		reason := safetext.Clip(context.Cause(j.ctx).Error(), 200)
		j.Findings = []check.Finding{{Finding: check.NewFinding(ruleCancelled, "",
			"the check did not finish: "+reason)}}
		return j.Finish(unproven)
	}
	c := coverage{subject: j.subject, origin: j.origin, objects: j.objects, proofs: j.proofs, verdict: j.verdict,
		hopProofs: hopProofs}
	for _, proof := range hopProofs {
		c.verdict.Worsen(proof.Verdict)
	}
	signer := c.checkCoverage()
	if j.hop != nil {
		j.Findings, j.Linted = append(j.hop.Findings, j.Findings...), 0 // a server checks the hop first
	}
	if j.options.Against != nil {
		j.compareWithPeer()
	}
	r := j.Finish(c.verdict)
	r.Signer, r.Proofs = signer, j.proofs
	r.Proofs = append(r.Proofs, hopProofs...)
	if c.uncovered {
		r.Excused = j.options.Lint && (c.verdict == verified || c.verdict == none)
		r.Uncovered = !j.options.Lint
		r.Verdict.Worsen(unproven)
		r.Add()
	}
	return r
}

func (j *Job) record(proof report.Proof) {
	j.proofs = append(j.proofs, proof)
	j.verdict.Worsen(proof.Verdict)
}
