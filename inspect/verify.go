package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/anpctl/anpctl/inspect/internal/diagnose"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/keys"
)

// Options set up a [Verifier].
type Options struct {
	// Resolver finds signers' documents. Without one, only did:key signers are known.
	Resolver keys.Resolver
	// Now gives the time at which proofs are judged. The default is the clock.
	Now func() time.Time
	// AtCreated judges each proof at its own time of creation instead.
	AtCreated bool
	// Signer, if set, is the only DID whose proof is accepted.
	Signer string
	// Explain records [Proof.Steps].
	Explain bool
	// Against holds a peer's own canonical JSON or signature base, to be compared with ours.
	Against []byte
	// Lint applies the shape rules first. A fault that both would find gives one finding. [Report.OK]
	// then says whether a rule is broken: the lack of a proof that no rule requires does not clear it.
	Lint bool
}

// Verifier checks every proof in a message, object or DID document. It is safe for concurrent use.
// Keep one for a whole stream: it tries each signer's last mistake first. Replays span messages and
// depend on their order, so they are left to a [ReplaySet].
type Verifier struct {
	options Options
	memory  diagnose.Memory
}

// NewVerifier returns a Verifier.
func NewVerifier(options Options) *Verifier {
	if options.Resolver == nil {
		options.Resolver = keys.NewDocuments()
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Verifier{options: options}
}

// Input is a message with what is known about its circumstances.
type Input struct {
	Message []byte
	// At is when it arrived. If zero, [Options.Now] says.
	At time.Time
	// Lint is used if [Options.Lint] is set.
	Lint LintOptions
}

// Verify judges one message. It waits for nothing but the documents of that message's signers.
// Once ctx is done no new work is begun, and a message that was not judged is [Unproven].
func (v *Verifier) Verify(ctx context.Context, message []byte) Report {
	return v.VerifyAt(ctx, message, time.Time{})
}

// VerifyAt judges one message as of a given time.
func (v *Verifier) VerifyAt(ctx context.Context, message []byte, at time.Time) Report {
	return v.VerifyBatch(ctx, []Input{{Message: message, At: at}})[0]
}

// VerifyBatch gives each message the report that it would get alone, at about twice the speed.
func (v *Verifier) VerifyBatch(ctx context.Context, inputs []Input) []Report {
	now := v.options.Now()
	jobs := make([]*job, len(inputs))
	signatures := make([]*signature, 0, len(inputs))
	for i, in := range inputs {
		if in.At.IsZero() {
			in.At = now
		}
		jobs[i] = v.prepare(ctx, in)
		signatures = jobs[i].appendSignatures(signatures)
	}
	findKeys(ctx, v.options.Resolver, signatures)
	checkSignatures(signatures)
	if stale := invalidate(v.options.Resolver, signatures); stale != nil {
		findKeys(ctx, v.options.Resolver, stale)
		checkSignatures(stale)
	}

	reports := make([]Report, len(jobs))
	for i, j := range jobs {
		reports[i] = j.conclude()
	}
	return reports
}

// job is the verification of one message. It has three parts, so that the middle one can be shared:
// prepare reads the proofs, the signatures are checked in a batch, and conclude reports.
type job struct {
	*pass
	*Verifier
	ctx     context.Context
	at      time.Time
	origin  *originCheck
	objects []*objectCheck
	verdict Verdict
	// uncovered means that the input holds something that no proof covers, and that no rule wants signed.
	uncovered bool
	proofs    []Proof
}

func (v *Verifier) prepare(ctx context.Context, in Input) *job {
	j := &job{pass: begin(in.Message), Verifier: v, ctx: ctx, at: in.At, verdict: None}
	if j.cancelled() {
		return j // with its summary, so that the caller can still tell what went unchecked
	}
	if j.summary.Kind == Unreadable {
		j.verdict = Invalid
		return j
	}
	if v.options.Lint {
		j.lint(in.Lint)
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

func (j *job) appendSignatures(signatures []*signature) []*signature {
	if j.origin != nil {
		signatures = append(signatures, &j.origin.signature)
	}
	for _, object := range j.objects {
		signatures = append(signatures, &object.signature)
	}
	return signatures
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
func (j *job) cancelled() bool { return j.ctx.Err() != nil }

func (j *job) conclude() Report {
	switch {
	case j.cancelled():
	case j.summary.Kind == Document:
		j.record(j.verifyDocument())
	case j.origin != nil:
		j.record(j.concludeOrigin(j.origin))
	}
	for _, object := range j.objects {
		if !j.cancelled() {
			j.record(j.concludeObject(object))
		}
	}
	if j.cancelled() {
		j.findings = []Finding{ruleCancelled.finding("", "the check did not finish: "+safetext.Clip(context.Cause(j.ctx).Error(), 200))}
		return j.finish(Unproven)
	}
	signer := j.checkCoverage()
	if j.options.Against != nil {
		j.compareWithPeer()
	}
	report := j.finish(j.verdict)
	report.Signer, report.Proofs = signer, j.proofs
	if j.uncovered {
		report.excused = j.options.Lint && (j.verdict == Verified || j.verdict == None)
		report.uncovered = !j.options.Lint
		report.Verdict.worsen(Unproven)
		report.Add()
	}
	return report
}

func (j *job) record(proof Proof) {
	j.proofs = append(j.proofs, proof)
	j.verdict.worsen(proof.Verdict)
}

// worsen replaces a verdict with another, if that one is worse.
func (v *Verdict) worsen(other Verdict) {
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
		case f.Rule == RuleUnresolved, f.Rule == ruleCancelled.ID:
			unresolved = true
		case f.Severity == Error, f.Rule == ruleProofUnconfirmed.ID, f.Rule == RuleBigInteger:
			return false
		}
	}
	return unresolved && r.Verdict == Unproven && !r.uncovered
}

func clipDID(did string) string { return safetext.Clip(did, 200) }
