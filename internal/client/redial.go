package client

import "time"

// Redial decides when a socket that its caller reads is dialled again, as [Client.Listen] would.
type Redial struct {
	client    *Client
	endpoint  Endpoint
	retries   backoff
	hasWorked bool
}

// NewRedial returns a Redial for a socket that has not been opened yet.
func (c *Client) NewRedial(e Endpoint) *Redial {
	return &Redial{client: c, endpoint: e, retries: backoff{limit: c.config.Retries}}
}

// Lost takes the error with which a socket ended after some time, and puts it into words.
func (r *Redial) Lost(err error, lasted time.Duration) error {
	if r.hasWorked = true; lasted > steadyAfter {
		r.retries = backoff{limit: r.client.config.Retries}
	}
	return r.client.explainSocket(r.endpoint, err)
}

// After returns how long to wait after an error of [Client.Dial] or [Redial.Lost], or false to give up.
func (r *Redial) After(err error) (time.Duration, bool) {
	return reconnectAfter(err, &r.retries, r.hasWorked)
}

// Leave closes the socket properly, waiting only briefly for a silent peer.
func (s *Socket) Leave() { closeSocket(s, "") }
