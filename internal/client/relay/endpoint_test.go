package relay

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/localca"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/server/servertest"
	"github.com/anpctl/anpctl/internal/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

func TestSignedHopsReachTheLocalEndpointAndNoPushIsLost(t *testing.T) {
	e := servertest.Start(t, func(c *server.Config) { c.RequireHopAuth = true })
	reach := must(transport.New(transport.Config{LocalCAFile: e.CAFile}))
	pinged := make(chan struct{}, 10)
	relay := must(Start(Config{
		Listen: ":0", Upstream: e.URL, TLS: must(must(localca.Ensure(e.Home)).ServerConfig()), Transport: reach,
		OnFrame: func(f capture.Frame) {
			if f.Kind == capture.Ping {
				pinged <- struct{}{}
			}
		},
	}))
	defer relay.Close()
	bob := client.New(client.Config{Transport: reach, Identity: e.NewIdentity("bob")})
	defer bob.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	through := must(bob.Endpoint(relay.URL))
	for _, text := range []string{"first", "second"} {
		draft := catalog.Draft{Method: "direct.send", Target: bob.Identity().DID, Body: wire.NewObject(wire.SetText("text", text))}
		if result, err := bob.Invoke(ctx, through, draft); err != nil || result.Failed {
			t.Fatalf("got %s, %v", result.Response, err)
		}
	}

	// The push and its ping pass the relay, and the agent dies without reading them.
	dead := must(bob.Dial(ctx, through, client.Consume, nil))
	receive(t, pinged)
	dead.CloseNow()
	e.Await(server.Closed, 1)

	for i, want := range []string{"first", "second"} {
		socket := must(bob.Dial(ctx, through, client.Consume, nil))
		if _, push, err := socket.Read(ctx); !strings.Contains(string(push), want) {
			t.Fatalf("got %s, %v; want the %s message", push, err, want)
		}
		socket.Close(websocket.StatusNormalClosure, "consumed=1")
		e.Await(server.Closed, i+2)
	}
}
