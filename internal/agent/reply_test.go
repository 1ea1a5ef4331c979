package agent

import (
	"context"
	"testing"

	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/dev/mock"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// staleResolver answers from its cache until that is invalidated.
type staleResolver struct{ cached, current keys.Resolver }

func (r *staleResolver) Resolve(ctx context.Context, did string) (*keys.Document, error) {
	return r.cached.Resolve(ctx, did)
}

func (r *staleResolver) Invalidate(string) bool {
	r.cached = r.current
	return true
}

func TestReplyFollowsARotationThatTheCacheHides(t *testing.T) {
	alice, bob := newIdentity("alice"), newIdentity("bob")
	rotated := must(alice.Rotate())
	superseded := mock.Respond(`"error":{"code":1019,"message":""}`)
	server := mock.Start(t, offering(catalog.DirectBase), superseded, offering(catalog.DirectBase), mock.Accept)
	bob.Settings.SendURL = server.URL
	self := newAgent(t, client.Config{Identity: bob, Resolver: &staleResolver{
		keys.NewDocuments(alice.Document), keys.NewDocuments(rotated.Earlier[0].Document, rotated.Document),
	}})
	push := textTo(bob.DID, "ping")
	push.Method, push.Sender = "direct.incoming", alice.DID
	m := inbox.Message{Frame: must(catalog.Build(push))}
	m.Peer, m.MessageID = alice.DID, "m1"
	must(0, self.AutoReply(t.Context(), m, "pong"))
	requests := server.Requests()
	if _, target := requests[len(requests)-1].Target(); target != rotated.DID {
		t.Errorf("the reply went to %s, want %s", target, rotated.DID)
	}
}
