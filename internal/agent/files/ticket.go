package files

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

const getTicket = "attachment.get_download_ticket"

// issuers lists where a ticket may come from, in order: the sender's service by way of one's own
// (P8 §9.2), the sender's service itself, and the service that accepted the message.
func (c *Client) issuers(ctx context.Context, m *Message) (list []service, err error) {
	if c.Only != nil {
		return []service{{Endpoint: *c.Only}}, nil
	}
	add := func(e client.Endpoint, did string) {
		s := service{e, did}
		if !slices.ContainsFunc(list, func(o service) bool { return o.did == did && o.URL.String() == e.URL.String() }) {
			list = append(list, s)
		}
	}
	own, ownErr := c.Home()
	sender, err := c.Discover(ctx, m.Sender)
	if err == nil {
		mapped := c.Transport().Map
		local := ownErr == nil && transport.Origin(mapped(own.URL)) == transport.Origin(mapped(sender.URL))
		switch did := sender.Service.ServiceDID; {
		case local:
			add(own, "")
		case ownErr == nil && did != "":
			add(own, did)
		}
		// An own service with a saved URL on the same origin has just been asked, with the user's token.
		if !local || c.Identity().Settings.SendURL == "" {
			add(sender, "")
		}
	} else if errors.Is(err, keys.ErrDeactivated) && ownErr == nil {
		add(own, "") // the sender has rotated its key since
	}
	if accepted, routeErr := c.Route(ctx, cmp.Or(m.Group, m.Target), nil); routeErr == nil {
		add(accepted, "")
	}
	if len(list) == 0 {
		return nil, err
	}
	return list, nil
}

// ticket asks each issuer in turn. A push can outrun its grant, so "no grant" is retried.
func (c *Client) ticket(ctx context.Context, issuers []service, m *Message, a *Attachment) (string, service, error) {
	party := wire.SetText("message_target_did", m.Target)
	if m.Group != "" {
		party = wire.SetText("group_did", m.Group)
	}
	binding := []wire.Member{
		wire.SetText("attachment_id", a.ID), wire.SetText("object_uri", a.URI), wire.SetText("message_id", m.ID),
		wire.SetText("requester_did", c.Identity().DID), party,
		wire.SetText("message_security_profile", cmp.Or(m.Security, catalog.TransportProtected)),
	}
	for round := 0; ; round++ {
		var best error
		for _, s := range issuers {
			result, err := c.call(ctx, s, getTicket, wire.NewObject(binding...), m)
			if err == nil {
				token, err := readTicket(s, result, binding)
				return token, s, err
			}
			if best == nil || relevance(err) > relevance(best) {
				best = err
			}
		}
		refusal, _ := errors.AsType[*RefusedError](best)
		if refusal == nil || refusal.Code != codeNoGrant || round >= min(c.Retries, 2) ||
			!sleep(ctx, 300*time.Millisecond<<(2*round)) {
			return "", service{}, best
		}
	}
}

// relevance ranks the failures of several issuers. Any service that does not hold the object has no grant,
// or refuses to forward the call.
func relevance(err error) int {
	refusal, refused := errors.AsType[*RefusedError](err)
	switch {
	case !refused:
		return 2
	case refusal.Code == codeRequester || refusal.Advice != "":
		return 3
	case refusal.Code == codeNoGrant:
		return 1
	}
	return 0
}

func readTicket(s service, result wire.Value, binding []wire.Member) (string, error) {
	token := result.Get("download_ticket_b64u").Text()
	if token == "" || !httpguts.ValidHeaderFieldValue(token) {
		return "", wrongf("%s answered without a usable download_ticket_b64u", s.Endpoint)
	}
	asked, _ := wire.Parse(wire.NewObject(binding...))
	for member := range asked.Children() {
		if bound := result.Get("ticket_binding").Get(member.Name()); bound.Exists() && !bound.Is(member.Text()) {
			return "", wrongf("%s issued a ticket for another %s than was asked for", s.Endpoint, member.Name())
		}
	}
	return token, nil
}
