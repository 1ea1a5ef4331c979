package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/keys"
)

// openStore opens the identities of this home.
func (a *app) openStore() (*keys.Store, error) {
	home, err := a.home()
	if err != nil {
		return nil, err
	}
	return keys.OpenStore(string(home)), nil
}

// identity returns the identity that the command acts as: that of -i, of $ANPCTL_IDENTITY, or the
// default. The error is keys.ErrNoIdentity only if none was asked for and the store is empty, so
// that a command which can go without one does not overlook a mistyped name.
func (a *app) identity() (*keys.Identity, error) { return a.identityNamed("") }

// identityNamed is identity for a command that may have a name among its arguments.
func (a *app) identityNamed(name string) (*keys.Identity, error) {
	store, err := a.store()
	if err != nil {
		return nil, err
	}
	if name = strings.TrimSpace(cmp.Or(name, a.identityName, a.getenv("ANPCTL_IDENTITY"))); name != "" {
		identity, err := store.Get(name)
		return identity, agent.ExplainUnknownName(store, err)
	}
	identity, err := store.Default()
	if errors.Is(err, keys.ErrNoIdentity) {
		err = fmt.Errorf(`%w yet; make one with "anpctl keys new NAME"`, err)
	}
	return identity, err
}

// refuseIdentityName catches an identity's name where a command takes an address or a file.
func (a *app) refuseIdentityName(argument string) error {
	if argument == "" {
		return nil
	} else if _, err := a.identityNamed(argument); err == nil {
		return usagef("%[1]s is an identity; to act as it, use -i %[1]s", argument)
	}
	return nil
}

// completeIdentities completes the name of a local identity.
func (a *app) completeIdentities(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	store, err := a.store()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return store.Names(), cobra.ShellCompDirectiveNoFileComp
}
