package cmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent/group"
	"github.com/anpctl/anpctl/internal/cli/items"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

func newGroupCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "group",
		Short: "Create and manage groups",
		Long: `Create groups, and change their members and settings. GROUP is a name that this home
has saved, or a DID. WHO is a DID, a handle or a local identity. "anpctl send GROUP"
sends to a group, and "anpctl listen" receives its messages and events.

Each change comes with a receipt that the group has signed. Exits 1 if that is
invalid, 3 if the host refuses, and 4 if it gives no answer.`,
		Example: `  anpctl group create team --member bob
  anpctl send team "hello, all"
  anpctl listen -i bob --count 1`,
		Args: cobra.ArbitraryArgs, RunE: showSubcommands,
	}
	command.AddCommand(newGroupCreateCommand(a), newGroupAddCommand(a), newGroupRemoveCommand(a), newGroupJoinCommand(a),
		newGroupLeaveCommand(a), newGroupInfoCommand(a), newGroupSetCommand(a),
		newGroupListCommand(a), newGroupSaveCommand(a), newGroupForgetCommand(a))
	return command
}

// groupCall is a group command that talks to a host.
type groupCall struct {
	*app
	*caller
	ctx     context.Context
	profile string
}

// groupCommand completes a command. If its first argument is a GROUP, run finds the DID in the call's to.
func (a *app) groupCommand(command *cobra.Command, run func(g *groupCall, args []string) error) *cobra.Command {
	o, g := &callOptions{quiet: true}, &groupCall{app: a}
	takesGroup := strings.Contains(command.Use, " GROUP")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if _, err := a.identity(); err != nil {
			return err
		}
		to := ""
		if takesGroup {
			if to, args = args[0], args[1:]; strings.TrimSpace(to) == "" {
				return usagef("the group's name is empty")
			}
		}
		g.ctx = command.Context()
		if g.caller, err = a.newCaller(g.ctx, o, to); err != nil {
			return clientFailure(err)
		}
		defer g.Close()
		if takesGroup && g.Directory.LocalName(g.to) != "" && !g.Directory.IsGroup(g.ctx, g.to, false) {
			return usagef("%s is an identity, not a group: %s", safetext.Quote(to), command.UseLine())
		}
		return clientFailure(run(g, args))
	}
	command.ValidArgsFunction = cobra.NoFileCompletions
	if takesGroup {
		command.ValidArgsFunction = a.completeGroup
	}
	command.Flags().StringVar(&g.profile, "profile", "", "the profile `ID` (default: the group's, or the newest version that the endpoint has)")
	_ = command.RegisterFlagCompletionFunc("profile", cobra.FixedCompletions(
		[]string{catalog.GroupBase, catalog.GroupBaseV2}, cobra.ShellCompDirectiveNoFileComp))
	o.bind(command)
	return command
}

// call returns the result of a request whose receipt holds. After a dry run there is none.
func (g *groupCall) call(d catalog.Draft) (wire.Value, error) {
	d.Profile = g.profile
	result, err := g.exchange(g.ctx, g.caller, d)
	response, _ := wire.ParseEnvelope(result.Response)
	return response.Result, err
}

// change makes a call and says what it did: format takes the group's name after args.
func (g *groupCall) change(d catalog.Draft, format string, args ...any) error {
	result, err := g.call(d)
	if err != nil || !result.Exists() {
		return err
	} else if g.json {
		return g.printMessage(result.Raw())
	}
	_, err = fmt.Fprintf(g.stdout, format+"\n", append(args, g.Directory.ShortName(g.to))...)
	return err
}

const settingsHelp = `Items are the settings of the group's profile and policy:
  display_name=TEXT  description=TEXT  avatar_uri=URL  labels[KEY]=TEXT
  discoverability=private|listed|public
  admission_mode=admin-add|open-join
  permissions[send|add|remove|update_profile|update_policy]=member|admin|owner
  attachments_allowed=true|false  max_members=N`

// settings applies the items and --open to base.
func (a *app) settings(command *cobra.Command, base []byte, arguments []string) ([]byte, error) {
	if open, _ := command.Flags().GetBool("open"); open {
		arguments = append(arguments, "admission_mode=open-join")
	} else if command.Flags().Changed("open") {
		arguments = append(arguments, "admission_mode=admin-add")
	}
	nests := func(name string) bool { return name == "permissions" || name == "labels" }
	return a.buildItems(base, arguments, false, items.Builder{Nests: nests})
}

func newGroupCreateCommand(a *app) *cobra.Command {
	var members []string
	command := &cobra.Command{
		Use:   "create NAME [ITEM...]",
		Short: "Create a group, save its name, and print its DID",
		Long: `Create a group at the identity's own endpoint, and save NAME for it in this home. The
identity becomes its owner. Unless items say otherwise the group is private, every
member may send, admins add and remove members, and owners change the policy.

` + settingsHelp,
		Example: `  anpctl group create crew --member bob
  anpctl group create news --open 'permissions[send]=admin' description=Releases`,
		Args: needArgs(1, -1),
	}
	command.Flags().StringArrayVar(&members, "member", nil, "add `WHO` as a member (repeatable)")
	command.Flags().Bool("open", false, "let anybody join who knows the group's DID")
	_ = command.RegisterFlagCompletionFunc("member", a.completeIdentities)
	return a.groupCommand(command, func(g *groupCall, args []string) error {
		settings, err := a.settings(command, group.Defaults(args[0]), args[1:])
		if err != nil {
			return err
		}
		return g.create(args[0], settings, members)
	})
}

func (g *groupCall) create(name string, settings []byte, members []string) error {
	home, err := g.home()
	if err == nil {
		err = group.CheckName(home, name, "")
	}
	for i := 0; err == nil && i < len(members); i++ {
		members[i], err = g.Directory.Recipient(g.ctx, members[i])
	}
	if err != nil {
		return err
	}
	d, err := group.Create(settings, g.Identity().DID, members)
	if err != nil {
		return usageError{err}
	}
	result, err := g.call(d)
	if err != nil || !result.Exists() {
		return err
	}
	did := result.Get("group_did").Text() // the receipt's check has parsed it
	if err := group.Save(home, name, did); err != nil {
		return fmt.Errorf("the group %s was created, but its name was not saved: %w", did, err)
	} else if g.json {
		return g.printMessage(result.Edit(wire.SetText("name", name)))
	}
	_, err = fmt.Fprintln(g.stdout, did)
	return err
}

func newGroupAddCommand(a *app) *cobra.Command {
	var role string
	command := a.groupCommand(&cobra.Command{
		Use: "add GROUP WHO", Short: "Add a member to a group", Args: needArgs(2, 2),
		Example: "  anpctl group create admins && anpctl group add admins bob --role admin",
	}, func(g *groupCall, args []string) error {
		if !slices.Contains(roles, role) {
			return usagef("--role takes %s, not %q", strings.Join(roles, ", "), role)
		}
		did, err := g.Directory.Recipient(g.ctx, args[0])
		if err != nil {
			return err
		}
		return g.change(group.Request("add", g.to, wire.SetText("member_did", did), wire.SetText("role", role)),
			"added %s to %s", g.Directory.ShortName(did))
	})
	command.Flags().StringVar(&role, "role", "member", "the member's `ROLE`: member, admin or owner")
	_ = command.RegisterFlagCompletionFunc("role", cobra.FixedCompletions(roles, cobra.ShellCompDirectiveNoFileComp))
	return command
}

var roles = []string{"member", "admin", "owner"}

func newGroupRemoveCommand(a *app) *cobra.Command {
	return a.groupCommand(&cobra.Command{
		Use: "remove GROUP WHO", Short: "Remove a member from a group", Args: needArgs(2, 2),
		Example: "  anpctl group create trial --member bob && anpctl group remove trial bob",
	}, func(g *groupCall, args []string) error {
		did, err := g.Directory.Recipient(g.ctx, args[0])
		if err != nil {
			return err
		}
		return g.change(group.Request("remove", g.to, wire.SetText("member_did", did)),
			"removed %s from %s", g.Directory.ShortName(did))
	})
}

func newGroupJoinCommand(a *app) *cobra.Command {
	return a.groupCommand(&cobra.Command{
		Use: "join GROUP", Short: "Join an open group, and save it under its display name", Args: needArgs(1, 1),
		Example: "  anpctl group create lobby --open && anpctl group join lobby -i bob",
	}, func(g *groupCall, _ []string) error {
		if err := g.change(group.Request("join", g.to), "joined %s"); err != nil || g.dryRun {
			return err
		}
		if g.Directory.LocalName(g.to) == "" {
			g.remember(g.tryInfo(group.Request("get_info", g.to)))
		}
		return nil
	})
}

func newGroupLeaveCommand(a *app) *cobra.Command {
	return a.groupCommand(&cobra.Command{
		Use: "leave GROUP", Short: "Leave a group; its saved name stays", Args: needArgs(1, 1),
		Example: "  anpctl group create guests --member bob && anpctl group leave guests -i bob",
	}, func(g *groupCall, _ []string) error { return g.change(group.Request("leave", g.to), "left %s") })
}

func newGroupSetCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use: "set GROUP [ITEM...]", Short: "Change a group's profile or policy", Args: needArgs(1, -1),
		Long: `Change some settings of a group, and leave the others. NAME:=null removes one. The profile
and the policy are changed by one request each, in that order.

` + settingsHelp,
		Example: `  anpctl group create club
  anpctl group set club --open description="Say hello" max_members=50`,
	}
	command.Flags().Bool("open", false, "let anybody join who knows the group's DID; --open=false closes it again")
	return a.groupCommand(command, func(g *groupCall, args []string) error {
		settings, err := a.settings(command, nil, args)
		if err != nil {
			return err
		}
		drafts, err := group.Updates(g.to, settings)
		if err != nil {
			return usageError{err}
		}
		for _, d := range drafts[1:] { // so that a mistake in the second request stops the first too
			d.Sender = g.Identity().DID
			envelope, _ := catalog.Build(d)
			if report := inspect.Lint(envelope, inspect.LintOptions{Unsigned: true}); !report.OK && !g.raw {
				return a.refuseToSend(envelope, &report)
			}
		}
		for _, d := range drafts {
			if err := g.change(d, "changed the %s of %s", strings.TrimPrefix(d.Method, "group.update_")); err != nil {
				return err
			}
		}
		return nil
	})
}
