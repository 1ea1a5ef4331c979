package formats

import "io"

// harText passes a HAR on to its decoder, which knows no lines and would buffer a string of any size.
// It notes where lines begin, and shortens strings that are too long for a message, such as a video.
type harText struct {
	source io.Reader
	offset int64 // of the next byte to be passed on

	line      int
	lineStart int64
	starts    []int64 // of the later lines

	inString bool
	length   int // of the current string
	escape   int // the bytes that are left of an escape; -1 right after its backslash
	dropping bool
}

func (t *harText) Read(p []byte) (kept int, err error) {
	for kept == 0 && err == nil && len(p) > 0 {
		var n int
		n, err = t.source.Read(p)
		for _, c := range p[:n] {
			if t.keep(c) {
				if p[kept], kept = c, kept+1; c == '\n' {
					t.starts = append(t.starts, t.offset+int64(kept))
				}
			}
		}
	}
	t.offset += int64(kept)
	return kept, err
}

func (t *harText) keep(c byte) bool {
	const longest = maxText * 3 / 4 // holds the largest message in base64
	switch t.length++; {
	case !t.inString:
		t.inString, t.length = c == '"', 0
	case t.escape < 0 && c == 'u':
		t.escape = len("0000")
	case t.escape != 0:
		t.escape = max(t.escape-1, 0)
	case c == '"':
		t.inString, t.dropping = false, false
	default:
		if t.dropping = t.length > longest; c == '\\' {
			t.escape = -1
		}
	}
	return !t.dropping
}

// position is asked for offsets in rising order. Its columns count bytes.
func (t *harText) position(offset int64) (line, column int) {
	for len(t.starts) > 0 && t.starts[0] <= offset {
		t.line, t.lineStart, t.starts = t.line+1, t.starts[0], t.starts[1:]
	}
	return t.line, int(max(offset-t.lineStart, 0)) + 1
}
