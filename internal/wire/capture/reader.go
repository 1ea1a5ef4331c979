package capture

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/wire"
)

// maxLine holds the largest message in base64, and the headers of its exchange.
const maxLine = 2 * wire.MaxBytes

// Reader reads frames from a capture, from plain envelopes, or from a recording in the form that
// [readRecording] describes. It holds one line at a time.
type Reader struct {
	// Logs is as for [wire.Reader].
	Logs bool

	plain   bool
	source  *bufio.Reader
	next    func() (wire.Item, error)
	line    int // counted only in a capture
	pending []Frame
}

// NewReader reads nothing until the first call of Next.
func NewReader(source io.Reader) *Reader {
	return &Reader{source: bufio.NewReaderSize(source, 64<<10)}
}

// Next returns the next frame, or [io.EOF]. A capture's line that was cut short comes back as a [Gap].
// Any other text that is not a frame comes back as a [Message], for the caller to check.
func (r *Reader) Next() (Frame, error) {
	if r.next == nil {
		r.chooseForm()
	}
	if len(r.pending) == 0 {
		item, err := r.next()
		if err != nil {
			return Frame{}, err
		}
		if r.pending, err = r.framesOf(item.Text); err != nil {
			return Frame{}, fmt.Errorf("line %d: %w", item.Line, err)
		}
		if r.plain = r.pending == nil; r.plain {
			return Frame{Kind: Message, Data: item.Text, Line: item.Line, Column: item.Column}, nil
		}
		for i := range r.pending {
			r.pending[i].Line, r.pending[i].Column = item.Line, item.Column
		}
	}
	f := r.pending[0]
	r.pending = r.pending[1:]
	return f, nil
}

// Plain reports whether the last frame was a text of its own, and not from a capture or a recording.
func (r *Reader) Plain() bool { return r.plain }

// Documents returns the data of a capture's [Document] frames, without decoding the others. It stops
// at whatever it cannot read, which a [Reader] will report.
func Documents(source io.Reader) [][]byte {
	var documents [][]byte
	r := NewReader(source)
	r.chooseForm()
	for item, err := r.next(); err == nil; item, err = r.next() {
		if !bytes.Contains(item.Text, []byte(`"`+Document+`"`)) {
			continue
		}
		if f, err := decode(item.Text); err == nil && f.Kind == Document {
			documents = append(documents, f.Data)
		}
	}
	return documents
}

func (r *Reader) chooseForm() {
	// A capture's lines can be longer than any message, which a wire.Reader would cut.
	if r.next = r.nextLine; !r.startsWithRecord() {
		texts := wire.NewReader(r.source)
		texts.Logs = r.Logs
		r.next = texts.Next
	}
}

// startsWithRecord looks at one byte after another, so that a short first line in a pipe does not block.
func (r *Reader) startsWithRecord() bool {
	for size := 1; size <= len(recordPrefix); size++ {
		head, err := r.source.Peek(size)
		if string(head) != recordPrefix[:len(head)] {
			return false
		}
		if err != nil {
			return err == io.EOF
		}
	}
	return true
}

// nextLine returns the next line that is not blank. Anything past maxLine is dropped.
func (r *Reader) nextLine() (wire.Item, error) {
	var text []byte
	for {
		part, err := r.source.ReadSlice('\n')
		text = append(text, part[:min(len(part), maxLine-len(text))]...)
		if err == bufio.ErrBufferFull {
			continue
		}
		r.line++
		if text = bytes.TrimSpace(text); len(text) > 0 && (err == nil || err == io.EOF) {
			return wire.Item{Line: r.line, Column: 1, Text: text}, nil
		}
		if err != nil {
			return wire.Item{}, err
		}
	}
}

// framesOf returns nil for a plain text.
func (r *Reader) framesOf(text []byte) ([]Frame, error) {
	if !r.looksLikeRecord(text) {
		if frames := readRecording(text); frames != nil && !isEnvelope(text) {
			return frames, nil
		}
		return nil, nil
	}
	if isEnvelope(text) {
		return nil, nil
	}
	f, err := decode(text)
	switch {
	case errors.Is(err, ErrNewer):
		return nil, err
	case errors.Is(err, io.ErrUnexpectedEOF):
		f = Frame{Kind: Gap, Note: "this line of the capture is cut short: its recorder was stopped while writing"}
	case err != nil:
		f = Frame{Kind: Message, Data: text, Note: "this line of the capture is damaged"}
	}
	return []Frame{f}, nil
}

// isEnvelope keeps a message that also has the members of a frame from being judged as that frame.
func isEnvelope(text []byte) bool {
	var members struct {
		JSONRPC jsontext.Value `json:"jsonrpc,case:ignore"`
		Params  jsontext.Value `json:"params,case:ignore"`
	}
	_ = json.Unmarshal(text, &members, jsontext.AllowDuplicateNames(true)) // what is broken is reported later
	return members.JSONRPC != nil || members.Params != nil
}

// looksLikeRecord also matches a line that was cut inside its first name, or laid out by a tool such as jq.
func (r *Reader) looksLikeRecord(text []byte) bool {
	const name = `"anpctl_capture"`
	if (len(text) > 1 || r.line > 1) && len(text) < len(recordPrefix) {
		return string(text) == recordPrefix[:len(text)]
	}
	rest, isObject := bytes.CutPrefix(text, []byte("{"))
	return isObject && bytes.HasPrefix(bytes.TrimSpace(rest), []byte(name))
}
