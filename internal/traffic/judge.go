package traffic

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/cli/pipeline"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/keys"
)

// Sink takes what a [Judge] finds. Its methods are never called at the same time.
type Sink interface {
	// Add is given every frame, in arrival order.
	Add(e *Entry)
	// Settle gives a pending entry its final report.
	Settle(number int, report inspect.Report)
	// Unanswered adds a finding to a request that was added earlier.
	Unanswered(number int, f inspect.Finding)
	// Progress follows a run of the calls above. No request before the number waiting can still turn
	// out unanswered (0: none can). idle means that every frame so far has been added.
	Progress(waiting int, idle bool)
	SetState(State)
}

// Config says how frames are judged.
type Config struct {
	Resolver keys.Resolver
	// Given are the documents that the user named. They count before those that a capture holds.
	Given *keys.Documents
	// At gives the time at which proofs are judged. If it is nil, each frame's own time counts, or else now.
	At        func() time.Time
	AtCreated bool
	// InOrder makes every frame wait for the DID look-ups of those before it, so that none is pending.
	InOrder bool
	// Live means that frames happen now: requests time out by the clock, and the source is never
	// made to wait for a DID host.
	Live bool
	// Inboxes, if set, have the plaintext of encrypted frames.
	Inboxes *e2ee.Inboxes
	// Record, if set, is given every frame before it is judged.
	Record *capture.Writer
}

// Judge checks frames on every core, and applies the rules across frames in arrival order.
type Judge struct {
	config    Config
	sink      Sink
	documents *documents
	fetched   *fetchedDocuments
	verifier  *inspect.Verifier
	explainer *inspect.Verifier
	stop      context.CancelCauseFunc

	intake   sync.Mutex           // keeps the capture and the pool in one order
	add      pipeline.Add[*Entry] // nil unless the source is running
	inFlight atomic.Int64

	mu       sync.Mutex // guards the sink and all below
	count    int
	session  inspect.Session
	openings *simplelru.LRU[string, *capture.Frame]  // handshakes, by connection
	signed   *simplelru.LRU[string, *inspect.Report] // what was found in a request's headers, by connection
	lookups  lookups
}

const (
	maxBatch   = 64 // past this, batch verification gains nothing
	maxSockets = 4096
	maxNonces  = 1_000_000
)

// NewJudge returns a judge for one run.
func NewJudge(config Config, sink Sink) *Judge {
	j := &Judge{config: config, sink: sink, documents: newDocuments(config), fetched: newFetchedDocuments()}
	j.openings, _ = simplelru.NewLRU[string, *capture.Frame](maxSockets, nil) // only a size below 1 is an error
	j.signed, _ = simplelru.NewLRU[string, *inspect.Report](maxSockets, nil)
	j.session.OnUnanswered = func(number int, f inspect.Finding) { sink.Unanswered(number, maskFinding(f)) }
	j.session.Replays.Limit = maxNonces
	j.lookups = lookups{
		queues: map[string]*hostQueue{}, waiting: map[string]int{},
		freed: sync.NewCond(&j.mu), slots: make(chan struct{}, maxLookups),
	}
	options := inspect.Options{Resolver: j.fetched, Lint: true, AtCreated: config.AtCreated}
	if config.InOrder {
		options.Resolver = j.documents
	}
	j.verifier = inspect.NewVerifier(options)
	options.Resolver, options.Explain = j.documents, true
	j.explainer = inspect.NewVerifier(options)
	return j
}

// ErrCrashed is wrapped by the error for a panic.
var ErrCrashed = errors.New("anpctl crashed")

// failure is a reason to stop that is not the caller's.
type failure struct{ error }

// Run judges a source's frames until it ends or ctx does, and returns when the sink has them all.
func (j *Judge) Run(ctx context.Context, source Source) error {
	ctx, j.stop = context.WithCancelCause(ctx)
	defer j.stop(nil)

	pool := pipeline.Pool[*Entry, func() []*job]{
		BatchSize: maxBatch, Backlog: 4,
		Work: func(entries []*Entry) (finish func() []*job) {
			finish = func() []*job { return nil }
			j.guard(func() { finish = j.begin(ctx, entries) })
			return finish
		},
		Emit: func(entries []*Entry, finish func() []*job) error {
			var jobs []*job
			j.guard(func() { jobs = finish() })
			j.step(func() {
				defer j.inFlight.Add(-int64(len(entries)))
				for _, job := range jobs {
					j.place(ctx, job)
				}
			})
			return nil
		},
	}
	var clock sync.WaitGroup
	ended := make(chan struct{})
	if j.config.Live {
		clock.Go(func() { j.expireRequests(ended) })
	}
	// The pool is not cancelled, so that the sink gets every frame that was recorded.
	sourceErr := pool.Run(context.WithoutCancel(ctx), func(_ context.Context, add pipeline.Add[*Entry]) (err error) {
		j.setIntake(add)
		defer j.setIntake(nil)
		j.guard(func() { err = source(ctx, j) })
		return err
	})
	close(ended)
	clock.Wait()
	j.lookups.running.Wait()
	j.step(j.session.End)

	if failed, ok := errors.AsType[failure](context.Cause(ctx)); ok {
		return failed.error
	}
	return sourceErr
}

// Guard turns a panic into an error, so that the screen can give the terminal back.
func Guard(work func() error) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("%w: %v\n%s", ErrCrashed, reason, debug.Stack())
		}
	}()
	return work()
}

// guard makes a panic in work the end of the run.
func (j *Judge) guard(work func()) {
	if err := Guard(func() error { work(); return nil }); err != nil {
		j.stop(failure{err})
	}
}

// step does work that needs the session or the sink.
func (j *Judge) step(work func()) {
	j.guard(func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		work()
		j.sink.Progress(j.session.Waiting(), j.inFlight.Load() == 0)
	})
}

// Frame takes a source's next frame. It waits while the judge is behind, so no frame is ever lost.
func (j *Judge) Frame(f capture.Frame) {
	if f.Kind == capture.Document {
		j.documents.offer(f.Data)
		return
	}
	j.intake.Lock()
	defer j.intake.Unlock()
	if j.add == nil {
		return
	}
	// Secrets are learned in arrival order, so that an echo is never ahead of what it repeats.
	e := newEntry(f)
	if j.config.Record != nil {
		if err := j.config.Record.Write(e.Frame); err != nil {
			j.stop(failure{fmt.Errorf("cannot record: %w", err)})
		}
	}
	j.inFlight.Add(1)
	j.add(len(e.judged()), e)
}

// State reports a change in a source's connection.
func (j *Judge) State(state State) { j.step(func() { j.sink.SetState(state) }) }

func (j *Judge) setIntake(add pipeline.Add[*Entry]) {
	j.intake.Lock()
	defer j.intake.Unlock()
	j.add = add
}

// expireRequests times out unanswered requests by the clock, until ended is closed.
func (j *Judge) expireRequests(ended <-chan struct{}) {
	for clock := time.Tick(time.Second); ; {
		select {
		case now := <-clock:
			if j.inFlight.Load() == 0 { // else an answer may still be in the pool
				j.step(func() { j.session.Expire(now) })
			}
		case <-ended:
			return
		}
	}
}

// Explain checks an entry's proofs again, and records their steps. It may wait for a DID host.
func (j *Judge) Explain(ctx context.Context, e *Entry) []inspect.Proof {
	report := j.explainer.VerifyBatch(ctx, []inspect.Input{e.input()})[0]
	replayed := slices.ContainsFunc(e.Report.Findings,
		func(f inspect.Finding) bool { return f.Rule == inspect.RuleProofReplay })
	if replayed && len(report.Proofs) > 0 {
		report.MarkReplayed()
	}
	if slices.ContainsFunc(e.Report.Findings, func(f inspect.Finding) bool { return f.Rule == inspect.RuleHTTPReplay }) {
		if i := slices.IndexFunc(report.Proofs, func(p inspect.Proof) bool { return p.Header != "" }); i >= 0 {
			report.MarkHeaderReplayed(i)
		}
	}
	return e.maskProofs(report.Proofs)
}
