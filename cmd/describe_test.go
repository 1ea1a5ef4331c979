package cmd

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/anpctl/anpctl/internal/dev/servertest"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
)

// agentUser runs commands in one home.
type agentUser struct {
	*testing.T
	env map[string]string
}

func newAgentUser(t *testing.T) agentUser {
	u := agentUser{t, map[string]string{"ANPCTL_HOME": t.TempDir()}}
	u.expect(exitOK, "did:wba", "keys", "new", "ada")
	return u
}

func (u agentUser) getenv(name string) string { return u.env[name] }

// expect runs a command, and returns its stdout and stderr, which must contain want.
func (u agentUser) expect(code int, want string, args ...string) string {
	u.Helper()
	var stdout, stderr bytes.Buffer
	got := run(u.Context(), args, newApp(strings.NewReader(""), &stdout, &stderr, u.getenv))
	output := stdout.String() + stderr.String()
	if got != code || !strings.Contains(output, want) {
		u.Errorf("%q exits %d, want %d and %q:\n%.2000s", args, got, code, want, output)
	}
	return output
}

// mcpSession connects the official client to a bridge over standard input and output.
func (u agentUser) mcpSession(flags ...string) *mcp.ClientSession {
	stdin, requests := io.Pipe()
	answers, stdout := io.Pipe()
	var bridge sync.WaitGroup
	bridge.Go(func() {
		defer stdout.Close()
		run(u.Context(), append([]string{"bridge", "serve", "--stdio"}, flags...), newApp(stdin, stdout, io.Discard, u.getenv))
	})
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).
		Connect(u.Context(), &mcp.IOTransport{Reader: answers, Writer: requests}, nil)
	if err != nil {
		u.Fatal(err)
	}
	u.Cleanup(func() { session.Close(); bridge.Wait() })
	return session
}

func (u agentUser) expectTool(session *mcp.ClientSession, name string, arguments map[string]any, fails bool, want string) {
	u.Helper()
	result, err := session.CallTool(u.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
	text := fmt.Sprint(err)
	if err == nil {
		text = result.Content[0].(*mcp.TextContent).Text
	}
	if (err != nil || result.IsError) != fails || !strings.Contains(text, want) {
		u.Errorf("%s gave %s, want %s", name, text, want)
	}
}

// documentHost serves documents by path. A POST is answered with its params, and logged.
type documentHost struct {
	*httptest.Server
	mu    sync.Mutex
	posts []string // each one's Authorization header
}

func hostDocuments(t *testing.T, documents map[string]string) *documentHost {
	h := new(documentHost)
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request, _ := wire.ParseEnvelope(body)
		document, found := documents[r.URL.RequestURI()]
		switch target, moved := strings.CutPrefix(document, "moved to "); {
		case request.Method.Is("fail"):
			w.WriteHeader(http.StatusInternalServerError)
			_, _ = w.Write(wire.NewError(request.ID.Raw(), []byte(`{"code":-32603,"message":"Internal error","data":"no rooms"}`)))
		case r.Method == http.MethodPost && r.URL.Path == "/rpc":
			h.mu.Lock()
			defer h.mu.Unlock()
			h.posts = append(h.posts, r.Header.Get("Authorization"))
			_, _ = w.Write(wire.NewResult(request.ID.Raw(), request.Params.Raw()))
		case moved:
			http.Redirect(w, r, target, http.StatusFound)
		case found:
			_, _ = io.WriteString(w, document)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(h.Close)
	return h
}

func (h *documentHost) calls() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return fmt.Sprintf("%q", h.posts)
}

func openRPC(server, methods string) string {
	return `{"openrpc":"1.3.2","servers":[{"url":"` + server + `"}],"methods":[` + methods + `]}`
}

var shop = map[string]string{
	"/ad.json": `{"name":"Shop","servers":[{"url":"/rpc"}],"interfaces":[
		{"protocol":"openrpc","url":"old.json"}, {"protocol":"openrpc","url":"gone.json"}, {"protocol":"YAML","url":"/nl.yaml"},
		{"protocol":"openrpc","humanAuthorization":true,"content":{"methods":[{"name":"pay","params":[]}]}}]}`,
	"/old.json": "moved to /api.json",
	"/api.json": openRPC("rpc", `{"name":"fail"}, {"name":"pay"},
		{"name":"check","params":[{"name":"accepted","required":true,"schema":{"type":"boolean"}}]},
		{"name":"pair","paramStructure":"by-position","params":[{"name":"x","schema":{"type":"integer"}},{"name":"y"}]}`),
}

func TestCallAgent(t *testing.T) {
	u, host := newAgentUser(t), hostDocuments(t, shop)
	agent := "--agent=" + host.URL + "/ad.json"
	u.expect(exitUsage, "add --yes", "call", "pay", agent)
	u.expect(exitUsage, "add --yes", "call", "unlisted", "--raw", agent)
	u.expect(exitOK, `"method":"pay"`, "call", "pay", "--dry-run", agent)
	u.expect(exitWrong, "gone.json answered HTTP 404", "call", "refund", agent)
	if host.calls() != "[]" {
		t.Errorf("calls were sent: %s", host.calls())
	}
	u.expect(exitOK, `"result":{}`, "call", "pay", "--yes", agent)
	u.expect(exitOK, `"result":{"accepted":false}`, "call", "check", "accepted=false", agent)
	u.expect(exitOK, `"result":[1,"b"]`, "call", "pair", "y=b", "x=1", agent)
	u.expect(exitRefused, "-32603 Internal error: no rooms", "call", "fail", agent)
	u.expect(exitOK, "YAML /nl.yaml", "describe", host.URL+"/ad.json")
}

func TestBridgeOffersAnAgent(t *testing.T) {
	u, host := newAgentUser(t), hostDocuments(t, shop)
	session := u.mcpSession("--agent", "shop="+host.URL+"/ad.json", "--agent", "mine="+host.URL+"/ad.json", "--authorize", "mine=pay")
	list, err := session.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	if got := strings.Join(names, " "); got != "shop__check shop__fail shop__pair mine__check mine__fail mine__pair mine__pay" {
		t.Errorf("the tools are %s", got)
	}
	if schema := fmt.Sprint(list.Tools[0].InputSchema); !strings.Contains(schema, "accepted:map[type:boolean]") {
		t.Errorf("the schema is %s", schema)
	}
	u.expectTool(session, "shop__pay", nil, true, "")
	u.expectTool(session, "shop__check", nil, true, "missing accepted")
	if host.calls() != "[]" {
		t.Errorf("calls were sent: %s", host.calls())
	}
	u.expectTool(session, "mine__pay", nil, false, `[{}]`)
	u.expectTool(session, "shop__pair", map[string]any{"x": 1}, false, `{"result":[1]}`)
	u.expectTool(session, "shop__fail", nil, true, "no rooms")
}

func TestServedAgentByItsDID(t *testing.T) {
	endpoint := servertest.Start(t)
	ada := endpoint.NewIdentity("ada")
	u := agentUser{t, map[string]string{"ANPCTL_HOME": endpoint.Home}}
	did := "did:wba:" + strings.Replace(endpoint.Host, ":", "%3A", 1)
	u.expect(exitOK, "anpctl call whoami --agent "+did, "describe", did)
	u.expectTool(u.mcpSession("--agent", "demo="+did), "demo__whoami", nil, false, ada.DID)
}

func TestDescriptionCannotRedirectCallsOrTokens(t *testing.T) {
	u, other := newAgentUser(t), hostDocuments(t, nil)
	u.env["ANPCTL_BEARER"] = "my-own-token"
	host := hostDocuments(t, map[string]string{
		"/own": openRPC("/rpc", `{"name":"m"}`), "/other": openRPC(other.URL+"/rpc", `{"name":"m"}`),
		"/partner": openRPC("https://partner.example/rpc", `{"name":"m"}`), "/moved": "moved to " + other.URL + "/x",
	})
	u.expect(exitOK, "result", "call", "m", "--agent", host.URL+"/own")
	u.expect(exitNoAnswer, "another origin", "call", "m", "--agent", host.URL+"/other")
	u.expect(exitOK, "result", "call", "m", "--agent", host.URL+"/other", "--endpoint", host.URL+"/rpc")
	u.expect(exitNoAnswer, "", "describe", host.URL+"/moved")
	u.expect(exitOK, "another origin", "call", "m", "--agent", host.URL+"/partner", "--map-host", "partner.example="+other.URL)
	if got := host.calls() + other.calls(); got != `["Bearer my-own-token" "Bearer my-own-token"][""]` {
		t.Errorf("the calls had the tokens %s", got)
	}
}

func TestAgentMayCallItselfLocalhost(t *testing.T) {
	documents := map[string]string{}
	u, host := newAgentUser(t), hostDocuments(t, documents)
	documents["/api"] = openRPC(strings.Replace(host.URL, "127.0.0.1", "localhost", 1)+"/rpc", `{"name":"m"}`)
	u.expect(exitOK, `"result":{}`, "call", "m", "--agent", host.URL+"/api")
}

func TestDescribeBoundsItsInput(t *testing.T) {
	documents := map[string]string{
		"/.well-known/agent-descriptions": `{"items":[{"@id":"/a"},{"@id":"file:///a"}],"next":"/page?1"}`,
		"/loop":                           `{"items":[{"@id":"/a"}],"next":"/loop"}`,
		"/a":                              openRPC("/rpc", `{"name":"first"}`), "/b": openRPC("/rpc", `{"name":"second"}`),
		"/large": openRPC("/rpc", strings.Repeat(" ", 4<<20)), "/again": "moved to /again",
	}
	var schemas []string
	for i := range 40 {
		documents[fmt.Sprint("/page?", i)] = fmt.Sprintf(`{"items":[{"@id":"/b"}],"next":"/page?%d"}`, i+1)
		schemas = append(schemas, fmt.Sprintf(`"s%d":{"properties":{"l":{"$ref":"#/s%d"},"r":{"$ref":"#/s%[2]d"},"m":{"$ref":"#/s%[2]d"}}}`, i, i+1))
	}
	documents["/doubling"] = `{"openrpc":"1","methods":[{"name":"m","params":[{"name":"p","schema":{"$ref":"#/s0"}}]}],` +
		strings.Join(schemas, ",") + "}"
	u, host := newAgentUser(t), hostDocuments(t, documents)
	if output := u.expect(exitOK, "only its first 10 pages", "describe", host.URL); !strings.Contains(output, "call second --agent "+host.URL+"/b") {
		t.Errorf("the second agent is missing:\n%s", output)
	}
	u.expect(exitWrong, "lists 2 agents", "call", "first", "--agent", host.URL)
	u.expect(exitOK, "form a loop", "describe", host.URL+"/loop")
	u.expect(exitWrong, "over the limit of 4 MiB", "describe", host.URL+"/large")
	u.expect(exitWrong, "redirects more than 3 times", "describe", host.URL+"/again")
	u.expect(exitOK, "schemas are over the limit", "describe", host.URL+"/doubling", "--json")
}

func TestDescribeTakesAHandleOrADomain(t *testing.T) {
	const did = "did:web:example.com:shop"
	u, host := newAgentUser(t), hostDocuments(t, map[string]string{
		"/.well-known/handle/shop": `{"handle":"shop.example.com","did":"` + did + `","status":"active"}`,
		"/shop/did.json": `{"id":"` + did + `","service":[
			{"id":"#ad","type":"AgentDescription","serviceEndpoint":"https://example.com/api"},
			{"id":"#handle","type":"ANPHandleService","serviceEndpoint":"https://example.com/.well-known/handle/shop"}]}`,
		"/.well-known/agent-descriptions": `{"items":[{"@id":"/listed"}]}`,
		"/api":                            openRPC("/rpc", `{"name":"by_handle"}`), "/listed": openRPC("/rpc", `{"name":"by_domain"}`),
	})
	for name, method := range map[string]string{"shop.example.com": "by_handle", "www.example.com": "by_domain", "example.com": "by_domain"} {
		u.expect(exitOK, "anpctl call "+method+" --agent "+name+" --map-host", "describe", name,
			"--map-host", "example.com="+host.URL, "--map-host", "www.example.com="+host.URL)
	}
}

func TestConsentIsAskedOnATerminal(t *testing.T) {
	for reply, calls := range map[string]string{"y\n": `[""]`, "\n": "[]"} {
		keyboard, terminal, err := pty.Open()
		if err != nil {
			t.Skip(err)
		}
		u, host := newAgentUser(t), hostDocuments(t, shop)
		_, _ = keyboard.WriteString(reply)
		run(t.Context(), []string{"call", "pay", "--agent", host.URL + "/ad.json"}, newApp(terminal, io.Discard, terminal, u.getenv))
		if host.calls() != calls {
			t.Errorf("after %q, the calls are %s", reply, host.calls())
		}
		terminal.Close()
		keyboard.Close()
	}
}

func TestPrintedCommandStaysText(t *testing.T) {
	u := newAgentUser(t)
	host := hostDocuments(t, map[string]string{"/api": openRPC("/rpc", `{"name":"--raw $(echo x)'","description":"\u001b[2J\n  anpctl call x",
		"params":[{"name":"a=@b[c]","required":true,"schema":{"type":"string","default":"@file"}},
			{"name":"--yes","required":true,"schema":{"enum":["two\nlines; echo"]}},
			{"name":"n","required":true,"schema":{"properties":{"k":{"type":"integer"}},"required":["k"]}}]}`)})
	output := u.expect(exitOK, "", "describe", host.URL+"/api")
	commands := regexp.MustCompile(`(?m)^  anpctl .*$`).FindAllString(output, -1)
	if len(commands) != 1 || strings.Contains(output, "\x1b") {
		t.Fatalf("the output is %q", output)
	}
	words, err := exec.Command(testenv.Program(t, "sh"), "-c", `anpctl() { printf '%s\n' "$@"; };`+commands[0]).Output()
	if err != nil {
		t.Fatal(err)
	}
	u.expect(exitOK, `"result":{"a=@b[c]":"@file","--yes":"two\nlines; echo","n":{"k":1}}`,
		strings.Split(strings.TrimSpace(string(words)), "\n")...)
}

// replayAgent answers as the recorded server on a port did: a GET by its path, and a call by its
// method and params. Where the recording has a 401, it wants a signature.
func replayAgent(t *testing.T, port, documentsPort string) string {
	type exchange struct {
		Method   string `json:"method"`
		URL      string `json:"url"`
		Path     string `json:"path"`
		Request  string `json:"request_body"`
		Status   int    `json:"status"`
		Response string `json:"response_body"`
	}
	key := func(path string, body []byte) string {
		call, _ := wire.ParseEnvelope(body)
		params, _ := wire.Canonical(call.Params.Raw())
		return path + " " + call.Method.Text() + string(params)
	}
	answers, guarded := map[string]exchange{}, map[string]bool{}
	for _, from := range []string{documentsPort, port} {
		for _, x := range testenv.Lines[exchange](t, testenv.Vectors(t, "sdk-agents/http.jsonl")) {
			switch refused := x.Status == http.StatusUnauthorized || x.Status == http.StatusForbidden; {
			case !strings.Contains(x.URL, ":"+from+"/"):
			case refused:
				guarded[x.Path] = true
			default:
				answers[key(x.Path, []byte(x.Request))] = x
			}
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		x, recorded := answers[key(r.URL.Path, body)]
		if !recorded || guarded[r.URL.Path] && r.Header.Get("Signature") == "" {
			http.Error(w, "not recorded, or not signed: "+string(body), http.StatusUnauthorized)
			return
		}
		response, _ := wire.Parse(regexp.MustCompile(`localhost:880\d`).ReplaceAll([]byte(x.Response), []byte(r.Host)))
		call, _ := wire.ParseEnvelope(body)
		w.WriteHeader(x.Status)
		_, _ = w.Write(response.Edit(wire.Set("id", call.ID.Raw())))
	}))
	t.Cleanup(server.Close)
	return server.URL + "/desk/ad.json"
}

func TestRecordedSDKAgents(t *testing.T) {
	for name, ports := range map[string][2]string{
		"OpenANP": {"8801", "8801"}, "FastANP": {"8802", "8802"},
		"OpenANP with authentication": {"8803", "8801"}, "FastANP with authentication": {"8804", "8802"},
	} {
		t.Run(name, func(t *testing.T) {
			u, address := newAgentUser(t), replayAgent(t, ports[0], ports[1])
			if output := u.expect(exitOK, "", "describe", address, "--json"); strings.Count(output, `/desk/rpc","params"`) != 5 {
				t.Errorf("want five methods:\n%s", output)
			}
			u.expect(exitOK, "anpctl call add a=1 b=1 --agent "+address, "describe", address)
			call := func(code int, want string, args ...string) {
				t.Helper()
				u.expect(code, want, append([]string{"call", "--agent", address}, args...)...)
			}
			call(exitOK, `"result":5`, "add", "a=2", "b=3")
			call(exitOK, `"result":0.6667`, "divide", "a=2", "b=3", "digits=4")
			call(exitOK, `"received_as":"str"`, "find_room", "room=101")
			call(exitOK, `"did":`, "whoami")
			call(exitOK, `"note":"café, 会议"`, "book_room", "booking[room]=007", "booking.slot.day=2027-03-01",
				"booking[slot][hour]:=9", "note=café, 会议")
			call(exitRefused, "-32603 Internal error: division by zero", "divide", "a=1", "b=0")
			call(exitWrong, "missing booking[slot]", "book_room", "booking[room]=007")
			call(exitWrong, "a must be integer", "add", `a:="2"`, `b:="3"`)
			call(exitWrong, `no parameter "c"`, "add", "a=2", "b=3", "c=4")
			call(exitRefused, "missing 1 required", "add", "a=2", "--raw")
			u.expectTool(u.mcpSession("--agent", "desk="+address), "desk__add", map[string]any{"a": 2, "b": 3}, false, `{"result":5}`)
		})
	}
}
