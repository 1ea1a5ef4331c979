package describe

import (
	"bytes"
	"slices"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/openrpc"
)

// maxSchemaBytes bounds the schemas of an agent, which references could blow up without end.
const maxSchemaBytes = 2 << 20

// inliner writes schemas that stand alone. A reference that dangles, recurs or goes over a limit allows any value.
type inliner struct {
	refs   *openrpc.Resolver
	budget *int
	open   []wire.Value // the schemas that are being written, outermost first
}

var anyValue = []byte("{}")

func (in *inliner) spend(size int) bool {
	*in.budget -= size + 8
	return *in.budget > 0
}

func (in *inliner) inline(schema wire.Value) []byte {
	const maxKeywords = 100
	if schema.Kind() != wire.Object || len(in.open) == openrpc.MaxDepth || slices.Contains(in.open, schema) ||
		!in.spend(schema.Len()) || schema.Len() > maxKeywords {
		return anyValue
	}
	in.open = append(in.open, schema)
	defer func() { in.open = in.open[:len(in.open)-1] }()
	var target wire.Value
	var members []wire.Member
	for member := range schema.Children() {
		name, nesting := member.Name(), openrpc.NestingOf(member)
		switch {
		case !in.spend(len(name)):
			return anyValue
		case name == "$ref":
			in.spend(len(member.Raw()))
			target, _ = in.refs.Resolve(member.Text(), in.open[0])
		case name == "$defs", name == "definitions", name == "$id", name == "$schema":
		case nesting == openrpc.ManySchemas:
			members = append(members, wire.Set(name, in.inlineEach(member)))
		case nesting == openrpc.OneSchema && member.Kind() != wire.Bool:
			members = append(members, wire.Set(name, in.inline(member)))
		case in.spend(len(member.Raw())):
			members = append(members, wire.Set(name, wire.Compact(member.Raw())))
		}
	}
	if !target.Exists() {
		return wire.NewObject(members...)
	}
	base, _ := wire.Parse(in.inline(target))
	return base.Edit(members...)
}

func (in *inliner) inlineEach(schemas wire.Value) []byte {
	var parts [][]byte
	for schema := range schemas.Children() {
		if !in.spend(len(schema.RawName())) {
			break
		}
		part := in.inline(schema)
		if schemas.Kind() == wire.Object {
			part = slices.Concat(schema.RawName(), []byte(":"), part)
		}
		parts = append(parts, part)
	}
	if schemas.Kind() == wire.Array {
		return array(parts)
	}
	return slices.Concat([]byte("{"), bytes.Join(parts, []byte(",")), []byte("}"))
}

func array(elements [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(elements, []byte(",")), []byte("]"))
}
