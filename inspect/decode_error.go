package inspect

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/lint"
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
	// Inferred means that the error was recognised by a name in Message.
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
	known, inferred := lint.Identify(failure)
	data := failure.Get("data")
	d := DecodedError{
		Code: lint.CodeOf(failure), ANPCode: cmp.Or(known.ANPCode(), data.Get("anp_code").Text()),
		Meaning: known.Meaning, Retryable: known.Retryable(),
		Fix: known.Fix, Spec: known.Spec, Message: lint.MessageOf(failure), Inferred: inferred,
		Details: data.Get("details").Raw(),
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

// LookupError explains an error without a response, by its number or its name. A name without its
// prefix, such as invalid_origin_proof, may fit several.
func LookupError(codeOrName string) (found []DecodedError) {
	add := func(code int, known catalog.Error, inferred bool) {
		if known.Meaning != "" {
			found = append(found, DecodedError{
				Code: code, ANPCode: known.ANPCode(), Meaning: known.Meaning, Retryable: known.Retryable(),
				Fix: known.Fix, Spec: known.Spec, Inferred: inferred,
			})
		}
	}
	if code, err := strconv.Atoi(codeOrName); err == nil {
		known, _ := catalog.ErrorByCode(code)
		add(code, cmp.Or(known, lint.PrivateError(code)), false)
		return found
	}
	name := strings.ReplaceAll(strings.ToLower(codeOrName), " ", "_")
	for _, known := range lint.ErrorsNamed(name) {
		add(known.Code, known, false)
	}
	if known, ok := lint.ErrorInDialect(name); ok && found == nil {
		add(known.Code, known, true)
	}
	return found
}
