package cmd

import (
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// nonFatalSignals is not empty because signal.Notify would take that for all. Windows never sends it.
var nonFatalSignals = []os.Signal{syscall.SIGPIPE}

// unbufferedMode prepares to switch off a console's line editing, and with it its echo. Ctrl+C stays
// a signal, and package os takes Ctrl+Z for the end of the input.
func unbufferedMode(console *os.File) (mode lineMode, apply, restore func(), err error) {
	handle := windows.Handle(console.Fd())
	var before uint32
	if err := windows.GetConsoleMode(handle, &before); err != nil {
		return mode, nil, nil, err
	}
	const ctrlD, ctrlU, ctrlW = 0x04, 0x15, 0x17
	mode = lineMode{erase: '\b', eraseWord: ctrlW, eraseLine: ctrlU, end: ctrlD, echo: io.Discard}
	if isTerminal(os.Stderr) {
		mode.echo = os.Stderr
	}
	set := func(state uint32) func() {
		return func() { _ = windows.SetConsoleMode(handle, state) } // it fails only once the console is gone
	}
	return mode, set(before &^ (windows.ENABLE_LINE_INPUT | windows.ENABLE_ECHO_INPUT)), set(before), nil
}

// raise ends the process with the exit code that Go gives to an uncaught Ctrl+C.
func raise(os.Signal) { windows.ExitProcess(uint32(windows.STATUS_CONTROL_C_EXIT)) }
