package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf16"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var byteOrderMark = []byte("\uFEFF")

// ErrTooLong is wrapped by the error for a text that is over its limit.
var ErrTooLong = errors.New("over the limit")

// ReadText reads a whole text of at most limit bytes as UTF-8, decoding UTF-16 and dropping a
// byte-order mark. Invalid UTF-8 is left for the caller to find.
func ReadText(r io.Reader, limit int) ([]byte, error) {
	var pairs surrogateCheck
	text, err := io.ReadAll(io.LimitReader(decode(r, &pairs), int64(limit)+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > limit:
		return nil, fmt.Errorf("%w of %s", ErrTooLong, Size(limit))
	case pairs.broken:
		return nil, errors.New("the UTF-16 text holds half of a character")
	}
	return text, nil
}

// ReadTextFile is [ReadText] on a file. Its errors name the file.
func ReadTextFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := ReadText(file, limit)
	if _, named := errors.AsType[*os.PathError](err); err != nil && !named {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return text, err
}

// Size writes a number of bytes as people read it, such as "16 MiB" or "1.2 KiB".
func Size[N int | int64](n N) string {
	bytes := int64(n)
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%.4g GiB", float64((bytes>>10)*10>>20)/10)
	case bytes >= 1<<20:
		return fmt.Sprintf("%.4g MiB", float64(bytes*10>>20)/10)
	case bytes >= 1<<10:
		return fmt.Sprintf("%.4g KiB", float64(bytes*10>>10)/10)
	}
	return fmt.Sprintf("%d B", bytes)
}

// decode returns r as UTF-8. The transformer holds back three bytes, which would stall a slow pipe,
// so it is used only where the first byte can begin a byte-order mark.
func decode(r io.Reader, pairs *surrogateCheck) io.Reader {
	source := bufio.NewReaderSize(r, 16)
	first, err := source.Peek(1)
	switch {
	case err != nil:
		return failedReader{err}
	case first[0] == 0xFE:
		pairs.order = binary.BigEndian
	case first[0] == 0xFF:
		pairs.order = binary.LittleEndian
	case first[0] == byteOrderMark[0]:
		return transform.NewReader(source, unicode.BOMOverride(transform.Nop))
	default:
		return source
	}
	return transform.NewReader(source, transform.Chain(pairs, unicode.BOMOverride(transform.Nop)))
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

// surrogateCheck replaces half a UTF-16 character with NUL, which JSON rejects at that offset.
// The decoder would put U+FFFD there, and the altered text would be signed.
type surrogateCheck struct {
	transform.NopResetter
	order  binary.ByteOrder
	broken bool
}

func (c *surrogateCheck) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		rest := src[read:]
		size := 2
		if len(rest) >= 2 && utf16.IsSurrogate(rune(c.order.Uint16(rest))) {
			size = 4
		}
		switch {
		case len(rest) < size && !atEOF:
			return written, read, transform.ErrShortSrc
		case len(dst)-written < size:
			return written, read, transform.ErrShortDst
		case len(rest) < size, size == 4 && !c.isPair(rest):
			c.broken = true
			written += copy(dst[written:], "\x00\x00")
			read += min(2, len(rest))
		default:
			written += copy(dst[written:], rest[:size])
			read += size
		}
	}
	return written, read, nil
}

func (c *surrogateCheck) isPair(b []byte) bool {
	return utf16.DecodeRune(rune(c.order.Uint16(b)), rune(c.order.Uint16(b[2:]))) != '\uFFFD'
}
