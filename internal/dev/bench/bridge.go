package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// bridge times MCP's tools/call through the binary, beside direct calls to the same node.
func (b *bench) bridge() {
	node := httptest.NewServer(http.HandlerFunc(echoNode))
	defer node.Close()
	output, stop := b.background("bridge", "serve", "--listen", "127.0.0.1:0", "--json", "--node", "orders="+node.URL)
	defer stop()
	var listening struct {
		MCP string `json:"mcp_url"`
	}
	check(json.Unmarshal(must(output.ReadBytes('\n')), &listening))

	header("`tools/call`, 32 callers", "Through the bridge", "Direct", "Ratio", "Aim")
	for _, load := range []struct{ size, calls int }{{1000, 20_000}, {10_000, 5000}, {100_000, 1000}} {
		load.calls = b.size(load.calls)
		params := payload(0, load.size)
		const invoke = `{"frame":"0x11","action_id":"orders.create","params":%s}`
		const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"orders__orders_create","arguments":%s}}`
		measure := func(url, format string) cost {
			return b.bestOf(func() cost { return callMany(load.calls, url, fmt.Appendf(nil, format, params)) })
		}
		direct, bridged := measure(node.URL+"/invoke", invoke), measure(listening.MCP, call)
		ratio := direct.time.Seconds() / bridged.time.Seconds()
		row(fmt.Sprintf("%d KB each way", load.size/1000), rate(load.calls, bridged), rate(load.calls, direct),
			fmt.Sprintf("%.2f", ratio), b.against("0.33", ratio >= 0.33))
	}
}

// echoNode is a minimal action node: it decodes a frame and answers with its parameters.
func echoNode(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/.nwm":
		fmt.Fprint(w, `{"nwp":"0.4","node_id":"urn:nps:node:localhost:orders","node_type":"action"}`)
	case "/actions":
		fmt.Fprint(w, `{"actions":{"orders.create":{"async":false}}}`)
	default:
		var frame struct {
			Params jsontext.Value `json:"params"`
		}
		check(json.UnmarshalRead(r.Body, &frame))
		fmt.Fprintf(w, `{"anchor_ref":"nps://echo","count":1,"data":[%s]}`, []byte(frame.Params))
	}
}

func callMany(calls int, url string, body []byte) cost {
	const callers = 32
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}
	defer client.CloseIdleConnections()
	var running sync.WaitGroup
	start := time.Now()
	for caller := range callers {
		running.Go(func() {
			for call := caller; call < calls; call += callers {
				response, err := client.Post(url, "application/json", bytes.NewReader(body))
				check(err)
				answer := must(io.ReadAll(response.Body))
				check(response.Body.Close())
				if !bytes.Contains(answer, []byte("nps://echo")) {
					panic(fmt.Sprintf("%s answered %.300s", url, answer))
				}
			}
		})
	}
	running.Wait()
	return cost{time: time.Since(start)}
}
