package catalog

import "slices"

// Retry says what sending a refused request again can achieve. It is anpctl's advice, for when the
// response has no error.data.retryable: no profile says which codes are retryable.
type Retry uint8

// Only RetryLater means that the same request may succeed.
const (
	RetryNever    Retry = iota
	RetryLater          // after a wait
	RetryAfterFix       // after the step that Fix names
)

// Error is one error code.
type Error struct {
	Code int
	// Name is the anp_code. JSON-RPC's own five have none on the wire, and are named "jsonrpc.*" here.
	Name               string
	Meaning, Fix, Spec string
	Retry              Retry
}

// Retryable reports whether the same request, unchanged, may succeed later.
func (e Error) Retryable() bool { return e.Retry == RetryLater }

// ANPCode returns what belongs in error.data.anp_code, which is "" for JSON-RPC's own codes.
func (e Error) ANPCode() string {
	if e.Code < 0 {
		return ""
	}
	return e.Name
}

// Errors returns JSON-RPC's five codes and then ANP's, in order.
func Errors() []Error { return slices.Clone(errorTable) }

// ErrorByCode looks an error up by its number.
func ErrorByCode(code int) (Error, bool) {
	return findError(func(e Error) bool { return e.Code == code })
}

// ErrorByName looks an error up by its anp_code.
func ErrorByName(name string) (Error, bool) {
	return findError(func(e Error) bool { return e.Name == name })
}

func findError(matches func(Error) bool) (Error, bool) {
	if i := slices.IndexFunc(errorTable, matches); i >= 0 {
		return errorTable[i], true
	}
	return Error{}, false
}
