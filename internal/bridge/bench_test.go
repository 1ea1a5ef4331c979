package bridge_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anpctl/anpctl/internal/bridge"
	"github.com/anpctl/anpctl/internal/bridge/grpcserver/ingress"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
)

// BenchmarkToolsCall has 32 callers run one action of one node, directly and as an MCP tool.
// Callers, bridge and node share the process, and talk over loopback.
func BenchmarkToolsCall(b *testing.B) {
	node := actionNode(b, "orders.create")
	through := start(b, nodes{"orders": node}, func(c *bridge.Config) { c.Record = nil })
	for _, size := range []int{100, 1000, 100_000} {
		params := fmt.Sprintf(`{"note":%q}`, strings.Repeat("x", size))
		b.Run(fmt.Sprintf("%dB/direct", size), func(b *testing.B) {
			post(b, node+"/invoke", nwp.MediaFrame, `{"frame":"0x11","action_id":"orders.create","params":`+params+`}`)
		})
		b.Run(fmt.Sprintf("%dB/bridge", size), func(b *testing.B) {
			post(b, through.MCP, "application/json", rpcCall("tools/call", `{"name":"orders__orders_create","arguments":`+params+`}`))
		})
	}
}

// BenchmarkOtherRoutes sends the same 1 KB through the bridge's other routes.
func BenchmarkOtherRoutes(b *testing.B) {
	node := actionNode(b, "orders.create")
	through := start(b, nodes{"orders": node}, dispatching(node), func(c *bridge.Config) { c.Record = nil })
	params := fmt.Sprintf(`{"note":%q}`, strings.Repeat("x", 1000))
	b.Run("tasks-send", func(b *testing.B) {
		post(b, through.A2A, "application/json", rpcCall("tasks/send", taskParams("orders__orders_create", params)))
	})
	b.Run("SendMessage", func(b *testing.B) {
		post(b, through.A2A, "application/json", rpcCall("SendMessage", `{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"data":`+params+`}]}}`))
	})
	b.Run("grpc", func(b *testing.B) {
		client := ingress.NewNwpIngressClient(through.grpcConn())
		callers(b, func() ([]byte, error) {
			response, err := client.Invoke(b.Context(), &ingress.InvokeRequest{ActionId: "orders__orders_create", ParamsJson: []byte(params)})
			return response.GetBodyJson(), err
		})
	})
	b.Run("dispatch-http", func(b *testing.B) {
		post(b, through.NWP+"/invoke", nwp.MediaFrame, dispatchFrame("http", node+"/invoke", "", `{"body":`+params+`}`))
	})
}

func post(b *testing.B, url, mediaType, body string) {
	client := newClient(b)
	callers(b, func() ([]byte, error) {
		response, err := client.Post(url, mediaType, strings.NewReader(body))
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		return io.ReadAll(response.Body)
	})
}

func callers(b *testing.B, call func() ([]byte, error)) {
	var begun atomic.Int64
	var wg sync.WaitGroup
	for range 32 {
		wg.Go(func() {
			for begun.Add(1) <= int64(b.N) {
				if answer, err := call(); !bytes.Contains(answer, []byte("nps://test")) {
					b.Errorf("the call failed: %.300s, %v", answer, err)
					return
				}
			}
		})
	}
	wg.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "calls/s")
}
