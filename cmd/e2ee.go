package cmd

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/traffic"
)

func newE2EECommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "e2ee",
		Short: "Publish prekeys, and list or reset encrypted sessions",
		Long: `"anpctl send --e2ee" encrypts a message for its recipient alone, and "anpctl listen"
decrypts it. Once the recipient has listened, neither needs set-up. These commands are for looking at the
keys behind them, and for starting again.`,
		Example: `  anpctl e2ee publish -i bob && anpctl send bob "for your eyes only" --e2ee
  anpctl e2ee sessions`,
		Args: cobra.ArbitraryArgs, RunE: showSubcommands,
	}
	command.AddCommand(newE2EEPublishCommand(a), newE2EESessionsCommand(a), newE2EEResetCommand(a))
	return command
}

func newE2EEPublishCommand(a *app) *cobra.Command {
	var network networkFlags
	command := &cobra.Command{
		Use:   "publish",
		Short: "Publish the prekeys with which others start an encrypted session",
		Long: fmt.Sprintf(`Give the identity's endpoint a new signed prekey bundle and %d one-time prekeys,
and print the bundle's id. "anpctl listen" does this whenever it is due, so it is
needed only before the first listen, or after the endpoint has lost its data.`, e2ee.Stock),
		Example: `  anpctl e2ee publish -i bob`,
		Args:    needArgs(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			return clientFailure(a.runE2EEPublish(command.Context(), &network))
		},
	}
	network.bind(command)
	return command
}

func (a *app) runE2EEPublish(ctx context.Context, network *networkFlags) error {
	self, _, err := a.openInbox(network)
	if err != nil {
		return err
	}
	defer self.Close()
	var endpoint client.Endpoint
	if endpoint, err = endpointOf(ctx, network, self, ""); err != nil {
		return err
	}
	p, err := self.PublishPrekeys(ctx, endpoint, true)
	if err != nil {
		return err
	} else if a.json {
		return a.printJSON(struct {
			BundleID string    `json:"bundle_id"`
			Expires  time.Time `json:"expires_at"`
			OneTime  int       `json:"one_time_prekeys"`
		}{p.BundleID, p.Expires.UTC(), p.OneTime})
	}
	fmt.Fprintln(a.stdout, p.BundleID)
	a.notef("Published at %s, with %d one-time prekeys. It expires on %s.", endpoint, p.OneTime, p.Expires.Format(time.DateOnly))
	return nil
}

// sessionLine is what "e2ee sessions" prints of a session. It has no secret.
type sessionLine struct {
	ID       string    `json:"session_id"`
	Peer     string    `json:"peer"`
	Profile  string    `json:"profile"`
	Status   string    `json:"status"`
	Role     string    `json:"role"`
	Sent     uint32    `json:"send_n"`
	Received uint32    `json:"recv_n"`
	Missing  int       `json:"skipped"`
	Started  time.Time `json:"started_at"`
	Used     time.Time `json:"used_at"`
}

func lineOfSession(s *e2ee.Stored) sessionLine {
	line := sessionLine{
		s.ID, s.Peer, s.Profile, "established", "responder", s.Sent, s.Received, len(s.Skipped), s.Started.UTC(), s.Used.UTC(),
	}
	if s.Initiator {
		line.Role = "initiator"
	}
	if s.ReceiveOnly {
		line.Status = "receive-only"
	} else if s.Pending() {
		line.Status = "pending-confirmation"
	}
	return line
}

func newE2EESessionsCommand(a *app) *cobra.Command {
	var network networkFlags
	command := &cobra.Command{
		Use:   "sessions [PEER]",
		Short: "List the identity's encrypted sessions",
		Long: `List the sessions with PEER, or with anybody, oldest first. A session that you have
started is pending until the peer answers in it. Those of an inbox that was copied or
restored are receive-only. SENT and RECEIVED count within the current chains, and
SKIPPED is how many keys wait for messages that are missing.`,
		Example: `  anpctl e2ee sessions
  anpctl e2ee sessions bob --json`,
		Args: needArgs(0, 1), ValidArgsFunction: a.completeRecipient,
		RunE: func(command *cobra.Command, args []string) error {
			return a.runE2EESessions(command.Context(), &network, args)
		},
	}
	network.documentFlags.bind(command)
	network.transportFlags.bind(command)
	return command
}

func (a *app) runE2EESessions(ctx context.Context, network *networkFlags, args []string) error {
	self, box, err := a.openInbox(network)
	if err != nil {
		return err
	}
	defer self.Close()
	peer := ""
	if len(args) > 0 {
		if peer, err = self.Directory.Recipient(ctx, args[0]); err != nil {
			return err
		}
	}
	sessions, err := e2ee.Sessions(box, peer)
	if err != nil {
		return err
	}
	table := newTable(a.stdout)
	if !a.json && len(sessions) == 0 {
		a.notef(`No sessions. "anpctl send --e2ee" starts one.`)
	} else if !a.json && a.stdout.terminal {
		fmt.Fprintln(table, "SESSION\tPEER\tSTATUS\tSENT\tRECEIVED\tSKIPPED\tLAST USED")
	}
	for _, s := range sessions {
		line := lineOfSession(s)
		if a.json {
			err = cmp.Or(err, a.printJSON(line))
			continue
		}
		if a.stdout.terminal {
			line.Peer = self.Directory.ShortName(line.Peer)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%d\t%s\n",
			line.ID, line.Peer, line.Status, line.Sent, line.Received, line.Missing, s.Used.Format(time.RFC3339))
	}
	return cmp.Or(err, table.Flush())
}

func newE2EEResetCommand(a *app) *cobra.Command {
	var network networkFlags
	command := &cobra.Command{
		Use:   "reset PEER",
		Short: "Delete the sessions with a peer, to start a new one",
		Long: `Delete every session with PEER. The conversation stays encrypted, and the inbox keeps
its messages. What PEER sends in a deleted session cannot be opened any more, so
listen first, and send PEER a message afterwards: that tells it the new session.`,
		Example: `  anpctl e2ee reset bob`,
		Args:    needArgs(1, 1), ValidArgsFunction: a.completeRecipient,
		RunE: func(command *cobra.Command, args []string) error {
			return a.runE2EEReset(command.Context(), &network, args[0])
		},
	}
	network.documentFlags.bind(command)
	network.transportFlags.bind(command)
	return command
}

func (a *app) runE2EEReset(ctx context.Context, network *networkFlags, name string) error {
	self, box, err := a.openInbox(network)
	if err != nil {
		return err
	}
	defer self.Close()
	peer, err := self.Directory.Recipient(ctx, name)
	if err != nil {
		return err
	}
	// What has been stored and not opened yet needs its session.
	if err := self.JudgeStored(ctx, false); err != nil {
		return err
	}
	count, err := box.DeleteSessions(peer)
	if err != nil {
		return err
	} else if a.json {
		return a.printJSON(struct {
			Peer    string `json:"peer"`
			Deleted int64  `json:"deleted"`
		}{peer, count})
	}
	a.notef("Sessions deleted: %d.", count)
	return nil
}

// encryptedLine is what inspect prints of an encrypted frame under --json.
type encryptedLine struct {
	SessionID string         `json:"session_id,omitzero"`
	Init      bool           `json:"init"`
	Previous  uint32         `json:"pn"`
	Number    uint32         `json:"n"`
	Plaintext jsontext.Value `json:"plaintext,omitzero"`
	Problem   string         `json:"problem,omitzero"`
}

func lineOfEncrypted(x *traffic.Encrypted) *encryptedLine {
	line := &encryptedLine{Plaintext: x.Record().Plaintext, Problem: x.Record().Problem}
	if m := x.Message; m != nil {
		line.SessionID, line.Init, line.Previous, line.Number = m.SessionID, m.Init != nil, m.Header.Previous, m.Header.Number
	}
	return line
}

// encryptionFlags are --e2ee and --plain.
type encryptionFlags struct{ e2ee, plain bool }

func (f *encryptionFlags) bind(command *cobra.Command) {
	command.Flags().BoolVar(&f.e2ee, "e2ee", false, "encrypt the message end to end, and from now on the whole conversation")
	command.Flags().BoolVar(&f.plain, "plain", false, "do not encrypt this message, even in an encrypted conversation")
	command.MarkFlagsMutuallyExclusive("e2ee", "plain")
}

func (f *encryptionFlags) choice() agent.Encryption {
	switch {
	case f.e2ee:
		return agent.AlwaysEncrypt
	case f.plain:
		return agent.NeverEncrypt
	}
	return agent.KeepEncrypting
}
