package describe

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
)

// Schema is a JSON Schema without references. The zero Schema allows any value.
type Schema struct{ wire.Value }

// branches returns s with the schemas that it combines, outermost first.
func (s Schema) branches() []Schema {
	all := []Schema{s}
	for i := 0; i < len(all); i++ {
		for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
			for branch := range all[i].Get(keyword).Children() {
				all = append(all, Schema{branch})
			}
		}
	}
	return all
}

var jsonTypes = []string{"string", "integer", "number", "boolean", "object", "array", "null"}

// ownTypes returns what the keyword "type" allows. Names that JSON Schema lacks are ignored.
func (s Schema) ownTypes() []string {
	stated := s.Get("type")
	types := []string{stated.Text()}
	for name := range stated.Children() {
		types = append(types, name.Text())
	}
	types = slices.DeleteFunc(types, func(name string) bool { return !slices.Contains(jsonTypes, name) })
	if len(types) > 0 && s.Get("nullable").True() {
		types = append(types, "null")
	}
	return types
}

// choices returns the values of enum or const.
func (s Schema) choices() []wire.Value {
	if only := s.Get("const"); only.Exists() {
		return []wire.Value{only}
	}
	return slices.Collect(s.Get("enum").Children())
}

// Types returns the JSON types that a value may have, or none if the schema does not say.
func (s Schema) Types() (types []string) {
	for _, branch := range s.branches() {
		own := branch.ownTypes()
		if len(own) == 0 {
			for _, choice := range branch.choices() {
				own = append(own, typeOf(choice))
			}
			if branch.Get("properties").Exists() {
				own = append(own, "object")
			}
		}
		for _, name := range own {
			if !slices.Contains(types, name) {
				types = append(types, name)
			}
		}
	}
	return types
}

func typeOf(v wire.Value) string {
	if v.Kind() == wire.Number && !bytes.ContainsAny(v.Raw(), ".eE") {
		return "integer"
	}
	return [...]string{wire.Null: "null", wire.Bool: "boolean", wire.Number: "number",
		wire.String: "string", wire.Array: "array", wire.Object: "object"}[v.Kind()]
}

func hasType(v wire.Value, types []string) bool {
	if v.Kind() != wire.Number {
		return slices.Contains(types, typeOf(v))
	}
	_, fraction, _ := strings.Cut(string(v.Raw()), ".")
	whole := typeOf(v) == "integer" || fraction != "" && strings.Trim(fraction, "0") == ""
	return slices.Contains(types, "number") || whole && slices.Contains(types, "integer")
}

// String names the type for people, such as "array of string". It is not escaped.
func (s Schema) String() string {
	names := s.Types()
	if choices := s.choices(); len(choices) > 0 {
		names = nil
		for _, choice := range choices {
			names = append(names, string(choice.Raw()))
		}
	} else if i, elements := slices.Index(names, "array"), s.At("").Types(); i >= 0 && len(elements) > 0 {
		names[i] = "array of " + strings.Join(elements, "|")
	}
	return cmp.Or(strings.Join(names, "|"), "any")
}

// Properties returns the members that an object may have.
func (s Schema) Properties() (properties []Param) {
	seen := map[string]bool{}
	for _, branch := range s.branches() {
		required := map[string]bool{}
		for name := range branch.Get("required").Children() {
			required[name.Text()] = true
		}
		for p := range branch.Get("properties").Children() {
			if name := p.Name(); !seen[name] {
				seen[name] = true
				properties = append(properties, Param{name, p.Get("description").Text(), required[name], Schema{p}})
			}
		}
	}
	return properties
}

// At returns the schema of a part of a value. A step is a member's name, or an array's index or "".
func (s Schema) At(path ...string) Schema {
	if len(path) == 0 {
		return s
	}
	candidates := []func(Schema) wire.Value{func(b Schema) wire.Value { return b.Get("properties").Get(path[0]) }}
	if strings.Trim(path[0], "0123456789") == "" {
		candidates = append(candidates,
			func(b Schema) wire.Value { return b.Get("prefixItems").Find("/" + path[0]) },
			func(b Schema) wire.Value { return b.Get("items") })
	}
	candidates = append(candidates, func(b Schema) wire.Value { return b.Get("additionalProperties") })
	branches := s.branches()
	for _, candidate := range candidates {
		for _, branch := range branches {
			if part := candidate(branch); part.Kind() == wire.Object {
				return Schema{part}.At(path[1:]...)
			}
		}
	}
	return Schema{}
}

// Convert returns the JSON for text from a command line. It stays a string if the schema allows one,
// or if it is no value of the schema's type. Without a type, only an object or array is read as JSON.
func (s Schema) Convert(text string) []byte {
	types := s.Types()
	if len(types) == 0 {
		types = []string{"object", "array"}
	}
	if value, err := wire.Parse([]byte(text)); err == nil && !slices.Contains(types, "string") && hasType(value, types) {
		return value.Raw()
	}
	return wire.Quote(text)
}

// Example returns a short value that fits the schema, for a command that the user will edit.
func (s Schema) Example() []byte {
	const maxBytes = 100
	branches, types := s.branches(), s.Types()
	for _, b := range branches {
		for _, v := range append([]wire.Value{b.Get("default"), b.Find("/examples/0"), b.Get("example")}, b.choices()...) {
			if v.Kind() > wire.Null && len(v.Raw()) <= maxBytes && s.Check(v) == nil {
				return v.Raw()
			}
		}
	}
	switch append(slices.DeleteFunc(types, func(name string) bool { return name == "null" }), "string")[0] {
	case "integer", "number":
		if least, ok := s.Get("minimum").Int(); ok && least > 1 {
			return strconv.AppendInt(nil, least, 10)
		}
		return []byte("1")
	case "boolean":
		return []byte("false")
	case "array":
		return array([][]byte{s.At("").Example()})
	case "object":
		var members []wire.Member
		for _, p := range s.Properties() {
			if p.Required {
				members = append(members, wire.Set(p.Name, p.Schema.Example()))
			}
		}
		return wire.NewObject(members...)
	}
	return []byte(`"text"`)
}
