package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/anpctl/anpctl/internal/text/errkind"
	"github.com/anpctl/anpctl/internal/text/safetext"
)

// Resolver finds the document of a DID. One that wraps another passes both methods on.
type Resolver interface {
	// Resolve returns a document whose id is that DID; the caller must still call [Document.Check].
	// [ErrNotFound] means that there is no such DID, and [ErrBadDocument] that its host served something
	// else. Any other error means that it could not be fetched, and is [ErrTemporary] if a retry may help.
	Resolve(ctx context.Context, did string) (*Document, error)
	// Invalidate says that a document seems out of date, as when a signature fails because the key
	// was replaced (P2 §9.5). It reports whether the next Resolve may give another.
	Invalidate(did string) bool
}

var (
	// ErrNotFound means that a DID has no document, or that a handle has no DID.
	ErrNotFound = errors.New("not found")
	// ErrBadDocument means that what a DID's host serves is not a valid document of that DID.
	ErrBadDocument = errors.New("not the document of this DID")
	// ErrTemporary means that a look-up failed, and may succeed if it is retried.
	ErrTemporary = errors.New("temporary failure")
	// ErrDeactivated means that a DID, or one of its keys, can authenticate nothing new.
	ErrDeactivated = errors.New("the DID is deactivated")
	// ErrSuperseded is the [ErrDeactivated] of a DID that names a successor.
	ErrSuperseded = errkind.Errorf(ErrDeactivated, "the DID has a successor")
)

// deactivation is the error for a deactivated document. It names the successor, which is never followed silently.
func (d *Document) deactivation() error {
	if d.Successor == "" {
		return errkind.Errorf(ErrDeactivated, "%s is deactivated", d.ID)
	}
	return errkind.Errorf(ErrSuperseded, "%s is deactivated, and names %s as its successor",
		d.ID, safetext.Clip(d.Successor, maxDID))
}

// ActiveDocument returns the document of a DID, resolved, checked and not deactivated.
func ActiveDocument(ctx context.Context, r Resolver, did string) (*Document, error) {
	document, err := r.Resolve(ctx, did)
	if err != nil {
		return nil, err
	}
	if err := document.checkActive(time.Now()); err != nil {
		return nil, err
	}
	return document, nil
}

func (d *Document) checkActive(at time.Time) error {
	if d.Deactivated {
		return d.deactivation()
	}
	if err := cmp.Or(d.Check(), d.CheckBindingDates(at)); err != nil {
		return fmt.Errorf("%s: %w", d.ID, err)
	}
	return nil
}

// AuthenticationKey returns the key with a full id, such as did:wba:example.com#key-1, if the
// [ActiveDocument] of that DID lets it authenticate now, as [Document.CheckKey] decides.
func AuthenticationKey(ctx context.Context, r Resolver, keyID string) (*PublicKey, error) {
	did, _ := SplitKeyID(keyID)
	document, err := ActiveDocument(ctx, r, did)
	if err != nil {
		return nil, err
	}
	method := document.Method(keyID)
	if method == nil {
		return nil, fmt.Errorf("the document has no key %s", safetext.Quote(keyID))
	}
	if err := document.CheckKey(method, authentication, time.Now()); err != nil {
		return nil, err
	}
	return method.Key, nil
}
