// Package group is the local endpoint's group host (P4, v1 and v2).
package group

import (
	"context"
	"errors"
	"slices"

	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// V1 and V2 are the host's part of the method table. A group keeps the version that created it.
var (
	V1 = profile.Profile{Name: catalog.GroupBase, Security: catalog.TransportProtected, Methods: methods}
	V2 = profile.Profile{Name: catalog.GroupBaseV2, Security: catalog.TransportProtected, Methods: methods}
)

var methods = []profile.Method{
	{Name: "group.create", Once: true, ForService: true, Handle: create},
	{Name: "group.get_info", Handle: getInfo},
	{Name: "group.join", Once: true, Handle: join},
	{Name: "group.add", Once: true, Handle: add},
	{Name: "group.remove", Once: true, Handle: remove},
	{Name: "group.leave", Once: true, Handle: leave},
	{Name: "group.update_profile", Once: true, Handle: updateProfile},
	{Name: "group.update_policy", Once: true, Handle: updatePolicy},
	{Name: "group.send", Once: true, Handle: send, ContentTypes: profile.MessageTypes},
}

// The error codes of P4 §12.
const (
	codeNotMember      = 3000
	codeAlreadyMember  = 3001
	codeAdmission      = 3002
	codePolicy         = 3003
	codeMemberConflict = 3005
	codeSecurityMode   = 3006
)

const (
	senderPointer = "/params/meta/sender_did"
	targetPointer = "/params/meta/target/did"
	memberPointer = "/params/body/member_did"
)

// IsMember reports whether a DID is an active member of a group. An unknown group has no members.
func IsMember(tx *store.Tx, groupDID, did string) (bool, error) {
	members, err := loadRoster(tx, groupDID)
	return members.find(did) != nil, err
}

// change is a request at work on its group, inside the transaction that orders it.
type change struct {
	*profile.Call
	*group
	tx    *store.Tx
	actor string
	// followed is the event that has just given the actor the membership of its earlier DID, if one has.
	followed *event
}

// apply runs do on the addressed group, unless the call is a retry. The group's new state, the
// receipt, the pushes and the result are stored together or not at all.
func apply(c *profile.Call, do func(*change) (result []byte, err error)) ([]byte, error) {
	return c.Once(refuseHandles(c), func(tx *store.Tx) ([]byte, error) {
		g, err := addressed(tx, c)
		if err != nil {
			return nil, err
		}
		change := &change{Call: c, group: g, tx: tx, actor: c.Report.Summary.Sender}
		if err := change.followAll(); err != nil {
			return nil, err
		}
		return do(change)
	})
}

func addressed(tx *store.Tx, c *profile.Call) (*group, error) {
	m := &c.Report.Summary
	g, err := load(tx, m.Target)
	switch {
	case err != nil:
		return nil, err
	case g == nil:
		return nil, profile.Refuse(profile.CodeTargetNotFound, "group", targetPointer, "P4 §12",
			"send it to the endpoint that the group's DID document names",
			"this endpoint hosts no group %s", safetext.Quote(m.Target))
	case g.Protocol != m.Profile:
		return nil, profile.Refuse(profile.CodeProfile, "group-profile", "/params/meta/profile", "P1 §8.3",
			"use "+g.Protocol+", as the group's DID document says", "this group was created under %s", g.Protocol)
	}
	return g, nil
}

// authorize returns the actor's membership, if its role has the permission. "" needs none.
func (c *change) authorize(permission string) (*member, error) {
	actor := c.members.find(c.actor)
	if actor == nil {
		return nil, profile.Refuse(codeNotMember, "group-member", senderPointer, "P4 §11.3",
			"join the group, or have a member add you", "the sender is not a member of this group")
	}
	if least := c.policy.Permissions[permission]; rank(actor.Role) < rank(least) {
		return nil, profile.Refuse(codePolicy, "group-role", senderPointer, "P4 §11.3", "",
			"the permission %s takes the role %s, and the sender's is %s", permission, least, actor.Role)
	}
	return actor, nil
}

func rank(role string) int { return slices.Index([]string{"member", "admin", "owner"}, role) }

// checkNewMember refuses a DID whose pushes could not be delivered.
func checkNewMember(ctx context.Context, c *profile.Call, did, pointer string) error {
	if _, err := c.Hosted(ctx, did); errors.Is(err, keys.ErrNotFound) {
		return profile.Refuse(profile.CodeTargetNotFound, "group-mailbox", pointer, "P4 §8.10",
			`name an identity that "anpctl keys list" shows, or give it a mailbox with "anpctl serve --did-doc FILE"`,
			"a member needs a mailbox here, because this endpoint does not forward to other servers, and %s has none",
			safetext.Quote(did))
	}
	return c.CheckRecipient(ctx, did, pointer)
}

// refuseHandles declines v1's membership by handle, which would need group.rebind_member.
func refuseHandles(c *profile.Call) error {
	body := c.Envelope.Body
	handles := []wire.Value{body.Get("member_handle"), body.Get("creator_handle")}
	for entry := range body.Get("initial_members").Children() {
		handles = append(handles, entry.Get("member_handle"))
	}
	if i := slices.IndexFunc(handles, wire.Value.Exists); i >= 0 {
		return profile.Refuse(codeAdmission, "group-handle", handles[i].Pointer(), "P4 v1 §8.4",
			"leave the handle out, and name a member by member_did", "this host records members by DID, not by handle")
	}
	return nil
}
