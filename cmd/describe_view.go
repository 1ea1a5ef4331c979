package cmd

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/cli/items"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/describe"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/safetext"
)

// oneLine makes a stranger's prose safe to show. On one line, it cannot pass for a command of ours.
func oneLine(text string, limit int) string {
	return safetext.Clip(strings.Join(strings.Fields(text), " "), limit)
}

// showAgent lists an agent's methods, each with a command that ends in flags.
func (a *app) showAgent(agent *describe.Agent, messaging *client.Endpoint, flags []string, gap bool) {
	out := newTable(a.stdout)
	defer func() { _ = out.Flush() }() // the output remembers a failure
	if gap {
		fmt.Fprintln(out)
	}
	heading := func(name, description string) {
		fmt.Fprintln(out, strings.TrimSpace(a.stdout.Bold(oneLine(name, 200))+"  "+oneLine(description, 600)))
	}
	fact := func(name, value string) {
		if value != "" {
			fmt.Fprintf(out, "  %s\t%s\n", name, safetext.Clip(value, 400))
		}
	}
	heading(cmp.Or(agent.Name, "(no name)"), agent.Description)
	fact("URL", agent.At.String())
	fact("DID", agent.DID)
	if messaging != nil {
		fact("messaging", messaging.String())
	}
	for _, other := range agent.Others {
		fact("other interface", other)
	}
	if len(agent.Methods) == 0 {
		fact("methods", "none in OpenRPC")
	}
	for _, m := range agent.Methods {
		fmt.Fprintln(out)
		heading(m.Name, m.Description)
		showParams(out, m.Params, "  ")
		if len(m.Result.Types()) > 0 {
			fmt.Fprintln(out, "  returns", oneLine(m.Result.String(), 100))
		}
		if m.NeedsHuman {
			fmt.Fprintln(out, " ", a.stdout.Warn("needs your consent (humanAuthorization)"))
		}
		if m.Unreachable != nil {
			fmt.Fprintln(out, " ", a.stdout.Warn("cannot be called:"), safetext.Escape(m.Unreachable.Error()))
			continue
		} else if callsElsewhere(agent, m) {
			fmt.Fprintln(out, " ", a.stdout.Warn("is called at another origin:"), safetext.Escape(m.Endpoint.String()))
		}
		fmt.Fprintln(out, " ", a.stdout.Accent(safetext.Escape(exampleCall(m, flags))))
	}
}

func callsElsewhere(agent *describe.Agent, m *describe.Method) bool {
	return transport.Origin(m.Endpoint.URL) != transport.Origin(agent.At.URL)
}

func showParams(out io.Writer, params []describe.Param, indent string) {
	for _, p := range params {
		need := "optional"
		if p.Required {
			need = "required"
		} else if value := p.Schema.Get("default"); value.Exists() {
			need = "default " + oneLine(string(value.Raw()), 40)
		}
		row := indent + oneLine(p.Name, 60) + "\t" + oneLine(p.Schema.String(), 60) + "\t" + need + "\t" + oneLine(p.Description, 300)
		fmt.Fprintln(out, strings.TrimSuffix(row, "\t"))
		showParams(out, append(p.Schema.Properties(), p.Schema.At("").Properties()...), indent+"  ")
	}
}

// exampleCall returns a command with the required parameters. Nothing in it is a flag or a file of the agent's choice.
func exampleCall(m *describe.Method, flags []string) string {
	arguments := []string{m.Name}
	for _, p := range m.Params {
		if p.Required {
			arguments = append(arguments, items.Format(p.Name, p.Schema.Example(), p.Schema.Convert))
		}
	}
	if slices.ContainsFunc(arguments, func(word string) bool { return strings.HasPrefix(word, "-") }) {
		return shellJoin(slices.Concat([]string{"anpctl", "call"}, flags, []string{"--"}, arguments))
	}
	return shellJoin(slices.Concat([]string{"anpctl", "call"}, arguments, flags))
}
