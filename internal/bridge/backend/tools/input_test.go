package tools

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

const (
	calledURL = "https://agent.example/rpc"
	plainCall = `{"jsonrpc":"2.0","id":"1","method":"add","params":{"a":1}}`
)

// signedForms returns a set that knows the signer, and one signed request in each form.
func signedForms(t *testing.T) (*backend.Set, map[string]string) {
	alice := must(keys.NewIdentity(keys.Spec{Name: "alice", Domain: "a.example"}))
	set := backend.NewSet(backend.Config{Timeout: 1 << 40})
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, calledURL, nil))
	request.Header.Set("Content-Type", "application/json")
	must(0, AddTo(set, keys.NewDocuments(alice.Document)))
	must(0, sign.HTTPRequest(request, []byte(plainCall), alice.Key, sign.Params{KeyID: alice.KeyID}))
	var lines, flags string
	var pairs []string
	for name := range request.Header {
		value := request.Header.Get(name)
		lines += name + ": " + value + "\n"
		flags += " -H '" + name + ": " + value + "'"
		pairs = append(pairs, fmt.Sprintf(`{"name":%q,"value":%q}`, name, value))
	}
	return set, map[string]string{
		"raw":  "POST /rpc HTTP/1.1\nHost: agent.example\n" + lines + "\n" + plainCall,
		"curl": "curl '" + calledURL + "'" + flags + " --data-raw '" + plainCall + "'",
		"HAR": fmt.Sprintf(`{"log":{"version":"1.2","entries":[{"request":{"method":"POST","url":%q,"headers":[%s],`+
			`"postData":{"mimeType":"application/json","text":%q}}}]}}`, calledURL, strings.Join(pairs, ","), plainCall),
	}
}

func TestLintReadsEachFormOfTraffic(t *testing.T) {
	set, forms := signedForms(t)
	want := must(call(set, "lint", wire.SetText("message", plainCall))).Find("/0/findings/0/rule").Text()
	for name, text := range forms {
		if got := must(call(set, "lint", wire.SetText("message", text))); want == "" || !got.Find("/0/findings/0/rule").Is(want) {
			t.Errorf("%s gave %s, want the rule %s", name, got.Raw(), want)
		}
	}
	if _, err := call(set, "lint", wire.SetText("message", forms["raw"]), wire.SetText("url", "/rpc")); err == nil {
		t.Error("a path was taken as the url")
	}
}

func TestExplainReadsAChallenge(t *testing.T) {
	const head = "HTTP/1.1 401 Unauthorized\nWWW-Authenticate: DIDWba error=\"invalid_signature\"\n\n"
	got := must(call(newSet(t), "explain", wire.SetText("topic", head+`{"jsonrpc":"2.0","id":"1","error":{"code":1005,"message":"no"}}`)))
	if !got.Find("/0/error").Is("invalid_signature") || string(got.Find("/1/code").Raw()) != "1005" {
		t.Errorf("got %s", got.Raw())
	}
}

func TestVerifyJudgesHTTPSignatures(t *testing.T) {
	set, forms := signedForms(t)
	wantVerdict := func(name, text, url, want string) {
		got := must(call(set, "verify", wire.SetText("message", text), wire.SetText("url", url))).Find("/0")
		if !got.Get("verdict").Is(want) || got.Get("ok").True() != (want == "verified") {
			t.Errorf("%s: want %s, got %s", name, want, got.Raw())
		}
	}
	for name, text := range forms {
		wantVerdict(name, text, "", "verified")
		wantVerdict(name+" with another body", strings.Replace(text, "add", "sub", 1), "", "invalid")
	}
	proxied := strings.Replace(forms["raw"], "POST /rpc", "POST /inner/v2", 1)
	wantVerdict("behind a proxy", proxied, "", "invalid")
	wantVerdict("with the URL that was called", proxied, calledURL, "verified")
}

func TestInputDoesNotChooseTheTimeOfAGate(t *testing.T) {
	alice := must(keys.NewIdentity(keys.Spec{Name: "alice", Domain: "a.example"}))
	set := backend.NewSet(backend.Config{Timeout: 1 << 40})
	must(0, AddTo(set, keys.NewDocuments(alice.Document)))
	const then = "2020-01-01T00:00:00Z"
	message := must(catalog.Build(catalog.Draft{Method: "direct.send", Sender: alice.DID, Target: alice.DID, Body: []byte(`{"text":"x"}`)}))
	message = must(sign.Request(message, alice.Key, sign.Params{KeyID: alice.KeyID, Created: must(wire.ParseTime(then))}))
	har := wire.SetText("message", fmt.Sprintf(`{"log":{"entries":[{"startedDateTime":%q,"request":{"method":"POST","url":%q,`+
		`"postData":{"text":%q}}}]}}`, then, calledURL, message))
	signer := wire.SetText("signer", alice.DID)
	for _, params := range [][]wire.Member{{har}, {har, signer, wire.SetText("at", "recorded")}} {
		if got := must(call(set, "verify", params...)).Find("/0"); !got.Get("ok").True() || !got.Get("recorded_time").Is(then) {
			t.Errorf("got %s", got.Raw())
		}
	}
	got := must(call(set, "verify", har, signer)).Find("/0")
	const fix = `the recorded time does not count with signer; if you trust the input, use at="recorded"`
	if got.Get("ok").True() || got.Get("recorded_time").Exists() || !got.Find("/findings/0/fix").Is(fix) {
		t.Errorf("got %s", got.Raw())
	}
}
