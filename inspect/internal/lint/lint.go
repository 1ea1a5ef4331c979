// Package lint has the shape rules, which need no key or network.
package lint

import (
	"cmp"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

var describe, path = check.Describe, check.Path

// linter checks single values and members, and keeps one fault from giving two findings. The checks
// themselves belong to [callLinter], [responseLinter] and [walker].
type linter struct {
	*form.Message

	// The parts of a call. Where one is misspelt, that member stands in for it.
	params, meta, body wire.Value
	// row is the method that the message must match. Unlike Pass.Known, it is also found when
	// meta.profile is broken, so that the other faults show in the same run.
	row     *catalog.Method
	version catalog.Version

	place    place
	inResult bool
	// faulted has the values that have an error. No second finding is drawn from one of them.
	faulted map[wire.Value]bool
}

// place is the profile's object that is being checked.
type place struct {
	spec string
	code int
}

// Options are those of inspect.LintOptions.
type Options struct {
	Unsigned   bool
	Answering  report.Summary
	PairedByID bool
}

// Check applies the shape rules to a message that could be parsed.
func Check(m *form.Message, o Options) {
	l := walker{&linter{Message: m}}
	m.FindCaseVariants(o.Answering.Method)
	switch m.Summary.Kind {
	case report.Request, report.Notification:
		callLinter{l, o.Unsigned}.call()
	case report.Result, report.ErrorResponse:
		responseLinter{l, &o.Answering, o.PairedByID}.response()
	default:
		l.bareObject()
	}
	l.place = place{}
	l.letterCase()
	m.CheckIntegers(m.Root)
}

// Receipt reports whether a receipt agrees with the result or push that carries it.
func Receipt(m *form.Message, receipt wire.Value) bool {
	l := walker{&linter{Message: m, meta: m.Meta, body: m.Body,
		row: cmp.Or(m.Known, catalog.Default(m.Summary.Method))}}
	l.receiptInPlace(receipt)
	return len(l.faulted) == 0
}

func (l *linter) fault(rule *rules.Rule, at wire.Value, format string, args ...any) *check.Finding {
	if rule.IsError() {
		l.blame(at)
	}
	f := l.Report(rule, at, format, args...)
	if l.place.spec != "" {
		if rule.Spec == anyProfile {
			f.Spec = l.place.spec
		}
		if rule.Code == badParams {
			f.Code = l.place.code
		}
	}
	return f
}

func (l *linter) blame(v wire.Value) {
	if l.faulted == nil {
		l.faulted = map[wire.Value]bool{}
	}
	l.faulted[v] = true
}

// hasTooMany reports that a long list need not be read to its end. The report shows far fewer
// errors than have been found already, and says so.
func (l *linter) hasTooMany() bool { return len(l.faulted) > 40*check.MaxPerRule }

// valid reports whether v is a string in which no error has been found.
func (l *linter) valid(v wire.Value) bool { return v.Kind() == wire.String && !l.faulted[v] }

func (l *linter) differ(a, b wire.Value) bool {
	return l.valid(a) && l.valid(b) && string(a.Raw()) != string(b.Raw()) && !a.Is(b.Text())
}

func (l *linter) agree(rule *rules.Rule, v, other wire.Value) *check.Finding {
	if !l.differ(v, other) {
		return new(check.Finding)
	}
	f := l.fault(rule, v, "%s differs from %s", path(v), path(other))
	if f.Expected = describe(other); rule.IsError() {
		l.blame(other) // it may be the wrong one of the two
	}
	return f
}

func listed(values []string) string {
	if last := len(values) - 1; last > 0 {
		return strings.Join(values[:last], ", ") + " or " + values[last]
	}
	return strings.Join(values, "")
}

var ruleNoMessage = rules.Note("envelope.other", "anpctl",
	"Shape rules apply only to messages and to the objects that ANP defines.",
	"A DID document, or a signed object of your own, is not wrong for being no message. "+
		"`anpctl verify` checks its proof.").
	Example(rules.Any, "", `{"id":"did:web:example.com","verificationMethod":[]}`)

func (l walker) bareObject() {
	root := l.Root
	has := func(name string) bool { return root.Get(name).Exists() }
	if has("jsonrpc") {
		l.neitherCallNorResponse()
		return
	}
	if l.Summary.Kind == report.Document || strings.HasPrefix(l.ID.Text(), "did:") {
		l.fault(ruleNoMessage, root, "this is a DID document, to which no shape rule applies").
			Fix = "check it with `anpctl verify`"
		return
	}
	if l.described() {
		return
	}
	kind := form.KindOf(root)
	shape := kind.Shape
	switch {
	case has("key_package_id"), has("mls_key_package_b64u"):
		shape = catalog.KeyPackage
	case kind != form.OtherObject:
	case has("attachments"):
		shape = catalog.AttachmentMessage
	case has("application_content_type"):
		l.plaintext(root)
		return
	case has("proof"):
		l.fault(ruleNoMessage, root, "no profile defines this object, so only the form of its proof is checked")
		l.LintObjectProof(root)
		return
	default:
		l.neitherCallNorResponse()
		return
	}
	l.place = place{shape.Spec, badParams}
	l.walk(root, shape)
}

func (l *linter) neitherCallNorResponse() {
	for _, name := range []string{"method", "result", "error"} {
		if member, _ := l.standIn(l.Root, anyEnvelope, name); member.Exists() {
			l.misspelt(ruleMessageKind, member, name)
			return
		}
	}
	f := l.fault(ruleMessageKind, l.Root.Get("method"), "the message has no method, result or error")
	if l.Root.Get("meta").Exists() && l.Root.Get("body").Exists() {
		f.Fix = `these look like a request's params: wrap them as {"jsonrpc":"2.0","id":…,"method":…,"params":…}`
	}
}

const (
	// anyProfile is a rule's section where each finding has that of the object that it is in.
	anyProfile = "P3–P9"
	// badParams gives way to the code of that object, if its profile has one.
	badParams = 1003
)

func (l *linter) sender() wire.Value { return l.meta.Get("sender_did") }
