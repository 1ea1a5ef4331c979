package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"

	"github.com/anpctl/anpctl/inspect/internal/diagnose"
	"github.com/anpctl/anpctl/internal/safetext"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// Options set up a [Verifier].
type Options struct {
	// Resolver finds signers' documents. Without one, only did:key signers are known. If it has
	// [keys.WebResolver.Doubt], a signer whose signature fails is looked up again.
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
	// Lint applies the shape rules first. A fault that both would find gives one finding.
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
		jobs[i] = v.prepare(in)
		signatures = jobs[i].appendSignatures(signatures)
	}
	findKeys(ctx, v.options.Resolver, signatures)
	checkSignatures(signatures)
	if stale := doubt(v.options.Resolver, signatures); stale != nil {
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
	at      time.Time
	origin  *originCheck
	objects []*objectCheck
	verdict Verdict
	proofs  []Proof
}

func (v *Verifier) prepare(in Input) *job {
	j := &job{pass: begin(in.Message), Verifier: v, at: in.At, verdict: None}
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
	var batched []*signature
	for _, s := range signatures {
		switch {
		case s.key == nil || s.message == nil || s.bytes == nil:
		case len(signatures) > 1 && s.key.Ed25519() != nil && len(s.bytes) == ed25519.SignatureSize:
			batched = append(batched, s)
		default:
			s.holds = s.key.Verify(s.message, s.bytes)
		}
	}
	if len(batched) == 0 {
		return
	}
	batch := ed25519.NewBatchVerifierWithCapacity(len(batched))
	for _, s := range batched {
		batch.AddExpanded(s.key.Ed25519(), s.message, s.bytes)
	}
	_, holds := batch.Verify(nil)
	for i, s := range batched {
		s.holds = holds[i]
	}
}

func (j *job) conclude() Report {
	switch {
	case j.summary.Kind == Document:
		j.record(j.verifyDocument())
	case j.origin != nil:
		j.record(j.concludeOrigin(j.origin))
	}
	for _, object := range j.objects {
		j.record(j.concludeObject(object))
	}
	signer := j.checkCoverage()
	if j.options.Against != nil {
		j.compareWithPeer()
	}
	report := j.finish(j.verdict)
	report.Signer, report.Proofs = signer, j.proofs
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

// checkCoverage judges what the proofs leave unsigned, and returns who signed.
func (j *job) checkCoverage() (signer string) {
	if j.summary.Kind == Unreadable {
		return ""
	}
	// An origin proof speaks for the whole message, and a proof at the top for the whole object.
	main := j.proofs
	if j.origin != nil || len(main) > 0 && main[0].Pointer == "/proof" {
		main = main[:1]
	}
	if j.origin == nil && j.lacksOriginProof() {
		main = nil
	}
	if len(j.proofs) > 0 && j.summary.Kind != Object && j.summary.Kind != Document {
		j.checkUnsignedMembers()
	}

	if want := j.options.Signer; want != "" && j.verdict != Invalid {
		if len(main) == 0 {
			j.report(ruleProofWantedSigner, j.Root, "only %s is accepted, and no proof vouches for this", safetext.Escape(want))
			j.verdict = Invalid
		}
		for _, proof := range main {
			if proof.Signer != want {
				j.report(ruleProofWantedSigner, j.Root.Find(proof.Pointer), "the signer is %s, and only %s is accepted", clipDID(proof.Signer), safetext.Escape(want))
				j.verdict = Invalid
			}
		}
	}
	if len(main) == 0 {
		return ""
	}
	return main[0].Signer
}

// lacksOriginProof judges a call that has no origin proof, and reports whether it calls for one.
func (j *job) lacksOriginProof() bool {
	if j.summary.Kind != Request && j.summary.Kind != Notification {
		return false
	}
	name := j.summary.Method
	at := j.Auth
	if at.Exists() {
		at = at.Get("origin_proof")
	}
	switch usual := catalog.Default(name); {
	case j.method != nil && (j.method.Proof == catalog.ProofRequired || j.method.Proof == catalog.ProofCopiedRequired):
		j.report(ruleProofMissing, at, "%s needs an origin proof, and has none", name).Code = j.originCodes().invalid
		j.verdict = Invalid
	case usual != nil && (usual.BearsMessage || j.method == nil && usual.Proof == catalog.ProofRequired):
		j.report(ruleProofAbsent, at, "this %s has no origin proof, so nothing here shows who wrote it", name)
		j.verdict.worsen(Unproven)
	default:
		return false
	}
	return true
}

// Unreachable reports whether a signer's document could not be had, and nothing else is wrong.
func (r *Report) Unreachable() bool {
	unresolved := false
	for i := range r.Findings {
		switch f := &r.Findings[i]; {
		case f.Rule == RuleUnresolved:
			unresolved = true
		case f.Severity == Error, f.Rule == ruleProofAbsent.ID, f.Rule == ruleProofUnconfirmed.ID, f.Rule == RuleBigInteger:
			return false
		}
	}
	return unresolved && r.Verdict == Unproven
}

func clipDID(did string) string { return safetext.Clip(did, 200) }
