package cmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/identity/examine"
	"github.com/anpctl/anpctl/keys"
)

// documentFlags say where DID documents come from.
type documentFlags struct {
	paths     []string
	offline   bool
	skipLocal bool // leave out the local identities
}

func (f *documentFlags) bind(command *cobra.Command) {
	command.Flags().StringArrayVar(&f.paths, "did-doc", nil,
		"take DID documents from this `FILE|DIR` instead of fetching them (repeatable)")
	command.Flags().BoolVar(&f.offline, "offline", false,
		"fetch no DID document; use only --did-doc, local identities and did:key")
	_ = command.MarkFlagFilename("did-doc", "json")
}

// directory returns what looks up names and DID documents for a command.
func (a *app) directory(d *documentFlags, t *transportFlags) (*agent.Directory, error) {
	given, err := keys.LoadDocuments(d.paths...)
	if err != nil {
		return nil, fmt.Errorf("--did-doc: %w", err)
	}
	transport, err := a.transport(t)
	if err != nil {
		return nil, err
	}
	store, _ := a.store() // without a home there are no local identities
	options := keys.ResolverOptions{Given: given, Offline: d.offline}
	if !d.skipLocal {
		options.Store = store
	}
	directory := agent.NewDirectory(transport, options, store, a.identity)
	if home, err := a.home(); err == nil {
		directory.UseGroups(home)
	}
	return directory, nil
}

// lookupExit returns the exit code for an error about somebody's DID or handle.
func lookupExit(err error) int {
	for _, kind := range []error{
		keys.ErrBadDocument, keys.ErrFingerprint, keys.ErrDocumentProof, keys.ErrDeactivated,
		keys.ErrHandleBinding, examine.ErrTransition,
	} {
		if errors.Is(err, kind) {
			return exitWrong
		}
	}
	return exitNoAnswer
}
