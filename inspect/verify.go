package inspect

import (
	"cmp"
	"context"
	"time"

	"github.com/anpctl/anpctl/inspect/internal/diagnose"
	"github.com/anpctl/anpctl/inspect/internal/lint"
	"github.com/anpctl/anpctl/inspect/internal/proof"
	"github.com/anpctl/anpctl/inspect/report"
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
	// Against has a peer's own canonical JSON or signature base, to be compared with ours.
	Against []byte
	// Lint applies the shape rules first. A fault that both would find gives one finding. [Report.OK]
	// then says whether a rule is broken: the lack of a proof that no rule requires does not clear it.
	Lint bool
}

// Verifier checks every proof in a message, object or DID document. It is safe for concurrent use.
// Keep one for a whole stream: it tries each signer's last mistake first. Replays span messages and
// depend on their order, so they are left to a [ReplaySet].
type Verifier struct {
	options proof.Options
	checker *proof.Checker
	memory  *diagnose.Memory
}

// NewVerifier returns a Verifier.
func NewVerifier(options Options) *Verifier {
	if options.Resolver == nil {
		options.Resolver = keys.NewDocuments()
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	checker := &proof.Checker{Resolver: options.Resolver}
	return &Verifier{options: proof.Options(options), checker: checker, memory: diagnose.NewMemory()}
}

// HTTPRequest is the head of an HTTP request: its Method, URL and Header, and whether its body is missing.
type HTTPRequest = report.HTTPRequest

// Input is a message with what is known about its circumstances.
type Input struct {
	// Message is JSON or, with HTTP, the request's body, which may be empty or anything else.
	Message []byte
	// HTTP, if set, is the request that carried Message. Its signature is then judged too.
	HTTP *HTTPRequest
	// At is when it arrived. If zero, [Options.Now] says.
	At time.Time
	// Lint is used if [Options.Lint] is set.
	Lint LintOptions
}

// Verify judges one message. It waits for only the documents of that message's signers.
// Once ctx is done no new work is begun, and a message that was not judged is [Unproven].
func (v *Verifier) Verify(ctx context.Context, message []byte) Report {
	return v.VerifyAt(ctx, message, time.Time{})
}

// VerifyAt judges one message as of a given time.
func (v *Verifier) VerifyAt(ctx context.Context, message []byte, at time.Time) Report {
	if at.IsZero() {
		at = v.options.Now()
	}
	return v.VerifyBatch(ctx, []Input{{Message: message, At: at}})[0]
}

// VerifyHTTP judges only the signature in a request's headers, as a server does before it reads the body.
func (v *Verifier) VerifyHTTP(ctx context.Context, request *HTTPRequest, body []byte) Report {
	now := v.options.Now()
	j := proof.PrepareHTTP(ctx, &v.options, body, request, now)
	v.checker.Check(ctx, []*proof.Job{j})
	return j.Conclude(diagnose.Search{Memory: v.memory, Context: ctx, Arrived: now})
}

// VerifyBatch gives each message the report that it would get alone, at about twice the speed.
func (v *Verifier) VerifyBatch(ctx context.Context, inputs []Input) []Report {
	reports := make([]Report, len(inputs))
	for i, finish := range v.Start(ctx, inputs) {
		reports[i] = finish()
	}
	return reports
}

// Start is [Verifier.VerifyBatch] for parallel workers. It leaves diagnosis, which depends on earlier
// messages, to the functions that it returns. Call each once, in input order, and the reports are the
// same however the input was cut into batches.
func (v *Verifier) Start(ctx context.Context, inputs []Input) []func() Report {
	now := v.options.Now()
	jobs := make([]*proof.Job, len(inputs))
	for i, in := range inputs {
		jobs[i] = proof.Prepare(ctx, &v.options, in.Message, in.HTTP, cmp.Or(in.At, now), lint.Options(in.Lint))
	}
	v.checker.Check(ctx, jobs)
	finish := make([]func() Report, len(jobs))
	for i, j := range jobs {
		search := diagnose.Search{Memory: v.memory, Context: ctx, Arrived: inputs[i].At}
		if j.NeedsSearch() {
			finish[i] = func() Report { return j.Conclude(search) }
		} else {
			r := j.Conclude(search)
			finish[i] = func() Report { return r }
		}
	}
	return finish
}

// Coverage has the bytes that a proof rests on.
type Coverage struct {
	// JSON is canonical: a request's Signed Request Object, that of the request behind a push, or
	// an object without its proof.
	JSON []byte
	// Base is an origin proof's signature base, with the digest and parameters as carried.
	Base []byte
}

// Cover returns what the proof of a message or object covers or, if there is no proof yet, would
// cover. Nothing is verified. Where a part is nil, the findings say why.
func Cover(message []byte) (c Coverage, findings []Finding) {
	c.JSON, c.Base, findings = proof.Cover(message)
	return c, findings
}
