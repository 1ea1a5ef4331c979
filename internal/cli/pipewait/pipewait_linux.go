package pipewait

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func state(pipe *os.File) (unread int, closed bool) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return 0, false
	}
	_ = raw.Control(func(fd uintptr) { // where nothing can be learned, nothing counts as unread
		// In this order: a reader that takes the last bytes and exits has left nothing unread.
		polled := []unix.PollFd{{Fd: int32(fd)}}
		_, _ = unix.Poll(polled, 0)
		closed = polled[0].Revents&unix.POLLERR != 0
		unread, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ)
	})
	return unread, closed
}

// pause waits for a share of the time already waited. No event announces an empty pipe, and the
// runtime's timers would round a short wait up to a millisecond.
func pause(waited time.Duration) {
	if waited < 50*time.Microsecond {
		_, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		return
	}
	nap := unix.NsecToTimespec(int64(min(waited/4, 5*time.Millisecond)))
	_ = unix.Nanosleep(&nap, nil)
}
