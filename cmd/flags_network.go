package cmd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/agent/awiki"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
	"github.com/anpctl/anpctl/keys"
)

// networkFlags are the flags of every command that calls an endpoint. The zero value has the defaults.
type networkFlags struct {
	transportFlags
	documentFlags
	endpoint, bearerFile     string
	headers                  []string
	auth                     string
	noHopSignature, diagnose bool
	retries                  int

	command    *cobra.Command
	showedBase atomic.Bool
	fetches    bool // the command fetches what a lost socket has missed
	// onEvent, if set, gets the client's events in place of showEvent.
	onEvent func(client.Event)
}

var authSchemes = []string{string(client.AuthSignature), string(client.AuthDIDWba), string(client.AuthNone)}

func (f *networkFlags) bind(command *cobra.Command) {
	f.command = command
	f.transportFlags.bind(command)
	f.documentFlags.bind(command)
	flags := command.Flags()
	flags.StringVar(&f.endpoint, "endpoint", "", "use the endpoint at this https or wss `URL` instead of discovering one")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "add a `HEADER`, as \"Name: value\" (repeatable)")
	flags.StringVar(&f.bearerFile, "bearer-file", "", "authenticate with the token in this `FILE` (default: the token in $ANPCTL_BEARER)")
	flags.StringVar(&f.auth, "auth", "", "authenticate the HTTP request by `SCHEME`: signature (the default), didwba or none")
	flags.BoolVar(&f.noHopSignature, "no-hop-signature", false, "the same as --auth none; origin proofs are made as usual")
	_ = flags.MarkHidden("no-hop-signature") // the flag exists
	flags.BoolVar(&f.diagnose, "diagnose", false, "if the HTTP signature is refused, find the URL that the server expects")
	_ = command.RegisterFlagCompletionFunc("auth", cobra.FixedCompletions(authSchemes, cobra.ShellCompDirectiveNoFileComp))
	flags.IntVar(&f.retries, "retries", 0, "try again at most `N` times (default 10 after a lost answer, 5 for a busy server, 3 to connect, 2 after a timeout)")
	for _, name := range []string{"endpoint", "header", "retries"} {
		_ = command.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions)
	}
}

// agent returns an agent that acts as the chosen identity, or as nobody if the home has none.
func (a *app) agent(f *networkFlags) (*agent.Agent, error) {
	config := client.Config{BearerFile: f.bearerFile, Auth: client.Auth(strings.ToLower(f.auth)), Diagnose: f.diagnose, OnEvent: f.onEvent}
	switch {
	case f.auth != "" && !slices.Contains(authSchemes, string(config.Auth)):
		return nil, usagef("--auth takes %s, not %q", strings.Join(authSchemes, ", "), f.auth)
	case f.noHopSignature && f.auth != "" && config.Auth != client.AuthNone:
		return nil, usagef("--no-hop-signature cannot go with --auth %s", config.Auth)
	case f.noHopSignature:
		config.Auth = client.AuthNone
	}
	if config.OnEvent == nil {
		config.OnEvent = func(event client.Event) { a.showEvent(f, event) }
	}
	if f.command != nil && f.command.Flags().Changed("retries") {
		if config.Retries = &f.retries; f.retries < 0 {
			return nil, usagef("--retries cannot be negative")
		}
	}
	var err error
	if config.Header, err = parseHeaders(f.headers); err != nil {
		return nil, err
	}
	if token := a.getenv("ANPCTL_BEARER"); token != "" && f.bearerFile == "" {
		if config.Bearer, err = client.ParseToken(token); err != nil {
			return nil, fmt.Errorf("ANPCTL_BEARER %w", err)
		}
	}
	if config.Transport, err = a.transport(&f.transportFlags); err != nil {
		return nil, err
	}
	directory, err := a.directory(&f.documentFlags, &f.transportFlags)
	if err != nil {
		return nil, err
	}
	if config.Identity, err = a.identity(); errors.Is(err, keys.ErrNoIdentity) {
		config.Identity = nil
	} else if err != nil {
		return nil, err
	}
	home, err := a.home()
	if err != nil {
		return nil, err
	}
	if config.Identity != nil {
		if account, err := awiki.Open(home, config.Identity, config.Transport); err != nil {
			return nil, err
		} else if account != nil {
			config.Account = account
		}
	}
	return agent.New(config, directory, home), nil
}

func parseHeaders(lines []string) (http.Header, error) {
	header := http.Header{}
	for i, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		// The text is not quoted, since it may be a token.
		if !ok || !httpguts.ValidHeaderFieldName(name) {
			return nil, usagef(`-H takes "Name: value", and header %d has no valid name before a colon`, i+1)
		} else if !httpguts.ValidHeaderFieldValue(value) {
			return nil, usagef("the value of the header %s has a line break or another control character", name)
		}
		header.Add(name, value)
	}
	return header, nil
}

// endpointOf returns the endpoint that an argument names: a URL, or the service of a DID, a handle,
// a local identity or a HOST:PORT. --endpoint comes first, and "" means the identity's own.
func endpointOf(ctx context.Context, f *networkFlags, c *agent.Agent, text string) (client.Endpoint, error) {
	switch text = strings.TrimSpace(text); {
	case f.endpoint != "":
		return c.Endpoint(f.endpoint)
	case text == "":
		return c.Home()
	case strings.Contains(text, "://") && !strings.HasPrefix(text, "wba://"):
		return c.Endpoint(text)
	}
	if _, err := c.Directory.Parse(text); err != nil && !agent.LooksLikeDID(text) && !strings.Contains(text, "://") {
		if host, port, err := net.SplitHostPort(text); strings.Contains(text, "/") || hasPassword(text) {
			return c.Endpoint("https://" + text)
		} else if err == nil {
			text = "did:wba:" + host + "%3A" + port
		}
	}
	did, err := c.Directory.Recipient(ctx, text)
	if err != nil {
		return client.Endpoint{}, err
	}
	return c.Discover(ctx, did)
}

// clientFailure gives an error of the client its exit code.
func clientFailure(err error) error {
	if _, coded := errors.AsType[exitError](err); coded || err == nil {
		return err
	}
	switch {
	case isA[*client.LookupError](err): // it may wrap a transport error, and has its own codes
		return exitError{lookupExit(err), err}
	case isA[*client.StatusError](err), isA[*agent.KeyServiceError](err):
		return exitError{exitRefused, err}
	case isA[*transport.Error](err):
		return exitError{exitNoAnswer, err}
	case isA[*client.RefusedError](err), isA[*client.AnswerError](err), isA[*agent.LintError](err), errors.Is(err, wire.ErrTooLong):
		return exitError{exitWrong, err}
	}
	return err
}

func isA[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// longWait is a pause before a retry that the user should hear of.
const longWait = 2 * time.Second

// showEvent tells on stderr what the client is doing.
func (a *app) showEvent(f *networkFlags, event client.Event) {
	switch event.Kind {
	case client.Sent:
		if f.verbose {
			a.traceBody("> ", event.Data)
		}
	case client.Received:
		if f.verbose {
			a.traceBody(fmt.Sprintf("< (%.1f ms) ", event.Duration.Seconds()*1000), event.Data)
		}
	case client.Unsolicited:
		a.notef("note: %s sent a frame that answers no call:", event.Endpoint)
		a.traceBody("", event.Data)
	case client.Unstored:
		a.notef("note: this frame was pushed and is not in the inbox: %v", event.Err)
		a.traceBody("", event.Data)
	case client.Retrying:
		// A short wait leaves no trace, so that a call that fails in the end has one message.
		line := fmt.Sprintf("trying again in %v: %v", event.Duration.Round(time.Millisecond), client.ProblemOf(event.Err))
		if f.verbose || event.Duration >= longWait {
			a.notef("note: %s", line)
		} else {
			a.stderr.progress(ansi.Truncate(safetext.Escape(secret.MaskText(line)), max(a.stderr.Width-1, 20), "…"))
		}
	case client.Notice:
		a.notef("note: %s", event.Text)
	case client.SignatureRefused:
		if !f.showedBase.Swap(true) {
			a.notef("note: %s refused a signature over:\n  %s", event.Endpoint, strings.ReplaceAll(string(event.Data), "\n", "\n  "))
			if !f.diagnose {
				a.notef("A server behind a proxy often rebuilds another URL; --diagnose looks for it.")
			}
		}
	case client.Diagnosed:
		fmt.Fprintln(a.stderr, a.stderr.Warn("cause:"), safetext.Lines(event.Text))
	case client.Disconnected:
		a.notef("gap: disconnected at %s: %v", time.Now().Format(time.TimeOnly), client.ProblemOf(event.Err))
	case client.Connected:
		switch {
		case event.Duration == 0:
			a.notef("Listening on %s", event.Endpoint)
		case f.fetches:
			a.notef("gap: reconnected after %v; what came meanwhile is fetched", event.Duration.Round(time.Millisecond))
		default:
			a.notef("gap: reconnected after %v; a server that keeps no mailbox does not repeat what it pushed meanwhile", event.Duration.Round(time.Millisecond))
		}
	}
}

// traceBody shows a frame or body on one line of stderr, whole but for its secrets.
func (a *app) traceBody(lead string, data []byte) {
	fmt.Fprintln(a.stderr, lead+safetext.Escape(string(safetext.JSON(wire.Compact(secret.MaskJSON(data))))))
}

// hasPassword tells user:password@host from a name, which an error would quote whole.
func hasPassword(address string) bool {
	user, _, found := strings.Cut(address, "@")
	return found && strings.Contains(user, ":")
}
