// Package openrpc reads agent descriptions (ANP-07) and the OpenRPC documents that they name.
// It accepts what the official SDK writes, which is often not what the specifications say.
package openrpc

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
)

// IsDocument reports whether a value is meant as an OpenRPC document.
func IsDocument(root wire.Value) bool {
	return root.Get("openrpc").Exists() || root.Get("methods").Kind() == wire.Array && root.Get("info").Exists()
}

// IsDescription reports whether a value is meant as an agent description.
func IsDescription(root wire.Value) bool {
	return Field(root, "interfaces").Exists() || root.Get("protocolType").Is("ANP") ||
		strings.HasSuffix(cmp.Or(root.Get("type").Text(), root.Get("@type").Text()), "AgentDescription")
}

// IsList reports whether a value is a page of /.well-known/agent-descriptions (ANP-08).
func IsList(root wire.Value) bool { return root.Get("items").Kind() == wire.Array }

// Field returns a member of a description. The older JSON-LD form has "ad:" before some names.
func Field(object wire.Value, name string) wire.Value {
	if prefixed := object.Get("ad:" + name); prefixed.Exists() && !object.Get(name).Exists() {
		return prefixed
	}
	return object.Get(name)
}

// Speaks reports whether an entry of a description's interfaces is an OpenRPC one.
func Speaks(entry wire.Value) bool {
	return strings.EqualFold(entry.Get("protocol").Text(), "openrpc") || IsDocument(Inline(entry))
}

// Inline returns the document inside an entry of interfaces, if it has one.
func Inline(entry wire.Value) wire.Value {
	if content := entry.Get("content"); content.Kind() == wire.Object {
		return content
	} else if definition := entry.Get("definition"); definition.Kind() == wire.Object {
		return definition
	}
	return wire.Value{}
}

// ServerURL returns the URL of an object's first server, with the defaults of its variables, or "".
func ServerURL(object wire.Value) string {
	const maxVariables, maxBytes = 16, 8 << 10
	server := object.Find("/servers/0")
	address, count := server.Get("url").Text(), 0
	for variable := range server.Get("variables").Children() {
		value := variable.Get("default").Text()
		if count++; count > maxVariables || len(address)+len(value) > maxBytes {
			break
		}
		address = strings.ReplaceAll(address, "{"+variable.Name()+"}", value)
	}
	return address
}

// Match says how a reference was resolved.
type Match int

// The ways.
const (
	Dangling  Match = iota
	Exact           // from the document's root
	InSchema        // from the root of the parameter's schema, as OpenANP writes them
	OtherCase       // by a name in another letter case, as FastANP writes them
)

// Resolver follows the references of one document. It never fetches another.
type Resolver struct {
	document wire.Value
	// children indexes what has been looked into, so that many references take linear time.
	children map[wire.Value]map[childKey]wire.Value
}

type childKey struct {
	name   string
	folded bool
}

// NewResolver returns the resolver of a document.
func NewResolver(document wire.Value) *Resolver {
	return &Resolver{document, map[wire.Value]map[childKey]wire.Value{}}
}

// Resolve finds what a $ref names. schema is the outermost schema around the reference, if any.
func (r *Resolver) Resolve(ref string, schema wire.Value) (wire.Value, Match) {
	pointer, err := url.PathUnescape(strings.TrimPrefix(ref, "#"))
	if err != nil || !strings.HasPrefix(ref, "#/") {
		return wire.Value{}, Dangling
	}
	if target := r.find(r.document, pointer, false); target.Exists() {
		return target, Exact
	} else if target := r.find(schema, pointer, false); target.Exists() {
		return target, InSchema
	} else if target := r.find(r.document, pointer, true); target.Exists() {
		return target, OtherCase
	}
	return wire.Value{}, Dangling
}

var unescapeToken = strings.NewReplacer("~1", "/", "~0", "~")

func (r *Resolver) find(at wire.Value, pointer string, folded bool) wire.Value {
	for token := range strings.SplitSeq(pointer[1:], "/") {
		if token = unescapeToken.Replace(token); folded {
			token = fold(token)
		}
		if at = r.index(at)[childKey{token, folded}]; !at.Exists() {
			break
		}
	}
	return at
}

// fold makes the parameter name room_booking equal to the class name RoomBooking.
func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

func (r *Resolver) index(parent wire.Value) map[childKey]wire.Value {
	index, known := r.children[parent]
	if known {
		return index
	}
	index = map[childKey]wire.Value{}
	position := 0
	for child := range parent.Children() {
		name := child.Name()
		if parent.Kind() == wire.Array {
			name = strconv.Itoa(position)
		}
		index[childKey{name, false}], index[childKey{fold(name), true}] = child, child
		position++
	}
	r.children[parent] = index
	return index
}

// MaxDepth is how many references and nested schemas are followed.
const MaxDepth = 32

// Follow returns the method or parameter that a value is or refers to. It is missing if there is none.
func (r *Resolver) Follow(v wire.Value) wire.Value {
	for range MaxDepth {
		ref := v.Get("$ref")
		if !ref.Exists() {
			return v
		}
		v, _ = r.Resolve(ref.Text(), wire.Value{})
	}
	return wire.Value{}
}

// Nesting says how a keyword of JSON Schema holds other schemas.
type Nesting int

// The ways.
const (
	NoSchemas Nesting = iota
	OneSchema
	ManySchemas // as an object's members or an array's elements
)

// NestingOf tells a member of a schema that holds schemas from one that holds data, such as a default.
func NestingOf(member wire.Value) Nesting {
	switch member.Name() {
	case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions",
		"anyOf", "oneOf", "allOf", "prefixItems":
		return ManySchemas
	case "items", "additionalItems", "additionalProperties", "unevaluatedItems", "unevaluatedProperties",
		"propertyNames", "contains", "not", "if", "then", "else":
		if member.Kind() == wire.Array {
			return ManySchemas
		}
		return OneSchema
	}
	return NoSchemas
}
