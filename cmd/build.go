package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

type buildOptions struct {
	draftFlags
	transport transportFlags
	from      string
	template  bool
}

func newBuildCommand(a *app) *cobra.Command {
	var o buildOptions
	command := &cobra.Command{
		Use:   "build METHOD [ITEM...]",
		Short: "Write an unsigned envelope",
		Long: `Write an unsigned envelope for a standard or private method. The profile, the
target's kind, the ids, the time and the content type are filled in.

` + itemsHelp + `

Whatever lint finds in the envelope is shown on stderr. It is still
written, so that you can test how a peer handles it. "anpctl explain METHOD" lists a
method's members. Only a handle needs the network.`,
		Example: `  anpctl build direct.send --to bob text=hello
  anpctl build direct.send --to bob 'payload[order][id]:=7' | anpctl sign
  anpctl build group.create --template 'group_profile[display_name]=Builders'`,
		Args: needArgs(1, -1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.runBuild(command.Context(), &o, args[0], args[1:])
		},
	}
	o.bind(command)
	o.transport.bind(command)
	command.Flags().StringVar(&o.from, "from", "", "the sender's `DID` (default: that of the identity)")
	command.Flags().BoolVar(&o.template, "template", false, "start from a body with a placeholder for each member that is needed")
	command.MarkFlagsMutuallyExclusive("template", "body")
	_ = command.RegisterFlagCompletionFunc("to", a.completeIdentities)
	_ = command.RegisterFlagCompletionFunc("from", a.completeIdentities)
	return command
}

func (a *app) runBuild(ctx context.Context, o *buildOptions, method string, arguments []string) error {
	d, err := a.draft(&o.draftFlags, method, nil)
	if err != nil {
		return err
	}
	directory, err := a.directory(new(documentFlags), &o.transport)
	if err != nil {
		return err
	}
	if err := a.address(ctx, o, directory, &d); err != nil {
		return err
	}
	if o.template {
		d = catalog.WithPlaceholders(d)
	}
	if d.Body, err = a.applyItems(&o.draftFlags, &d, arguments); err != nil {
		return err
	}
	if len(arguments) > 0 {
		if d.Body, err = directory.ExpandNames(ctx, d.Body, d.Row().Body); err != nil {
			return clientFailure(err)
		}
	}
	envelope, err := catalog.Build(d)
	if errors.Is(err, catalog.ErrNoTarget) {
		return usagef("%w; give it with --to", err)
	} else if err != nil {
		return exitError{exitWrong, err}
	}
	if err := a.printMessage(envelope); err != nil {
		return err
	}
	a.showDraftFindings(&d, envelope)
	return nil
}

// address resolves a draft's sender and target.
func (a *app) address(ctx context.Context, o *buildOptions, directory *agent.Directory, d *catalog.Draft) error {
	own, err := a.identity()
	if err == nil {
		d.Sender = own.DID
	} else if !errors.Is(err, keys.ErrNoIdentity) {
		return err
	}
	kind := d.Row().Target
	if kind == catalog.Service && d.TargetKind == "" {
		// A local identity stands for its service here, and the user's own is the default.
		if host, err := a.identityNamed(d.Target); err == nil && len(host.Document.MessageServices()) > 0 {
			d.Target = cmp.Or(host.Document.MessageServices()[0].ServiceDID, d.Target)
		}
	}
	if err = nil; o.from != "" {
		d.Sender, err = directory.Recipient(ctx, o.from)
	}
	if err == nil && kind != "" && d.Target != "" {
		d.Target, err = directory.Recipient(ctx, d.Target)
	}
	return err
}

func (a *app) showDraftFindings(d *catalog.Draft, envelope []byte) {
	report := inspect.Lint(envelope, inspect.LintOptions{Unsigned: true})
	findings := slices.DeleteFunc(report.Findings, func(f inspect.Finding) bool {
		return f.Severity == inspect.Note || d.Sender == "" && f.Pointer == "/params/meta/sender_did"
	})
	for _, f := range findings {
		fmt.Fprintln(a.stderr, a.stderr.Finding("<envelope>", wire.Item{Line: 1, Column: 1, Text: envelope}, f))
	}
	inBody := func(f inspect.Finding) bool { return strings.HasPrefix(f.Pointer, "/params/body") }
	if d.Body == nil && slices.ContainsFunc(findings, inBody) {
		a.notef(`Give the body as items, or start from --template. "anpctl explain %s" lists its members.`, d.Method)
	}
	if d.Sender == "" && !d.Row().Anonymous {
		a.notef(`There is no identity yet, so the envelope has no sender_did. "anpctl sign" fills it in.`)
	}
}
