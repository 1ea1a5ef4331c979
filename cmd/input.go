package cmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/cli/frames"
	"github.com/anpctl/anpctl/internal/cli/pipeline"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/formats"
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

	pointedToInspect bool
}

func (a *app) newStream() *stream { return &stream{app: a, out: bufio.NewWriterSize(a.stdout, 64<<10)} }

// fail records an outcome for the exit code.
func (s *stream) fail(code int) { s.code = worseExit(s.code, code) }

// writeJSON is printJSON through the stream's buffer.
func (s *stream) writeJSON(value any) error { return s.encodeLine(s.out, value) }

// printFindings shows findings on stderr, after flushing stdout.
func (s *stream) printFindings(item wire.Item, findings ...inspect.Finding) {
	_ = s.out.Flush() // the output remembers a failure
	for _, f := range findings {
		fmt.Fprintln(s.stderr, s.stderr.Finding(s.source, item, f))
	}
}

// eachMessage runs work over the JSON texts in files, on all cores, and emit on each result in input
// order. A file without any gives one empty item.
func eachMessage[R any](ctx context.Context, s *stream, files []string,
	work func([]wire.Item) []R, emit func(wire.Item, R) error,
) error {
	split := func(source io.Reader, yield func(wire.Item, int) bool) error {
		empty := true
		err := pipeline.Texts(source, func(item wire.Item, size int) bool {
			empty = false
			return yield(item, size)
		})
		if err == nil && empty {
			yield(wire.Item{Line: 1, Column: 1}, 0)
		}
		return err
	}
	return eachItem(ctx, s, files, pipeline.Stages[wire.Item, R]{Split: split, Work: work, Emit: emit})
}

// splitFrames splits traffic in any format into the frames that pass keep.
func splitFrames(o formats.Options, keep func(*formats.Frame) bool) func(io.Reader, func(*formats.Frame, int) bool) error {
	return func(source io.Reader, yield func(*formats.Frame, int) bool) error {
		return formats.Read(source, o, func(f formats.Frame) bool { return !keep(&f) || yield(&f, f.Size()) })
	}
}

// eachItem runs files through stages. A file that cannot be read is reported, and the others still go through.
func eachItem[T, R any](ctx context.Context, s *stream, files []string, stages pipeline.Stages[T, R]) error {
	if len(files) == 0 {
		files = []string{"-"}
	}
	meter := s.newMeter()
	defer s.stderr.progress("")
	var emitErr error
	emit := stages.Emit
	stages.Idle, stages.Emit = s.out.Flush, func(item T, result R) error {
		s.count++
		meter()
		emitErr = emit(item, result)
		return emitErr
	}
	for _, file := range files {
		err := readItems(ctx, s, file, stages)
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

func readItems[T, R any](ctx context.Context, s *stream, file string, stages pipeline.Stages[T, R]) error {
	name, r, err := s.open(file)
	if err != nil {
		return err
	}
	defer r.Close()
	s.source, s.pointedToInspect = name, false
	return locateFormatError(name, pipeline.Run(ctx, r, stages))
}

// locateFormatError names the file in which a format is broken.
func locateFormatError(name string, err error) error {
	if broken, ok := errors.AsType[*formats.Error](err); ok {
		return exitError{exitWrong, fmt.Errorf("%s:%w", name, broken)}
	}
	return err
}

// pointToInspect says, once for each file, why a message inside a log is not judged.
func (s *stream) pointToInspect(f *formats.Frame) {
	if !s.pointedToInspect {
		s.pointedToInspect = true
		_ = s.out.Flush() // the output remembers a failure
		s.notef("%s:%d: this is a %s with a message inside. Use `anpctl inspect` to judge the messages in it.",
			s.source, f.Line, f.Format)
	}
}

// urlFlag is --url: the URL of requests that do not state their own.
type urlFlag struct{ url *url.URL }

func (f *urlFlag) Type() string { return "URL" }

func (f *urlFlag) String() string {
	if f.url == nil {
		return ""
	}
	return f.url.Redacted()
}

func (f *urlFlag) Set(text string) (err error) {
	f.url, err = url.Parse(strings.TrimSpace(text))
	if err != nil || f.url.Host == "" || !slices.Contains([]string{"http", "https", "ws", "wss"}, f.url.Scheme) {
		return errors.New("give a full URL, such as https://example.com/anp")
	}
	f.url.User, f.url.Fragment = nil, ""
	return nil
}

func (f *urlFlag) bind(command *cobra.Command) {
	command.Flags().Var(f, "url", "the URL that was called, for HTTP requests that state only a path")
	_ = command.RegisterFlagCompletionFunc("url", cobra.NoFileCompletions)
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
	Source          string `json:"source"`
	Line            int    `json:"line"`
	inspect.Report  `json:",inline"`
	frames.Recorded `json:",inline"`
}
