package cmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/cli/pipeline"
	"github.com/anpctl/anpctl/internal/wire"
)

// stdinName stands for standard input in reports.
const stdinName = "<stdin>"

// open opens a file argument, of which "-" is standard input, and returns its name for reports.
func (a *app) open(path string) (name string, r io.ReadCloser, err error) {
	if path != "-" {
		r, err = os.Open(path)
		return path, r, err
	}
	r = a.openStdin()
	if isTerminal(a.stdin) {
		a.notef("Reading standard input: paste it, then press Ctrl+D. Or name a file.")
	}
	return stdinName, r, nil
}

// readText reads a whole file argument as UTF-8, up to the size of a message.
func (a *app) readText(path string) (name string, text []byte, err error) {
	name, r, err := a.open(path)
	if err != nil {
		return name, nil, err
	}
	defer r.Close()
	if text, err = wire.ReadText(r, wire.MaxBytes); err != nil {
		return name, nil, exitError{inputExit(err), fmt.Errorf("%s: %w", name, err)}
	}
	return name, text, nil
}

// readObject reads a file argument that holds one JSON object.
func (a *app) readObject(path string) (wire.Value, error) {
	name, text, err := a.readText(path)
	if err != nil {
		return wire.Value{}, err
	}
	object, err := wire.ParseObject(text)
	if err != nil {
		return wire.Value{}, exitError{exitWrong, wire.Locate(err, name, text)}
	}
	return object, nil
}

func inputExit(err error) int {
	if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
		return exitUsage
	}
	return exitWrong
}

// stream is a run over the messages of a command's file arguments.
type stream struct {
	*app
	out    *bufio.Writer // stdout, flushed whenever the input pauses
	source string        // the file being read
	count  int           // the messages so far
	code   int           // the exit code so far
}

func (a *app) newStream() *stream { return &stream{app: a, out: bufio.NewWriterSize(a.stdout, 64<<10)} }

// fail records an outcome for the exit code.
func (s *stream) fail(code int) { s.code = worseExit(s.code, code) }

// writeJSON is printJSON through the stream's buffer.
func (s *stream) writeJSON(value any) error { return s.encodeLine(s.out, value) }

// complain shows findings on stderr, after flushing stdout.
func (s *stream) complain(item wire.Item, findings ...inspect.Finding) {
	_ = s.out.Flush() // the output remembers a failure
	for _, f := range findings {
		fmt.Fprintln(s.stderr, s.stderr.Finding(s.source, item, f))
	}
}

// eachMessage runs work over the messages in files, on all cores, and emit on each result in input
// order. A file without any message gives one empty item. A file that cannot be read is reported,
// and the others still go through.
func eachMessage[R any](ctx context.Context, s *stream, files []string,
	work func([]wire.Item) []R, emit func(wire.Item, R) error,
) error {
	if len(files) == 0 {
		files = []string{"-"}
	}
	meter := s.newMeter()
	defer s.stderr.progress("")
	var emitErr error
	stages := pipeline.Stages[R]{Work: work, Idle: s.out.Flush, Emit: func(item wire.Item, result R) error {
		s.count++
		meter()
		emitErr = emit(item, result)
		return emitErr
	}}
	for _, file := range files {
		err := readMessages(ctx, s, file, stages)
		if flushErr := s.out.Flush(); flushErr != nil {
			return flushErr
		}
		if emitErr != nil || ctx.Err() != nil {
			return err
		}
		if err != nil {
			s.fail(s.exit(nil, err))
		}
	}
	return nil
}

func readMessages[R any](ctx context.Context, s *stream, file string, stages pipeline.Stages[R]) error {
	name, r, err := s.open(file)
	if err != nil {
		return err
	}
	defer r.Close()
	s.source = name
	before := s.count
	if err := pipeline.Run(ctx, r, stages); err != nil || s.count > before {
		return err
	}
	empty := wire.Item{Line: 1, Column: 1}
	return stages.Emit(empty, stages.Work([]wire.Item{empty})[0])
}

// newMeter returns a function to call for each message, which shows progress on long work.
func (s *stream) newMeter() func() {
	if !s.stderr.terminal {
		return func() {}
	}
	start := time.Now()
	due := start.Add(500 * time.Millisecond)
	return func() {
		if now := time.Now(); now.After(due) {
			due = now.Add(100 * time.Millisecond)
			s.stderr.progress(fmt.Sprintf("%d messages, %.0f a second",
				s.count, float64(s.count)/now.Sub(start).Seconds()))
		}
	}
}

// reportLine is what lint, verify and inspect print for each message under --json.
type reportLine struct {
	Source         string `json:"source"`
	Line           int    `json:"line"`
	inspect.Report `json:",inline"`
}
