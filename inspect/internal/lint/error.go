package lint

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

var (
	errorShape = &catalog.Shape{Fields: []catalog.Field{{Name: "code"}, {Name: "message"}, {Name: "data"}}}
	dataShape  = &catalog.Shape{Fields: []catalog.Field{{Name: "anp_code"}, {Name: "retryable"}, {Name: "details"}}}
)

const firstANPCode = 1000

var ruleErrorObject = rules.Error("error.object", "P1 §10.1", 0,
	"An error is an object with an integer code and a string message.",
	"That is JSON-RPC's own form. data.retryable, if it is there, is a boolean.").
	Example(rules.Refused, "/error/code", `"1007"`)

var ruleErrorCode = rules.Warning("error.code", "P1 §10.1",
	"An error has one of JSON-RPC's five codes, or one of ANP's from 1000 on.",
	"A caller cannot act on a private code without knowing the server.").
	Fix("use the standard code, with its anp_code; `anpctl explain` lists them").
	Example(rules.Refused, "/error/code", `-32004`)

var ruleErrorMessage = rules.Warning("error.message", "P1 §10.4",
	"An error's message is short and readable.",
	"anpctl takes that to mean from 1 to 300 characters.").
	Fix("say it in one sentence, and put the rest in data.details").
	Example(rules.Refused, "/error/message", `""`)

var ruleErrorName = rules.Error("error.anp-code", "P1 §10.2, §10.4", 0,
	"An error with a code from 1000 on has data.anp_code.",
	"Programs go by the name. message is for people.").
	Example(rules.Refused, "/error/data/anp_code", "")

var ruleErrorDetails = rules.Warning("error.details", "P1 §10.2",
	"data.details is an object, and for 1019 it names both DIDs.",
	"With requested_did and current_did a caller can look for a superseded DID's successor.").
	Example(rules.Refused, "/error/data/details", `"did:example:bob"`, `{"did":"did:example:bob"}`)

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
	Fix("add data.retryable, true or false").
	Example(rules.Refused, "/error/data/retryable", "")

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
				l.fault(ruleErrorDetails, did, "%s is missing, so the caller cannot find the successor", path(did)).
					Spec = "P1 1.2 §10.3"
				break
			}
		}
	}
}

var ruleErrorNumber = rules.Warning("error.number", "P3 §11, P4 §12, P6 §17",
	"An anp_code has the number that its profile recommends.",
	"The tables of P3, P4 and P6 are recommendations, but callers rely on them.").
	Example(rules.NotMember, "/error/code", `3004`)

var ruleErrorPair = rules.Error("error.pair", "P1 §10.3", 0,
	"A code and its anp_code belong together.",
	"P1, P5 and P7 fix their numbers. Callers that read one would disagree with callers that read the other.").
	Example(rules.Refused, "/error/data/anp_code", `"anp.not_found"`)

func (l responseLinter) otherErrorName(name wire.Value, known catalog.Error) {
	named, _ := catalog.ErrorByName(name.Text())
	// The tables of P3, P4 and P6 only recommend their numbers, and theirs are the names without "anp.".
	rule := ruleErrorNumber
	if strings.HasPrefix(known.Name, "anp.") || strings.HasPrefix(named.Name, "anp.") && known.Code != 0 {
		rule = ruleErrorPair
	}
	if known.Code != 0 {
		f := l.fault(rule, name, "the code %d is %s, not %s", known.Code, known.Name, describe(name))
		f.Expected, f.Spec = strconv.Quote(known.Name), known.Spec
	} else if named.Code != 0 {
		l.fault(rule, name, "%s has the code %d", named.Name, named.Code).Spec = named.Spec
	}
}

// traces are what stack traces and validators of common runtimes leave in a text.
var traces = []string{
	"Traceback (most recent call last)", "\ngoroutine ", "[running]:", "\n    at ", "\n\tat ", "errors.pydantic.dev",
	"SQLSTATE", "site-packages/", "node_modules/",
}

var ruleErrorLeak = rules.Warning("error.leak", "P1 §10.4",
	"An error shows nothing of the server's internals.",
	"P1 forbids leaking internal state. "+
		"anpctl can only recognise the traces of common runtimes, so this is a warning.").
	Fix("log it on the server, and answer with a code").
	Example(rules.Refused, "/error/message", `"Traceback (most recent call last): KeyError"`)

// errorLeaks reports the first string in an error that shows the server's internals, and returns it.
func (l responseLinter) errorLeaks(failure wire.Value) wire.Value {
	for v := range failure.Descendants() {
		if text := v.Text(); slices.ContainsFunc(traces,
			func(trace string) bool { return strings.Contains(text, trace) }) {
			l.fault(ruleErrorLeak, v, "%s seems to contain a stack trace or other internals", path(v))
			return v
		}
	}
	return wire.Value{}
}

// CodeOf also reads a code that was sent as "1011" or 1011.0.
func CodeOf(failure wire.Value) int {
	code, err := strconv.Atoi(strings.TrimSuffix(strings.Trim(string(failure.Get("code").Raw()), `"`), ".0"))
	if err != nil {
		return 0
	}
	return code
}

// MessageOf also reads a bare string.
func MessageOf(failure wire.Value) string {
	return cmp.Or(failure.Get("message").Text(), failure.Text())
}

// Identify finds the standard error that an error object stands for: by its anp_code, by one of
// ANP's codes, by a name in its message, and last by JSON-RPC's or a private code.
func Identify(failure wire.Value) (known catalog.Error, inferred bool) {
	code, name := CodeOf(failure), failure.Get("data").Get("anp_code").Text()
	if known, ok := catalog.ErrorByName(name); ok {
		return known, false
	}
	byCode, hasCode := catalog.ErrorByCode(code)
	if hasCode && code >= firstANPCode {
		return byCode, false
	}
	if known, ok := errorNamedIn(MessageOf(failure)); ok && known.Code != code {
		return known, true
	}
	return cmp.Or(byCode, PrivateError(code)), false
}

// errorNamedIn reads a message that begins with an error's name, whole or in a server's own dialect.
func errorNamedIn(message string) (catalog.Error, bool) {
	name := strings.ToLower(message[:span([]byte(message), func(c byte) bool { return isWordByte(c) || c == '.' })])
	if name != strings.ToLower(message) && !strings.ContainsAny(strings.TrimSuffix(name, "."), "._") {
		return catalog.Error{}, false // the first word of a sentence
	}
	if named := ErrorsNamed(strings.TrimSuffix(name, ".")); named != nil {
		return named[0], true
	}
	return ErrorInDialect(name)
}

// ErrorsNamed returns the error that has a name, or else those whose name ends in it.
func ErrorsNamed(name string) (found []catalog.Error) {
	if known, ok := catalog.ErrorByName(name); ok {
		return []catalog.Error{known}
	}
	for _, known := range catalog.Errors() {
		if strings.HasSuffix(known.Name, "."+name) || strings.ReplaceAll(known.Name, ".", "_") == name {
			found = append(found, known)
		}
	}
	return found
}

// ErrorInDialect reads a server's own name.
func ErrorInDialect(name string) (catalog.Error, bool) {
	for _, dialect := range dialects {
		if slices.Contains(dialect.names, name) {
			return catalog.ErrorByCode(dialect.code)
		}
	}
	return catalog.Error{}, false
}

// dialects lists the names that AWiki Open Server has for standard errors. Its proof errors do not
// say whether the message was direct or for a group.
var dialects = []struct {
	code  int
	names []string
}{
	{1001, []string{"anp_meta_profile_mismatch"}},
	{1002, []string{"anp_meta_security_profile_mismatch"}},
	{1005, []string{"missing_bearer_token", "invalid_bearer_token", "missing_peer_http_signature",
		"missing_source_service_did"}},
	{1007, []string{"recipient_not_found"}},
	{1008, []string{"message_id_conflict", "group.operation_id_conflict"}},
	{1014, []string{"anp_meta_target_kind_mismatch"}},
	{2005, []string{"missing_origin_proof", "invalid_origin_proof_signature", "origin_proof_content_digest_mismatch",
		"signature_expired"}},
}

// PrivateError explains a code of the range that JSON-RPC leaves to servers. None stands for just
// one standard error.
func PrivateError(code int) catalog.Error {
	if code < -32099 || code > -32000 {
		return catalog.Error{}
	}
	meaning := "An error of the server's own, in the range that JSON-RPC leaves to servers."
	if use := map[int]string{-32001: "unauthorized", -32004: "not found", -32009: "conflict",
		-32010: "not supported"}[code]; use != "" {
		meaning += ` AWiki Open Server uses this code for "` + use + `".`
	}
	return catalog.Error{Meaning: meaning,
		Fix:  "Go by the server's message, and run `anpctl lint` and `anpctl verify` on the request.",
		Spec: "JSON-RPC 2.0 §5.1"}
}
