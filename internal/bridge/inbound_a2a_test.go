package bridge_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/anpctl/anpctl/internal/wire/nps"
)

func taskParams(skill, data string) string {
	return `{"id":"t-1","sessionId":"s-1","metadata":{"skill_id":"` + skill + `"},"message":{"role":"user","parts":[{"type":"data","data":` + data + `}]}}`
}

func TestBridgeIn03TasksSend(t *testing.T) {
	t.Parallel()
	b := start(t, nodes{"orders": actionNode(t, "orders.create", "status")})
	b.get("/.well-known/agent.json").want(200, "/url", b.A2A, "/skills/0/id", "orders__orders_create", "/capabilities/streaming", "false")
	b.rpc("/a2a", "tasks/send", taskParams("orders__orders_create", `{"n":`+bigInteger+`}`)).want(200,
		"/result/id", "t-1", "/result/sessionId", "s-1", "/result/status/state", "completed", "/result/artifacts/0/name", "nps-result",
		"/result/artifacts/0/parts/0/data/data/0/params/n", bigInteger, "/result/history/0/parts/0/data/n", bigInteger)
	b.rpc("/a2a", "tasks/send", taskParams("nope", "{}")).want(200, "/error/code", "-32602", "/error/data/error", nps.CodeToolNotFound)
	b.rpc("/a2a", "tasks/send", taskParams("", "{}")).want(200, "/error/data/candidates", `["orders__orders_create","orders__status"]`)
	b.rpc("/a2a", "tasks/send", `{"message":{}}`).want(200, "/error/code", "-32602")
	b.rpc("/a2a", "tasks/unheard-of", "{}").want(200, "/error/code", "-32601")
}

func TestWhereA2AFindsSkillAndParameters(t *testing.T) {
	t.Parallel()
	b := start(t, nodes{"orders": actionNode(t, "run")})
	for message, want := range map[string]string{
		`{"parts":[{"text":"hi"},{"text":"there"}]}`:                                 `{"text":"hi\nthere"}`,
		`{"parts":[{"data":{"skill":"run","sku":"A"}}]}`:                             `{"sku":"A"}`,
		`{"parts":[{"data":{"skillId":"run"}},{"data":{"sku":"A"}}]}`:                `{"sku":"A"}`,
		`{"parts":[{"data":{"action_id":"run","params":{"sku":"A"}}}]}`:              `{"sku":"A"}`,
		`{"metadata":{"actionId":"run","arguments":{"a":1}},"parts":[{"text":"x"}]}`: `{"a":1}`,
		`{"metadata":{"skill":"run"},"parts":[{"data":{"skill":"juggling"}}]}`:       `{"skill":"juggling"}`,
		`{"parts":[]}`: `{}`,
	} {
		b.rpc("/a2a", "tasks/send", `{"id":"t","message":`+message+`}`).want(200, "/result/artifacts/0/parts/0/data/data/0/params", want)
	}
}

func TestEveryStatusIsAFailedTask(t *testing.T) {
	t.Parallel()
	b := start(t, nodes{"orders": actionNode(t, "run")})
	for _, row := range statusTable {
		const data = "/result/artifacts/0/parts/0/data"
		b.rpc("/a2a", "tasks/send", taskParams("run", `{"fail":"`+string(row.status)+`"}`)).want(200,
			"/result/status/state", "failed", "/result/status/message/role", "agent", "/result/artifacts/0/name", "nps-error",
			data+"/status", string(row.status), data+"/error", "NWP-TEST-FAULT", data+"/retryable", strconv.FormatBool(row.status.Retryable()))
	}
}

func TestOfficialA2AClients(t *testing.T) {
	t.Parallel()
	b := start(t, nodes{"orders": actionNode(t, "orders.create", "status")})
	card := must(agentcard.NewResolver(b.client).Resolve(t.Context(), b.NWP))
	if len(card.Skills) != 2 || card.Skills[0].ID != "orders__orders_create" {
		t.Fatalf("the skills are %+v", card.Skills)
	}
	for version, option := range map[string]a2aclient.FactoryOption{
		"1.0": a2aclient.WithJSONRPCTransport(b.client),
		"0.3": a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{Client: b.client}),
	} {
		client := must(a2aclient.NewFromCard(t.Context(), card, a2aclient.WithDefaultsDisabled(), option))
		send := func(skill string, data map[string]any) (*a2a.Task, error) {
			message := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewDataPart(data))
			result, err := client.SendMessage(t.Context(), &a2a.SendMessageRequest{Message: message, Metadata: map[string]any{"skill_id": skill}})
			task, _ := result.(*a2a.Task)
			return task, err
		}
		task := must(send(card.Skills[0].ID, map[string]any{"sku": "A"}))
		failed := must(send("status", map[string]any{"fail": nps.Forbidden}))
		if task.Status.State != a2a.TaskStateCompleted || failed.Status.State != a2a.TaskStateFailed {
			t.Errorf("%s: the states are %s and %s", version, task.Status.State, failed.Status.State)
		}
		wantIn(t, must(json.Marshal(task.Artifacts)), "nps-result", `"sku":"A"`)
		wantIn(t, must(json.Marshal(failed.Artifacts)), "nps-error", "NPS-AUTH-FORBIDDEN")
		if _, err := send("nope", map[string]any{}); !errors.Is(err, a2a.ErrInvalidParams) {
			t.Errorf("%s: an unknown skill gave %v", version, err)
		}
		if _, err := client.GetTask(t.Context(), &a2a.GetTaskRequest{ID: task.ID}); !errors.Is(err, a2a.ErrTaskNotFound) {
			t.Errorf("%s: the task was kept: %v", version, err)
		}
	}
}

func TestTodaysA2AKeepsBigIntegers(t *testing.T) {
	t.Parallel()
	b := start(t, nodes{"orders": actionNode(t, "run")})
	const echoed = "/artifacts/0/parts/0/data/data/0/params/n"
	b.rpc("/a2a", "message/send", `{"message":{"kind":"message","messageId":"m","role":"user","parts":[{"kind":"data","data":{"n":`+bigInteger+`}}]}}`).
		want(200, "/result/kind", "task", "/result"+echoed, bigInteger)
	b.rpc("/a2a", "SendMessage", `{"message":{"messageId":"m","contextId":"c","role":"ROLE_USER","parts":[{"data":{"n":`+bigInteger+`}}]}}`).
		want(200, "/result/task/contextId", "c", "/result/task"+echoed, bigInteger)
	b.rpc("/a2a", "SendMessage", `{}`).want(200, "/error/code", "-32602")
}

func TestBridgeIn06UndeclaredProtocols(t *testing.T) {
	t.Parallel()
	const hint = `{"bridge_protocols":[],"bridge_inbound_protocols":["mcp"]}`
	b := start(t, nodes{"orders": actionNode(t, "run")}, inboundOnly(nps.MCP))
	b.rpc("/a2a", "tasks/send", taskParams("run", "{}")).
		want(200, "/id", "1", "/error/code", "-32601", "/error/data/error", nps.CodeDirectionUnsupported, "/error/data/hint", hint)
	b.get("/.well-known/agent-card.json").wantError(nps.Unsupported, nps.CodeDirectionUnsupported, "/hint", hint)
	b.dispatch("mcp", b.MCP, "", "").wantError(nps.Unsupported, nps.CodeDirectionUnsupported, "/hint", hint)
	_, err := b.invokeGRPC("", "run", "")
	wantStatus(t, err, 12, "NPS-SERVER-UNSUPPORTED "+nps.CodeDirectionUnsupported, "bridge_inbound_protocols: [mcp]")

	start(t, nil, inboundOnly(nps.A2A)).rpc("/mcp", "initialize", "{}").want(200, "/error/code", "-32601", "/error/data/error", nps.CodeDirectionUnsupported)
}

func TestTodaysA2AErrors(t *testing.T) {
	t.Parallel()
	b := start(t, nodes{"orders": actionNode(t, "run")})
	b.rpc("/a2a", "message/send", `{"message":{"metadata":{"skill":"nope"},"parts":[]}}`).want(200, "/error/code", "-32602", "/error/data/error", nps.CodeToolNotFound)
	for _, method := range []string{"message/send", "SendMessage"} {
		b.rpc("/a2a", method, `{"message":{"parts":5}}`).want(200, "/error/code", "-32602")
		b.send(http.MethodPost, "/a2a", `{"jsonrpc":"2.0","id":`+bigInteger+`,"method":"`+method+`"}`).want(200, "/id", bigInteger, "/error/code", "-32602")
	}
	wantIn(t, b.rpc("/a2a", "SendStreamingMessage", `{"message":{}}`).body, "data: {", "-32004")
}

func TestA2AHasNoPushNotificationsOrExtendedCard(t *testing.T) {
	t.Parallel()
	b := start(t, nodes{"orders": actionNode(t, "run")})
	for method, code := range map[string]string{
		"CreateTaskPushNotificationConfig": "-32003", "GetTaskPushNotificationConfig": "-32003",
		"ListTaskPushNotificationConfigs": "-32003", "DeleteTaskPushNotificationConfig": "-32003",
		"tasks/pushNotificationConfig/get": "-32003", "GetExtendedAgentCard": "-32007",
	} {
		b.rpc("/a2a", method, `{"id":"1","taskId":"1","url":"https://localhost/"}`).want(200, "/error/code", code)
	}
}
