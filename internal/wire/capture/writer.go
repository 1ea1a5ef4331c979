package capture

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
)

// Writer appends frames to a capture. It is safe for concurrent use.
type Writer struct {
	mu   sync.Mutex
	file *os.File
	err  error
}

// Create starts a capture that only its owner can read. If path exists, the error is [fs.ErrExist].
func Create(path string) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s: %w, and a capture is never written over one; choose another name", path, fs.ErrExist)
	}
	if err != nil {
		return nil, err
	}
	return &Writer{file: file}, nil
}

// Write adds a frame, with its secrets masked. Nothing is buffered, so a killed process loses at
// most the line that it was writing. Once the file has failed, every later Write fails too.
func (w *Writer) Write(f Frame) error {
	if !f.masked {
		f, _ = f.Masked()
	}
	line, err := encode(f)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		_, w.err = w.file.Write(line)
	}
	return w.err
}

// Close ends the capture, and reports whether every frame reached the file.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return errors.Join(w.err, w.file.Close())
}
