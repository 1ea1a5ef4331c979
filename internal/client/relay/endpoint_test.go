package relay

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/dev/servertest"
	"github.com/anpctl/anpctl/internal/net/localca"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/sign"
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
		signed := must(sign.Request(must(catalog.Build(draft)), bob.Identity().Key, sign.Params{KeyID: bob.Identity().KeyID}))
		if result, err := bob.Call(ctx, through, signed); err != nil || result.Failed {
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

func TestSignatureForAnotherPortNeedsARelayOfTheSameHome(t *testing.T) {
	e := servertest.Start(t, func(c *server.Config) { c.RequireHopAuth = true })
	bob, otherHome := e.NewIdentity("bob"), t.TempDir()
	ca, otherCA := must(localca.Ensure(e.Home)), must(localca.Ensure(otherHome))
	reach := must(transport.New(transport.Config{CAFiles: []string{e.CAFile, localca.CertFile(otherHome)}}))
	start := func(ca *localca.CA, upstream string) (address, host string) {
		relay := must(Start(Config{
			Listen: ":0", Upstream: upstream, TLS: must(ca.ServerConfig()), Transport: reach,
			OnFrame: func(f capture.Frame) {
				if f.HTTP != nil && f.HTTP.RequestHeader.Get("Anpctl-Relay") != "" {
					t.Error("a frame holds the relay's proof")
				}
			},
		}))
		t.Cleanup(func() { relay.Close() })
		return relay.URL, must(reach.TrustURL(relay.URL)).Host
	}
	body := must(catalog.Build(catalog.Draft{Method: "anp.get_capabilities"}))
	signedFor := func(host string) http.Header {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+host+server.Path, nil))
		must(0, sign.HTTPRequest(request, body, bob.Key, sign.Params{KeyID: bob.KeyID}))
		return request.Header
	}
	post := func(address, host string, header http.Header) int {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, address, bytes.NewReader(body)))
		request.Host, request.Header = host, header
		response, err := reach.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		return response.StatusCode
	}

	// Another server sees what a relay of this home sends to it.
	seen := make(chan http.Header, 1)
	other := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { seen <- r.Header }))
	other.TLS = must(otherCA.ServerConfig())
	other.StartTLS()
	defer other.Close()
	toOther, toOtherHost := start(ca, other.URL+server.Path)
	post(toOther, toOtherHost, signedFor(toOtherHost))
	passedOn := <-seen
	redirected := passedOn.Clone()
	_, proof, _ := strings.Cut(passedOn.Get("Anpctl-Relay"), " ")
	redirected.Set("Anpctl-Relay", e.Host+" "+proof)

	own, ownHost := start(ca, e.URL)
	foreign, foreignHost := start(otherCA, e.URL)
	otherHost, otherIP := other.Listener.Addr().String(), strings.Replace(e.Host, "localhost", "127.0.0.2", 1)
	for name, c := range map[string]struct{ got, want int }{
		"direct":                          {post(e.URL, e.Host, signedFor(e.Host)), 200},
		"a relay of this home":            {post(own, ownHost, signedFor(ownHost)), 200},
		"a relay of another home":         {post(foreign, foreignHost, signedFor(foreignHost)), 401},
		"another port":                    {post(e.URL, otherHost, signedFor(otherHost)), 401},
		"the default port":                {post(e.URL, "localhost", signedFor("localhost")), 401},
		"another loopback address":        {post(e.URL, otherIP, signedFor(otherIP)), 401},
		"another port, through the relay": {post(own, otherHost, signedFor(otherHost)), 401},
		"a proof for another server":      {post(e.URL, toOtherHost, passedOn), 401},
		"that proof, readdressed":         {post(e.URL, toOtherHost, redirected), 401},
	} {
		if c.got != c.want {
			t.Errorf("%s: got HTTP %d, want %d", name, c.got, c.want)
		}
	}
}
