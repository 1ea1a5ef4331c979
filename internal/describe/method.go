package describe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// Method is something that an agent can be asked. Its text is not escaped.
type Method struct {
	Name, Description string
	Params            []Param
	Result            Schema
	// NeedsHuman means that a person must consent to each call (humanAuthorization).
	NeedsHuman bool
	// Endpoint is where it is called, unless Unreachable says why there is no such place.
	Endpoint    client.Endpoint
	Unreachable error

	byPosition bool
}

// Param is a parameter of a method.
type Param struct {
	Name, Description string
	Required          bool
	Schema            Schema
}

func readMethod(entry wire.Value, in *inliner) *Method {
	schemaOf := func(v wire.Value) Schema {
		schema, _ := wire.Parse(in.inline(v))
		return Schema{schema}
	}
	m := &Method{
		Name: entry.Get("name").Text(), Description: cmp.Or(entry.Get("description").Text(), entry.Get("summary").Text()),
		byPosition: entry.Get("paramStructure").Is("by-position"),
	}
	in.spend(len(m.Name) + len(m.Description))
	if params := entry.Get("params"); params.Kind() == wire.Object { // one schema for all, as in ANP-07's examples
		m.Params = schemaOf(params).Properties()
	} else {
		for param := range params.Children() {
			param = in.refs.Follow(param)
			p := Param{Name: param.Get("name").Text(), Required: param.Get("required").True(),
				Description: cmp.Or(param.Get("description").Text(), param.Get("summary").Text())}
			if !in.spend(len(p.Name)+len(p.Description)+param.Len()) || len(m.Params) == maxParams {
				break
			} else if p.Name == "" || slices.ContainsFunc(m.Params, func(q Param) bool { return q.Name == p.Name }) {
				continue
			}
			p.Schema = schemaOf(param.Get("schema"))
			if p.Description == "Parameter: "+p.Name {
				// This is FastANP, which calls every Optional[T] an object.
				if p.Description = ""; !p.Required && string(p.Schema.Raw()) == `{"type":"object"}` {
					p.Schema = schemaOf(wire.Value{})
				}
			}
			p.Description = cmp.Or(p.Description, p.Schema.Get("description").Text())
			m.Params = append(m.Params, p)
		}
	}
	m.Result = schemaOf(in.refs.Follow(entry.Get("result")).Get("schema"))
	return m
}

// Input returns the schema of the object that holds all parameters by name.
func (m *Method) Input() Schema {
	var properties []wire.Member
	var required [][]byte
	for _, p := range m.Params {
		schema := p.Schema.Raw()
		if p.Description != "" {
			schema = p.Schema.Edit(wire.SetText("description", p.Description))
		}
		if properties = append(properties, wire.Set(p.Name, schema)); p.Required {
			required = append(required, wire.Quote(p.Name))
		}
	}
	schema, _ := wire.Parse(wire.NewObject(
		wire.SetText("type", "object"), wire.Set("properties", wire.NewObject(properties...)),
		wire.Set("required", array(required)), wire.Set("additionalProperties", []byte("false"))))
	return Schema{schema}
}

// Request returns the plain JSON-RPC call for an object of parameters.
func (m *Method) Request(params wire.Value) client.Request {
	text := params.Raw()
	if m.byPosition {
		var values [][]byte
		given := 0
		for i, p := range m.Params {
			if value := params.Get(p.Name); value.Exists() {
				values, given = append(values, value.Raw()), i+1
			} else {
				values = append(values, []byte("null"))
			}
		}
		values = values[:given]
		for extra := range params.Children() {
			if !slices.ContainsFunc(m.Params, func(p Param) bool { return p.Name == extra.Name() }) {
				values = append(values, extra.Raw())
			}
		}
		text = array(values)
	}
	return client.NewPlainRequest(wire.NewRequest(wire.Quote(catalog.NewID("req")), m.Name, wire.Compact(text)))
}

// JSON-RPC's own error codes. Any other is the agent's, and does not mean what it means in ANP's messaging.
const (
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
)

var codeNames = map[int64]string{
	-32700: "Parse error", -32600: "Invalid Request",
	CodeMethodNotFound: "Method not found", CodeInvalidParams: "Invalid params", CodeInternal: "Internal error",
}

// DecodeError returns the code of an error response, and one line that is safe to show. The cause
// is in the message for OpenANP, and in the data for FastANP.
func DecodeError(response []byte) (code int64, text string) {
	root, _ := wire.Parse(secret.MaskJSON(response))
	failure := root.Get("error")
	code, numbered := failure.Get("code").Int()
	parts := []string{"an error"}
	if numbered {
		parts[0] = strings.TrimSpace(fmt.Sprint(code, " ", codeNames[code]))
	}
	if message := cmp.Or(failure.Get("message").Text(), failure.Text()); message != "" && message != codeNames[code] {
		parts = append(parts, safetext.Clip(message, 600))
	}
	if data := failure.Get("data"); data.Kind() > wire.Null && !data.Get("anp_code").Exists() {
		parts = append(parts, safetext.Clip(cmp.Or(data.Text(), string(wire.Compact(data.Raw()))), 600))
	}
	return code, strings.Join(parts, ": ")
}
