package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// outcome is the end of one attempt: a response, an error, or neither for a notification.
type outcome struct {
	response   wire.Envelope
	body       []byte // all that was answered, also if it is no response
	err        error
	status     int
	retryAfter time.Duration
	advice     string
}

func (c *Client) attempt(ctx context.Context, e Endpoint, r Request) outcome {
	if err := ctx.Err(); err != nil {
		const problem = "interrupted before it was sent"
		return outcome{err: &transport.Error{Problem: problem, Unsent: true, Permanent: true, Err: err}}
	}
	c.emit(Event{Kind: Sent, Endpoint: e, Data: r.Envelope})
	if transport.IsSocket(e.URL) {
		return c.attemptOnSocket(ctx, e, r)
	}
	h, err := c.newHop(e, r.Envelope, false)
	if err != nil {
		return outcome{err: err}
	}
	o := h.attempt(ctx, r)
	if code, _ := o.response.Error.Get("code").Int(); h.issued != "" && (code == 1005 || code == -32001) {
		// Some servers refuse a stale token with HTTP 200.
		c.credentials.issued.Remove(transport.Origin(h.url))
		if h.issued = ""; !r.plain {
			o = h.attempt(ctx, r)
		}
	}
	return o
}

func (h *hop) attempt(ctx context.Context, r Request) outcome {
	start := time.Now()
	answer, err := h.exchange(ctx, jsonPost(r.Envelope))
	if err != nil {
		return outcome{err: err, body: answer.Body}
	}
	answer.Body = bytes.TrimPrefix(answer.Body, []byte("\ufeff")) // a parser may pass over it (RFC 8259 §8.1)
	h.emit(Event{Kind: Received, Endpoint: h.endpoint, Data: answer.Body, Duration: time.Since(start)})
	o, succeeded := readResponse(h.endpoint, r, answer.Body), answer.Status/100 == 2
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
		const advice = "check that this is the URL of its JSON-RPC endpoint"
		o.err = &AnswerError{fmt.Errorf("%s answered HTTP %d and %s, which is no JSON-RPC response; %s",
			h.endpoint, answer.Status, h.describeBody(answer), advice)}
	}
	o.body, o.status, o.retryAfter = answer.Body, answer.Status, answer.RetryAfter()
	return o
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

var errNotJSON = errors.New("no JSON-RPC response")

// readResponse accepts body only if it is the response to r.
func readResponse(e Endpoint, r Request, body []byte) outcome {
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
		return wrong("the id %s to a request with the id %s, so that is not its response (P1 §5.6)",
			safetext.Clip(id, 80), safetext.Clip(r.id, 80))
	}
	return outcome{response: response, body: body}
}

func (o *outcome) retryPolicy() *retryPolicy {
	if !o.response.Error.Exists() {
		return retryPolicyFor(o.err)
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
	decoded, _ := inspect.DecodeError(secret.MaskJSON(o.body))
	code := ""
	if decoded.Code != 0 {
		code = fmt.Sprint(decoded.Code, " ")
	}
	return fmt.Errorf("%s answered with the error %s%s", e, code, safetext.Quote(decoded.Message))
}
