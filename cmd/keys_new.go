package cmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/keys"
)

type keysNewOptions struct {
	spec                                keys.Spec
	keyType, proofForm, keyFile, handle string
}

func newKeysNewCommand(a *app) *cobra.Command {
	var o keysNewOptions
	command := &cobra.Command{
		Use:   "new NAME",
		Short: "Make a key, a DID and its document, and print the DID",
		Long: `Make a key, a DID and its signed document, and print the DID.

By default the DID is on localhost:7443, where "anpctl serve" serves its document
and takes its messages. For a domain of your own, give --domain and then put the
document online with "anpctl keys publish".

The official SDKs at 0.9.2 refuse a document with --proof-form w3c.`,
		Example: `  anpctl keys new alice
  anpctl keys new shop --domain example.com --path agents:shop
  anpctl keys new service --domain example.com --path /
  anpctl keys new scratch --method key`,
		Args:              needArgs(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			o.spec.Name = args[0]
			return a.newIdentity(o, command.Flags().Changed)
		},
	}
	option := func(value *string, name, usage string, choices ...string) {
		command.Flags().StringVar(value, name, "", usage)
		_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	}
	option(&o.spec.Domain, "domain", "the document's `HOST[:PORT]` (default "+keys.DefaultDomain+")")
	option(&o.spec.Path, "path", "the DID's `PATH`, or / for none (default user:NAME)")
	option(&o.spec.Endpoint, "endpoint", "the `URL` for messages (default https://DOMAIN/anp)")
	option(&o.spec.ServiceDID, "service-did", "the endpoint's `DID` (default did:wba:DOMAIN)")
	option(&o.handle, "handle", handleUsage)
	option(&o.spec.Method, "method", "the DID method: `wba|web|key` (default wba)", "wba", "web", "key")
	option(&o.keyType, "type", "the key type: `ed25519|secp256k1` (default ed25519)", "ed25519", "secp256k1")
	option(&o.proofForm, "proof-form", "the document's proof: `sdk|w3c` (default sdk)", "sdk", "w3c")
	command.Flags().BoolVar(&o.spec.NoService, "no-service", false,
		"name no message service, for an identity that only signs")
	command.Flags().StringVar(&o.keyFile, "key", "", "use the private key in this `FILE` instead of a fresh one")
	command.MarkFlagsMutuallyExclusive("key", "type")
	command.MarkFlagsMutuallyExclusive("no-service", "endpoint")
	command.MarkFlagsMutuallyExclusive("no-service", "service-did")
	return command
}

func (a *app) newIdentity(o keysNewOptions, given func(flag string) bool) error {
	spec := o.spec
	spec.KeyAgreement = true
	for _, text := range []*string{&spec.Name, &spec.Domain, &spec.Path, &spec.Endpoint, &spec.ServiceDID} {
		*text = strings.TrimSpace(*text)
	}
	if given("path") && spec.Path == "" {
		spec.Path = keys.RootPath
	}
	// An unset shell variable must not lead to a DID on localhost, or to a fresh key.
	if given("domain") && spec.Domain == "" || given("key") && o.keyFile == "" {
		return usagef("--domain and --key cannot be empty")
	}
	if o.handle = strings.TrimSpace(o.handle); given("handle") && o.handle == "" {
		return usagef("--handle cannot be empty")
	}
	spec.Method = strings.TrimPrefix(strings.ToLower(spec.Method), "did:")
	spec.ProofForm = keys.ProofForm(strings.ToLower(o.proofForm))
	switch strings.ToLower(o.keyType) {
	case "", "ed25519":
	case "secp256k1":
		spec.Type = keys.Secp256k1
	default:
		return usagef("--type is ed25519 or secp256k1, not %q", o.keyType)
	}
	if o.keyFile != "" {
		found, err := a.readPrivateKeys(o.keyFile)
		if err != nil {
			return err
		}
		if len(found) > 1 {
			return fmt.Errorf("%s holds %d private keys, and a new identity takes one", o.keyFile, len(found))
		}
		spec.Key = found[0]
	}
	identity, err := keys.NewIdentity(spec)
	if err == nil && o.handle != "" {
		identity, err = identity.Edit(keys.Edit{Handle: o.handle})
	}
	if err != nil {
		return usageError{err}
	}
	if err := a.addIdentity(identity); err != nil || a.json {
		return err
	}
	switch did := identity.Document.DID(); {
	case did.Host() == "":
		a.notef("Made %s. A did:key needs no hosting, and names no endpoint at which to reach it.", identity.Name)
	case netguard.IsLoopbackHost(did.Host()):
		a.notef(`Made %s. "anpctl serve" serves its document on %s.`, identity.Name, did.Host())
	default:
		a.notef("Made %s. Others will fetch its document from\n  %s\n\"anpctl keys publish DIR\" writes that file for a static host.",
			identity.Name, did.DocumentURL())
	}
	return nil
}

// addIdentity stores a new identity and prints its DID.
func (a *app) addIdentity(identity *keys.Identity) error {
	store, err := a.store()
	if err != nil {
		return err
	}
	if err := store.Add(identity); err != nil {
		return err
	}
	return a.printDID(store, identity)
}
