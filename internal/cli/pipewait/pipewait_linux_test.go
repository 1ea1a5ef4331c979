package pipewait

import (
	"errors"
	"os"
	"syscall"
	"testing"
	"time"
)

func TestWait(t *testing.T) {
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer write.Close()
	reader := New(write)
	after := func(patience time.Duration, meanwhile func()) error {
		if _, err := write.WriteString("line\n"); err != nil {
			t.Fatal(err)
		}
		reader.patience, reader.lagging = patience, false
		go meanwhile()
		return reader.Wait()
	}
	if err := after(time.Hour, func() { _, _ = read.Read(make([]byte, 64)) }); err != nil || reader.lagging {
		t.Errorf("a line that was read gave %v", err)
	}
	if err := after(time.Millisecond, func() {}); err != nil || !reader.lagging {
		t.Errorf("a reader that is merely slow gave %v", err)
	}
	if err := after(time.Hour, func() { read.Close() }); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("a line that was left unread gave %v", err)
	}
}
