package group

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"context"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// maxSettingsBytes bounds a profile and a policy, which every request reads and every newcomer is sent.
const maxSettingsBytes = 64 << 10

func getInfo(_ context.Context, c *profile.Call) (result []byte, err error) {
	g, err := read(c)
	if err != nil {
		return nil, err
	}
	settings, err := wire.Parse(g.Profile)
	if err != nil {
		return nil, err
	}
	body, discoverability := c.Envelope.Body, settings.Get("discoverability")
	withPolicy, withMembers := body.Get("include_policy").True(), body.Get("include_member_list").True()
	hidden := ""
	if !discoverability.Is("public") && !discoverability.Is("listed") {
		hidden = "this group is private, and only its members may read it"
	} else if withPolicy || withMembers {
		hidden = "only members may read this group's policy and member list"
	}
	// The method has no origin proof, so meta.sender_did is a bare claim, and only the hop says who asks.
	if hidden != "" && g.members.find(c.Caller) == nil {
		refusal := profile.Refuse(codePolicy, "group-private", targetPointer, "P4 §8.2",
			"sign the HTTP request, or the WebSocket's upgrade, as a member", "%s", hidden)
		refusal.NeedsCaller = c.Caller == ""
		return nil, refusal
	}
	var policy, members []byte
	if withPolicy {
		policy = g.Policy
	}
	if withMembers {
		members, err = json.Marshal(g.members)
	}
	return wire.NewObject(wire.SetText("group_did", g.DID), decimal("group_state_version", g.Version),
		wire.Set("group_profile", g.Profile), wire.Set("group_policy", policy), wire.Set("member_list", members),
		decimal("member_count", uint64(len(g.members)))), err
}

func updateProfile(_ context.Context, c *profile.Call) ([]byte, error) {
	return apply(c, func(c *change) ([]byte, error) { return c.update("profile", &c.Profile) })
}

func updatePolicy(_ context.Context, c *profile.Call) ([]byte, error) {
	return apply(c, func(c *change) ([]byte, error) { return c.update("policy", &c.Policy) })
}

// update patches the group's profile or its policy.
func (c *change) update(what string, object *jsontext.Value) ([]byte, error) {
	patch := c.Envelope.Body.Get("group_" + what + "_patch")
	_, err := c.authorize("update_" + what)
	if err := cmp.Or(err, checkSize(patch.Raw(), patch.Pointer())); err != nil {
		return nil, err
	}
	before, err := wire.Parse(*object)
	if err != nil {
		return nil, err
	}
	*object = mergePatch(before, patch)
	if err := cmp.Or(checkSize(*object, patch.Pointer()), c.checkSettings(patch.Pointer())); err != nil {
		return nil, err
	}
	e, err := c.record()
	if err != nil {
		return nil, err
	}
	after := wire.Set("group_"+what, *object)
	return e.result(after), e.announce(c.members, "group-"+what+"-updated", after)
}

func checkSize(object []byte, pointer string) error {
	if len(object) <= maxSettingsBytes {
		return nil
	}
	return profile.Refuse(profile.CodeParams, "group-size", pointer, "P1 §8.1", "",
		"a group's profile and its policy may each have up to %s", wire.Size(maxSettingsBytes))
}

// checkSettings refuses a profile or a policy that a group could not have been created with.
func (c *change) checkSettings(pointer string) error {
	request, err := catalog.Build(catalog.Draft{
		Method: "group.create", Profile: c.Protocol, Sender: c.actor, Target: c.Service.ID,
		Body: wire.NewObject(wire.Set("group_profile", c.Profile), wire.Set("group_policy", c.Policy)),
	})
	if err != nil {
		return err
	}
	if report := inspect.Lint(request, inspect.LintOptions{Unsigned: true}); report.FirstError() != nil {
		return profile.Refuse(profile.CodeParams, "group-patch", pointer, "P4 §7.1", "",
			"the result of the patch is invalid: %s", report.FirstError().Message)
	}
	return nil
}

// mergePatch applies RFC 7386. Members keep their order and their bytes.
func mergePatch(target, patch wire.Value) []byte {
	if patch.Kind() == wire.Null {
		return nil
	} else if patch.Kind() != wire.Object {
		return patch.Raw()
	}
	changes := map[string]wire.Value{}
	for change := range patch.Children() {
		changes[change.Name()] = change
	}
	var members []wire.Member
	if target.Kind() == wire.Object {
		for old := range target.Children() {
			name, value := old.Name(), old.Raw()
			if change, found := changes[name]; found {
				value = mergePatch(old, change)
				delete(changes, name)
			}
			members = append(members, wire.Set(name, value))
		}
	}
	for change := range patch.Children() {
		if _, isNew := changes[change.Name()]; isNew {
			members = append(members, wire.Set(change.Name(), mergePatch(wire.Value{}, change)))
		}
	}
	return wire.NewObject(members...)
}
