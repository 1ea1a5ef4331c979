package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/conformance"
)

// checkTimeout is shorter than other commands', since a missing answer is a fault that check expects.
const checkTimeout = 10 * time.Second

type checkOptions struct {
	networkFlags
	to, socketURL, junit string
	only                 []string
	group, list          bool
}

func newCheckCommand(a *app) *cobra.Command {
	var o checkOptions
	command := &cobra.Command{
		Use:   "check DID|URL",
		Short: "Grade an endpoint against the ANP core binding (P1)",
		Long: `Send an endpoint requests that are right or wrong in one way each, over HTTPS
and WSS, and check its answers against P1. A failure shows the request, the
answer and what was expected. The endpoint is a URL, or the service of a DID, a
handle, a local identity or a HOST:PORT.

Without --to, only anp.get_capabilities and unknown methods are called, so
nothing is delivered or changed. With it, check also probes idempotency, target
binding and origin proofs: the recipient gets about twenty test messages, and
more from an endpoint that accepts what it should refuse. Where groups are
offered, it also creates a private one over each transport, and leaves it empty.
It may upload a few small objects, and use up some of the recipient's prekeys.

Exits 1 if the endpoint breaks a MUST. A broken SHOULD is a warning.`,
		Example: `  anpctl check https://localhost:7443/anp
  anpctl check alice --to alice --junit check.xml
  anpctl check --list`,
		Args: func(command *cobra.Command, args []string) error {
			if err := needArgs(0, 1)(command, args); err != nil {
				return (&junitFile{path: o.junit}).stopped(err)
			}
			return nil
		},
		ValidArgsFunction: a.completeIdentities,
		RunE: func(command *cobra.Command, args []string) error {
			if o.list {
				err := checkPatterns(o.only)
				if err == nil {
					a.listProbes(conformance.Probes(o.only...))
				}
				return err
			}
			report := &junitFile{path: o.junit}
			if err := report.start(); err != nil {
				return err
			}
			return report.stopped(clientFailure(a.check(command, &o, strings.Join(args, ""), report)))
		},
	}
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return (&junitFile{path: cmp.Or(junitFlag(os.Args[1:]), o.junit)}).stopped(usageError{err})
	})
	o.bind(command)
	flags := command.Flags()
	o.timeout, flags.Lookup("timeout").DefValue = checkTimeout, checkTimeout.String()
	_ = flags.MarkHidden("retries") // a lost answer is a finding here, so nothing is retried
	flags.StringVar(&o.to, "to", "",
		"also run the probes that send messages, to this `RECIPIENT`; with yourself, pushes are probed too")
	flags.BoolVar(&o.group, "group", false, "the recipient is a group of which you are a member")
	flags.StringVar(&o.socketURL, "ws-url", "", "the endpoint's socket is at this wss `URL`, not at its own")
	flags.StringSliceVar(&o.only, "only", nil,
		"run only these `PROBES`: ids, groups such as proof, or patterns, with commas between")
	flags.StringVar(&o.junit, "junit", "", "also write the results to this `FILE`, as JUnit XML")
	flags.BoolVar(&o.list, "list", false, "list the probes, and run none")
	_ = command.MarkFlagFilename("junit", "xml")
	_ = command.RegisterFlagCompletionFunc("to",
		func(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return a.completeIdentities(command, nil, typed)
		})
	_ = command.RegisterFlagCompletionFunc("ws-url", cobra.NoFileCompletions)
	_ = command.RegisterFlagCompletionFunc("only", completeProbes)
	return command
}

func completeProbes(*cobra.Command, []string, string) (ids []string, _ cobra.ShellCompDirective) {
	for _, p := range conformance.Probes() {
		ids = append(ids, cobra.CompletionWithDesc(p.ID, p.Title))
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) check(command *cobra.Command, o *checkOptions, target string, report *junitFile) error {
	if err := checkPatterns(o.only); err != nil {
		return err
	} else if target == "" && o.endpoint == "" {
		return usagef("name the endpoint to grade: %s", command.UseLine())
	}
	config, err := a.checkConfig(command.Context(), o, target)
	if err != nil {
		return err
	}
	defer config.Client.Close()
	report.endpoint = config.Endpoint.String()
	ctx, stop := untilInterrupted(command.Context())
	defer stop()
	a.stderr.progress("Connecting")
	results, err := conformance.Run(ctx, config)
	switch {
	case ctx.Err() != nil:
		err = exitError{exitNoAnswer, errors.New("interrupted; the results are not complete")}
	case isA[*conformance.AccessError](err):
		return exitError{exitRefused, err}
	case err != nil:
		return err
	}

	// The file comes first, since a closed pipe on stdout ends the process.
	err = report.finish(results, err)
	a.showResults(config.Endpoint.String(), results)
	if err == nil && conformance.Count(results).Failed > 0 {
		return exitWith(exitWrong)
	}
	return err
}

func (a *app) checkConfig(ctx context.Context, o *checkOptions, target string) (config conformance.Config, err error) {
	if o.group && o.to == "" {
		return config, usagef("--group says what --to is, and --to is missing")
	}
	c, err := a.agent(&o.networkFlags)
	if err != nil {
		return config, err
	}
	// The local endpoint pushes only copies, and the agent stores what another server pushes.
	notePush := sync.OnceFunc(func() { a.notef(`note: messages came meanwhile; "anpctl listen" prints them`) })
	config = conformance.Config{
		Client: c.Client, Resolver: c.Directory, Group: o.group, Only: o.only,
		OnProgress: func(done, total int, next conformance.Result) {
			a.stderr.progress(fmt.Sprintf("[%d/%d] %s %s", done+1, total, next.Transport, next.ID))
		},
		OnPush: func([]byte) { notePush() },
	}
	if o.to != "" {
		if config.To, err = c.Directory.Recipient(ctx, o.to); err != nil {
			return config, err
		}
		if config.Group = o.group || c.Directory.IsGroup(ctx, config.To, false); config.Group {
			config.GroupProfile = c.Directory.GroupProfile(ctx, config.To)
		}
	}
	if config.Endpoint, err = endpointOf(ctx, &o.networkFlags, c, target); err != nil {
		return config, err
	}
	config.Socket, err = socketToCheck(c, config.Endpoint, o.socketURL)
	return config, err
}

// socketToCheck returns the socket that the user typed or, for their own home server, saved.
func socketToCheck(c *agent.Agent, endpoint client.Endpoint, typed string) (*client.Endpoint, error) {
	if self := c.Identity(); typed == "" && self != nil && self.Settings.SendURL == endpoint.URL.String() {
		typed = self.Settings.ListenURL
	}
	if typed == "" {
		return nil, nil
	}
	socket, err := c.Endpoint(typed)
	return &socket, err
}

func checkPatterns(patterns []string) error {
	for _, pattern := range patterns {
		if len(conformance.Probes(pattern)) == 0 {
			return usagef("no probe matches %q; \"anpctl check --list\" shows them", pattern)
		}
	}
	return nil
}
