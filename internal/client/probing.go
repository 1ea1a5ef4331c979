package client

import "time"

// Anonymous returns a client that reaches what c reaches now, with no identity, token, header or
// client certificate. A token in an Endpoint's own URL is the caller's to take out.
func (c *Client) Anonymous() *Client {
	return New(Config{Transport: c.transport.Anonymous(), Resolver: c.config.Resolver})
}

// RetryAfter returns how long the server asked the caller to wait, or 0.
func (a Answer) RetryAfter() time.Duration { return retryAfter(a.Header, time.Now()) }
