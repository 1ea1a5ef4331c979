package cmd

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/cli/items"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

const itemsHelp = `Items make the body, as in HTTPie:
  text=hello                   a string
  payload:='{"a":1}'           any JSON value
  text=@note.txt               a text file; - is standard input
  payload:=@data.json          a JSON file
  payload_b64u@photo.png       any file, as base64url
  payload[order][id]=7         a nested member; [] adds to an array`

type draftFlags struct {
	to, body  string
	draft     catalog.Draft
	createdAt timeFlag
}

// bind adds the flags, and the completion of METHOD [ITEM...].
func (f *draftFlags) bind(command *cobra.Command) {
	flags, d := command.Flags(), &f.draft
	flags.StringVar(&f.to, "to", "", "the target: a `DID`, a handle or a local identity")
	flags.StringVar(&f.body, "body", "", "start from the JSON object in `FILE`; items then change it")
	flags.StringVar(&d.Profile, "profile", "", "the profile `ID` (default: the method's base profile, version 1)")
	flags.StringVar(&d.ContentType, "content-type", "", "the content `TYPE` (default: inferred from the body)")
	flags.StringVar(&d.ID, "id", "", "the JSON-RPC `ID` (default: random)")
	flags.StringVar(&d.MessageID, "message-id", "", "the message's `ID`; keep it on a retry (default: random)")
	flags.StringVar(&d.OperationID, "operation-id", "", "the idempotency key `ID` (default: the message's id, or random)")
	flags.Var(&f.createdAt, "created-at", "meta.created_at, in Unix seconds or RFC 3339 (default: now)")
	flags.StringVar(&d.SenderDevice, "sender-device", "", "the sending device's `ID`, under a .v2 E2EE profile")
	flags.StringVar(&d.RecipientDevice, "recipient-device", "", "the receiving device's `ID`, under a .v2 E2EE profile")
	flags.StringVar(&d.Security, "security-profile", "", "the security profile `NAME` of a private method")
	flags.StringVar(&d.TargetKind, "target-kind", "", "the target's `KIND` for a private method: agent, group or service")

	_ = command.MarkFlagFilename("body", "json")
	for name, values := range map[string][]string{
		"content-type":     {catalog.TextPlain, catalog.JSON, catalog.Manifest},
		"security-profile": catalog.SecurityProfile.Values,
		"target-kind":      {catalog.Agent, catalog.Group, catalog.Service},
	} {
		_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
	}
	_ = command.RegisterFlagCompletionFunc("profile", completeProfiles)
	command.ValidArgsFunction = f.complete
}

func completeProfiles(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 && catalog.Default(args[0]) != nil {
		return catalog.ProfilesOf(args[0]), cobra.ShellCompDirectiveNoFileComp
	}
	return catalog.Profiles(), cobra.ShellCompDirectiveNoFileComp
}

func (f *draftFlags) complete(_ *cobra.Command, args []string, _ string) (found []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		return completeMethods(), cobra.ShellCompDirectiveNoFileComp
	}
	d := f.draft
	d.Method = args[0]
	for _, field := range d.Row().Body.Fields {
		separator := "="
		if field.Shape.Type > catalog.HTTPSURL {
			separator = ":="
		}
		if field.Need != catalog.Never && field.In(catalog.VersionOf(d.Profile)) {
			found = append(found, cobra.CompletionWithDesc(field.Name+separator, field.Shape.Type.String()))
		}
	}
	return slices.Compact(found), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

func completeMethods() (found []cobra.Completion) {
	for _, name := range catalog.Names() {
		found = append(found, cobra.CompletionWithDesc(name, catalog.Default(name).Summary))
	}
	return found
}

// draft returns the message that flags and items describe. It has no sender, and its target is as typed.
func (a *app) draft(f *draftFlags, method string, arguments []string) (catalog.Draft, error) {
	d := f.draft
	d.Method, d.Target, d.CreatedAt = strings.TrimSpace(method), strings.TrimSpace(f.to), f.createdAt.Time
	if strings.ContainsAny(d.Method, "=@") || d.Method == "" {
		return d, usagef("the first argument is the method, such as direct.send, and not %q", method)
	}
	if f.body != "" {
		body, err := a.readObject(f.body)
		if err != nil {
			return d, err
		}
		d.Body = body.Raw()
	}
	var err error
	d.Body, err = a.applyItems(f, &d, arguments)
	return d, err
}

func (a *app) applyItems(f *draftFlags, d *catalog.Draft, arguments []string) ([]byte, error) {
	if len(arguments) == 0 {
		return d.Body, nil
	}
	shape := d.Row().Body
	builder := items.Builder{Nests: func(name string) bool { return shape.Field(name) != nil }}
	return a.buildItems(d.Body, arguments, f.body == "-", builder)
}

// buildItems gives a builder the command's files, and its errors their exit codes.
func (a *app) buildItems(base []byte, arguments []string, stdinTaken bool, builder items.Builder) ([]byte, error) {
	builder.Open = func(path string) (io.ReadCloser, error) {
		if path == "-" && stdinTaken {
			return nil, usagef("standard input can be read only once")
		}
		stdinTaken = stdinTaken || path == "-"
		_, file, err := a.open(path)
		return file, err
	}
	body, err := builder.Build(base, arguments)
	if _, badUsage := errors.AsType[usageError](err); badUsage || errors.Is(err, items.ErrNotation) {
		return nil, usageError{err}
	} else if err != nil {
		return nil, exitError{inputExit(err), err}
	}
	return body, nil
}
