package cmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/agent/group"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// isGroupMethod reports whether a draft is for one of P4's requests.
func isGroupMethod(d catalog.Draft) bool {
	return catalog.Lookup(d.Method, catalog.GroupBase) != nil && !d.Row().Notification
}

// checkReceipt judges a group's answer to a signed request, and records its place in the order.
func (a *app) checkReceipt(ctx context.Context, c *caller, result client.Result) error {
	warning, err := group.CheckReceipt(ctx, c.Directory, result.Request, result.Response)
	if err != nil {
		return exitError{exitWrong, fmt.Errorf("the host says that it accepted the request, but %w", err)}
	} else if warning != "" {
		fmt.Fprintln(a.stderr, a.stderr.Warn("warning:"), warning)
	}
	if err := c.RecordPosition(ctx, result); err != nil {
		a.notef("note: its place in the group's order is not recorded: %v", err)
	}
	return nil
}

// mentioning turns a message's text into a payload that mentions those whom the user named.
func mentioning(ctx context.Context, directory *agent.Directory, content wire.Member, names []string) (_ wire.Member, err error) {
	mentions := make([]group.Mention, len(names))
	for i, name := range names {
		m := &mentions[i]
		if m.Label = strings.TrimPrefix(strings.TrimSpace(name), "@"); slices.Contains(group.Selectors, m.Label) {
			continue
		}
		if m.DID, err = directory.Recipient(ctx, m.Label); err != nil {
			return content, fmt.Errorf("--mention: %w", err)
		}
	}
	text, err := wire.Parse(content.Value)
	return wire.Set("payload", group.WithMentions(text.Text(), mentions)), err
}

// noteGroup tells on stderr what is missing before a stored push, and what it says if it is an event.
func (a *app) noteGroup(directory *agent.Directory, m inbox.Message) {
	if m.Gap != "" {
		fmt.Fprintln(a.stderr, a.stderr.Warn("gap:"), gapText(directory, m))
	}
	if m.State == inbox.Event {
		push, _ := wire.ParseEnvelope(m.Frame) // it has been verified
		fmt.Fprintf(a.stderr, "%s %s: %s\n", a.stderr.Accent("group"), directory.ShortName(m.Peer),
			group.Describe(push.Body, directory.ShortName))
	}
}

func gapText(directory *agent.Directory, m inbox.Message) string {
	return fmt.Sprintf(`in the group %s, %s; "anpctl group info" shows its present state`, directory.ShortName(m.Peer), m.Gap)
}
