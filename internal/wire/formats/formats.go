// Package formats reads traffic in the forms that people have it in: raw HTTP, curl's output, a curl
// command, HAR, logs, captures and plain JSON. Each has a small reader, and all yield the same frames.
// docs/traffic-formats.md describes them.
package formats

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/capture"
)

// Format is the name of a form of traffic, as messages give it.
type Format string

// The formats.
const (
	JSON        Format = "JSON"
	Capture     Format = "capture"
	RawHTTP     Format = "raw HTTP" // also the output of curl -i
	CurlVerbose Format = "curl -v output"
	CurlCommand Format = "curl command"
	HAR         Format = "HAR"
	LogRecord   Format = "JSON log record"
	LogLine     Format = "log line"
	Wscat       Format = "wscat transcript"
)

// IsLog reports whether the format wraps messages in other text, which nobody signed.
func (f Format) IsLog() bool { return f == LogRecord || f == LogLine || f == Wscat }

// Frame is a frame, with what its format could not keep of it. Its Note says what is lost.
type Frame struct {
	capture.Frame
	Format Format
	// HeadLost means that a header or URL under the request's HTTP signature is masked or left out.
	HeadLost bool
}

// Item returns the frame's data with its place in the input.
func (f *Frame) Item() wire.Item { return wire.Item{Line: f.Line, Column: f.Column, Text: f.Data} }

// Size is about how many bytes the frame holds.
func (f *Frame) Size() int {
	size := len(f.Data)
	if f.HTTP != nil {
		for _, header := range []http.Header{f.HTTP.RequestHeader, f.HTTP.ResponseHeader} {
			for name, values := range header {
				for _, value := range values {
					size += len(name) + len(value)
				}
			}
		}
	}
	return size
}

// Error is broken input, after which nothing more is read.
type Error struct {
	Format       Format
	Line, Column int
	Reason       string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%d:%d: invalid %s: %s", e.Line, e.Column, e.Format, e.Reason)
}

// Options say how traffic is read.
type Options struct {
	// URL is that of requests which do not state their own. If it has no path, each keeps its own.
	URL *url.URL
	// Unwrap yields the messages inside logs, and skips their other lines. Without it, a line that
	// holds a message is yielded whole, with a Format that [Format.IsLog].
	Unwrap bool
}

// Read yields the frames of source, whose format it recognises, until yield returns false.
// An empty source gives one empty message, for its judge to report.
func Read(source io.Reader, o Options, yield func(Frame) bool) error {
	r := &reader{Options: o, input: input{source: wire.Decode(source), line: 1}, yield: yield}
	err := r.cause(r.readAll())
	if err == nil && !r.emitted && !r.recognised {
		r.emit((&head{format: JSON, line: 1}).message(nil))
	}
	return err
}

func (r *reader) readAll() (err error) {
	r.restoreLineFeeds()
	for err == nil && !r.stopped && r.skipFiller() {
		switch {
		case r.atHAR(0):
			err = r.readHAR()
		case r.atJSON():
			return r.readJSON()
		case isStartLine(r.peekLine(0)):
			err = r.readHTTP()
		case isVerboseLine(r.peekLine(0)):
			err = r.readVerbose()
		case commandStart().Match(r.peekLine(0)):
			err = r.readCommand()
		default:
			return r.readJSON()
		}
		r.recognised = true
	}
	return err
}

// restoreLineFeeds converts an input whose lines end in CR alone. To JSON, a CR is white space as it is.
func (r *reader) restoreLineFeeds() {
	if !r.has(0) || r.atJSON() {
		return
	}
	line := r.peekLine(0)
	if bytes.ContainsRune(bytes.TrimSpace(line), '\r') && !r.has(len(line)) {
		r.pending = bytes.ReplaceAll(line, []byte("\r"), []byte("\n"))
	}
}

type reader struct {
	Options
	input
	yield            func(Frame) bool
	emitted, stopped bool
	recognised       bool // some of the input was in a format other than JSON

	exchanges int   // so far; it names their connections
	open      *head // the last request, until its answer is read
}

func (r *reader) emit(f Frame) {
	if f.HTTP != nil && r.URL != nil {
		x := *f.HTTP
		x.URL = completeURL(x.URL, r.URL)
		if f.IsSigned() && x.URL == f.HTTP.URL && !strings.HasPrefix(x.URL, r.URL.String()) {
			f.addNote("the request states its own URL, so the one that was given is not used")
		}
		f.HTTP = &x
	}
	r.emitted, r.stopped = true, r.stopped || !r.yield(f)
}

// completeURL returns target if that is a full URL, and otherwise given.
func completeURL(target string, given *url.URL) string {
	stated, err := url.Parse(target)
	switch {
	case err == nil && stated.Host != "" && stated.Scheme != "":
		return target
	case given.RawQuery == "" && (given.Path == "" || err == nil && given.Path == stated.Path):
		return given.Scheme + "://" + given.Host + target
	}
	return given.String()
}

var filler = lazyRegexp(`^(\s*$|#|//|` + "```" + `|Note: |Warning: |curl: \(\d+\) |` +
	` *% Total +% Received| +Dload +Upload)`)

// skipFiller skips what stands around HTTP messages: blank lines, comments, code fences, and curl's
// remarks and progress meter. It reports whether anything follows. Before JSON it skips nothing,
// since there such a line is an error.
func (r *reader) skipFiller() bool {
	for offset := 0; ; {
		if !r.has(offset) {
			return offset > 0 && !r.recognised
		}
		if c := r.pending[offset]; c == '{' || c == '[' || c == '"' {
			if r.recognised || len(bytes.TrimSpace(r.pending[:offset])) == 0 || r.atHAR(offset) {
				r.skip(offset)
			}
			return true
		}
		line := r.peekLine(offset)
		if span := meter().FindIndex(line); span != nil && span[0] == 0 {
			offset += span[1]
			continue
		}
		if offset > maxHead || !filler().Match(line) {
			if r.recognised || isStartLine(line) || isVerboseLine(line) || commandStart().Match(line) {
				r.skip(offset)
			}
			return true
		}
		offset += len(line)
	}
}

// atJSON waits for no more than one byte, so that a message in a slow pipe is answered at once.
func (r *reader) atJSON() bool {
	return r.pending[0] == '{' || r.pending[0] == '"' || r.pending[0] == '[' && !r.recognised
}

// readJSON reads the rest of the input as JSON texts, a capture or a log.
func (r *reader) readJSON() error {
	before := r.line - 1
	frames := capture.NewReader(bufio.NewReaderSize(&r.input, 64<<10))
	frames.Logs = r.Unwrap
	log := logReader{reader: r}
	for !r.stopped {
		f, err := frames.Next()
		if err == io.EOF {
			return log.end()
		} else if err != nil {
			return err
		}
		if f.Line += before; frames.Plain() {
			log.add(Frame{Frame: f, Format: JSON})
		} else {
			r.emit(recorded(f))
		}
	}
	return nil
}

// recorded notes what masking has taken from a frame of a capture.
func recorded(f capture.Frame) Frame {
	frame := Frame{Frame: f, Format: Capture}
	if frame.IsRequest() {
		frame.checkHead()
		if len(f.Data) == 0 && f.Kind != capture.Handshake {
			frame.checkLength()
		}
	}
	return frame
}
