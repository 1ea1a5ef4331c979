package demo

import (
	"context"
	"errors"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/agent/group"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// createGroup makes alice's group before the demo starts, since its document must come before its
// first receipt. The script repeats the request, and gets the same result.
func (d *Demo) createGroup(ctx context.Context) error {
	draft, err := group.Create(group.Defaults("warehouse"), d.alice.DID, nil)
	if err != nil {
		return err
	}
	var w writer
	draft.Profile, draft.Sender, draft.Target = catalog.GroupBaseV2, d.alice.DID, d.server.ServiceDID
	draft.ID = "req-group"
	if d.creation = w.check(catalog.Build(draft)); w.err != nil {
		return w.err
	}
	socket := d.alice.socket
	answer, err := socket.Client.Post(ctx, socket.Endpoint.WithSocket(false), w.sign(d.alice, d.creation, sign.Params{}))
	response, _ := wire.ParseEnvelope(answer.Body)
	if err := errors.Join(err, w.err); err != nil {
		return err
	}
	resolver := keys.NewWebResolver(keys.ResolverOptions{Client: socket.Client.Transport().Client()})
	d.group, err = resolver.Resolve(ctx, response.Result.Get("group_did").Text())
	return err
}

// groupScript has bob refused, added, and mentioning alice.
func (d *Demo) groupScript(w *writer) []step {
	const broadcast = 3 // answered, and pushed to both members
	alice, bob := d.alice, d.bob
	call := func(from *agent, replies int, method string, body wire.Member) step {
		draft := group.Request(method, d.group.ID, body)
		draft.Profile, draft.Sender = catalog.GroupBaseV2, from.DID
		return step{from, websocket.MessageText, w.sign(from, w.build(draft), sign.Params{}), replies}
	}
	mention := group.WithMentions("@alice the tea has shipped", []group.Mention{{Label: "alice", DID: alice.DID}})
	return []step{
		{alice, websocket.MessageText, w.sign(alice, d.creation, sign.Params{}), answered},
		call(bob, answered, "send", wire.SetText("text", "Am I in yet?")),
		call(alice, broadcast, "add", wire.SetText("member_did", bob.DID)),
		call(bob, broadcast, "send", wire.Set("payload", mention)),
	}
}
