package cmd

import (
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/muesli/termenv"
	"golang.org/x/term"

	"github.com/anpctl/anpctl/internal/cli/render"
)

// output is stdout or stderr. It is safe for concurrent use, and remembers a failed write, which
// then fails the command even if nobody looked at that write's result.
type output struct {
	render.Style
	terminal bool

	// failed is not guarded by mu, so that exit does not wait for a write to a pipe that nobody reads.
	failed atomic.Pointer[error]

	mu     sync.Mutex
	writer io.Writer
	status bool    // a progress line is showing
	beside *output // stderr, if this is stdout: its progress line is erased before a write here
}

func newOutput(w io.Writer, getenv func(string) string) *output {
	o := &output{writer: w, terminal: isTerminal(w)}
	if o.terminal {
		o.Width, _, _ = term.GetSize(int(w.(*os.File).Fd()))
		_, err := termenv.EnableVirtualTerminalProcessing(termenv.NewOutput(w, termenv.WithProfile(termenv.ANSI)))
		o.Color = err == nil && getenv("NO_COLOR") == "" && getenv("TERM") != "dumb"
	}
	return o
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

const eraseLine = "\r\x1b[K"

func (o *output) Write(p []byte) (int, error) {
	if o.terminal && o.beside != nil {
		o.beside.progress("")
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.erase()
	n, err := o.writer.Write(p)
	if err != nil {
		failure := err
		o.failed.CompareAndSwap(nil, &failure)
	}
	return n, err
}

// progress shows one line on a terminal until the next write or call. "" erases it.
func (o *output) progress(line string) {
	if !o.terminal {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.erase()
	if line != "" {
		_, _ = io.WriteString(o.writer, o.Faint(line))
		o.status = true
	}
}

func (o *output) erase() {
	if o.status {
		_, _ = io.WriteString(o.writer, eraseLine)
		o.status = false
	}
}

func (o *output) failure() error {
	if err := o.failed.Load(); err != nil {
		return *err
	}
	return nil
}
