package group

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"

	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// event is a change that has its place in the group's order, and its receipt.
type event struct {
	*change
	at      string
	receipt []byte
}

func timestamp(c *profile.Call) string { return c.Now().UTC().Format("2006-01-02T15:04:05.000Z") }

func decimal(name string, n uint64) wire.Member { return wire.SetText(name, strconv.FormatUint(n, 10)) }

// record takes the next number, signs the receipt (P4 §7.9) and stores the group. Refusals come before it.
func (c *change) record() (*event, error) {
	m := &c.Report.Summary
	kind, messageID := "group-message-accepted", wire.Quote(m.MessageID)
	if c.Sequence++; m.Method != "group.send" {
		kind, messageID = "group-operation-accepted", nil
		c.Version++
		if err := put(c.tx, rosterTable, c.DID, c.members); err != nil {
			return nil, err
		}
	}
	key, err := keys.ParsePrivateKeys([]byte(c.KeyPEM))
	if err != nil {
		return nil, err
	}
	e := &event{change: c, at: timestamp(c.Call)}
	e.receipt, err = sign.Object(wire.NewObject(e.position(
		wire.SetText("receipt_type", kind), wire.SetText("subject_method", m.Method),
		wire.SetText("operation_id", m.OperationID), wire.Set("message_id", messageID),
		wire.SetText("actor_did", c.actor), wire.SetText("accepted_at", e.at),
		wire.Set("payload_digest", c.Envelope.Auth.Find("/origin_proof/contentDigest").Raw()),
	)...), key[0], sign.ObjectOptions{VerificationMethod: c.KeyID, Created: c.Now()})
	return e, cmp.Or(err, put(c.tx, groupTable, c.DID, c.group))
}

// position returns the members that place the event in the order, then more, then the receipt once there is one.
func (e *event) position(more ...wire.Member) []wire.Member {
	return slices.Concat([]wire.Member{
		wire.SetText("group_did", e.DID), decimal("group_state_version", e.Version), decimal("group_event_seq", e.Sequence),
	}, more, []wire.Member{wire.Set("group_receipt", e.receipt)})
}

func (e *event) result(more ...wire.Member) []byte { return wire.NewObject(e.position(more...)...) }

// head is the start of a push, up to and including the target: the part of it that differs by recipient.
func head(method, recipient string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%q,"params":{"meta":{"target":{"kind":"agent","did":%s},`,
		method, wire.Quote(recipient))
}

// meta is what a group.state_changed has between its head and its body.
func (e *event) meta() []byte {
	meta := wire.NewObject(wire.SetText("profile", e.Protocol),
		wire.SetText("security_profile", catalog.TransportProtected), wire.SetText("sender_did", e.DID),
		wire.SetText("created_at", e.at))
	return append(meta[1:], `,"body":`...)
}

func (e *event) body(kind string, details []wire.Member) []byte {
	return wire.NewObject(e.position(append([]wire.Member{
		wire.SetText("event_id", fmt.Sprintf("evt-%x", sha256.Sum256(e.receipt))[:len("evt-")+24]),
		wire.SetText("event_type", kind), wire.SetText("subject_method", e.Report.Summary.Method),
		wire.SetText("changed_at", e.at), wire.SetText("actor_did", e.actor),
	}, details...)...)...)
}

// announce pushes one group.state_changed to the recipients (P4 §8.11).
func (e *event) announce(recipients roster, kind string, details ...wire.Member) error {
	copies := make([]store.Copy, len(recipients))
	for i, m := range recipients {
		copies[i] = store.Copy{To: m.DID, Head: head("group.state_changed", m.DID)}
	}
	return e.tx.Broadcast(copies, slices.Concat(e.meta(), e.body(kind, details), []byte("}}")), true)
}

// welcome tells each initial member of its own activation. P4 has no event for a creation.
func (e *event) welcome(members roster) error {
	copies, meta := make([]store.Copy, len(members)), e.meta()
	for i, m := range members {
		own := wire.NewObject(subject(m)...)
		own[len(own)-1] = ',' // the rest of the body follows
		copies[i] = store.Copy{To: m.DID, Head: slices.Concat(head("group.state_changed", m.DID), meta, own)}
	}
	return e.tx.Broadcast(copies, append(e.body("member-activated", e.activation())[1:], "}}"...), true)
}

func subject(m member) []wire.Member {
	return []wire.Member{wire.SetText("subject_did", m.DID), wire.SetText("role", m.Role)}
}

// activation is what a newcomer builds its view of the group from.
func (e *event) activation() []wire.Member {
	return []wire.Member{
		wire.SetText("membership_status", "active"), wire.Set("group_profile", e.Profile), wire.Set("group_policy", e.Policy),
	}
}
