package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/anpctl/anpctl/internal/transport"
)

// setback is a kind of failure that may pass.
type setback struct {
	// cost is its share of defaultBudget. A lost answer is cheap to ask for again and leaves the
	// outcome open, so it gets the most attempts; a timeout has taken long already.
	cost      int
	firstWait time.Duration
}

const defaultBudget = 10

var (
	lostAnswer   = &setback{cost: 1, firstWait: 10 * time.Millisecond}
	busyServer   = &setback{cost: 2, firstWait: 100 * time.Millisecond}
	noConnection = &setback{cost: 3, firstWait: 200 * time.Millisecond}
	timedOut     = &setback{cost: 5, firstWait: 100 * time.Millisecond}
)

const (
	maxBackoff = 10 * time.Second
	// maxRetryAfter is the longest wait that a server can ask for and still be tried again.
	maxRetryAfter = 2 * time.Minute
)

// setbackOf returns the kind of an error, or nil if trying again is of no use.
func setbackOf(err error) *setback {
	if status, ok := errors.AsType[*StatusError](err); ok && isBusy(status.Status) {
		return busyServer
	}
	failure, ok := errors.AsType[*transport.Error](err)
	if !ok || failure.Lasting {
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
	return status == http.StatusTooManyRequests || status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
}

// backoff counts the retries of one call.
type backoff struct {
	limit          *int
	retries, spent int
}

// next returns how long to wait after a setback, or false if the call is to be given up.
func (b *backoff) next(s *setback, retryAfter time.Duration) (time.Duration, bool) {
	b.retries++
	b.spent += s.cost
	ceiling := time.Second
	if s != lostAnswer {
		ceiling = maxBackoff
	}
	wait := min(s.firstWait<<min(b.retries-1, 16), ceiling)
	wait = max(wait-rand.N(wait/4), retryAfter)
	if b.limit != nil {
		return wait, b.retries <= *b.limit && wait <= maxRetryAfter
	}
	return wait, b.spent <= defaultBudget && wait <= maxRetryAfter
}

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
		c.noticef(e, "%s asks for a wait of %v before the next attempt (Retry-After)", e, wait.Round(time.Second))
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
