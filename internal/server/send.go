package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/safetext"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// maxProofAge overrules a distant expires, because a nonce is kept for as long as its proof holds.
const maxProofAge = 24 * time.Hour

// send carries out a well-formed direct.send, in the order that makes retries safe: signature,
// idempotency, the proof's time and nonce, the recipient, the mailbox.
func (s *Server) send(ctx context.Context, report *inspect.Report, message []byte) *reply {
	if len(report.Proofs) == 0 || !report.Proofs[0].Authentic {
		return unavailable(report, errors.New("a send without a fault has no authentic proof"))
	}
	proof := &report.Proofs[0]
	envelope, err := wire.ParseEnvelope(message)
	if err != nil {
		return unavailable(report, err)
	}
	send, err := describe(&report.Summary, proof, &envelope)
	if err != nil {
		return unavailable(report, err)
	}

	obstacle := s.checkTime(report, proof)
	if obstacle == nil {
		obstacle = s.checkRecipient(ctx, report)
	}
	var outcome store.Outcome
	if obstacle == nil {
		outcome, err = s.store.Once(send, func(tx *store.Tx) ([]byte, error) { return nil, tx.Deliver(push(&envelope), send.Target) })
	} else if outcome, err = s.store.Recall(send); err == nil && outcome.Status != store.Retry && outcome.Status != store.OperationConflict {
		return obstacle
	}
	if errors.Is(err, store.ErrMailboxFull) {
		return refuse(report, problem(codeUnreachable, "mailbox", "/params/meta/target/did", "P3 §11",
			"send it again once the recipient has listened", "the recipient's mailbox is full"))
	} else if err != nil {
		return unavailable(report, fmt.Errorf("the store failed: %w", err))
	}
	return conclude(report, outcome, &envelope)
}

// describe tells the store what identifies a send. Two requests mean the same if their body,
// message id and content type agree, whatever their id, proof and created_at say.
func describe(m *inspect.Summary, proof *inspect.Proof, e *wire.Envelope) (store.Operation, error) {
	content, err := wire.Canonical(wire.NewObject(
		wire.Set("body", e.Body.Raw()), wire.SetText("content_type", m.ContentType), wire.SetText("message_id", m.MessageID)))
	until := proof.Created.Add(min(proof.Expires.Sub(proof.Created), maxProofAge))
	return store.Operation{
		Method: m.Method, Sender: m.Sender, Target: m.Target, ID: m.OperationID, MessageID: m.MessageID,
		Content: sha256.Sum256(content),
		// A proof without a nonce is told from others by what it covers.
		Nonce: store.Nonce{KeyID: proof.KeyID, Value: cmp.Or(proof.Nonce, string(proof.Digest[:])), Until: afterSkew(until)},
	}, err
}

// afterSkew returns a moment when no check can still pass a signature that lapses at the given one.
func afterSkew(lapse time.Time) time.Time { return lapse.Add(2 * sign.ClockSkew) }

func (s *Server) checkTime(report *inspect.Report, proof *inspect.Proof) *reply {
	if untimely := report.FirstError(); untimely != nil {
		return refuse(report, untimely)
	}
	if s.config.Now().Sub(proof.Created) > maxProofAge {
		return refuse(report, problem(codeInvalidProof, "proof-age", "/params/auth/origin_proof/signatureInput", "P1 A.6", "sign the request again",
			"the proof was made over 24 hours ago, and this endpoint honours none for longer"))
	}
	return nil
}

func (s *Server) checkRecipient(ctx context.Context, report *inspect.Report) *reply {
	const pointer = "/params/meta/target/did"
	did := report.Summary.Target
	document, err := s.directory.hosted(ctx, did)
	switch {
	case errors.Is(err, keys.ErrNotFound):
		return refuse(report, problem(codeTargetNotFound, "recipient", pointer, "P3 §7.1.4",
			`address an identity that "anpctl keys list" shows, or start the endpoint with --did-doc FILE`,
			"this endpoint has no mailbox for %s", safetext.Quote(did)))
	case err != nil:
		return unavailable(report, err)
	case document.Deactivated && document.Successor != "":
		r := refuse(report, problem(codeSuperseded, "recipient", pointer, "P3 §5.5",
			"check the succession, then address the successor and sign again", "the recipient's DID has a successor"))
		r.successor = document.Successor
		return r
	case document.Deactivated:
		return refuse(report, problem(codeTargetNotFound, "recipient", pointer, "P3 §7.1.4", "", "the recipient's DID is deactivated"))
	}
	return nil
}

// push keeps the bytes of everything that the sender's proof covers, and of the proof.
func push(e *wire.Envelope) []byte {
	params := wire.NewObject(wire.Set("meta", e.Meta.Raw()), wire.Set("auth", e.Auth.Raw()), wire.Set("body", e.Body.Raw()))
	return wire.NewObject(wire.SetText("jsonrpc", "2.0"), wire.SetText("method", methodIncoming), wire.Set("params", params))
}

func conclude(report *inspect.Report, outcome store.Outcome, e *wire.Envelope) *reply {
	m := &report.Summary
	conflict := func(member, id string) *reply {
		return refuse(report, problem(codeIdempotencyConflict, "idempotency", "/params/meta/"+member, "P1 §9.1",
			"give a new message a new "+member+"; a retry keeps body, message_id and content_type",
			"the %s %s was already used for a different message", member, safetext.Quote(id)))
	}
	switch outcome.Status {
	case store.OperationConflict:
		return conflict("operation_id", m.OperationID)
	case store.MessageConflict:
		return conflict("message_id", m.MessageID)
	case store.Replayed:
		report.MarkReplayed()
		return refuse(report, report.FirstError())
	}
	// All but the time is the same in every equivalent request, so only that is stored.
	result := wire.NewObject(
		wire.Set("accepted", []byte("true")), wire.SetText("message_id", m.MessageID), wire.SetText("operation_id", m.OperationID),
		wire.SetText("target_did", m.Target), wire.SetText("accepted_at", outcome.AcceptedAt.UTC().Format("2006-01-02T15:04:05.000Z")),
		wire.Set("conversation_id", e.Body.Get("conversation_id").Raw()))
	if outcome.Status == store.New {
		return succeed(report, Accepted, result)
	}
	report.Findings = nil // the age of a retry's proof is no fault
	return succeed(report, Repeated, result)
}
