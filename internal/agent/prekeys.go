package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

const (
	// restockInterval is how often a listener looks at its prekeys while no init comes.
	restockInterval = 10 * time.Minute
	// restockGrace is how long a listener that has its messages waits for a publication to end.
	restockGrace = time.Second
)

// PublishPrekeys gives an endpoint the identity's bundle and one-time prekeys. Without force it does
// only what is due, and returns nil if that is nothing.
func (a *Agent) PublishPrekeys(ctx context.Context, e client.Endpoint, force bool) (*e2ee.Publication, error) {
	box, err := a.Inbox()
	if err != nil {
		return nil, err
	}
	p, err := e2ee.Restock(box, a.Identity(), e.WithSocket(false).String(), force, time.Now())
	if p == nil || err != nil {
		return nil, err
	}
	if _, err := a.callKeyService(ctx, e, catalog.Draft{Method: "direct.e2ee.publish_prekey_bundle", Body: p.Body}); err != nil {
		return nil, err
	}
	return p, p.Confirm(box, time.Now())
}

// restocker keeps a listener's prekeys published, beside its other work.
type restocker struct {
	*worker
	quiet    *Agent // it reports no retries, and makes none
	endpoint client.Endpoint
	report   func(error)
}

// newRestocker returns the restocker for the endpoint behind a socket. It has nothing to do if the
// identity cannot sign a bundle.
func (a *Agent) newRestocker(socket client.Endpoint) *restocker {
	r := &restocker{worker: newWorker(), endpoint: socket.WithSocket(false)}
	if own, err := a.PushEndpoint(); err == nil && own.String() == socket.String() {
		if home, err := a.Home(); err == nil {
			r.endpoint = home.WithSocket(false)
		}
	}
	_, key, err := a.Identity().AssertionKey()
	if err == nil && key.Public().Type() == keys.Ed25519 && len(a.Identity().AgreementKeys()) > 0 {
		r.quiet = &Agent{Client: a.Quiet(), Directory: a.Directory, home: a.home, identities: a.identities}
		r.quiet.inbox, _ = a.Inbox() // the listener has opened it
	}
	r.report = func(err error) {
		a.Noticef(r.endpoint, "could not publish prekeys, so others may be unable to start an encrypted conversation: %v", err)
	}
	return r
}

// begin starts restocking, and returns what ends it once the work in hand is done.
func (r *restocker) begin(ctx context.Context) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	r.start(cancel, func() error { return r.run(ctx) })
	return func() {
		defer time.AfterFunc(restockGrace, cancel).Stop()
		r.awaitIdle(ctx)
		cancel()
		<-r.done
	}
}

// run restocks until ctx ends. Only the first refusal is reported: an endpoint that is down is the socket's news.
func (r *restocker) run(ctx context.Context) error {
	retry, reported := time.Second, false
	for r.quiet != nil && ctx.Err() == nil {
		wait, err := restockInterval, r.restock(ctx)
		if refusal, ok := errors.AsType[*KeyServiceError](err); ok && !refusal.Result.Transient && !reported {
			r.report(err)
			reported = true
		}
		if err != nil {
			wait, retry = retry, min(2*retry, restockInterval)
		}
		r.await(ctx, wait)
	}
	return nil
}

// await waits for new work, and meanwhile tells whoever asks that there is none.
func (r *restocker) await(ctx context.Context, limit time.Duration) {
	for timeout := time.After(limit); len(r.wake) == 0; {
		select {
		case <-r.idle:
		case <-r.wake:
			return
		case <-timeout:
			return
		case <-ctx.Done():
			return
		}
	}
	<-r.wake
}

func (r *restocker) restock(ctx context.Context) error {
	r.quiet.reload()
	c, _, err := r.quiet.Capabilities(ctx, r.endpoint)
	if err == nil && slices.Contains(c.Profiles, catalog.DirectE2EE) {
		_, err = r.quiet.PublishPrekeys(ctx, r.endpoint, false)
	}
	return err
}
