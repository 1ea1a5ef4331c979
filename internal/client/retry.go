package client

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/anpctl/anpctl/internal/net/transport"
)

// retryPolicy is how a kind of transient failure is retried by default.
type retryPolicy struct {
	retries            int
	firstWait, maxWait time.Duration
}

// A lost answer is cheap to ask for again and leaves the outcome open, so it gets the most retries.
// A timeout has taken long already.
var (
	lostAnswer   = &retryPolicy{10, 10 * time.Millisecond, time.Second}
	busyServer   = &retryPolicy{5, 100 * time.Millisecond, 10 * time.Second}
	noConnection = &retryPolicy{3, 200 * time.Millisecond, 10 * time.Second}
	timedOut     = &retryPolicy{2, 100 * time.Millisecond, 10 * time.Second}
)

// maxRetryAfter is the longest wait that a server can ask for and still be tried again.
const maxRetryAfter = 2 * time.Minute

// retryPolicyFor returns nil for an error after which a retry is of no use.
func retryPolicyFor(err error) *retryPolicy {
	if status, ok := errors.AsType[*StatusError](err); ok && isBusy(status.Status) {
		return busyServer
	}
	failure, ok := errors.AsType[*transport.Error](err)
	if !ok || failure.Permanent {
		return nil
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return timedOut
	}
	if failure.Unsent {
		return noConnection
	}
	return lostAnswer
}

func isBusy(status int) bool {
	return status == http.StatusTooManyRequests || http.StatusBadGateway <= status && status <= http.StatusGatewayTimeout
}

// backoff counts the retries of one call.
type backoff struct {
	limit   *int // the user's
	retries int
}

// next returns how long to wait before the next retry, and whether to make it.
func (b *backoff) next(p *retryPolicy, retryAfter time.Duration) (time.Duration, bool) {
	wait := min(p.firstWait<<min(b.retries, 16), p.maxWait)
	wait = max(wait-rand.N(wait/4), retryAfter)
	b.retries++
	return wait, b.retries <= *cmp.Or(b.limit, &p.retries) && wait <= maxRetryAfter
}

// RetryAfter returns how long the server asked the caller to wait, or 0.
func (a Answer) RetryAfter() time.Duration { return retryAfter(a.Header, time.Now()) }

// retryAfter reads that header in either of its forms, and returns 0 if it asks for no wait. A date
// is compared with the server's own Date, since its clock may differ from ours.
func retryAfter(header http.Header, now time.Time) time.Duration {
	field := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(field, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(field); err == nil {
		if serverNow, err := http.ParseTime(header.Get("Date")); err == nil {
			now = serverNow
		}
		return max(date.Sub(now), 0)
	}
	return 0
}

// noteRetryAfter tells the user of the wait that a server asked for, if it did.
func (c *Client) noteRetryAfter(e Endpoint, wait time.Duration) {
	if wait > 0 {
		c.Noticef(e, "%s asks for a wait of %v before the next attempt (Retry-After)", e, wait.Round(time.Second))
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
