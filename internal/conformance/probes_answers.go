package conformance

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/wire"
)

// answerProbes send nothing. They check the answers to all other probes against the lint rules.
func answerProbes() []probe {
	response := func(x *exchange) bool { return x.isResponse() }
	// A gateway that rejects a caller has not read the request.
	identified := func(x *exchange) bool {
		return x.isResponse() && x.parsedRequest().ID.Text() != "" && !x.authRejected() && !x.busy()
	}
	anpError := func(x *exchange) bool { return x.refused() && x.code() >= invalidID }
	result, refusal := (*exchange).accepted, (*exchange).refused
	numbered := func(x *exchange) bool { return x.refused() && x.Error.Get("code").Kind() == wire.Number }
	const trace = "Traceback (most recent call last):\n  File \"/srv/app.py\", line 3"
	return forEach(probe.evenWithoutRPC, []probe{
		must("response.jsonrpc", "P1 §4.1", `Every response has jsonrpc "2.0"`,
			lintsClean(response, setText("/jsonrpc", "1.0"), "envelope.jsonrpc")),
		must("response.id", "P1 §5.6", "Every response has its request's id",
			lintsClean(identified, setText("/id", newID()), "response.id", "response.null-id")),
		must("response.one-of", "P1 §5.6", "Every response has a result or an error, not both",
			lintsClean(response, addResultAndError, "response.one-of", "envelope.kind")),
		must("result.decimal", "P1 §7.3", "Counters, sequence numbers and sizes are decimal strings",
			lintsClean(result, unquoteNumbers, "field.decimal", "result.counter")),
		must("result.base64url", "P1 §7.2", "Binary values are unpadded base64url",
			lintsClean(holdsBinary, padBinaryValues, "field.base64url")),
		should("result.nested-json", "P1 §7.1", "No result holds JSON inside a string", hasNoNestedJSON),
		must("error.object", "P1 §10.1", "Every error has an integer code and a message",
			lintsClean(refusal, drop("/error/message"), "error.object")),
		should("error.code", "P1 §10.1", "Every error has one of JSON-RPC's codes or of ANP's",
			lintsClean(numbered, set("/error/code", "-32004"), "error.code")),
		must("error.anp-code", "P1 §10.2, §10.3", "Every ANP error has the anp_code that belongs to its code",
			lintsClean(anpError, set("/error/data", "{}"), "error.anp-code", "error.pair")),
		should("error.retryable", "P1 §10.4", "Every ANP error says whether to retry",
			lintsClean(anpError, drop("/error/data/retryable"), "error.retryable")),
		must("error.leak", "P1 §10.4", "No error exposes the server's internals",
			lintsClean(holdsErrorObject, setText("/error/message", trace), "error.leak")),
	})
}

var (
	unquoteNumbers  = replacing(`(:\s*)"(\d+)"`, "$1$2")
	padBinaryValues = replacing(`_b64u"\s*:\s*"`, "${0}+=")
)

func addResultAndError(answer []byte) []byte {
	return apply(answer, set("/result", "{}"), set("/error", `{"code":-32603,"message":"internal"}`))
}

// findings lints an answer as the response to its request. A message that could quote a part of a
// token, which masking would miss, is replaced by its rule's summary.
func (s *session) findings(x *exchange) []inspect.Finding {
	if x.findings == nil {
		request := inspect.Lint(x.request, inspect.LintOptions{}).Summary
		x.findings = append([]inspect.Finding{},
			inspect.Lint(x.answer, inspect.LintOptions{Answering: request}).Findings...)
		for i, f := range x.findings {
			if quoted := string(x.answer[f.Start:f.End]); mask(quoted) != quoted {
				rule, _ := inspect.RuleByID(f.Rule)
				x.findings[i].Message = f.Pointer + " breaks the rule: " + rule.Summary
			}
		}
	}
	return x.findings
}

// lintsClean makes a probe of some lint rules, over the answers to which they apply. corrupt breaks
// the rules in an answer. Unless that is detected in a copy of some answer, none held anything to check.
func lintsClean(applies func(*exchange) bool, corrupt edit, rules ...string) func(*session) verdict {
	return func(s *session) verdict {
		return s.everyAnswer(applies, corrupt, func(x *exchange) (fault, expected string) {
			for _, f := range s.findings(x) {
				if slices.Contains(rules, f.Rule) {
					rule, _ := inspect.RuleByID(f.Rule)
					return f.Message, rule.Summary
				}
			}
			return "", ""
		})
	}
}

// answerCheck returns what is wrong with an answer and what was expected, or nothing.
type answerCheck func(*exchange) (fault, expected string)

// everyAnswer shows the first answer that has a fault, and counts the rest. A pass shows the first
// answer that could have had one.
func (s *session) everyAnswer(applies func(*exchange) bool, corrupt edit, check answerCheck) (v verdict) {
	answers := slices.DeleteFunc(slices.Clone(s.log), func(x *exchange) bool { return !applies(x) })
	faulty := 0
	for _, x := range answers {
		if fault, expected := check(x); fault != "" {
			if faulty++; faulty == 1 {
				v = fail(fault, expected, x)
			}
		}
	}
	if faulty > 1 {
		v.reason += fmt.Sprintf(" (in %d of %d answers)", faulty, len(answers))
	}
	if faulty > 0 {
		return v
	}
	for _, x := range answers {
		if fault, _ := check(newExchange(x.request, corrupt(x.answer))); fault != "" {
			return pass(x)
		}
	}
	return skip("%s", cmp.Or(s.skipReason, "no answer held anything to check"))
}

func holdsErrorObject(x *exchange) bool { return x.refused() && x.Error.Kind() == wire.Object }

func holdsBinary(x *exchange) bool {
	for v := range x.Result.Descendants() {
		if strings.HasSuffix(v.Name(), "_b64u") {
			return true
		}
	}
	return false
}

var nestJSON = replacing(`(:\s*)"(?:[^"\\]|\\.)*"`, `$1"{\"a\":1}"`)

func hasNoNestedJSON(s *session) verdict {
	return s.everyAnswer((*exchange).accepted, nestJSON, func(x *exchange) (fault, expected string) {
		for v := range x.Result.Descendants() {
			if text := v.Text(); strings.HasPrefix(text, "{") {
				if inner, _ := wire.ParseObject([]byte(text)); inner.Len() > 0 {
					return shortOrOmitted(v.Pointer()) + " is a JSON object written as a string", "the object itself"
				}
			}
		}
		return "", ""
	})
}
