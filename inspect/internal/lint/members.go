package lint

import (
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/text/spelling"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// A misspelt or misplaced member is both missing and unknown, and gets one finding.

func membersNamed(names ...string) *catalog.Shape {
	shape := &catalog.Shape{Type: catalog.Object, Extra: catalog.Refused, Fields: make([]catalog.Field, len(names))}
	for i, name := range names {
		shape.Fields[i].Name = name
	}
	return shape
}

var (
	anyEnvelope = membersNamed("jsonrpc", "id", "method", "params", "result", "error")
	paramsShape = membersNamed(form.ParamsMembers...)
	targetShape = membersNamed(form.TargetMembers...)
	metaShape   = membersNamed(form.MetaMembers...)
)

// synonyms lists what people write for a member, beyond typos.
var synonyms = map[string][]string{
	"sender_did": {"from"}, "target": {"to", "recipient", "target_did", "recipient_did"}, "kind": {"type"},
	"did":        {"id"},
	"created_at": {"timestamp", "created"}, "message_id": {"msg_id"}, "operation_id": {"op_id"},
	"content_type": {"mime_type"},
	"text":         {"content", "message"}, "payload": {"data"}, "reply_to_message_id": {"reply_to"},
	"member_did": {"agent_did"},
	"thread_id":  {"conversation_id"}, "conversation_id": {"thread_id"}, "leaver_did": {"member_did"},
	"reason_text":         {"reason"},
	"group_profile_patch": {"group_profile", "patch"}, "group_policy_patch": {"group_policy", "patch"},
	"display_name": {"name"},
	"value_b64u":   {"value_hex"}, "origin_proof": {"proof"}, "scheme": {"type"},
}

func isSynonym(word, name string) bool {
	suffix, cut := strings.CutPrefix(name, word)
	return cut && slices.Contains([]string{"_did", "_id", "_b64u", "_profile"}, suffix) ||
		slices.Contains(synonyms[name], word)
}

// meant returns the member that an unknown one probably stands for, among those that object lacks.
func (l *linter) meant(word string, object wire.Value, shape *catalog.Shape) string {
	var names []string
	for i := range shape.Fields {
		if field := &shape.Fields[i]; field.Need != catalog.Never && field.In(l.version) {
			names = append(names, field.Name)
		}
	}
	name := spelling.Closest(word, names)
	if i := slices.IndexFunc(names, func(name string) bool { return isSynonym(word, name) }); name == "" && i >= 0 {
		name = names[i]
	}
	if name == "" || object.Get(name).Exists() {
		return ""
	}
	return name
}

const maxGuesses = 16

// standIn returns the unknown member that was probably written for a missing one, and whether its
// value can be taken for that member's.
func (l *linter) standIn(object wire.Value, shape *catalog.Shape, name string) (member wire.Value, usable bool) {
	guesses := 0
	for member := range object.Children() {
		word := member.Name()
		if shape.Field(word) != nil || strings.HasPrefix(word, "x_") {
			continue
		}
		if !l.faulted[member] && l.meant(word, object, shape) == name {
			return member, !slices.Contains(synonyms[name], word)
		}
		if guesses++; guesses == maxGuesses {
			break
		}
	}
	return wire.Value{}, false
}

// stray returns a member of params or meta that stands in a neighbouring object, where it is not allowed.
func (l *linter) stray(object wire.Value, name string) wire.Value {
	if object != l.params && object != l.meta {
		return wire.Value{}
	}
	for _, neighbour := range [...]wire.Value{l.Root, l.params, l.meta, l.body} {
		if neighbour == l.body && (l.row == nil || l.row.Body.Field(name) != nil) {
			continue
		}
		if member := neighbour.Get(name); member.Exists() {
			return member
		}
	}
	return wire.Value{}
}

// need returns a member that a rule asks for. If it is missing, that is reported, and it
// returns the misspelt or misplaced member that stands for it, if any. Only then is f not nil.
func (l *linter) need(rule *rules.Rule, object wire.Value, shape *catalog.Shape, name string) (member wire.Value, f *check.Finding) {
	if member = object.Get(name); member.Exists() {
		return member, nil
	}
	other, usable := l.standIn(object, shape, name)
	misspelt := other.Exists()
	if !misspelt {
		other, usable = l.stray(object, name), true
	}
	switch {
	case !other.Exists():
		f = l.fault(rule, member, "%s is missing", path(member))
		if wanted := shape.Field(name).Shape; wanted != nil {
			f.Fix = "add it, as " + describeShape(wanted)
		}
		return member, f
	case !rule.IsError() && (l.refusesUnknown(shape) || l.IsCaseVariant(other)):
		return member, new(check.Finding) // the unknown member is the worse fault, and is reported as that
	case misspelt:
		f = l.misspelt(rule, other, name)
	default:
		f = l.fault(rule, other, "%s belongs in %s", path(other), path(object))
		f.Fix = "move it there"
	}
	l.blame(other)
	if !usable {
		return member, f
	}
	return other, f
}

func (l *linter) required(rule *rules.Rule, object wire.Value, shape *catalog.Shape, name string) wire.Value {
	member, _ := l.need(rule, object, shape, name)
	return member
}

func (l *linter) misspelt(rule *rules.Rule, member wire.Value, name string) *check.Finding {
	f := l.fault(rule, member, "unknown member %s in %s; did you mean %q?",
		safetext.Quote(member.Name()), path(member.Parent()), name)
	f.Fix = "rename it to " + name
	return f.AtName()
}

// unknown reports a member that a shape does not list, unless it already stands in for another.
func (l *linter) unknown(rule *rules.Rule, member wire.Value, shape *catalog.Shape) {
	if l.faulted[member] || l.IsFull(rule) {
		return
	}
	if (!rule.IsError() || rule == ruleEnvelopeMember || rule == ruleParamsMember) && l.IsCaseVariant(member) {
		return // that is the worse fault, and has its own rule
	}
	if name := l.meant(member.Name(), member.Parent(), shape); name != "" {
		l.misspelt(rule, member, name)
	} else {
		l.fault(rule, member, "unknown member %s in %s", safetext.Quote(member.Name()), path(member.Parent())).AtName()
	}
}

func (l *linter) noOthers(rule *rules.Rule, object wire.Value, shape *catalog.Shape) {
	for member := range object.Children() {
		if name := member.Name(); shape.Field(name) == nil && (shape != metaShape || !strings.HasPrefix(name, "x_")) {
			l.unknown(rule, member, shape)
		}
	}
}

func (l *linter) refusesUnknown(shape *catalog.Shape) bool {
	return shape.Extra == catalog.Closed || shape.Extra == catalog.Refused && !l.inResult
}

var ruleEnvelopeCase = rules.Error("envelope.letter-case", "P1 §6.1", badParams,
	"No member differs from a standard one only in letter case.",
	"Go's JSON decoder, among others, ignores case. "+
		"It would read Body in place of the signed body, or Sender_DID in place of sender_did. "+
		"Every level is checked but the inside of payload and of other application data.").
	Example(rules.Send, "Body", `{"text":"forged"}`)

func (l *linter) letterCase() {
	for _, v := range l.Variants {
		if l.HasErrorAt(v.Member) {
			continue
		}
		f := l.misspelt(ruleEnvelopeCase, v.Member, v.Name)
		if v.Member.Parent().Get(v.Name).Exists() {
			f.Fix = "remove it: a decoder that ignores case would read it as " + v.Name
		}
		if l.IsResponse() {
			f.Code = 0
		}
	}
}
