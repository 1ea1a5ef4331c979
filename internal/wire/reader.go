package wire

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/bits"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Item is one text of a stream, with the place where it begins. It may be broken or, by one byte,
// over the size limit: [Parse] says so.
type Item struct {
	Line, Column int // from 1; columns count characters
	Text         []byte
}

// Position returns the line and column in the stream of an offset in the item's text.
func (it Item) Position(offset int) (line, column int) {
	before := it.Text[:min(offset, len(it.Text))]
	breaks := bytes.Count(before, []byte("\n"))
	if line, column = it.Line+breaks, it.Column; breaks > 0 {
		before, column = before[bytes.LastIndexByte(before, '\n')+1:], 1
	}
	return line, column + countCharacters(before)
}

// countCharacters is [utf8.RuneCount] for valid text, without the copy that it makes and eight bytes
// at a time: every finding on a line of 16 MiB needs its column.
func countCharacters(text []byte) int {
	count := len(text)
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		count -= bits.OnesCount64(word &^ (word << 1) & 0x8080808080808080) // the bytes 10xxxxxx
	}
	for _, b := range text {
		if !utf8.RuneStart(b) {
			count--
		}
	}
	return count
}

// Reader cuts a stream into JSON texts, whether they are pretty-printed or one to a line. It only
// follows brackets and quotes, so that parsing can happen elsewhere and in parallel. A broken text
// becomes one item, and the texts around it are unaffected.
type Reader struct {
	// Logs keeps a line that is not JSON together with an indented object that begins at its end.
	Logs bool

	source       io.Reader
	decoded      bool
	err          error
	readSize     int
	pending      []byte // read and not yet returned; never overwritten, because items point into it
	line, column int    // of pending[0]

	inBrokenLine bool // the rest of the current line belongs to the last item
	brokenIndent int  // if not 0, so do the lines that continue a value begun in this column
}

// The buffer starts small, for a run that reads one message.
const firstReadSize, maxReadSize = 16 << 10, 256 << 10

// NewReader reads UTF-8, or UTF-16 that has a byte-order mark.
func NewReader(source io.Reader) *Reader { return &Reader{source: source, line: 1, column: 1} }

// Decode returns source as UTF-8, from which it reads the first byte at once.
func Decode(source io.Reader) io.Reader { return decode(source, new(surrogateCheck)) }

// Next returns the next text, which is never overwritten, or [io.EOF] at the end.
func (r *Reader) Next() (Item, error) {
	r.skipToValue()
	if len(r.pending) == 0 {
		return Item{}, r.err
	}
	size, broken := r.measure()
	if broken && r.Logs && r.pending[0] != '{' {
		if line := bytes.TrimRight(r.pending[:min(size, len(r.pending))], whiteSpace); bytes.HasSuffix(line, []byte("{")) {
			if end, closed := r.matchBrackets(len(line) - 1); closed {
				size = r.endOfLine(end)
			}
		}
	}
	if broken && size == len(r.pending) && r.err != nil && r.err != io.EOF {
		r.pending = nil
		return Item{}, r.err
	}
	size = min(size, MaxBytes+1)
	item := Item{Line: r.line, Column: r.column, Text: r.pending[:size:size]}
	if size < len(r.pending) && r.pending[size] == '\n' {
		size++ // with the line break, no columns need counting
	}
	r.advance(size)
	if broken {
		r.inBrokenLine = r.column > 1
		text := bytes.TrimRight(item.Text, whiteSpace)
		if bytes.Contains(text, []byte("\n")) || item.Column > 1 || bytes.HasSuffix(text, []byte("{")) {
			r.brokenIndent = item.Column
		}
	}
	return item, nil
}

// fill reports whether it read more input.
func (r *Reader) fill() bool {
	for r.err == nil {
		if !r.decoded {
			r.source, r.decoded = Decode(r.source), true
		}
		buffered := len(r.pending)
		if buffered == cap(r.pending) {
			r.readSize = min(max(4*r.readSize, firstReadSize), maxReadSize)
			r.pending = append(make([]byte, 0, min(2*buffered, MaxBytes)+r.readSize), r.pending...)
		}
		var n int
		n, r.err = r.source.Read(r.pending[buffered:cap(r.pending)])
		if r.pending = r.pending[:buffered+n]; n > 0 {
			return true
		}
	}
	return false
}

// has reports whether pending[offset] exists, reading more if needed.
func (r *Reader) has(offset int) bool {
	for offset >= len(r.pending) {
		if !r.fill() {
			return false
		}
	}
	return true
}

func (r *Reader) advance(size int) {
	r.line, r.column = Item{Line: r.line, Column: r.column, Text: r.pending}.Position(size)
	r.pending = r.pending[size:]
}

// skipToValue skips white space, the byte-order marks of joined files, and the rest of a broken text.
func (r *Reader) skipToValue() {
	for r.has(0) {
		switch c := r.pending[0]; {
		case r.inBrokenLine:
			size := bytes.IndexByte(r.pending, '\n') + 1
			if r.inBrokenLine = size == 0; r.inBrokenLine {
				size = len(r.pending)
			}
			r.advance(size)
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
			r.advance(1)
		case c == byteOrderMark[0] && r.has(2) && bytes.HasPrefix(r.pending, byteOrderMark):
			r.pending = r.pending[len(byteOrderMark):]
		case r.brokenIndent > 0 && (r.column > r.brokenIndent || c == '"' || c == '}' || c == ']'):
			r.inBrokenLine = true
		default:
			r.brokenIndent = 0
			return
		}
	}
}

// measure returns the size of the text that pending begins with, and whether it is surely broken.
func (r *Reader) measure() (size int, broken bool) {
	first := r.pending[0]
	if first != '{' && first != '[' {
		if size = r.endOfLine(0); bytes.HasPrefix(r.pending, []byte("-----BEGIN ")) {
			return r.endOfPEM(size), true
		}
		return size, !jsontext.Value(r.pending[:size]).IsValid()
	}
	size, closed := r.matchBrackets(0)
	switch {
	case !closed:
		return size, true
	case r.endsCleanly(size) && (first == '{' || jsontext.Value(r.pending[:size]).IsValid()):
		return size, false
	}
	// The brackets were those of a log prefix, or closed too early: no part of the line is a message.
	return r.endOfLine(size), true
}

// endOfPEM keeps a key that was given by mistake in one item: line by line, nothing would mark it as a secret.
func (r *Reader) endOfPEM(size int) int {
	for line := r.pending[:size]; !bytes.Contains(line, []byte("-----END ")); size += len(line) {
		end := r.endOfLine(size) // it may move pending
		if line = r.pending[size:end]; len(line) == 0 || bytes.ContainsAny(line, "{[") {
			break
		}
	}
	return size
}

// endOfLine returns the offset after the next line break, looking no further than the size limit.
func (r *Reader) endOfLine(from int) int {
	for from <= MaxBytes && r.has(from) {
		if newline := bytes.IndexByte(r.pending[from:], '\n'); newline >= 0 {
			return from + newline + 1
		}
		from = len(r.pending)
	}
	return from
}

// endsCleanly reports whether a line break or another value follows; an object after [1] is taken
// for a log line. It does not wait for a writer that has paused after its value.
func (r *Reader) endsCleanly(offset int) bool {
	for ; offset <= MaxBytes && (offset < len(r.pending) || offset == cap(r.pending) && r.fill()); offset++ {
		if c := r.pending[offset]; c != ' ' && c != '\t' {
			return c == '\n' || c == '\r' || c == r.pending[0] || c == '[' || c == byteOrderMark[0]
		}
	}
	return true
}

// matchBrackets finds the bracket that closes the one at from. If there is none, it returns the
// place where the next text most likely begins.
func (r *Reader) matchBrackets(from int) (size int, closed bool) {
	var (
		open      [MaxDepth]byte
		depth     int
		last      byte // the last byte outside strings that is not white space
		lineStart = -1 // of the current line, while it holds only white space
		restart   int  // the first line that could be a text of its own
	)
	giveUp := func(offset int) (int, bool) {
		if restart > 0 {
			return restart, false
		}
		return r.endOfLine(offset), false
	}
	for i := from; i < MaxBytes && r.has(i); i++ {
		c := r.pending[i]
		switch c {
		case '\n':
			lineStart = i + 1
			continue
		case ' ', '\t', '\r':
			continue
		case '"':
			if i = r.endOfString(i); i == len(r.pending) || r.pending[i] != '"' {
				return giveUp(i)
			}
		case '{', '[':
			if lineStart >= 0 && i-lineStart < r.column {
				if restart == 0 {
					restart = lineStart
				}
				if valueFits := last == ':' || last == '[' || last == ',' && open[depth-1] == '['; !valueFits {
					return giveUp(i)
				}
			}
			if depth == MaxDepth {
				return giveUp(i)
			}
			open[depth] = c
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1, true
			}
		}
		last, lineStart = c, -1
	}
	return giveUp(min(len(r.pending), MaxBytes))
}

var stopsString = [256]bool{'"': true, '\n': true}

// endOfString returns the offset of the quote that closes a string, or of whatever cuts it short.
func (r *Reader) endOfString(quote int) int {
	i := quote + 1
	for i <= MaxBytes && r.has(i) {
		// Most strings are short enough for a loop; IndexByte is far faster on the others.
		text := r.pending
		for short := min(i+16, len(text)); i < short && !stopsString[text[i]]; {
			i++
		}
		if i < len(text) && !stopsString[text[i]] {
			i += indexOfStop(text[i:])
		}
		switch {
		case i == len(text):
		case text[i] == '\n' || text[i-1] != '\\' || backslashesBefore(text, i)%2 == 0:
			return i
		default:
			i++
		}
	}
	return i
}

func indexOfStop(text []byte) int {
	if quote := bytes.IndexByte(text, '"'); quote >= 0 {
		text = text[:quote]
	}
	if newline := bytes.IndexByte(text, '\n'); newline >= 0 {
		return newline
	}
	return len(text)
}

func backslashesBefore(text []byte, offset int) int {
	return offset - len(bytes.TrimRight(text[:offset], `\`))
}
