package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/cli/pipeline"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// callStream sends the envelopes on standard input. Only emit and summarize use its stream.
type callStream struct {
	*stream
	caller *caller
	kept   *agent.RetryFile
	meter  func()

	retries                               atomic.Int64
	answered, unknown, unsafe, repeatable int
}

// streamCall is one envelope on its way through.
type streamCall struct {
	item   wire.Item
	report inspect.Report
	result client.Result
	err    error

	started time.Time
}

func (a *app) runCallStream(ctx context.Context, o *callOptions, to string, concurrency int) error {
	s := &callStream{stream: a.newStream()}
	s.source, s.meter = stdinName, s.newMeter()
	o.network.onEvent = s.onEvent
	var err error
	if s.caller, err = a.newCaller(ctx, o, to); err != nil {
		return err
	}
	defer s.caller.Close()
	if o.network.endpoint != "" { // so that a mistyped URL is reported once
		if _, err := s.caller.Endpoint(o.network.endpoint); err != nil {
			return err
		}
	}
	s.kept = s.caller.NewRetryFile()

	ctx, stop := untilInterrupted(ctx)
	defer stop()
	pool := pipeline.Pool[*streamCall, *streamCall]{
		Workers: concurrency, Backlog: 16, MaxBytes: 2 * wire.MaxBytes,
		Work: func(calls []*streamCall) *streamCall { return s.send(ctx, calls[0]) },
		Emit: func(_ []*streamCall, call *streamCall) error { s.emit(call); return nil },
		Idle: func() error { _ = s.out.Flush(); return nil }, // the output remembers a failure
	}
	input, lastLine := a.newStream(), 0
	// The pool is not interrupted, so that every call that was started is reported.
	err = pool.Run(context.WithoutCancel(ctx), func(_ context.Context, add pipeline.Add[*streamCall]) error {
		return eachMessage(ctx, input, nil, pipeline.Each(s.lint), func(item wire.Item, call *streamCall) error {
			if err := cmp.Or(ctx.Err(), a.stdout.failure()); err != nil {
				return err
			}
			lastLine = item.Line
			add(len(item.Text), call)
			return nil
		})
	})
	s.summarize()
	if errors.Is(err, context.Canceled) {
		unsent := "nothing"
		if lastLine > 0 {
			unsent = fmt.Sprintf("no envelope that begins after line %d", lastLine)
		}
		return exitError{worseExit(s.code, exitNoAnswer), fmt.Errorf("interrupted; %s was sent", unsent)}
	}
	return cmp.Or(err, exitWith(worseExit(s.code, input.code)))
}

// onEvent counts retries, of which a long stream may have thousands, and shows only a long wait.
func (s *callStream) onEvent(event client.Event) {
	if event.Kind == client.Retrying {
		s.retries.Add(1)
	}
	if event.Kind != client.Retrying || event.Duration >= longWait || s.caller.network.verbose {
		s.showEvent(&s.caller.network, event)
	}
}

func (s *callStream) lint(item wire.Item) *streamCall {
	call := &streamCall{item: item, report: inspect.Lint(item.Text, inspect.LintOptions{})}
	kind := call.report.Summary.Kind
	switch {
	case len(item.Text) == 0:
		call.report, call.err = inspect.Report{}, usagef("standard input holds no envelope; pipe some in, or name a METHOD")
	case len(item.Text) > wire.MaxBytes:
		call.err = exitError{exitWrong, errors.New("not sent")}
	case s.caller.raw:
		call.report.Findings = nil
	case !call.report.OK:
		call.err = exitError{exitWrong, errNotLinted}
	case kind != inspect.Request && kind != inspect.Notification:
		call.err = exitError{exitWrong, errors.New("not sent, because it has no method; --raw sends it as it is")}
	}
	return call
}

func (s *callStream) send(ctx context.Context, call *streamCall) *streamCall {
	if call.err != nil || s.caller.dryRun {
		return call
	}
	call.started = time.Now()
	about := call.report.Summary
	endpoint, err := s.caller.route(ctx, about.Target, catalog.Lookup(about.Method, about.Profile))
	if call.err = err; err == nil {
		call.result, call.err = s.caller.Call(ctx, endpoint, call.item.Text)
	}
	return call
}

func (s *callStream) emit(call *streamCall) {
	s.count++
	s.meter()
	if s.caller.dryRun && call.err == nil {
		call.result.Body = call.item.Text
	}
	_, _ = s.out.Write(s.formatAnswer(call.result.Body)) // the output remembers a failure
	if len(call.report.Findings) > 0 || call.err != nil || call.result.Refused() {
		_ = s.out.Flush()
		s.showFindings(s.source, call.item, &call.report)
	}
	code, place := exitOK, fmt.Sprintf("%s:%d: ", s.source, call.item.Line)
	switch {
	case call.err != nil:
		code = s.exit(s.caller.network.command, fmt.Errorf("%s%w", place, clientFailure(call.err)))
	case call.result.Refused():
		code = exitRefused
		s.showRefusal(place, s.source, call.item, call.result)
	default:
		s.answered++
	}
	s.fail(code)
	s.keep(call, code)
}

// keep saves an envelope that is still to be sent, if sending it again is safe.
func (s *callStream) keep(call *streamCall, code int) {
	if call.result.Unknown {
		s.unknown++
	}
	switch {
	case call.result.Unknown && !call.result.Idempotent:
		s.unsafe++
	case call.result.Unknown || call.result.Transient || code == exitNoAnswer:
		s.repeatable++
		s.kept.Add(call.item.Text, call.started)
	}
}

func (s *callStream) summarize() {
	_ = s.out.Flush()
	s.stderr.progress("")
	retries := s.retries.Load()
	if s.count > 1 && !s.caller.dryRun && (s.answered < s.count || retries > 0 || s.stderr.terminal) {
		parts := []string{fmt.Sprintf("%d envelopes: %d succeeded", s.count, s.answered)}
		if failed := s.count - s.answered; failed > 0 {
			parts = append(parts, fmt.Sprintf("%d did not", failed))
		}
		s.notef("%s, with %d retries", strings.Join(parts, ", "), retries)
	}
	if s.unknown > 0 {
		s.notef("The outcome is unknown for %d of %d: such a call may have taken effect.", s.unknown, s.count)
	}
	if s.unsafe > 0 {
		s.notef("For %d of them no retry is safe, because they have no operation_id.", s.unsafe)
	}
	if s.repeatable > 0 && (s.count > 1 || s.unknown > 0) {
		s.notef("%d of %d can be sent again.", s.repeatable, s.count)
		s.offerRetry(s.caller, s.kept)
	} else {
		s.kept.Discard()
	}
}
