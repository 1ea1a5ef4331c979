package traffic

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/wire"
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
	// At is the time at which proofs are judged. If it is zero, each frame's own time is, or else now.
	At        time.Time
	AtCreated bool
	// InOrder makes every frame wait for the DID look-ups of those before it, so that none is pending.
	InOrder bool
	// Live means that frames happen now: requests time out by the clock, and the source is never
	// made to wait for a DID host.
	Live bool
	// Record, if set, is given every frame before it is judged.
	Record *capture.Writer
}

// Judge checks frames on every core, and applies the rules across frames in arrival order.
type Judge struct {
	config    Config
	sink      Sink
	documents *documents
	ready     *readyDocuments
	verifier  *inspect.Verifier
	explainer *inspect.Verifier
	stop      context.CancelCauseFunc

	intake   sync.Mutex // keeps the capture and the queue in one order
	closed   bool
	queue    chan *Entry
	room     *semaphore.Weighted
	inFlight atomic.Int64

	mu       sync.Mutex // guards the sink and all below
	count    int
	session  inspect.Session
	openings map[string]*capture.Frame
	lookups  lookups
}

const (
	maxBatch         = 64 // past this, batch verification gains nothing
	maxBatchBytes    = 128 << 10
	maxBytesInFlight = wire.MaxBytes
	maxNonces        = 1_000_000
)

// NewJudge returns a judge for one run.
func NewJudge(config Config, sink Sink) *Judge {
	j := &Judge{
		config: config, sink: sink, documents: newDocuments(config), ready: new(readyDocuments),
		queue: make(chan *Entry, 8*maxBatch), room: semaphore.NewWeighted(maxBytesInFlight),
		openings: map[string]*capture.Frame{},
	}
	j.session.OnUnanswered = func(number int, f inspect.Finding) { sink.Unanswered(number, maskFinding(f)) }
	j.session.Replays.Limit = maxNonces
	j.lookups.init(&j.mu)
	options := inspect.Options{Resolver: j.ready, Lint: true, AtCreated: config.AtCreated}
	if config.InOrder {
		options.Resolver = j.documents
	}
	j.verifier = inspect.NewVerifier(options)
	options.Resolver, options.Explain = j.documents, true
	j.explainer = inspect.NewVerifier(options)
	return j
}

// ErrCrashed is wrapped by the error that stands for a panic.
var ErrCrashed = errors.New("anpctl crashed")

// failure is a reason to stop that is not the caller's.
type failure struct{ error }

// Run judges a source's frames until it ends or ctx does, and returns when the sink has them all.
func (j *Judge) Run(ctx context.Context, source Source) error {
	ctx, j.stop = context.WithCancelCause(ctx)
	defer j.stop(nil)

	var sourceErr error
	var stages sync.WaitGroup
	stages.Go(func() {
		defer j.closeIntake()
		j.guard(func() { sourceErr = source(ctx, j) })
	})
	workers := runtime.GOMAXPROCS(0)
	work, ordered := make(chan *batch, 2*workers), make(chan *batch, 2*workers)
	stages.Go(func() { j.dispatch(work, ordered) })
	for range workers {
		stages.Go(func() {
			for b := range work {
				j.guard(func() { b.jobs = j.begin(ctx, b.entries) })
				close(b.done)
			}
		})
	}
	j.collect(ctx, ordered)
	stages.Wait()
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
	if j.closed {
		return
	}
	// Secrets are learnt in arrival order, so that an echo is never ahead of what it repeats.
	e := newEntry(f)
	if j.config.Record != nil {
		if err := j.config.Record.Write(e.Frame); err != nil {
			j.stop(failure{fmt.Errorf("cannot record: %w", err)})
		}
	}
	_ = j.room.Acquire(context.Background(), weight(e)) // fails only with its context
	j.inFlight.Add(1)
	j.queue <- e
}

func weight(e *Entry) int64 { return int64(min(len(e.judged()), maxBytesInFlight)) }

// State takes news of a source's connection.
func (j *Judge) State(state State) { j.step(func() { j.sink.SetState(state) }) }

func (j *Judge) closeIntake() {
	j.intake.Lock()
	defer j.intake.Unlock()
	j.closed = true
	close(j.queue)
}

type batch struct {
	entries []*Entry
	bytes   int64
	jobs    []*job
	done    chan struct{}
}

// dispatch makes batches of what has already arrived, so that a lone frame is judged at once.
func (j *Judge) dispatch(work, ordered chan<- *batch) {
	defer close(work)
	defer close(ordered)
	for first := range j.queue {
		b := &batch{entries: []*Entry{first}, bytes: weight(first), done: make(chan struct{})}
		for len(j.queue) > 0 && len(b.entries) < maxBatch && b.bytes < maxBatchBytes {
			e := <-j.queue
			b.entries, b.bytes = append(b.entries, e), b.bytes+weight(e)
		}
		ordered <- b
		work <- b
	}
}

// collect takes the judged batches in arrival order.
func (j *Judge) collect(ctx context.Context, ordered <-chan *batch) {
	var clock <-chan time.Time
	if j.config.Live {
		clock = time.Tick(time.Second)
	}
	for {
		select {
		case now := <-clock:
			if j.inFlight.Load() == 0 { // else an answer may be on its way here
				j.step(func() { j.session.Expire(now) })
			}
		case b, more := <-ordered:
			if !more {
				return
			}
			<-b.done
			j.step(func() {
				defer j.inFlight.Add(-int64(len(b.entries)))
				for _, job := range b.jobs {
					j.place(ctx, job)
				}
			})
			j.room.Release(b.bytes)
		}
	}
}

// Explain checks an entry's proofs again, and records their steps. It may wait for a DID host.
func (j *Judge) Explain(ctx context.Context, e *Entry) []inspect.Proof {
	report := j.explainer.VerifyAt(ctx, e.judged(), e.judgedAt)
	replayed := slices.ContainsFunc(e.Report.Findings, func(f inspect.Finding) bool { return f.Rule == inspect.RuleProofReplay })
	if replayed && len(report.Proofs) > 0 {
		report.MarkReplayed()
	}
	return e.maskProofs(report.Proofs)
}
