package nps

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/wire"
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

// ParseError reads what Error wrote, in this bridge or another. It returns nil unless the text
// begins with a registered status.
func ParseError(text string) *Error {
	first, rest, _ := strings.Cut(text, " ")
	status := Status(strings.TrimSuffix(first, ":"))
	if !status.Registered() {
		return nil
	}
	if code, message, _ := strings.Cut(rest, ": "); isCode(code) {
		return &Error{Status: status, Code: code, Message: message}
	}
	return &Error{Status: status, Code: CodeUpstreamFailed, Message: rest}
}

// WithStatus changes the status, for the codes that go with several.
func (e *Error) WithStatus(status Status) *Error {
	e.Status = status
	return e
}

// JSON returns the error as a JSON object. A peer's bytes that are not UTF-8 become U+FFFD.
func (e *Error) JSON() []byte {
	text, _ := json.Marshal(e, jsontext.AllowInvalidUTF8(true)) // Details is always a value that was parsed
	return text
}

// ErrorIn returns the failure that a peer's JSON value reports, or nil if it has no registered status.
func ErrorIn(value wire.Value) *Error {
	status := Status(value.Get("status").Text())
	if !status.Registered() {
		return nil
	}
	return PeerError(status, value)
}

// FailureIn returns the failure that an answer reports, or nil. That is an error frame under any HTTP
// status, also one with a status that old SDKs invented, or else an HTTP status that is not a success.
func FailureIn(body wire.Value, httpStatus int) *Error {
	status := body.Get("status").Text()
	frameType := strings.ToLower(string(body.Get("frame").Raw()))
	switch failure := ErrorIn(body); {
	case failure != nil:
		return failure
	case httpStatus/100 != 2:
		return PeerError(FromHTTP(httpStatus), body)
	case status == "NPS-CLIENT-UNAUTHORIZED":
		return PeerError(Unauthenticated, body)
	case frameType == `"0xfe"`, frameType == "254",
		strings.HasPrefix(status, "NPS-") && !strings.HasPrefix(status, "NPS-OK"):
		return PeerError(Internal, body)
	}
	return nil
}

// PeerError returns a failure with the code, message and details of a peer's error body, if it has them.
func PeerError(status Status, body wire.Value) *Error {
	err := &Error{Status: status, Code: CodeUpstreamFailed, Message: body.Get("message").Text()}
	if code := body.Get("error").Text(); isCode(code) {
		err.Code = code
	}
	if details := body.Get("details"); details.Kind() == wire.Object {
		err.Details = details.Raw()
	}
	return err
}

// isCode tells a code, such as NWP-NODE-UNAVAILABLE, from the prose that other servers call "error".
func isCode(text string) bool {
	return strings.Contains(text, "-") && strings.Trim(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") == ""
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
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		return Errorf(CodeUpstreamFailed, "%s did not answer in time", peer).WithStatus(Timeout)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err // the URL may hold the operator's secret
	}
	return Errorf(CodeUpstreamFailed, "%s did not answer: %v", peer, err)
}
