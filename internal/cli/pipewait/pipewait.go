// Package pipewait tells when what was written to a pipe has been read. A successful write only
// means that the bytes are in the pipe's buffer, where they are lost if the reader exits, as head does.
package pipewait

import (
	"io"
	"os"
	"syscall"
	"time"
)

// patience is how long a reader may leave a line unread. One that reads only when the writer has
// exited must not be waited for.
const patience = 2 * time.Second

// Reader is the far end of a pipe.
type Reader struct {
	pipe     *os.File // nil if the writer is no pipe
	patience time.Duration
	lagging  bool // the reader outlasted the patience, and has not caught up since
}

// New returns the reader of w. If w is no pipe, or the system cannot tell, Wait returns at once.
func New(w io.Writer) *Reader {
	r := &Reader{patience: patience}
	if file, ok := w.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
			r.pipe = file
		}
	}
	return r
}

// Wait returns when the pipe is empty, or with syscall.EPIPE if the reader has left something unread for good.
func (r *Reader) Wait() error {
	if r.pipe == nil {
		return nil
	}
	start := time.Now()
	for {
		unread, closed := state(r.pipe)
		switch waited := time.Since(start); {
		case unread == 0:
			r.lagging = false
			return nil
		case closed:
			return syscall.EPIPE
		case waited > r.patience || r.lagging && waited > time.Millisecond:
			r.lagging = true
			return nil
		default:
			pause(waited)
		}
	}
}
