package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// callOptions are what send and call have in common.
type callOptions struct {
	network             networkFlags
	raw, dryRun, socket bool
	brief               bool // a terminal gets one line in place of the response
	quiet               bool // the command prints the result itself
	encryption          encryptionFlags
}

func (o *callOptions) bind(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&o.raw, "raw", false, "send it even with lint errors, or if the endpoint says that it cannot take it")
	flags.BoolVar(&o.dryRun, "dry-run", false, "print the envelope instead of sending it")
	flags.BoolVar(&o.socket, "ws", false, "call the endpoint over a WebSocket, as a wss URL does")
	o.network.bind(command)
}

const maxConcurrency = 1024

func newCallCommand(a *app) *cobra.Command {
	var (
		o           callOptions
		d           draftFlags
		params      string
		concurrency int
	)
	described := agentCall{callOptions: &o}
	command := &cobra.Command{
		Use:   "call [METHOD [ITEM...]]",
		Short: "Call any method, or send the envelopes on standard input",
		Long: `With a METHOD, build its envelope as "anpctl build" does, sign it if the method needs
an origin proof, and send it. With --params, the file is the whole of params, as
a server's own methods often want.

` + itemsHelp + `

With --agent, call a method that "anpctl describe" shows, as plain JSON-RPC. The items
are its parameters, and its schema types them: a=10 is a number if a takes one.

With no METHOD, send each envelope on standard input, byte for byte, also on a
retry. Answers come out in input order, one to a line. An envelope that cannot
be sent is reported on stderr, and the rest still go through.

A call goes to --endpoint, or else to the identity's saved send URL, the service
of --to, the service of its target, or the identity's own service. A call that
changes state is retried only if it has an operation_id.

Exits 1 for a lint error or an answer that is no response to the call, 3 if the
endpoint answers with an error, and 4 if it gives no answer.`,
		Example: `  anpctl call anp.get_capabilities
  anpctl call direct.send --to bob text=hello
  anpctl call echo text=hello --agent https://localhost:7443/agent/ad.json
  anpctl build direct.send --to bob text=hello | anpctl sign | anpctl call --ws`,
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			switch {
			case concurrency < 1 || concurrency > maxConcurrency:
				return usagef("--concurrency must be from 1 to %d", maxConcurrency)
			case o.encryption.e2ee && (len(args) == 0 || args[0] != "direct.send" || params != "" || command.Flags().Changed("agent")):
				return usagef("--e2ee is for a direct.send that anpctl builds from items")
			case len(args) == 0 && params != "":
				return usagef("--params needs a METHOD")
			case len(args) > 0 && looksLikeFile(args[0]):
				return usagef("%q is no method; to send the envelopes in a file, use: anpctl call < FILE", args[0])
			case len(args) > 1 && params != "":
				return usagef("--params is the whole of params, so it takes no items")
			case command.Flags().Changed("agent"):
				return clientFailure(a.runAgentCall(command, &described, params, args))
			case described.yes:
				return usagef("--yes is for a call with --agent")
			}
			if len(args) == 0 || params != "" {
				if flag := draftFlagGiven(command); flag != "" {
					return usagef("--%s is for an envelope that anpctl builds, and this one is sent as it is given", flag)
				}
			}
			switch {
			case len(args) == 0:
				return clientFailure(a.runCallStream(ctx, &o, d.to, concurrency))
			case params != "":
				return clientFailure(a.runCallParams(ctx, &o, d.to, args[0], params))
			}
			return clientFailure(a.runCall(ctx, &o, &d, args))
		},
	}
	o.encryption.bind(command)
	d.bind(command)
	described.bind(a, command)
	_ = command.RegisterFlagCompletionFunc("to", a.completeIdentities)
	command.Flags().Lookup("profile").Usage = "the profile `ID` (default: the newest version that the endpoint has)"
	command.Flags().StringVar(&params, "params", "", "send the JSON object in `FILE` as params, with no meta or body around it")
	command.Flags().IntVarP(&concurrency, "concurrency", "c", 1, "have up to `N` envelopes under way; with more than 1, they may arrive out of order")
	o.bind(command)
	return command
}

func looksLikeFile(method string) bool {
	return method == "-" || strings.HasSuffix(method, ".json") || strings.HasSuffix(method, ".jsonl")
}

// draftFlagGiven returns the name of a flag that shapes an envelope, if one was given.
func draftFlagGiven(command *cobra.Command) string {
	for _, name := range flagNames(new(draftFlags).bind) {
		if name != "to" && command.Flags().Changed(name) {
			return name
		}
	}
	return ""
}

func (a *app) runCall(ctx context.Context, o *callOptions, flags *draftFlags, args []string) error {
	d, err := a.draft(flags, args[0], args[1:])
	if err != nil {
		return err
	}
	return a.sendDraft(ctx, o, d)
}

// caller is the agent of a send or a call, with the flags that say where it sends.
type caller struct {
	*agent.Agent
	*callOptions
	to string // the DID that the user named, if any
}

func (a *app) newCaller(ctx context.Context, o *callOptions, to string) (c *caller, err error) {
	c = &caller{callOptions: o}
	if c.Agent, err = a.agent(&o.network); err != nil {
		return nil, err
	}
	if c.Encryption = o.encryption.choice(); to != "" {
		c.to, err = c.Directory.Recipient(ctx, to)
	}
	return c, err
}

// route returns the endpoint for a call, whose own target counts only if the user named none.
func (c *caller) route(ctx context.Context, target string, method *catalog.Method) (e client.Endpoint, err error) {
	if c.network.endpoint != "" {
		e, err = c.Endpoint(c.network.endpoint)
	} else {
		e, err = c.Route(ctx, cmp.Or(c.to, target), method)
	}
	if err == nil && c.socket {
		e = e.WithSocket(true)
	}
	return e, err
}

// sendDraft is the whole of a call that anpctl builds.
func (a *app) sendDraft(ctx context.Context, o *callOptions, d catalog.Draft) error {
	c, err := a.newCaller(ctx, o, d.Target)
	if err != nil {
		return err
	}
	defer c.Close()
	if d.Target = c.to; d.Target == "" && d.Row().Target != "" && d.Row().Target != catalog.Service {
		return usagef("%s needs --to, naming the %s", d.Method, d.Row().Target)
	}
	if d.Body, err = c.Directory.ExpandNames(ctx, d.Body, d.Row().Body); err != nil {
		return err
	}
	_, err = a.exchange(ctx, c, d)
	return err
}

// exchange sends a draft whose target is a DID, and reports how that ended. A dry run has no result.
func (a *app) exchange(ctx context.Context, c *caller, d catalog.Draft) (result client.Result, err error) {
	endpoint, err := c.route(ctx, d.Target, d.Row())
	if errors.Is(err, client.ErrNoEndpoint) && catalog.Default(d.Method) == nil {
		return result, fmt.Errorf("%w\nFor an agent that publishes ad.json, give --agent", err)
	} else if err != nil {
		return result, err
	}
	if d.Profile == "" && isGroupMethod(d) && d.Row().Target == catalog.Group {
		d.Profile = c.Directory.GroupProfile(ctx, d.Target)
	}
	message, err := c.Prepare(ctx, endpoint, d, c.raw)
	if refusal, ok := errors.AsType[*agent.LintError](err); ok {
		return result, a.refuseToSend(refusal.Envelope, &refusal.Report)
	} else if refusal, ok := errors.AsType[*agent.KeyServiceError](err); ok && (a.json || !a.stdout.terminal) {
		_, _ = a.stdout.Write(a.formatAnswer(refusal.Result.Body)) // the output remembers a failure
		return result, err
	} else if errors.Is(err, catalog.ErrNoTarget) {
		return result, usagef("%v; the endpoint did not state it, so give it with --to", err)
	} else if err != nil {
		return result, err
	}
	if !c.raw {
		a.showFindings(builtName, firstLine(message.Unsigned), &message.Report)
	}
	if c.dryRun {
		a.noteNoCapabilities(message)
		return result, a.printMessage(message.Envelope)
	}
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	result, err = c.Send(ctx, message)
	if err == nil { // otherwise the call's own failure tells the same story
		a.noteNoCapabilities(message)
	}
	if err == nil && !result.Refused() && message.Signed && isGroupMethod(d) {
		err = a.checkReceipt(ctx, c, result)
	}
	shown := result
	if c.quiet && (!a.json || err == nil && !result.Refused()) {
		shown.Body = nil
	}
	if err != nil {
		shown.Response = nil // so that no terminal is told "accepted"
	}
	return result, a.conclude(c, shown, err)
}

func (a *app) noteNoCapabilities(m *agent.Message) {
	if m.NoCapabilities != nil {
		a.notef("note: went on without the endpoint's capabilities: %s", client.ProblemOf(m.NoCapabilities))
	}
}

// builtName stands for an envelope that anpctl built, in findings.
const builtName = "<envelope>"

func firstLine(text []byte) wire.Item { return wire.Item{Line: 1, Column: 1, Text: text} }

func (a *app) runCallParams(ctx context.Context, o *callOptions, to, method, file string) error {
	params, err := a.readObject(file)
	if err != nil {
		return err
	}
	envelope := wire.NewRequest(wire.Quote(catalog.NewID("req")), method, wire.Compact(params.Raw()))
	// P1's rules are for its own shape of params, which a vendor's method need not have.
	if catalog.Default(method) != nil && !o.raw {
		if report := inspect.Lint(envelope, inspect.LintOptions{}); !report.OK {
			return a.refuseToSend(envelope, &report)
		}
	}
	if o.dryRun {
		return a.printMessage(envelope)
	}
	c, err := a.newCaller(ctx, o, to)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.CheckAsGiven(envelope); err != nil {
		return err
	}
	endpoint, err := c.route(ctx, params.Find("/meta/target/did").Text(), nil)
	if err != nil {
		return err
	}
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	result, err := c.Call(ctx, endpoint, envelope)
	return a.conclude(c, result, err)
}
