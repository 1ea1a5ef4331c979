package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/agent/group"
	"github.com/anpctl/anpctl/internal/agent/groupnames"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/keys"
)

func newGroupListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List saved groups, and others that the identity has heard from",
		Example: "  anpctl group list\n  anpctl group list --json",
		Args:    needArgs(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error { return a.listGroups() },
	}
}

func (a *app) savedGroups() (groupnames.List, error) {
	home, err := a.home()
	if err != nil {
		return nil, err
	}
	return groupnames.Load(home)
}

func (a *app) listGroups() error {
	groups, err := a.savedGroups()
	if err != nil {
		return err
	}
	var known []string
	if self, box, err := a.openInbox(new(networkFlags)); err == nil {
		defer self.Close()
		if known, err = box.Groups(); err != nil {
			return err
		}
	} else if !errors.Is(err, keys.ErrNoIdentity) {
		return err
	}
	for _, did := range known {
		if groups.Name(did) == "" {
			groups = append(groups, groupnames.Entry{DID: did})
		}
	}
	if len(groups) == 0 {
		a.notef(`There is no group yet; make one with "anpctl group create NAME".`)
	}
	table := newTable(a.stdout)
	for _, entry := range groups {
		if !a.json {
			fmt.Fprintf(table, "%s\t%s\n", safetext.Escape(cmp.Or(entry.Name, "-")), safetext.Escape(entry.DID))
		} else if err := a.printJSON(entry); err != nil {
			return err
		}
	}
	return table.Flush()
}

func newGroupSaveCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "save NAME DID", Short: "Save a name for a group in this home",
		Example: `  anpctl group save ops "$(anpctl group create operations)"`,
		Args:    needArgs(2, 2), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(_ *cobra.Command, args []string) error {
			if _, err := keys.ParseDID(args[1]); err != nil {
				return usageError{err}
			}
			home, err := a.home()
			if err != nil {
				return err
			}
			if err := group.Save(home, args[0], args[1]); err != nil || !a.json {
				return err
			}
			return a.printJSON(groupnames.Entry{Name: args[0], DID: args[1]})
		},
	}
}

func newGroupForgetCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "forget NAME", Short: "Remove a group's name from this home; the group stays as it is",
		Example: "  anpctl group create scratch && anpctl group forget scratch",
		Args:    needArgs(1, 1), ValidArgsFunction: a.completeGroup,
		RunE: func(_ *cobra.Command, args []string) error {
			home, err := a.home()
			if err != nil {
				return err
			}
			if err := groupnames.Forget(home, args[0]); err != nil || !a.json {
				return err
			}
			return a.printJSON(struct {
				Removed string `json:"removed"`
			}{args[0]})
		},
	}
}

// completeGroup completes a saved group and, where the command takes one, a member after it.
func (a *app) completeGroup(command *cobra.Command, args []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) == 1 && strings.HasSuffix(command.Use, " WHO") {
		return a.completeIdentities(command, args, typed)
	}
	if groups, _ := a.savedGroups(); len(args) == 0 {
		for _, entry := range groups {
			names = append(names, entry.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
