package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/identity/export"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/keys"
)

func newKeysExportCommand(a *app) *cobra.Command {
	var (
		public bool
		format string
	)
	command := &cobra.Command{
		Use:   "export NAME [DIR]",
		Short: "Print an identity's private key, or write its files for an SDK",
		Long: `Print the private key with which an identity signs, as unencrypted PEM.

With DIR, write did.json, key-1_private.pem and key-1_public.pem there instead,
and a pair for each further key. Private keys get mode 0600, and no file is
overwritten. "anpctl keys import" takes these files back.`,
		Example: `  anpctl keys export alice alice-files
  anpctl keys export alice --public`,
		Args: needArgs(1, 2),
		ValidArgsFunction: func(command *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 1 {
				return nil, cobra.ShellCompDirectiveFilterDirs
			}
			return a.completeName(command, args, prefix)
		},
		RunE: a.withIdentity(func(_ *keys.Store, identity *keys.Identity, folder []string) error {
			encode, known := map[string]func(*keys.PrivateKey) []byte{
				"pkcs8": (*keys.PrivateKey).PEM, "raw": (*keys.PrivateKey).RawPEM,
			}[format]
			switch {
			case !known:
				return usagef("--format is pkcs8 or raw, not %q", format)
			case public && len(folder) > 0:
				return usagef(`--public prints one key and takes no folder; "anpctl keys publish" writes only public files`)
			case public:
				return a.printPEM(identity, identity.Key.Public().PEM())
			case len(folder) > 0:
				return a.exportFiles(identity, folder[0], encode)
			}
			if held := len(identity.Keys()); held > 1 {
				a.notef("note: this is one of %d keys; name a folder to export them all", held)
			}
			return a.printPEM(identity, encode(identity.Key))
		}),
	}
	command.Flags().BoolVar(&public, "public", false, "print the public key instead")
	command.Flags().StringVar(&format, "format", "pkcs8",
		"the private key's form, `pkcs8|raw`; the TypeScript SDK reads only raw")
	_ = command.RegisterFlagCompletionFunc("format",
		cobra.FixedCompletions([]string{"pkcs8", "raw"}, cobra.ShellCompDirectiveNoFileComp))
	command.MarkFlagsMutuallyExclusive("public", "format")
	return command
}

// exportLine is what export prints under --json.
type exportLine struct {
	Name  string   `json:"name"`
	DID   string   `json:"did"`
	KeyID string   `json:"key_id"`
	PEM   string   `json:"pem,omitempty"`
	Files []string `json:"files,omitempty"`
}

func (a *app) printPEM(identity *keys.Identity, pem []byte) error {
	if a.json {
		return a.printJSON(exportLine{Name: identity.Name, DID: identity.DID, KeyID: identity.KeyID, PEM: string(pem)})
	}
	_, err := a.stdout.Write(pem)
	return err
}

func (a *app) exportFiles(identity *keys.Identity, folder string, encode func(*keys.PrivateKey) []byte) error {
	if folder == "" {
		return usagef("the folder's name is empty")
	}
	files, err := export.Identity(identity, folder, encode)
	if err == nil && a.json {
		return a.printJSON(exportLine{Name: identity.Name, DID: identity.DID, KeyID: identity.KeyID, Files: files})
	}
	for _, file := range files {
		if !a.json {
			fmt.Fprintln(a.stdout, safetext.Escape(file))
		}
	}
	return err
}
