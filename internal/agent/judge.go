package agent

import (
	"cmp"
	"context"
	"math/bits"
	"sync"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/keys"
)

const (
	// lookupTimeout is how long other messages wait for a signer's host. After that, only its own do.
	lookupTimeout = 200 * time.Millisecond
	// recheckInterval is when a held message is first judged again: the resolver has then forgotten its failure.
	recheckInterval = keys.FailureLifetime + time.Second
	maxRechecks     = 4096 // at a time
)

// judge gives the messages in an inbox their verdicts. It is for one goroutine.
type judge struct {
	self *keys.Identity
	// reload returns the identity as it is now: another process may store frames for its successor.
	reload  func() *keys.Identity
	inbox   *inbox.Inbox
	lookups *lookups
	// One verifier serves all batches, so that they share its budget for diagnosis.
	verifier *inspect.Verifier
	resolver struct{ keys.Resolver }

	timeout time.Duration
	// willWait says that late look-ups will be waited for, so a slow host is no reason to hold a message back.
	willWait bool
	// onVerdict is told of each new verdict, once it is on disk.
	onVerdict func(inbox.Message, *inspect.Report)
}

func (a *Agent) newJudge(ctx context.Context, box *inbox.Inbox, timeout time.Duration) *judge {
	j := &judge{self: a.Identity(), reload: a.reload, inbox: box, lookups: newLookups(ctx, a.Resolver()), timeout: timeout}
	j.verifier = inspect.NewVerifier(inspect.Options{Resolver: &j.resolver})
	return j
}

// JudgeStored judges what was stored by a process that did not get to that, such as a listener that
// was killed. With recheck, it also looks up the signers of what is held back.
func (a *Agent) JudgeStored(ctx context.Context, recheck bool) error {
	box, err := a.Inbox()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	const timeout = 2 * time.Second
	j := a.newJudge(ctx, box, timeout)
	if recheck {
		if err := j.recheck(0); err != nil {
			return err
		}
	}
	for expired := time.After(timeout); j.lookups.count() > 0 && expired != nil; {
		select {
		case l := <-j.lookups.late:
			if err := j.finish(ctx, l); err != nil {
				return err
			}
		case <-expired:
			expired = nil
		}
	}
	if err := j.judgeAll(ctx, inbox.Waiting); err != nil {
		return err
	}
	if err := j.retryOverdue(); err != nil {
		return err
	}
	return j.judgeAll(ctx, inbox.New)
}

// judgeAll returns when no message is in the state any more.
func (j *judge) judgeAll(ctx context.Context, state inbox.State) error {
	for ctx.Err() == nil {
		batch, err := j.inbox.Oldest(state)
		if err != nil || len(batch) == 0 {
			return err
		}
		resolver := j.lookups.forBatch(j.timeout, nil)
		reports := j.verify(ctx, resolver, batch)
		// A signer's earlier messages go first, if its document now lets them.
		for _, l := range resolver.results {
			if l.err == nil {
				if err := j.judgeAgain(ctx, l); err != nil {
					return err
				}
			}
		}
		if err := j.record(ctx, batch, reports, resolver); err != nil {
			return err
		}
	}
	return nil
}

// finish takes the result of a late look-up.
func (j *judge) finish(ctx context.Context, l *lookup) error {
	j.lookups.end(l)
	return j.judgeAgain(ctx, l)
}

// judgeAgain judges the messages that waited for a look-up, or were held back under another result.
func (j *judge) judgeAgain(ctx context.Context, l *lookup) error {
	for after := int64(0); ctx.Err() == nil; {
		found, err := j.inbox.JudgedWithout(l.did, l.fingerprint(), after)
		if err != nil || len(found) == 0 {
			return err
		}
		var batch []inbox.Message
		for _, m := range found {
			if after = m.ID; l.err == nil || m.State == inbox.Waiting { // a failure says nothing new about a held one
				batch = append(batch, m)
			}
		}
		resolver := j.lookups.forBatch(j.timeout, l)
		if err := j.record(ctx, batch, j.verify(ctx, resolver, batch), resolver); err != nil {
			return err
		}
	}
	return nil
}

func (j *judge) verify(ctx context.Context, resolver *batchResolver, batch []inbox.Message) []inspect.Report {
	inputs := make([]inspect.Input, len(batch))
	for i, m := range batch {
		inputs[i] = inspect.Input{Message: m.Frame, At: m.Stored}
	}
	j.self, j.resolver.Resolver = j.reload(), resolver
	const perWorker = 64 // larger batches of signatures are hardly faster
	reports := make([]inspect.Report, len(inputs))
	var workers sync.WaitGroup
	for start := 0; start < len(inputs); start += perWorker {
		workers.Go(func() {
			copy(reports[start:], j.verifier.VerifyBatch(ctx, inputs[start:min(start+perWorker, len(inputs))]))
		})
	}
	workers.Wait()
	for i, m := range batch {
		j.verifyAsAccepted(ctx, resolver, m, &reports[i])
	}
	j.prepareEncrypted(ctx, resolver, batch, reports)
	return reports
}

func (j *judge) record(ctx context.Context, batch []inbox.Message, reports []inspect.Report, r *batchResolver) error {
	if ctx.Err() != nil || len(batch) == 0 {
		return nil // a check that was cut short says nothing about a message
	}
	var news []int
	err := j.inbox.Update(func(tx *inbox.Tx) error {
		for i := range batch {
			m, before := &batch[i], batch[i].Reason
			recorded, err := j.judgeOne(tx, m, &reports[i], r)
			if err == nil && recorded {
				err = j.place(tx, m, &reports[i])
			}
			if err != nil {
				return err
			} else if recorded && m.State != inbox.Waiting && (m.Reason != before || m.Reason == "") {
				news = append(news, i)
			}
		}
		return nil
	})
	if err == nil && j.onVerdict != nil {
		for _, i := range news {
			j.onVerdict(batch[i], &reports[i])
		}
	}
	return err
}

// recheck looks up the signers of held messages again. Round 0 takes all of them. After that, every
// second round reaches back twice as far, so a message is tried less often as it ages, and at least
// every 64 rounds for a week.
func (j *judge) recheck(round uint) error {
	var since time.Time
	if doublings := bits.TrailingZeros(round); doublings < 6 {
		since = time.Now().Add(-time.Minute << doublings)
	} else if round > 0 {
		since = time.Now().AddDate(0, 0, -7)
	}
	signers, err := j.inbox.Signers(since)
	for _, did := range signers {
		if j.lookups.count() < maxRechecks {
			j.lookups.resolver.Invalidate(did)
			l, _ := j.lookups.start(did)
			j.lookups.postpone(l)
		}
	}
	return cmp.Or(err, j.retryOverdue())
}
