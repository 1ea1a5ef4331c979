package examine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/text/errkind"
	"github.com/anpctl/anpctl/keys"
)

// ErrTransition means that a chain of successors is bad: P1's anp.did_transition_invalid or, for
// a cycle or an endless chain, anp.did_transition_conflict.
var ErrTransition = errors.New("the chain of successors does not hold")

// Assurance is how strong the evidence for a step from a DID to its successor is.
type Assurance string

// The assurances. The specification's recovery_verified is not among them, as it takes a trusted
// copy of the document from before its deactivation.
const (
	Verified         Assurance = "verified"          // the old DID's own key signed the deactivation
	ProviderAsserted Assurance = "provider_asserted" // unsigned, but the host served a chain that ends at an active DID
	Unverified       Assurance = "unverified"        // only a hint
)

// Transition is a step from a deactivated DID to its direct successor.
type Transition struct {
	From      string    `json:"from"`
	To        string    `json:"to"`
	Assurance Assurance `json:"assurance"`
}

const maxTransitions = 8

// succession walks from a deactivated document to the active one that replaces it, and returns the
// steps. It returns none for an active document, and [keys.ErrDeactivated] where the chain just ends.
// With an error, the steps are those that were taken before it.
func succession(ctx context.Context, r keys.Resolver, document *keys.Document) ([]Transition, error) {
	var (
		steps    []Transition
		unsigned []int
		served   = true
	)
	for {
		if err := document.Check(); err != nil {
			return steps, errkind.Errorf(ErrTransition, "%s: %w", document.ID, err)
		}
		served = served && document.Source == document.DID().DocumentURL()
		if !document.Deactivated {
			break
		}
		if err := checkSuccessor(document, steps); err != nil {
			return steps, err
		}
		step := Transition{document.ID, document.Successor, Unverified}
		if signer, _ := document.Proof(); signer == nil {
			unsigned = append(unsigned, len(steps))
		} else if document.VerifiedSuccessor() != "" {
			step.Assurance = Verified
		}
		steps = append(steps, step)
		var err error
		if document, err = r.Resolve(ctx, step.To); err != nil {
			return steps, fmt.Errorf("could not fetch the successor's document: %w", err)
		}
	}
	for _, at := range unsigned {
		if served {
			steps[at].Assurance = ProviderAsserted
		}
	}
	return steps, nil
}

func checkSuccessor(document *keys.Document, steps []Transition) error {
	if document.Successor == "" {
		return errkind.Errorf(keys.ErrDeactivated, "%s is deactivated, and has no successor", document.ID)
	}
	next, err := keys.ParseDID(document.Successor)
	kind, _ := document.DID().Binding()
	switch own := document.DID().Subject(); {
	case err != nil:
		return errkind.Errorf(ErrTransition, "the successor %w", err)
	case kind != keys.Ed25519 && document.VerifiedSuccessor() == "":
		return errkind.Errorf(ErrTransition, "only an e1_ DID can have a successor, and %s is not one", document.ID)
	case next.Subject() != own:
		return errkind.Errorf(ErrTransition, "the successor %s is not an e1_ DID under %s", next, strings.TrimSuffix(own, ":e1_"))
	case document.Successor == document.ID,
		slices.ContainsFunc(steps, func(step Transition) bool { return step.From == document.Successor }):
		return errkind.Errorf(ErrTransition, "the successors run in a cycle, back to %s", next)
	case len(steps) == maxTransitions:
		return errkind.Errorf(ErrTransition, "the chain of successors is over the limit of %d", maxTransitions)
	}
	return nil
}
