package bridge_test

import (
	"strings"
	"testing"

	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/anpctl/anpctl/internal/bridge"
	"github.com/anpctl/anpctl/internal/bridge/grpcserver/ingress"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

func (r *running) invokeGRPC(upstream, action, params string) (*ingress.InvokeResponse, error) {
	conn := r.grpcConn()
	defer conn.Close()
	request := &ingress.InvokeRequest{Ctx: &ingress.UpstreamContext{Upstream: upstream}, ActionId: action, ParamsJson: []byte(params)}
	return ingress.NewNwpIngressClient(conn).Invoke(r.t.Context(), request)
}

func wantStatus(t *testing.T, err error, code int, inMessage ...string) {
	t.Helper()
	if int(status.Code(err)) != code {
		t.Errorf("got %v, want the code %d", err, code)
	}
	wantIn(t, status.Convert(err).Message(), inMessage...)
}

func TestBridgeIn02GRPC(t *testing.T) {
	t.Parallel()
	b := start(t, nodes{"shop": serve(t, newNode(nwp.ComplexNode, "orders.create"))})
	answer := must(b.invokeGRPC("", "orders.create", `{"n":`+bigInteger+`}`))
	if answer.GetHttpStatus() != 200 {
		t.Errorf("http_status is %d", answer.GetHttpStatus())
	}
	wantIn(t, answer.GetBodyJson(), `"params":{"n":`+bigInteger+`}`)

	conn := b.grpcConn()
	client := ingress.NewNwpIngressClient(conn)
	wantIn(t, must(client.GetManifest(t.Context(), &ingress.ManifestRequest{})).GetNodeType(), "complex")
	wantIn(t, must(client.ListActions(t.Context(), &ingress.ActionsRequest{})).GetActionsJson(), `{"actions":{"orders.create":{"name":"shop__orders_create"`)
	wantIn(t, must(client.Query(t.Context(), &ingress.QueryRequest{})).GetBodyJson(), `"data":[{}]`)
	health := must(grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: "labacacia.grpc_ingress.v1.NwpIngress"}))
	wantIn(t, health.GetStatus().String(), "SERVING")

	call := &ingress.UpstreamContext{Upstream: "SHOP", AgentNid: "urn:nps:agent:example.com:admin", IdempotencyKey: "k-1", Traceparent: "00-ab-cd-01"}
	answer = must(client.Invoke(t.Context(), &ingress.InvokeRequest{Ctx: call, ActionId: "shop__orders_create"}))
	wantIn(t, answer.GetBodyJson(), `"action_id":"orders.create"`, `"idempotency_key":"k-1"`, `"agent":""`, `"traceparent":"00-ab-cd-01"`)
}

func TestGRPCAmongSeveralNodes(t *testing.T) {
	t.Parallel()
	b := start(t, nodes{"a": actionNode(t, "run", "status"), "b": actionNode(t, "status"), "products": serve(t, newNode(nwp.MemoryNode))})
	wantIn(t, must(b.invokeGRPC("", "run", "")).GetBodyJson(), `"action_id":"run"`)
	for _, c := range []struct {
		upstream, action, params string
		code                     int
		message                  string
	}{
		{"", "status", "", 5, "b__status"},
		{"c", "status", "", 5, nps.CodeToolNotFound},
		{"a", "", "", 3, "action_id"},
		{"a", "run", "[1]", 3, "params_json"},
		{"products", "run", "", 12, nps.CodeToolNotFound},
		{"a", "run", `{"x":"` + strings.Repeat("x", bridge.DefaultMaxBody) + `"}`, 8, ""},
		{"a", "run", `{"x":"` + strings.Repeat("x", 3*bridge.DefaultMaxBody) + `"}`, 8, ""},
	} {
		_, err := b.invokeGRPC(c.upstream, c.action, c.params)
		wantStatus(t, err, c.code, c.message)
	}
	client := ingress.NewNwpIngressClient(b.grpcConn())
	wantIn(t, must(client.ListActions(t.Context(), &ingress.ActionsRequest{})).GetActionsJson(), `"a__run":`, `"b__status":`)
	wantIn(t, must(client.Query(t.Context(), &ingress.QueryRequest{QueryJson: []byte(`{"limit":2}`)})).GetBodyJson(), `{"limit":2}`)
	_, err := client.GetManifest(t.Context(), &ingress.ManifestRequest{})
	wantStatus(t, err, 5, "ctx.upstream", "products")
}

func TestEveryStatusReachesGRPC(t *testing.T) {
	t.Parallel()
	b := start(t, nodes{"orders": actionNode(t, "run")})
	for _, row := range statusTable {
		_, err := b.invokeGRPC("orders", "run", `{"fail":"`+string(row.status)+`"}`)
		wantStatus(t, err, row.grpc, string(row.status)+" NWP-TEST-FAULT: as asked")
		if row.status.HTTP() != row.http {
			t.Errorf("%s is HTTP %d, want %d", row.status, row.status.HTTP(), row.http)
		}
	}
}
