package cmd

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/identity/export"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

func newKeysImportCommand(a *app) *cobra.Command {
	var (
		keyFiles     []string
		documentFile string
	)
	command := &cobra.Command{
		Use:   "import NAME --key FILE --did-doc FILE",
		Short: "Import an identity that an SDK made",
		Long: `Copy a DID document and its private key into the store, if they
match and the document passes its checks.

The key may be in any form that the official SDKs or OpenSSL write (PKCS#8, SEC 1,
"ANP ... PRIVATE KEY"), a JWK, a JWKS with one key, or a Multikey pair. It must
be listed under authentication. If the document has another key for object proofs,
give that with a second --key.`,
		Example: `  anpctl keys export alice backup
  anpctl keys import alice-again --key backup/key-1_private.pem \
    --did-doc backup/did.json`,
		Args:                  needArgs(1, 1),
		ValidArgsFunction:     cobra.NoFileCompletions,
		DisableFlagsInUseLine: true,
		RunE: func(_ *cobra.Command, args []string) error {
			return a.importIdentity(strings.TrimSpace(args[0]), keyFiles, documentFile)
		},
	}
	command.Flags().StringArrayVar(&keyFiles, "key", nil,
		"the private key's `FILE`, or - for standard input (repeatable)")
	command.Flags().StringVar(&documentFile, "did-doc", "", "the DID document's `FILE`, or - for standard input")
	_ = command.MarkFlagFilename("did-doc", "json")
	return command
}

func (a *app) importIdentity(name string, keyFiles []string, documentFile string) error {
	switch {
	case len(keyFiles) == 0:
		return usagef("--key is missing: the file with the private key")
	case documentFile == "":
		return usagef(`--did-doc is missing; to make a new DID for this key, use "anpctl keys new NAME --key FILE"`)
	case documentFile == "-" && slices.Contains(keyFiles, "-"):
		return usagef("only one of --key and --did-doc can be standard input")
	}
	var private []*keys.PrivateKey
	for _, file := range keyFiles {
		found, err := a.readPrivateKeys(file)
		if err != nil {
			return err
		}
		private = append(private, found...)
	}
	document, err := readIdentityFile(a, documentFile, keys.ParseDocument)
	if err != nil {
		return err
	}
	identity, err := keys.ImportIdentity(name, document, private...)
	if err != nil {
		return err
	}
	if documentFile != "-" && document.Predecessor() != "" {
		if err := export.ImportEarlier(identity, filepath.Dir(documentFile)); err != nil {
			return err
		}
	}
	for _, held := range identity.Keys() {
		if _, fragment := keys.SplitKeyID(held.Method.ID); held.Method.Warning != "" {
			a.notef("warning: #%s: %s", fragment, held.Method.Warning)
		}
	}
	if err := a.addIdentity(identity); err != nil || a.json {
		return err
	}
	_, fragment := keys.SplitKeyID(identity.KeyID)
	a.notef("Imported %s, which signs with #%s.", identity.Name, fragment)
	if _, _, err := identity.AssertionKey(); err != nil {
		a.notef("note: it cannot make object proofs: %v", err)
	}
	for _, method := range document.Methods {
		isStatic := method.KeyAgreement && method.Key != nil && method.Key.Type() == keys.X25519
		if _, fragment := keys.SplitKeyID(method.ID); isStatic && len(identity.AgreementKeys()) == 0 {
			a.notef("note: it cannot encrypt without the private key of #%s, which takes a --key of its own", fragment)
		}
	}
	return nil
}

func (a *app) readPrivateKeys(path string) ([]*keys.PrivateKey, error) {
	return readIdentityFile(a, path, keys.ParsePrivateKeys)
}

// readIdentityFile parses a key file or a DID document, with the file's name in any error.
func readIdentityFile[T any](a *app, path string, parse func([]byte) (T, error)) (parsed T, err error) {
	name, r, err := a.open(path)
	if err != nil {
		return parsed, err
	}
	defer r.Close()
	text, err := wire.ReadText(r, keys.MaxDocumentBytes)
	if err != nil {
		return parsed, fmt.Errorf("%s: %w", name, err)
	}
	if parsed, err = parse(text); err != nil {
		err = wire.Locate(err, name, text)
	}
	return parsed, err
}
