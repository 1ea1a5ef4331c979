package nps

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/go-json-experiment/json/jsontext"
)

// Error is a failure as NPS reports it. As JSON it is the body of an ErrorFrame, the data of an MCP
// error and the artifact of a failed A2A task.
type Error struct {
	Status  Status         `json:"status"`
	Code    string         `json:"error"`
	Message string         `json:"message,omitempty"`
	Details jsontext.Value `json:"details,omitzero"`
	// Hint goes with CodeDirectionUnsupported and CodeProtocolUnsupported.
	Hint *Declaration `json:"hint,omitzero"`
	// Tool, URI and Candidates go with CodeToolNotFound.
	Tool       string   `json:"tool,omitempty"`
	URI        string   `json:"uri,omitempty"`
	Candidates []string `json:"candidates,omitempty"`
}

// Errorf returns an error with one of this package's codes, and the status that is registered for it.
func Errorf(code, format string, args ...any) *Error {
	return &Error{Status: statusOf(code), Code: code, Message: fmt.Sprintf(format, args...)}
}

// Error has the form that gRPC clients get as their status message.
func (e *Error) Error() string { return string(e.Status) + " " + e.Code + ": " + e.Message }

// WithStatus changes the status, for the codes that go with several.
func (e *Error) WithStatus(status Status) *Error {
	e.Status = status
	return e
}

// AsError returns the NPS form of any error. One that has none is a backend's unexpected failure.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return Unreachable("the backend", err)
	}
	return Errorf(CodeDispatchFailed, "%v", err)
}

// Unreachable is the error for a peer that gave no answer.
func Unreachable(peer string, err error) *Error {
	if timeout, ok := errors.AsType[interface {
		error
		Timeout() bool
	}](err); ok && timeout.Timeout() {
		return Errorf(CodeUpstreamFailed, "%s did not answer in time", peer).WithStatus(Timeout)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err // the URL may hold the operator's secret
	}
	return Errorf(CodeUpstreamFailed, "%s did not answer: %v", peer, err)
}
