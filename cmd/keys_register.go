package cmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/agent/awiki"
)

func newKeysRegisterCommand(a *app) *cobra.Command {
	var (
		r       awiki.Registration
		network transportFlags
	)
	command := &cobra.Command{
		Use:   "register NAME URL",
		Short: "Make an identity on an AWiki server, and print its DID",
		Long: `Make an identity, register it with the AWiki Open Server at URL, and print its DID.
Its handle is NAME.DOMAIN. The server's URLs and tokens are saved, and the tokens
are refreshed as needed, so later commands need no connection flags.

If the command is interrupted, run it again to finish the registration.`,
		Example: `  anpctl keys register carol https://awiki.example.com
  anpctl keys register work https://awiki.example.com --handle carol-at-work`,
		Args: needArgs(2, 2), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			r.Name, r.URL, r.Handle = strings.TrimSpace(args[0]), args[1], strings.TrimSpace(r.Handle)
			if r.Handle == "" && command.Flags().Changed("handle") {
				return usagef("--handle cannot be empty")
			}
			return clientFailure(a.register(command.Context(), r, &network))
		},
	}
	command.Flags().StringVar(&r.Handle, "handle", "", "ask for the handle `NAME`.DOMAIN, if it is not the identity's name")
	_ = command.RegisterFlagCompletionFunc("handle", cobra.NoFileCompletions)
	network.bind(command)
	return command
}

func (a *app) register(ctx context.Context, r awiki.Registration, network *transportFlags) error {
	home, err := a.home()
	if err != nil {
		return err
	}
	store, _ := a.store() // it needs only the home
	t, err := a.transport(network)
	if err != nil {
		return err
	}
	ctx, release := untilInterrupted(ctx)
	defer release()
	identity, account, err := awiki.Register(ctx, home, store, t, r)
	if err != nil {
		return err
	}
	if err := a.printDID(store, identity); err != nil || a.json {
		return err
	}
	a.notef("Registered %s as %s.", identity.Name, account.Handle)
	if domain, url, ok := strings.Cut(account.MapHost, "="); ok {
		a.notef("DIDs and handles on %s are now looked up at %s.", domain, url)
	}
	a.notef("To receive its messages: anpctl listen -i %s --trust-server", identity.Name)
	return nil
}

// unlessRegistered makes a command that changes a DID document refuse an identity whose document a server keeps.
func (a *app) unlessRegistered(command *cobra.Command) *cobra.Command {
	command.PreRunE = func(_ *cobra.Command, args []string) error {
		identity, err := a.identityNamed(append(args, "")[0])
		if home, _ := a.home(); err == nil && awiki.IsRegistered(home, identity.DID) {
			return fmt.Errorf("%s is registered with an AWiki server, which would go on serving its old document; nothing was changed",
				identity.Name)
		}
		return nil // the command reports a wrong name
	}
	return command
}
