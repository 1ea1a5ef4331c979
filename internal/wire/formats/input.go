package formats

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"sync"

	"github.com/anpctl/anpctl/internal/wire"
)

const (
	// maxHead bounds the headers of one message.
	maxHead = 1 << 20
	// maxText bounds a line, a body or a command. It holds the largest message with its quotes escaped.
	maxText = 2 * wire.MaxBytes
)

// input is a stream that can be looked into ahead, and that counts its lines.
type input struct {
	source  io.Reader
	pending []byte // read and not yet skipped; never overwritten, because frames point into it
	err     error
	line    int // of pending[0]
}

// has reports whether pending[offset] exists, reading more if needed.
func (in *input) has(offset int) bool {
	for offset >= len(in.pending) && in.err == nil {
		size := len(in.pending)
		if size == cap(in.pending) {
			in.pending = slices.Grow(in.pending, max(size, 16<<10))
		}
		var n int
		n, in.err = in.source.Read(in.pending[size:cap(in.pending)])
		in.pending = in.pending[:size+n]
	}
	return offset < len(in.pending)
}

// peekLine returns the line that begins at offset, with its line break. It is empty at the end.
func (in *input) peekLine(offset int) []byte {
	end := offset
	for end-offset < maxText && in.has(end) {
		if newline := bytes.IndexByte(in.pending[end:], '\n'); newline >= 0 {
			return in.pending[offset : end+newline+1]
		}
		end = len(in.pending)
	}
	return in.pending[offset:end]
}

// skip consumes bytes that have been looked at, and returns them.
func (in *input) skip(size int) []byte {
	text := in.pending[:size:size]
	in.pending, in.line = in.pending[size:], in.line+bytes.Count(text, []byte("\n"))
	return text
}

func (in *input) nextLine() []byte { return in.skip(len(in.peekLine(0))) }

// Read hands the rest of the input to another reader. It counts no lines.
func (in *input) Read(p []byte) (n int, err error) {
	if len(in.pending) == 0 && in.err == nil {
		n, in.err = in.source.Read(p)
		return n, in.err
	} else if len(in.pending) == 0 {
		return 0, in.err
	}
	n = copy(p, in.pending)
	in.pending = in.pending[n:]
	return n, nil
}

// cause prefers a failed read to the error that followed from it.
func (in *input) cause(err error) error {
	if in.err != nil && in.err != io.EOF {
		return in.err
	}
	return err
}

// lazyRegexp keeps the compiling of a pattern out of every command's start.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
