package lint

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/internal/sample"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

var (
	errorShape = &catalog.Shape{Fields: []catalog.Field{{Name: "code"}, {Name: "message"}, {Name: "data"}}}
	dataShape  = &catalog.Shape{Fields: []catalog.Field{{Name: "anp_code"}, {Name: "retryable"}, {Name: "details"}}}
)

// firstANPCode is where ANP's own codes begin (P1 §10.1).
const firstANPCode = 1000

var ruleErrorObject = rules.Error("error.object", "P1 §10.1", 0,
	"An error is an object with an integer code and a string message.",
	"That is JSON-RPC's own form. data.retryable, if it is there, is a boolean.").
	WithExample(sample.Refused, "/error/code", `"1007"`)

var ruleErrorCode = rules.Warning("error.code", "P1 §10.1",
	"An error has one of JSON-RPC's five codes, or one of ANP's from 1000 on.",
	"A caller cannot act on a private code without knowing the server.").
	WithFix("use the standard code, with its anp_code; `anpctl explain` lists them").
	WithExample(sample.Refused, "/error/code", `-32004`)

var ruleErrorMessage = rules.Warning("error.message", "P1 §10.4",
	"An error's message is short and readable.",
	"anpctl takes that to mean from 1 to 300 characters.").
	WithFix("say it in one sentence, and put the rest in data.details").
	WithExample(sample.Refused, "/error/message", `""`)

var ruleErrorName = rules.Error("error.anp-code", "P1 §10.2, §10.4", 0,
	"An error with a code from 1000 on has data.anp_code.",
	"Programs go by the name. message is for people.").
	WithExample(sample.Refused, "/error/data/anp_code", "")

var ruleErrorDetails = rules.Warning("error.details", "P1 §10.2",
	"data.details is an object, and for 1019 it names both DIDs.",
	"With requested_did and current_did a caller can look for a superseded DID's successor.").
	WithExample(sample.Refused, "/error/data/details", `"did:example:bob"`, `{"did":"did:example:bob"}`)

func (l responseLinter) errorObject(failure wire.Value) {
	if !l.fits(ruleErrorObject, failure, anObject) {
		return
	}
	codeAt := l.required(ruleErrorObject, failure, errorShape, "code")
	hasCode := l.fits(ruleErrorObject, codeAt, aNumber)
	code, _ := codeAt.Int()
	known, isKnown := catalog.ErrorByCode(int(code))
	if hasCode && !isKnown && code < firstANPCode {
		f := l.fault(ruleErrorCode, codeAt, "the code %d is neither one of JSON-RPC's five nor ANP's", code)
		if meant, _ := Identify(failure); meant.Code != 0 {
			f.Expected = strconv.Itoa(meant.Code)
		}
	}
	message := l.required(ruleErrorObject, failure, errorShape, "message")
	leaks := l.errorLeaks(failure)
	const longest = 300
	if text := content(message); l.fits(ruleErrorObject, message, aString) && leaks != message {
		if len(text) == 0 {
			l.fault(ruleErrorMessage, message, "error.message is empty")
		} else if length := utf8.RuneCount(text); length > longest {
			l.fault(ruleErrorMessage, message, "error.message has %d characters", length)
		}
	}

	data := failure.Get("data")
	if code >= firstANPCode {
		l.anpErrorData(data, known)
	} else {
		l.fits(ruleErrorName, data.Get("anp_code"), anID)
	}
	l.fits(ruleErrorObject, data.Get("retryable"), aBoolean)
	l.fits(ruleErrorDetails, data.Get("details"), anObject)
}

var ruleErrorRetryable = rules.Warning("error.retryable", "P1 §10.4",
	"An ANP error says whether to retry.",
	"No profile says which codes are retryable, so data.retryable is the caller's only guide.").
	WithFix("add data.retryable, true or false").
	WithExample(sample.Refused, "/error/data/retryable", "")

// anpErrorData judges error.data under one of ANP's codes, whose row in the table is known or zero.
func (l responseLinter) anpErrorData(data wire.Value, known catalog.Error) {
	name, f := l.need(ruleErrorName, data, dataShape, "anp_code")
	if f != nil && !name.Exists() && known.Name != "" {
		f.Expected = strconv.Quote(known.Name)
	}
	if data.Kind() != wire.Object {
		return
	}
	if l.fits(ruleErrorName, name, anID) && !name.Is(known.Name) {
		l.otherErrorName(name, known)
	}
	l.required(ruleErrorRetryable, data, dataShape, "retryable")
	if details := data.Get("details"); known.Code == 1019 && (!details.Exists() || details.Kind() == wire.Object) {
		for _, name := range []string{"requested_did", "current_did"} {
			if did := details.Get(name); !did.Exists() {
				l.fault(ruleErrorDetails, did, "%s is missing, so the caller cannot find the successor", check.Path(did)).Spec = "P1 1.2 §10.3"
				break
			}
		}
	}
}

var ruleErrorNumber = rules.Warning("error.number", "P3 §11, P4 §12, P6 §17",
	"An anp_code has the number that its profile recommends.",
	"The tables of P3, P4 and P6 are recommendations, but callers rely on them.").
	WithExample(sample.NotMember, "/error/code", `3004`)

var ruleErrorPair = rules.Error("error.pair", "P1 §10.3", 0,
	"A code and its anp_code belong together.",
	"P1, P5 and P7 fix their numbers. Callers that read one would disagree with callers that read the other.").
	WithExample(sample.Refused, "/error/data/anp_code", `"anp.not_found"`)

func (l responseLinter) otherErrorName(name wire.Value, known catalog.Error) {
	named, _ := catalog.ErrorByName(name.Text())
	// The tables of P3, P4 and P6 only recommend their numbers, and theirs are the names without "anp.".
	rule := ruleErrorNumber
	if strings.HasPrefix(known.Name, "anp.") || strings.HasPrefix(named.Name, "anp.") && known.Code != 0 {
		rule = ruleErrorPair
	}
	if known.Code != 0 {
		f := l.fault(rule, name, "the code %d is %s, not %s", known.Code, known.Name, check.Describe(name))
		f.Expected, f.Spec = strconv.Quote(known.Name), known.Spec
	} else if named.Code != 0 {
		l.fault(rule, name, "%s has the code %d", named.Name, named.Code).Spec = named.Spec
	}
}

// traces are what stack traces and validators of common runtimes leave in a text.
var traces = []string{
	"Traceback (most recent call last)", "\ngoroutine ", "[running]:", "\n    at ", "\n\tat ", "errors.pydantic.dev", "SQLSTATE", "site-packages/", "node_modules/",
}

var ruleErrorLeak = rules.Warning("error.leak", "P1 §10.4",
	"An error shows nothing of the server's insides.",
	"P1 forbids leaking internal state. "+
		"anpctl can only recognise the traces of common runtimes, so this is a warning.").
	WithFix("log it on the server, and answer with a code").
	WithExample(sample.Refused, "/error/message", `"Traceback (most recent call last): KeyError"`)

// errorLeaks reports the first string in an error that shows the server's insides, and returns it.
func (l responseLinter) errorLeaks(failure wire.Value) wire.Value {
	for v := range failure.Descendants() {
		if text := v.Text(); slices.ContainsFunc(traces, func(trace string) bool { return strings.Contains(text, trace) }) {
			l.fault(ruleErrorLeak, v, "%s seems to hold a stack trace or other internals", check.Path(v))
			return v
		}
	}
	return wire.Value{}
}
