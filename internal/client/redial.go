package client

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/coder/websocket"
)

// steadyAfter is how long a socket must have lasted for the backoff to start over.
const steadyAfter = 5 * time.Second

// maxRedialAfter is the longest Retry-After that a socket which has worked before waits for.
const maxRedialAfter = time.Hour

// maxRefusals is how many short-lived sockets in a row a server may close as a refusal. One alone
// may only mean that a token ran out, and the next socket authenticates again.
const maxRefusals = 3

// Redial decides when a long-lived socket is dialled again. It never gives up on a server that has
// worked once, unless the user set a limit or the server now refuses the caller.
type Redial struct {
	client    *Client
	endpoint  Endpoint
	retries   backoff
	hasWorked bool
	refusals  int
}

// NewRedial returns a Redial for a socket that has not been opened yet.
func (c *Client) NewRedial(e Endpoint) *Redial {
	return &Redial{client: c, endpoint: e, retries: backoff{limit: c.config.Retries}}
}

// Lost takes the error with which a socket ended after some time, and puts it into words.
func (r *Redial) Lost(err error, lasted time.Duration) error {
	if r.hasWorked = true; lasted > steadyAfter {
		r.reset()
	}
	explained := r.client.explainSocket(r.endpoint, err)
	if r.refusals++; !isRefusal(websocket.CloseStatus(err)) {
		r.refusals = 0
	}
	if r.refusals >= maxRefusals {
		return &StatusError{
			Problem: fmt.Sprintf("%v, %d times in a row", explained, r.refusals),
			Advice:  "the server refuses this caller, so check the identity (-i) and the token (--bearer-file)",
		}
	}
	return explained
}

// isRefusal knows the close codes with which servers that accept every upgrade then refuse the caller:
// the registered ones, and HTTP's 401 and 403 as they are commonly moved into the private range.
func isRefusal(code websocket.StatusCode) bool {
	return slices.Contains([]websocket.StatusCode{websocket.StatusPolicyViolation, 3000, 3003, 4001, 4003, 4401, 4403}, code)
}

func (r *Redial) reset() { r.retries, r.refusals = backoff{limit: r.retries.limit}, 0 }

// After returns how long to wait after an error of [Client.Dial] or [Redial.Lost], or false to give up.
func (r *Redial) After(err error) (time.Duration, bool) {
	policy, pause := retryPolicyFor(err), time.Duration(0)
	status, refused := errors.AsType[*StatusError](err)
	if refused {
		pause = status.RetryAfter()
		r.client.noteRetryAfter(r.endpoint, pause)
	}
	// A machine that has lost its network finds no host, and a server that is starting may answer 500.
	_, unreachable := errors.AsType[*net.DNSError](err)
	switch {
	case r.hasWorked && (policy != nil || unreachable || refused && status.Status >= 500):
		wait, again := r.retries.next(busyServer, 0)
		return max(wait, min(pause, maxRedialAfter)), again || r.retries.limit == nil
	case policy != nil:
		return r.retries.next(policy, pause)
	}
	return 0, false
}
