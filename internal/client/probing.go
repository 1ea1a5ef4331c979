package client

import (
	"errors"
	"time"

	"github.com/anpctl/anpctl/internal/transport"
)

// Anonymous returns a client that reaches what c reaches now, with no identity, token, header or
// client certificate. A token in an Endpoint's own URL is the caller's to take out.
func (c *Client) Anonymous() *Client {
	return New(Config{Transport: c.transport.Anonymous(), Resolver: c.config.Resolver})
}

// RetryAfter returns how long the server asked the caller to wait, or 0.
func (a Answer) RetryAfter() time.Duration { return retryAfter(a.Header, time.Now()) }

// ProblemOf returns an error's text without the advice, which is for when anpctl has given up.
func ProblemOf(err error) string {
	if failure, ok := errors.AsType[*transport.Error](err); ok {
		return failure.Problem
	} else if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Problem
	}
	return err.Error()
}
