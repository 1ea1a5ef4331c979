package inspect

import (
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/text/spelling"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

var callShape = membersNamed(callMembers...)

// callLinter checks a request or notification.
type callLinter struct {
	walker
	unsigned bool
}

// call judges a request or notification: envelope, profile, target, body, and the proof last.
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

func (l *linter) jsonrpc(shape *catalog.Shape) {
	if version := l.required(ruleJSONRPC, l.Root, shape, "jsonrpc"); version.Exists() && !version.Is("2.0") {
		l.flawed(ruleJSONRPC, version, flaw{what: "is " + describeValue(version) + ", and ANP uses JSON-RPC 2.0", expected: `"2.0"`})
	}
}

func (l *linter) envelopeMembers(shape *catalog.Shape) {
	for member := range l.Root.Children() {
		name := member.Name()
		switch {
		case shape.Field(name) != nil, l.faulted[member]:
		case anyEnvelope.Field(name) != nil:
			atName(l.fault(ruleMessageKind, member, "a message is a call or a response, and this %s has %s too", l.summary.Kind, name), member)
		default:
			l.unknown(ruleEnvelopeMember, member, shape)
		}
	}
}

func (l callLinter) callID(usual *catalog.Method) {
	switch id := l.ID; {
	case usual != nil && usual.Notification:
		if id.Exists() {
			atName(l.fault(rulePushID, id, "%s is a notification, and this one has an id", usual.Name), id)
		}
	case id.Exists():
		l.fits(ruleRequestID, id, anID)
	case usual != nil:
		if id, f := l.need(ruleNotification, l.Root, callShape, "id"); !id.Exists() {
			f.Message = usual.Name + " has no id, which makes it a notification that nobody answers"
		}
	}
}

// otherMethod judges the name of a method that the catalog does not have.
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
		l.fault(ruleMethodName, method, "the method %s is not a dotted name that begins with a small letter%s", quoted, hint)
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

func (l callLinter) callParams(usual *catalog.Method) {
	l.meta, l.body = l.params.Get("meta"), l.params.Get("body")
	if l.isFlat() {
		l.fault(ruleParamsParts, l.meta, "params has neither meta nor body, so this is plain JSON-RPC and no ANP envelope").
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

// isFlat reports whether params has members, but nothing like meta or body.
func (l callLinter) isFlat() bool {
	if l.meta.Exists() || l.body.Exists() {
		return false
	}
	meta, _ := l.standIn(l.params, paramsShape, "meta")
	body, _ := l.standIn(l.params, paramsShape, "body")
	return !meta.Exists() && !body.Exists()
}

// explainedByMissing reports whether a member of params is there only because the part of params
// that should hold it is not.
func (l callLinter) explainedByMissing(name string) bool {
	return !l.meta.Exists() && metaShape.Field(name) != nil || !l.body.Exists() && l.row != nil && l.row.Body.Field(name) != nil
}
