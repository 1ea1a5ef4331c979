// Package tools is anpctl itself as two nodes: lint, verify, explain and canon as actions, and the
// rules and error codes as records. Messages come as text, so that they are judged byte for byte.
// No parameter names a file.
package tools

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/bridge/backend"
	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
	"github.com/anpctl/anpctl/keys"
)

const (
	actionNode = "anpctl"
	memoryNode = "anpctl-reference"
)

// AddTo adds both nodes to a set. The resolver is asked for DIDs that callers choose, so it must
// reach public addresses only.
func AddTo(set *backend.Set, resolver keys.Resolver) error {
	n := &node{resolver: resolver}
	specs := map[string]nwp.ActionSpec{}
	for _, t := range n.tools() {
		specs[t.id] = nwp.ActionSpec{Description: t.description, Idempotent: true,
			ReadOnly: true, Offline: !t.fetches, ParamsSchema: t.schema(), AnswerSchema: answerSchema(t.record)}
	}
	var err error
	manifest := nwp.Manifest{NodeType: nwp.ActionNode, DisplayName: "anpctl", Actions: specs}
	if n.description, err = backend.Describe(actionNode, "", manifest); err != nil {
		return err
	}
	records, err := newReference()
	if err != nil {
		return err
	}
	return cmp.Or(set.Add(actionNode, n), set.Add(memoryNode, records))
}

type node struct {
	resolver    keys.Resolver
	description *backend.Description
}

// tool is one action. Its first parameter is the one that it needs.
type tool struct {
	id, description string
	params          []param
	record          string // the JSON Schema of a record in the answer
	fetches         bool
	run             func(ctx context.Context, subject string, params wire.Value) (records []any, err error)
}

type param struct {
	name        string
	kind        wire.Kind
	description string
	values      []string // all that a string may be
}

func (t tool) schema() []byte {
	var properties []wire.Member
	for _, p := range t.params {
		kind := map[wire.Kind]string{wire.String: "string", wire.Bool: "boolean", wire.Array: "array"}[p.kind]
		members := []wire.Member{wire.SetText("type", kind), wire.SetText("description", p.description)}
		if p.kind == wire.Array {
			members = append(members, wire.Set("items", []byte(`{"type":"string"}`)))
		}
		if p.values != nil {
			members = append(members, wire.Set("enum", []byte(`["`+strings.Join(p.values, `","`)+`"]`)))
		}
		properties = append(properties, wire.Set(p.name, wire.NewObject(members...)))
	}
	return wire.NewObject(wire.SetText("type", "object"), wire.Set("properties", wire.NewObject(properties...)),
		wire.Set("required", nwp.Array(wire.Quote(t.params[0].name))),
		wire.Set("additionalProperties", []byte("false")))
}

// subject checks the parameters and returns the first. A2A calls the text of a message "text".
func (t tool) subject(params wire.Value) (string, error) {
	var names []string
	for _, p := range t.params {
		names = append(names, p.name)
	}
	subject := params.Get(names[0])
	for given := range params.Children() {
		i := slices.Index(names, given.Name())
		switch {
		case given.Name() == "text" && !subject.Exists():
			subject = given
		case i < 0:
			return "", invalid("%s has no parameter %.40q, and reads no file; it takes %s",
				t.id, given.Name(), strings.Join(names, ", "))
		case !nwp.Present(given):
		case t.params[i].kind != wire.String && given.Kind() != t.params[i].kind:
			return "", invalid("%s must be %s", given.Name(), t.params[i].kind)
		case t.params[i].values != nil && !slices.Contains(t.params[i].values, given.Text()):
			return "", invalid("%s must be one of %s", given.Name(), strings.Join(t.params[i].values, ", "))
		}
	}
	if !nwp.Present(subject) {
		return "", invalid("%s needs the parameter %s", t.id, names[0])
	}
	return textOf(subject), nil
}

// textOf also takes JSON where its text belongs, as models often send it. Those bytes are kept too.
func textOf(value wire.Value) string {
	if value.Kind() == wire.String || !nwp.Present(value) {
		return value.Text()
	}
	return string(value.Raw())
}

func invalid(format string, args ...any) *nps.Error {
	return nps.Errorf(nps.CodeParamsInvalid, format, args...)
}

func (n *node) Describe(context.Context) (*backend.Description, error) { return n.description, nil }

func (n *node) Query(context.Context, wire.Value) ([]byte, error) {
	return nil, backend.Lacks("records")
}

func (n *node) Invoke(ctx context.Context, action nwp.Action) ([]byte, error) {
	tools := n.tools()
	i := slices.IndexFunc(tools, func(t tool) bool { return t.id == action.ID })
	if i < 0 {
		return nil, nps.Errorf(nps.CodeActionNotFound, "anpctl has no action %.80q", action.ID)
	}
	subject, err := tools[i].subject(action.Params)
	if err != nil {
		return nil, err
	}
	records, err := tools[i].run(ctx, subject, action.Params)
	if err != nil {
		return nil, err
	}
	caps := nwp.Caps{AnchorRef: "nps://anpctl/" + action.ID + "/v1"}
	for _, record := range records {
		text, err := json.Marshal(record, jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return nil, err
		}
		parsed, err := wire.Parse(text)
		if err == nil {
			text = withToolFix(parsed)
		}
		caps.Records = append(caps.Records, text)
	}
	return caps.JSON(), nil
}
