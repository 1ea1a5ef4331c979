package formats

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/capture"
)

// logReader finds the messages in a stream's texts that are log records, log lines or a wscat
// transcript. A message is an object with a jsonrpc member.
type logReader struct {
	*reader
	isLog, found bool
	// held are the first lines, while it is not known whether they are a log's or broken messages.
	held     []Frame
	heldSize int
	partial  *Frame // the start of a line that Docker has split
}

var versionMember = []byte("jsonrpc")

func (l *logReader) add(f Frame) {
	if l.Unwrap && l.joinDockerLine(&f) {
		return
	}
	format, messages := findMessages(f.Data)
	switch {
	case len(messages) > 0 && !l.Unwrap:
		f.Format = format
		l.emit(f)
	case len(messages) > 0:
		l.isLog, l.found, l.held = true, true, nil
		for _, message := range messages {
			l.emit(unwrapped(f, format, message))
		}
	case !l.Unwrap || l.found && !l.isLog || !isLogText(f.Data):
		l.release()
		l.found = true
		l.emit(f)
	case !l.isLog:
		const maxLines = 1000
		l.held, l.heldSize = append(l.held, f), l.heldSize+len(f.Data)
		if len(l.held) > maxLines || l.heldSize > maxText {
			l.isLog, l.held = true, nil
		}
	}
}

func (l *logReader) release() {
	for _, f := range l.held {
		l.emit(f)
	}
	l.held = nil
}

func (l *logReader) end() error {
	if last := l.partial; last != nil {
		l.partial = nil
		l.add(*last)
	}
	if l.release(); l.isLog && !l.found {
		return &Error{"log", 1, 1, "no line of it has a JSON-RPC message"}
	}
	return nil
}

// joinDockerLine puts together a line that Docker wrote as several records of 16 KiB. It reports
// whether more is to come; if not, f has the whole line.
func (l *logReader) joinDockerLine(f *Frame) bool {
	const partSize = 16 << 10
	if !bytes.HasPrefix(f.Data, []byte(`{"log":"`)) {
		return false
	}
	record, err := wire.ParseObject(f.Data)
	if err != nil {
		return false
	}
	part := record.Get("log").Text()
	more := len(part) >= partSize && part[len(part)-1] != '\n' && record.Get("stream").Exists()
	if l.partial == nil && !more {
		return false
	}
	if l.partial == nil {
		l.partial = &Frame{Frame: f.Frame, Format: f.Format}
		l.partial.Data, l.partial.Time = []byte("docker: "), recordTime(record)
	}
	if l.partial.Data = append(l.partial.Data, part...); more && len(l.partial.Data) < maxText {
		return true
	}
	*f, l.partial = *l.partial, nil
	return false
}

// isLogText reports whether a text without a message may be a line of a log.
func isLogText(text []byte) bool {
	if !bytes.HasPrefix(text, []byte("{")) {
		return !bytes.Contains(text, []byte(`"jsonrpc`))
	}
	record, err := wire.ParseObject(text)
	has := func(name string) bool { return record.Get(name).Exists() }
	return err == nil && isRecord(record) &&
		slices.ContainsFunc([]string{"log", "msg", "level", "severity", "levelname", "@timestamp", "MESSAGE"}, has)
}

// isRecord rules out what is judged as it stands, whatever it holds.
func isRecord(object wire.Value) bool {
	return !object.Get("jsonrpc").Exists() && !object.Get("proof").Exists() && !object.Get("params").Get("meta").Exists()
}

// logged is a message that was found in a text.
type logged struct {
	data   []byte
	offset int // in the text; 0 where it was quoted
	time   time.Time
}

func unwrapped(f Frame, format Format, message logged) Frame {
	if format == Wscat {
		f.Connection, f.Direction = "wscat", capture.ToServer
		if bytes.IndexByte(f.Data[:message.offset], '<') >= 0 {
			f.Direction = capture.ToClient
		}
	}
	if message.offset < maxHead { // counting is quadratic in a line of many messages
		f.Line, f.Column = f.Item().Position(message.offset)
	}
	if f.Format, f.Data = format, message.data; !message.time.IsZero() {
		f.Time = message.time
	}
	return f
}

var wscatPrefix = lazyRegexp(`^\s*(> *)*[<>] *$`)

// findMessages returns none for a text that is itself a message, as nearly all are; that is quick.
func findMessages(text []byte) (Format, []logged) {
	at, start := bytes.Index(text, versionMember), bytes.IndexByte(text, '{')
	switch {
	case at < 0 || start < 0:
		return JSON, nil
	case start == 0 && at >= 2 && text[at-1] == '"' && text[at-2] != '\\' && bytes.IndexByte(text[1:at], '{') < 0:
		return JSON, nil
	case start == 0:
		record, err := wire.ParseObject(text)
		if err != nil || !isRecord(record) {
			return JSON, nil
		}
		return LogRecord, searchRecord(record, 0)
	case len(bytes.Trim(text[:start], "[\" \t\r\n")) == 0: // an array, or a message in a JSON string
		return LogRecord, searchArray(text)
	case wscatPrefix().MatchString(ansi.Strip(string(text[:start]))):
		return Wscat, searchText(text, 0)
	}
	return LogLine, searchText(text, 0)
}

// maxQuoting is how often a message may have been put in a string: by the program, Docker, a collector.
const maxQuoting = 4

// searchArray searches an array of records, as log services export them. A batch is not one.
func searchArray(text []byte) (found []logged) {
	array, err := wire.Parse(text)
	if err != nil {
		return nil
	}
	for record := range array.Children() {
		if !isRecord(record) {
			return nil
		}
		found = append(found, searchRecord(record, 0)...)
	}
	return found
}

func searchRecord(record wire.Value, depth int) (found []logged) {
	var search func(value wire.Value)
	search = func(value wire.Value) {
		switch {
		case value.Get("jsonrpc").Exists():
			start, _ := value.Span()
			found = append(found, logged{data: value.Raw(), offset: start})
		case value.Kind() == wire.String && bytes.Contains(value.Raw(), versionMember):
			found = append(found, searchQuoted([]byte(value.Text()), depth)...)
		default:
			for child := range value.Children() {
				search(child)
			}
		}
	}
	search(record)
	return withTime(found, recordTime(record))
}

func searchQuoted(text []byte, depth int) []logged {
	if depth == maxQuoting {
		return nil
	}
	found := searchText(text, depth+1)
	for i := range found {
		found[i].offset = 0
	}
	return found
}

func searchText(text []byte, depth int) (found []logged) {
	var decoder jsontext.Decoder
	for at := 0; ; {
		next := bytes.IndexByte(text[at:], '{')
		if next < 0 {
			break
		}
		at += next
		if inner, size := unquoteAt(text, at); size > 0 {
			found, at = append(found, searchQuoted(inner, depth)...), at+size
			continue
		}
		decoder.Reset(bytes.NewBuffer(text[at:]), lenient)
		value, err := decoder.ReadValue()
		size := len(value)
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			size = int(syntax.ByteOffset)
		}
		object := text[at : at+size]
		if at += max(size, 1); !bytes.Contains(object, []byte(`"jsonrpc"`)) && err != nil {
			continue
		}
		start := at - max(size, 1)
		if err != nil { // cut off or broken, which its judge will say
			object, at = bytes.TrimSpace(text[start:]), len(text)
		} else if !bytes.Contains(object, versionMember) {
			continue
		}
		inside := []logged{{data: object}}
		if record, err := wire.ParseObject(object); err == nil {
			inside = searchRecord(record, depth)
		}
		for _, message := range inside {
			message.offset += start
			found = append(found, message)
		}
	}
	prefix, _, _ := bytes.Cut(text, []byte("{"))
	return withTime(found, parseTime(string(prefix)))
}

// unquoteAt decodes the rest of a string in which an object begins at offset: "{\"…" as logfmt has it,
// or Python's b'{"…'. The size is 0 if there is none.
func unquoteAt(text []byte, offset int) (inner []byte, size int) {
	quote := byte('"')
	if bytes.HasSuffix(text[:offset], []byte("b'")) {
		quote = '\''
	} else if !bytes.HasPrefix(text[offset:], []byte(`{\"`)) {
		return nil, 0
	}
	const longestEscape = len(`\U0001f600`)
	rest := text[offset:]
	for len(rest) > 0 && rest[0] != quote {
		if rest[0] != '\\' {
			inner, rest = append(inner, rest[0]), rest[1:]
			continue
		}
		escape := string(rest[:min(longestEscape, len(rest))])
		c, multibyte, tail, err := strconv.UnquoteChar(escape, quote)
		switch {
		case err != nil:
			inner, tail = append(inner, '\\'), escape[1:]
		case multibyte:
			inner = utf8.AppendRune(inner, c)
		default:
			inner = append(inner, byte(c))
		}
		rest = rest[len(escape)-len(tail):]
	}
	return inner, len(text) - offset - len(rest)
}

func recordTime(record wire.Value) time.Time {
	for _, name := range []string{"time", "timestamp", "@timestamp", "ts"} {
		value := record.Get(name)
		if at := parseTime(value.Text()); !at.IsZero() {
			return at
		}
		const year2001 = 1e9 // a smaller number is a duration
		if seconds, err := strconv.ParseFloat(string(value.Raw()), 64); err == nil && seconds > year2001 {
			return unixTime(seconds)
		}
	}
	return time.Time{}
}

func withTime(found []logged, at time.Time) []logged {
	for i := range found {
		if found[i].time.IsZero() {
			found[i].time = at
		}
	}
	return found
}
