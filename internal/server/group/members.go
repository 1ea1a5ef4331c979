package group

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"context"

	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// maxMembers bounds the work of one transaction, which every other caller waits for.
const maxMembers = 10_000

func join(ctx context.Context, c *profile.Call) ([]byte, error) {
	unfit := checkNewMember(ctx, c, c.Report.Summary.Sender, senderPointer)
	return apply(c, func(c *change) ([]byte, error) {
		if c.followed != nil { // P4 §8.3.2
			return c.followed.result(wire.SetText("member_did", c.actor), wire.SetText("membership_status", "active")), nil
		}
		if c.policy.Admission != "open-join" {
			return nil, profile.Refuse(codePolicy, "group-admission", targetPointer, "P4 §8.3.2",
				"have a member add you", "this group is not open to join: its admission_mode is %s", c.policy.Admission)
		}
		return c.admit(member{DID: c.actor, Role: "member"}, senderPointer, unfit)
	})
}

func add(ctx context.Context, c *profile.Call) ([]byte, error) {
	did, role := c.Envelope.Body.Get("member_did").Text(), cmp.Or(c.Envelope.Body.Get("role").Text(), "member")
	unfit := checkNewMember(ctx, c, did, memberPointer)
	return apply(c, func(c *change) ([]byte, error) {
		actor, err := c.authorize("add")
		if err != nil {
			return nil, err
		}
		if rank(role) > rank(actor.Role) {
			return nil, profile.Refuse(codePolicy, "group-role", "/params/body/role", "P4 §11.3", "",
				"the role %s is above the sender's own, which is %s", role, actor.Role)
		}
		return c.admit(member{DID: did, Role: role, AddedBy: c.actor}, memberPointer, unfit)
	})
}

// admit makes a member active. unfit is what [checkNewMember] found, outside the transaction.
func (c *change) admit(m member, pointer string, unfit error) ([]byte, error) {
	if unfit == nil && c.members.find(m.DID) != nil {
		return nil, profile.Refuse(codeAlreadyMember, "group-member", pointer, "P4 §8.4", "",
			"%s is a member already", safetext.Quote(m.DID))
	}
	if err := cmp.Or(unfit, c.checkRoom(len(c.members))); err != nil {
		return nil, err
	}
	m.Status, m.JoinedAt = "active", timestamp(c.Call)
	c.members = append(c.members, m)
	e, err := c.record()
	if err != nil {
		return nil, err
	}
	return e.result(wire.SetText("member_did", m.DID), wire.SetText("membership_status", "active")),
		e.announce(c.members, "member-activated", slices.Concat(subject(m), e.activation())...)
}

// checkRoom refuses one more member for a group that has count.
func (g *group) checkRoom(count int) error {
	limit, fix := maxMembers, "remove a member"
	if stated, err := strconv.Atoi(g.policy.MaxMembers); err == nil && stated < limit {
		limit, fix = stated, "remove a member, or raise max_members"
	}
	if count < limit {
		return nil
	}
	return profile.Refuse(codeAdmission, "group-full", "/params/body", "P4 §7.1", fix,
		"the group is full: its limit of members is %d", limit)
}

func remove(ctx context.Context, c *profile.Call) ([]byte, error) {
	did := c.Envelope.Body.Get("member_did").Text()
	unfit, _ := errors.AsType[*profile.Refusal](c.CheckRecipient(ctx, did, memberPointer))
	return apply(c, func(c *change) ([]byte, error) {
		actor, err := c.authorize("remove")
		if err != nil {
			return nil, err
		}
		switch m := c.members.find(did); {
		// Where the group does not follow a successor, the old DID has to be removable.
		case unfit != nil && unfit.Code == profile.CodeSuperseded && c.follows(did):
			return nil, unfit
		case m == nil:
			return nil, profile.Refuse(codeMemberConflict, "group-member", memberPointer, "P4 §8.5.3", "",
				"%s is not a member", safetext.Quote(did))
		case rank(m.Role) > rank(actor.Role):
			return nil, profile.Refuse(codePolicy, "group-role", memberPointer, "P4 §11.3", "",
				"the member's role, %s, is above the sender's own, which is %s", m.Role, actor.Role)
		default:
			return c.dismiss(*m, "removed", wire.SetText("member_did", did), wire.SetText("membership_status", "removed"))
		}
	})
}

func leave(_ context.Context, c *profile.Call) ([]byte, error) {
	return apply(c, func(c *change) ([]byte, error) {
		actor, err := c.authorize("")
		if err != nil {
			return nil, err
		}
		return c.dismiss(*actor, "left", wire.SetText("leaver_did", c.actor))
	})
}

// dismiss ends a membership with the status removed or left.
func (c *change) dismiss(m member, status string, result ...wire.Member) ([]byte, error) {
	c.members = slices.DeleteFunc(c.members, func(other member) bool { return other.DID == m.DID })
	hasOwner := slices.ContainsFunc(c.members, func(other member) bool { return other.Role == "owner" })
	if m.Role == "owner" && !hasOwner && len(c.members) > 0 {
		return nil, profile.Refuse(codeMemberConflict, "group-owner", senderPointer, "P4 §6.4",
			"add another owner first, or remove the other members", "the last owner cannot go while others remain")
	}
	e, err := c.record()
	if err != nil {
		return nil, err
	}
	told := c.members
	if c.Protocol == catalog.GroupBaseV2 { // P4 §8.11
		told = append(told, m)
	}
	return e.result(result...),
		e.announce(told, "member-"+status, wire.SetText("subject_did", m.DID), wire.SetText("membership_status", status))
}
