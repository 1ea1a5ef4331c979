package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// HTTPRequest is any request to an endpoint's HTTP URL. The user's own headers replace those given here.
type HTTPRequest struct {
	Method string
	Header http.Header
	Body   []byte
}

// Answer is an HTTP response, read whole.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

func jsonPost(body []byte) HTTPRequest {
	return HTTPRequest{http.MethodPost, http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}}, body}
}

// Post is [Client.Exchange] for a JSON body.
func (c *Client) Post(ctx context.Context, e Endpoint, body []byte) (Answer, error) {
	return c.Exchange(ctx, e, jsonPost(body))
}

// Exchange makes one authenticated exchange, and does not judge the answer. If none comes, the error
// is a *transport.Error. An answer over 16 MiB is an *AnswerError.
func (c *Client) Exchange(ctx context.Context, e Endpoint, r HTTPRequest) (Answer, error) {
	h, err := c.newHop(e, r.Body, false)
	if err != nil {
		return Answer{}, err
	}
	return h.exchange(ctx, r)
}

func (h *hop) request(ctx context.Context, r HTTPRequest) *http.Request {
	request := &http.Request{Method: cmp.Or(r.Method, http.MethodGet), URL: h.url, Header: http.Header{}}
	maps.Copy(request.Header, r.Header)
	return request.WithContext(ctx)
}

// exchange repeats a request once if its account's token is refused, as it is when another process has just renewed it.
func (h *hop) exchange(ctx context.Context, r HTTPRequest) (Answer, error) {
	answer, err := h.exchangeOnce(ctx, r)
	if err != nil || h.accountToken == "" || !h.credentials.account.RefusesToken(answer) {
		return answer, err
	}
	if h, err = h.renewToken(false); err != nil {
		return Answer{}, err
	}
	return h.exchangeOnce(ctx, r)
}

func (h *hop) exchangeOnce(ctx context.Context, r HTTPRequest) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, h.transport.Timeout())
	defer cancel()
	request := h.request(ctx, r)
	// Asked for here, gzip is not decoded by net/http, which would lose a body that is wrongly labelled.
	request.Header.Set("Accept-Encoding", "gzip")
	response, err := h.RoundTrip(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	return h.readAnswer(response)
}

func (h *hop) readAnswer(response *http.Response) (_ Answer, err error) {
	answer := Answer{Status: response.StatusCode, Header: response.Header}
	if answer.Body, err = io.ReadAll(io.LimitReader(response.Body, wire.MaxBytes+1)); err != nil {
		return answer, h.transport.Explain(h.url, err)
	}
	if coding := response.Header.Get("Content-Encoding"); coding != "" && len(answer.Body) > 0 {
		decoded, err := transport.Decode(coding, answer.Body, wire.MaxBytes+1)
		if err != nil {
			return answer, &AnswerError{fmt.Errorf("%s answered with the Content-Encoding %s: %w", h.endpoint, safetext.Quote(coding), err)}
		}
		answer.Body = decoded
	}
	if len(answer.Body) > wire.MaxBytes {
		return Answer{}, &AnswerError{fmt.Errorf("the answer of %s is over the limit of %s", h.endpoint, wire.Size(wire.MaxBytes))}
	}
	return answer, nil
}

// Download is [Client.Exchange] for an answer of any size. The body of a 2xx answer goes to the writer
// that open returns, as it comes, and the timeout is then for each pause. Any other status is a *StatusError.
func (c *Client) Download(ctx context.Context, e Endpoint, r HTTPRequest, open func(Answer) io.Writer) (Answer, error) {
	retries := backoff{limit: cmp.Or(c.config.Retries, new(0))}
	for {
		answer, err := c.download(ctx, e, r, open)
		failure, _ := errors.AsType[*transport.Error](err)
		safe := r.Method == http.MethodGet || r.Method == http.MethodHead || failure != nil && failure.Unsent
		if retryPolicyFor(err) == nil || !safe || answer.Status/100 == 2 {
			return answer, err
		}
		wait, again := retries.next(retryPolicyFor(err), answer.RetryAfter())
		if !again {
			c.noteRetryAfter(e, answer.RetryAfter())
			return answer, err
		}
		if c.emit(Event{Kind: Retrying, Endpoint: e, Err: err, Duration: wait}); !sleep(ctx, wait) {
			return answer, err
		}
	}
}

func (c *Client) download(ctx context.Context, e Endpoint, r HTTPRequest, open func(Answer) io.Writer) (Answer, error) {
	h, err := c.newHop(e, r.Body, false)
	if err != nil {
		return Answer{}, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := time.AfterFunc(c.transport.Timeout(), func() { cancel(context.DeadlineExceeded) })
	defer timeout.Stop()
	request := h.request(ctx, r)
	request.Header.Set("Accept-Encoding", "identity")
	response, err := h.RoundTrip(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 || response.Header.Get("Content-Encoding") != "" {
		answer, err := h.readAnswer(response)
		if err == nil && answer.Status/100 != 2 {
			return answer, h.statusError(answer, false)
		} else if err != nil {
			return answer, err
		}
		response.Body = io.NopCloser(bytes.NewReader(answer.Body))
	}
	answer := Answer{Status: response.StatusCode, Header: response.Header}
	for w, buffer := open(answer), make([]byte, 64<<10); ; {
		n, readErr := response.Body.Read(buffer)
		timeout.Stop() // a slow writer is not the server's fault
		if _, err := w.Write(buffer[:n]); err != nil || readErr == io.EOF {
			return answer, err
		} else if readErr != nil {
			return answer, c.transport.Explain(h.url, readErr)
		}
		timeout.Reset(c.transport.Timeout())
	}
}

// Authenticated returns a request as it would be sent, and the user's bearer token if that is in it.
func (c *Client) Authenticated(e Endpoint, r HTTPRequest) (request *http.Request, token string, err error) {
	h, err := c.newHop(e, r.Body, false)
	if err != nil {
		return nil, "", err
	}
	token, _ = c.credentials.userToken(transport.Origin(h.url), false) // newHop has read it
	request, err = h.authenticate(h.request(context.Background(), r), "", nil)
	return request, token, err
}
