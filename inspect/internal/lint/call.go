package lint

import (
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/text/spelling"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

var callShape = membersNamed(form.CallMembers...)

type callLinter struct {
	walker
	unsigned bool
}

var ruleMethodName = rules.Error("method.name", "P1 §5.5", -32600,
	"A method's name begins with a small letter, and dots part its segments.",
	"Names are compared exactly, so a capital letter or a slash makes another method.").
	Fix("write it as domain.action, such as direct.send").
	Example(rules.Send, "/method", `"direct/send"`)

var ruleParams = rules.Error("params.object", "P1 §5.1", badParams,
	"params is an object.",
	"JSON-RPC also allows an array of arguments by position. ANP does not.").
	Fix(`write params as {"meta":{…},"body":{…}}`).
	Example(rules.Send, "/params", `["did:example:bob","hello"]`)

func (l callLinter) call() {
	l.jsonrpc(callShape)
	method := l.required(ruleMethodName, l.Root, callShape, "method")
	usual := catalog.Default(string(content(method)))
	l.callID(usual)
	if usual == nil && l.fits(ruleMethodName, method, anID) {
		l.otherMethod(method)
	}
	if l.params = l.required(ruleParams, l.Root, callShape, "params"); l.fits(ruleParams, l.params, anObject) {
		l.callParams(usual)
	}
	l.envelopeMembers(callShape)
}

var ruleJSONRPC = rules.Error("envelope.jsonrpc", "P1 §4.1", -32600,
	`jsonrpc is the string "2.0".`,
	"Every request, notification and response states the version, as a string and exactly so.").
	Example(rules.Send, "/jsonrpc", `2.0`)

func (l *linter) jsonrpc(shape *catalog.Shape) {
	if version := l.required(ruleJSONRPC, l.Root, shape, "jsonrpc"); version.Exists() && !version.Is("2.0") {
		l.reportProblem(ruleJSONRPC, version,
			problem{what: "is " + describe(version) + ", and ANP uses JSON-RPC 2.0", expected: `"2.0"`})
	}
}

var ruleMessageKind = rules.Error("envelope.kind", "P1 §4.1, §5.6", -32600,
	"A message is either a call or a response.",
	"A call has a method, and a response has a result or an error. "+
		"An object with none of them, or with members of both, is not JSON-RPC.").
	Example(rules.Accepted, "/result", "")

var ruleEnvelopeMember = rules.Warning("envelope.member", "P1 §6.1",
	"The envelope has only JSON-RPC's own members.",
	"No proof covers a member beside params, and strict receivers refuse one.").
	Fix("move it into meta under a name that begins with x_, or leave it out").
	Example(rules.Send, "/trace", `"t-1"`)

func (l *linter) envelopeMembers(shape *catalog.Shape) {
	for member := range l.Root.Children() {
		name := member.Name()
		switch {
		case shape.Field(name) != nil, l.faulted[member]:
		case anyEnvelope.Field(name) != nil:
			l.fault(ruleMessageKind, member, "a message is a call or a response, and this %s has %s too",
				l.Summary.Kind, name).AtName()
		default:
			l.unknown(ruleEnvelopeMember, member, shape)
		}
	}
}

var rulePushID = rules.Error("envelope.push-id", "P1 §2.2, §5.3", -32600,
	"A push has no id.",
	"The four push methods are notifications. An id would ask the receiver for a response that no profile defines.").
	Fix("leave the id out").
	Example(rules.Call("direct.incoming"), "/id", `"req-1"`)

var ruleRequestID = rules.Error("envelope.id", "P1 §5.2", 1000,
	"A request's id is a non-empty string.",
	"JSON-RPC also allows numbers and null, and most of its libraries count from 1. ANP allows neither.").
	Fix("write the id as a string").
	Example(rules.Send, "/id", `1`)

var ruleNotification = rules.Error("envelope.notification", "P1 §5.3", 1000,
	"A method that needs an answer has an id.",
	"Without an id a call is a notification, which is never answered. "+
		"The caller would not learn whether the message was accepted or the change made.").
	Fix(`add an id, such as "req-1"`).
	Example(rules.Send, "/id", "")

func (l callLinter) callID(usual *catalog.Method) {
	switch id := l.ID; {
	case usual != nil && usual.Notification:
		if id.Exists() {
			l.fault(rulePushID, id, "%s is a notification, and this one has an id", usual.Name).AtName()
		}
	case id.Exists():
		l.fits(ruleRequestID, id, anID)
	case usual != nil:
		if id, f := l.need(ruleNotification, l.Root, callShape, "id"); !id.Exists() {
			f.Message = usual.Name + " has no id, which makes it a notification that nobody answers"
		}
	}
}

var ruleMethodReserved = rules.Error("method.reserved", "P1 §5.5", -32601,
	`No method's name begins with "rpc.".`,
	"JSON-RPC keeps that namespace for itself.").
	Fix("use a prefix of your own").
	Example(rules.Send, "/method", `"rpc.send"`)

var ruleMethodLabel = rules.Error("method.label", "P4 §8.12", -32601,
	"group.member_did_update is never called.",
	"The host updates a member's DID by itself. The name only labels the event and its receipt.").
	Example(rules.Call("group.leave"), "/method", `"group.member_did_update"`)

var ruleMethodStyle = rules.Warning("method.style", "P1 §5.5",
	"A method's name has the form domain.action.",
	"A name without a namespace may clash with another extension's.").
	Fix("add a prefix of your own, as in acme.ping").
	Example(rules.Send, "/method", `"direct_send"`)

var ruleMethodPrefix = rules.Warning("method.prefix", "P1 §11.3",
	"A private method has a private prefix.",
	"A name in anp, direct, group, attachment or federation that no profile defines is a typo, "+
		"or may clash with a later standard method.").
	Fix("fix the spelling, or use a prefix of your own").
	Example(rules.Send, "/method", `"direct.sned"`)

var ruleMethodPrivate = rules.Note("method.private", "P1 §11.3",
	"Only the envelope of a private method or profile is checked.",
	"Private methods are valid, but anpctl knows nothing of their bodies, "+
		"and other implementations may not understand them.").
	Example(rules.Send, "/method", `"acme.ping"`)

func (l callLinter) otherMethod(method wire.Value) {
	name := method.Text()
	quoted := safetext.Quote(name)
	namespace, _, dotted := strings.Cut(name, ".")
	wellFormed := isLower(name[0]) && !strings.Contains(name, "..") && !strings.HasSuffix(name, ".") &&
		span([]byte(name), func(c byte) bool { return isWordByte(c) || c == '.' }) == len(name)
	hint := ""
	if near := spelling.Closest(name, catalog.Names()); near != "" {
		hint = `; did you mean "` + near + `"?`
	}
	switch {
	case !wellFormed:
		l.fault(ruleMethodName, method, "the method %s is not a dotted name that begins with a small letter%s",
			quoted, hint)
		return
	case namespace == "rpc" && dotted:
		l.fault(ruleMethodReserved, method, "the method %s is in the namespace that JSON-RPC reserves", quoted)
		return
	case name == "group.member_did_update":
		l.fault(ruleMethodLabel, method, "group.member_did_update labels events and receipts, and cannot be called")
		return
	case !dotted:
		l.fault(ruleMethodStyle, method, "the method %s has no namespace%s", quoted, hint)
	case slices.Contains([]string{"anp", "direct", "group", "attachment", "federation"}, namespace) || hint != "":
		l.fault(ruleMethodPrefix, method, "%s looks like a standard method, and is none%s", quoted, hint)
	}
	if hint == "" {
		l.fault(ruleMethodPrivate, method, "%s is a private method, so only its envelope is checked", quoted)
	}
}

var ruleParamsParts = rules.Error("params.parts", "P1 §6.1", badParams,
	"params has the objects meta and body.",
	"meta says how to read the call, and body contains its arguments. A method without arguments has an empty body.").
	Example(rules.Capabilities, "body", "")

var ruleMetaUnknown = rules.Error("meta.unknown", "P1 §12.1", badParams,
	"meta has only standard members, and extensions that begin with x_.",
	"A receiver must refuse any other, since it might bear on routing or security.").
	Fix("remove it; an extension stands directly in meta, and its name begins with x_").
	Example(rules.Send, "meta/priority", `"high"`)

var ruleParamsMember = rules.Error("params.member", "P1 §6.1", badParams,
	"params has nothing but meta, auth and body.",
	"Only a profile may add a member here, and none does. No proof would cover it.").
	Fix("move it into meta under a name that begins with x_, or leave it out").
	Example(rules.Send, "client", `"my-agent/1.0"`)

func (l callLinter) callParams(usual *catalog.Method) {
	l.meta, l.body = l.params.Get("meta"), l.params.Get("body")
	if l.isFlat() {
		l.fault(ruleParamsParts, l.meta,
			"params has neither meta nor body, so this is plain JSON-RPC and no ANP envelope").
			Fix = "put the arguments in params.body, and describe them in params.meta"
		return
	}
	l.meta = l.required(ruleParamsParts, l.params, paramsShape, "meta")
	hasMeta := l.fits(ruleParamsParts, l.meta, anObject)
	l.body = l.required(ruleParamsParts, l.params, paramsShape, "body")
	hasBody := l.fits(ruleParamsParts, l.body, anObject)

	l.chooseRow(usual, hasMeta)
	if hasMeta {
		l.metaMembers(usual)
	}
	// The proof is judged after the body, but a misspelt or misplaced auth is no unknown member.
	auth := l.params.Get("auth")
	if !auth.Exists() && l.needsProof() {
		if other, _ := l.standIn(l.params, paramsShape, "auth"); other.Exists() || l.stray(l.params, "auth").Exists() {
			l.authMissing()
		}
	}
	if hasMeta {
		l.noOthers(ruleMetaUnknown, l.meta, metaShape)
	}
	for member := range l.params.Children() {
		if name := member.Name(); paramsShape.Field(name) == nil && !l.faulted[member] && !l.explainedByMissing(name) {
			l.unknown(ruleParamsMember, member, paramsShape)
		}
	}
	if hasBody && l.row != nil {
		l.callBody()
	}
	if auth.Exists() {
		l.auth(auth)
	} else if l.needsProof() && !l.faulted[auth] {
		l.authMissing()
	}
}

func (l callLinter) isFlat() bool {
	if l.meta.Exists() || l.body.Exists() {
		return false
	}
	meta, _ := l.standIn(l.params, paramsShape, "meta")
	body, _ := l.standIn(l.params, paramsShape, "body")
	return !meta.Exists() && !body.Exists()
}

func (l callLinter) explainedByMissing(name string) bool {
	return !l.meta.Exists() && metaShape.Field(name) != nil ||
		!l.body.Exists() && l.row != nil && l.row.Body.Field(name) != nil
}
