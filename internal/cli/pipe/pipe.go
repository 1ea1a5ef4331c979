// Package pipe writes lines so that the writer knows which of them were read. A successful write
// only means that the bytes are in a pipe's buffer, where they are lost if the reader exits.
package pipe

import (
	"context"
	"io"
	"os"
	"syscall"
	"time"
)

const (
	// readAfterInterrupt is how long a reader still has for a line once the writer is interrupted.
	readAfterInterrupt = time.Second
	// parentTimeout is how long a line may stay unread before the reader is suspected of waiting for
	// the writer to exit.
	parentTimeout = 2 * time.Second
)

// Writer writes to a file, a terminal or a pipe.
type Writer struct {
	// WillExit says that the process ends by itself, so its parent may wait for that before it reads.
	WillExit bool

	w           io.Writer
	file        *os.File
	mode        os.FileMode
	parentWaits bool
}

// NewWriter returns a writer to w, whose bytes end up in file. file may be nil.
func NewWriter(w io.Writer, file *os.File) *Writer {
	mode := os.ModeIrregular
	if info, err := file.Stat(); err == nil {
		mode = info.Mode().Type()
	}
	return &Writer{w: w, file: file, mode: mode}
}

// WriteLine returns nil once the line has been read, or written where the system cannot tell.
// Only one line is in a pipe at a time, since a reader such as head takes all that is there.
func (w *Writer) WriteLine(ctx context.Context, line []byte) error {
	if w.mode == os.ModeNamedPipe && len(line) > os.Getpagesize() {
		makeRoom(w.file, len(line))
	}
	n, err := w.w.Write(line)
	switch {
	case err != nil && n > 0 && w.mode.IsRegular():
		w.removeTail(int64(n))
	case err == nil && w.mode == os.ModeNamedPipe:
		return w.wait(ctx, len(line))
	}
	return err
}

// removeTail takes the part of a line that fitted on a full disk off the end of the file again.
func (w *Writer) removeTail(n int64) {
	end, err := w.file.Seek(0, io.SeekCurrent)
	if info, statErr := w.file.Stat(); err == nil && statErr == nil && info.Size() == end && w.file.Truncate(end-n) == nil {
		_, _ = w.file.Seek(end-n, io.SeekStart) // the shell may share the offset with a later command
	}
}

func (w *Writer) wait(ctx context.Context, size int) error {
	start, checkParent := time.Now(), w.WillExit
	var interrupted time.Time
	for {
		unread, closed := state(w.file)
		waited := time.Since(start)
		switch {
		case unread == 0:
			w.parentWaits = false
			return nil
		case closed:
			return syscall.EPIPE
		case w.parentWaits:
			return nil
		case ctx.Err() != nil && interrupted.IsZero():
			interrupted = time.Now()
		case ctx.Err() != nil && time.Since(interrupted) > readAfterInterrupt:
			// Left there, the line could be read after all, and then again from the next run.
			if unread == size && takeBack(w.file, size) {
				return ctx.Err()
			}
			if unread, _ = state(w.file); unread > 0 {
				return ctx.Err()
			}
		case checkParent && waited > parentTimeout:
			checkParent, w.parentWaits = false, ancestorReads(w.file)
		default:
			pause(waited)
		}
	}
}

// Closed reports whether the reader of a pipe is known to have gone.
func (w *Writer) Closed() bool {
	if w.mode != os.ModeNamedPipe {
		return false
	}
	_, closed := state(w.file)
	return closed
}
