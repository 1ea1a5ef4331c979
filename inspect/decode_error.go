package inspect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// DecodedError is what an error response means. Strings from the response are not escaped.
type DecodedError struct {
	// Code is the code as sent.
	Code int `json:"code"`
	// ANPCode is the error's standard name or, if it has none, the response's own anp_code.
	ANPCode string `json:"anp_code"`
	Meaning string `json:"meaning"`
	// Retryable is the response's own word on it, or else whether the same request may succeed later.
	Retryable bool   `json:"retryable"`
	Fix       string `json:"fix"`
	Spec      string `json:"spec,omitempty"`
	// Message is the server's own text.
	Message string `json:"message,omitempty"`
	// StandardCode is the code that a conforming server would have sent, where that is another.
	StandardCode int `json:"standard_code,omitzero"`
	// Inferred means that the error was recognised from Message, or from a server's private code.
	Inferred bool `json:"inferred,omitzero"`
	// RetryStated means that Retryable is from the response.
	RetryStated bool `json:"-"`
	// Details is the JSON text of error.data.details, if any.
	Details []byte `json:"-"`
}

// DecodeError explains an error response, or the error object of one. It also reads servers that
// put the name in message, under a code of their own. For anything else it returns false.
// [Lint] tells where the response itself breaks P1 §10.
func DecodeError(response []byte) (DecodedError, bool) {
	root, err := wire.ParseObject(response)
	failure := root.Get("error")
	if !failure.Exists() && root.Get("code").Kind() == wire.Number && root.Get("message").Exists() {
		failure = root
	}
	if err != nil || failure.Kind() != wire.Object && failure.Kind() != wire.String {
		return DecodedError{}, false
	}
	known, inferred := identify(failure)
	data := failure.Get("data")
	d := DecodedError{
		Code: codeOf(failure), ANPCode: cmp.Or(known.ANPCode(), data.Get("anp_code").Text()), Meaning: known.Meaning, Retryable: known.Retryable(),
		Fix: known.Fix, Spec: known.Spec, Message: messageOf(failure), Inferred: inferred, Details: data.Get("details").Raw(),
	}
	if known.Code != d.Code {
		d.StandardCode = known.Code
	}
	if retryable := data.Get("retryable"); retryable.Kind() == wire.Bool {
		d.Retryable, d.RetryStated = retryable.True(), true
	}
	if d.Meaning == "" {
		d.Meaning, d.Fix = "No ANP profile defines this error.", "Read the server's message, and its documentation."
	}
	return d, true
}

// ErrorByCode explains a code without a response: ANP's, JSON-RPC's five, or a private one in wide use.
func ErrorByCode(code int) (DecodedError, bool) {
	known, ok := catalog.ErrorByCode(code)
	if !ok {
		known = privateError(code)
	}
	d := DecodedError{Code: code, ANPCode: known.ANPCode(), Meaning: known.Meaning, Retryable: known.Retryable(), Fix: known.Fix, Spec: known.Spec, Inferred: !ok}
	if known.Code != code {
		d.StandardCode = known.Code
	}
	return d, known.Meaning != ""
}

// codeOf also reads a code that was sent as a string.
func codeOf(failure wire.Value) int {
	code := failure.Get("code")
	if code.Kind() == wire.String {
		code, _ = wire.Parse([]byte(code.Text()))
	}
	number, _ := code.Int()
	return int(number)
}

func messageOf(failure wire.Value) string {
	return cmp.Or(failure.Get("message").Text(), failure.Text())
}

// identify finds the standard error that an error object stands for: by its anp_code, by one of
// ANP's codes, by a name in its message, and last by JSON-RPC's or a private code.
func identify(failure wire.Value) (known catalog.Error, inferred bool) {
	code, name := codeOf(failure), failure.Get("data").Get("anp_code").Text()
	if known, ok := catalog.ErrorByName(name); ok {
		return known, false
	}
	byCode, hasCode := catalog.ErrorByCode(code)
	if hasCode && code >= firstANPCode {
		return byCode, false
	}
	if known, ok := errorNamedIn(messageOf(failure)); ok && known.Code != code {
		return known, true
	}
	if hasCode {
		return byCode, false
	}
	known = privateError(code)
	return known, known.Code != 0
}

// errorNamedIn reads a message that begins with an error's name, whole or in a server's own dialect.
func errorNamedIn(message string) (catalog.Error, bool) {
	name := strings.ToLower(message[:span([]byte(message), func(c byte) bool { return isWordByte(c) || c == '.' })])
	name = strings.TrimSuffix(name, ".")
	if known, ok := catalog.ErrorByName(name); ok {
		return known, true
	}
	if !strings.Contains(name, "_") {
		return catalog.Error{}, false // a word of a sentence
	}
	for _, known := range catalog.Errors() {
		if strings.HasSuffix(known.Name, "."+name) || strings.ReplaceAll(known.Name, ".", "_") == name {
			return known, true
		}
	}
	for _, dialect := range dialects {
		if slices.ContainsFunc(dialect.words, func(word string) bool { return strings.Contains(name, word) }) {
			return catalog.ErrorByCode(dialect.code)
		}
	}
	return catalog.Error{}, false
}

// dialects maps words in the names that deployed servers use to standard codes. The first match counts.
var dialects = []struct {
	code  int
	words []string
}{
	{1002, []string{"security_profile_mismatch"}},
	{1001, []string{"profile_mismatch"}},
	{1014, []string{"target_kind"}},
	{1007, []string{"recipient_not_found", "group_not_found"}},
	{1008, []string{"message_id_conflict", "operation_id_conflict"}},
	{2005, []string{"origin_proof", "signature_expired"}},
	{1005, []string{"bearer_token", "http_signature"}},
}

// privateError explains a code of the range that JSON-RPC leaves to servers.
func privateError(code int) (known catalog.Error) {
	// As AWiki Open Server uses them.
	if standard, ok := map[int]int{-32001: 1005, -32004: 1007, -32009: 1008}[code]; ok {
		known, _ = catalog.ErrorByCode(standard)
	} else if -32099 <= code && code <= -32000 {
		known.Meaning, known.Spec = "An error of the server's own, in the range that JSON-RPC leaves to servers.", "JSON-RPC 2.0 §5.1"
		known.Fix = "Read the server's message, and run `anpctl lint` on the request."
	}
	return known
}
