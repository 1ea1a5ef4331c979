package cmd

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/agent/files"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

type fetchOptions struct {
	network networkFlags
	folder  files.Folder
	maxSize sizeFlag
}

func newFetchCommand(a *app) *cobra.Command {
	o := fetchOptions{maxSize: 1 << 30}
	command := &cobra.Command{
		Use:   "fetch [MESSAGE_ID]",
		Short: "Download and check the files of a message",
		Long: `Download the attachments of a message in the inbox or, without MESSAGE_ID, of each
message on standard input, and print the path of each file. A message on standard
input must be in the inbox, or verify as one to this identity.

A file appears only once its length and SHA-256 are those in the message. It gets
the sender's name for it, made safe, and a number if that name is taken.

Exits 1 if a message or a file fails its checks, 3 if the endpoint refuses, and 4 if
it gives no answer. The other files are still fetched.`,
		Example: `  echo hello > note.txt && anpctl send bob --file note.txt
  anpctl listen -i bob --count 1 | anpctl fetch -i bob -o downloads`,
		Args: needArgs(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case o.folder.Path == "" || o.folder.Path == "-":
				return usagef("-o takes a folder")
			case len(args) > 0 && args[0] == "":
				return usagef("the message id is empty")
			case len(args) == 0 && isTerminal(a.stdin):
				return usagef(`give a MESSAGE_ID, which "anpctl inbox" shows, or pipe messages in`)
			}
			return a.runFetch(command.Context(), &o, append(args, "-")[0])
		},
	}
	command.Flags().StringVarP(&o.folder.Path, "output", "o", ".", "put the files in `DIR`, which is made if need be")
	command.Flags().Var(&o.maxSize, "max-size", "fetch no file that is larger than `SIZE`")
	_ = command.MarkFlagDirname("output")
	_ = command.RegisterFlagCompletionFunc("max-size", cobra.NoFileCompletions)
	o.network.bind(command)
	command.Flags().Lookup("endpoint").Usage = "ask only the endpoint at this `URL` for download tickets"
	return command
}

// fetchRun is one run of the command.
type fetchRun struct {
	*app
	client *files.Client
	folder *files.Folder
	found  bool // a message with attachments
	code   int
}

func (a *app) runFetch(ctx context.Context, o *fetchOptions, id string) error {
	self, box, err := a.openInbox(&o.network)
	if err != nil {
		return err
	}
	defer self.Close()
	r := &fetchRun{app: a, folder: &o.folder}
	if r.client, err = a.filesClient(self, &o.network, "fetching"); err != nil {
		return err
	}
	r.client.MaxSize = int64(o.maxSize)
	ctx, release := untilStopped(ctx)
	defer release()
	if id == "-" {
		err = r.fetchInput(ctx)
	} else {
		err = r.fetchStored(ctx, box, id)
	}
	switch {
	case err != nil:
		return err
	case !r.found && r.code == exitOK:
		a.notef("note: no message had attachments")
	}
	return exitWith(r.code)
}

func (r *fetchRun) fetchStored(ctx context.Context, box *inbox.Inbox, id string) error {
	if err := r.client.JudgeStored(ctx, false); err != nil {
		r.notef("note: some messages are not judged yet: %v", err)
	}
	// A person may give the beginning of an id, which is all that the inbox's list shows.
	ids, err := box.CompleteID(strings.TrimSuffix(id, "…"))
	if err != nil {
		return err
	} else if len(ids) == 1 && r.stdout.terminal && !r.json {
		id = ids[0]
	}
	var chosen *files.Message
	q, exists := inbox.Query{MessageID: id, Vouched: true}, false
	for stored, err := range box.List(q) {
		if err != nil {
			return err
		}
		envelope, _ := wire.ParseEnvelope(stored.Readable()) // it has been judged
		m := files.Read(&envelope)
		switch exists = true; {
		case len(m.Attachments) == 0:
		case chosen == nil:
			chosen = &m
			r.noteServersWord(&envelope)
		case chosen.Sender != m.Sender || chosen.Group != m.Group || m.Group == "" && chosen.Target != m.Target:
			return usagef("several messages have the id %s; choose one with: anpctl inbox --with PEER ID | anpctl fetch",
				safetext.Quote(id))
		}
	}
	switch {
	case !exists:
		return noSuchMessage(box, q)
	case chosen == nil:
		return exitError{exitWrong, fmt.Errorf("the message %s has no attachments", safetext.Quote(id))}
	}
	return r.fetch(ctx, chosen)
}

func (r *fetchRun) fetchInput(ctx context.Context) error {
	type input struct {
		wire.Item
		err error
	}
	inputs := make(chan input)
	go func() { // a read cannot be interrupted
		for reader := wire.NewReader(r.openStdin()); ctx.Err() == nil; {
			item, err := reader.Next()
			item.Text = append([]byte(nil), item.Text...)
			if inputs <- (input{item, err}); err != nil {
				return
			}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return nil
		case in := <-inputs:
			if in.err == io.EOF {
				return nil
			} else if in.err != nil {
				return exitError{inputExit(in.err), fmt.Errorf("%s: %w", stdinName, in.err)}
			}
			if err := r.fetchItem(ctx, in.Item); err != nil {
				return err
			}
		}
	}
}

func (r *fetchRun) fetchItem(ctx context.Context, item wire.Item) error {
	envelope, err := wire.ParseEnvelope(item.Text)
	if err != nil || !envelope.IsCall() {
		r.fail(exitError{exitWrong, fmt.Errorf(`%s:%d: this is not a message as "anpctl listen" prints them`, stdinName, item.Line)})
		return nil
	}
	m := files.Read(&envelope)
	if len(m.Attachments) == 0 {
		return nil
	}
	if err := r.client.Vouch(ctx, &envelope); err != nil {
		r.fail(fmt.Errorf("%s:%d: nothing is fetched for this message: %w", stdinName, item.Line, err))
		return nil
	}
	r.noteServersWord(&envelope)
	return r.fetch(ctx, &m)
}

func (r *fetchRun) fail(err error) { r.code = worseExit(r.code, r.showFileError(err)) }

// fetchedLine is what --json prints for a file.
type fetchedLine struct {
	Path         string `json:"path"`
	Filename     string `json:"filename,omitempty"`
	MediaType    string `json:"mime_type,omitempty"`
	Size         int64  `json:"size"`
	SHA256       string `json:"sha256"`
	AttachmentID string `json:"attachment_id"`
	MessageID    string `json:"message_id"`
	Sender       string `json:"sender"`
}

// fetch returns an error only if the run cannot go on.
func (r *fetchRun) fetch(ctx context.Context, m *files.Message) (err error) {
	r.found = true
	defer r.stderr.progress("")
	left := len(m.Attachments)
	for f := range r.client.Fetch(ctx, m, r.folder) {
		if left--; f.Warning != "" {
			r.notef("warning: %s: %s", f.Label(), f.Warning)
		}
		switch {
		case f.Err != nil:
			r.fail(f.Err)
		case r.json:
			err = r.printJSON(fetchedLine{f.Path, f.Name, f.MediaType, f.Size, hex.EncodeToString(f.Digest), f.ID, m.ID, m.Sender})
		default:
			_, err = fmt.Fprintln(r.stdout, f.Path)
		}
		if err != nil && !isClosedPipe(err) {
			return err
		}
	}
	if left > 0 {
		r.fail(exitError{exitNoAnswer, errors.New("interrupted; nothing is left of the unfinished files")})
	}
	return err
}
