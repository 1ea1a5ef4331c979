package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/keys"
)

func newKeysRotateCommand(a *app) *cobra.Command {
	return a.lastingChange(&cobra.Command{
		Use:   "rotate NAME",
		Short: "Replace an identity's keys, and print its DID",
		Long: `Replace an identity's keys, and print its DID. The name, the settings, the handle
and the inbox stay. On a terminal it asks first; anywhere else it needs --yes.

An e1_ or k1_ DID is bound to its key, so it gets a successor. The old key signs
the hand-over, and the old document stays online. A did:web, or a did:wba with no
path, keeps its DID, and its old keys are revoked. A did:key cannot be rotated.

The official SDKs at 0.9.2 ignore a hand-over, and still accept the old key.`,
		Example: "  anpctl keys new courier && anpctl keys rotate courier --yes",
	}, (*keys.Identity).Rotate, "replace the keys of %s for good", a.noteRotation)
}

func newKeysDeactivateCommand(a *app) *cobra.Command {
	return a.lastingChange(&cobra.Command{
		Use:   "deactivate NAME",
		Short: "End an identity's DID, with no successor",
		Long: `End an identity's DID for good, revoke its handle, and print the DID. It can then
sign and receive nothing, so first leave its groups and listen for what waits.
Its inbox stays readable. On a terminal it asks first; anywhere else it needs --yes.`,
		Example: "  anpctl keys new temporary && anpctl keys deactivate temporary --yes",
	}, (*keys.Identity).Deactivate, "end the DID of %s for good, so that it can neither receive what still waits nor leave a group",
		a.noteDeactivation)
}

// lastingChange completes a command whose change cannot be undone. effect says what it does to the named identity.
func (a *app) lastingChange(
	command *cobra.Command, change func(*keys.Identity) (*keys.Identity, error), effect string, note func(before, after *keys.Identity),
) *cobra.Command {
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")
	command.Args, command.ValidArgsFunction = needArgs(1, 1), a.completeName
	command.RunE = a.withIdentity(func(store *keys.Store, before *keys.Identity, _ []string) error {
		if _, err := change(before); err != nil { // so that nobody is asked about what cannot be done
			return err
		}
		switch effect := fmt.Sprintf(effect, before.Name); {
		case *yes:
		case !isTerminal(a.stdin) || !a.stderr.terminal:
			return usagef("this would %s, and there is no terminal to ask on; add --yes", effect)
		default:
			a.notef("%s is %s\nThis will %s.", before.Name, before.DID, effect)
			if err := a.ask("Go on?", "Nothing was changed."); err != nil {
				return err
			}
		}
		after, err := a.changeIdentity(store, before.Name, change)
		if err == nil {
			note(before, after)
		}
		return err
	})
	return command
}

func (a *app) noteRotation(before, after *keys.Identity) {
	kind, _ := after.Document.DID().Binding()
	if !a.json && kind == "" {
		a.notef("%s keeps its DID, and has new keys. %s", after.Name, publishAdvice(after))
	} else if !a.json {
		a.notef("%s has a new DID, and the old one names it as its successor. %s", after.Name, publishAdvice(after))
	}
	if kind == "" {
		a.notef(`warning: SDK 0.9.2 ignores "revoked", and still accepts the old key wherever it has a copy of the old document`)
	} else {
		a.notef(`warning: SDK 0.9.2 ignores "deactivated", so it still accepts the old key as %s`, before.DID)
	}
	if kind == keys.Secp256k1 {
		a.notef("warning: the specification lets only an e1_ DID move, so groups and other software will not follow this one")
	}
	held := map[string]bool{}
	for _, key := range after.Keys() {
		held[key.Method.ID] = true
	}
	for _, method := range after.Document.Methods {
		if _, fragment := keys.SplitKeyID(method.ID); !held[method.ID] && (method.Authentication || method.Assertion || method.KeyAgreement) {
			a.notef("warning: #%s was not replaced, because its private key is not here", fragment)
		}
	}
}

func (a *app) noteDeactivation(_, after *keys.Identity) {
	if !a.json {
		a.notef(`Deactivated %s. "anpctl serve" now answers 410 for its document, and "anpctl keys publish DIR" writes it as deactivated.`,
			after.Name)
	}
	a.notef(`warning: SDK 0.9.2 ignores "deactivated", and still accepts the key for as long as the document, or that of an earlier DID, is online`)
}
