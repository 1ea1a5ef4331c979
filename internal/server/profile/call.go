package profile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// maxProofAge overrides a distant expires, because a nonce is kept for as long as its proof is valid.
const maxProofAge = 24 * time.Hour

// Host is the endpoint, as a handler sees it.
type Host struct {
	Store *store.Store
	// Service is the document of the endpoint's own DID.
	Service *keys.Document
	// Hosted returns the document of a DID that has a mailbox here, or keys.ErrNotFound.
	Hosted func(ctx context.Context, did string) (*keys.Document, error)
	Now    func() time.Time
	// OnMessage is called in the transaction that accepts a message, and may refuse it.
	OnMessage func(*Call, *store.Tx) error
}

// CheckRecipient refuses a DID that cannot be sent to: it has no mailbox here, or is deactivated.
// The pointer is where the request names it.
func (h *Host) CheckRecipient(ctx context.Context, did, pointer string) error {
	document, err := h.Hosted(ctx, did)
	switch {
	case errors.Is(err, keys.ErrNotFound):
		return Refuse(CodeTargetNotFound, "recipient", pointer, "P3 §7.1.4",
			`address an identity that "anpctl keys list" shows, or start the endpoint with --did-doc FILE`,
			"this endpoint has no mailbox for %s", safetext.Quote(did))
	case err != nil || !document.Deactivated:
		return err
	case document.Successor != "":
		refusal := Refuse(CodeSuperseded, "recipient", pointer, "P3 §5.5",
			`check the succession with "anpctl resolve DID", then address the successor and sign again`,
			"the recipient's DID has a successor; verify details.current_did, then send to that")
		h.Supersede(ctx, refusal, document)
		return refusal
	}
	return Refuse(CodeTargetNotFound, "recipient", pointer, "P3 §7.1.4", "", "the recipient's DID is deactivated")
}

// Call is one request.
type Call struct {
	*Host
	// Caller is the DID that authenticated the hop, or "". The sender is the one whose origin proof is in Report.
	Caller   string
	Report   *inspect.Report
	Envelope wire.Envelope
	// RetryOnly, if set, is what [Call.Once] refuses the call with unless it is a retry.
	RetryOnly error
	// Stored is set by [Call.Once].
	Stored *store.Outcome
}

// CheckCaller refuses a call unless its hop is authenticated as its sender.
func (c *Call) CheckCaller() error {
	switch {
	case c.Caller == "":
		refusal := Refuse(CodeUnauthorized, "caller", "", "P1 A.8", "sign the HTTP request, or the socket's upgrade",
			"this method has no origin proof, so it needs an authenticated caller")
		refusal.NeedsCaller = true
		return refusal
	case c.Caller != c.Report.Summary.Sender:
		return Refuse(CodeForbidden, "caller", "/params/meta/sender_did", "P1 A.8", "call as the sender",
			"the hop is authenticated as %s, which is not the sender", safetext.Quote(c.Caller))
	}
	return nil
}

// originProof returns nil for a call that has none.
func (c *Call) originProof() *inspect.Proof {
	if proofs := c.Report.Proofs; len(proofs) > 0 && proofs[0].Kind == inspect.OriginProof {
		return &proofs[0]
	}
	return nil
}

// Once carries out a call as [store.Store.Once] does, and returns the first result. The call needs an
// origin proof, or else its sender as its caller. A precondition that failed refuses the call, unless
// it is a retry of one that was accepted.
func (c *Call) Once(precondition error, do func(*store.Tx) (result []byte, err error)) ([]byte, error) {
	operation, err := c.operation()
	if err != nil {
		return nil, err
	}
	var outcome store.Outcome
	if precondition = cmp.Or(c.RetryOnly, c.checkTime(), precondition); precondition == nil {
		outcome, err = c.Store.Once(operation, func(tx *store.Tx) ([]byte, error) {
			result, err := do(tx)
			if method := catalog.Default(operation.Method); err == nil && method != nil && method.HasMessage {
				err = c.OnMessage(c, tx)
			}
			return result, err
		})
	} else {
		outcome, err = c.Store.Recall(operation)
	}
	switch {
	case err != nil:
		return nil, err
	case outcome.Status == store.OperationConflict:
		return nil, conflict("operation_id", operation.ID)
	case outcome.Status != store.Retry && precondition != nil:
		return nil, precondition
	case outcome.Status == store.MessageConflict:
		return nil, conflict("message_id", operation.MessageID)
	case outcome.Status == store.Replayed:
		c.Report.MarkReplayed()
		return nil, &Refusal{Finding: c.Report.FirstError()}
	}
	c.Stored = &outcome
	return outcome.Result, nil
}

// operation identifies the call. Two requests mean the same if their body, message id and content
// type agree, whatever their id, proof and created_at say.
func (c *Call) operation() (store.Operation, error) {
	m, proof := &c.Report.Summary, c.originProof()
	content, err := wire.CanonicalPart(wire.NewObject(wire.Set("body", c.Envelope.Body.Raw()),
		wire.SetText("content_type", m.ContentType), wire.SetText("message_id", m.MessageID)))
	operation := store.Operation{
		Method: m.Method, Sender: m.Sender, Target: m.Target, ID: m.OperationID, MessageID: m.MessageID,
		Content: sha256.Sum256(content),
	}
	if proof == nil {
		return operation, cmp.Or(c.CheckCaller(), err)
	} else if !proof.Authentic {
		return operation, errors.New("a call that changes state has no authentic proof")
	}
	expires := proof.Created.Add(min(proof.Expires.Sub(proof.Created), maxProofAge))
	// A proof without a nonce is identified by what it covers.
	operation.Nonce = NonceOf(proof.KeyID, cmp.Or(proof.Nonce, string(proof.Digest[:])), expires)
	return operation, err
}

// NonceOf returns a signature's nonce, to be kept until no check can still pass that signature.
func NonceOf(keyID, value string, expires time.Time) store.Nonce {
	return store.Nonce{KeyID: keyID, Value: value, Until: expires.Add(2 * sign.ClockSkew)}
}

func (c *Call) checkTime() error {
	if finding := c.Report.FirstError(); finding != nil { // no other error gets this far
		return &Refusal{Finding: finding}
	}
	if proof := c.originProof(); proof != nil && c.Now().Sub(proof.Created) > maxProofAge {
		return Refuse(InvalidProofCode(&c.Report.Summary), "proof-age", "/params/auth/origin_proof/signatureInput",
			"P1 A.6", "sign the request again", "the proof was made over 24 hours ago, and this endpoint accepts none that old")
	}
	return nil
}

func conflict(member, id string) error {
	return Refuse(CodeIdempotencyConflict, "idempotency", "/params/meta/"+member, "P1 §9.1",
		"give a new message a new "+member+"; a retry keeps body, message_id and content_type",
		"the %s %s was already used for a different message", member, safetext.Quote(id))
}
