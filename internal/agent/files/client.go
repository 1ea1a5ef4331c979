// Package files sends and fetches attachments (P7). Objects are streamed in both directions, and a
// download is handed over only once its length and digest hold.
package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// Client moves attachments for an agent, which must have an identity. The other fields are optional.
type Client struct {
	*agent.Agent
	// Only, if not nil, is the one service that is called.
	Only *client.Endpoint
	// Socket makes the calls over WSS.
	Socket bool
	// Retries is how often a transfer that failed is started again.
	Retries int
	// Journal is the folder in which uploads are remembered, so that a repeated message names the same objects.
	Journal string
	// MaxSize, unless 0, is the size of the largest object that is fetched.
	MaxSize int64

	// OnProgress is told how many bytes of an attachment have passed. It is called from several goroutines.
	OnProgress func(a *Attachment, done int64)
	// Workaround sees each refused call. It may return another body to call with, once, and may set Advice.
	Workaround func(*RefusedError) (body []byte)
}

// DefaultRetries is the usual value of [Client.Retries].
const DefaultRetries = 3

// The error codes of P7 §12 that the client acts on.
const (
	codeNoSlot      = 6000
	codeSlotExpired = 6001
	codeNoGrant     = 6005
	codeRequester   = 6006
)

// RefusedError is a JSON-RPC error that a call of P7 got.
type RefusedError struct {
	client.Result
	Method string
	Body   wire.Value // of the call
	// Message is the one that a ticket was asked for, and otherwise nil.
	Message *Message
	// Name is the error's anp_code, or else its message. Code is P7's for that name, or else the error's own.
	Name string
	Code int
}

func (e *RefusedError) Error() string {
	response, _ := wire.ParseEnvelope(e.Response)
	return fmt.Sprintf("%s refused %s: %s", e.Endpoint, e.Method, describeError(response.Root))
}

// describeError takes an answer with a JSON-RPC error, or with a web framework's "detail".
func describeError(answer wire.Value) string {
	text := cmp.Or(answer.Find("/error/message").Text(), answer.Get("detail").Text(), string(answer.Raw()))
	return safetext.Clip(secret.MaskText(text), 300)
}

// WrongError is an answer, a manifest or an object that is not what it must be.
type WrongError struct{ error }

func wrongf(format string, args ...any) error { return &WrongError{fmt.Errorf(format, args...)} }

// service is an endpoint, and the service DID that calls name. "" means the one that it states.
type service struct {
	client.Endpoint
	did string
}

// call returns a call's result. m is the message that the call is about, or nil.
func (c *Client) call(ctx context.Context, s service, method string, body []byte, m *Message) (wire.Value, error) {
	if c.Socket {
		s.Endpoint = s.WithSocket(true)
	}
	for first := true; ; first = false {
		result, err := c.Invoke(ctx, s.Endpoint, catalog.Draft{Method: method, Target: s.did, Body: body})
		response, _ := wire.ParseEnvelope(result.Response)
		if err != nil || !result.Failed {
			return response.Result, err
		}
		refusal := &RefusedError{Result: result, Method: method, Message: m}
		refusal.Body, _ = wire.Parse(body)
		refusal.Name = cmp.Or(response.Error.Find("/data/anp_code").Text(), response.Error.Get("message").Text())
		code, _ := response.Error.Get("code").Int()
		named, _ := catalog.ErrorByName(refusal.Name)
		if refusal.Code = cmp.Or(named.Code, int(code)); c.Workaround == nil {
			return wire.Value{}, refusal
		}
		if body = c.Workaround(refusal); body == nil || !first {
			return wire.Value{}, refusal
		}
	}
}

// parseURL reads a URL of the data plane, which somebody else chose.
func parseURL(member, text string) (*url.URL, error) {
	u, err := transport.ParseURL(text)
	if err != nil || transport.IsSocket(u) {
		return nil, wrongf("its %s %s is not an https URL", member, safetext.Quote(secret.MaskURL(text)))
	}
	u.User = nil
	return u, nil
}

// transfer is one PUT or GET. Its timeout is for each pause, not for the whole.
type transfer struct {
	*Client
	ctx        context.Context
	attachment *Attachment
	timeout    *time.Timer
}

func (c *Client) newTransfer(ctx context.Context, a *Attachment) (_ *transfer, end func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	t := &transfer{c, ctx, a, time.AfterFunc(c.Transport().Timeout(), func() { cancel(context.DeadlineExceeded) })}
	return t, func() { t.timeout.Stop(); cancel(nil) }
}

func (t *transfer) progress(done int64) {
	t.timeout.Reset(t.Transport().Timeout())
	if t.OnProgress != nil {
		t.OnProgress(t.attachment, done)
	}
}

// send returns a 2xx response. It adds none of the user's credentials and follows no redirect, and
// only the origin of the service gets the client certificate.
func (t *transfer) send(r *http.Request, s service) (*http.Response, error) {
	via := t.Transport()
	if transport.Origin(via.Map(r.URL)) != transport.Origin(via.Map(s.URL)) {
		via, r.Close = via.Anonymous(), true
	}
	response, err := via.RoundTrip(r.WithContext(t.ctx))
	if err != nil || response.StatusCode/100 == 2 {
		return response, err
	}
	defer response.Body.Close()
	failure := &client.StatusError{Answer: client.Answer{Status: response.StatusCode, Header: response.Header}}
	failure.Body, _ = io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status says enough
	failure.Problem = fmt.Sprintf("%s answered the %s with HTTP %d", safetext.Clip(r.URL.Host, 100), r.Method, failure.Status)
	answer, err := wire.Parse(secret.MaskJSON(failure.Body))
	switch {
	case failure.Status/100 == 3:
		failure.Advice = "anpctl follows no redirect"
	case err == nil:
		failure.Advice = "it says: " + describeError(answer)
	default:
		failure.Advice = "it gives no reason"
	}
	return nil, failure
}

// isTransient reports whether a transfer that failed may work when it is started again.
func isTransient(err error) bool {
	if status, ok := errors.AsType[*client.StatusError](err); ok {
		return status.Status == http.StatusTooManyRequests || status.Status >= http.StatusBadGateway && status.Status <= http.StatusGatewayTimeout
	}
	failure, ok := errors.AsType[*transport.Error](err)
	return ok && !failure.Permanent
}

// retry calls attempt until it succeeds, says that another would not help, or the retries are used up.
func (c *Client) retry(ctx context.Context, e client.Endpoint, attempt func() (again bool, err error)) error {
	for n := 0; ; n++ {
		again, err := attempt()
		if err == nil || !again || n >= c.Retries || !sleep(ctx, 200*time.Millisecond<<min(n, 5)) {
			return err
		}
		c.Noticef(e, "starting again: %s", client.ProblemOf(err))
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
