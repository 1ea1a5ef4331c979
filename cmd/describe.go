package cmd

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/describe"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

func newDescribeCommand(a *app) *cobra.Command {
	var network networkFlags
	command := &cobra.Command{
		Use:   "describe URL|DID|HANDLE|DOMAIN",
		Short: "Show an agent's methods, and how to call them",
		Long: `Find an agent's description (ad.json), merge its OpenRPC documents, and show each
method with its parameters and a command that calls it. A DID or a handle leads to
its AgentDescription service, and a domain to /.well-known/agent-descriptions.
For a messaging endpoint, the capabilities are shown.

With --json, each method is a line. "anpctl lint" finds the faults in a description.`,
		Example: `  anpctl describe https://localhost:7443/agent/ad.json
  anpctl describe localhost:7443 --json | jq -r .name`,
		Args:              needArgs(1, 1),
		ValidArgsFunction: a.completeRecipient,
		RunE: func(command *cobra.Command, args []string) error {
			if network.endpoint != "" {
				return usagef("the URL is an argument here, and not --endpoint")
			}
			return clientFailure(a.runDescribe(command.Context(), &network, args[0]))
		},
	}
	network.bind(command)
	_ = command.Flags().MarkHidden("endpoint")
	return command
}

func (a *app) runDescribe(ctx context.Context, network *networkFlags, subject string) error {
	c, err := a.agent(network)
	if err != nil {
		return err
	}
	defer c.Close()
	finder := describe.Finder{Agent: c}
	found, err := finder.Find(ctx, subject)
	for _, note := range found.Notes {
		a.notef("note: %s", note)
	}
	if err != nil {
		if found.Messaging != nil && a.describeMessaging(ctx, c, *found.Messaging) {
			return nil
		}
		return err
	}
	code := exitOK
	for i, source := range found.Sources {
		described, err := finder.Load(ctx, source)
		if err != nil {
			code = worseExit(code, a.exit(nil, clientFailure(err)))
			continue
		}
		a.noteProblems(described)
		if a.json {
			a.printMethods(described)
			continue
		}
		flags := append([]string{"--agent", secret.MaskURL(subject)}, a.repeatedFlags(network, true)...)
		if len(found.Sources) > 1 {
			// A URL that is typed gets the user's credentials, and this one is a stranger's choice.
			flags = append([]string{"--agent", source.String()}, a.repeatedFlags(network, false)...)
		}
		a.showAgent(described, found.Messaging, flags, i > 0)
	}
	return exitWith(code)
}

func (a *app) noteProblems(described *describe.Agent) {
	for _, problem := range described.Problems {
		a.notef("note: methods may be missing: %v", problem)
	}
}

// repeatedFlags returns the flags that a call needs to get where this command got.
func (a *app) repeatedFlags(network *networkFlags, withCredentials bool) []string {
	words := connectionFlags(network.command)
	for i := len(words) - 2; i >= 0 && !withCredentials; i-- {
		if words[i] == "--header" || words[i] == "--bearer-file" {
			words = slices.Delete(words, i, i+2)
		}
	}
	if a.identityName != "" {
		words = append(words, "-i", a.identityName)
	}
	return words
}

// describeMessaging shows the capabilities of an endpoint, if it turns out to have any.
func (a *app) describeMessaging(ctx context.Context, c *agent.Agent, e client.Endpoint) bool {
	capabilities, result, err := c.AskCapabilities(ctx, e)
	switch {
	case err != nil || result.Failed:
		return false
	case a.json:
		_, _ = a.stdout.Write(a.formatAnswer(result.Body)) // the output remembers a failure
	default:
		a.showCapabilities(e, capabilities, result.Response)
	}
	return true
}

// methodLine is a line of describe --json.
type methodLine struct {
	Name               string         `json:"name"`
	Description        string         `json:"description"`
	URL                string         `json:"url"`
	Params             []paramLine    `json:"params"`
	Result             jsontext.Value `json:"result"`
	HumanAuthorization bool           `json:"human_authorization"`
	Agent              string         `json:"agent"`
}

type paramLine struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Required    bool           `json:"required"`
	Schema      jsontext.Value `json:"schema"`
}

func (a *app) printMethods(described *describe.Agent) {
	for _, m := range described.Methods {
		line := methodLine{Name: m.Name, Description: m.Description, Params: []paramLine{}, Result: m.Result.Raw(),
			HumanAuthorization: m.NeedsHuman, Agent: described.At.String()}
		if m.Unreachable == nil {
			line.URL = m.Endpoint.String()
		}
		for _, p := range m.Params {
			line.Params = append(line.Params, paramLine{p.Name, p.Description, p.Required, p.Schema.Raw()})
		}
		_ = a.printJSON(line) // the output remembers a failure
	}
}
