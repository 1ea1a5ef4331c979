package files

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
)

// MaxStreamBytes bounds what is read from a pipe or a device, which may never end.
const MaxStreamBytes = 1 << 30

// Source is something to upload. Its Attachment has a Name, a MediaType, a Size and perhaps Encryption.
type Source struct {
	Attachment
	// Content is read once for each attempt.
	Content io.ReaderAt

	file   *os.File
	opened os.FileInfo // nil for a copy, which nobody else can change
}

// Open opens a file for uploading. The caller must close it.
func Open(path string) (*Source, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		return newSource(filepath.Base(path), file, info.Size(), info), nil
	}
	defer file.Close()
	if err != nil {
		return nil, err
	} else if info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; name the files in it, or pack it first, as with tar", path)
	}
	return Spool(filepath.Base(path), file) // a pipe, or a file that states no size, as those in /proc do
}

// Spool copies a stream to a temporary file, since an upload must state its size first.
func Spool(name string, r io.Reader) (*Source, error) {
	file, err := os.CreateTemp("", "anpctl-upload-*")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // Windows cannot yet, so Close tries again
	size, err := io.Copy(file, io.LimitReader(r, MaxStreamBytes+1))
	if err == nil && size > MaxStreamBytes {
		err = fmt.Errorf("it is over %s; save it to a file first", wire.Size(MaxStreamBytes))
	}
	s := newSource(name, file, size, nil)
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("could not read %s: %w", name, err)
	}
	return s, nil
}

func newSource(name string, file *os.File, size int64, opened os.FileInfo) *Source {
	s := &Source{Content: file, file: file, opened: opened}
	s.Name, s.Size = strings.ToValidUTF8(name, "_"), size
	if s.MediaType = mime.TypeByExtension(filepath.Ext(name)); s.MediaType == "" {
		head := make([]byte, 512)
		n, _ := file.ReadAt(head, 0) // the upload reports a failure
		s.MediaType = http.DetectContentType(head[:n])
	}
	s.MediaType, _, _ = strings.Cut(s.MediaType, ";") // a charset would be a guess
	return s
}

// Close releases the file.
func (s *Source) Close() {
	if s.file == nil {
		return
	}
	s.file.Close()
	if s.opened == nil {
		_ = os.Remove(s.file.Name())
	}
}

var errChanged = errors.New("it changed while it was read; send it again once it is complete")

// Unchanged fails if the file has been written to since it was opened.
func (s *Source) Unchanged() error {
	if s.opened == nil {
		return nil
	}
	now, err := s.file.Stat()
	if err == nil && (now.Size() != s.opened.Size() || !now.ModTime().Equal(s.opened.ModTime())) {
		return errChanged
	}
	return err
}

func (s *Source) digest(ctx context.Context) ([]byte, error) {
	hash, content := sha256.New(), io.NewSectionReader(s.Content, 0, s.Size)
	for ctx.Err() == nil {
		if _, err := io.CopyN(hash, content, 16<<20); err == io.EOF {
			return hash.Sum(nil), s.Unchanged()
		} else if err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}
