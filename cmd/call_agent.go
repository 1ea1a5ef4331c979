package cmd

import (
	"bufio"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/cli/items"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/describe"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// agentCall is call --agent: plain JSON-RPC to an agent that has a description.
type agentCall struct {
	*callOptions
	address string
	yes     bool
}

// bind comes after draftFlags.bind, whose completion it takes over when there is an agent.
func (o *agentCall) bind(a *app, command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&o.address, "agent", "", "call a method of the agent described at this `URL`, DID or handle")
	flags.BoolVarP(&o.yes, "yes", "y", false, "with --agent, consent to a method that is marked humanAuthorization")
	_ = command.RegisterFlagCompletionFunc("agent", cobra.NoFileCompletions)
	standard := command.ValidArgsFunction
	command.ValidArgsFunction = func(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if o.address == "" {
			return standard(c, args, typed)
		}
		return a.completeAgentCall(c.Context(), o, args)
	}
}

func (a *app) runAgentCall(command *cobra.Command, o *agentCall, paramsFile string, args []string) error {
	for _, name := range append(flagNames(new(draftFlags).bind), "ws", "concurrency") {
		if command.Flags().Changed(name) {
			return usagef("--%s is for ANP messages, and does not go with --agent", name)
		}
	}
	if strings.TrimSpace(o.address) == "" {
		return usagef("--agent needs a URL, a DID or a handle")
	} else if len(args) == 0 {
		return usagef(`--agent needs a METHOD; "anpctl describe" lists them`)
	}
	c, err := a.agent(&o.network)
	if err != nil {
		return err
	}
	defer c.Close()
	agent, err := describe.Finder{Agent: c}.Open(command.Context(), o.address)
	if err != nil {
		return err
	}
	method, err := agent.Method(args[0])
	if err != nil {
		if a.noteProblems(agent); !o.raw {
			return err
		}
		method = agent.Unlisted(args[0])
	}
	if o.network.endpoint != "" {
		method.Endpoint, method.Unreachable = c.Endpoint(o.network.endpoint)
	}
	if method.Unreachable != nil {
		return method.Unreachable
	}
	params, err := a.agentParams(method, paramsFile, args[1:])
	if err != nil {
		return err
	}
	if err := method.Input().Check(params); err != nil && !o.raw {
		return client.Refusef("not sent: %w\n--raw sends it as it is", err)
	}
	request := method.Request(params)
	if o.network.endpoint == "" && callsElsewhere(agent, method) {
		a.notef("note: the description has this call go to another origin: %s", method.Endpoint)
	}
	if o.dryRun {
		return a.printMessage(request.Envelope)
	}
	if method.NeedsHuman && !o.yes {
		if err := a.askConsent(method, params); err != nil {
			return err
		}
	}
	ctx, stop := untilInterrupted(command.Context())
	defer stop()
	return a.concludeAgentCall(c.Do(ctx, method.Endpoint, request))
}

func (a *app) agentParams(method *describe.Method, file string, arguments []string) (wire.Value, error) {
	if file != "" {
		return a.readObject(file)
	}
	input := method.Input()
	text, err := a.buildItems(nil, arguments, false, items.Builder{
		Nests: func(name string) bool { return slices.Contains(input.At(name).Types(), "object") },
		Convert: func(path []string, text string) []byte {
			schema := input.At(path...)
			value, _ := wire.Parse([]byte(text))
			if kind := value.Kind(); schema.Exists() && schema.Types() == nil && (kind == wire.Number || kind == wire.Bool) {
				a.notef("note: the description gives %s no type, so it is sent as a string; := sends %s",
					safetext.Quote(path[len(path)-1]), kind)
			}
			return schema.Convert(text)
		},
	})
	if err != nil {
		return wire.Value{}, err
	}
	return wire.Parse(text)
}

func (a *app) askConsent(method *describe.Method, params wire.Value) error {
	name := safetext.Quote(method.Name)
	if !isTerminal(a.stdin) || !a.stderr.terminal {
		return usagef("%s needs a person's consent (humanAuthorization), and there is no terminal to ask on; add --yes", name)
	}
	a.notef("The agent asks for your consent to %s at %s, with", name, method.Endpoint)
	a.traceBody("  ", params.Raw())
	fmt.Fprint(a.stderr, "Call it? [y/N] ")
	reply, _ := bufio.NewReader(a.stdin).ReadString('\n')
	if reply = strings.ToLower(strings.TrimSpace(reply)); reply == "y" || reply == "yes" {
		return nil
	}
	a.notef("Not sent.")
	return exitWith(exitUsage)
}

func (a *app) concludeAgentCall(result client.Result, err error) error {
	_, _ = a.stdout.Write(a.formatAnswer(result.Body)) // the output remembers a failure
	if err == nil && result.Failed {
		_, text := describe.DecodeError(result.Response)
		err = exitError{exitRefused, fmt.Errorf("the agent answered %s", text)}
	}
	code := a.exit(nil, clientFailure(err))
	if a.showAdvice(result); result.Unknown {
		a.notef("The outcome is unknown: the call may have taken effect.")
	}
	return exitWith(code)
}

// suggestAgent follows an error that an agent with a description gives to a messaging envelope.
func (a *app) suggestAgent(result client.Result) {
	request, _ := wire.ParseEnvelope(result.Request)
	response, _ := wire.ParseEnvelope(result.Response)
	code, _ := response.Error.Get("code").Int()
	badParams := code == describe.CodeInvalidParams || code == describe.CodeInternal
	refusesMeta := badParams && catalog.Default(request.Method.Text()) == nil && !response.Error.Find("/data/anp_code").Exists()
	atDescription := result.Endpoint.URL != nil && strings.HasSuffix(result.Endpoint.URL.Path, "/ad.json")
	if request.Meta.Exists() && refusesMeta || atDescription {
		a.notef("note: an agent that publishes ad.json takes plain parameters, with no meta or body; " +
			"call it with --agent and the URL of that file")
	}
}

// completable keeps a stranger's names away from the shell's completion script, which may evaluate them.
var completable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_][\pL\pN_./-]*$`) })

func (a *app) completeAgentCall(ctx context.Context, o *agentCall, args []string) (found []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	o.network.onEvent = func(client.Event) {}
	c, err := a.agent(&o.network)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer c.Close()
	agent, err := describe.Finder{Agent: c}.Open(ctx, o.address)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	offer := func(name, suffix, description string) {
		words := strings.FieldsFunc(description, func(r rune) bool { return strings.ContainsRune("$`\\\"'", r) })
		if completable().MatchString(name) {
			found = append(found, cobra.CompletionWithDesc(name+suffix, oneLine(strings.Join(words, ""), 80)))
		}
	}
	if len(args) == 0 {
		for _, m := range agent.Methods {
			offer(m.Name, "", m.Description)
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
	if method, err := agent.Method(args[0]); err == nil {
		for _, p := range method.Params {
			if !slices.ContainsFunc(args[1:], func(item string) bool { return strings.HasPrefix(item, p.Name+"=") }) {
				offer(p.Name, "=", p.Schema.String())
			}
		}
	}
	return found, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}
