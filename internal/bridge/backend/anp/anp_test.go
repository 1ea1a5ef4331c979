package anp

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/dev/servertest"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/server"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/internal/wire/nps"
	"github.com/anpctl/anpctl/keys"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newNode returns the local endpoint as alice calls it. bob lives there too.
func newNode(t *testing.T, fault string) (*Node, *servertest.Endpoint) {
	e := servertest.Start(t, func(c *server.Config) {
		if fault != "" {
			c.Faults = []server.Fault{must(server.ParseFault(fault))}
		}
	})
	e.NewIdentity("bob")
	reach := must(transport.New(transport.Config{CAFiles: []string{e.CAFile}}))
	directory := agent.NewDirectory(reach, keys.ResolverOptions{Store: e.Store, Offline: true}, e.Store, e.Store.Default)
	self := agent.New(client.Config{Transport: reach, Identity: e.NewIdentity("alice"), Retries: new(0)}, directory, home.Dir(e.Home))
	t.Cleanup(self.Close)
	return &Node{Name: "chat", Agent: self, Endpoint: must(self.Endpoint(e.URL))}, e
}

func front(t *testing.T) (*backend.Set, *servertest.Endpoint) {
	node, e := newNode(t, "")
	set := backend.NewSet(backend.Config{Timeout: time.Minute})
	if err := set.Add("chat", node); err != nil {
		t.Fatal(err)
	}
	return set, e
}

func action(id, params string) nwp.Action {
	return nwp.Action{ID: id, Params: must(wire.Parse([]byte(params)))}
}

func TestMethodsAreActionsAndCapabilitiesARecord(t *testing.T) {
	set, e := front(t)
	tools := set.Tools(t.Context())
	send := slices.IndexFunc(tools, func(tool backend.Tool) bool { return tool.Name == "chat__direct_send" })
	notOffered := func(tool backend.Tool) bool { // a push, and a profile that the endpoint lacks
		return tool.ActionID == "direct.incoming" || strings.HasPrefix(tool.ActionID, "group.e2ee.")
	}
	if send < 0 || tools[0].Name != "chat__anp_get_capabilities" || slices.ContainsFunc(tools, notOffered) {
		t.Fatalf("the tools are %+v", tools)
	}
	schema := must(wire.Parse(tools[send].ParamsSchema))
	if !schema.Find("/required/0").Is("to") || !schema.Find("/properties/text/type").Is("string") {
		t.Errorf("the schema is %s", schema.Raw())
	}
	for _, answer := range [][]byte{must(set.Read(t.Context(), "chat", "")), must(set.Call(t.Context(), action("anp.get_capabilities", "{}")))} {
		if !must(wire.Parse(answer)).Find("/data/0/service_did").Is(e.ServiceDID) {
			t.Errorf("the capabilities are %s", answer)
		}
	}
}

// The local endpoint accepts only a message whose proof it has verified.
func TestAMessageIsSignedAndSent(t *testing.T) {
	set, _ := front(t)
	send := action("direct.send", `{"to":" bob ","payload":{"n":1.50}}`)
	send.IdempotencyKey = "key-1"
	result := must(wire.Parse(must(set.Call(t.Context(), send)))).Find("/data/0")
	if !result.Get("accepted").True() || !result.Get("message_id").Is("key-1") {
		t.Errorf("the result is %s", result.Raw())
	}
	_, err := set.Call(t.Context(), action("direct.send", `{"to":"bob","text":"other","message_id":"key-1"}`))
	wantFailure(t, err, nps.Conflict, `"anp_code":"anp.idempotency_conflict"`)
}

func wantFailure(t *testing.T, err error, status nps.Status, inJSON string) {
	t.Helper()
	if err == nil || nps.AsError(err).Status != status || !strings.Contains(string(nps.AsError(err).JSON()), inJSON) {
		t.Errorf("got %v, want %s with %s", err, status, inJSON)
	}
}

func TestWhatIsNotSent(t *testing.T) {
	set, e := front(t)
	for params, want := range map[string]string{
		`{"text":"hi"}`:               "to must be a string",
		`{"to":"nobody","text":"hi"}`: "no DID, handle or local identity",
		`{"to":"bob"}`:                `"findings":[{"rule"`,
		`{"to":"bob","payload":{"n":9007199254740993}}`: "9007199254740993",
	} {
		_, err := set.Call(t.Context(), action("direct.send", params))
		wantFailure(t, err, nps.Unprocessable, want)
	}
	for _, method := range []string{"direct.incoming", "x.private"} {
		_, err := set.Invoke(t.Context(), "chat", action(method, "{}"))
		wantFailure(t, err, nps.NotFound, nps.CodeActionNotFound)
	}
	if slices.ContainsFunc(e.Events(), func(event server.Event) bool { return event.Method != "anp.get_capabilities" }) {
		t.Errorf("the endpoint got %+v", e.Events())
	}
}

func TestANPErrorsBecomeStatuses(t *testing.T) {
	for fault, c := range map[string]struct {
		status nps.Status
		inJSON string
	}{
		"error=1005": {nps.Unauthenticated, `"code":1005`},
		"error=1006": {nps.Forbidden, `"anp_code":"anp.forbidden"`},
		"error=1007": {nps.NotFound, `"retryable":false`},
		"error=1009": {nps.Unprocessable, `"fix":`},
		"error=1011": {nps.LimitRate, `"retryable":true`},
		"http=403":   {nps.Forbidden, "403"},
		"drop":       {nps.DownstreamUnavailable, `repeat it only with message_id \"msg-`},
	} {
		node, _ := newNode(t, fault)
		_, err := node.Invoke(t.Context(), action("direct.send", `{"to":"bob","text":"hi"}`))
		wantFailure(t, err, c.status, c.inJSON)
	}
}

func TestTheTableHasOnlyStandardCodes(t *testing.T) {
	for _, row := range statuses {
		for _, code := range row.codes {
			if _, ok := catalog.ErrorByCode(code); !ok || statusOf(code) != row.status {
				t.Errorf("%d is unknown, or in two rows", code)
			}
		}
	}
}

func TestEveryToolHasHintsAndDescribedParameters(t *testing.T) {
	node, _ := newNode(t, "")
	for _, name := range catalog.Names() {
		if method := catalog.Default(name); !method.Notification {
			var check func(schema wire.Value)
			check = func(schema wire.Value) {
				for property := range schema.Get("properties").Children() {
					if text := property.Get("description").Text(); text == "" || strings.HasPrefix(text, "Give exactly") {
						t.Errorf("%s: %s has no description", name, property.Pointer())
					}
					check(property)
					check(property.Get("items"))
				}
			}
			check(must(wire.Parse(node.spec(method).ParamsSchema)))
		}
	}
	for name, want := range map[string][2]bool{
		"group.get_info": {true, true}, "direct.send": {false, true}, "group.remove": {false, false},
		"group.e2ee.get_key_package": {false, true},
	} {
		if spec := node.spec(catalog.Default(name)); [2]bool{spec.ReadOnly, spec.Additive} != want {
			t.Errorf("%s: read-only %v, additive %v", name, spec.ReadOnly, spec.Additive)
		}
	}
}

func TestArgumentsAsClientsSendThem(t *testing.T) {
	set, _ := front(t)
	for _, params := range []string{
		`"text":"hi","payload":null`, `"text":"hi","conversation_id":"","message_id":null,"annotations":""`,
		`"payload":"{\"order\":42}"`, `"text":"","payload":{},"payload_b64u":""`, `"text":"","payload_b64u":""`,
	} {
		if _, err := set.Call(t.Context(), action("direct.send", `{"to":"bob",`+params+`}`)); err != nil {
			t.Errorf("%s: %v", params, err)
		}
	}
}

func TestNoErrorNamesACommand(t *testing.T) {
	for _, e := range catalog.Errors() {
		failure := endpointError(inspect.DecodedError{Code: e.Code, Fix: e.Fix})
		if text := string(failure.JSON()); strings.Contains(text, "anpctl") || strings.Contains(text, " --") {
			t.Error(text)
		}
	}
}
