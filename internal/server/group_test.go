package server_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

const adminAdd = `{"message_security_profile":"transport-protected","bootstrap_security_profile":"transport-protected",` +
	`"admission_mode":"admin-add","permissions":` +
	`{"send":"member","add":"admin","remove":"admin","update_profile":"admin","update_policy":"owner"}}`

// team is a group that alice owns.
type team struct {
	*world
	did, profile string
	verifier     *inspect.Verifier
}

func (w *world) newTeam(profile string, members ...*keys.Identity) *team {
	w.t.Helper()
	var initial []string
	for _, m := range members {
		initial = append(initial, naming(m))
	}
	g := &team{world: w, did: w.ServiceDID, profile: profile, verifier: inspect.NewVerifier(inspect.Options{
		Resolver: keys.NewWebResolver(keys.ResolverOptions{Store: w.Store, Client: w.Client}), Lint: true,
	})}
	g.did = g.call(0, w.alice, "create", `{"group_profile":{"display_name":"team"},"group_policy":`+adminAdd+
		`,"initial_members":[`+strings.Join(initial, ",")+`]}`).Get("group_did").Text()
	return g
}

func naming(who *keys.Identity) string { return `{"member_did":"` + who.DID + `"}` }

func (g *team) request(who *keys.Identity, method, body, id string) []byte {
	envelope := must(catalog.Build(catalog.Draft{
		Method: "group." + method, Profile: g.profile, Sender: who.DID, Target: g.did, Body: []byte(body), OperationID: id,
	}))
	if method == "get_info" {
		return envelope
	}
	return g.signAs(who, envelope, "")
}

// call checks the answer's code, and that a result verifies without a warning.
func (g *team) call(code int, who *keys.Identity, method, body string) wire.Value {
	g.t.Helper()
	a := g.expect(code, g.request(who, method, body, ""))
	if code == 0 {
		g.verify(a.raw)
	}
	return must(wire.Parse(a.raw)).Get("result")
}

func (g *team) verify(message []byte) {
	g.t.Helper()
	report := g.verifier.Verify(g.t.Context(), message)
	bad := func(f inspect.Finding) bool { return f.Severity != inspect.Note }
	unverified := len(report.Proofs) == 0 || report.Verdict != inspect.Verified && report.Summary.Method != "group.state_changed"
	if unverified || slices.ContainsFunc(report.Findings, bad) {
		g.t.Errorf("%s %+v in %.2000s", report.Verdict, report.Findings, message)
	}
}

// pushes verifies and empties a mailbox, and returns each push as its number and its type or text.
func (g *team) pushes(who *keys.Identity) string {
	g.t.Helper()
	last := catalog.NewID("last")
	s := g.dial(g.upgradeHeader(who, ""))
	g.expect(0, g.message(last, func(d *catalog.Draft) { d.Target = who.DID }))
	var got []string
	for frame := s.read(); idOf(frame) != last; frame = s.read() {
		g.verify(frame)
		push := must(wire.ParseEnvelope(frame))
		if _, target := push.Target(); target != who.DID {
			g.t.Errorf("%s got a push for %s", who.Name, target)
		}
		body := push.Body
		got = append(got, body.Get("group_event_seq").Text()+":"+body.Get("event_type").Text()+body.Get("text").Text())
	}
	s.leave(len(got) + 1)
	return strings.Join(got, " ")
}

func TestGroupRulesAndPushes(t *testing.T) {
	t.Parallel()
	for profile, last := range map[string]string{catalog.GroupBase: "", catalog.GroupBaseV2: " 5:member-removed"} {
		w := newWorld(t)
		alice, bob, carol, dave := w.alice, w.bob, w.NewIdentity("carol"), w.NewIdentity("dave")
		stranger := must(keys.NewIdentity(keys.Spec{Name: "stranger", Method: keys.MethodKey}))
		g := w.newTeam(profile, alice, bob)
		withRole := func(who *keys.Identity, role string) string { return `{"role":"` + role + `",` + naming(who)[1:] }
		for _, step := range []struct {
			code         int
			who          *keys.Identity
			method, body string
		}{
			{3000, carol, "send", `{"text":"no"}`},
			{3003, carol, "join", `{}`},
			{3003, bob, "add", naming(carol)},
			{3001, alice, "add", naming(bob)},
			{1007, alice, "add", naming(stranger)},
			{0, alice, "add", withRole(carol, "admin")},
			{3003, carol, "add", withRole(dave, "owner")},
			{3003, carol, "remove", naming(alice)},
			{3005, carol, "remove", naming(dave)},
			{3005, alice, "leave", `{}`},
			{3005, alice, "remove", naming(alice)},
			{0, bob, "send", `{"text":"hi"}`},
			{1003, bob, "send", `{"text":"hi","group_event_seq":"9"}`},
			{3003, carol, "update_policy", `{"group_policy_patch":{}}`},
			{1003, alice, "update_policy", `{"group_policy_patch":{"permissions":{"send":null}}}`},
			{0, alice, "update_policy", `{"group_policy_patch":{"admission_mode":"open-join","max_members":"3"}}`},
			{3002, dave, "join", `{}`},
			{0, carol, "remove", naming(bob)},
			{3000, bob, "send", `{"text":"no"}`},
			{1007, stranger, "join", `{}`},
			{0, dave, "join", `{}`},
			{0, carol, "update_profile", `{"group_profile_patch":{"labels":{"a":"1","b":null}}}`},
			{1003, carol, "update_profile", `{"group_profile_patch":{"description":"` + strings.Repeat("x", 70_000) + `"}}`},
			{0, dave, "leave", `{}`},
			{0, alice, "update_policy", `{"group_policy_patch":{"message_security_profile":"group-e2ee"}}`},
			{3006, alice, "send", `{"text":"no"}`},
		} {
			g.call(step.code, step.who, step.method, step.body)
		}
		w.Restart()
		if got := g.pushes(bob); got != "1:member-activated 2:member-activated 3:hi 4:group-policy-updated"+last {
			t.Errorf("%s: bob got %s", profile, got)
		}
		if got := g.pushes(alice); got != "2:member-activated 3:hi 4:group-policy-updated 5:member-removed "+
			"6:member-activated 7:group-profile-updated 8:member-left 9:group-policy-updated" {
			t.Errorf("%s: alice got %s", profile, got)
		}
		info := w.do(w.signedPost(carol, g.request(carol, "get_info", `{"include_member_list":true}`, ""), ""))
		want := `"group_state_version":"8","group_profile":{"display_name":"team","labels":{"a":"1"}}`
		if !strings.Contains(string(info.Result), want) || strings.Count(string(info.Result), "agent_did") != 2 {
			t.Errorf("got %s", info.raw)
		}
		document := w.do(w.request(http.MethodGet, must(keys.ParseDID(g.did)).DocumentURL(), nil))
		if must(wire.Parse(document.raw)).Get("controller").Text() != w.ServiceDID {
			t.Errorf("got %s", document.raw)
		}
		g.profile = map[string]string{catalog.GroupBase: catalog.GroupBaseV2, catalog.GroupBaseV2: catalog.GroupBase}[profile]
		g.call(1001, carol, "leave", `{}`)
	}
}

func TestGroupInfoBelievesOnlyTheHop(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	g := w.newTeam(catalog.GroupBaseV2)
	asAlice := g.request(w.alice, "get_info", `{}`, "")
	w.expect(3003, asAlice)
	if a := w.do(w.signedPost(w.bob, asAlice, "")); a.Error.Code != 3003 {
		t.Errorf("a stranger got %s", a.raw)
	}
	g.call(0, w.alice, "update_profile", `{"group_profile_patch":{"discoverability":"public"}}`)
	w.expect(0, asAlice)
	w.expect(3003, g.request(w.alice, "get_info", `{"include_policy":true}`, ""))
}

func TestGroupOrderIsGaplessAndRetriesTakeNoNumber(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	g := w.newTeam(catalog.GroupBase, w.bob)
	var senders sync.WaitGroup
	for i := range 40 {
		senders.Go(func() { w.post(g.request(w.bob, "send", `{"text":"m"}`, strconv.Itoa(i/2))) })
	}
	senders.Wait()
	first := w.expect(0, g.request(w.bob, "send", `{"text":"m"}`, "0"))
	g.call(0, w.bob, "leave", `{}`)
	w.expectResult(first, g.request(w.bob, "send", `{"text":"m"}`, "0"))
	w.expect(1008, g.request(w.bob, "send", `{"text":"other"}`, "0"))
	want := ""
	for n := 2; n <= 21; n++ {
		want += fmt.Sprint(n, ":m ")
	}
	if got := g.pushes(w.alice); got != want+"22:member-left" {
		t.Errorf("got %s", got)
	}
}

func TestFullMailboxNeitherStopsNorMissesTheGroup(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(c *server.Config) { c.Store = store.Options{MailboxMessages: 2} })
	g := w.newTeam(catalog.GroupBaseV2, w.bob)
	for range 2*store.OverflowFactor + 1 {
		g.call(0, w.alice, "send", `{"text":"m"}`)
	}
	g.call(0, w.alice, "remove", naming(w.bob))
	s, got := w.listen(), ""
	for range 2*store.OverflowFactor + 1 {
		got += must(wire.Parse(s.read())).Find("/params/body/group_event_seq").Text() + " "
	}
	if got != "1 2 3 4 5 6 7 8 11 " { // far beyond its limit, it still gets the events
		t.Errorf("got %s", got)
	}
}

func TestLargeGroupMessageIsStoredOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	members := []*keys.Identity{w.bob}
	for i := range 40 {
		members = append(members, w.NewIdentity(fmt.Sprint("m", i)))
	}
	g, text := w.newTeam(catalog.GroupBaseV2, members...), strings.Repeat("x", 2<<20)
	g.call(0, w.alice, "send", `{"text":"`+text+`"}`)
	if size := must(os.Stat(server.StoreFile(w.Home))).Size(); size > 10<<20 {
		t.Errorf("the store has %d bytes", size)
	}
	for _, who := range members[:2] {
		if got := g.pushes(who); got != "1:member-activated 2:"+text {
			t.Errorf("%s got %.100s", who.Name, got)
		}
	}
	padding := wire.MaxBytes - len(g.request(w.alice, "send", `{"text":""}`, "")) - 10
	g.call(1003, w.alice, "send", `{"text":"`+strings.Repeat("x", padding)+`"}`)
}
