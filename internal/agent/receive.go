package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// Delivery is a frame with its judgement.
type Delivery struct {
	Frame  []byte
	Report inspect.Report
	// Reason is "" for a verified push to this identity that has not come before, and otherwise says
	// why the frame is not that. It is safe to show.
	Reason string
}

// Receive is Listen for the client's identity, with each frame judged. deliver is called for one
// frame at a time, and its result counts as that of Listen's take.
//
// A push whose signer's document cannot be had just now is neither trusted nor lost. It is kept in
// the home, if hold is set, and delivered again once it can be judged, in this run or a later one.
func (a *Agent) Receive(ctx context.Context, e client.Endpoint, hold bool, deliver func(Delivery) error) error {
	if a.Identity() == nil {
		return keys.ErrNoIdentity
	}
	ctx, stop := context.WithCancel(ctx)
	r := &receiver{
		Agent: a, deliver: deliver, stop: stop, verifier: inspect.NewVerifier(inspect.Options{Resolver: a.Resolver()}),
		seen: map[messageKey]struct{}{},
	}
	var rechecks sync.WaitGroup
	if hold {
		r.held = &heldMessages{folder: a.home.Held(a.Identity().DID), added: make(chan struct{}, 1)}
		rechecks.Go(func() { r.recheck(ctx) })
	}
	err := a.Listen(ctx, e, func(frame []byte) error { return r.take(ctx, frame) })
	stop()
	rechecks.Wait()
	if errors.Is(r.failure, client.ErrEnough) {
		return nil
	}
	return cmp.Or(r.failure, err)
}

type messageKey [16]byte

type receiver struct {
	*Agent
	verifier *inspect.Verifier
	held     *heldMessages
	stop     context.CancelFunc

	mu      sync.Mutex
	deliver func(Delivery) error
	failure error // the first error of deliver, after which it is not called again
	seen    map[messageKey]struct{}
}

func (r *receiver) take(ctx context.Context, frame []byte) error {
	report := r.verifier.Verify(ctx, frame)
	if err := ctx.Err(); err != nil {
		return err // a look-up that was cut short says nothing about the message
	}
	d := Delivery{frame, report, r.reason(&report)}
	if r.held != nil && r.isWorthHolding(&report) {
		switch err := r.held.add(frame); {
		case errors.Is(err, errHeldFull):
			d.Reason += "; " + err.Error()
		case err != nil:
			return fmt.Errorf("cannot keep a message until its signer can be checked, so it was not confirmed: %w", err)
		default:
			d.Reason += "; it is kept, and will be printed if it verifies later"
		}
	}
	return r.handOver(d)
}

func (r *receiver) isWorthHolding(report *inspect.Report) bool {
	return report.Unreachable() && r.isMine(report.Summary) && hasOriginProof(report)
}

func (r *receiver) isMine(s inspect.Summary) bool {
	return catalog.IsPush(s.Method) && s.TargetKind == catalog.Agent && s.Target == r.Identity().DID
}

func hasOriginProof(report *inspect.Report) bool {
	return len(report.Proofs) > 0 && report.Proofs[0].Kind == inspect.OriginProof
}

func (r *receiver) reason(report *inspect.Report) string {
	s := report.Summary
	switch {
	case s.Kind == inspect.Unreadable:
		return "it is not a JSON object that can be read"
	case !catalog.IsPush(s.Method):
		return safetext.Clip(cmp.Or(s.Method, "it"), 80) + " is not one of ANP's pushes"
	case s.Target != "" && !r.isMine(s):
		return "it is addressed to " + safetext.Clip(s.Target, 300) + ", not to this identity"
	case report.Unreachable():
		return "it is unproven, as the signer's document cannot be had"
	case report.Verdict == inspect.Invalid:
		return "it is invalid"
	case report.Verdict == inspect.Unconfirmed:
		return "it is unconfirmed: the signature holds, but not for all that the push carries"
	case !hasOriginProof(report):
		return "it is unproven: it has no origin proof, so nothing vouches for its content"
	case !report.OK || !r.isMine(s):
		return "it cannot be shown to be a genuine message to this identity"
	}
	return ""
}

// handOver weeds out repeats. Only a verified message is remembered, so that a forgery cannot shut
// out the real one.
func (r *receiver) handOver(d Delivery) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure != nil {
		return context.Canceled
	}
	if d.Reason == "" {
		key := keyOf(d)
		if _, repeated := r.seen[key]; repeated {
			d.Reason = "it repeats the message " + safetext.Quote(d.Report.Summary.MessageID)
		}
		r.seen[key] = struct{}{}
	}
	r.failure = r.deliver(d)
	return r.failure
}

// keyOf identifies a message by signed members alone (P3 §8.2, P4 §10.3), or else by its digest.
func keyOf(d Delivery) messageKey {
	s := d.Report.Summary
	if s.MessageID == "" {
		return messageKey(d.Report.Proofs[0].Digest[:])
	}
	group := ""
	if s.Method != "direct.incoming" {
		push, _ := wire.ParseEnvelope(d.Frame) // it has verified
		group = push.Body.Get("group_did").Text()
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%q", s.Sender, group, s.MessageID))
	return messageKey(sum[:])
}

// recheck judges the held messages at the start, and then at growing intervals.
func (r *receiver) recheck(ctx context.Context) {
	for wait := keys.FailureLifetime; ; wait = min(2*wait, 5*time.Minute) {
		for message := range r.held.all() {
			if err := r.release(ctx, message); err != nil {
				r.stop()
				return
			}
		}
		select {
		case <-time.After(wait):
		case <-r.held.added:
			wait = keys.FailureLifetime
			select {
			case <-time.After(wait): // until the resolver has forgotten its failure
			case <-ctx.Done():
			}
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return
		}
	}
}

func (r *receiver) release(ctx context.Context, message heldMessage) error {
	report := r.verifier.Verify(ctx, message.frame)
	if err := ctx.Err(); err != nil {
		return err
	}
	d := Delivery{message.frame, report, r.reason(&report)}
	if report.Unreachable() {
		if time.Since(message.since) < heldLifetime {
			return nil
		}
		d.Reason += "; after a week of trying, it is kept no longer"
	}
	err := r.handOver(d)
	if err == nil || errors.Is(err, client.ErrEnough) {
		message.remove()
	}
	return err
}
