package agent

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/dev/mock"
	"github.com/anpctl/anpctl/internal/net/transport"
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
	must(0, self.AutoReply(t.Context(), pingFrom(alice, bob), "pong"))
	requests := server.Requests()
	if _, target := requests[len(requests)-1].Target(); target != rotated.DID {
		t.Errorf("the reply went to %s, want %s", target, rotated.DID)
	}
}

func pingFrom(alice, bob *keys.Identity) inbox.Message {
	push := textTo(bob.DID, "ping")
	push.Method, push.Sender = "direct.incoming", alice.DID
	return inbox.Message{Frame: must(catalog.Build(push)), Verdict: inbox.Verdict{Peer: alice.DID, MessageID: "m1"}}
}

func TestReplyWaitsForThePeersKeys(t *testing.T) {
	for want, hasKey := range map[string]bool{"no X25519 key": false, "bundle": true} {
		alice := must(keys.NewIdentity(keys.Spec{Name: "alice", Domain: "alice.test", KeyAgreement: hasKey}))
		bob := must(keys.NewIdentity(keys.Spec{Name: "bob", Domain: "bob.test", KeyAgreement: true}))
		bob.Settings.SendURL = mock.Start(t, mock.Respond(`"result":{"prekey_bundle":{}}`)).URL
		self := newAgent(t, client.Config{Identity: bob, Resolver: keys.NewDocuments(alice.Document)})
		self.Encryption = AlwaysEncrypt
		err := self.AutoReply(t.Context(), pingFrom(alice, bob), "pong")
		if wantError(t, err, want); errors.Is(err, ErrNoReply) {
			t.Errorf("the reply is given up: %v", err)
		}
	}
}

func TestReplyHasOneTimeoutForAllItsAttempts(t *testing.T) {
	for _, slow := range []mock.Reply{
		mock.Status(http.StatusServiceUnavailable, "", "Retry-After", "100"),
		func(_ http.ResponseWriter, r mock.Request) { <-r.Context().Done() },
	} {
		alice, bob := newIdentity("alice"), newIdentity("bob")
		bob.Settings.SendURL = mock.Start(t, offering(catalog.DirectBase), slow).URL
		self := newAgent(t, client.Config{
			Identity: bob, Resolver: keys.NewDocuments(alice.Document),
			Transport: must(transport.New(transport.Config{Timeout: 200 * time.Millisecond})),
		})
		wantError(t, self.AutoReply(t.Context(), pingFrom(alice, bob), "pong"), "not accepted within 200ms")
	}
}
