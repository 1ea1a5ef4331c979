package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
)

// node has the actions echo and wait. wait reports that it began, and ends when released or cancelled.
type node struct {
	began   chan context.Context
	release chan struct{}
}

func (node) Describe(context.Context) (*backend.Description, error) {
	return &backend.Description{Type: nwp.ComplexNode, Actions: map[string]nwp.ActionSpec{"echo": {ParamsSchema: []byte(`{"properties":{}}`)}, "wait": {}}}, nil
}

func (node) Query(_ context.Context, query wire.Value) ([]byte, error) { return query.Raw(), nil }

func (n node) Invoke(ctx context.Context, action nwp.Action) ([]byte, error) {
	if action.ID == "wait" {
		n.began <- ctx
		select {
		case <-n.release:
		case <-ctx.Done():
		}
	}
	return action.Params.Raw(), ctx.Err()
}

func newServer(t *testing.T) (*Server, node) {
	n := node{make(chan context.Context, 1), make(chan struct{})}
	nodes := backend.NewSet(backend.Config{Timeout: time.Hour})
	if err := nodes.Add("n", n); err != nil {
		t.Fatal(err)
	}
	return New(nodes, "test", 100<<10), n
}

// pipe serves stdio in the background. Its result comes once the output has been read to its end.
func pipe(ctx context.Context, s *Server) (in io.WriteCloser, out io.ReadCloser, result <-chan error) {
	stdin, in := io.Pipe()
	out, stdout := io.Pipe()
	served := make(chan error, 1)
	go func() {
		served <- s.ServeStdio(ctx, stdin, stdout)
		stdout.Close()
	}()
	return in, out, served
}

func call(id, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":{"name":%q,"arguments":%s}}`+"\n", id, tool, arguments)
}

func TestTheOfficialClientOverStdio(t *testing.T) {
	s, _ := newServer(t)
	for _, version := range mcp.SupportedProtocolVersions() {
		in, out, result := pipe(t.Context(), s)
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).
			Connect(t.Context(), &mcp.IOTransport{Reader: out, Writer: in}, &mcp.ClientSessionOptions{ProtocolVersion: version})
		if err != nil || session.InitializeResult().ProtocolVersion != version {
			t.Fatalf("%s: %v", version, err)
		}
		tools, toolsErr := session.ListTools(t.Context(), nil)
		called, callErr := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "echo", Arguments: map[string]int{"a": 1}})
		resources, resourcesErr := session.ListResources(t.Context(), nil)
		read, readErr := session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "nwp://n/"})
		if err := errors.Join(toolsErr, callErr, resourcesErr, readErr, session.Close(), <-result); err != nil {
			t.Fatalf("%s: %v", version, err)
		}
		got := fmt.Sprint(tools.Tools[0].Name, tools.Tools[0].InputSchema, called.Content[0].(*mcp.TextContent).Text, resources.Resources[0].URI, read.Contents[0].Text)
		if want := `n__echomap[properties:map[] type:object]{"a":1}nwp://n/{"limit":100}`; got != want {
			t.Errorf("%s: got %s", version, got)
		}
	}
}

func TestABadLineEndsNothing(t *testing.T) {
	s, _ := newServer(t)
	for line, want := range map[string]string{
		`{"method":"tools/call","params":{"x":"` + strings.Repeat("x", 300<<10) + `","id":1},"id":8}` + "\n": `"id":8,"error":{"code":-32005`,
		call("3", "echo", `{"a":"\ud83d"}`):                 `"id":3,"error":{"code":-32600`,
		`[{"jsonrpc":"2.0","id":4,"method":"ping"}]` + "\n": `[{"jsonrpc":"2.0","id":4,"result":{}}]`,
		"not json\n":                         `"id":null,"error":{"code":-32700`,
		"[]\n":                               `"id":null,"error":{"code":-32600`,
		"\uFEFF" + call(`"a"`, "nope", "{}"): `"id":"a","error":{"code":-32601`,
		call("7", "echo", `"`+strings.Repeat("x", 300<<10)+`"`):                        `"id":7,"error":{"code":-32005`,
		`{"jsonrpc":"2.0","id":9007199254740993,"method":"ping"}` + "\r\n\r\n":         `"id":9007199254740993,"result":{}`,
		`{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":1}}` + "\n": `"id":1,"error":{"code":-32602`,
	} {
		var out bytes.Buffer
		err := s.ServeStdio(t.Context(), strings.NewReader(line+strings.TrimSpace(call("2", "echo", `{"n":1.0}`))), &out)
		if got := out.String(); err != nil || strings.Count(got, "\n") != 2 || !strings.Contains(got, want) || !strings.Contains(got, `{\"n\":1.0}`) {
			t.Errorf("%.60q gave %s, %v", line, got, err)
		}
	}
}

func TestCallsInFlightAreAnswered(t *testing.T) {
	for _, ending := range []string{"end of input", "interrupt"} {
		s, n := newServer(t)
		ctx, interrupt := context.WithCancel(t.Context())
		in, out, result := pipe(ctx, s)
		lines := bufio.NewScanner(out)
		fmt.Fprint(in, call("1", "wait", "{}")+call("2", "echo", "{}"))
		<-n.began
		if lines.Scan(); !strings.Contains(lines.Text(), `"id":2`) {
			t.Errorf("the first answer is %s", lines.Text())
		}
		if ending == "interrupt" {
			interrupt()
		} else {
			in.Close()
		}
		close(n.release)
		if lines.Scan(); !strings.Contains(lines.Text(), `"id":1,"result"`) || <-result != nil {
			t.Errorf("after the %s, the answer is %s", ending, lines.Text())
		}
		interrupt()
	}
}

func TestACancelledCallGetsNoAnswer(t *testing.T) {
	s, n := newServer(t)
	in, out, _ := pipe(t.Context(), s)
	fmt.Fprint(in, call(`"x"`, "wait", "{}"))
	began := <-n.began
	fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"x"}}`)
	<-began.Done()
	in.Close()
	if written, _ := io.ReadAll(out); len(written) > 0 {
		t.Errorf("the answer is %s", written)
	}
}

func TestAClientThatVanishesEndsTheServer(t *testing.T) {
	s, _ := newServer(t)
	in, out, result := pipe(t.Context(), s)
	out.Close()
	fmt.Fprint(in, call("1", "echo", "{}"))
	if err := <-result; !errors.Is(err, io.ErrClosedPipe) {
		t.Error(err)
	}
}

func TestCallsAreCancelledOnceNoAnswerCanBeWritten(t *testing.T) {
	s, n := newServer(t)
	in, out, result := pipe(t.Context(), s)
	fmt.Fprint(in, call("1", "wait", "{}"))
	began := <-n.began
	out.Close()
	fmt.Fprint(in, call("2", "echo", "{}"))
	if err := <-result; !errors.Is(err, io.ErrClosedPipe) || began.Err() == nil {
		t.Errorf("the server ended with %v, and the call with %v", err, began.Err())
	}
}
