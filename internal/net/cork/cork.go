// Package cork sends several WebSocket messages in one write. The library flushes after each, which
// costs both ends a system call and a TLS record.
package cork

import (
	"bufio"
	"cmp"
	"io"
	"sync"
)

// Writer stands between the library and its connection.
type Writer struct {
	batching sync.Mutex

	mu     sync.Mutex
	out    *bufio.Writer
	corked bool
}

// NewWriter returns a Writer that passes each write on at once, except during [Writer.Batch].
func NewWriter(conn io.Writer) *Writer {
	const tlsRecord = 16 << 10
	return &Writer{out: bufio.NewWriterSize(conn, tlsRecord)}
}

// Batch holds back the messages that write sends, and returns once they are written.
func (w *Writer) Batch(write func() error) error {
	w.batching.Lock()
	defer w.batching.Unlock()
	w.mu.Lock()
	w.corked = true
	w.mu.Unlock()
	err := write()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.corked = false
	return cmp.Or(err, w.out.Flush())
}

// Write never holds back what may be a control frame: after a close frame, the library may hang up at once.
func (w *Writer) Write(p []byte) (int, error) {
	const controlBit = 0x08 // RFC 6455 §5.5
	w.mu.Lock()
	defer w.mu.Unlock()
	n, err := w.out.Write(p)
	if err == nil && (!w.corked || n > 0 && p[0]&controlBit != 0) {
		err = w.out.Flush()
	}
	return n, err
}
