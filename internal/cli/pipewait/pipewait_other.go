//go:build !linux

package pipewait

import (
	"os"
	"time"
)

// Only Linux tells the writing end of a pipe how much is unread.
func state(*os.File) (unread int, closed bool) { return 0, false }

func pause(time.Duration) {}
