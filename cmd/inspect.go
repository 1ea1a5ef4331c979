package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/tui"
)

type inspectOptions struct {
	network               networkFlags
	at                    atFlag
	url                   urlFlag
	proxy, record, filter string
	demo                  bool
}

func newInspectCommand(a *app) *cobra.Command {
	var o inspectOptions
	command := &cobra.Command{
		Use:   "inspect [URL|FILE]",
		Short: "Watch ANP traffic, with each field judged beside its value",
		Long: `Show ANP traffic as it happens, with each field judged beside its value.

  anpctl inspect wss://HOST/PATH    your own socket, on which you can send
  anpctl inspect --proxy ADDR URL   a relay between an agent and its server
  anpctl inspect FILE               recorded traffic; "-" is standard input
  anpctl inspect --demo             good and faulty traffic, with no set-up

A file may hold plain messages, a capture, raw HTTP, the output of curl -v or
curl -i, a curl command, a HAR, a log or a wscat transcript.

With no argument it reads a pipe or, on a terminal, opens the identity's own
socket. It takes nothing from a mailbox of "anpctl serve".

Every frame is linted and verified, and checked against earlier ones: answers
are paired with requests, and reused ids, operations and nonces are flagged.
Secrets are masked. Press ? for the keys.

With no terminal it prints a line per frame. For a file it then exits 1 if a
message is wrong, and 4 if the only trouble is a DID document that is unreachable.`,
		Example: `  anpctl inspect --demo
  anpctl inspect --demo --filter 'is:error from:alice' | cat
  anpctl inspect --proxy 127.0.0.1:8443 wss://localhost:7443/anp --record trace
  anpctl build direct.send --to bob text=hello | anpctl sign |
    anpctl inspect --json`,
		Args: needArgs(0, 1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.runInspect(command.Context(), &o, strings.TrimSpace(strings.Join(args, "")))
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.proxy, "proxy", "", "relay to the URL from this loopback `ADDR`, and show what passes")
	flags.StringVar(&o.record, "record", "", "write every frame to this new capture `FILE`")
	flags.StringVar(&o.filter, "filter", "",
		"show only the frames that pass `EXPR`: text, method:, from:, to:, id:, conn:, rule:, is:error")
	flags.BoolVar(&o.demo, "demo", false, "show traffic between two throw-away agents and a local endpoint")
	_ = command.RegisterFlagCompletionFunc("proxy",
		cobra.FixedCompletions([]string{"127.0.0.1:8443"}, cobra.ShellCompDirectiveNoFileComp))
	_ = command.RegisterFlagCompletionFunc("filter", completeFilter)
	o.at.bind(command)
	o.url.bind(command)
	o.network.bind(command)
	return command
}

func completeFilter(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	words := []string{"method:", "from:", "to:", "id:", "conn:", "rule:"}
	for _, state := range traffic.States() {
		words = append(words, "is:"+state)
	}
	return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

func (a *app) runInspect(ctx context.Context, o *inspectOptions, argument string) (err error) {
	filter, err := traffic.ParseFilter(o.filter)
	if err != nil {
		return usagef("--filter: %w", err)
	}
	onScreen := a.hasScreen()
	if onScreen {
		defer a.holdStderr()()
	}
	source, err := a.openTraffic(ctx, o, argument, onScreen)
	if err != nil {
		return clientFailure(err)
	}
	defer source.close()

	config := traffic.Config{At: o.at.clock(), AtCreated: o.at.created, Live: source.live}
	config.InOrder = !source.live && !onScreen
	if config.Resolver, err = a.directory(&o.network.documentFlags, &o.network.transportFlags); err != nil {
		return err
	}
	if config.Given, err = keys.LoadDocuments(o.network.paths...); err != nil {
		return err
	}
	if home, err := a.home(); err == nil { // a file can be inspected without one
		config.Inboxes = e2ee.NewInboxes(home)
		defer config.Inboxes.Close()
	}
	if o.record != "" {
		if config.Record, err = capture.Create(o.record); err != nil {
			return fmt.Errorf("--record: %w", err)
		}
		defer func() { err = cmp.Or(endRecording(config.Record, o.record), err) }()
	}
	if onScreen {
		return clientFailure(a.inspectOnScreen(ctx, source, config, filter, o.record))
	}
	return clientFailure(a.inspectInLines(ctx, source, config, filter))
}

// endRecording leaves no empty capture behind, which would be in the way of the next try.
func endRecording(record *capture.Writer, path string) error {
	err := record.Close()
	if file, statErr := os.Stat(path); statErr == nil && file.Size() == 0 {
		err = errors.Join(err, os.Remove(path))
	}
	if err != nil {
		return fmt.Errorf("--record: %w", err)
	}
	return nil
}

// hasScreen reports whether there is a terminal to draw on and to take keys from.
func (a *app) hasScreen() bool {
	if a.json || !a.stdout.terminal || a.getenv("TERM") == "dumb" {
		return false
	}
	if isTerminal(a.stdin) {
		return true
	}
	for _, console := range []string{"/dev/tty", "CONIN$"} {
		if file, err := os.Open(console); err == nil {
			file.Close()
			return true
		}
	}
	return false
}

func (a *app) inspectOnScreen(ctx context.Context, source *trafficSource,
	config traffic.Config, filter *traffic.Filter, recording string,
) error {
	// Left alone, the collector would let a full log take twice its size. It does not count the
	// program's code, and a large frame can arrive while it runs.
	const unseen = 72 << 20
	if a.getenv("GOMEMLIMIT") == "" {
		defer debug.SetMemoryLimit(debug.SetMemoryLimit(traffic.MaxMemory - unseen))
	}
	log := traffic.NewLog(traffic.MaxFrames, traffic.MaxBytes)
	judge := traffic.NewJudge(config, log)
	screen := tui.Config{
		Log: log, Filter: filter, Title: source.name, Recording: recording,
		Follow: source.live || source.pausing, Color: a.stdout.Color, Explain: judge.Explain, Save: judge.Save,
		Copy: tui.Clipboard(a.stdout.writer, a.getenv("SSH_CONNECTION") != ""),
	}
	if source.composer != nil {
		screen.Composer = source.composer
	}
	return tui.Run(ctx, a.stdout.writer, screen, func(ctx context.Context) error { return judge.Run(ctx, source.run) })
}

// holdStderr keeps notices off the screen until the returned function is called.
func (a *app) holdStderr() (release func()) {
	if !a.stderr.terminal {
		return func() {}
	}
	swap := func(to io.Writer) (old io.Writer) {
		a.stderr.mu.Lock()
		defer a.stderr.mu.Unlock()
		old, a.stderr.writer = a.stderr.writer, to
		return old
	}
	var held heldText
	terminal := swap(&held)
	return func() {
		swap(terminal)
		fmt.Fprint(a.stderr, held.String())
	}
}

// heldText keeps the first writes that fit a megabyte.
type heldText struct{ strings.Builder }

func (h *heldText) Write(p []byte) (int, error) {
	if h.Len()+len(p) <= 1<<20 {
		h.Builder.Write(p)
	}
	return len(p), nil
}
