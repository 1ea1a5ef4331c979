// Package tui is the inspector's screen. It reads checked frames from a [traffic.Log], and never
// blocks: slow work runs as a command and comes back as a message.
package tui

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/anpctl/anpctl/inspect"
	_ "github.com/anpctl/anpctl/internal/cli/termquiet" // keeps Bubble Tea from querying the terminal
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Config is what the screen shows and can do.
type Config struct {
	Log    *traffic.Log
	Filter *traffic.Filter
	// Title names the source, and Recording the capture that is being written, if any.
	Title, Recording string
	// Follow starts with the newest frame selected, and keeps it so.
	Follow bool
	Color  bool

	Explain func(context.Context, *traffic.Entry) []inspect.Proof
	Save    func(path string, entries []*traffic.Entry) error
	Copy    func(text string) error
	// Composer is nil if there is no connection of the user's own.
	Composer Composer
}

// Composer writes and sends messages. Its methods are called off the event loop.
type Composer interface {
	Self() string
	Template(ctx context.Context, method *catalog.Method, to string) ([]byte, error)
	Sign(message []byte) ([]byte, error)
	Send(ctx context.Context, message []byte) error
}

// Run shows the screen on a terminal while fill adds to the log, until the user leaves or a signal
// comes. It restores the terminal, stops fill and returns its error.
func Run(ctx context.Context, terminal io.Writer, config Config, fill func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	program := tea.NewProgram(newModel(ctx, config),
		tea.WithOutput(terminal), tea.WithAltScreen(), tea.WithMouseCellMotion(), tea.WithoutSignalHandler())
	defer context.AfterFunc(ctx, program.Quit)()

	filled := make(chan error, 1)
	go func() {
		err := traffic.Guard(func() error { return fill(ctx) })
		filled <- err
		program.Send(endedMsg{err})
	}()
	_, err := program.Run()
	stop()
	return errors.Join(err, <-filled)
}
