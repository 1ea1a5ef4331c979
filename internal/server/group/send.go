package group

import (
	"cmp"
	"mime"
	"slices"

	"context"

	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// hostFields are what the host adds to the body of a message that it delivers (P4 §8.10).
var hostFields = []string{"group_did", "group_state_version", "group_event_seq", "accepted_at", "group_receipt"}

func send(_ context.Context, c *profile.Call) ([]byte, error) {
	return apply(c, func(c *change) ([]byte, error) {
		_, err := c.authorize("send")
		if err := cmp.Or(err, c.checkMessage()); err != nil {
			return nil, err
		}
		e, err := c.record()
		if err != nil {
			return nil, err
		}
		m := &c.Report.Summary
		return e.result(wire.Set("accepted", []byte("true")), wire.SetText("message_id", m.MessageID),
			wire.SetText("operation_id", m.OperationID), wire.SetText("accepted_at", e.at)), e.deliver()
	})
}

func (c *change) checkMessage() error {
	if i := slices.IndexFunc(hostFields, func(name string) bool { return c.Envelope.Body.Get(name).Exists() }); i >= 0 {
		return profile.Refuse(profile.CodeParams, "group-field", "/params/body/"+hostFields[i], "P4 §8.10",
			"leave it out", "%s is set by the host when it delivers the message", hostFields[i])
	}
	if wanted := c.policy.Security; wanted != "" && wanted != catalog.TransportProtected {
		return profile.Refuse(codeSecurityMode, "group-security", "/params/meta/security_profile", "P4 §11.7",
			"change the policy's message_security_profile; this endpoint has no encrypted groups",
			"this group takes only messages under %s", safetext.Quote(wanted))
	}
	mediaType, _, _ := mime.ParseMediaType(c.Report.Summary.ContentType)
	if allowed := c.policy.Attachments; mediaType == catalog.Manifest && allowed != nil && !*allowed {
		return profile.Refuse(codePolicy, "group-attachments", "/params/meta/content_type", "P4 §7.1", "",
			"this group's policy does not allow attachments")
	}
	return nil
}

// deliver pushes the message to every member, the sender too, who would otherwise see a gap. It keeps
// the bytes of the sender's proof and of all that it covers, except the target.
func (e *event) deliver() error {
	request := &e.Envelope
	body := request.Body.Edit(e.position(wire.SetText("accepted_at", e.at))...)
	meta := request.Meta.Edit(wire.Drop("target"))
	tail := slices.Concat(meta[1:], []byte(`,"auth":`), request.Auth.Raw(), []byte(`,"body":`), body, []byte("}}"))
	copies := make([]store.Copy, len(e.members))
	for i, m := range e.members {
		copies[i] = store.Copy{To: m.DID, Head: head("group.incoming", m.DID)}
	}
	// A request just within the limits can make a push that no listener would read. A small one cannot.
	if len(tail) > wire.MaxValues {
		longest := slices.MaxFunc(copies, func(a, b store.Copy) int { return len(a.Head) - len(b.Head) })
		if _, err := wire.Parse(slices.Concat(longest.Head, tail)); err != nil {
			return profile.Refuse(profile.CodeParams, "size", "/params/body", "P1 §8.1",
				"send large content as an attachment", "with its receipt, the message would be too large: %s", err)
		}
	}
	return e.tx.Broadcast(copies, tail, false)
}
