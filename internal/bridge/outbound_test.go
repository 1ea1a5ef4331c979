package bridge_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/anpctl/anpctl/internal/bridge"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/net/netguard"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// echoServer describes each request that it gets, under the status that ?status= names.
func echoServer(t testing.TB) string {
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		members := []wire.Member{wire.SetText("method", r.Method), wire.SetText("path", r.URL.Path), wire.SetText("host", r.Host),
			wire.SetText("body", string(must(io.ReadAll(r.Body)))), wire.Set("n", []byte(bigInteger))}
		for name := range r.Header {
			members = append(members, wire.SetText(name, r.Header.Get(name)))
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Location", "/elsewhere")
		if status, err := strconv.Atoi(r.URL.Query().Get("status")); err == nil {
			w.WriteHeader(status)
		}
		fmt.Fprintf(w, "%s", wire.NewObject(members...))
	}))
}

const echoed = "/data/0/body"

func TestOutboundIsDeclared(t *testing.T) {
	t.Parallel()
	b := start(t, nil, dispatching(), inboundOnly(nps.MCP))
	const all = `["a2a","grpc","http","mcp"]`
	manifest := b.get("/.nwm").want(200, "/nwp", "0.4", "/node_type", "bridge", "/node_id", bridge.DefaultNID, "/auth/identity_type", "none",
		"/bridge_protocols", all, "/bridge_inbound_protocols", `["mcp"]`, "/actions/bridge.dispatch/async", "false", "/endpoints/invoke", "nwp://"+b.GRPC+"/invoke")
	b.send(http.MethodGet, "/.nwm", "", "If-None-Match", manifest.header.Get("X-NWM-Version")).want(304)
	b.get("/actions").want(200, "/actions/bridge.dispatch/timeout_ms_default", "5000")
	b.get("/.schema").want(200, "/frame", "0x01", "/schema/fields/0/name", "status_code")
	_, port, _ := net.SplitHostPort(b.GRPC)
	b.get("/.announce").want(200, "/node_roles", `["bridge"]`, "/bridge_protocols", all, "/bridge_inbound_protocols", `["mcp"]`, "/addresses/0/port", port)
}

func TestOutboundRefusals(t *testing.T) {
	t.Parallel()
	upstream := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the endpoint was called") }))
	b := start(t, nil, dispatching(upstream), func(c *bridge.Config) { c.Declared.Outbound = []string{nps.HTTP} })
	for _, params := range []string{
		`null`, `{}`, `{"bridge_target":"http"}`, `{"bridge_target":{"protocol":"http"}}`, `{"bridge_target":{"protocol":1,"endpoint":"x"}}`,
		`{"bridge_target":{"protocol":"http","endpoint":"` + upstream + `","extras":[]}}`,
		`{"bridge_target":{"protocol":"http","endpoint":"` + upstream + `","headers":{"X-A":"1\r\nX-B: 2"}}}`,
		`{"bridge_target":{"protocol":"http","endpoint":"` + upstream + `","method":"CONNECT"}}`,
	} {
		b.invoke(`{"action_id":"bridge.dispatch","request_id":"r-1","params":`+params+`}`).wantError(nps.Unprocessable, nps.CodeTargetInvalid, "/request_id", "r-1")
	}
	b.dispatch("smtp", upstream, "", "").wantError(nps.Unsupported, nps.CodeProtocolUnsupported, "/hint/bridge_protocols", `["http"]`)
	b.dispatch("mcp", upstream, "", "").wantError(nps.Unsupported, nps.CodeDirectionUnsupported, "/hint/bridge_inbound_protocols", `["a2a","grpc","mcp"]`)
	b.invoke(`{"action_id":"orders.create","params":5}`).wantError(nps.NotFound, nps.CodeActionNotFound)
	b.invoke(`{"params":5}`).wantError(nps.BadFrame, nps.CodeBodyMalformed)
	b.invoke(`{"action_id":"orders.create"}`).wantError(nps.NotFound, nps.CodeActionNotFound)

	async := strings.Replace(dispatchFrame("http", upstream, "", ""), "{", `{"async":true,`, 1)
	wantIn(t, b.invoke(async).wantError(nps.Unprocessable, nps.CodeParamsInvalid).at("/message"), "async")

	b.invoke(`{"action_id":"topology.snapshot"}`).wantError(nps.Unsupported, nps.CodeReservedType)
	for path, frame := range map[string]string{"/query": `{"type":"topology.snapshot"}`, "/subscribe": `{"frame":"0x12","type":"topology.stream"}`} {
		b.send(http.MethodPost, path, frame, "Content-Type", nwp.MediaFrame).wantError(nps.Unsupported, nps.CodeReservedType)
	}
}

func TestOutboundHTTP(t *testing.T) {
	t.Parallel()
	upstream := echoServer(t)
	b := start(t, nil, dispatching(upstream))
	got := b.dispatch("HTTP", upstream+"/v1/orders", `{"Method":"put","unheard_of":[1]}`, `{"body":{"n":`+bigInteger+`}}`).want(200,
		"/anchor_ref", "nps://bridge/http-response/v1", "/count", "1", "/request_id", "r-9", "/data/0/success", "true", "/data/0/reason_phrase", "OK",
		echoed+"/method", "PUT", echoed+"/body", `{"n":`+bigInteger+`}`, echoed+"/n", bigInteger, echoed+"/X-Nwp-Request-Id", "r-9")
	wantIn(t, got.header.Get("Content-Type")+" "+got.header.Get("X-NWP-Request-ID"), nwp.MediaCapsule+" r-9")

	b.dispatch("http", upstream, `{"method":"GET"}`, `{"body":{}}`).want(200, echoed+"/body", "", echoed+"/Content-Type", "")
	b.dispatch("http", upstream, `{"content_type":"text/xml"}`, `{"body":"<a/>"}`).want(200, echoed+"/body", "<a/>")

	// The target is the parameters themselves, with headers in both places.
	b.invoke(`{"action_id":"bridge.dispatch","params":{"protocol":"http","endpoint":"`+upstream+`","headers":{"X-Top":"1","X-Both":"top","Host":"other"},
		"extras":{"headers":{"X-Both":"extras","Connection":"X-Hop","X-Hop":"1","Keep-Alive":"5","Proxy-Authorization":"p","X-Empty":"","X-Number":1}}}}`).
		want(200, echoed+"/X-Top", "1", echoed+"/X-Both", "extras", echoed+"/host", strings.TrimPrefix(upstream, "http://"),
			echoed+"/X-Hop", "", echoed+"/Keep-Alive", "", echoed+"/Proxy-Authorization", "", echoed+"/X-Number", "")

	for code, status := range map[string]nps.Status{
		"302": nps.DownstreamUnavailable, "400": nps.BadParam, "401": nps.Unauthenticated, "403": nps.Forbidden, "404": nps.NotFound, "418": nps.BadParam,
		"429": nps.LimitRate, "500": nps.Internal, "503": nps.Unavailable, "504": nps.Timeout,
	} {
		b.dispatch("http", upstream+"/x?status="+code, "", "").wantError(status, nps.CodeUpstreamFailed, "/details/status_code", code, "/details/body/path", "/x")
	}
}

func TestOutboundBodiesThatAreNotJSON(t *testing.T) {
	t.Parallel()
	bodies := map[string]string{"/text": "plain", "/binary": "\xff\x00", "/huge": strings.Repeat("x", nwp.MaxAnswer+1)}
	upstream := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, bodies[r.URL.Path]) }))
	b := start(t, nil, dispatching(upstream))
	b.dispatch("http", upstream+"/text", "", "").want(200, "/data/0/body_text", "plain")
	b.dispatch("http", upstream+"/binary", "", "").want(200, "/data/0/body_base64", "/wA=")
	wantIn(t, b.dispatch("http", upstream+"/huge", "", "").wantError(nps.DownstreamUnavailable, nps.CodeUpstreamFailed).body, "16 MiB")
}

func TestOutboundInMessagePack(t *testing.T) {
	t.Parallel()
	upstream := echoServer(t)
	payload := must(msgpack.Marshal(map[string]any{"frame": 0x11, "action_id": "bridge.dispatch", "request_id": nil, "params": map[string]any{
		"bridge_target": map[string]string{"protocol": "http", "endpoint": upstream}, "body": []any{uint64(1<<64 - 1), -1.5, true},
	}}))
	body := append([]byte{0x11, 0x05, 0, byte(len(payload))}, payload...)
	start(t, nil, dispatching(upstream)).invoke(string(body), "Accept", nwp.MediaFrame).want(200, echoed+"/body", "[18446744073709551615,-1.5,true]")
}

// noNetwork resolves every name to a private address, and fails the test if anything is dialled.
func noNetwork(t *testing.T) func(*bridge.Config) {
	return func(c *bridge.Config) {
		c.Dialer = netguard.Dialer{
			Lookup: func(context.Context, string) ([]netip.Addr, error) {
				return []netip.Addr{netip.MustParseAddr("10.0.0.5")}, nil
			},
			Dial: func(_ context.Context, _, address string) (net.Conn, error) {
				t.Errorf("%s was dialled", address)
				return nil, net.ErrClosed
			},
		}
	}
}

func TestNoRequestLoosensTheDefaultPolicy(t *testing.T) {
	t.Parallel()
	b := start(t, nil, dispatching(), noNetwork(t))
	for _, protocol := range []string{"http", "mcp", "a2a", "grpc"} {
		for _, origin := range []string{
			"https://127.0.0.1", "https://localhost", "https://[::1]", "https://[::ffff:10.0.0.5]", "https://100.64.0.1",
			"https://private.example", "http://203.0.113.10", "ftp://203.0.113.10", "https://user:pw@203.0.113.10",
		} {
			loosen := `{"reject_private":false,"allow_http":true,"allowed_prefixes":["https://private.example","https://127.0.0.1"]}`
			for _, extras := range []string{"", loosen} {
				b.dispatch(protocol, origin+"/a.B/C", extras, "").wantError(nps.Unprocessable, nps.CodeEndpointInvalid)
			}
		}
	}
}

func TestAllowedPrefixes(t *testing.T) {
	t.Parallel()
	upstream := echoServer(t)
	b := start(t, nil, dispatching(upstream+"/public"))
	for path, sent := range map[string]string{"/public": "/public", "/public/a?x=1": "/public/a", "/other/../public/a": "/public/a"} {
		b.dispatch("http", upstream+path, "", "").want(200, echoed+"/path", sent)
	}
	for _, path := range []string{"/", "/publicity", "/Public", "/public/../admin", "/public/%2e%2e/admin", "/public/..%2fadmin", "/public/..;/admin", `/public/..\admin`} {
		b.dispatch("http", upstream+path, "", "").wantError(nps.Unprocessable, nps.CodeEndpointInvalid)
	}
	for _, tighter := range []string{`{"reject_private":true}`, `{"allow_http":false}`, `{"allowed_prefixes":["` + upstream + `/public/b"]}`} {
		b.dispatch("http", upstream+"/public/a", tighter, "").wantError(nps.Unprocessable, nps.CodeEndpointInvalid)
	}
	// The prefixes replace the default rule.
	start(t, nil, dispatching(upstream), noNetwork(t)).dispatch("http", "https://203.0.113.10/", "", "").wantError(nps.Unprocessable, nps.CodeEndpointInvalid)
}

// One bridge's outbound half calls another's inbound half, so each table is used in both directions.
func TestStatusesPassThroughTwoBridges(t *testing.T) {
	t.Parallel()
	inner := start(t, nodes{"orders": actionNode(t, "run")})
	outer := start(t, nil, dispatching(inner.NWP))
	for _, row := range statusTable {
		params := `{"fail":"` + string(row.status) + `"}`
		outer.dispatch("mcp", inner.MCP, `{"tool":"run"}`, params).wantError(row.status, "NWP-TEST-FAULT", "/message", "as asked")
		outer.dispatch("a2a", inner.A2A, "", `{"message":{"parts":[{"data":`+params+`}]}}`).wantError(row.status, "NWP-TEST-FAULT", "/message", "as asked")
		outer.dispatch("grpc", inner.NWP+"/labacacia.grpc_ingress.v1.NwpIngress/Invoke", "",
			`{"action_id":"run","params_json":"`+base64.StdEncoding.EncodeToString([]byte(params))+`"}`).wantError(row.status, "NWP-TEST-FAULT", "/message", "as asked")
	}
}
