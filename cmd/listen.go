package cmd

import (
	"cmp"
	"context"
	"fmt"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/cli/pipewait"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

type listenOptions struct {
	network    networkFlags
	count      int
	unverified bool
}

func newListenCommand(a *app) *cobra.Command {
	var o listenOptions
	command := &cobra.Command{
		Use:   "listen [URL]",
		Short: "Print the verified messages that are pushed to an identity",
		Long: `Open a WebSocket to the identity's own endpoint, or to URL, and print each push as
a JSON line, once, if its origin proof holds and it is addressed to this identity.
Any other frame goes to stderr, whole, with the reason. Anybody can make a DID,
so look at meta.sender_did before you act on a message.

The local endpoint keeps a message until it has been written out. A message
whose signer's document cannot be fetched just now is kept in anpctl's home, and
printed when it verifies. A lost socket is opened again, and the gap is marked
on stderr.

In URL's query, {token} stands for the bearer token.`,
		Example: `  anpctl send bob hello && anpctl listen -i bob --count 1 | jq -r .params.body.text`,
		Args:    needArgs(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			if o.count < 1 && command.Flags().Changed("count") {
				return usagef("--count must be at least 1")
			}
			ctx, stop := untilInterrupted(command.Context())
			defer stop()
			return clientFailure(a.runListen(ctx, &o, append(args, "")[0]))
		},
	}
	command.Flags().IntVarP(&o.count, "count", "n", 0, "stop after printing `N` messages")
	command.Flags().BoolVar(&o.unverified, "unverified", false, "print every frame, also one that is forged, repeated or no message")
	o.network.bind(command)
	return command
}

func (a *app) runListen(ctx context.Context, o *listenOptions, url string) error {
	if _, err := a.identity(); err != nil {
		return err
	}
	c, err := a.agent(&o.network)
	if err != nil {
		return err
	}
	defer c.Close()
	var endpoint client.Endpoint
	if url = cmp.Or(url, o.network.endpoint); url != "" {
		endpoint, err = c.Endpoint(url)
	} else {
		endpoint, err = c.PushEndpoint()
	}
	if err != nil {
		return err
	}
	// A closed pipe must come back as an error, so that the server is told what was consumed.
	signal.Ignore(syscall.SIGPIPE)
	reader := pipewait.New(a.stdout.writer)
	printed := 0
	deliver := func(d agent.Delivery) error {
		a.explainDelivery(d, o.unverified)
		if d.Reason != "" && !o.unverified {
			return a.stderr.failure()
		}
		if _, err := a.stdout.Write(a.pushLine(d.Frame)); err != nil {
			return err
		}
		if err := reader.Wait(); err != nil {
			return err
		}
		if printed++; printed == o.count {
			return client.ErrEnough
		}
		return nil
	}
	ended := make(chan error, 1)
	go func() { ended <- c.Receive(ctx, endpoint, !o.unverified, deliver) }()
	select {
	case err = <-ended:
	case <-ctx.Done():
		select {
		case err = <-ended:
		case <-time.After(stuckAfter): // the message is not confirmed, so it will come again
		}
	}
	if isClosedPipe(err) {
		return nil // the reader has all that it wants
	}
	return err
}

// stuckAfter is how long an interrupted listener waits for a write to a pipe that nobody reads. It
// leaves time for a slow reader, and then for the goodbye to the server.
const stuckAfter = 3 * time.Second

// pushLine puts a frame on one line. One that is not JSON becomes a JSON string.
func (a *app) pushLine(frame []byte) []byte {
	if !jsontext.Value(frame).IsValid(jsontext.AllowDuplicateNames(true)) {
		frame = wire.Quote(string(frame))
	}
	line := wire.Compact(frame)
	if a.stdout.terminal {
		line = safetext.JSON(line)
	}
	return append(line[:len(line):len(line)], '\n')
}

func (a *app) explainDelivery(d agent.Delivery, printed bool) {
	switch {
	case d.Reason != "" && printed:
		fmt.Fprintln(a.stderr, a.stderr.Warn("unverified:"), d.Reason)
	case d.Reason != "":
		fmt.Fprintln(a.stderr, a.stderr.Warn("not printed:"), d.Reason)
		a.traceBody("", d.Frame)
	}
	a.showFindings("<frame>", wire.Item{}, &d.Report) // with no excerpt, which would not be masked
}
