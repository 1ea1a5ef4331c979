package cmd

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/cli/ballast"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/server/attachment"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/keys"
)

type serveOptions struct {
	config            server.Config
	documents         documentFlags
	transport         transportFlags
	certFile, keyFile string
	faults            []string
}

func newServeCommand(a *app) *cobra.Command {
	var o serveOptions
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run a strict local ANP endpoint to develop against",
		Long: `Run a strict ANP endpoint, with TLS from this home's own CA. It hosts direct
messages, groups, attachments and prekeys over POST and WSS at /anp, pushes to a
socket whose upgrade is signed, and serves DID documents. It also publishes a
small agent at /agent/ad.json, for "anpctl describe".
A refused request is told why, in the answer and in the log.

Every identity of this home has a mailbox, and so has each --did-doc document.
An accepted message is on disk, and waits there until a listener has it.

To test a client's retries, give --fault one of these, and after it a rate such
as @20% (without one, every request is hit):
  drop            carry the request out, then cut the connection
  delay=DURATION  carry it out, and answer late
  error=CODE      refuse it with this JSON-RPC error, by number or name
  http=STATUS     refuse a POST with this HTTP status, as a gateway would`,
		Example: `  anpctl serve
  anpctl serve --listen 127.0.0.1:0 --json
  anpctl serve --require-hop-auth --fault drop@20% --fault delay=2s@5%`,
		Args: needArgs(0, 0),
		RunE: func(command *cobra.Command, _ []string) error { return a.serve(command.Context(), &o) },
	}
	flags := command.Flags()
	flags.StringVar(&o.config.Listen, "listen", server.DefaultListen, "listen on `ADDR`; port 0 takes a free one")
	flags.StringVar(&o.certFile, "tls-cert", "", "serve the certificate in this PEM `FILE`; needed beyond loopback")
	flags.StringVar(&o.keyFile, "tls-key", "", "the PEM `FILE` with the key of --tls-cert, if that file lacks it")
	flags.BoolVar(&o.config.RequireHopAuth, "require-hop-auth", false,
		"require an HTTP signature, or a token issued for one, on each call")
	flags.BoolVar(&o.config.AcceptDIDWba, "accept-didwba", false,
		"take the older Authorization: DIDWba header for a signature, though it covers no body")
	flags.StringArrayVar(&o.faults, "fault", nil, "inject a `FAULT[@RATE]` (repeatable)")
	flags.Uint64Var(&o.config.FaultSeed, "fault-seed", 0,
		"make faults hit the same requests on every run with this `NUMBER`")
	flags.IntVar(&o.config.Store.MailboxMessages, "mailbox-size", store.DefaultMailboxMessages,
		"refuse messages for a recipient that has `N` waiting")
	limits := &o.config.Objects
	limits.ObjectBytes, limits.TotalBytes = attachment.DefaultObjectBytes, attachment.DefaultTotalBytes
	flags.Var((*sizeFlag)(&limits.ObjectBytes), "object-limit", "refuse an attachment that is larger than `SIZE`")
	flags.Var((*sizeFlag)(&limits.TotalBytes), "storage-limit", "keep attachments of at most `SIZE` in all")
	o.documents.bind(command)
	o.transport.bind(command)
	for flag, values := range map[string][]string{
		"listen":        {server.DefaultListen, "127.0.0.1:0"},
		"fault":         {"drop@20%", "delay=2s@20%", "error=1012@20%", "http=503@20%"},
		"fault-seed":    nil,
		"mailbox-size":  nil,
		"object-limit":  nil,
		"storage-limit": nil,
	} {
		_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
	}
	return command
}

func (a *app) serve(ctx context.Context, o *serveOptions) error {
	config, err := a.serverConfig(o)
	if err != nil {
		return err
	}
	ballast.Hold(32 << 20)
	// With no spare thread, the store's writer would queue behind every request after each sync.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	log := newServeLog(a, config.Home)
	defer log.close()
	config.Log = log.add
	endpoint, err := server.Start(config)
	if err != nil {
		return err
	}
	if err = a.announce(endpoint, &config); err == nil {
		log.start()
		<-ctx.Done()
	}
	return cmp.Or(err, endpoint.Close())
}

func (a *app) serverConfig(o *serveOptions) (config server.Config, err error) {
	config = o.config
	switch {
	case config.Store.MailboxMessages < 1:
		return config, usagef("--mailbox-size must be at least 1")
	case o.keyFile != "" && o.certFile == "":
		return config, usagef("--tls-key needs --tls-cert")
	}
	for _, text := range o.faults {
		fault, err := server.ParseFault(text)
		if err != nil {
			return config, usageError{err}
		}
		config.Faults = append(config.Faults, fault)
	}
	if o.certFile != "" {
		certificate, err := tls.LoadX509KeyPair(o.certFile, cmp.Or(o.keyFile, o.certFile))
		if err != nil {
			return config, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.Certificate = &certificate
	}
	home, err := a.home()
	if config.Home = string(home); err != nil {
		return config, err
	}
	given, err := keys.LoadDocuments(o.documents.paths...)
	if err != nil {
		return config, fmt.Errorf("--did-doc: %w", err)
	}
	config.Documents, config.DocumentPaths = given.All(), o.documents.paths
	// The endpoint reads local documents itself, so that no second cache holds them.
	config.Resolver, err = a.directory(&documentFlags{offline: o.documents.offline, skipLocal: true}, &o.transport)
	return config, err
}

// announce says where the endpoint is, once it listens.
func (a *app) announce(endpoint *server.Server, config *server.Config) error {
	if a.json {
		return a.printJSON(struct {
			URL        string `json:"url"`
			WSURL      string `json:"ws_url"`
			ServiceDID string `json:"service_did"`
			CAFile     string `json:"ca_file"`
		}{endpoint.URL, endpoint.WSURL, endpoint.ServiceDID, endpoint.CAFile})
	}
	fmt.Fprintln(a.stderr, a.stderr.Bold("Serving ANP")+a.stderr.Faint("  (Ctrl+C stops it)"))
	row := func(name, value string) {
		if value != "" {
			fmt.Fprintln(a.stderr, a.stderr.Faint(fmt.Sprintf("  %-10s ", name))+safetext.Escape(value))
		}
	}
	row("POST", endpoint.URL)
	row("WSS", endpoint.WSURL)
	row("agent", strings.TrimSuffix(endpoint.URL, "/anp")+server.DescriptionPath)
	row("service", endpoint.ServiceDID)
	row("CA", endpoint.CAFile)
	row("mailboxes", listMailboxes(config))
	if config.RequireHopAuth {
		row("hop auth", "required")
	}
	if config.AcceptDIDWba {
		row("DIDWba", "accepted")
	}
	for _, fault := range config.Faults {
		row("fault", fmt.Sprintf("%s, on %.4g%% of requests", fault, 100*fault.Rate))
	}
	if namesAnotherEndpoint(config.Home, endpoint.URL) {
		row("note", "some identities name another URL; reach them with --endpoint")
	}
	fmt.Fprintln(a.stderr)
	return nil
}

func namesAnotherEndpoint(home, url string) bool {
	identities, _ := keys.OpenStore(home).List() // "keys list" reports a damaged one
	return slices.ContainsFunc(identities, func(identity *keys.Identity) bool {
		services := identity.Document.MessageServices()
		return !slices.ContainsFunc(services, func(s keys.Service) bool { return s.Endpoint == url })
	})
}

func listMailboxes(config *server.Config) string {
	const most = 8
	names := keys.OpenStore(config.Home).Names()
	if len(names) > most {
		names = append(names[:most:most], fmt.Sprintf("%d more", len(names)-most))
	}
	if len(config.Documents) > 0 {
		names = append(names, fmt.Sprintf("%d from --did-doc", len(config.Documents)))
	}
	return cmp.Or(strings.Join(names, ", "), `none yet; each "anpctl keys new NAME" adds one`)
}
