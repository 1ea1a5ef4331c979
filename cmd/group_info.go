package cmd

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/agent/group"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

func newGroupInfoCommand(a *app) *cobra.Command {
	return a.groupCommand(&cobra.Command{
		Use: "info GROUP", Short: "Show a group's settings and members", Args: needArgs(1, 1),
		Long: `Show a group's profile and, to a member, its policy and members. If the identity is a
member and this home has no name for the group, its display name is saved.`,
		Example: "  anpctl group create staff --member bob && anpctl group info staff",
	}, func(g *groupCall, _ []string) (err error) {
		yes := []byte("true")
		all := group.Request("get_info", g.to, wire.Set("include_policy", yes), wire.Set("include_member_list", yes))
		if g.dryRun {
			_, err := g.call(all)
			return err
		}
		info, err := g.tryInfo(all)
		if isA[*transport.Error](err) {
			return err
		} else if info.Exists() {
			g.remember(info, nil)
		} else if info, err = g.call(group.Request("get_info", g.to)); err != nil { // all that a stranger may see
			return err
		}
		if g.json {
			return g.printMessage(info.Raw())
		}
		return g.showInfo(info)
	})
}

// tryInfo is call for a request whose refusal is not reported.
func (g *groupCall) tryInfo(d catalog.Draft) (wire.Value, error) {
	endpoint, err := g.route(g.ctx, d.Target, d.Row())
	if err != nil {
		return wire.Value{}, err
	}
	d.Profile = cmp.Or(g.profile, g.Directory.GroupProfile(g.ctx, d.Target))
	result, err := g.Invoke(g.ctx, endpoint, d)
	response, _ := wire.ParseEnvelope(result.Response)
	return response.Result, err
}

// remember saves the group under its display name, if it has no name here.
func (g *groupCall) remember(info wire.Value, err error) {
	if g.Directory.LocalName(g.to) != "" {
		return
	}
	name := ""
	if home, homeErr := g.home(); cmp.Or(err, homeErr) == nil {
		name, err = group.Remember(home, info.Find("/group_profile/display_name").Text(), g.to)
	}
	if err != nil || name == "" {
		g.notef(`note: the group is not saved under its display name; name it with "anpctl group save NAME DID"`)
	} else {
		g.notef("Saved the group as %s.", safetext.Quote(name))
	}
}

func (g *groupCall) showInfo(info wire.Value) error {
	table := newTable(g.stdout)
	fmt.Fprintf(table, "did\t%s\n", g.to)
	for _, part := range []string{"group_profile", "group_policy"} {
		for setting := range info.Get(part).Children() {
			fmt.Fprintf(table, "%s\t%s\n", safetext.Clip(setting.Name(), 40), settingText(setting))
		}
	}
	for _, name := range []string{"group_state_version", "member_count"} {
		if value := info.Get(name); value.Exists() {
			fmt.Fprintf(table, "%s\t%s\n", name, settingText(value))
		}
	}
	if info.Get("member_list").Len() > 0 {
		fmt.Fprintln(table)
	}
	for member := range info.Get("member_list").Children() {
		did := member.Get("agent_did").Text()
		fmt.Fprintf(table, "%s\t%s\t%s\n", safetext.Clip(member.Get("role").Text(), 20),
			cmp.Or(g.Directory.LocalName(did), "-"), safetext.Escape(did))
	}
	return table.Flush()
}

// settingText writes a value on one line, and an object's members as NAME=VALUE.
func settingText(v wire.Value) string {
	switch v.Kind() {
	case wire.String:
		return safetext.Escape(v.Text())
	case wire.Object:
		var pairs []string
		for member := range v.Children() {
			pairs = append(pairs, safetext.Escape(member.Name())+"="+settingText(member))
		}
		return strings.Join(pairs, " ")
	}
	return safetext.Escape(string(v.Raw()))
}
