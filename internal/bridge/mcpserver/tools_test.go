package mcpserver

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/bridge/backend/tools"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
	"github.com/anpctl/anpctl/keys"
)

// failing fails with the status that it is asked for.
type failing struct{ node }

func (failing) Invoke(_ context.Context, action nwp.Action) ([]byte, error) {
	return nil, nps.Errorf(nps.CodeUpstreamFailed, "as asked").WithStatus(nps.Status(action.Params.Get("status").Text()))
}

func connect(t *testing.T) *mcp.ClientSession {
	nodes := backend.NewSet(backend.Config{Timeout: time.Hour})
	if tools.AddTo(nodes, keys.NewDocuments()) != nil || nodes.Add("n", failing{}) != nil {
		t.Fatal("cannot add the nodes")
	}
	in, out, _ := pipe(t.Context(), New(nodes, "test", 100<<10))
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.IOTransport{Reader: out, Writer: in}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return session
}

func TestOverStdioTheModelSeesFailures(t *testing.T) {
	session := connect(t)
	for status, shown := range map[nps.Status]bool{
		nps.BadParam: true, nps.Unprocessable: true, nps.NotFound: true, nps.Conflict: true, nps.LimitPayload: true,
		nps.Timeout: true, nps.Unauthenticated: false, nps.Forbidden: false,
	} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "echo", Arguments: map[string]nps.Status{"status": status}})
		if shown != (err == nil) || shown && (!result.IsError || !strings.Contains(result.Content[0].(*mcp.TextContent).Text, string(status))) {
			t.Errorf("%s gave %+v, %v", status, result, err)
		}
	}
}

// checkSchema covers the keywords that the answers' schemas use.
func checkSchema(t *testing.T, value, schema wire.Value) {
	kinds := map[string]wire.Kind{"object": wire.Object, "array": wire.Array, "string": wire.String, "integer": wire.Number, "boolean": wire.Bool}
	if stated := schema.Get("type"); stated.Exists() && value.Kind() != kinds[stated.Text()] {
		t.Errorf("%s is not of the schema %s", value.Raw(), schema.Raw())
	}
	for name := range schema.Get("required").Children() {
		if !value.Get(name.Text()).Exists() {
			t.Errorf("%s lacks %s", value.Raw(), name.Raw())
		}
	}
	for child := range value.Children() {
		for _, inner := range []wire.Value{schema.Get("items"), schema.Get("properties").Get(child.Name())} {
			if inner.Exists() {
				checkSchema(t, child, inner)
			}
		}
	}
}

func TestOwnToolsGiveStructuredContent(t *testing.T) {
	session := connect(t)
	if got := session.InitializeResult().Instructions; !strings.Contains(got, "anpctl__verify") {
		t.Errorf("the instructions are %q", got)
	}
	parse := func(value any) wire.Value {
		text, _ := json.Marshal(value)
		parsed, _ := wire.Parse(text)
		return parsed
	}
	list, err := session.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, tool := range list.Tools[:4] {
		name, subjects := "message", []string{"{", "{}", `{"jsonrpc":"2.0","id":"1","method":"direct.send","params":{"meta":{},"body":{}}}`}
		if tool.Name == "anpctl__explain" {
			name, subjects = "topic", []string{"2005", "meta.profile", "json-spaces", "direct.send", nps.CodeTargetInvalid}
		}
		for _, subject := range subjects {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool.Name, Arguments: map[string]string{name: subject}})
			if err != nil || result.StructuredContent == nil || !tool.Annotations.ReadOnlyHint {
				t.Fatalf("%s gave %+v, %v", tool.Name, result, err)
			}
			checkSchema(t, parse(result.StructuredContent), parse(tool.OutputSchema))
		}
	}
}
