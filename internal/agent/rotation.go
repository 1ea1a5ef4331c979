package agent

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/keys"
)

// reload returns the identity, having taken up any change that another process has stored since.
func (a *Agent) reload() *keys.Identity {
	a.reloading.Lock()
	defer a.reloading.Unlock()
	self := a.Identity()
	if a.identities == nil {
		return self
	}
	stored, err := a.identities.ByDID(self.DID)
	if err != nil || stored.Name != self.Name || string(stored.Document.Raw) == string(self.Document.Raw) {
		return self
	}
	a.SetIdentity(stored)
	return stored
}

// keyChanged reports whether a socket that was opened as self no longer stands for the identity.
func (a *Agent) keyChanged(self *keys.Identity) bool {
	now := a.reload()
	return now.KeyID != self.KeyID || now.Document.Deactivated != self.Document.Deactivated
}

// listenThroughRotations is [client.Client.Listen], with a new socket each time that the identity's key is
// replaced. It calls rotated each time.
func (a *Agent) listenThroughRotations(ctx context.Context, e client.Endpoint, l client.Listener, rotated func()) error {
	var awaitingServer atomic.Bool // it has not accepted the new key yet
	connected := l.Connected
	l.Connected = func(local bool) {
		awaitingServer.Store(false)
		connected(local)
	}
	for pause := time.Second; ; {
		self := a.Identity()
		err := a.listenAs(ctx, self, e, l)
		switch {
		case ctx.Err() != nil, errors.Is(err, inbox.ErrWrite):
			return err
		case a.keyChanged(self):
			if self = a.Identity(); !self.Document.Deactivated {
				a.Noticef(e, "the key of %s was replaced; listening as %s", self.Name, self.DID)
			}
			awaitingServer.Store(!self.Document.Deactivated)
			rotated()
		case !awaitingServer.Load():
			return err
		default: // the new document may not be online yet
			a.Noticef(e, "could not connect with the new key; trying again in %v: %v", pause, client.ProblemOf(err))
			select {
			case <-time.After(pause):
				pause = min(2*pause, time.Minute)
			case <-ctx.Done():
				return nil
			}
		}
	}
}

// listenAs also ends when the key changes, since a server need not close the old DID's socket.
func (a *Agent) listenAs(ctx context.Context, self *keys.Identity, e client.Endpoint, l client.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for ticks := time.Tick(pollInterval); ctx.Err() == nil; <-ticks {
			if a.keyChanged(self) {
				cancel()
			}
		}
	}()
	return a.Listen(ctx, e, l)
}

// verifyAsAccepted judges a message again if its signer has replaced its key since, against the document
// as it was. The proof's date alone shows nothing, because whoever has the old key can choose it. But the
// local endpoint accepts a message only while its key is current.
func (j *judge) verifyAsAccepted(ctx context.Context, r *batchResolver, m inbox.Message, report *inspect.Report) {
	if !m.Local || report.OK || !hasOriginProof(report) {
		return
	}
	proof := report.Proofs[0]
	then := asOf{r, proof.Signer, proof.Created}
	if now, err := r.Resolve(ctx, proof.Signer); err == nil && now.AsOf(proof.Created) != now {
		j.resolver.Resolver = then
		*report = j.verifier.VerifyAt(ctx, m.Frame, m.Stored)
	}
}

// asOf resolves one DID to its document as it was at some time.
type asOf struct {
	keys.Resolver
	did string
	at  time.Time
}

func (r asOf) Resolve(ctx context.Context, did string) (*keys.Document, error) {
	document, err := r.Resolver.Resolve(ctx, did)
	if err == nil && did == r.did {
		document = document.AsOf(r.at)
	}
	return document, err
}

// maxHandOvers bounds the look-ups that a peer's host can cause.
const maxHandOvers = 16

// currentDID follows the hand-overs that a DID's own keys have signed, as far as they can be resolved.
func (a *Agent) currentDID(ctx context.Context, did string) string {
	for range maxHandOvers {
		document, err := a.Resolver().Resolve(ctx, did)
		if err != nil || document.VerifiedSuccessor() == "" {
			break
		}
		did = document.Successor
	}
	return did
}

// EarlierDIDs returns the DIDs that a local identity had before its current one.
func (d *Directory) EarlierDIDs(did string) []string {
	if d.store != nil {
		if identity, err := d.store.ByDID(did); err == nil && identity.DID == did {
			return identity.DIDs()[:len(identity.Earlier)]
		}
	}
	return nil
}
