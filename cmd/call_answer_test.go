package cmd

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

const privateCall = `{"jsonrpc":"2.0","id":"1","method":"acme.refresh","params":{}}`

// callServer runs anpctl against a server, with privateCall on standard input.
func (c *correspondents) callServer(t *testing.T, handler http.HandlerFunc, args ...string) (stdout, stderr string, code int) {
	peer := httptest.NewServer(handler)
	defer peer.Close()
	command := c.command(append(args, "--endpoint", peer.URL, "--retries", "0")...)
	command.Stdin = strings.NewReader(privateCall)
	output, _ := command.Output()
	if command.ProcessState == nil {
		t.Fatal("anpctl did not start")
	}
	return string(output), fmt.Sprint(command.Stderr), command.ProcessState.ExitCode()
}

func answering(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// answeringOnSocket answers the first frame, and closes.
func answeringOnSocket(frame string, subprotocols ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{
			Subprotocols: subprotocols, CompressionMode: websocket.CompressionContextTakeover,
		})
		if err != nil {
			return
		}
		_, _, _ = conn.Read(r.Context())
		_ = conn.Write(r.Context(), websocket.MessageText, []byte(strings.ReplaceAll(frame, "PROTOCOL", conn.Subprotocol())))
		conn.Close(websocket.StatusNormalClosure, "")
	}
}

func TestWhatAServerAnsweredReachesStdout(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	const token = `{"access_token":"fresh-token-1"}`
	for name, test := range map[string]struct {
		handler http.HandlerFunc
		args    string
		want    string
		code    int
	}{
		"plain JSON":          {answering(200, "{\n \"access_token\": \"fresh-token-1\"}"), "call --raw", token, exitWrong},
		"to a built call":     {answering(200, token), "call acme.refresh", token, exitWrong},
		"to send":             {answering(200, token), "send bob hello", token, exitWrong},
		"to caps":             {answering(200, token), "caps", token, exitWrong},
		"text":                {answering(200, "fresh\ntoken"), "call --raw", `"fresh\ntoken"`, exitWrong},
		"bytes":               {answering(200, "\xff\x00"), "call --raw", `{"base64":"/wA="}`, exitWrong},
		"the wrong id":        {answering(200, `{"id":2,"result":7}`), "call --raw", `{"id":2,"result":7}`, exitWrong},
		"a duplicate name":    {answering(200, `{"id":"1","id":"1"}`), "call --raw", `{"id":"1","id":"1"}`, exitWrong},
		"an HTTP error":       {answering(400, token), "call --raw", token, exitRefused},
		"a result under 500":  {answering(500, `{"id":"1","result":7}`), "call --raw", `{"id":"1","result":7}`, exitRefused},
		"gzip in name only":   {answering(200, token, "Content-Encoding", "gzip"), "call --raw", token, exitWrong},
		"a long refusal":      {answering(403, strings.Repeat("7", 5000)), "call --raw --ws", strings.Repeat("7", 5000), exitRefused},
		"a cut-off body":      {answering(200, `{"a":`, "Content-Length", "99"), "call --raw", `"{\"a\":"`, exitNoAnswer},
		"a refused upgrade":   {answering(403, token), "call --raw --ws", token, exitRefused},
		"plain JSON over WSS": {answeringOnSocket(token), "call --raw --ws", token, exitNoAnswer},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, code := c.callServer(t, test.handler, strings.Fields(test.args)...)
			if stdout != test.want+"\n" || code != test.code {
				t.Errorf("exit code %d, printed %q, want %d and %q\n%s", code, stdout, test.code, test.want, stderr)
			}
		})
	}
}

func TestHeadersCopiedFromABrowserWork(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	const response = `{"id":"1","result":"PROTOCOL"}`
	stdout, stderr, _ := c.callServer(t, answeringOnSocket(response, "anp"), "call", "--raw", "--ws",
		"-H", "sec-websocket-protocol: other, anp", "-H", "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==",
		"-H", "Sec-WebSocket-Extensions: permessage-deflate", "-H", "Connection: keep-alive")
	if stdout != `{"id":"1","result":"anp"}`+"\n" {
		t.Errorf("with a subprotocol: %s%s", stdout, stderr)
	}

	compressing := func(w http.ResponseWriter, r *http.Request) {
		if accepted := r.Header.Get("Accept-Encoding"); accepted != "gzip" {
			t.Errorf("asked for %q, and can decode only gzip", accepted)
		}
		w.Header().Set("Content-Encoding", "gzip")
		compressor := gzip.NewWriter(w)
		_, _ = io.WriteString(compressor, response)
		compressor.Close()
	}
	for _, accepted := range []string{"gzip", "gzip, deflate, br, zstd"} {
		if stdout, stderr, _ := c.callServer(t, compressing, "call", "--raw", "-H", "Accept-Encoding: "+accepted); stdout != response+"\n" {
			t.Errorf("accepting %s: %s%s", accepted, stdout, stderr)
		}
	}
	if _, stderr, _ := c.callServer(t, answering(200, "\x8b\x03", "Content-Encoding", "br"), "call", "--raw"); !strings.Contains(stderr, `Content-Encoding "br"`) {
		t.Errorf("an encoding that was not asked for gave: %s", stderr)
	}
}

func TestRetryAfterIsShownByTheServersClock(t *testing.T) {
	t.Parallel()
	c := startCorrespondents(t)
	skewed := answering(429, "", "Date", "Sat, 01 Jan 2000 10:00:00 GMT", "Retry-After", "Sat, 01 Jan 2000 10:10:00 GMT")
	for _, args := range []string{"listen", "call --raw", "call --raw --ws"} {
		if _, stderr, code := c.callServer(t, skewed, strings.Fields(args)...); code != exitRefused || !strings.Contains(stderr, "wait of 10m0s") {
			t.Errorf("%s exited with %d and said:\n%s", args, code, stderr)
		}
	}
}
