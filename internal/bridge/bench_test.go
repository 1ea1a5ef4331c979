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

func post(b *testing.B, url, mediaType, body string) {
	const callers = 32
	client := newClient(b)
	var begun atomic.Int64
	var wg sync.WaitGroup
	for range callers {
		wg.Go(func() {
			for begun.Add(1) <= int64(b.N) {
				response, err := client.Post(url, mediaType, strings.NewReader(body))
				if err != nil {
					b.Error(err)
					return
				}
				answer := must(io.ReadAll(response.Body))
				response.Body.Close()
				if !bytes.Contains(answer, []byte("nps://test")) {
					b.Errorf("the call failed: %.300s", answer)
					return
				}
			}
		})
	}
	wg.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "calls/s")
}
