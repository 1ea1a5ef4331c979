//go:build !linux

package pipe

import (
	"os"
	"time"
)

// Only Linux tells the writing end of a pipe how much is unread, so the rest is never reached.
func state(*os.File) (unread int, closed bool) { return 0, false }

func pause(time.Duration)         {}
func takeBack(*os.File, int) bool { return false }
func ancestorReads(*os.File) bool { return false }

func makeRoom(*os.File, int) {}
