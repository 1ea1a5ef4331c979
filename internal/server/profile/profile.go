// Package profile is what the local endpoint and its profiles share: the rows of the method table,
// the call that a handler gets, and the ways to refuse it.
package profile

import (
	"context"
	"fmt"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Profile is a group of rows in the method table. The endpoint's capabilities are derived from those.
type Profile struct {
	Name, Security string
	Methods        []Method
}

// Method is one row of the table.
type Method struct {
	Name string
	// ContentTypes are those that it accepts, if it carries a message.
	ContentTypes []string
	// ForService means that meta.target, if present, must be this service.
	ForService bool
	// NeedsCaller is for a method without an origin proof: the hop must be authenticated, as meta.sender_did.
	NeedsCaller bool
	// Once means that Handle calls [Call.Once]. It then also gets calls with an expired proof: they may be retries.
	Once bool
	// Handle gets calls that passed lint and whose proofs hold. An error that is no [Refusal] is
	// logged, and the caller is told to retry.
	Handle func(context.Context, *Call) (result []byte, err error)
}

// The error codes that the endpoint gives itself, or sorts findings by.
const (
	CodeParse               = -32700
	CodeInvalidRequest      = -32600
	CodeNoMethod            = -32601
	CodeInternal            = -32603
	CodeInvalidID           = 1000
	CodeProfile             = 1001
	CodeSecurityProfile     = 1002
	CodeParams              = 1003
	CodeBatch               = 1004
	CodeUnauthorized        = 1005
	CodeForbidden           = 1006
	CodeTargetNotFound      = 1007
	CodeIdempotencyConflict = 1008
	CodeContentType         = 1009
	CodeUnavailable         = 1012
	CodeTargetBinding       = 1014
	CodeSuperseded          = 1019
	CodeUnreachable         = 2000
)

// MessageTypes are the content types of a message that is not encrypted.
var MessageTypes = []string{catalog.TextPlain, catalog.JSON, catalog.Manifest, "application/octet-stream"}

// InvalidProofCode returns the code that a method's profile has for a bad origin proof.
func InvalidProofCode(m *inspect.Summary) int {
	code, _, _ := (&catalog.Draft{Method: m.Method, Profile: m.Profile}).Row().ProofCodes()
	return code
}

// Refusal is an error that the caller may read.
type Refusal struct {
	*inspect.Finding
	Superseded, Successor string // a DID in the request, and the one that replaced it
	Retryable             bool   // even if the code usually is not
	// NeedsCaller means that the call had no [Call.Caller], and might succeed with one. A POST that carries
	// credentials is then authenticated and handled again. One without gets a challenge, if the code is 1005.
	NeedsCaller bool
}

func (r *Refusal) Error() string { return r.Message }

// Refuse makes a refusal for something that only the endpoint can know.
func Refuse(code int, rule, pointer, spec, fix, format string, args ...any) *Refusal {
	known, _ := catalog.ErrorByCode(code)
	return &Refusal{Finding: &inspect.Finding{
		Rule: "endpoint." + rule, Severity: inspect.Error, Pointer: pointer, Message: fmt.Sprintf(format, args...),
		Fix: fix, Spec: spec, Code: code, ANPCode: known.ANPCode(),
	}}
}
