package traffic

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// job is a frame on its way to a final report.
type job struct {
	entry  *Entry
	report inspect.Report
	// needs is a DID whose document had not been fetched when the report was made.
	needs string
	// across holds the findings of the rules across frames, while the job waits.
	across    []inspect.Finding
	rounds    int
	queuedFor string // a DID
}

// begin checks frames as they travelled. Their reports are masked on the way to the sink.
// finish diagnoses them, and is called in input order.
func (j *Judge) begin(ctx context.Context, entries []*Entry) (finish func() []*job) {
	now := time.Now()
	jobs := make([]*job, len(entries))
	var messages []*job
	for i, e := range entries {
		if e.judgedAt = cmp.Or(e.Time, now); j.config.At != nil {
			e.judgedAt = j.config.At()
		}
		e.Encrypted = j.readEncrypted(e)
		jobs[i] = &job{entry: e, report: inspect.Report{OK: true, Verdict: inspect.None, Findings: []inspect.Finding{}}}
		switch {
		case e.Kind != capture.Message && !e.IsSigned() && (e.Kind != capture.Binary || !isObject(e.judged())):
		case e.uncheckable:
			jobs[i].report = e.lintOnly()
		default:
			messages = append(messages, jobs[i])
		}
	}
	conclude := j.start(ctx, messages)
	return func() []*job {
		conclude()
		return jobs
	}
}

func isObject(data []byte) bool {
	_, err := wire.ParseObject(data)
	return err == nil
}

// verify gives each job a report, from the documents that have been fetched.
func (j *Judge) verify(ctx context.Context, jobs []*job) { j.start(ctx, jobs)() }

func (j *Judge) start(ctx context.Context, jobs []*job) (finish func()) {
	inputs := make([]inspect.Input, len(jobs))
	for i, job := range jobs {
		inputs[i] = job.entry.input()
	}
	before := time.Now()
	started := j.verifier.Start(ctx, inputs)
	return func() { j.conclude(jobs, started, before) }
}

func (j *Judge) conclude(jobs []*job, started []func() inspect.Report, before time.Time) {
	for i, finish := range started {
		report := finish()
		jobs[i].entry.Encrypted.excuseMissingProof(&report)
		jobs[i].report, jobs[i].needs = report, ""
		if j.config.InOrder || !slices.ContainsFunc(report.Findings, isUnresolved) {
			continue
		}
		for _, proof := range report.Proofs {
			if proof.Signer != "" && !j.fetched.knownSince(proof.Signer, before) {
				jobs[i].needs = proof.Signer
				break
			}
		}
	}
}

func isUnresolved(f inspect.Finding) bool { return f.Rule == inspect.RuleUnresolved }

// place numbers a frame, checks it against those before it and hands it to the sink.
func (j *Judge) place(ctx context.Context, job *job) {
	e := job.entry
	j.count++
	e.Number, e.Report = j.count, job.report
	e.Opening, _ = j.openings.Get(e.Connection)
	if e.Kind == capture.Handshake {
		j.open(e)
	}
	if e.IsMessage() || e.IsSigned() {
		j.observe(ctx, job)
	}
	e.Report = e.maskReport(e.Report)
	if e.IsRequest() {
		j.signed.Remove(e.Connection)
	}
	if e.opened, _ = j.signed.Get(e.Connection); e.IsSigned() {
		j.signed.Add(e.Connection, headerReport(&e.Report))
	}
	j.sink.Add(e)

	answeredOverHTTP := e.HTTP != nil && e.Direction == capture.ToClient
	// After the caller's close frame, the server may still answer.
	closed := e.Kind == capture.Close && (e.Direction != capture.ToServer || e.CloseCode == capture.Dropped)
	if isUnauthorized(&e.Frame) {
		j.session.Refused(e.Connection)
	}
	if closed || answeredOverHTTP {
		j.session.Close(e.Connection)
		j.openings.Remove(e.Connection)
		j.signed.Remove(e.Connection)
	}
}

// headerReport returns the part of a report that is about headers.
func headerReport(r *inspect.Report) *inspect.Report {
	return &inspect.Report{
		Findings: slices.DeleteFunc(slices.Clone(r.Findings), func(f inspect.Finding) bool { return f.Header == "" }),
		Proofs:   slices.DeleteFunc(slices.Clone(r.Proofs), func(p inspect.Proof) bool { return p.Header == "" }),
	}
}

// open remembers a socket's handshake.
func (j *Judge) open(e *Entry) {
	opening := e.Frame
	opening.Data = nil
	j.session.Close(e.Connection)
	j.openings.Add(e.Connection, &opening)
	e.Opening = nil
}

func (j *Judge) observe(ctx context.Context, job *job) {
	e := job.entry
	if e.Pending = j.wait(ctx, job); e.Pending {
		// Without its proofs, the report takes no nonce into the replay set yet.
		findings := slices.DeleteFunc(slices.Clone(job.report.Findings), isUnresolved)
		e.Report = inspect.Report{Summary: job.report.Summary, Signer: job.report.Signer, Findings: findings}
	}
	if !e.IsMessage() {
		j.session.Replays.Check(&e.Report)
		return
	}
	own := len(e.Report.Findings)
	frame := inspect.Frame{Number: e.Number, Data: e.judged(), Time: e.Time, Connection: e.Connection,
		Endpoint: e.endpoint(), Binary: e.Kind == capture.Binary}
	switch e.Direction {
	case capture.ToServer:
		frame.Direction = inspect.ToServer
	case capture.ToClient:
		frame.Direction = inspect.ToClient
	}
	pairing := j.session.Observe(frame, &e.Report)
	e.Partner, e.Latency, e.Asked = pairing.Number, pairing.Latency, secret.MaskText(pairing.Request.Method)
	if e.Pending {
		job.across = e.Report.Findings[own:]
	}
}

// settle hands over the final report of a job that waited.
func (j *Judge) settle(job *job) {
	j.session.Replays.Check(&job.report)
	job.report.Add(job.across...)
	e := job.entry
	report := e.maskReport(job.report)
	if e.Kind == capture.Handshake && j.signed.Contains(e.Connection) {
		j.signed.Add(e.Connection, headerReport(&report))
	}
	j.sink.Settle(e.Number, report)
}

// Exchange returns the HTTP exchange that carried the frame or opened its socket, or nil.
func (e *Entry) Exchange() *capture.Exchange {
	if e.HTTP == nil && e.Opening != nil {
		return e.Opening.HTTP
	}
	return e.HTTP
}

// endpoint returns the host that the frame went to or came from, or "".
func (e *Entry) endpoint() string {
	exchange := e.Exchange()
	if exchange == nil {
		return ""
	}
	if address, err := url.Parse(exchange.URL); err == nil && address.Host != "" {
		return address.Host
	}
	return exchange.RequestHeader.Get("Host")
}
