package client

import (
	"context"
	"errors"
	"time"

	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Result is how a call ended. It is valid beside an error too.
type Result struct {
	Endpoint Endpoint
	// Request is what was sent last, and Sent is when it was first sent.
	Request []byte
	Sent    time.Time
	// Response is the JSON-RPC response as received. A notification has none.
	Response []byte
	// Body is whatever the server answered last: the Response, or else anything that came in its place.
	Body []byte
	// Failed means that Response is an error, and Declined that it is a result with "accepted": false.
	Failed, Declined bool
	Attempts         int
	// Unknown means that the call changes state, and that an attempt may have taken effect unseen.
	Unknown bool
	// Idempotent means that sending Request again cannot make it take effect twice.
	Idempotent bool
	// Transient means that the last attempt failed in a way that a later one may not, as on a busy server.
	Transient bool
	// Advice is what to try about a Response that refuses the caller's credentials.
	Advice string
}

// Refused reports whether the response is an error, or a result that does not accept the call.
func (r *Result) Refused() bool { return r.Failed || r.Declined }

// Request is an envelope, which need not be valid, and how to retry it.
type Request struct {
	Envelope []byte
	// Idempotent allows retries.
	Idempotent bool
	// Renew, if not nil, gives the envelope for each retry.
	Renew func() ([]byte, error)

	id                     string // as idKey gives it
	notification, readOnly bool
	plain                  bool // no ANP message, so its members and error codes mean what its agent wants
	// optional marks a call that the user's own can go without. It is retried only after a lost
	// answer, and once after a Retry-After.
	optional bool
}

// NewRequest returns a request that is retried, byte for byte, if it only reads or has an operation_id.
func NewRequest(envelope []byte) Request {
	e, _ := wire.ParseEnvelope(envelope)
	method := catalog.Lookup(e.Method.Text(), e.Profile())
	r := Request{Envelope: envelope, id: idKey(e.ID), notification: e.IsCall() && !e.ID.Exists()}
	r.readOnly = method != nil && !method.ChangesState && !method.WantsOperationID && !method.Notification
	r.Idempotent = r.readOnly || e.Meta.Get("operation_id").Text() != ""
	return r
}

// NewPlainRequest returns a call to an agent with a description. Nothing says what it changes, so it is
// retried only if the user asks for retries, and only when it cannot have taken effect.
func NewPlainRequest(envelope []byte) Request {
	e, _ := wire.ParseEnvelope(envelope)
	return Request{Envelope: envelope, id: idKey(e.ID), plain: true}
}

// Call is [Client.Do] for a [NewRequest].
func (c *Client) Call(ctx context.Context, e Endpoint, envelope []byte) (Result, error) {
	return c.Do(ctx, e, NewRequest(envelope))
}

// Do sends a request until it is answered or its retries run out. A JSON-RPC error is a response, not a Go error.
func (c *Client) Do(ctx context.Context, e Endpoint, r Request) (Result, error) {
	result, retries := Result{Endpoint: e, Sent: time.Now(), Idempotent: r.Idempotent}, backoff{limit: c.config.Retries}
	for {
		o := c.attempt(ctx, e, r)
		result.record(r, o)
		wait, again := time.Duration(0), c.mayRetry(ctx, e, r, o)
		if again {
			wait, again = retries.next(o.retryPolicy(), o.retryAfter)
		}
		if again && (!r.optional || o.retryAfter > 0) {
			c.emit(Event{Kind: Retrying, Endpoint: e, Err: o.reason(e), Duration: wait})
		} else if !r.optional {
			c.noteRetryAfter(e, o.retryAfter)
		}
		// An optional call waits even before it gives up, for the sake of the call that follows it.
		if !again || !sleep(ctx, wait) || r.optional && o.retryAfter > 0 && result.Attempts > 1 {
			c.learn(e, o, result.Attempts)
			return result, o.err
		}
		if r.Renew != nil {
			var err error
			result.Sent = time.Now()
			if r.Envelope, err = r.Renew(); err != nil {
				return result, err
			}
		}
	}
}

func (r *Result) record(request Request, o outcome) {
	r.Attempts++
	r.Request, r.Body, r.Response, r.Advice = request.Envelope, o.body, nil, o.advice
	if o.response.Root.Exists() {
		r.Response = o.body
	}
	r.Failed, r.Declined = o.response.Error.Exists(), string(o.response.Result.Get("accepted").Raw()) == "false"
	r.Transient = o.retryPolicy() != nil
	// A refusal does not settle an earlier attempt: some servers refuse a retry as a replay.
	succeeded := o.err == nil && !r.Failed
	r.Unknown = !succeeded && !request.readOnly && (r.Unknown || o.mayHaveWorked())
}

func (c *Client) mayRetry(ctx context.Context, e Endpoint, r Request, o outcome) bool {
	switch policy := o.retryPolicy(); {
	case policy == nil || ctx.Err() != nil:
		return false
	case !r.Idempotent:
		return r.plain && c.config.Retries != nil && !o.mayHaveWorked()
	case r.optional:
		return policy == lostAnswer || o.retryAfter > 0
	case policy == noConnection && c.config.Retries == nil:
		// Spare each message of a stream the retries that the one before it made in vain.
		return !c.unreachable.Contains(transport.Origin(e.URL))
	}
	return true
}

// learn draws the conclusions from a call's last attempt.
func (c *Client) learn(e Endpoint, o outcome, attempts int) {
	down := o.retryPolicy() == noConnection && attempts > 1
	if down {
		c.unreachable.Add(transport.Origin(e.URL), struct{}{})
	} else if o.retryPolicy() != noConnection {
		c.unreachable.Remove(transport.Origin(e.URL))
	}
	_, badStatus := errors.AsType[*StatusError](o.err)
	if down || badStatus || saysOutOfDate(o.response.Error) {
		c.Invalidate(e)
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
