package backend

import (
	"regexp"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
)

// coerce reads arguments as common clients mean them: null or "" for one that is left out, and JSON text
// for an object, array, number or boolean. It changes only values that the schema would refuse as they are.
func coerce(arguments, schema wire.Value) wire.Value {
	c := coercer{root: schema, cache: map[int][]wire.Value{}}
	if text := c.value(arguments, schema); text != nil {
		if coerced, err := wire.ParseObject(text); err == nil {
			return coerced
		}
	}
	return arguments
}

type coercer struct {
	root  wire.Value
	cache map[int][]wire.Value // the alternatives of the schema at an offset
}

// value returns the new text of a value, or nil if it stays as it is.
func (c coercer) value(v, schema wire.Value) (text []byte) {
	if !schema.Exists() {
		return nil
	}
	if v.Kind() == wire.String && len(c.allowing(schema, wire.String)) == 0 {
		parsed, err := wire.Parse([]byte(v.Text()))
		if err != nil || len(c.allowing(schema, parsed.Kind())) == 0 {
			return nil
		}
		v, text = parsed, parsed.Raw()
	}
	var changed []byte
	switch fitting := c.allowing(schema, v.Kind()); {
	case len(fitting) != 1: // of several, any one could be meant
	case v.Kind() == wire.Object:
		changed = c.object(v, fitting[0])
	case v.Kind() == wire.Array && !fitting[0].Get("prefixItems").Exists():
		changed = c.array(v, fitting[0].Get("items"))
	}
	if changed != nil {
		return changed
	}
	return text
}

func (c coercer) object(v, schema wire.Value) []byte {
	var edits []wire.Member
	properties := schema.Get("properties")
	for member := range v.Children() {
		name := member.Name()
		property := properties.Get(name)
		if !property.Exists() {
			continue
		}
		if c.meansAbsent(member, property) && !lists(schema.Get("required"), name) {
			edits = append(edits, wire.Drop(name))
		} else if text := c.value(member, property); text != nil {
			edits = append(edits, wire.Set(name, text))
		}
	}
	if edits == nil {
		return nil
	}
	return v.Edit(edits...)
}

func (c coercer) array(v, items wire.Value) []byte {
	var elements [][]byte
	changed := false
	for element := range v.Children() {
		if text := c.value(element, items); text != nil {
			elements, changed = append(elements, text), true
		} else {
			elements = append(elements, element.Raw())
		}
	}
	if !changed {
		return nil
	}
	return nwp.Array(elements...)
}

func (c coercer) meansAbsent(v, schema wire.Value) bool {
	switch {
	case v.Is(""):
		return !slices.ContainsFunc(c.allowing(schema, wire.String), allowsEmpty)
	case v.Kind() == wire.Null, v.Is("null") && len(c.allowing(schema, wire.String)) == 0:
		return len(c.allowing(schema, wire.Null)) == 0
	}
	return false
}

// allowing returns the alternatives of a schema that allow a kind of value.
func (c coercer) allowing(schema wire.Value, kind wire.Kind) (fitting []wire.Value) {
	offset, _ := schema.Span()
	if _, cached := c.cache[offset]; !cached {
		c.cache[offset] = c.alternatives(schema, map[int]bool{})
	}
	for _, alternative := range c.cache[offset] {
		if allows(alternative, kind) {
			fitting = append(fitting, alternative)
		}
	}
	return fitting
}

// alternatives follows local references and combinators. It visits each schema once, so a cycle ends.
func (c coercer) alternatives(schema wire.Value, seen map[int]bool) (found []wire.Value) {
	offset, _ := schema.Span()
	if schema.Exists() && seen[offset] {
		return nil
	}
	seen[offset] = true
	if schema.Get("type").Exists() || schema.Get("properties").Exists() {
		return []wire.Value{schema}
	}
	if pointer, local := strings.CutPrefix(schema.Get("$ref").Text(), "#"); local {
		return c.alternatives(c.root.Find(pointer), seen)
	}
	for _, combinator := range []string{"anyOf", "oneOf", "allOf"} {
		for branch := range schema.Get(combinator).Children() {
			found = append(found, c.alternatives(branch, seen)...)
		}
	}
	if found == nil {
		return []wire.Value{schema}
	}
	return found
}

var schemaKinds = map[string]wire.Kind{
	"null": wire.Null, "boolean": wire.Bool, "integer": wire.Number, "number": wire.Number,
	"string": wire.String, "array": wire.Array, "object": wire.Object,
}

func allows(schema wire.Value, kind wire.Kind) bool {
	named := func(name wire.Value) bool {
		stated, known := schemaKinds[name.Text()]
		return !known || stated == kind
	}
	switch types, values := schema.Get("type"), schema.Get("enum"); {
	case kind == wire.Null && schema.Get("nullable").True():
		return true
	case types.Kind() == wire.Array:
		return anyChild(types, named)
	case !types.Exists() && values.Exists():
		return anyChild(values, func(v wire.Value) bool { return v.Kind() == kind })
	default:
		return named(types)
	}
}

func allowsEmpty(schema wire.Value) bool {
	length, _ := schema.Get("minLength").Int()
	if values := schema.Get("enum"); length > 0 || values.Exists() && !lists(values, "") {
		return false
	}
	formats := []string{"date", "date-time", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uuid"}
	matches, err := regexp.MatchString(schema.Get("pattern").Text(), "")
	return (matches || err != nil) && !slices.Contains(formats, schema.Get("format").Text())
}

func lists(array wire.Value, text string) bool {
	return anyChild(array, func(v wire.Value) bool { return v.Is(text) })
}

func anyChild(array wire.Value, test func(wire.Value) bool) bool {
	for child := range array.Children() {
		if test(child) {
			return true
		}
	}
	return false
}
