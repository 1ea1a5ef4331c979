package nps

import (
	"context"
	"errors"
	"time"
)

// Outcome is how a request ended (NWP §16.5).
type Outcome string

// The outcomes. Cancelled means that the caller went away, and takes precedence.
const (
	Succeeded Outcome = "success"
	Rejected  Outcome = "rejected"
	Cancelled Outcome = "cancelled"
	TimedOut  Outcome = "timeout"
)

// Event is the record of one request.
type Event struct {
	Subject string // what was asked for, as the caller named it
	Outcome Outcome
	Err     error
	Took    time.Duration
}

// Recorder is told of each request, once. It may be nil.
type Recorder func(Event)

// Record reports a request that began at start and ended with err. ctx is the caller's.
func (r Recorder) Record(ctx context.Context, subject string, start time.Time, err error) {
	if r == nil {
		return
	}
	outcome := Rejected
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		outcome, err = Cancelled, nil
	case err == nil:
		outcome = Succeeded
	case AsError(err).Status == Timeout:
		outcome = TimedOut
	}
	r(Event{subject, outcome, err, time.Since(start)})
}
