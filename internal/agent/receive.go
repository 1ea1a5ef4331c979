package agent

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

const (
	// pollInterval is how soon a listener notices what another process has left in the inbox.
	pollInterval = 250 * time.Millisecond
	// stopTimeout bounds the wait for a delivery that is stuck, and for the last verdicts.
	stopTimeout = 3 * time.Second
)

// ErrNotHandled is what a Receiver's Deliver returns to leave a message for the next run, and go on.
var ErrNotHandled = errors.New("the message was not handled")

// Receiver says what to do with the messages of [Agent.Receive].
type Receiver struct {
	// Deliver gets each unread message, oldest first, and returns nil once it has been read.
	// Any error but [ErrNotHandled] ends Receive.
	Deliver func(context.Context, inbox.Message) error
	// OnVerdict is told of each frame that this run has judged.
	OnVerdict func(inbox.Message, *inspect.Report)
	// OnGroup, if not nil, gets each unread event and each push that follows a gap, in their turn. Events
	// and the identity's own group messages are not delivered or counted, unless Unverified is set.
	OnGroup func(inbox.Message)
	// Source, if not nil, fills the inbox in place of a plain socket, until ctx ends. It calls onStored after each addition.
	Source func(ctx context.Context, self *Agent, e client.Endpoint, onStored func()) error

	Count       int  // if not 0, how many messages to deliver
	Unverified  bool // deliver what is held back too
	TrustServer bool // deliver what only the identity's own server vouches for too
	OneByOne    bool // mark each message as read before delivering the next
}

// Receive stores what an endpoint pushes, judges what is stored, and delivers what has been judged.
// The three run side by side and share only the inbox, so no message depends on how any of them ends.
// Receive returns nil when ctx ends or the count is reached.
func (a *Agent) Receive(ctx context.Context, e client.Endpoint, r Receiver) (err error) {
	box, err := a.Inbox()
	if err != nil {
		return err
	}
	reader, err := box.NewReader(r.Unverified)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, reader.Close()) }()
	if r.TrustServer {
		reader.TrustServer()
	}
	waiting, err := reader.Available(r.Count)
	if err != nil {
		return err
	}

	// Judging outlasts the rest, for the frames that arrive while the socket is closing.
	judgingCtx, stopJudging := context.WithCancel(context.WithoutCancel(ctx))
	defer stopJudging()
	callerCtx := ctx
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	judging, delivering := newWorker(), newWorker()
	restocking := a.newRestocker(e)
	j := a.newJudge(judgingCtx, box, lookupTimeout)
	j.willWait, j.onVerdict = true, func(m inbox.Message, report *inspect.Report) {
		r.OnVerdict(m, report)
		delivering.notify()
		if m.Plaintext != nil && report.Summary.ContentType == catalog.DirectInit {
			restocking.notify()
		}
	}
	d := &deliverer{Receiver: r, reader: reader}
	judging.start(stop, func() error { return j.run(judgingCtx, judging) })
	delivering.start(stop, func() error { return d.run(ctx, delivering) })
	wanted := func(ctx context.Context) int {
		judging.awaitIdle(ctx)
		delivering.awaitIdle(ctx)
		return d.remaining()
	}

	// There is no need to connect if the inbox has all that is wanted.
	if r.Count == 0 || waiting < r.Count || wanted(ctx) > 0 && ctx.Err() == nil {
		defer restocking.begin(callerCtx)()
		if r.Source != nil {
			err = r.Source(ctx, a, e, judging.notify)
		} else {
			var local atomic.Bool
			err = a.listenThroughRotations(ctx, e, client.Listener{
				Limit: r.Count, Wanted: wanted, Connected: local.Store,
				Store: func(frames ...[]byte) error {
					defer judging.notify()
					return box.AddFrom(local.Load(), frames...)
				},
			}, restocking.notify)
		}
		// What is in the inbox does not need the server.
		if wanted(ctx) == 0 && r.Count > 0 && !errors.Is(err, inbox.ErrWrite) {
			err = nil
		}
		stop()
	}
	<-ctx.Done()

	lastCtx, cancel := context.WithTimeout(judgingCtx, stopTimeout)
	defer cancel()
	judging.awaitIdle(lastCtx)
	deliveryErr := delivering.wait(lastCtx)
	stopJudging()
	lastCtx, cancel = context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return cmp.Or(err, deliveryErr, judging.wait(lastCtx))
}

// run judges until ctx ends.
func (j *judge) run(ctx context.Context, w *worker) error {
	poll, recheck := time.NewTicker(pollInterval), time.NewTicker(recheckInterval)
	defer poll.Stop()
	defer recheck.Stop()
	round := uint(0)
	err := j.recheck(round)
	for err == nil {
		if err = j.judgeAll(ctx, inbox.New); err != nil {
			break
		}
		select {
		case l := <-j.lookups.late:
			err = j.finish(ctx, l)
		case <-recheck.C:
			round++
			err = j.recheck(round)
		case <-w.wake:
		case <-w.idle:
		case <-poll.C:
		case <-ctx.Done():
			return nil
		}
	}
	return err
}

// worker is a goroutine that does all the work there is, and then waits on wake and idle.
type worker struct {
	wake, idle chan struct{}
	done       chan struct{}
	err        error
}

func newWorker() *worker {
	return &worker{wake: make(chan struct{}, 1), idle: make(chan struct{}), done: make(chan struct{})}
}

func (w *worker) start(onEnd func(), run func() error) {
	go func() {
		w.err = run()
		onEnd()
		close(w.done)
	}()
}

func (w *worker) notify() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// awaitIdle returns when the worker has done the work that there is now. The first send starts a
// round of work, and the second is taken only after it.
func (w *worker) awaitIdle(ctx context.Context) {
	for range 2 {
		select {
		case w.idle <- struct{}{}:
		case <-w.done:
		case <-ctx.Done():
		}
	}
}

// wait returns the worker's error, or nil if it is still stuck when ctx ends.
func (w *worker) wait(ctx context.Context) error {
	select {
	case <-w.done:
	case <-ctx.Done():
	}
	select {
	case <-w.done:
		return w.err
	default:
		return nil
	}
}
