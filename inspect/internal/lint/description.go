package lint

import (
	"net/url"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/openrpc"
)

// descriptionLinter checks an agent description (ANP-07) or an OpenRPC document. It fetches nothing.
type descriptionLinter struct{ *linter }

// described reports whether the input is such a document, which it has then checked.
func (l *linter) described() bool {
	switch d := (descriptionLinter{l}); {
	case openrpc.IsDocument(l.Root):
		d.document(l.Root)
	case openrpc.IsDescription(l.Root):
		d.description()
	case l.Root.Get("@type").Is("CollectionPage"):
		d.list()
	default:
		return false
	}
	return true
}

var ruleDescriptionMember = rules.Warning("description.member", "ANP-07",
	"An agent description has the type AgentDescription, a name, securityDefinitions and security.",
	"The specification requires them. It is only a warning because the official SDK's OpenANP "+
		"leaves some out, so clients have to do without.").
	Example(rules.Description, "/type", `"Product"`)

var ruleInterface = rules.Error("description.interface", "ANP-07", 0,
	"interfaces is an array of objects, and an OpenRPC one has its document at url or in content.",
	"Otherwise no client can find the methods. humanAuthorization is a boolean, or clients would not ask for consent.").
	Example(rules.Description, "/interfaces/0/url", "")

func (l descriptionLinter) description() {
	if kind := l.Root.Get("type"); !kind.Is("AgentDescription") && !l.Root.Get("@type").Exists() {
		l.fault(ruleDescriptionMember, kind, `type is %s, not "AgentDescription"`, stated(kind))
	}
	for _, name := range []string{"name", "securityDefinitions", "security"} {
		if member := openrpc.Field(l.Root, name); !member.Exists() {
			l.fault(ruleDescriptionMember, member, "%s is missing", name)
		}
	}
	interfaces := openrpc.Field(l.Root, "interfaces")
	if !interfaces.Exists() || !l.is(ruleInterface, interfaces, wire.Array) {
		return
	}
	for entry := range interfaces.Children() {
		if !l.is(ruleInterface, entry, wire.Object) {
			continue
		}
		if mark := entry.Get("humanAuthorization"); mark.Exists() {
			l.is(ruleInterface, mark, wire.Bool)
		}
		if inline := openrpc.Inline(entry); openrpc.Speaks(entry) && inline.Exists() {
			l.document(inline)
		} else if openrpc.Speaks(entry) {
			l.address(ruleInterface, entry.Get("url"), entry.Get("url").Text())
		}
	}
}

var ruleDescriptionList = rules.Error("description.list", "ANP-08", 0,
	"A page of /.well-known/agent-descriptions has items, each with the URL of a description in @id.",
	"That is how a client finds the agents of a domain. next, if it is there, is the URL of the next page.").
	Example(rules.DescriptionList, "/items/0/@id", "")

func (l descriptionLinter) list() {
	if items := l.Root.Get("items"); l.is(ruleDescriptionList, items, wire.Array) {
		for item := range items.Children() {
			l.address(ruleDescriptionList, item.Get("@id"), item.Get("@id").Text())
		}
	}
	if next := l.Root.Get("next"); next.Kind() > wire.Null {
		l.address(ruleDescriptionList, next, next.Text())
	}
}

func stated(v wire.Value) string {
	if !v.Exists() {
		return "missing"
	}
	return describe(v)
}

func (l descriptionLinter) is(rule *rules.Rule, v wire.Value, kind wire.Kind) bool {
	if v.Kind() != kind && !l.IsFull(rule) {
		l.fault(rule, v, "%s must be %s, and is %s", path(v), kind, stated(v))
	}
	return v.Kind() == kind
}

func (l descriptionLinter) address(rule *rules.Rule, at wire.Value, text string) {
	if !l.is(rule, at, wire.String) {
		return
	}
	u, err := url.Parse(text)
	if err != nil || text == "" || u.IsAbs() && (u.Host == "" || !slices.Contains(webSchemes, u.Scheme)) {
		l.fault(rule, at, "%s is not an HTTP URL", describe(at))
	}
}

var webSchemes = []string{"https", "http", "wss", "ws"}

var ruleOpenRPCShape = rules.Error("openrpc.shape", "OpenRPC 1.3", 0,
	"An OpenRPC document has openrpc, info and methods; a method has a name and params; a parameter has a name and a schema.",
	"Clients build their calls from these.").
	Example(rules.OpenRPC, "/methods/0/params/0/name", "")

var ruleOpenRPCDuplicate = rules.Error("openrpc.duplicate", "OpenRPC 1.3", 0,
	"No two methods of a document, and no two parameters of a method, have the same name.",
	"Clients differ in which of the two they use.").
	Example(rules.OpenRPC, "/methods/0/params/1/name", `"a"`)

var ruleOpenRPCServer = rules.Warning("openrpc.server", "OpenRPC 1.3",
	"A method has a server with a URL: its own, its document's or its description's.",
	"Without one a client does not know where to send the call.").
	Fix(`add "servers":[{"name":…,"url":…}] to the OpenRPC document`).
	Example(rules.OpenRPC, "/servers", "")

func (l descriptionLinter) document(document wire.Value) {
	l.is(ruleOpenRPCShape, document.Get("openrpc"), wire.String)
	l.is(ruleOpenRPCShape, document.Get("info"), wire.Object)
	refs := referenceLinter{l, openrpc.NewResolver(document), map[wire.Value]bool{}}
	hasServer := l.server(document) || document != l.Root && l.Root.Find("/servers/0").Exists()
	methods := document.Get("methods")
	if l.is(ruleOpenRPCShape, methods, wire.Array) {
		names, needsServer := map[string]bool{}, false
		for entry := range methods.Children() {
			if method := refs.named(entry, names); method.Exists() {
				refs.method(method)
				needsServer = !l.server(method) || needsServer
			}
		}
		if needsServer && !hasServer {
			l.fault(ruleOpenRPCServer, document.Get("servers"), "the document names no server")
		}
	}
	for schema := range document.Find("/components/schemas").Children() {
		refs.schema(schema, schema)
	}
}

func (l descriptionLinter) server(object wire.Value) bool {
	server := object.Find("/servers/0")
	if server.Exists() {
		l.address(ruleOpenRPCServer, server.Get("url"), openrpc.ServerURL(object))
	}
	return server.Exists()
}

// referenceLinter checks the parts of one OpenRPC document that may be references.
type referenceLinter struct {
	descriptionLinter
	*openrpc.Resolver
	seen map[wire.Value]bool // what several references name is checked once
}

func (l referenceLinter) first(v wire.Value) bool {
	seen := l.seen[v]
	l.seen[v] = true
	return !seen
}

// named checks a method or parameter of a list. It returns it, unless there is nothing more to check.
func (l referenceLinter) named(entry wire.Value, names map[string]bool) wire.Value {
	l.reference(entry.Get("$ref"), wire.Value{})
	object := l.Follow(entry)
	if !object.Exists() || !l.is(ruleOpenRPCShape, object, wire.Object) {
		return wire.Value{}
	}
	if name := object.Get("name"); l.is(ruleOpenRPCShape, name, wire.String) {
		if names[name.Text()] {
			l.fault(ruleOpenRPCDuplicate, name, "the name %s is used twice", describe(name))
		}
		names[name.Text()] = true
	}
	if !l.first(object) {
		return wire.Value{}
	}
	return object
}

func (l referenceLinter) method(method wire.Value) {
	if params := method.Get("params"); l.is(ruleOpenRPCShape, params, wire.Array) {
		names := map[string]bool{}
		for entry := range params.Children() {
			l.content(l.named(entry, names))
		}
	}
	l.reference(method.Get("result").Get("$ref"), wire.Value{})
	if result := l.Follow(method.Get("result")); l.first(result) {
		l.content(result)
	}
}

// content checks a parameter or a result.
func (l referenceLinter) content(descriptor wire.Value) {
	if !descriptor.Exists() {
		return
	}
	if required := descriptor.Get("required"); required.Exists() {
		l.is(ruleOpenRPCShape, required, wire.Bool)
	}
	if schema := descriptor.Get("schema"); schema.Kind() != wire.Bool && l.is(ruleOpenRPCShape, schema, wire.Object) {
		l.schema(schema, schema)
	}
}

func (l referenceLinter) schema(schema, outermost wire.Value) {
	if schema.Kind() != wire.Object {
		return
	}
	l.reference(schema.Get("$ref"), outermost)
	for member := range schema.Children() {
		switch openrpc.NestingOf(member) {
		case openrpc.OneSchema:
			l.schema(member, outermost)
		case openrpc.ManySchemas:
			for inner := range member.Children() {
				l.schema(inner, outermost)
			}
		case openrpc.NoSchemas:
		}
	}
}

var ruleOpenRPCRef = rules.Error("openrpc.ref", "OpenRPC 1.3", 0,
	"A $ref names something in its document.",
	"A client that cannot follow it does not know the parameter's type. Letter case counts.").
	Example(rules.OpenRPC, "/methods/0/params/1/schema/$ref", `"#/components/schemas/Amount"`)

var ruleOpenRPCRefScope = rules.Warning("openrpc.ref-scope", "OpenRPC 1.3",
	"A $ref starts from the root of its own document.",
	"OpenANP's start from the parameter's schema, which standard tools cannot follow. "+
		"One to another document is valid, but anpctl and the official SDK do not fetch it.").
	Fix("move the schema to components.schemas, and refer to it there").
	Example(rules.OpenRPC, "/methods/0/params/1/schema", `{"$defs":{"N":{"type":"integer"}},"$ref":"#/$defs/N"}`)

func (l referenceLinter) reference(ref, outermost wire.Value) {
	if !ref.Exists() || !l.is(ruleOpenRPCRef, ref, wire.String) {
		return
	}
	switch target, match := l.Resolve(ref.Text(), outermost); {
	case ref.Is("#"):
	case !strings.HasPrefix(ref.Text(), "#"):
		l.fault(ruleOpenRPCRefScope, ref, "%s is in another document", describe(ref))
	case match == openrpc.InSchema:
		l.fault(ruleOpenRPCRefScope, ref, "%s is found only from the schema around it", describe(ref))
	case match == openrpc.OtherCase:
		l.fault(ruleOpenRPCRef, ref, "%s names nothing", describe(ref)).Fix = "spell it as in " + path(target)
	case match == openrpc.Dangling:
		l.fault(ruleOpenRPCRef, ref, "%s names nothing", describe(ref)).Fix = "add the definition, or correct the reference"
	case target == ref.Parent():
		l.fault(ruleOpenRPCRef, ref, "%s names itself", describe(ref))
	}
}
