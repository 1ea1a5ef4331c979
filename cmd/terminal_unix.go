//go:build unix

package cmd

import (
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// nonFatalSignals do not end the process while it reads a terminal. After SIGCONT the mode is set
// again, since the shell has had the terminal. Catching SIGPIPE turns it into a failed write, so
// that the command exits cleanly.
var nonFatalSignals = []os.Signal{syscall.SIGCONT, syscall.SIGPIPE}

// unbufferedMode prepares to switch off a terminal's line editing. Its echo and signal keys stay on.
func unbufferedMode(terminal *os.File) (mode lineMode, apply, restore func(), err error) {
	fd := int(terminal.Fd())
	before, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return mode, nil, nil, err
	}
	mode = lineMode{
		erase: before.Cc[unix.VERASE], eraseWord: before.Cc[unix.VWERASE],
		eraseLine: before.Cc[unix.VKILL], end: before.Cc[unix.VEOF],
		echo: terminal, showsKeys: true,
	}
	if before.Lflag&unix.ECHO == 0 {
		mode.echo = io.Discard
	} else if before.Lflag&unix.ECHOCTL != 0 {
		mode.keyWidth = len("^?")
	}
	during := *before
	during.Lflag &^= unix.ICANON
	during.Cc[unix.VMIN], during.Cc[unix.VTIME] = 1, 0
	set := func(state *unix.Termios) func() {
		return func() { _ = unix.IoctlSetTermios(fd, setTermios, state) } // it fails only once the terminal is gone
	}
	return mode, set(&during), set(before), nil
}

// raise ends the process as a signal would have, had it not been caught.
func raise(s os.Signal) {
	_ = syscall.Kill(os.Getpid(), s.(syscall.Signal))
	time.Sleep(time.Second) // it arrives on another thread, and must come before an ordinary exit
}
