package cmd

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

type sendOptions struct {
	callOptions
	draft     catalog.Draft
	createdAt timeFlag
	payload   string
	group     bool
}

func newSendCommand(a *app) *cobra.Command {
	o := sendOptions{callOptions: callOptions{brief: true}}
	command := &cobra.Command{
		Use:   "send TO [TEXT]",
		Short: "Send a signed message to an agent or a group",
		Long: `Send a message to TO: a DID, a handle or the name of a local identity. Without TEXT
or --payload, the text is standard input.

anpctl finds the recipient's endpoint, asks what it can take, and builds, signs
and sends the message. If the answer is lost, it sends the message again under
the same id, which a conforming endpoint delivers only once. If the outcome stays
unknown, it prints the command that retries safely.

A pipe gets the JSON-RPC response. Exits 3 if that is an error, and 4 if none comes.`,
		Example: `  anpctl send bob "hello"
  echo '{"order":42}' | anpctl send bob --payload -
  anpctl send bob "hello" --dry-run | anpctl verify`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 2 {
				return usagef("unexpected argument %q: put a text of several words in quotes", args[2])
			}
			return needArgs(1, 2)(command, args)
		},
		ValidArgsFunction: a.completeRecipient,
		RunE: func(command *cobra.Command, args []string) error {
			return clientFailure(a.runSend(command.Context(), &o, args))
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.payload, "payload", "", "send the JSON object in `FILE` instead of a text")
	flags.BoolVar(&o.group, "group", false, "TO is a group: use group.send")
	flags.StringVar(&o.draft.MessageID, "message-id", "", "use this `ID` as message_id and operation_id (default random)")
	flags.Var(&o.createdAt, "created-at", "date the message: Unix seconds or RFC 3339 (default now)")
	flags.StringVar(&o.draft.Profile, "profile", "", "use this `PROFILE` (default: the newest that the endpoint has)")
	flags.StringVar(&o.draft.ContentType, "content-type", "", "label the content with this `TYPE` (default: text/plain or application/json)")
	_ = command.RegisterFlagCompletionFunc("profile", cobra.FixedCompletions(
		[]string{catalog.DirectBase, catalog.GroupBase, catalog.GroupBaseV2}, cobra.ShellCompDirectiveNoFileComp))
	o.bind(command)
	return command
}

// completeRecipient completes a first argument that names somebody.
func (a *app) completeRecipient(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeIdentities(command, args, typed)
}

func (a *app) runSend(ctx context.Context, o *sendOptions, args []string) error {
	if _, err := a.identity(); err != nil {
		return err
	}
	d := o.draft
	if d.Method, d.Target, d.CreatedAt = "direct.send", args[0], o.createdAt.Time; o.group {
		d.Method = "group.send"
	}
	if d.Target == "" {
		return usagef("the recipient is empty")
	}
	content, err := a.readContent(o.payload, args[1:])
	if err != nil {
		return err
	}
	d.Body = wire.NewObject(content)
	return a.sendDraft(ctx, &o.callOptions, d)
}

// readContent returns the member of a message's body that carries its text or payload.
func (a *app) readContent(payloadFile string, args []string) (wire.Member, error) {
	if payloadFile != "" {
		if len(args) > 0 {
			return wire.Member{}, usagef("a message has a text or a --payload, not both")
		}
		payload, err := a.readObject(payloadFile)
		return wire.Set("payload", payload.Raw()), err
	}
	source, text := "the text", append(args, "-")[0]
	if text == "-" {
		name, read, err := a.readText("-")
		if err != nil {
			return wire.Member{}, err
		}
		source, text = name, string(read)
	}
	switch {
	case text == "":
		return wire.Member{}, usageError{errors.New("there is nothing to send: give a TEXT, pipe one in, or use --payload")}
	case !utf8.ValidString(text):
		return wire.Member{}, exitError{exitWrong, fmt.Errorf("%s is not valid UTF-8; convert it first, as with iconv", source)}
	}
	return wire.SetText("text", text), nil
}
