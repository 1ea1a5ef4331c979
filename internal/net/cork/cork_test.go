package cork

import (
	"errors"
	"io"
	"slices"
	"testing"
)

type recorder struct {
	writes []string
	err    error
}

func (r *recorder) Write(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	r.writes = append(r.writes, string(p))
	return len(p), nil
}

func TestWriter(t *testing.T) {
	const text, closing = "\x81\x01a", "\x88\x00"
	conn := new(recorder)
	w := NewWriter(conn)
	send := func(frames ...string) func() error {
		return func() (err error) {
			for _, frame := range frames {
				_, err = io.WriteString(w, frame)
			}
			return err
		}
	}
	err := errors.Join(send(text)(), w.Batch(send(text, text)), w.Batch(send(text, closing, text)), send(text)())
	if want := []string{text, text + text, text + closing, text, text}; err != nil || !slices.Equal(conn.writes, want) {
		t.Errorf("wrote %q, %v; want %q", conn.writes, err, want)
	}
	conn.err = io.ErrClosedPipe
	if err := w.Batch(send(text)); !errors.Is(err, conn.err) {
		t.Errorf("a batch that was not written gives %v", err)
	}
}
