package cmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/keys"
)

const handleUsage = "give it the handle `NAME`.DOMAIN, on the DID's domain"

func newKeysEditCommand(a *app) *cobra.Command {
	var (
		edit     keys.Edit
		services []string
	)
	command := &cobra.Command{
		Use:   "edit NAME",
		Short: "Change an identity's document, and sign it again",
		Long: `Change an identity's DID document, sign it again in its own proof form, and print
the DID, which stays the same. Everything else in the document is kept. Services
are removed before any is added, so the two flags together replace one.`,
		Example: `  anpctl keys edit alice --handle alice
  anpctl keys edit alice \
    --add-service AgentDescription=https://example.com/ad.json
  anpctl keys edit alice --remove-service AgentDescription --add-key-agreement`,
		Args:              needArgs(1, 1),
		ValidArgsFunction: a.completeName,
	}
	flags := command.Flags()
	flags.StringVar(&edit.Handle, "handle", "", handleUsage)
	flags.StringVar(&edit.Endpoint, "endpoint", "", "the `URL` for messages")
	flags.StringVar(&edit.ServiceDID, "service-did", "", "the endpoint's `DID`")
	flags.StringArrayVar(&services, "add-service", nil, "add a service, as `TYPE=URL` (repeatable)")
	flags.StringArrayVar(&edit.RemoveServices, "remove-service", nil, "remove the services of this `TYPE` (repeatable)")
	flags.BoolVar(&edit.AddKeyAgreement, "add-key-agreement", false, "add the X25519 key that encryption needs")
	for _, name := range []string{"handle", "endpoint", "service-did", "add-service", "remove-service"} {
		_ = command.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions)
	}
	command.RunE = a.withIdentity(func(store *keys.Store, identity *keys.Identity, _ []string) error {
		for name, value := range map[string]*string{"handle": &edit.Handle, "endpoint": &edit.Endpoint, "service-did": &edit.ServiceDID} {
			if *value = strings.TrimSpace(*value); *value == "" && flags.Changed(name) {
				return usagef("--%s cannot be empty; --remove-service takes a service away", name)
			}
		}
		for _, text := range services {
			kind, address, found := strings.Cut(text, "=")
			if !found {
				return usagef("--add-service takes TYPE=URL, such as AgentDescription=https://example.com/ad.json")
			}
			edit.AddServices = append(edit.AddServices, keys.Service{Type: strings.TrimSpace(kind), Endpoint: strings.TrimSpace(address)})
		}
		if edit.Handle+edit.Endpoint+edit.ServiceDID == "" && len(services)+len(edit.RemoveServices) == 0 && !edit.AddKeyAgreement {
			return usagef("say what to change: --handle, --endpoint, --service-did, --add-service, --remove-service or --add-key-agreement")
		}
		return a.editIdentity(store, identity, edit)
	})
	return command
}

func (a *app) editIdentity(store *keys.Store, identity *keys.Identity, edit keys.Edit) error {
	changed := false
	edited, err := a.changeIdentity(store, identity.Name, func(stored *keys.Identity) (*keys.Identity, error) {
		next, err := stored.Edit(edit)
		changed = next != stored
		return next, err
	})
	switch {
	case err != nil || a.json:
	case !changed:
		a.notef("The document of %s has that already, and stays as it is.", edited.Name)
	default:
		a.notef("Changed the document of %s. %s", edited.Name, publishAdvice(edited))
	}
	return err
}

// changeIdentity stores what change makes of an identity, and prints its DID.
func (a *app) changeIdentity(store *keys.Store, name string, change func(*keys.Identity) (*keys.Identity, error)) (*keys.Identity, error) {
	var identity *keys.Identity
	err := store.Update(name, func(stored *keys.Identity) error {
		next, err := change(stored)
		if err == nil {
			*stored, identity = *next, stored
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return identity, a.printDID(store, identity)
}

func publishAdvice(identity *keys.Identity) string {
	host := identity.Document.DID().Host()
	if netguard.IsLoopbackHost(host) {
		return `"anpctl serve" serves it at once.`
	}
	return "Others see no change until you put it online at " + host + `: "anpctl keys publish DIR" writes the files.`
}
