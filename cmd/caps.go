package cmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

func newCapsCommand(a *app) *cobra.Command {
	var network networkFlags
	command := &cobra.Command{
		Use:   "caps [DID|URL]",
		Short: "Ask an endpoint what it supports",
		Long: `Call anp.get_capabilities at a URL, or at the service of a DID, a handle, a local
identity or a HOST:PORT; with no argument, at the identity's own. The answer is shown beside the
hints in the DID document. Where they differ, the answer wins (P1 §8.3).

caps always asks the endpoint, and updates the cache that send uses. A pipe gets the
JSON-RPC response.`,
		Example: `  anpctl caps bob
  anpctl caps https://localhost:7443/anp | jq .result.limits`,
		Args:              needArgs(0, 1),
		ValidArgsFunction: a.completeRecipient,
		RunE: func(command *cobra.Command, args []string) error {
			return clientFailure(a.runCaps(command.Context(), &network, append(args, "")[0]))
		},
	}
	network.bind(command)
	return command
}

func (a *app) runCaps(ctx context.Context, network *networkFlags, subject string) error {
	c, err := a.agent(network)
	if err != nil {
		return err
	}
	defer c.Close()
	endpoint, err := endpointOf(ctx, network, c, subject)
	if err != nil {
		return err
	}
	capabilities, result, err := c.AskCapabilities(ctx, endpoint)
	if a.stdout.terminal && !a.json && err == nil && !result.Failed {
		a.showCapabilities(endpoint, capabilities, result.Response)
		return nil
	}
	_, _ = a.stdout.Write(a.formatAnswer(result.Body)) // the output remembers a failure
	if result.Failed {
		a.showRefusal("", builtName, firstLine(result.Request), result)
		err = exitWith(exitRefused)
	}
	hints := slices.Concat(endpoint.Service.Profiles, endpoint.Service.SecurityProfiles)
	if err != nil && len(hints) > 0 {
		a.notef("note: the endpoint did not state its capabilities; the DID document hints at %s", safetext.Clip(strings.Join(hints, ", "), 400))
	} else if stale := endpoint.StaleHints(capabilities); len(stale) > 0 {
		a.notef("note: the DID document hints at what the endpoint does not have: %s", strings.Join(stale, ", "))
	}
	return err
}

func (a *app) showCapabilities(e client.Endpoint, c client.Capabilities, response []byte) {
	table := newTable(a.stdout)
	section := func(title string, stated, hinted []string) {
		isStated := func(hint string) bool { return slices.Contains(stated, hint) }
		onlyHinted := slices.DeleteFunc(slices.Clone(hinted), isStated)
		for _, value := range slices.Concat(stated, onlyHinted) {
			remark := ""
			if !slices.Contains(stated, value) {
				remark = "  " + a.stdout.Warn("only in the DID document")
			} else if len(hinted) > 0 && !slices.Contains(hinted, value) {
				remark = "  " + a.stdout.Faint("not in the DID document")
			}
			fmt.Fprintf(table, "%s\t%s%s\n", title, safetext.Clip(value, 200), remark)
			title = ""
		}
	}
	envelope, _ := wire.ParseEnvelope(response) // the client has parsed it before
	var limits, others []string
	for limit := range envelope.Result.Get("limits").Children() {
		limits = append(limits, limit.Name()+" "+strings.Trim(string(limit.Raw()), `"`))
	}
	for member := range envelope.Result.Children() {
		if name := member.Name(); name != "service_did" && name != "limits" && !strings.HasPrefix(name, "supported_") {
			others = append(others, name)
		}
	}
	section("endpoint", []string{e.String()}, nil)
	section("service DID", strings.Fields(c.ServiceDID), strings.Fields(e.Service.ServiceDID))
	section("profiles", c.Profiles, e.Service.Profiles)
	section("security", c.SecurityProfiles, e.Service.SecurityProfiles)
	section("content types", c.ContentTypes, nil)
	section("limits", limits, nil)
	if len(others) > 0 {
		section("with --json", []string{strings.Join(others, ", ")}, nil)
	}
	_ = table.Flush() // the output remembers a failure
}
