package cmd

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/net/localca"
	"github.com/anpctl/anpctl/internal/wire"
)

// Each secret holds this mark, which no escaping changes.
const (
	secretMark  = "Mk7Qz"
	bearerToken = "Ab3/" + secretMark + "9x+Lw2=Tp5Rn8Hd"
)

// echoOf spells a token in the ways that servers do.
func echoOf(token string) string {
	return fmt.Sprintf(`bad %s, \u%04X%s, %s or %s`, strings.ReplaceAll(token, "/", `\/`), token[0], token[1:],
		url.QueryEscape(token), base64.StdEncoding.EncodeToString([]byte(token)))
}

const namedSecrets = `"jwt":"j-` + secretMark + `","private_key":"p-` + secretMark + `","secret_key":"s-` + secretMark +
	`","tokens":[{"access":"t-` + secretMark + `"}]`

// echoingServer refuses every call by repeating the token. On a socket it does so unprompted too, and then closes.
func echoingServer(t *testing.T, token string) *httptest.Server {
	refusal := func(request []byte) []byte {
		id := []byte("null")
		if e, _ := wire.ParseEnvelope(request); e.ID.Exists() {
			id = e.ID.Raw()
		}
		return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":1003,"message":"%s","data":{"why":"no proof",%s}}}`,
			id, echoOf(token), namedSecrets)
	}
	peer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Seen", token)
		if r.Method == http.MethodPost {
			request, _ := io.ReadAll(r.Body)
			_, _ = w.Write(refusal(request))
			return
		}
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"bearer"}})
		if err != nil {
			return
		}
		if r.URL.Path == "/push" {
			_ = conn.Write(r.Context(), websocket.MessageText, refusal(nil))
		} else if _, request, err := conn.Read(r.Context()); err == nil {
			_ = conn.Write(r.Context(), websocket.MessageText, refusal(request))
		}
		conn.Close(4401, "bad "+token)
	}))
	t.Cleanup(peer.Close)
	return peer
}

func wantMasked(t *testing.T, what, text string) {
	t.Helper()
	encoded := base64.StdEncoding.EncodeToString([]byte(bearerToken))
	if leak := regexp.MustCompile(`.{0,80}(` + secretMark + `|` + encoded[4:16] + `).{0,20}`).FindString(text); leak != "" {
		t.Errorf("%s shows a secret: %s", what, leak)
	} else if !strings.Contains(text, "bad REDACTED") {
		t.Errorf("%s lacks the masked echo: %s", what, text)
	}
}

func TestNoCommandShowsASecret(t *testing.T) {
	t.Parallel()
	c, peer := startCorrespondents(t), echoingServer(t, bearerToken)
	socket := "ws" + strings.TrimPrefix(peer.URL, "http")
	for _, test := range []struct {
		args       string
		file       bool // it writes FILE
		showsWhole bool // stdout is the server's answer
	}{
		{args: "call --raw --endpoint " + peer.URL + "?t={token}", showsWhole: true},
		{args: "call --raw --endpoint " + socket + "?t={token}", showsWhole: true},
		{args: "send bob hello --endpoint " + peer.URL + "?t={token}", showsWhole: true},
		{args: "caps --endpoint " + peer.URL + "?t={token}", showsWhole: true},
		{args: "listen " + socket + "/push?t={token}"},
		{args: "check --json --junit FILE " + peer.URL + "?t={token}", file: true},
		{args: "inspect --json --record FILE " + socket + "/push?t={token}", file: true},
	} {
		t.Run(strings.Fields(test.args)[0], func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(t.TempDir(), "file")
			command := c.command(append(strings.Fields(strings.Replace(test.args, "FILE", file, 1)), "-v", "--retries", "0")...)
			command.Env, command.Stdin = append(command.Env, "ANPCTL_BEARER="+bearerToken), strings.NewReader(privateCall)
			stdout, _ := command.Output()
			shown := fmt.Sprint(command.Stderr)
			if !test.showsWhole {
				shown += string(stdout)
			} else if strings.HasPrefix(test.args, "call") && !strings.Contains(string(stdout), namedSecrets) {
				t.Errorf("stdout is not the whole answer: %s", stdout)
			}
			wantMasked(t, "the output", shown)
			if test.file {
				saved, _ := os.ReadFile(file)
				wantMasked(t, "the file", string(saved))
			}
		})
	}
}

func TestTheRelayRecordsNoSecret(t *testing.T) {
	t.Parallel()
	const offered, password = "sub-" + secretMark + "-protocol7", "pw " + secretMark + "&1"
	c, peer, record := startCorrespondents(t), echoingServer(t, offered), filepath.Join(t.TempDir(), "record")
	command := c.command("inspect", "--json", "-v", "--proxy", "127.0.0.1:0", peer.URL, "--record", record)
	output, err := command.StdoutPipe()
	if command.Stderr = command.Stdout; err != nil || command.Start() != nil {
		t.Fatal("cannot start the relay")
	}
	defer func() { _, _ = command.Process.Kill(), command.Wait() }()
	lines, shown := bufio.NewScanner(output), ""
	await := func(pattern string) string {
		for lines.Scan() {
			if shown += lines.Text() + "\n"; regexp.MustCompile(pattern).MatchString(lines.Text()) {
				return regexp.MustCompile(pattern).FindString(lines.Text())
			}
		}
		t.Fatalf("no %s in %s", pattern, shown)
		return ""
	}
	relay := await(`https://127[\d.:]+`)
	ca, _ := os.ReadFile(localca.CertFile(c.Home))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	agent := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}

	options := &websocket.DialOptions{HTTPClient: agent, Subprotocols: []string{"bearer", offered}}
	conn, _, err := websocket.Dial(t.Context(), relay+"/push", options) //nolint:bodyclose // the library has closed it
	if err != nil {
		t.Fatal(err)
	}
	if _, frame, err := conn.Read(context.Background()); err != nil || !strings.Contains(string(frame), offered) {
		t.Errorf("the agent got %s, %v", frame, err)
	}
	_ = conn.CloseNow()
	form := url.Values{"password": {password}, "client_secret": {"c-" + secretMark}, "refresh_token": {"r-" + secretMark}, "again": {password}}
	response, err := agent.PostForm(relay+"/token", form)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, response.Body)
	response.Body.Close()
	await(`"connection":"http-\d+","direction":"to-client"`)

	saved, _ := os.ReadFile(record)
	wantMasked(t, "the output", shown)
	if !strings.Contains(shown, `"message":"again=REDACTED`) {
		t.Errorf("the output lacks the form: %s", shown)
	}
	wantMasked(t, "the capture", string(saved))
	for _, want := range []string{"bearer,REDACTED", "again=REDACTED&client_secret=REDACTED&password=REDACTED&refresh_token=REDACTED"} {
		if !strings.Contains(string(saved), want) {
			t.Errorf("the capture lacks %s: %s", want, saved)
		}
	}
}

func TestTheBridgesErrorsShowNoSecret(t *testing.T) {
	t.Parallel()
	c, file := startCorrespondents(t), filepath.Join(t.TempDir(), "token")
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			_, _ = io.WriteString(w, `{"node_type":"action","actions":{"orders.place":{}}}`)
			return
		}
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"message":"%s","details":{"seen":"%[1]s"}}`, echoOf(bearerToken))
	}))
	defer node.Close()
	if err := os.WriteFile(file, []byte(bearerToken), 0o600); err != nil {
		t.Fatal(err)
	}
	command := c.command("bridge", "serve", "--stdio", "-v", "--node", "n="+node.URL, "--node-token-file", "n="+file)
	command.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"orders.place"}}` + "\n")
	answer, _ := command.Output()
	wantMasked(t, "the answer", string(answer))
	wantMasked(t, "the log", fmt.Sprint(command.Stderr))
}
