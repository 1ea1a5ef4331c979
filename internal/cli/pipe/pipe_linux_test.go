package pipe

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func TestALineCountsOnceItIsRead(t *testing.T) {
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer write.Close()
	w, line := NewWriter(write, write), []byte("line\n")

	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	if err := w.WriteLine(interrupted, []byte("never read\n")); !errors.Is(err, context.Canceled) {
		t.Errorf("a line that was not read by the interrupt gave %v", err)
	}

	got := make(chan string)
	go func() {
		buffer := make([]byte, 64)
		n, _ := read.Read(buffer)
		got <- string(buffer[:n])
		for unread := 0; unread == 0; {
			unread, _ = state(write)
		}
		read.Close()
	}()
	if err := w.WriteLine(t.Context(), line); err != nil || <-got != "line\n" {
		t.Errorf("a line that was read gave %v, or the one before it was still in the pipe", err)
	}
	if err := w.WriteLine(t.Context(), line); !errors.Is(err, syscall.EPIPE) || !w.Closed() {
		t.Errorf("a line that was left unread gave %v", err)
	}
}

// fullDisk has room for some bytes.
type fullDisk struct {
	io.Writer
	room int
}

func (d *fullDisk) Write(p []byte) (int, error) {
	n, _ := d.Writer.Write(p[:min(len(p), d.room)])
	if d.room -= n; n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func TestAFullDiskLeavesNoHalfLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	w := NewWriter(&fullDisk{file, 9}, file)
	first, second := w.WriteLine(t.Context(), []byte("first\n")), w.WriteLine(t.Context(), []byte("second\n"))
	if text, _ := os.ReadFile(path); first != nil || !errors.Is(second, syscall.ENOSPC) || string(text) != "first\n" {
		t.Errorf("got %v and %v, and the file holds %q", first, second, text)
	}
}

func TestAnInterruptedLongLineLeavesNothingInThePipe(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	_ = w.SetWriteDeadline(time.Now().Add(10 * time.Second))
	err = NewWriter(w, w).WriteLine(ctx, make([]byte, 200_000))
	w.Close()
	if left, _ := io.ReadAll(r); !errors.Is(err, context.Canceled) || len(left) > 0 {
		t.Errorf("%v, and the reader got %d bytes", err, len(left))
	}
}
