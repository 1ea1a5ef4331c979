package cmd

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/wire/secret"
	"github.com/anpctl/anpctl/keys"
)

func newKeysCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "keys",
		Short: "Make, import and manage identities",
		Long: `An identity is a private key, a DID and that DID's document, kept under a name in
$ANPCTL_HOME. The first one made is the default; -i NAME picks another.`,
		Example: `  anpctl keys new alice
  anpctl keys list
  anpctl keys doc alice`,
		RunE: showSubcommands,
	}
	command.AddCommand(
		newKeysNewCommand(a), newKeysRegisterCommand(a), newKeysImportCommand(a), newKeysSetCommand(a), newKeysListCommand(a),
		newKeysUseCommand(a), newKeysDIDCommand(a), newKeysDocCommand(a), newKeysExportCommand(a),
		newKeysPublishCommand(a), a.unlessRegistered(newKeysEditCommand(a)), a.unlessRegistered(newKeysRotateCommand(a)), a.unlessRegistered(newKeysDeactivateCommand(a)),
		newKeysRemoveCommand(a),
	)
	return command
}

// identityLine is an identity under --json. It holds no secret.
type identityLine struct {
	Name          string       `json:"name"`
	DID           string       `json:"did"`
	KeyID         string       `json:"key_id"`
	Type          keys.KeyType `json:"type"`
	Default       bool         `json:"default"`
	DocumentURL   string       `json:"document_url,omitempty"`
	Handle        string       `json:"handle,omitempty"`
	EarlierDIDs   []string     `json:"earlier_dids,omitempty"`
	Deactivated   bool         `json:"deactivated,omitzero"`
	keys.Settings `json:",inline"`
}

func describeIdentity(store *keys.Store, identity *keys.Identity) identityLine {
	defaultName, _ := store.DefaultName() // if that is unknown, no identity is marked
	settings := identity.Settings
	settings.SendURL, settings.ListenURL = secret.MaskURL(settings.SendURL), secret.MaskURL(settings.ListenURL)
	return identityLine{
		Name: identity.Name, DID: identity.DID, KeyID: identity.KeyID, Type: identity.Key.Public().Type(),
		Default:     strings.EqualFold(defaultName, identity.Name),
		DocumentURL: identity.Document.DID().DocumentURL(), Settings: settings,
		Handle: activeHandle(identity), EarlierDIDs: identity.DIDs()[:len(identity.Earlier)],
		Deactivated: identity.Document.Deactivated,
	}
}

func activeHandle(identity *keys.Identity) string {
	for _, handle := range identity.Handles() {
		if !handle.Revoked {
			return handle.Handle
		}
	}
	return ""
}

// withIdentity is the RunE of a command whose first argument, if any, names an identity.
func (a *app) withIdentity(run func(*keys.Store, *keys.Identity, []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		name := ""
		if len(args) > 0 {
			// An unset shell variable must not fall back to the default identity.
			if name, args = args[0], args[1:]; strings.TrimSpace(name) == "" {
				return usagef("the identity's name is empty")
			}
		}
		identity, err := a.identityNamed(name)
		if err != nil {
			return err
		}
		store, err := a.store()
		if err != nil {
			return err
		}
		return run(store, identity, args)
	}
}

// completeName completes a command's first argument, an identity, and nothing after it.
func (a *app) completeName(command *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeIdentities(command, args, prefix)
}

func newKeysListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             "List the identities, oldest first; * marks the default",
		Example:           "  anpctl keys list\n  anpctl keys list --json",
		Args:              needArgs(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(*cobra.Command, []string) error { return a.listIdentities() },
	}
}

func (a *app) listIdentities() error {
	store, err := a.store()
	if err != nil {
		return err
	}
	identities, unreadable := store.List()
	if len(identities) == 0 && unreadable == nil {
		a.notef(`There is no identity yet; make one with "anpctl keys new NAME".`)
	}
	table := newTable(a.stdout)
	for _, identity := range identities {
		line, mark := describeIdentity(store, identity), " "
		if line.Default {
			mark = "*"
		}
		if !a.json {
			remark := line.Handle
			if line.Deactivated {
				remark = "(deactivated)"
			}
			fmt.Fprintln(table, strings.TrimRight(fmt.Sprintf("%s %s\t%s  %s", mark, line.Name, line.DID, remark), " "))
		} else if err := a.printJSON(line); err != nil {
			return err
		}
	}
	return cmp.Or(table.Flush(), unreadable)
}

func newKeysUseCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "use NAME",
		Short:             "Make an identity the default",
		Example:           "  anpctl keys use alice",
		Args:              needArgs(1, 1),
		ValidArgsFunction: a.completeName,
		RunE: a.withIdentity(func(store *keys.Store, identity *keys.Identity, _ []string) error {
			if err := store.Use(identity.Name); err != nil {
				return err
			}
			if other := a.getenv("ANPCTL_IDENTITY"); other != "" && !strings.EqualFold(other, identity.Name) {
				a.notef("note: $ANPCTL_IDENTITY is %s, which wins over the default while it is set", other)
			}
			if a.json {
				return a.printJSON(describeIdentity(store, identity))
			}
			a.notef("%s is now the default identity.", identity.Name)
			return nil
		}),
	}
}

func newKeysDIDCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "did [NAME]",
		Short:             "Print an identity's DID",
		Example:           "  anpctl keys did alice",
		Args:              needArgs(0, 1),
		ValidArgsFunction: a.completeName,
		RunE: a.withIdentity(func(store *keys.Store, identity *keys.Identity, _ []string) error {
			return a.printDID(store, identity)
		}),
	}
}

func (a *app) printDID(store *keys.Store, identity *keys.Identity) error {
	if a.json {
		return a.printJSON(describeIdentity(store, identity))
	}
	_, err := fmt.Fprintln(a.stdout, identity.DID)
	return err
}

func newKeysDocCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "doc [NAME]",
		Short:             "Print an identity's DID document",
		Example:           "  anpctl keys doc alice > did.json",
		Args:              needArgs(0, 1),
		ValidArgsFunction: a.completeName,
		RunE: a.withIdentity(func(_ *keys.Store, identity *keys.Identity, _ []string) error {
			return a.printMessage(identity.Document.Raw)
		}),
	}
}
