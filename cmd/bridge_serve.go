package cmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/bridge"
	"github.com/anpctl/anpctl/internal/bridge/mcpserver"
	"github.com/anpctl/anpctl/internal/cli/ballast"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

func newBridgeServeCommand(a *app) *cobra.Command {
	var f bridgeFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the bridge",
		Long: `Run the bridge. One port serves MCP at /mcp, A2A at /a2a, gRPC, and NWP with the
manifest at /.nwm and the Announce at /.announce. --stdio serves MCP alone.

With no --node, --anp or --agent, the tools are anpctl's own lint, verify, explain
and canon. Every tool and skill is named node__action.

It listens on loopback, and refuses requests that web pages make. Any other
address needs --token-file and --tls-cert. --anp and --agent sign as you, so they need
--token-file or --stdio. Ctrl+C lets the calls in flight finish.`,
		Example: `  echo '{"jsonrpc":"2.0","id":1,"method":"tools/list"}' |
    anpctl bridge serve --stdio
  anpctl bridge serve --stdio -i alice --anp chat=https://example.com/anp
  anpctl bridge serve --node shop=https://example.com/shop --outbound http,mcp`,
		Args: needArgs(0, 0),
		RunE: func(command *cobra.Command, _ []string) error { return a.runBridgeServe(command.Context(), &f) },
	}
	f.bind(command)
	return command
}

func (a *app) runBridgeServe(ctx context.Context, f *bridgeFlags) error {
	config, err := f.config()
	if err != nil {
		return err
	}
	if f.network.verbose {
		config.Record = a.showBridgeEvent
	}
	if !f.stdio {
		if _, err := config.Announcement(); err != nil {
			return usageError{err}
		}
	}
	if config.Nodes, err = a.bridgeNodes(f, config); err != nil {
		return err
	}
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	if f.stdio {
		stdin := a.openStdin()
		defer stdin.Close()
		if isTerminal(a.stdin) {
			a.notef("Serving MCP on standard input and output, for a client that starts this command. Ctrl+D ends it.")
		}
		return mcpserver.New(config.Nodes, config.Version, config.MaxBody).ServeStdio(ctx, stdin, a.stdout)
	}

	if len(config.Declared.Outbound) > 0 {
		t, err := a.transport(&f.network.transportFlags)
		if err != nil {
			return err
		}
		config.Roots = t.Roots()
	}
	if config.Signer, err = a.bridgeSigner(); err != nil {
		return err
	}
	node, err := bridge.Listen(config)
	if err != nil {
		return err
	}
	if err := a.showBridge(node.Addresses, config); err != nil {
		return err
	}
	go config.Nodes.List(ctx) // so that a mistyped URL shows now, not at the first call
	ballast.Hold(32 << 20)
	return node.Serve(ctx)
}

func (a *app) showBridge(at bridge.Addresses, config bridge.Config) error {
	if a.json {
		return a.printJSON(at)
	}
	fmt.Fprintln(a.stderr, a.stderr.Bold("Serving the bridge")+a.stderr.Faint("  (Ctrl+C stops it)"))
	row := func(name, value string) {
		fmt.Fprintln(a.stderr, a.stderr.Faint(fmt.Sprintf("  %-9s ", name))+safetext.Escape(value))
	}
	for _, inbound := range [][2]string{{"MCP", at.MCP}, {"A2A", at.A2A}, {"gRPC", at.GRPC}} {
		if slices.Contains(config.Declared.Inbound, strings.ToLower(inbound[0])) {
			row(inbound[0], inbound[1])
		}
	}
	row("NWP", at.NWP)
	if len(config.Declared.Inbound) > 0 {
		row("nodes", strings.Join(config.Nodes.Names(), ", "))
	}
	if len(config.Declared.Outbound) > 0 {
		row("outbound", strings.Join(config.Declared.Outbound, ", ")+" to "+
			cmp.Or(strings.Join(config.Allow, ", "), "public https URLs"))
	}
	if config.Token != "" {
		row("token", "required")
	}
	return nil
}

func (a *app) showBridgeEvent(event nps.Event) {
	line := fmt.Sprintf("%-9s %s (%.1f ms)",
		event.Outcome, safetext.Clip(event.Subject, 120), event.Took.Seconds()*1000)
	if event.Err != nil {
		line += ": " + safetext.Clip(event.Err.Error(), 400)
	}
	fmt.Fprintln(a.stderr, line)
}
