package cmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// app is what every command gets from its surroundings.
type app struct {
	stdin          io.Reader
	stdout, stderr *output
	getenv         func(string) string

	json         bool
	identityName string // as given with -i

	store func() (*keys.Store, error) // the identities of this home, opened once
}

func newApp(stdin io.Reader, stdout, stderr io.Writer, getenv func(string) string) *app {
	a := &app{stdin: stdin, stdout: newOutput(stdout, getenv), stderr: newOutput(stderr, getenv), getenv: getenv}
	a.stdout.beside = a.stderr
	a.store = sync.OnceValues(a.openStore)
	return a
}

func (a *app) home() (home.Dir, error) { return home.Find(a.getenv) }

// notef tells the user something on stderr. Control characters are escaped.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, safetext.Lines(fmt.Sprintf(format, args...)))
}

// printJSON writes a value to stdout as one line.
func (a *app) printJSON(value any) error { return a.encodeLine(a.stdout, value) }

func (a *app) encodeLine(w io.Writer, value any) error {
	line, err := marshalLine(value)
	if err != nil {
		return err
	}
	if a.stdout.terminal {
		line = safetext.JSON(line)
	}
	_, err = w.Write(line)
	return err
}

func marshalLine(value any) ([]byte, error) {
	line, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	return append(line, '\n'), err
}

// printMessage writes a JSON text to stdout, as formatMessage lays it out.
func (a *app) printMessage(message []byte) error {
	_, err := a.stdout.Write(a.formatMessage(wire.Compact(message)))
	return err
}

// formatMessage leaves a compact message on its line for a pipe, and indents it for a person.
// No string or number changes its value either way.
func (a *app) formatMessage(compact []byte) []byte {
	if a.stdout.terminal {
		if !a.json {
			compact = wire.Indent(compact)
		}
		compact = safetext.JSON(compact)
	}
	return append(compact[:len(compact):len(compact)], '\n')
}

// catchesInterrupts is set once the command handles Ctrl+C and SIGTERM. Like signals, it belongs to the process.
var catchesInterrupts atomic.Bool

// untilInterrupted gives a command that has something to finish the first Ctrl+C or SIGTERM as a
// cancelled context. A second one ends the process.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	catchesInterrupts.Store(true)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
