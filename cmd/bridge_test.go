package cmd

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/internal/bridge"
)

func TestBridgeServeOverHTTP(t *testing.T) {
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"node_type":"action","actions":{"run":{}},"saw":%q}`, r.Header.Get("Authorization")+" as "+r.Header.Get("X-NWP-Agent"))
	}))
	defer node.Close()
	home := t.TempDir()
	for name, token := range map[string]string{"callers": "\uFEFF for-callers\r\n", "node": "for-the-node"} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(token), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	printed, stdout := io.Pipe()
	exit := make(chan int, 1)
	go func() {
		defer stdout.Close()
		exit <- run(ctx, []string{
			"bridge", "serve", "--json", "--listen", "127.0.0.1:0", "--token-file", filepath.Join(home, "callers"), "--outbound", "http", "--allow", node.URL,
			"--node", "orders=" + node.URL, "--node-token-file", "orders=" + filepath.Join(home, "node"), "--agent-nid", "urn:nps:agent:localhost:me",
		}, newApp(nil, stdout, io.Discard, func(name string) string { return map[string]string{"ANPCTL_HOME": home}[name] }))
	}()
	line, _ := bufio.NewReader(printed).ReadBytes('\n')
	var at bridge.Addresses
	if err := json.Unmarshal(line, &at); err != nil || at.NWP != "http://"+at.GRPC {
		t.Fatalf("the first line is %q", line)
	}

	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"run"}}`
	for _, c := range []struct{ url, token, body, want string }{
		{at.MCP, "for-callers", call, "Bearer for-the-node as urn:nps:agent:localhost:me"},
		{at.MCP, "for-the-node", call, `"code":-32001`},
		// Neither token goes outbound.
		{at.NWP + "/invoke", "for-callers", `{"action_id":"bridge.dispatch","params":{"protocol":"http","endpoint":"` + node.URL + `"}}`, `\"saw\":\" as \"`},
	} {
		request, _ := http.NewRequest(http.MethodPost, c.url, strings.NewReader(c.body))
		request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/nwp-frame"}}
		response, err := node.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		if response.Body.Close(); !strings.Contains(string(body), c.want) {
			t.Errorf("%s answered %s, want %s", c.url, body, c.want)
		}
	}
	if interrupt(); <-exit != exitOK {
		t.Error("an interrupt is not a clean end")
	}
}
