package profile

import (
	"context"
	"slices"

	"github.com/anpctl/anpctl/keys"
)

// Current follows a hosted DID's verified hand-overs, and returns the active DID at their end, or "".
func (h *Host) Current(ctx context.Context, did string) string {
	for seen := []string{""}; !slices.Contains(seen, did); {
		document, err := h.Hosted(ctx, did)
		if err != nil || document.Check() != nil {
			break
		} else if !document.Deactivated {
			return did
		}
		seen, did = append(seen, did), document.VerifiedSuccessor()
	}
	return ""
}

// DIDsOf returns the hosted DIDs that have handed over to a DID, oldest first, and then that DID.
// What waits for any of them is its own.
func (h *Host) DIDsOf(ctx context.Context, did string) []string {
	dids := []string{did}
	for document, err := h.Hosted(ctx, did); err == nil; {
		earlier := document.Predecessor()
		if earlier == "" || slices.Contains(dids, earlier) {
			break
		}
		if document, err = h.Hosted(ctx, earlier); err != nil || document.VerifiedSuccessor() != dids[0] {
			break
		}
		dids = slices.Insert(dids, 0, earlier)
	}
	return dids
}

// Supersede adds to a refusal which DID has replaced that of a deactivated document.
func (h *Host) Supersede(ctx context.Context, refusal *Refusal, document *keys.Document) {
	refusal.Superseded, refusal.Successor = document.ID, document.Successor
	if current := h.Current(ctx, document.ID); current != "" {
		refusal.Successor = current
	}
}
