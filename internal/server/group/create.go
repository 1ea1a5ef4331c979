package group

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json"

	"context"

	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func create(ctx context.Context, c *profile.Call) ([]byte, error) {
	body, actor := c.Envelope.Body, c.Report.Summary.Sender
	g := &group{Protocol: c.Report.Summary.Profile, Profile: []byte("{}"), Policy: body.Get("group_policy").Raw()}
	if given := body.Get("group_profile"); given.Exists() {
		g.Profile = given.Raw()
	}
	document, err := g.newDID(c.Service)
	if err != nil {
		return nil, err
	}
	refusal := cmp.Or(refuseHandles(c), checkSize(g.Profile, "/params/body/group_profile"),
		checkSize(g.Policy, "/params/body/group_policy"), json.Unmarshal(g.Policy, &g.policy))
	if refusal == nil {
		g.members, refusal = g.initialMembers(ctx, c)
	}
	return c.Once(refusal, func(tx *store.Tx) ([]byte, error) {
		created := &change{Call: c, group: new(*g), tx: tx, actor: actor} // a copy, since the transaction may run again
		e, err := created.record()
		if err != nil {
			return nil, err
		}
		return e.result(wire.SetText("created_at", e.at), wire.SetText("creator_did", actor),
				wire.Set("group_profile", g.Profile), wire.Set("group_policy", g.Policy)),
			cmp.Or(tx.Put(documentTable, document.DID().DocumentPath(), document.Raw), e.welcome(g.members[1:]))
	})
}

// initialMembers returns the creator, and then those whom it names.
func (g *group) initialMembers(ctx context.Context, c *profile.Call) (roster, error) {
	actor, now := c.Report.Summary.Sender, timestamp(c)
	members, seen := roster{{DID: actor, Role: "owner", Status: "active", JoinedAt: now}}, map[string]bool{}
	if err := cmp.Or(checkNewMember(ctx, c, actor, senderPointer), g.checkRoom(0)); err != nil {
		return nil, err
	}
	for entry := range c.Envelope.Body.Get("initial_members").Children() {
		did, pointer := entry.Get("member_did").Text(), fmt.Sprintf("/params/body/initial_members/%d/member_did", len(seen))
		if seen[did] {
			return nil, profile.Refuse(codeAlreadyMember, "group-member", pointer, "P4 §8.1", "name each member once",
				"initial_members names %s twice", safetext.Quote(did))
		}
		if seen[did] = true; did == actor {
			continue // the example in P4 §15.1 lists the creator
		}
		if err := cmp.Or(g.checkRoom(len(members)), checkNewMember(ctx, c, did, pointer)); err != nil {
			return nil, err
		}
		members = append(members, member{did, cmp.Or(entry.Get("role").Text(), "member"), "active", now, actor})
	}
	return members, nil
}

// newDID gives the group its key and its DID, and returns the signed document (P2 §6).
func (g *group) newDID(service *keys.Document) (*keys.Document, error) {
	identity, err := keys.NewIdentity(keys.Spec{
		Name: "group", Domain: service.DID().Host(), Path: "groups:" + catalog.NewID("grp")[:len("grp-")+12],
		Endpoint: service.MessageServices()[0].Endpoint, ServiceDID: service.ID,
		Profiles: []string{catalog.CoreBinding, g.Protocol},
	})
	if err != nil {
		return nil, err
	}
	g.DID, g.KeyID, g.KeyPEM = identity.DID, identity.KeyID, string(identity.Key.PEM())
	document, err := wire.Parse(identity.Document.Raw)
	if err != nil {
		return nil, err
	}
	unsigned := document.Edit(wire.Drop("proof"), wire.SetText("controller", service.ID))
	signed, err := sign.Object(unsigned, identity.Key, sign.ObjectOptions{VerificationMethod: g.KeyID, Base64URL: true})
	if err != nil {
		return nil, err
	}
	return keys.ParseDocument(signed)
}
