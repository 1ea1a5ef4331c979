package bridge_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/anpctl/anpctl/internal/bridge"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

func TestBothA2AClientsReadTheSecurityScheme(t *testing.T) {
	t.Parallel()
	b := start(t, nil, func(c *bridge.Config) { c.Token = "secret" })
	for _, parser := range []agentcard.Parser{nil, a2av0.NewAgentCardParser()} {
		card, err := (&agentcard.Resolver{Client: b.client, CardParser: parser}).Resolve(t.Context(), b.NWP)
		if err != nil {
			t.Fatal(err)
		}
		if scheme, _ := card.SecuritySchemes["bearer"].(a2a.HTTPAuthSecurityScheme); scheme.Scheme != "Bearer" {
			t.Errorf("the schemes are %+v", card.SecuritySchemes)
		}
	}
}

// typedNode echoes the frames of its actions, which have a schema and a longest timeout.
func typedNode(t *testing.T) string {
	echo := newNode(nwp.ActionNode)
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/actions" {
			echo.ServeHTTP(w, r)
			return
		}
		fmt.Fprint(w, `{"actions":{"run":{"timeout_ms_max":9000,"params_schema":{"type":"object","properties":{
			"order":{"type":"object"},"note":{"type":"string"},"count":{"type":"integer"},"tags":{"type":"array"}}}}}}`)
	}))
}

func TestEveryClientsArgumentsAreReadByTheSchema(t *testing.T) {
	t.Parallel()
	b := start(t, nodes{"shop": typedNode(t)})
	const given = `{"count":"","note":"{}","order":"{\"n\":1}","tags":null}`
	viaMCP, _ := callTool(t, b.mcpClient(""), "shop__run", given)
	asText, _ := callTool(t, b.mcpClient(""), "shop__run", strconv.Quote(given))
	card := must((&agentcard.Resolver{Client: b.client}).Resolve(t.Context(), b.NWP))
	client := must(a2aclient.NewFromCard(t.Context(), card, a2aclient.WithJSONRPCTransport(b.client)))
	task := must(client.SendMessage(t.Context(), &a2a.SendMessageRequest{
		Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewDataPart(json.RawMessage(given)))}))
	for _, answer := range []any{viaMCP, asText, must(json.Marshal(task)), must(b.invokeGRPC("shop", "run", given)).GetBodyJson()} {
		wantIn(t, answer, `"params":{"note":"{}","order":{"n":1}}`, `"timeout_ms":9000`)
	}
}

func TestANodeIsToldTheTimeThatIsLeft(t *testing.T) {
	t.Parallel()
	b := start(t, nodes{"shop": actionNode(t, "run")})
	viaMCP, _ := callTool(t, b.mcpClient(""), "run", "{}")
	for _, answer := range [][]byte{[]byte(viaMCP), must(b.invokeGRPC("shop", "unlisted", "{}")).GetBodyJson()} {
		if millis, _ := must(wire.Parse(answer)).Find("/data/0/timeout_ms").Int(); millis <= 5000 || millis > 60000 {
			t.Errorf("the frame is %s", answer)
		}
	}
}

func TestEveryToolNameIsValidAndCallable(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("long", 20)
	session := start(t, nodes{"shop.example": actionNode(t, "a.b", long+"1", long+"2"), long: actionNode(t, "c")}).mcpClient("")
	reached := map[string]bool{}
	for _, name := range toolNames(t, session) {
		if !regexp.MustCompile(`^[\w-]{1,64}$`).MatchString(name) {
			t.Errorf("a tool is named %s", name)
		}
		text, _ := callTool(t, session, name, "{}")
		reached[must(wire.Parse([]byte(text))).Find("/data/0/action_id").Text()] = true
	}
	if len(reached) != 4 {
		t.Errorf("reached %v", reached)
	}
	for name, id := range map[string]string{"shop.example__a_b": "a.b", "shop.example__" + long + "2": long + "2"} {
		text, _ := callTool(t, session, name, "{}")
		wantIn(t, text, `"action_id":"`+id+`"`)
	}
}

func TestTheAnnounceHasNoEmptyArray(t *testing.T) {
	t.Parallel()
	for _, b := range []*running{start(t, nil), start(t, nil, inboundOnly(), dispatching())} {
		if got := b.get("/.announce").want(200, "/capabilities/0", "nwp:action"); strings.Contains(string(got.body), "[]") {
			t.Errorf("the Announce is %s", got.body)
		}
	}
}

func TestOutboundA2AKeepsEveryPart(t *testing.T) {
	t.Parallel()
	const (
		want = `[{"text":"hi"},{"data":{"a":1}},{"data":[1]},{"raw":"+/8=","filename":"a.png","mediaType":"image/png"},` +
			`{"url":"https://example.com/b","filename":"b","metadata":{"m":1}}]`
		old = `[{"kind":"text","text":"hi"},{"kind":"data","data":{"a":1}},` +
			`{"kind":"data","data":{"value":[1]},"metadata":{"data_part_compat":true}},` +
			`{"kind":"file","file":{"bytes":"+/8=","name":"a.png","mimeType":"image/png"}},` +
			`{"kind":"file","file":{"uri":"https://example.com/b","name":"b"},"metadata":{"m":1}}]`
	)
	agent := a2asrv.NewHandler(a2asrv.AgentExecutorFunc(parrot))
	current, previous := serve(t, a2asrv.NewJSONRPCHandler(agent)), serve(t, a2av0.NewJSONRPCHandler(agent))
	b := start(t, nil, dispatching(current, previous))
	send := func(upstream, parts string) reply {
		return b.dispatch("a2a", upstream, "", `{"message":{"messageId":"m","parts":`+parts+`}}`)
	}
	canonical := func(text string) string { return string(must(wire.Canonical([]byte(text)))) }
	for _, parts := range []string{want, old, strings.ReplaceAll(old, `"kind"`, `"type"`), strings.Replace(want, "+/8=", "-_8", 1)} {
		if got := send(current, parts).want(200).at("/data/0/result/task/history/0/parts"); canonical(got) != canonical(want) {
			t.Errorf("a 1.0 agent got %s", got)
		}
		if got := send(previous, parts).want(200).at("/data/0/result/history/0/parts"); canonical(got) != canonical(old) {
			t.Errorf("a 0.3 agent got %s", got)
		}
	}
	for _, part := range []string{`{"kind":"video"}`, `{"text":"a","url":"b"}`, `{"file":{}}`, `{"raw":"*"}`, `5`} {
		wantIn(t, send(current, `[{"text":"hi"},`+part+`]`).wantError(nps.Unprocessable, nps.CodeParamsInvalid).body, "parts[1]")
	}
}

func TestOutboundA2AConvertsTheOptions(t *testing.T) {
	t.Parallel()
	const current = `{"taskPushNotificationConfig":{"url":"u","authentication":{"scheme":"Bearer"}},"returnImmediately":true}`
	const previous = `{"pushNotificationConfig":{"url":"u","authentication":{"schemes":["Bearer"]}},"blocking":false}`
	for _, c := range []struct{ method, given, want, role, mediaType string }{
		{"SendMessage", previous, current, "ROLE_AGENT", "/mediaType"},
		{"message/send", current, previous, "agent", "/metadata/mediaType"},
	} {
		upstream := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if request := must(wire.Parse(must(io.ReadAll(r.Body)))); request.Get("method").Is(c.method) {
				fmt.Fprintf(w, `{"jsonrpc":"2.0","id":"r-9","result":%s}`, request.Get("params").Raw())
			} else {
				fmt.Fprint(w, `{"jsonrpc":"2.0","id":"r-9","error":{"code":-32601}}`)
			}
		}))
		start(t, nil, dispatching(upstream)).dispatch("a2a", upstream, "",
			`{"configuration":`+c.given+`,"message":{"role":"agent","parts":[{"text":"*a*","mediaType":"text/markdown"}]}}`).
			want(200, "/data/0/result/configuration", c.want, "/data/0/result/message/role", c.role,
				"/data/0/result/message/parts/0"+c.mediaType, "text/markdown")
	}
}
