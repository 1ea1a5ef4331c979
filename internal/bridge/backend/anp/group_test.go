package anp

import (
	"testing"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/agent/group"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

func TestAGroupIsCreatedAndUsedByName(t *testing.T) {
	node, e := newNode(t, "")
	node.Agent.Directory = agent.NewDirectory(node.Agent.Transport(), keys.ResolverOptions{Store: e.Store}, e.Store, e.Store.Default)
	node.Agent.Directory.UseGroups(home.Dir(e.Home))
	call := func(id, params string) wire.Value {
		return must(wire.Parse(must(node.Invoke(t.Context(), action(id, params))))).Find("/data/0")
	}
	creation := must(group.Create(group.Defaults("team"), "", nil))
	newer := call("group.create", string(creation.Body))
	creation.Profile = catalog.GroupBase
	older := must(wire.Parse(must(node.Agent.Invoke(t.Context(), node.Endpoint, creation)).Response)).Get("result")
	for name, created := range map[string]wire.Value{"newer": newer, "older": older} {
		must(0, group.Save(home.Dir(e.Home), name, created.Get("group_did").Text()))
		to := `{"to":"` + name + `",`
		call("group.add", to+`"member_did":"`+must(e.Store.Get("bob")).DID+`"}`)
		sent, info := call("group.send", to+`"text":"hi"}`), call("group.get_info", to+`"include_member_list":true}`)
		if !sent.Get("group_event_seq").Is("3") || info.Get("member_list").Len() != 2 {
			t.Errorf("%s: got %s and %s", name, sent.Raw(), info.Raw())
		}
	}
}
