package cmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/identity/examine"
	"github.com/anpctl/anpctl/keys"
)

type resolveOptions struct {
	documents documentFlags
	transport transportFlags
}

func newResolveCommand(a *app) *cobra.Command {
	var o resolveOptions
	command := &cobra.Command{
		Use:   "resolve DID|HANDLE|NAME",
		Short: "Fetch and check a DID document, showing each step",
		Long: `Fetch a DID's document and check its id, its fingerprint, its own proof and that it
is active. A handle such as alice.example.com is looked up first, and the document
must point back at it. The successors of a deactivated DID are checked and named,
but never taken in its place.

The steps go to stderr, and a document that passes goes to stdout. The exit code
is 1 if a check fails, and 4 if there is no document.`,
		Example: `  anpctl resolve alice
  anpctl resolve did:key:z6MktwupdmLXVVqTzCw4i46r4uGyosGXRnR3XjN4Zq7oMMsw`,
		Args:              needArgs(1, 1),
		ValidArgsFunction: a.completeName,
		RunE: func(command *cobra.Command, args []string) error {
			return a.resolve(command.Context(), &o, args[0])
		},
	}
	o.documents.bind(command)
	o.transport.bind(command)
	command.Flags().BoolVar(&o.documents.skipLocal, "fetch", false,
		"ask the DID's host even for a local identity, to see what others get")
	command.MarkFlagsMutuallyExclusive("fetch", "offline")
	command.MarkFlagsMutuallyExclusive("fetch", "did-doc")
	return command
}

// resolveLine is what resolve prints under --json.
type resolveLine struct {
	OK         bool                 `json:"ok"`
	DID        string               `json:"did,omitempty"`
	Handle     string               `json:"handle,omitempty"`
	Binding    string               `json:"handle_binding,omitempty"`
	Source     string               `json:"source,omitempty"`
	Steps      []examine.Step       `json:"steps"`
	Successors []examine.Transition `json:"successors,omitempty"`
	Document   jsontext.Value       `json:"document,omitzero"`
}

func (a *app) resolve(ctx context.Context, o *resolveOptions, target string) error {
	resolver, err := a.directory(&o.documents, &o.transport)
	if err != nil {
		return err
	}
	target, _ = keys.SplitKeyID(target) // a keyid pasted from a proof stands for its DID
	name, err := resolver.ParseTyped(target)
	if err != nil {
		return err
	}
	var (
		e    examine.Examination
		line resolveLine
	)
	a.stderr.progress("resolving")
	if name.Handle != nil {
		if o.documents.skipLocal {
			name.Handle = new(a.atOwnHost(resolver.WebResolver, *name.Handle))
		}
		e, line.Handle = examine.Handle(ctx, resolver.WebResolver, *name.Handle), name.Handle.String()
	} else {
		e = examine.DID(ctx, resolver.WebResolver, name.DID)
	}
	if a.json {
		line.OK, line.DID, line.Binding, line.Steps, line.Successors = e.Err == nil, e.DID, e.Binding, e.Steps, e.Successors
		if e.Document != nil {
			line.Source, line.Document = e.Document.Source, e.Document.Raw
		}
		err = a.printJSON(line)
	} else {
		err = a.showExamination(e)
	}
	if err != nil || e.Err == nil {
		return err
	}
	return exitWith(lookupExit(e.Err))
}

// atOwnHost has a local identity's handle looked up on the port in its DID, which a handle cannot name.
func (a *app) atOwnHost(resolver *keys.WebResolver, handle keys.Handle) keys.Handle {
	store, err := a.store()
	if err != nil {
		return handle
	}
	own, _ := store.HandleAt(handle.Domain(), keys.OwnHandle{Handle: handle.String()}.Path())
	did, err := keys.ParseDID(own.DID)
	if err != nil {
		return handle
	}
	resolver.Trust(did.Host())
	return handle.At(did.Host())
}

func (a *app) showExamination(e examine.Examination) error {
	// A person may want to read a document that failed; the next command in a pipe must not get it.
	if e.Document != nil && (e.Err == nil || a.stdout.terminal) {
		if err := a.printMessage(e.Document.Raw); err != nil {
			return err
		}
	}
	paint := map[examine.Outcome]func(string) string{
		examine.Passed: a.stderr.Good, examine.Warning: a.stderr.Warn, examine.Failed: a.stderr.Bad,
	}
	for _, step := range e.Steps {
		// Long lines are left to the terminal, so that a DID can be copied whole.
		outcome := paint[step.Outcome](fmt.Sprintf("%-7s", step.Outcome))
		fmt.Fprintln(a.stderr, outcome, a.stderr.Bold(fmt.Sprintf("%-9s", step.Name)), step.Detail)
	}
	if e.Err != nil && e.Steps[len(e.Steps)-1].Outcome != examine.Failed {
		return exitError{lookupExit(e.Err), errors.New("the document fails a check above")}
	}
	return nil
}
