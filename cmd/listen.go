package cmd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/cli/ballast"
	"github.com/anpctl/anpctl/internal/cli/pipe"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

type listenOptions struct {
	network           networkFlags
	count             int
	unverified, reply bool
	trustServer       bool
	exec              string
}

func newListenCommand(a *app) *cobra.Command {
	var o listenOptions
	command := &cobra.Command{
		Use:   "listen [URL]",
		Short: "Receive messages into the inbox, and print the verified ones",
		Long: `Open a WebSocket to the identity's own endpoint, or to URL, and store every frame
in the inbox. Print each message as a JSON line, once, if its origin proof is
valid and it is addressed to this identity. Any other frame is held back, with
the reason on stderr. Anybody can make a DID, so look at meta.sender_did before
you act on a message.

An encrypted message is printed once it decrypts, with its plaintext as params.body.
Where the endpoint offers encryption, listen keeps the identity's prekeys published.

A group's messages are printed like any other, except the identity's own. Its
events, and a gap in its order, each get a line on stderr.

An AWiki server passes on no proofs. For an identity from "anpctl keys register",
--trust-server prints its messages on that server's word, and listen also fetches
what the server does not push.

What was not printed, or not read from the pipe, is printed by the next run.
"anpctl inbox" shows all of it again.

With --exec, a shell command runs for each message, with the line on its standard
input. Only exit code 0 marks the message as read; otherwise the next run offers
it again. With --reply, what the command prints is sent back.

In URL's query, {token} stands for the bearer token.`,
		Example: `  anpctl send bob hello && anpctl listen -i bob --count 1 |
    jq -r .params.body.text
  anpctl send bob ping
  anpctl listen -i bob --count 1 --reply \
    --exec 'jq -r .params.body.text | tr i o'`,
		Args: needArgs(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case o.count < 1 && command.Flags().Changed("count"):
				return usagef("--count must be at least 1")
			case o.exec == "" && (o.reply || command.Flags().Changed("exec")):
				return usagef("give --exec the command that handles each message")
			case o.reply && o.unverified:
				return usagef("--reply cannot go with --unverified: the reply would go to whoever a forgery names")
			}
			return clientFailure(a.runListen(command.Context(), &o, append(args, "")[0]))
		},
	}
	flags := command.Flags()
	flags.IntVarP(&o.count, "count", "n", 0, "stop after `N` messages")
	flags.StringVar(&o.exec, "exec", "", "run the shell `COMMAND` for each message, in place of printing it")
	flags.BoolVar(&o.reply, "reply", false, "send the output of --exec back to the sender, or to the group")
	flags.BoolVar(&o.unverified, "unverified", false, "print every frame, also one that is forged, repeated or no message")
	flags.BoolVar(&o.trustServer, "trust-server", false, "also print messages without a proof from the identity's own server")
	o.network.bind(command)
	return command
}

func (a *app) runListen(ctx context.Context, o *listenOptions, url string) error {
	if _, err := a.identity(); err != nil {
		return err
	} else if err := a.refuseIdentityName(url); err != nil {
		return err
	}
	self, err := a.agent(&o.network)
	if err != nil {
		return err
	}
	defer self.Close()
	var endpoint client.Endpoint
	if url = cmp.Or(url, o.network.endpoint); url != "" {
		endpoint, err = self.Endpoint(url)
	} else {
		endpoint, err = self.PushEndpoint()
	}
	if err != nil {
		return err
	}
	ctx, release := untilStopped(ctx)
	defer release()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	ballast.Hold(32 << 20)

	handler := &commandHandler{app: a, self: self, command: o.exec, reply: o.reply}
	deliver := handler.handle
	if o.exec == "" {
		deliver = a.printer(ctx, stop, o.count > 0)
	}
	receiver := agent.Receiver{
		Count: o.count, Unverified: o.unverified, OneByOne: o.exec != "",
		OnVerdict: func(m inbox.Message, report *inspect.Report) { a.showVerdict(m, report, o.unverified) },
		OnGroup:   func(m inbox.Message) { a.noteGroup(self.Directory, m) },
		Deliver: func(ctx context.Context, m inbox.Message) error {
			a.noteUnverified(m)
			return deliver(ctx, m)
		},
	}
	a.useAccount(o, self, endpoint, &receiver)
	ended := make(chan error, 1)
	go func() { ended <- self.Receive(ctx, endpoint, receiver) }()
	const lastResort = 20 * time.Second // as when stderr is a pipe that nobody reads
	context.AfterFunc(ctx, func() { time.AfterFunc(lastResort, func() { ended <- exitWith(exitUsage) }) })
	switch err = <-ended; {
	case isClosedPipe(err):
		return nil // the reader has all that it wants
	case err == nil && ctx.Err() == nil && handler.failed.Load():
		return exitWith(exitWrong)
	}
	return err
}

// untilStopped ends its context on every signal that would end the process, so that what is on its
// way can still be stored. A second signal does not cut that short, since timeout(1) sends two.
func untilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	// A closed pipe must come back as an error. Ignoring the signal would do that too, but commands would inherit it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signal.NotifyContext(ctx, signals...)
}

// printer returns what prints a message, and calls stop when the next command in the pipe has exited.
func (a *app) printer(ctx context.Context, stop func(), willExit bool) func(context.Context, inbox.Message) error {
	file, _ := a.stdout.writer.(*os.File)
	out := pipe.NewWriter(a.stdout, file)
	out.WillExit = willExit
	go func() {
		for ticks := time.Tick(250 * time.Millisecond); ctx.Err() == nil; <-ticks {
			if out.Closed() {
				stop()
			}
		}
	}()
	return func(ctx context.Context, m inbox.Message) error { return out.WriteLine(ctx, a.messageLine(m)) }
}

// messageLine is a stored message as listen prints it.
func (a *app) messageLine(m inbox.Message) []byte {
	line := wire.AsLine(m.Readable())
	if a.stdout.terminal {
		line = safetext.JSON(line)
	}
	return append(line, '\n')
}

func (a *app) noteUnverified(m inbox.Message) {
	if !m.State.Genuine() && m.State != inbox.Sent && !m.State.OnServersWord() {
		fmt.Fprintln(a.stderr, a.stderr.Warn("unverified:"), cmp.Or(m.Reason, "it has not been judged yet"))
	}
}

func (a *app) showVerdict(m inbox.Message, report *inspect.Report, willPrint bool) {
	if !m.State.Genuine() && !willPrint {
		fmt.Fprintln(a.stderr, a.stderr.Warn("not printed:"), m.Reason)
		if len(m.Frame) <= 16<<10 {
			a.traceBody("", m.Frame)
		} else {
			a.notef(`The frame has %s; "anpctl inbox --unverified" shows it.`, wire.Size(int64(len(m.Frame))))
		}
	}
	a.showFindings("<frame>", wire.Item{}, report) // with no excerpt, which would not be masked
}
