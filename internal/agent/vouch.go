package agent

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/wire"
)

// Vouch checks a message that comes from outside the inbox, such as a line on standard input. It must equal
// one that the inbox has accepted or sent, or else verify now as a push to this identity.
func (a *Agent) Vouch(ctx context.Context, message *wire.Envelope) error {
	box, err := a.Inbox()
	if err != nil {
		return err
	}
	text, _ := wire.Canonical(message.Root.Raw())
	if id := message.Meta.Get("message_id").Text(); id != "" && text != nil {
		for m, err := range box.List(inbox.Query{MessageID: id, Vouched: true}) {
			if stored, _ := wire.Canonical(m.Readable()); err != nil || bytes.Equal(stored, text) {
				return err
			}
		}
	}
	report := inspect.NewVerifier(inspect.Options{Resolver: a.Resolver()}).VerifyAt(ctx, message.Root.Raw(), time.Now())
	// No event is passed, since its receipt would not cover any content.
	switch reason := (&judge{self: a.Identity()}).reason(&report, wire.Value{}); {
	case reason == "":
		return nil
	case report.Unreachable():
		return &client.LookupError{Err: errors.New("could not fetch the signer's DID document")}
	default:
		return client.Refusef("%s", reason)
	}
}
