// Package direct is the local endpoint's profile for direct messages (P3).
package direct

import (
	"context"
	"errors"

	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Base is the profile's part of the method table.
var Base = profile.Profile{Name: catalog.DirectBase, Security: catalog.TransportProtected, Methods: []profile.Method{{
	Name: "direct.send", Once: true, Handle: send, ContentTypes: profile.MessageTypes,
}}}

const targetPointer = "/params/meta/target/did"

func send(ctx context.Context, c *profile.Call) ([]byte, error) {
	return Deliver(ctx, c, func(*store.Tx) error { return nil })
}

// Deliver carries out a direct.send under any profile. accept runs in its transaction, and may refuse it.
func Deliver(ctx context.Context, c *profile.Call, accept func(*store.Tx) error) ([]byte, error) {
	m, push := &c.Report.Summary, incoming(&c.Envelope)
	// All of the result but its time is in every equivalent request, so none is stored.
	_, err := c.Once(c.CheckRecipient(ctx, m.Target, targetPointer), func(tx *store.Tx) ([]byte, error) {
		if err := accept(tx); err != nil {
			return nil, err
		}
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

// incoming makes the push. It keeps the bytes of the sender's proof, and of everything that it covers.
func incoming(e *wire.Envelope) []byte {
	params := wire.NewObject(wire.Set("meta", e.Meta.Raw()), wire.Set("auth", e.Auth.Raw()), wire.Set("body", e.Body.Raw()))
	return wire.NewRequest(nil, "direct.incoming", params)
}
