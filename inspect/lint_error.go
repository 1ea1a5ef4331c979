package inspect

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

var (
	errorShape = &catalog.Shape{Fields: []catalog.Field{{Name: "code"}, {Name: "message"}, {Name: "data"}}}
	dataShape  = &catalog.Shape{Fields: []catalog.Field{{Name: "anp_code"}, {Name: "retryable"}, {Name: "details"}}}
)

// firstANPCode is where ANP's own codes begin (P1 §10.1).
const firstANPCode = 1000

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
		if meant, _ := identify(failure); meant.Code != 0 {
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
				l.fault(ruleErrorDetails, did, "%s is missing, so the caller cannot find the successor", path(did)).Spec = "P1 1.2 §10.3"
				break
			}
		}
	}
}

func (l responseLinter) otherErrorName(name wire.Value, known catalog.Error) {
	named, _ := catalog.ErrorByName(name.Text())
	// The tables of P3, P4 and P6 only recommend their numbers, and theirs are the names without "anp.".
	rule := ruleErrorNumber
	if strings.HasPrefix(known.Name, "anp.") || strings.HasPrefix(named.Name, "anp.") && known.Code != 0 {
		rule = ruleErrorPair
	}
	if known.Code != 0 {
		f := l.fault(rule, name, "the code %d is %s, not %s", known.Code, known.Name, describeValue(name))
		f.Expected, f.Spec = strconv.Quote(known.Name), known.Spec
	} else if named.Code != 0 {
		l.fault(rule, name, "%s has the code %d", named.Name, named.Code).Spec = named.Spec
	}
}

// traces are what stack traces and validators of common runtimes leave in a text.
var traces = []string{
	"Traceback (most recent call last)", "\ngoroutine ", "[running]:", "\n    at ", "\n\tat ", "errors.pydantic.dev", "SQLSTATE", "site-packages/", "node_modules/",
}

// errorLeaks reports the first string in an error that shows the server's insides, and returns it.
func (l responseLinter) errorLeaks(failure wire.Value) wire.Value {
	for v := range failure.Descendants() {
		if text := v.Text(); slices.ContainsFunc(traces, func(trace string) bool { return strings.Contains(text, trace) }) {
			l.fault(ruleErrorLeak, v, "%s seems to hold a stack trace or other internals", path(v))
			return v
		}
	}
	return wire.Value{}
}
