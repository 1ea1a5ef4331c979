package cmd

import (
	"errors"
	"runtime"
	"syscall"
)

// isClosedPipe reports whether a write failed because the pipe's reader has gone.
func isClosedPipe(err error) bool { return isClosedPipeOn(runtime.GOOS, err) }

func isClosedPipeOn(system string, err error) bool {
	// ERROR_BROKEN_PIPE and ERROR_NO_DATA. Other systems give these numbers other meanings.
	const brokenPipe, noData = syscall.Errno(109), syscall.Errno(232)
	return errors.Is(err, syscall.EPIPE) || system == "windows" && (errors.Is(err, brokenPipe) || errors.Is(err, noData))
}
