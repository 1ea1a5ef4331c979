// Package direct is the local endpoint's profile for direct messages (P3).
package direct

import (
	"context"
	"errors"

	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// Base is the profile's part of the method table.
var Base = profile.Profile{Name: catalog.DirectBase, Security: catalog.TransportProtected, Methods: []profile.Method{{
	Name: "direct.send", Once: true, Handle: send,
	ContentTypes: []string{catalog.TextPlain, catalog.JSON, catalog.Manifest, "application/octet-stream"},
}}}

const targetPointer = "/params/meta/target/did"

func send(ctx context.Context, c *profile.Call) ([]byte, error) {
	m, push := &c.Report.Summary, incoming(&c.Envelope)
	// All of the result but its time is in every equivalent request, so none is stored.
	_, err := c.Once(checkRecipient(ctx, c), func(tx *store.Tx) ([]byte, error) {
		return nil, tx.Deliver(push, m.Target)
	})
	if errors.Is(err, store.ErrMailboxFull) {
		return nil, profile.Refuse(profile.CodeUnreachable, "mailbox", targetPointer, "P3 §11",
			"send it again once the recipient has listened", "the recipient's mailbox is full")
	} else if err != nil {
		return nil, err
	}
	return wire.NewObject(
		wire.Set("accepted", []byte("true")), wire.SetText("message_id", m.MessageID),
		wire.SetText("operation_id", m.OperationID), wire.SetText("target_did", m.Target),
		wire.SetText("accepted_at", c.Stored.AcceptedAt.UTC().Format("2006-01-02T15:04:05.000Z")),
		wire.Set("conversation_id", c.Envelope.Body.Get("conversation_id").Raw())), nil
}

func checkRecipient(ctx context.Context, c *profile.Call) error {
	did := c.Report.Summary.Target
	document, err := c.Hosted(ctx, did)
	switch {
	case errors.Is(err, keys.ErrNotFound):
		return profile.Refuse(profile.CodeTargetNotFound, "recipient", targetPointer, "P3 §7.1.4",
			`address an identity that "anpctl keys list" shows, or start the endpoint with --did-doc FILE`,
			"this endpoint has no mailbox for %s", safetext.Quote(did))
	case err != nil || !document.Deactivated:
		return err
	case document.Successor != "":
		refusal := profile.Refuse(profile.CodeSuperseded, "recipient", targetPointer, "P3 §5.5",
			"check the succession, then address the successor and sign again", "the recipient's DID has a successor")
		refusal.Successor = document.Successor
		return refusal
	}
	return profile.Refuse(profile.CodeTargetNotFound, "recipient", targetPointer, "P3 §7.1.4", "",
		"the recipient's DID is deactivated")
}

// incoming makes the push. It keeps the bytes of the sender's proof, and of everything that it covers.
func incoming(e *wire.Envelope) []byte {
	params := wire.NewObject(wire.Set("meta", e.Meta.Raw()), wire.Set("auth", e.Auth.Raw()), wire.Set("body", e.Body.Raw()))
	return wire.NewRequest(nil, "direct.incoming", params)
}
