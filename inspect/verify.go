package inspect

import (
	"context"
	"time"

	"github.com/anpctl/anpctl/inspect/internal/diagnose"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/keys"
)

// verifyOptions are those of inspect.Options.
type verifyOptions struct {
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
	*parsed
	ctx     context.Context
	options *verifyOptions
	at      time.Time
	memory  *diagnose.Memory
}

// job is the verification of one message. It has three parts, so that the middle one can be shared:
// prepare reads the proofs, checkBatch checks the signatures of many messages, and conclude reports.
type job struct {
	*subject
	origin  *originCheck
	objects []*objectCheck
	verdict Verdict
	proofs  []Proof
}

// prepare does what needs no key.
func prepare(ctx context.Context, o *verifyOptions, message []byte, at time.Time, linting lintOptions) *job {
	j := &job{subject: &subject{parsed: parse(message), ctx: ctx, options: o, at: at}, verdict: None}
	if j.cancelled() {
		return j // with its summary, so that the caller can still tell what went unchecked
	}
	if j.summary.Kind == Unreadable {
		j.verdict = Invalid
		return j
	}
	if o.Lint {
		lintMessage(j.parsed, linting)
		j.linted = len(j.findings)
	}
	if j.summary.Kind == Request || j.summary.Kind == Notification {
		j.origin = j.prepareOrigin()
	}
	if j.summary.Kind != Document {
		j.prepareObjects()
	}
	return j
}

// checkBatch finds the keys of the jobs' signatures, and checks them all at once.
func checkBatch(ctx context.Context, resolver keys.Resolver, jobs []*job) {
	signatures := make([]*signature, 0, len(jobs))
	for _, j := range jobs {
		if j.origin != nil {
			signatures = append(signatures, &j.origin.signature)
		}
		for _, object := range j.objects {
			signatures = append(signatures, &object.signature)
		}
	}
	findKeys(ctx, resolver, signatures)
	checkSignatures(signatures)
	if stale := invalidate(resolver, signatures); stale != nil {
		findKeys(ctx, resolver, stale)
		checkSignatures(stale)
	}
}

// checkSignatures sets holds on each signature. A batch accepts exactly what single checks accept.
func checkSignatures(signatures []*signature) {
	checked, batch := make([]*signature, 0, len(signatures)), make([]keys.Signed, 0, len(signatures))
	for _, s := range signatures {
		if s.key != nil && s.message != nil && s.bytes != nil {
			checked, batch = append(checked, s), append(batch, keys.Signed{Key: s.key, Message: s.message, Signature: s.bytes})
		}
	}
	for i, valid := range keys.VerifyAll(batch) {
		checked[i].holds = valid
	}
}

// cancelled reports whether the caller has left. Whatever is skipped for that reason, conclude notices.
func (m *subject) cancelled() bool { return m.ctx.Err() != nil }

var ruleCancelled = errorRule(RuleCancelled, "anpctl", -32603,
	"A check runs to its end.",
	"The caller left or its deadline passed, so the work was stopped. "+
		"This says nothing about the message, whose verdict is unproven.")

// conclude judges each proof, diagnoses those that fail, and returns the report.
func (j *job) conclude(memory *diagnose.Memory) Report {
	j.memory = memory
	switch {
	case j.cancelled():
	case j.summary.Kind == Document:
		j.record(j.verifyDocument())
	case j.origin != nil:
		j.record(j.origin.conclude())
	}
	for _, object := range j.objects {
		if !j.cancelled() {
			j.record(object.conclude())
		}
	}
	if j.cancelled() {
		reason := safetext.Clip(context.Cause(j.ctx).Error(), 200)
		j.findings = []draft{{Finding: newFinding(ruleCancelled, "", "the check did not finish: "+reason)}}
		return j.finish(Unproven)
	}
	c := coverage{subject: j.subject, origin: j.origin, objects: j.objects, proofs: j.proofs, verdict: j.verdict}
	signer := c.checkCoverage()
	if j.options.Against != nil {
		j.compareWithPeer()
	}
	r := j.finish(c.verdict)
	r.Signer, r.Proofs = signer, j.proofs
	if c.uncovered {
		r.excused = j.options.Lint && (c.verdict == Verified || c.verdict == None)
		r.uncovered = !j.options.Lint
		r.Verdict.worsen(Unproven)
		r.Add()
	}
	return r
}

func (j *job) record(proof Proof) {
	j.proofs = append(j.proofs, proof)
	j.verdict.worsen(proof.Verdict)
}
