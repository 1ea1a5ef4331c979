package conformance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// maxAnswer bounds a run's memory, since every answer is kept. No probe calls for a long one.
const maxAnswer = 1 << 20

// The codes that probes ask for by name (P1 §10).
const (
	parseError          = -32700
	invalidRequest      = -32600
	methodNotFound      = -32601
	invalidParams       = -32602
	invalidID           = 1000
	unsupportedProfile  = 1001
	unsupportedSecurity = 1002
	invalidShape        = 1003
	batchNotSupported   = 1004
	unauthorized        = 1005
	forbidden           = 1006
	targetNotFound      = 1007
	idempotencyConflict = 1008
	unsupportedContent  = 1009
	deliveryRejected    = 1010
	rateLimited         = 1011
	unavailable         = 1012
	invalidSecurity     = 1013
	invalidTarget       = 1014

	// From P3 and P4.
	recipientUnreachable = 2000
	recipientPolicy      = 2001
	notMember            = 3000
	groupPolicy          = 3003
	groupUnavailable     = 3007
)

// exchange is a request and its outcome.
type exchange struct {
	request, answer []byte
	wire.Envelope   // of the answer, if that is a JSON object

	status     int // of the POST, or of a refused upgrade
	retryAfter time.Duration
	ended      time.Time
	err        error // why there is no answer
	unsent     bool  // the request was never sent

	findings []inspect.Finding // nil until they are asked for
	reported *Exchange         // likewise
}

func newExchange(request, answer []byte) *exchange {
	x := &exchange{request: request, answer: slices.Clone(answer[:min(len(answer), maxAnswer)])}
	x.Envelope, _ = wire.ParseEnvelope(x.answer)
	return x
}

func (c caller) post(ctx context.Context, request []byte) *exchange {
	answer, err := c.client.Post(ctx, c.endpoint, request)
	x := newExchange(request, answer.Body)
	x.status, x.retryAfter, x.err = answer.Status, answer.RetryAfter(), err
	if failure, ok := errors.AsType[*transport.Error](err); ok {
		x.unsent = failure.Unsent
	}
	return x
}

// parsedRequest returns the request's parts, which are all missing if it is not a JSON object.
func (x *exchange) parsedRequest() *wire.Envelope {
	e, _ := wire.ParseEnvelope(x.request)
	return &e
}

// isResponse is lenient, so that a faulty response is judged as one. But a gateway's
// {"error":"Bad Request"} is not a response.
func (x *exchange) isResponse() bool {
	return x.IsResponse() && (x.Root.Get("jsonrpc").Exists() || x.ID.Exists()) ||
		x.Root.Get("jsonrpc").Exists() && !x.IsCall()
}

// A null beside the other member is a fault of its own, and does not change what the answer means.
func (x *exchange) refused() bool  { return x.isResponse() && x.Error.Kind() > wire.Null }
func (x *exchange) accepted() bool { return x.isResponse() && x.Result.Exists() && !x.refused() }

func (x *exchange) code() int {
	code, _ := x.Error.Get("code").Int()
	return int(code)
}

// is reports whether the answer is one of these errors, by number or by name.
func (x *exchange) is(codes ...int) bool {
	named, _ := catalog.ErrorByName(x.errorName())
	return x.refused() && (slices.Contains(codes, x.code()) || slices.Contains(codes, named.Code))
}

// sameRefusal reports whether two requests were refused alike, so that the answer says nothing
// about how they differ.
func (x *exchange) sameRefusal(other *exchange) bool {
	if x.refused() && other.refused() {
		return x.code() == other.code() && x.errorName() == other.errorName()
	}
	return x.authRejected() && other.authRejected() && !x.refused() && !other.refused()
}

func (x *exchange) errorName() string { return x.Error.Get("data").Get("anp_code").Text() }

// authRejected reports whether the caller failed authentication, perhaps before the request was read.
func (x *exchange) authRejected() bool {
	return x.is(unauthorized, forbidden) || x.status == http.StatusUnauthorized ||
		x.status == http.StatusForbidden && !x.unsent && !x.refused()
}

func (x *exchange) busy() bool {
	return x.is(rateLimited, unavailable) || x.status == http.StatusTooManyRequests ||
		x.status == http.StatusServiceUnavailable
}

// outcome says in a few words what came back.
func (x *exchange) outcome() string {
	switch {
	case x.err != nil:
		return client.ProblemOf(x.err)
	case x.refused():
		label := x.Error.Get("data").Get("anp_code")
		if label.Kind() != wire.String {
			label = x.Error.Get("message")
		}
		return fmt.Sprintf("error %d %s", x.code(), shortOrOmitted(label.Text()))
	case x.accepted():
		return "a result"
	case x.isResponse():
		return "a response with neither result nor error"
	case x.status != 0 && len(x.answer) == 0:
		return fmt.Sprintf("HTTP %d with no body", x.status)
	case x.status != 0:
		return fmt.Sprintf("HTTP %d with no JSON-RPC response", x.status)
	}
	return "a frame that is not a JSON-RPC response"
}

// got is outcome as a sentence.
func (x *exchange) got() string {
	if x.err != nil {
		return x.outcome()
	}
	return "it got " + x.outcome()
}

// shortOrOmitted omits a long text. Truncating it could keep part of a token, which masking would miss.
func shortOrOmitted(text string) string {
	if len(text) > 120 {
		return "(with a long message)"
	}
	return safetext.Escape(text)
}

func describeCode(code int) string {
	known, _ := catalog.ErrorByCode(code)
	if known.ANPCode() == "" {
		return strconv.Itoa(code)
	}
	return fmt.Sprintf("%d %s", code, known.Name)
}
