package cmd

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/agent/awiki"
	"github.com/anpctl/anpctl/internal/net/localca"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/safetext"
)

// transportFlags say how to reach other hosts. The zero value has the defaults.
type transportFlags struct {
	mapHosts, caFiles []string
	certFile, keyFile string
	timeout           time.Duration
	verbose           bool

	built *transport.Transport
}

func (f *transportFlags) bind(command *cobra.Command) {
	flags := command.Flags()
	flags.StringArrayVar(&f.mapHosts, "map-host", nil, "reach a host at another base URL, as `HOST=URL` (repeatable)")
	flags.StringArrayVar(&f.caFiles, "cacert", nil, "also trust the CA certificates in this PEM `FILE`")
	flags.StringVar(&f.certFile, "cert", "", "present the TLS client certificate in this PEM `FILE`")
	flags.StringVar(&f.keyFile, "key", "", "the PEM `FILE` with the key of --cert, if that file lacks it")
	flags.DurationVar(&f.timeout, "timeout", transport.DefaultTimeout, "how long one exchange may take, as a `DURATION` such as 500ms or 2m")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "show each exchange and its timing on stderr, with tokens masked")
	_ = command.RegisterFlagCompletionFunc("map-host", cobra.NoFileCompletions)
	timeouts := cobra.FixedCompletions([]string{"5s", "30s", "2m"}, cobra.ShellCompDirectiveNoFileComp)
	_ = command.RegisterFlagCompletionFunc("timeout", timeouts)
}

// transport returns the command's one transport, so that a host trusted once is trusted throughout.
func (a *app) transport(f *transportFlags) (*transport.Transport, error) {
	if f.built != nil {
		return f.built, nil
	}
	if f.timeout < 0 {
		return nil, usagef("--timeout cannot be negative")
	}
	config := transport.Config{
		CAFiles: f.caFiles, CertFile: f.certFile, KeyFile: f.keyFile, MapHosts: f.mapHosts, Timeout: f.timeout,
		Getenv:    a.getenv,
		UserAgent: "anpctl",
		OnPlain: func(origin string) {
			a.notef("note: %s is not encrypted; ANP requires TLS everywhere but in local tests", origin)
		},
	}
	if home, err := a.home(); err == nil { // without a home there is no local CA to trust
		config.LocalCAFile = localca.CertFile(string(home))
		store, _ := a.store()                                                                // it needs only the home
		config.MapHosts = append(awiki.HostMappings(home, store, a.identity), f.mapHosts...) // the later one wins
	}
	if f.verbose {
		config.OnRequest = func(r transport.Request) { a.trace(">", r.Method+" "+r.URL, r.Header) }
		config.OnResponse = func(r transport.Response) {
			line := fmt.Sprintf("%s %d %s (%s)", r.Proto, r.Status, http.StatusText(r.Status), timing(r))
			a.trace("<", line, r.Header)
		}
	}
	var err error
	f.built, err = transport.New(config)
	return f.built, err
}

// trace shows a line and its headers for -v, in one write, since exchanges may overlap.
func (a *app) trace(mark, line string, header http.Header) {
	var text strings.Builder
	fmt.Fprintln(&text, mark, safetext.Escape(line))
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			fmt.Fprintln(&text, a.stderr.Faint(mark+" "+safetext.Escape(name+": "+value)))
		}
	}
	fmt.Fprint(a.stderr, text.String())
}

func timing(r transport.Response) string {
	var steps []string
	add := func(step string, at time.Duration) {
		if at > 0 {
			steps = append(steps, fmt.Sprintf("%s %.1f ms", step, at.Seconds()*1000))
		}
	}
	add("connected at", r.Connected)
	add("TLS at", r.Secured)
	add("answered at", r.Answered)
	return strings.Join(steps, ", ")
}
