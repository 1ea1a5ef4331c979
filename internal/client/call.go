package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/safetext"
	"github.com/anpctl/anpctl/internal/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Result is how a call ended. It is valid beside an error too.
type Result struct {
	Endpoint Endpoint
	// Request is what was sent last.
	Request []byte
	// Response is the JSON-RPC response as received. A notification has none.
	Response []byte
	// Body is whatever the server answered last: the Response, or else anything that came in its place.
	Body []byte
	// Failed means that Response is an error, and Declined that it is a result with "accepted": false.
	Failed, Declined bool
	Attempts         int
	// Unknown means that the call changes state, and that an attempt may have taken effect unseen.
	Unknown bool
	// Repeatable means that sending Request again cannot make it take effect twice.
	Repeatable bool
	// Passing means that the call was given up on a failure that may pass, such as a busy server.
	Passing bool
	// Advice is what to try about a Response that refuses the caller's credentials.
	Advice string
}

// Call sends an envelope, byte for byte the same on every attempt, and returns the response to it.
// A JSON-RPC error is a response, not a Go error.
func (c *Client) Call(ctx context.Context, e Endpoint, envelope []byte) (Result, error) {
	return c.call(ctx, e, readRequest(envelope))
}

// request is what the client needs to know about an envelope, which need not be valid.
type request struct {
	envelope                           []byte
	id                                 string // as idKey gives it
	notification, readOnly, repeatable bool

	renew func() ([]byte, error) // if not nil, gives the envelope for each retry
	// aside marks a call that the user did not ask for. It is retried after a lost answer, and once
	// after a Retry-After.
	aside bool
}

func readRequest(envelope []byte) request {
	e, _ := wire.ParseEnvelope(envelope)
	method := catalog.Lookup(e.Method.Text(), e.Profile())
	r := request{envelope: envelope, id: idKey(e.ID), notification: e.IsCall() && !e.ID.Exists()}
	r.readOnly = method != nil && !method.ChangesState && !method.WantsOperationID && !method.Notification
	r.repeatable = r.readOnly || e.Meta.Get("operation_id").Text() != ""
	return r
}

const nullID = "null"

// idKey is the same for two spellings of one id. A missing id counts as null, which is what answers it.
func idKey(id wire.Value) string {
	switch id.Kind() {
	case wire.Missing:
		return nullID
	case wire.String:
		return `"` + id.Text() + `"`
	default:
		return string(id.Raw())
	}
}

// outcome is the end of one attempt: a response, an error, or neither for a notification.
type outcome struct {
	response   wire.Envelope
	body       []byte // all that was answered, also if it is no response
	err        error
	status     int
	retryAfter time.Duration
	advice     string
}

func (c *Client) call(ctx context.Context, e Endpoint, r request) (Result, error) {
	result := Result{Endpoint: e, Request: r.envelope, Repeatable: r.repeatable}
	origin, retries := transport.Origin(e.URL), backoff{limit: c.config.Retries}
	for {
		result.Attempts++
		o := c.attempt(ctx, e, r, result.Request)
		result.Body, result.Response, result.Failed, result.Advice = o.body, nil, o.response.Error.Exists(), o.advice
		if o.response.Root.Exists() {
			result.Response = o.body
		}
		result.Declined = string(o.response.Result.Get("accepted").Raw()) == "false"
		setback := o.setback()
		result.Passing = setback != nil
		// A refusal does not settle an earlier attempt: some servers refuse a retry as a replay.
		succeeded := o.err == nil && !result.Failed
		result.Unknown = !succeeded && !r.readOnly && (result.Unknown || o.mayHaveWorked())
		wait, again := time.Duration(0), false
		worthIt := !r.aside || setback == lostAnswer || o.retryAfter > 0
		if setback != nil && r.repeatable && worthIt && !c.isKnownDown(origin, setback) && ctx.Err() == nil {
			wait, again = retries.next(setback, o.retryAfter)
		}
		if again && (!r.aside || o.retryAfter > 0) {
			c.emit(Event{Kind: Retrying, Endpoint: e, Err: o.reason(e), Duration: wait})
		}
		if !r.aside && !again {
			c.noteRetryAfter(e, o.retryAfter)
		}
		// An aside that gives up has waited too, for the sake of the call that follows it.
		if !again || !sleep(ctx, wait) || r.aside && o.retryAfter > 0 && result.Attempts > 1 {
			c.learn(e, o, setback == noConnection && result.Attempts > 1)
			return result, o.err
		}
		if r.renew != nil {
			renewed, err := r.renew()
			if err != nil {
				return result, err
			}
			result.Request = renewed
		}
	}
}

// isKnownDown spares each message of a stream the retries that the one before it made in vain.
func (c *Client) isKnownDown(origin string, s *setback) bool {
	_, down := c.unreachable.Load(origin)
	return down && s == noConnection && c.config.Retries == nil
}

// learn draws the conclusions from a call's last attempt.
func (c *Client) learn(e Endpoint, o outcome, down bool) {
	if down {
		c.unreachable.Store(transport.Origin(e.URL), true)
	} else if o.setback() != noConnection {
		c.unreachable.Delete(transport.Origin(e.URL))
	}
	_, badStatus := errors.AsType[*StatusError](o.err)
	if down || badStatus || saysOutOfDate(o.response.Error) {
		c.refresh(e)
	}
}

// saysOutOfDate reports whether an error suggests that a document or capabilities have changed.
func saysOutOfDate(failure wire.Value) bool {
	switch code, _ := failure.Get("code").Int(); code {
	case 1001, 1002, 1007, 1009, 1014, 1019, -32602: // servers in the wild use the last for the first two
		return true
	}
	return false
}

func (c *Client) attempt(ctx context.Context, e Endpoint, r request, envelope []byte) (o outcome) {
	if err := ctx.Err(); err != nil {
		return outcome{err: &transport.Error{Problem: "interrupted before it was sent", Unsent: true, Lasting: true, Err: err}}
	}
	c.emit(Event{Kind: Sent, Endpoint: e, Data: envelope})
	if transport.IsSocket(e.URL) {
		return c.attemptOnSocket(ctx, e, r, envelope)
	}
	h, err := c.newHop(e, envelope, false)
	if err != nil {
		return outcome{err: err}
	}
	o = h.attempt(ctx, r)
	if code, _ := o.response.Error.Get("code").Int(); h.issued != "" && (code == 1005 || code == -32001) {
		// Some servers refuse a stale token with HTTP 200.
		c.credentials.drop(transport.Origin(h.url))
		h.issued = ""
		o = h.attempt(ctx, r)
	}
	return o
}

func (h *hop) attempt(ctx context.Context, r request) outcome {
	start := time.Now()
	answer, err := h.post(ctx)
	if err != nil {
		return outcome{err: err, body: answer.Body}
	}
	answer.Body = bytes.TrimPrefix(answer.Body, []byte("\ufeff")) // a parser may pass over it (RFC 8259 §8.1)
	h.emit(Event{Kind: Received, Endpoint: h.endpoint, Data: answer.Body, Duration: time.Since(start)})
	o, succeeded := judge(h.endpoint, r, answer.Body), answer.Status/100 == 2
	switch {
	case o.response.Error.Exists():
		if answer.Status == http.StatusUnauthorized || answer.Status == http.StatusForbidden {
			o.advice = statusText(answer.Status) + "; " + h.adviseOnCredentials(answer, false)
		}
	case !succeeded:
		o = outcome{err: h.statusError(answer, false)}
	case o.err != nil && r.notification:
		o = outcome{}
	case errors.Is(o.err, errNotJSON):
		o.err = &AnswerError{fmt.Errorf("%s answered HTTP %d and %s, which is no JSON-RPC response; check that this is the URL of its JSON-RPC endpoint",
			h.endpoint, answer.Status, h.describeBody(answer))}
	}
	o.body, o.status, o.retryAfter = answer.Body, answer.Status, answer.RetryAfter()
	return o
}

var errNotJSON = errors.New("no JSON-RPC response")

// judge accepts body only if it is the response to r.
func judge(e Endpoint, r request, body []byte) outcome {
	wrong := func(format string, args ...any) outcome {
		return outcome{body: body, err: &AnswerError{fmt.Errorf("%s answered with %w", e, fmt.Errorf(format, args...))}}
	}
	response, err := wire.ParseEnvelope(body)
	if response.Error.Kind() == wire.Null {
		response.Error = wire.Value{} // as JSON-RPC 1.0 servers write it beside a result
	}
	switch id := idKey(response.ID); {
	case err != nil && bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")):
		return wrong("JSON that cannot be read: %w", err)
	case !response.Result.Exists() && !response.Error.Exists(),
		!response.ID.Exists() && !response.Root.Get("jsonrpc").Exists(): // gateways have an "error" member too
		return wrong("%w", errNotJSON)
	case id != r.id && (id != nullID || !response.Error.Exists()): // a server that cannot read the id answers null
		return wrong("the id %s to a request with the id %s, so that is not its response (P1 §5.6)", safetext.Clip(id, 80), safetext.Clip(r.id, 80))
	}
	return outcome{response: response, body: body}
}

func (o *outcome) setback() *setback {
	if !o.response.Error.Exists() {
		return setbackOf(o.err)
	}
	retryable := o.response.Error.Get("data").Get("retryable")
	if retryable.True() || retryable.Kind() != wire.Bool && isBusy(o.status) {
		return busyServer
	}
	return nil
}

// mayHaveWorked reports whether the endpoint may have acted on an attempt that did not succeed.
func (o *outcome) mayHaveWorked() bool {
	if failure, ok := errors.AsType[*transport.Error](o.err); ok {
		return !failure.Unsent
	}
	_, garbled := errors.AsType[*AnswerError](o.err)
	// A gateway that has lost its server cannot know, even if it says so in JSON-RPC.
	return garbled || o.status == http.StatusBadGateway || o.status == http.StatusGatewayTimeout ||
		o.err != nil && o.status >= 500 && o.status != http.StatusServiceUnavailable
}

func (o *outcome) reason(e Endpoint) error {
	if o.err != nil {
		return o.err
	}
	decoded, _ := inspect.DecodeError(e.Mask(o.body))
	code := ""
	if decoded.Code != 0 {
		code = fmt.Sprint(decoded.Code, " ")
	}
	return fmt.Errorf("%s answered with the error %s%s", e, code, safetext.Quote(decoded.Message))
}

func (c *Client) noticef(e Endpoint, format string, args ...any) {
	c.emit(Event{Kind: Notice, Endpoint: e, Text: fmt.Sprintf(format, args...)})
}
