package cmd

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/text/safetext"
)

type inboxOptions struct {
	network networkFlags
	query   inbox.Query
	with    string
	events  bool
}

func newInboxCommand(a *app) *cobra.Command {
	var o inboxOptions
	command := &cobra.Command{
		Use:   "inbox [MESSAGE_ID]",
		Short: "Show the messages that an identity has received",
		Long: `Show the stored messages, oldest first. A terminal gets a list, or with MESSAGE_ID
that message in full; a pipe gets the lines that "anpctl listen" prints. Nothing
is marked as read.

Messages come into the inbox through "anpctl listen", and stay until they are pruned.`,
		Example: `  anpctl send bob hello && anpctl listen -i bob --count 1
  anpctl inbox -i bob --last 10
  anpctl inbox -i bob --with alice | jq -r .params.body.text`,
		Args: needArgs(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			if o.query.Last < 1 && command.Flags().Changed("last") {
				return usagef("--last must be at least 1")
			}
			if o.query.MessageID = append(args, "")[0]; len(args) > 0 && args[0] == "" {
				return usagef("the message id is empty")
			}
			return a.runInbox(command.Context(), &o)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&o.query.Unread, "new", false, "only what listen has not printed yet")
	flags.IntVar(&o.query.Last, "last", 0, "only the newest `N`")
	flags.StringVar(&o.with, "with", "", "the conversation with `PEER`, in both directions: a DID, a handle, a local identity or a group")
	flags.BoolVar(&o.query.Unverified, "unverified", false, "also what was held back, and why")
	flags.BoolVar(&o.query.Vouched, "trust-server", false, "in a pipe, also messages without a proof from the identity's own server")
	flags.BoolVar(&o.events, "events", false, "in a pipe, print the events of groups as JSON lines too")
	_ = command.RegisterFlagCompletionFunc("with", a.completeRecipient)
	o.network.documentFlags.bind(command)
	o.network.transportFlags.bind(command)
	command.AddCommand(newInboxPruneCommand(a))
	return command
}

// openInbox returns the identity's agent, which the caller must close, and its inbox.
func (a *app) openInbox(network *networkFlags) (*agent.Agent, *inbox.Inbox, error) {
	if _, err := a.identity(); err != nil {
		return nil, nil, err
	}
	self, err := a.agent(network)
	if err != nil {
		return nil, nil, err
	}
	box, err := self.Inbox()
	return self, box, err
}

func (a *app) runInbox(ctx context.Context, o *inboxOptions) error {
	self, box, err := a.openInbox(&o.network)
	if err != nil {
		return err
	}
	defer self.Close()
	if o.with != "" {
		if o.query.Peer, err = self.Directory.Recipient(ctx, o.with); err != nil {
			return fmt.Errorf("--with: %w", err)
		}
		o.query.EarlierPeers = strings.Join(self.Directory.EarlierDIDs(o.query.Peer), " ")
	}
	newDocuments := len(o.network.paths) > 0 || len(o.network.mapHosts) > 0
	if err := self.JudgeStored(ctx, newDocuments); err != nil {
		a.notef("note: some messages are not judged yet: %v", err) // a full disk must not hide the others
	}
	forPeople, printEvents := a.stdout.terminal && !a.json, o.events || o.query.Unverified
	// In a pipe, --last counts the lines that are printed.
	if o.query.Events = forPeople || printEvents || o.query.Last == 0; forPeople {
		o.query.Vouched = true // they are marked
		return a.showInbox(self, box, o.query)
	}
	out, found := bufio.NewWriter(a.stdout), false
	for m, err := range box.List(o.query) {
		if err != nil {
			return err
		}
		if found = true; m.State != inbox.Verified || m.Gap != "" {
			_ = out.Flush() // so that a reason stands beside its line; the next write fails too
		}
		if a.noteGroup(self.Directory, m); m.State == inbox.Event && !printEvents && o.query.MessageID == "" {
			continue
		}
		a.noteUnverified(m)
		if _, err := out.Write(a.messageLine(m)); err != nil {
			return err
		}
	}
	if !found && o.query.MessageID != "" {
		return noSuchMessage(box, o.query)
	}
	a.noteVouched(box, o.query)
	return out.Flush()
}

func noSuchMessage(box *inbox.Inbox, q inbox.Query) error {
	id := safetext.Quote(q.MessageID)
	q.Unverified = true
	for m, err := range box.List(q) {
		if m.State == inbox.Vouched {
			return exitError{exitWrong, fmt.Errorf("only the server vouches for the message %s; --trust-server shows it", id)}
		}
		return exitError{exitWrong, cmp.Or(err, fmt.Errorf("the message %s is held back, and --unverified shows it: %s", id, m.Reason))}
	}
	return exitError{exitWrong, fmt.Errorf("the inbox has no message %s", id)}
}

func newInboxPruneCommand(a *app) *cobra.Command {
	var before string
	command := &cobra.Command{
		Use:   "prune --before TIME",
		Short: "Delete old messages from the inbox",
		Long: `Delete what was received or sent before TIME, read or not. A message that a server
delivers again is still known to be a repeat.`,
		Example: `  anpctl inbox prune --before 30d
  anpctl inbox prune --before 2026-01-01`,
		Args: needArgs(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			cutoff, err := parseCutoff(strings.TrimSpace(before), time.Now())
			if err != nil {
				return usagef("--before: %w", err)
			}
			self, box, err := a.openInbox(new(networkFlags))
			if err != nil {
				return err
			}
			defer self.Close()
			pruned, err := box.Prune(cutoff)
			if err != nil {
				return err
			} else if a.json {
				return a.printJSON(pruned)
			}
			a.notef("Messages deleted: %d (%d unread).", pruned.Messages, pruned.Unread)
			return nil
		},
	}
	command.Flags().StringVar(&before, "before", "", "a `TIME`: an age such as 30d or 12h, a date, RFC 3339, Unix seconds, or now")
	return command
}

func parseCutoff(text string, now time.Time) (time.Time, error) {
	var exact timeFlag
	if text == "now" {
		return now.Add(time.Millisecond), nil
	} else if exact.Set(text) == nil {
		return exact.Time, nil
	}
	if date, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil {
		return date, nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil {
		return now.AddDate(0, 0, -int(days)), nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	return now, errors.New("give an age such as 30d or 12h, a date such as 2026-03-29, an RFC 3339 time, Unix seconds, or now")
}
