package cmd

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/identity/export"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/keys"
)

type keysPublishOptions struct {
	domain string
	force  bool
}

func newKeysPublishCommand(a *app) *cobra.Command {
	var o keysPublishOptions
	command := &cobra.Command{
		Use:   "publish DIR [NAME...]",
		Short: "Write the did.json tree for a static host",
		Long: `Write each identity's document below DIR, at the path from which others will fetch
it, and print the files. Serve DIR as the root of the identities' domain, over
HTTPS and as application/json. No private key is written.

The documents of earlier DIDs are written too, and so is each handle, below
.well-known/handle. What was published before an edit or a rotation is replaced.

With no NAME and no -i, every did:wba and did:web identity is written.`,
		Example: `  anpctl keys publish site
  anpctl keys publish site alice`,
		Args: needArgs(1, -1),
		ValidArgsFunction: func(command *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return nil, cobra.ShellCompDirectiveFilterDirs
			}
			return a.completeIdentities(command, args, prefix)
		},
		RunE: func(_ *cobra.Command, args []string) error { return a.publish(o, args[0], args[1:]) },
	}
	command.Flags().StringVar(&o.domain, "domain", "", "write only the identities on this `HOST[:PORT]`")
	command.Flags().BoolVar(&o.force, "force", false, "replace a file that is not an older version of the same document or handle")
	_ = command.RegisterFlagCompletionFunc("domain", cobra.NoFileCompletions)
	return command
}

func (a *app) publish(o keysPublishOptions, root string, names []string) error {
	if root == "" {
		return usagef("the folder's name is empty")
	}
	identities, err := a.identitiesToPublish(names)
	if err != nil {
		return err
	}
	var (
		chosen []*keys.Identity
		hosts  []string
	)
	for _, identity := range identities {
		if host := identity.Document.DID().Host(); o.domain == "" || strings.EqualFold(host, strings.TrimSpace(o.domain)) {
			chosen, hosts = append(chosen, identity), append(hosts, host)
		}
	}
	if len(chosen) == 0 {
		return errors.New(`there is no did:wba or did:web identity to publish; "anpctl keys list" shows what this home has`)
	}
	published, err := export.Publish(root, o.force, chosen...)
	for _, entry := range published {
		if !a.json {
			fmt.Fprintln(a.stdout, safetext.Escape(entry.File))
		} else if err := a.printJSON(entry); err != nil {
			return err
		}
	}
	slices.Sort(hosts)
	switch hosts = slices.Compact(hosts); {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%w; --force replaces it", err)
	case err != nil:
		return err
	case len(hosts) > 1:
		a.notef("note: these documents belong on %d hosts (%s); --domain writes the tree of one",
			len(hosts), strings.Join(hosts, ", "))
	case !a.json:
		a.notef("Serve %s as https://%s/, then test it with \"anpctl resolve --fetch NAME\".", root, hosts[0])
	}
	return nil
}

func (a *app) identitiesToPublish(names []string) ([]*keys.Identity, error) {
	store, err := a.store()
	if err != nil {
		return nil, err
	}
	if len(names) == 0 && a.identityName != "" {
		names = []string{a.identityName}
	}
	if len(names) == 0 {
		all, err := store.List()
		return slices.DeleteFunc(all, func(i *keys.Identity) bool { return i.Document.DID().Host() == "" }), err
	}
	identities := make([]*keys.Identity, len(names))
	for i, name := range names {
		if identities[i], err = store.Get(name); err != nil {
			return nil, agent.ExplainUnknownName(store, err)
		}
	}
	return identities, nil
}
