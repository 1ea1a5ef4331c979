package pipe

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

func control(file *os.File, use func(fd int)) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) }) // a closed file has nothing to tell
	}
}

func state(pipe *os.File) (unread int, closed bool) {
	control(pipe, func(fd int) {
		// In this order: a reader that takes the last bytes and exits has left nothing unread.
		polled := []unix.PollFd{{Fd: int32(fd)}}
		_, _ = unix.Poll(polled, 0)
		closed = polled[0].Revents&unix.POLLERR != 0
		unread, _ = unix.IoctlGetInt(fd, unix.TIOCINQ)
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
	nap := unix.NsecToTimespec(int64(min(waited/4, 20*time.Millisecond)))
	_ = unix.Nanosleep(&nap, nil)
}

// makeRoom enlarges a pipe to hold a whole line, which can then be taken back. The system's limit is commonly 1 MiB.
func makeRoom(pipe *os.File, size int) {
	control(pipe, func(fd int) {
		if room, err := unix.FcntlInt(uintptr(fd), unix.F_GETPIPE_SZ, 0); err == nil && room < size {
			_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, size)
		}
	})
}

// takeBack reads what is in the pipe, and reports whether it got there before the reader.
func takeBack(pipe *os.File, size int) (taken bool) {
	control(pipe, func(fd int) {
		end, err := unix.Open(fmt.Sprint("/proc/self/fd/", fd), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err == nil {
			n, _ := unix.Read(end, make([]byte, size))
			taken = n > 0
			unix.Close(end)
		}
	})
	return taken
}

// ancestorReads reports whether a process that may be waiting for this one to exit has the pipe
// open for reading. The next command of a shell pipeline is no such process.
func ancestorReads(pipe *os.File) bool {
	ours, err := pipe.Stat()
	for pid := os.Getppid(); pid > 0 && err == nil; pid = parentOf(pid) {
		open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, path := range open {
			if theirs, err := os.Stat(path); err == nil && os.SameFile(ours, theirs) {
				if link, err := os.Lstat(path); err == nil && link.Mode()&0o400 != 0 { // the link's mode is the access mode
					return true
				}
			}
		}
	}
	return false
}

func parentOf(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := bytes.Cut(status, []byte("\nPPid:\t"))
	number, _, _ := bytes.Cut(rest, []byte("\n"))
	parent, _ := strconv.Atoi(string(number))
	return parent
}
