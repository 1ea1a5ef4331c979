//go:build unix

package main

import (
	"os"
	"runtime"
	"syscall"
)

// peakMemory returns a finished process's peak resident size. Linux counts this program's own peak
// into it, so inputs are streamed to files and never held here.
func peakMemory(state *os.ProcessState) int64 {
	peak := int64(state.SysUsage().(*syscall.Rusage).Maxrss) //nolint:unconvert // it is an int32 on some systems
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak << 10
}
