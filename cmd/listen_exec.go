package cmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/cli/pipe"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// commandHandler is listen --exec. A message reaches the command on its standard input, and in no other way.
type commandHandler struct {
	*app
	self    *agent.Agent
	command string
	reply   bool
	failed  atomic.Bool
}

func (h *commandHandler) handle(ctx context.Context, m inbox.Message) error {
	// Every command would fail on its output, and listen would never end.
	if file, _ := h.stdout.writer.(*os.File); !h.reply && pipe.NewWriter(nil, file).Closed() {
		return syscall.EPIPE
	}
	output, err := h.run(ctx, append(wire.AsLine(m.Readable()), '\n'))
	if err == nil && output != "" {
		err = h.self.AutoReply(ctx, m, output)
	}
	switch id := safetext.Quote(m.MessageID); {
	case err == nil:
		return nil
	case errors.Is(err, agent.ErrNoReply):
		h.notef("note: message %s: %v", id, err)
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		h.failed.Store(true)
		fmt.Fprintln(h.stderr, h.stderr.Bad("not handled:"), safetext.Lines(
			fmt.Sprintf("message %s: %v; the next run offers it again", id, err)))
		return agent.ErrNotHandled
	}
}

// run returns the text of the reply, if one is wanted.
func (h *commandHandler) run(ctx context.Context, line []byte) (string, error) {
	shell := []string{"sh", "-c"}
	if runtime.GOOS == "windows" {
		shell = []string{"cmd", "/C"}
	}
	command := exec.CommandContext(ctx, shell[0], shell[1], h.command)
	command.Cancel = func() error { return terminate(command.Process) }
	command.WaitDelay = 2 * time.Second // and then it is killed
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(line), h.stdout.writer, h.stderr.writer
	var output limitedBuffer
	if h.reply {
		command.Stdout = &output
	}
	// Only the exit code counts: a command may leave a child behind, or finish its work on a signal.
	err := command.Run()
	switch text := strings.TrimRight(string(output.kept), "\r\n"); {
	case len(output.kept) > wire.MaxBytes:
		return "", fmt.Errorf("the command printed more than the %s that a message may have", wire.Size(wire.MaxBytes))
	case command.ProcessState == nil || !command.ProcessState.Success():
		return "", fmt.Errorf("the command failed: %w", err)
	case !utf8.ValidString(text):
		return "", errors.New("what the command printed is not valid UTF-8")
	default:
		return text, nil
	}
}

// terminate sends SIGTERM to a process and, on Linux, to all that it has started: a shell passes no signal on.
// A process group of their own would cut them off from the terminal.
func terminate(process *os.Process) error {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", process.Pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list) // it may have ended
		for field := range strings.FieldsSeq(string(children)) {
			pid, _ := strconv.Atoi(field)
			if child, err := os.FindProcess(pid); err == nil && pid > 0 {
				defer terminate(child) //nolint:errcheck // after the shell, which would go on to its next step
			}
		}
	}
	return process.Signal(syscall.SIGTERM)
}

// limitedBuffer keeps little more than the largest message.
type limitedBuffer struct{ kept []byte }

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if len(b.kept) > wire.MaxBytes {
		return 0, wire.ErrTooLong
	}
	b.kept = append(b.kept, p...)
	return len(p), nil
}
