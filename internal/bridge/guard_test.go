package bridge_test

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/anpctl/anpctl/internal/bridge"
	"github.com/anpctl/anpctl/internal/bridge/grpcserver/ingress"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

func TestForeignOriginsAndHostsAreRefused(t *testing.T) {
	t.Parallel()
	b := start(t, nodes{"orders": actionNode(t, "run")})
	ping := rpcCall("ping", "{}")
	for _, header := range [][]string{
		{"Origin", "https://evil.example"}, {"Origin", "null"}, {"Origin", "http://localhost:1"}, {"Origin", ""},
		{"Host", "evil.example"}, {"Host", "127.0.0.1.evil.example"},
	} {
		b.send(http.MethodPost, "/mcp", ping, header...).want(403, "/error/code", "-32003", "/error/data/error", nps.CodeOriginForbidden)
		b.send(http.MethodPost, "/a2a", ping, header...).want(403, "/error/data/status", string(nps.Forbidden))
		for _, path := range []string{"/.nwm", "/.announce", "/.well-known/agent.json"} {
			b.send(http.MethodGet, path, "", header...).wantError(nps.Forbidden, nps.CodeOriginForbidden)
		}
		// Admission checks the method, then the origin, and only then the media type.
		b.send(http.MethodGet, "/invoke", "", header...).want(405)
		b.send(http.MethodPost, "/invoke", "", header...).wantError(nps.Forbidden, nps.CodeOriginForbidden)
	}
	b.send(http.MethodPost, "/mcp", ping, "Origin", b.NWP).want(200)
	b.send(http.MethodPost, "/mcp", ping, "Host", "localhost:8000").want(200)
	_, err := ingress.NewNwpIngressClient(b.grpcConn(grpc.WithAuthority("evil.example"))).Invoke(t.Context(), &ingress.InvokeRequest{ActionId: "run"})
	wantStatus(t, err, 7, nps.CodeOriginForbidden)
}

func TestTokenAndTLS(t *testing.T) {
	t.Parallel()
	own, roots := certificate("127.0.0.1", "bridge.example")
	b := start(t, nodes{"orders": actionNode(t, "run")}, func(c *bridge.Config) { c.Token, c.Certificate = "s3cret", own })
	b.client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	call := rpcCall("tools/call", `{"name":"run"}`)
	for _, wrong := range []string{"", "Bearer", "Bearer s3cre", "Basic s3cret", "s3cret"} {
		refused := b.send(http.MethodPost, "/mcp", call, "Authorization", wrong).want(401, "/error/code", "-32001")
		wantIn(t, refused.header.Get("WWW-Authenticate"), "Bearer")
	}
	b.rpc("/a2a", "tasks/send", taskParams("run", "{}")).want(401, "/result", "")
	b.invoke("{}").wantError(nps.Unauthenticated, nps.CodeScopeViolation)
	for _, path := range []string{"/actions", "/.announce", "/nothing"} {
		b.get(path).wantError(nps.Unauthenticated, nps.CodeScopeViolation)
	}
	b.get("/.nwm").want(200, "/auth", `{"required":true,"identity_type":"bearer"}`)
	b.get("/.well-known/agent-card.json").want(200, "/skills", "[]", "/security/0/bearer", "[]")
	b.send(http.MethodGet, "/.well-known/agent-card.json", "", "Authorization", "Bearer s3cret", "Host", "bridge.example").
		want(200, "/skills/0/id", "orders__run", "/url", "https://bridge.example/a2a")
	b.send(http.MethodPost, "/mcp", call, "Authorization", "bearer s3cret").want(200, "/result/isError", "false")
	b.send(http.MethodPost, "/mcp", call, "Authorization", "Bearer s3cret", "Host", "evil.example").want(403)

	client := ingress.NewNwpIngressClient(b.grpcConn(grpc.WithTransportCredentials(credentials.NewClientTLSFromCert(roots, ""))))
	_, err := client.Invoke(t.Context(), &ingress.InvokeRequest{ActionId: "run"})
	wantStatus(t, err, 16, string(nps.Unauthenticated))
	_, err = client.Invoke(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer s3cret"), &ingress.InvokeRequest{ActionId: "run"})
	wantStatus(t, err, 0)
}

func TestAnyOtherAddressNeedsTokenAndTLS(t *testing.T) {
	t.Parallel()
	own, _ := certificate("*.example", "bridge.example")
	base := bridge.Config{NID: bridge.DefaultNID, Declared: nps.Declaration{Inbound: []string{nps.MCP}}}
	for _, listen := range []string{":17433", "0.0.0.0:17433", "[::]:17433", "bridge.example:17433"} {
		for _, c := range []struct {
			token       string
			certificate *tls.Certificate
		}{{"", nil}, {"s3cret", nil}, {"", own}, {"s3cret", own}} {
			config := base
			config.Listen, config.Token, config.Certificate = listen, c.token, c.certificate
			announce, err := config.Announcement()
			if safe := c.token != "" && c.certificate != nil; safe != (err == nil) || safe && announce.Addresses[0].Host != "bridge.example" {
				t.Errorf("%s with %+v: %+v, %v", listen, c, announce, err)
			}
		}
	}
}

func TestBodiesAreBounded(t *testing.T) {
	t.Parallel()
	b := start(t, nil, func(c *bridge.Config) { c.MaxBody = 1024 })
	ping := rpcCall("ping", "{}")
	full := ping + strings.Repeat(" ", 1024-len(ping))
	b.send(http.MethodPost, "/mcp", full).want(200)
	b.send(http.MethodPost, "/mcp", full+" ").want(413, "/error/code", "-32005", "/error/data/error", nps.CodeBodyTooLarge)
	b.send(http.MethodPost, "/a2a", full+" ").want(413, "/error/data/error", nps.CodeBodyTooLarge)
	wantIn(t, b.raw("POST /mcp HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n401\r\n"+full+" \r\n0\r\n\r\n"), " 413 ", "1 KiB")
}
