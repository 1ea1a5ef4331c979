package agent

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/home/atomicfile"
)

// Anybody can send messages whose signer cannot be looked up, so what is kept of them has bounds.
const (
	heldLifetime = 7 * 24 * time.Hour
	maxHeld      = 10_000
	maxHeldBytes = 256 << 20
)

// heldSuffix carries the version of the format, which is one frame to a file, as it came.
const heldSuffix = ".v1.json"

var errHeldFull = errors.New("too many such messages are waiting already, so this is the only copy")

// heldMessages is the folder of one identity's messages that wait for their signer's document.
type heldMessages struct {
	folder string
	added  chan struct{}

	// These are add's own. It looks at the folder again only when they near the bounds.
	count, bytes int
	counted      time.Time
}

type heldMessage struct {
	path  string
	frame []byte
	since time.Time
}

func (h *heldMessages) add(frame []byte) error {
	full := func() bool { return h.count >= maxHeld || h.bytes+len(frame) > maxHeldBytes }
	if h.counted.IsZero() || full() && time.Since(h.counted) > time.Second {
		h.count, h.bytes, h.counted = 0, 0, time.Now()
		for _, file := range h.files() {
			h.count, h.bytes = h.count+1, h.bytes+int(file.Size())
		}
	}
	if full() {
		return errHeldFull
	}
	if err := os.MkdirAll(h.folder, 0o700); err != nil {
		return err
	}
	sum := sha256.Sum256(frame)
	err := atomicfile.Create(filepath.Join(h.folder, fmt.Sprintf("%x%s", sum[:16], heldSuffix)), frame, 0o600)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	h.count, h.bytes = h.count+1, h.bytes+len(frame)
	select {
	case h.added <- struct{}{}:
	default:
	}
	return nil
}

// files lists the held messages, oldest first. Those of another version are left alone.
func (h *heldMessages) files() (files []fs.FileInfo) {
	entries, _ := os.ReadDir(h.folder) // most identities have no such folder
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), heldSuffix) {
			files = append(files, info)
		}
	}
	slices.SortStableFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	return files
}

func (h *heldMessages) all() iter.Seq[heldMessage] {
	return func(yield func(heldMessage) bool) {
		for _, file := range h.files() {
			path := filepath.Join(h.folder, file.Name())
			// Another listener may have taken it meanwhile.
			if frame, err := os.ReadFile(path); err == nil && !yield(heldMessage{path, frame, file.ModTime()}) {
				return
			}
		}
	}
}

// remove may fail: the message then comes again, and counts as a repeat.
func (m heldMessage) remove() { _ = os.Remove(m.path) }
