package cmd

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/bridge"
	"github.com/anpctl/anpctl/internal/bridge/ndp"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

func newBridgeCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "bridge",
		Short: "Offer anpctl, ANP endpoints and NPS nodes over MCP, A2A and gRPC",
		Long: `Run a two-way NPS Bridge Node (NPS-CR-0010).

Inbound, MCP, A2A and gRPC clients call anpctl's own tools, an ANP endpoint, a
described agent or NWP nodes. Outbound, NPS clients call HTTP, MCP, A2A and gRPC
servers.`,
		Example: `  anpctl bridge serve --stdio < /dev/null
  anpctl bridge announce`,
		RunE: showSubcommands,
	}
	command.AddCommand(newBridgeServeCommand(a), newBridgeAnnounceCommand(a))
	return command
}

// bridgeFlags describe a bridge. "bridge announce" takes the same ones as "bridge serve".
type bridgeFlags struct {
	network                          networkFlags
	listen, nid, agent               string
	nodes, endpoints, nodeTokens     []string
	agents, authorized               []string
	inbound, outbound, allow         []string
	tokenFile, certFile, certKeyFile string
	maxBody                          mebibytesFlag
	stdio, tools                     bool
}

var (
	inboundProtocols  = []string{nps.MCP, nps.A2A, nps.GRPC}
	outboundProtocols = []string{nps.HTTP, nps.MCP, nps.A2A, nps.GRPC}
)

func (f *bridgeFlags) bind(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.listen, "listen", bridge.DefaultListen,
		"serve every protocol on `ADDR`; port 0 takes a free one")
	flags.BoolVar(&f.stdio, "stdio", false, "serve MCP on standard input and output, and open no port")
	flags.StringArrayVar(&f.nodes, "node", nil, "front the NWP node at a base URL, as `NAME=URL` (repeatable)")
	flags.StringArrayVar(&f.endpoints, "anp", nil,
		"front an ANP endpoint, as `NAME=URL`, and sign for its callers (repeatable)")
	flags.StringArrayVar(&f.agents, "agent", nil,
		"front the agent described at a URL, DID or handle, as `NAME=URL`, and sign for its callers (repeatable)")
	flags.StringArrayVar(&f.authorized, "authorize", nil,
		"consent to every call of an agent's humanAuthorization method, as `NAME=METHOD` (repeatable)")
	flags.BoolVar(&f.tools, "tools", false, "offer anpctl's own tools beside --node, --anp and --agent")
	flags.StringSliceVar(&f.inbound, "inbound", inboundProtocols, "serve the protocols in this `LIST`, or none")
	flags.StringSliceVar(&f.outbound, "outbound", nil, "dispatch to the protocols in this `LIST`: http, mcp, a2a, grpc")
	flags.StringArrayVar(&f.allow, "allow", nil,
		"dispatch only under this `URL-PREFIX`, which may be private or plain (repeatable; default: any public https URL)")
	flags.StringVar(&f.tokenFile, "token-file", "", "require the bearer token in this `FILE` from every caller")
	flags.StringVar(&f.certFile, "tls-cert", "", "serve TLS with the certificate in this PEM `FILE`")
	flags.StringVar(&f.certKeyFile, "tls-key", "", "the PEM `FILE` with the key of --tls-cert, if that file lacks it")
	flags.StringArrayVar(&f.nodeTokens, "node-token-file", nil,
		"present a bearer token to a node, as `NAME=FILE` (repeatable)")
	flags.StringVar(&f.agent, "agent-nid", "", "tell nodes that the caller is this `NID`, in X-NWP-Agent")
	flags.StringVar(&f.nid, "nid", bridge.DefaultNID, "the bridge's own `NID`")
	f.maxBody.sizeFlag = bridge.DefaultMaxBody
	flags.Var(&f.maxBody, "max-body", "refuse a request of more than this `SIZE`; a bare number counts MiB")
	f.network.bind(command)
	_ = flags.MarkHidden("endpoint")
	for flag, values := range map[string][]string{
		"listen":  {bridge.DefaultListen, "127.0.0.1:0"},
		"inbound": append(slices.Clip(inboundProtocols), "none"), "outbound": outboundProtocols,
		"node": nil, "anp": nil, "agent": nil, "authorize": nil,
		"allow": nil, "agent-nid": nil, "nid": nil, "max-body": nil,
	} {
		_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
	}
}

// config returns the bridge's own settings. It has no nodes and no signer yet.
func (f *bridgeFlags) config() (config bridge.Config, err error) {
	config = bridge.Config{
		Listen: f.listen, NID: f.nid, Version: version(), MaxBody: int(f.maxBody.sizeFlag), Allow: f.allow,
		Timeout: cmp.Or(f.network.timeout, transport.DefaultTimeout),
	}
	if config.Declared.Inbound, err = protocolList("--inbound", f.inbound, inboundProtocols); err != nil {
		return config, err
	}
	if config.Declared.Outbound, err = protocolList("--outbound", f.outbound, outboundProtocols); err != nil {
		return config, err
	}
	if err := f.checkCombination(config.Declared); err != nil {
		return config, err
	}
	if f.tokenFile != "" {
		if config.Token, err = client.ReadToken(f.tokenFile); err != nil {
			return config, fmt.Errorf("--token-file: %w", err)
		}
	}
	if f.certFile != "" {
		certificate, err := tls.LoadX509KeyPair(f.certFile, cmp.Or(f.certKeyFile, f.certFile))
		if err != nil {
			return config, fmt.Errorf("--tls-cert: %w", err)
		}
		config.Certificate = &certificate
	}
	return config, nil
}

func (f *bridgeFlags) checkCombination(declared nps.Declaration) error {
	usesPort := len(declared.Outbound) > 0 || f.network.command.Flags().Changed("listen")
	switch {
	case f.network.endpoint != "":
		return usagef("name an ANP endpoint with --anp NAME=URL, not --endpoint")
	case f.maxBody.sizeFlag < 1<<20 || f.maxBody.sizeFlag > 64<<20:
		return usagef("--max-body must be from 1 to 64 MiB")
	case f.certKeyFile != "" && f.certFile == "":
		return usagef("--tls-key needs --tls-cert")
	case len(f.allow) > 0 && len(declared.Outbound) == 0:
		return usagef("--allow limits what --outbound reaches, and no protocol is outbound")
	case f.stdio && (usesPort || !slices.Contains(declared.Inbound, nps.MCP)):
		return usagef("--stdio serves MCP alone and opens no port, so it goes with neither --listen nor --outbound, and needs mcp in --inbound")
	}
	return nil
}

// protocolList returns the named protocols in lower case, sorted.
func protocolList(flag string, given, known []string) (protocols []string, err error) {
	for _, name := range given {
		switch name = strings.ToLower(strings.TrimSpace(name)); {
		case slices.Contains(known, name):
			protocols = append(protocols, name)
		case name != "none" || len(given) > 1:
			return nil, usagef("%s takes none, or any of %s; not %q", flag, strings.Join(known, ", "), name)
		}
	}
	slices.Sort(protocols)
	return slices.Compact(protocols), nil
}

func (a *app) bridgeSigner() (*ndp.Signer, error) {
	home, err := a.home()
	if err != nil {
		return nil, err
	}
	return ndp.OpenSigner(home.Bridge())
}
