package cmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

type sendOptions struct {
	callOptions
	draft      catalog.Draft
	createdAt  timeFlag
	payload    string
	group      bool
	groupGiven bool
	replyTo    string
	mentions   []string
	files      []string
}

func newSendCommand(a *app) *cobra.Command {
	o := sendOptions{callOptions: callOptions{brief: true}}
	command := &cobra.Command{
		Use:   "send TO [TEXT]",
		Short: "Send a message or files to an agent or a group",
		Long: `Send a message to TO: a DID, a handle, a local identity or a saved group. Without TEXT
or --payload, the text is standard input. In a group, --mention marks each @WHO in
the text, and puts one before the text if it has none. With --file, the message
carries files, which "anpctl fetch" downloads, and TEXT is their caption.

anpctl finds the recipient's endpoint, asks what it can take, and builds, signs
and sends the message. If the answer is lost, it sends the message again under
the same id, which a conforming endpoint delivers only once. If the outcome stays
unknown, it prints the command that retries safely.

With --e2ee only the recipient can read the message, and later messages to it are
encrypted too, unless you give --plain. What cannot be encrypted is not sent.
An encrypted file may have up to 256 MiB.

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
			if o.groupGiven = command.Flags().Changed("group"); o.replyTo == "" && command.Flags().Changed("reply-to") {
				return usagef("--reply-to is empty")
			}
			return clientFailure(a.runSend(command.Context(), &o, args))
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.payload, "payload", "", "send the JSON object in `FILE` instead of a text")
	flags.StringArrayVar(&o.files, "file", nil, "upload and attach the file at `PATH`, or standard input for - (repeatable)")
	flags.BoolVar(&o.group, "group", false, "TO is a group (default: as its saved name or its DID document shows)")
	flags.StringVar(&o.replyTo, "reply-to", "", "answer the message with this `ID`")
	flags.StringArrayVar(&o.mentions, "mention", nil, "in a group, mention `WHO`: a member, all, agents or humans (repeatable)")
	_ = command.RegisterFlagCompletionFunc("mention", a.completeIdentities)
	flags.StringVar(&o.draft.MessageID, "message-id", "", "use this `ID` as message_id and operation_id (default random)")
	flags.Var(&o.createdAt, "created-at", "date the message: Unix seconds or RFC 3339 (default now)")
	flags.StringVar(&o.draft.Profile, "profile", "", "the profile `ID` (default: the newest version that the endpoint has)")
	flags.StringVar(&o.draft.ContentType, "content-type", "", "label the content with this `TYPE` (default: text/plain or application/json)")
	_ = command.RegisterFlagCompletionFunc("profile", cobra.FixedCompletions(
		[]string{catalog.DirectBase, catalog.GroupBase, catalog.GroupBaseV2}, cobra.ShellCompDirectiveNoFileComp))
	o.encryption.bind(command)
	o.bind(command)
	return command
}

// completeRecipient completes a first argument that names somebody.
func (a *app) completeRecipient(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	identities, directive := a.completeIdentities(command, args, typed)
	groups, _ := a.completeGroup(command, args, typed)
	return append(identities, groups...), directive
}

func (a *app) runSend(ctx context.Context, o *sendOptions, args []string) error {
	if _, err := a.identity(); err != nil {
		return err
	}
	if args[0] == "" {
		return usagef("the recipient is empty")
	} else if o.mentions != nil && o.payload != "" {
		return usagef("--mention is for a text; a --payload carries its own mentions")
	}
	content, err := a.readTextOrCaption(o, args[1:])
	if err != nil {
		return err
	}
	c, err := a.newCaller(ctx, &o.callOptions, args[0])
	if err != nil {
		return err
	}
	defer c.Close()
	d := o.draft
	if d.Method, d.Target, d.CreatedAt = "direct.send", c.to, o.createdAt.Time; o.toGroup(ctx, c) {
		d.Method = "group.send"
	} else if o.mentions != nil {
		return usagef("--mention is for a message to a group, and %s is not one", c.Directory.ShortName(c.to))
	}
	if o.mentions != nil {
		if content, err = mentioning(ctx, c.Directory, content, o.mentions); err != nil {
			return err
		}
	}
	body := []wire.Member{content}
	if o.replyTo != "" {
		body = append(body, wire.SetText("reply_to_message_id", o.replyTo))
	}
	if d.Body = wire.NewObject(body...); o.files != nil {
		if d, err = a.attach(ctx, c, d, o.files); err != nil {
			return err
		}
	}
	_, err = a.exchange(ctx, c, d)
	return err
}

func (o *sendOptions) toGroup(ctx context.Context, c *caller) bool {
	if o.groupGiven {
		return o.group
	}
	// The recipient's document is fetched only if it is needed to find the endpoint anyway.
	return c.Directory.IsGroup(ctx, c.to, o.network.endpoint == "" && c.Identity().Settings.SendURL == "")
}

// readContent returns the member of a message's body that carries its text or payload.
func (a *app) readContent(payloadFile string, args []string) (wire.Member, error) {
	if payloadFile != "" {
		if len(args) > 0 {
			return wire.Member{}, usagef("a message has a text or a --payload, not both")
		}
		payload, err := a.readObject(payloadFile)
		if isA[*os.PathError](err) && strings.HasPrefix(strings.TrimSpace(payloadFile), "{") {
			err = usagef("--payload takes a file, not the JSON itself; pipe that into --payload -")
		}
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
