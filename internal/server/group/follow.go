package group

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

const codeTransitionConflict = 1021

// follows reports whether the group moves a membership from this DID to a successor (P2 §12.4).
func (g *group) follows(did string) bool {
	parsed, _ := keys.ParseDID(did) // an invalid one has no binding
	kind, _ := parsed.Binding()
	return g.Protocol == catalog.GroupBaseV2 && kind == keys.Ed25519
}

// predecessors returns the members whose verified hand-overs end at a DID that is not a member itself.
func (g *group) predecessors(c *profile.Call, did string) (found []*member) {
	if g.members.find(did) != nil || !g.follows(did) {
		return nil
	}
	parsed, _ := keys.ParseDID(did)
	for i, m := range g.members {
		if strings.HasPrefix(m.DID, parsed.Subject()) && c.Current(context.Background(), m.DID) == did {
			found = append(found, &g.members[i])
		}
	}
	return found
}

// follow gives a successor the membership of the DID that it has replaced (P4 v2 §8.12). It returns the
// event, or nil if there is no such member.
func (c *change) follow(did string) (*event, error) {
	found := c.predecessors(c.Call, did)
	if len(found) == 0 {
		return nil, nil
	} else if len(found) > 1 {
		return nil, profile.Refuse(codeTransitionConflict, "group-succession", senderPointer, "P4 §8.12", "",
			"%d members of this group have the same successor", len(found))
	}
	previous := found[0].DID
	found[0].DID = did
	update, err := c.didUpdate(previous, did)
	if err != nil {
		return nil, err
	}
	e, err := (&change{Call: update, group: c.group, tx: c.tx, actor: c.Service.ID}).record()
	if err != nil {
		return nil, err
	}
	return e, e.announce(c.members, "member-did-updated", wire.SetText("previous_subject_did", previous),
		wire.SetText("subject_did", did), wire.SetText("membership_status", "active"))
}

// didUpdate is the host's own operation, as a call. Its id and its digest follow from the change (P4 §7.10.2).
func (c *change) didUpdate(previous, did string) (*profile.Call, error) {
	digest := sha256.Sum256(wire.NewObject( // in canonical order
		wire.SetText("group_did", c.DID), wire.SetText("previous_subject_did", previous), wire.SetText("subject_did", did)))
	call := &profile.Call{Host: c.Host, Report: new(inspect.Report)}
	call.Report.Summary.Method, call.Report.Summary.OperationID = "group.member_did_update", fmt.Sprintf("op-%x", digest[:16])
	proof := wire.NewObject(wire.SetText("contentDigest", "sha-256=:"+base64.StdEncoding.EncodeToString(digest[:])+":"))
	var err error
	call.Envelope.Auth, err = wire.ParseObject(wire.NewObject(wire.Set("origin_proof", proof)))
	return call, err
}

// followAll follows the actor, and the member that the request names: or a member who has rotated
// its key and says nothing could be removed under neither DID.
func (c *change) followAll() error {
	for _, did := range slices.Compact([]string{c.actor, c.Envelope.Body.Get("member_did").Text()}) {
		if did != c.actor && c.members.find(c.actor) == nil {
			break
		}
		e, err := c.follow(did)
		if err != nil {
			return err
		} else if did == c.actor {
			c.followed = e
		}
	}
	return nil
}

// read returns the addressed group for a call that changes nothing itself, having followed its caller.
func read(c *profile.Call) (g *group, err error) {
	err = c.Store.View(func(tx *store.Tx) (err error) { g, err = addressed(tx, c); return err })
	if err != nil || len(g.predecessors(c, c.Caller)) == 0 {
		return g, err
	}
	err = c.Store.Update(func(tx *store.Tx) (err error) {
		if g, err = addressed(tx, c); err == nil {
			_, err = (&change{Call: c, group: g, tx: tx}).follow(c.Caller)
		}
		return err
	})
	return g, err
}
