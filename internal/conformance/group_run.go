package conformance

import (
	"fmt"
	"slices"

	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

const groupName = "A test group from anpctl check"

// groupRun is the life of one group, which the group probes then judge. No method deletes a group, so
// they share this one, and it ends without members. A step that was not reached is nil.
type groupRun struct {
	did     string
	created *exchange
	// events are the accepted requests, each of which took a number, in their order.
	events []*exchange

	sent, repeated, sentAgain, info, anonymousInfo *exchange
	patched, policyPatched, badPolicy              *exchange
	added, removed, removedAgain                   *exchange
	left, strangerSent, strangerInfo               *exchange
	joined, joinedTwice, lowRole, closedJoin       *exchange
}

// groupProfile lets each transport try another version, where the endpoint offers two.
func (s *session) groupProfile() string {
	if s.transport == WSS && s.offers("supported_profiles", catalog.GroupBaseV2) {
		return catalog.GroupBaseV2
	}
	return s.profile(catalog.Default("group.create"))
}

func (s *session) groupRequest(method, target, body string) []byte {
	return build(catalog.Draft{
		Method: "group." + method, Profile: s.groupProfile(), ID: newID(), OperationID: newID(),
		Sender: s.Client.Identity().DID, Target: target, Body: []byte(body),
	})
}

func (s *session) runGroup() *groupRun {
	g := new(groupRun)
	submit := func(request []byte) *exchange {
		x := s.send(s.signed(request))
		if x.accepted() {
			g.events = append(g.events, x)
		}
		return x
	}
	g.created = submit(s.groupRequest("create", s.offered("service_did").Text(), fmt.Sprintf(
		`{"group_profile":{"display_name":%q,"discoverability":"private","avatar_uri":"https://example.com/a.png"},`+
			`"group_policy":{"admission_mode":"open-join","message_security_profile":%[2]q,"bootstrap_security_profile":%[2]q,`+
			`"permissions":{"send":"member","add":"admin","remove":"admin","update_profile":"owner","update_policy":"member"}}}`,
		groupName, catalog.TransportProtected)))
	if _, err := keys.ParseDID(g.created.Result.Get("group_did").Text()); err != nil {
		return g
	}
	g.did = g.created.Result.Get("group_did").Text()
	call := func(method, body string) *exchange { return submit(s.groupRequest(method, g.did, body)) }
	text := fmt.Sprintf(`{"text":%q}`, messageText)
	info := func() []byte {
		return s.groupRequest("get_info", g.did, `{"include_policy":true,"include_member_list":true}`)
	}

	first := s.groupRequest("send", g.did, text)
	g.sent = submit(first)
	g.repeated = s.send(s.signed(first))
	g.sentAgain, g.info = call("send", text), s.send(info())
	anonymous := s.anonymous()
	defer anonymous.client.Close()
	g.anonymousInfo = s.sendAs(anonymous, info())
	const profilePatch = `{"group_profile_patch":{"description":"patched","avatar_uri":null}}`
	g.patched = call("update_profile", profilePatch)
	g.badPolicy = call("update_policy", `{"group_policy_patch":{"permissions":{"send":"nobody"}}}`)
	g.policyPatched = call("update_policy", `{"group_policy_patch":{"permissions":{"add":"owner"}}}`)
	if !s.Group && s.To != s.Client.Identity().DID {
		other := fmt.Sprintf(`{"member_did":%q}`, s.To)
		if g.added = call("add", other); g.added.accepted() {
			g.removed, g.removedAgain = call("remove", other), call("remove", other)
		}
	}

	// The owner leaves, to come back as a stranger, and then as a plain member.
	if g.left = call("leave", "{}"); !g.left.accepted() {
		return g
	}
	g.strangerSent, g.strangerInfo = call("send", text), s.send(info())
	if g.joined = call("join", "{}"); !g.joined.accepted() {
		return g
	}
	g.joinedTwice, g.lowRole = call("join", "{}"), call("update_profile", profilePatch)
	closed := call("update_policy", `{"group_policy_patch":{"admission_mode":"admin-add"}}`)
	if call("leave", "{}").accepted() && closed.accepted() {
		g.closedJoin = call("join", "{}")
	}
	return g
}

// refusal judges a step that should be refused, beside the like one that should be accepted.
func (g *groupRun) refusal(want refusal, faulty, good *exchange) verdict {
	if v, missing := unreached(good); missing {
		return v
	} else if faulty == nil {
		return skip("the endpoint refused an earlier step, such as leaving the group or joining it")
	}
	// The group is gone by the end of the run, so its last accepted request closes the baseline.
	return want.judge(faulty, &baseline{exchange: good, closing: g.events[len(g.events)-1]})
}

// unreached returns a skip unless all of these good steps were accepted.
func unreached(steps ...*exchange) (verdict, bool) {
	if slices.Contains(steps, nil) {
		return skip("the endpoint refused an earlier step, such as leaving the group or joining it"), true
	}
	for _, x := range steps {
		if !x.accepted() {
			return skip("a good %s is not accepted (%s)", x.parsedRequest().Method.Text(), x.outcome()), true
		}
	}
	return verdict{}, false
}
