package recorded

import (
	"context"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
)

type exchange struct {
	Name            string            `json:"name"`
	Method          string            `json:"method"`
	Path            string            `json:"path"`
	RequestHeaders  map[string]string `json:"request_headers"`
	RequestBody     string            `json:"request_body"`
	Status          int               `json:"status"`
	ResponseHeaders map[string]string `json:"response_headers"`
	ResponseBody    string            `json:"response_body"`
}

type socketLine struct {
	Connection string `json:"connection"`
	Direction  string `json:"direction"`
	Text       string `json:"text"`
}

func start(t *testing.T, c Config) *Server {
	t.Helper()
	s, err := Start(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func send(t *testing.T, method, url string, headers map[string]string, body string) (status int, contentType, answer string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, response.Header.Get("Content-Type"), string(text)
}

func listen(t *testing.T, s *Server, query string) *websocket.Conn {
	t.Helper()
	socket, _, err := websocket.Dial(t.Context(), s.URL+SocketPath+"?"+query, nil) //nolint:bodyclose // the socket owns it
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.CloseNow() })
	return socket
}

func read(t *testing.T, socket *websocket.Conn) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, frame, err := socket.Read(ctx)
	if err != nil {
		t.Fatal(err)
	}
	return string(frame)
}

// shape lists the pointers and types in a text, with the values that programs act on.
func shape(text string) []string {
	root := parse([]byte(text))
	if !root.Exists() {
		return []string{text}
	}
	lines := map[string]bool{}
	for v := range root.Descendants() {
		var pointer string
		for at := v; at.Parent().Exists(); at = at.Parent() {
			pointer = "/" + at.Name() + pointer
		}
		switch {
		case strings.HasPrefix(pointer, "/result/events//payload/"):
			// The imitation says less about a group's events.
		case slices.Contains([]string{"/id", "/method", "/error/code", "/error/message", "/sync/event_type"}, pointer) && v.Kind() != wire.Object:
			lines[pointer+" = "+string(v.Raw())] = true
		default:
			lines[pointer+" is "+v.Kind().String()] = true
		}
	}
	return slices.Sorted(maps.Keys(lines))
}

func compareShapes(t *testing.T, name, got, want string) {
	t.Helper()
	ours, theirs := shape(got), shape(want)
	for _, line := range theirs {
		if !slices.Contains(ours, line) {
			t.Errorf("%s: only the recording has %s", name, line)
		}
	}
	for _, line := range ours {
		if !slices.Contains(theirs, line) {
			t.Errorf("%s: only the imitation has %s", name, line)
		}
	}
}

// The recording's requests, sent again in order, get answers, forwarded calls and pushes of the same shape.
func TestReplayOfTheRecording(t *testing.T) {
	exchanges := testenv.Lines[exchange](t, testenv.Vectors(t, "real-server/http.jsonl"))
	now := func() time.Time { return time.Unix(1798892200, 0) }
	group := parse(testenv.Read(t, testenv.Vectors(t, "real-server/dids/group.json"))).Get("id").Text()
	home := start(t, Config{PublicURL: "http://127.0.0.1:18765", GroupDID: group, Now: now})
	peer := start(t, Config{PublicURL: "http://127.0.0.1:18766", Domain: "peer.localhost", Now: now})
	Link(home, peer)
	servers := map[string]*Server{"127.0.0.1:18765": home, "127.0.0.1:18766": peer}

	tokens, sockets := map[string]string{}, map[string]*websocket.Conn{}
	var ours []string // pairs of a recorded secret or id, and the one that the imitation gave in its place
	var hops []exchange
	for _, x := range exchanges {
		if strings.HasPrefix(x.Name, "hop-") {
			hops = append(hops, x)
			continue
		}
		s := servers[x.RequestHeaders["host"]]
		replace := strings.NewReplacer(append(ours, "REDACTED_ACCESS_TOKEN", tokens[callerOf(x)])...).Replace
		for name, value := range x.RequestHeaders {
			x.RequestHeaders[name] = replace(value)
		}
		if x.Name != "attachment-send-manifest" { // which is signed
			x.RequestBody = replace(x.RequestBody)
		}
		status, contentType, answer := send(t, x.Method, s.URL+replace(x.Path), x.RequestHeaders, x.RequestBody)
		if status != x.Status || contentType != x.ResponseHeaders["content-type"] {
			t.Errorf("%s: got %d %s, want %d %s", x.Name, status, contentType, x.Status, x.ResponseHeaders["content-type"])
		}
		compareShapes(t, x.Name, answer, x.ResponseBody)

		result, recorded := parse([]byte(answer)).Get("result"), parse([]byte(x.ResponseBody)).Get("result")
		switch name, _ := strings.CutPrefix(x.Name, "register-"); name {
		case "alice":
			tokens["stale"], ours = result.Get("token").Text(), append(ours, "REDACTED_REFRESH_TOKEN", result.Get("refresh_token").Text())
		case "token-refresh":
			tokens["alice"] = parse([]byte(answer)).Get("token").Text()
		case "bob", "carol":
			tokens[name] = result.Get("token").Text()
			sockets[name] = listen(t, s, "ticket="+tokens[name])
			if err := s.AwaitListener(t.Context(), result.Get("did").Text()); err != nil {
				t.Fatal(err)
			}
		case "attachment-create-slot", "attachment-get-ticket":
			for _, member := range []string{"slot_id", "object_id", "upload_token", "commit_token", "ticket"} {
				if recorded.Get(member).Exists() {
					ours = append(ours, recorded.Get(member).Text(), result.Get(member).Text())
				}
			}
		}
	}

	var forwarded []Request
	for _, r := range append(home.Requests(), peer.Requests()...) {
		if r.Header.Get(sourceHeader) != "" {
			forwarded = append(forwarded, r)
		}
	}
	// The recording ended before the last of the group's messages were forwarded.
	if len(forwarded) < len(hops) {
		t.Fatalf("%d calls were forwarded, and %d in the recording", len(forwarded), len(hops))
	}
	for i, hop := range hops {
		compareShapes(t, hop.Name, string(forwarded[i].Body), hop.RequestBody)
	}
	for _, line := range testenv.Lines[socketLine](t, testenv.Vectors(t, "real-server/ws.jsonl")) {
		if line.Direction == "server-to-client" {
			compareShapes(t, "a push to "+line.Connection, read(t, sockets[line.Connection]), line.Text)
		}
	}
}

// callerOf names whose token the recording redacted.
func callerOf(x exchange) string {
	switch x.Name {
	case "ws-ticket", "inbox-get", "sync-delta", "attachment-get-ticket":
		return "bob"
	case "cross-direct-send":
		return "carol"
	case "probe-direct-stale-bearer", "capabilities-bearer":
		return "stale"
	}
	return "alice"
}
