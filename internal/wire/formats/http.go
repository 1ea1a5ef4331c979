package formats

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"
)

const (
	requestLinePattern = `([A-Z]{3,16}) +(\S+) +HTTP/\d(?:\.\d)?`
	statusLinePattern  = `HTTP/\d(?:\.\d)? +([1-5]\d\d)(?: [^\r\n"]*)?`
)

var (
	startLine = lazyRegexp(`^(?:` + requestLinePattern + `|` + statusLinePattern + `)\s*$`)
	// A body need not end with a line break, so the next message may begin in the middle of a line.
	gluedStartLine = lazyRegexp(`(?:(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) \S+ HTTP/\d(?:\.\d)?|` +
		statusLinePattern + `)\s*\n$`)
	chunkSize = lazyRegexp(`^([0-9a-fA-F]{1,8})(;.*)?\s*$`)
)

// lenient leaves the faults of a message for its judge to find.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

func isStartLine(line []byte) bool { return startLine().Match(line) }

// headParser reads a head line by line. net/http would give no position, and refuses HTTP/2 as text.
type headParser struct {
	*head
	last string // the name of the header that a folded line continues
	size int
}

// newHeadParser takes a line for which isStartLine holds.
func newHeadParser(format Format, number int, line []byte) *headParser {
	parts := startLine().FindSubmatch(line)
	h := &head{format: format, line: number, method: string(parts[1]), url: string(parts[2]), header: http.Header{}}
	h.status, _ = strconv.Atoi(string(parts[3]))
	return &headParser{head: h}
}

// addLine reports whether the head has ended.
func (p *headParser) addLine(number int, line []byte) (ended bool, err error) {
	if p.size += len(line); p.size > maxHead {
		return false, &Error{p.format, number, 1, "the headers are over the limit of 1 MiB"}
	}
	text := strings.TrimRight(string(line), " \t\r\n")
	if p.status != 0 && strings.Contains(text, "\x1b") {
		text = ansi.Strip(text) // on a terminal, curl -i shows names in bold
	}
	if text == "" {
		return true, nil
	}
	if values := p.header.Values(p.last); values != nil && (text[0] == ' ' || text[0] == '\t') {
		const longest = 64 << 10 // each fold copies the value
		if last := &values[len(values)-1]; len(*last) < longest {
			*last = strings.TrimSpace(*last + " " + strings.TrimSpace(text))
			return false, nil
		}
	}
	name, value, found := strings.Cut(text[1:], ":")
	if name = text[:1] + name; !found || !httpguts.ValidHeaderFieldName(strings.TrimPrefix(name, ":")) {
		return false, &Error{p.format, number, 1, `expected "Name: value", or an empty line before the body`}
	}
	p.last = name
	p.add(name, strings.Trim(value, " \t"))
	return false, nil
}

// interim reports whether a response is one such as 100 Continue, after which the real one comes.
func (h *head) interim() bool { return h.status/100 == 1 && h.status != http.StatusSwitchingProtocols }

// readHTTP reads one request or response.
func (r *reader) readHTTP() error {
	number := r.line
	p := newHeadParser(RawHTTP, number, r.nextLine())
	for ended := false; !ended; {
		var err error
		number = r.line
		if ended, err = p.addLine(number, r.nextLine()); err != nil {
			return err
		}
	}
	if p.interim() {
		return nil
	}
	number = r.line
	body, err := r.readBody(p.head)
	if err != nil {
		return err
	}
	if len(body) > 0 {
		p.line = number
	}
	if p.status == 0 {
		r.request(p.head, body)
	} else {
		r.response(p.head, body)
	}
	return nil
}

// readBody believes the headers only as far as the text bears them out. curl -i shows a body decoded
// under the headers that it came with, leaves out that of a redirect, and editors change line ends.
func (r *reader) readBody(h *head) ([]byte, error) {
	length := contentLength(h.header)
	chunked := strings.Contains(strings.ToLower(h.header.Get("Transfer-Encoding")), "chunked")
	switch {
	case chunked && chunkSize().Match(r.peekLine(0)):
		h.header.Del("Content-Length") // RFC 9112 §6.3
		return r.readChunks()
	case length == 0, h.status == http.StatusSwitchingProtocols, h.status == http.StatusNoContent:
		return nil, nil
	case length > 0 && length <= maxText && r.bodyEndsAt(length):
		return r.skip(length), nil
	}
	text, err := r.readToNextMessage(h)
	if err != nil {
		return nil, err
	}
	if h.status != 0 && !bytes.HasPrefix(text, []byte("\x1f\x8b")) {
		text = withoutMeter(text)
	}
	body := restoreLineEnds(h.header, text)
	if len(body) == 0 && h.status == 0 && length < 0 && !matchesDigest(h.header, nil) &&
		(chunked || h.header["Content-Digest"] != nil && h.method != http.MethodGet) {
		h.lostBody = "the raw HTTP does not have the request's body"
	}
	return body, nil
}

// bodyEndsAt reports whether a body of this length is followed by another message, or by nothing.
func (r *reader) bodyEndsAt(length int) bool {
	if !r.has(0) || r.pending[0] == 'H' && isStartLine(r.peekLine(0)) || !r.has(length-1) {
		return false
	}
	body := r.pending[:length]
	if body[length-1] == '\r' && r.has(length) && r.pending[length] == '\n' {
		return false
	}
	if (body[0] == '{' || body[0] == '[') && jsontext.Value(body).IsValid(lenient) {
		return true // without waiting for what follows
	}
	for offset := length; offset < length+maxHead; {
		line := r.peekLine(offset)
		if len(line) == 0 || !filler().Match(line) {
			return len(line) == 0 || isStartLine(line)
		}
		offset += len(line)
	}
	return false
}

func (r *reader) readToNextMessage(h *head) ([]byte, error) {
	for size := 0; size <= maxText; {
		line := r.peekLine(size)
		if len(line) == 0 || isStartLine(line) || bytes.HasPrefix(line, []byte("###")) ||
			bytes.HasPrefix(line, []byte("```")) || bytes.HasPrefix(line, []byte("$ curl ")) {
			return r.skip(size), nil
		}
		if bytes.Contains(line, []byte("HTTP/")) {
			if span := gluedStartLine().FindIndex(line); span != nil && isStartLine(line[span[0]:]) {
				return r.skip(size + span[0]), nil
			}
		}
		size += len(line)
	}
	return nil, &Error{RawHTTP, h.line, 1, "the body is over the limit of 32 MiB"}
}

// restoreLineEnds undoes what an editor does to a body, where its digest or length shows how it was.
func restoreLineEnds(header http.Header, text []byte) []byte {
	trimmed := bytes.TrimRight(text, "\r\n")
	if len(bytes.TrimSpace(trimmed)) == 0 {
		return nil
	}
	lf := bytes.ReplaceAll(trimmed, []byte("\r\n"), []byte("\n"))
	crlf := bytes.ReplaceAll(lf, []byte("\n"), []byte("\r\n"))
	var sameLength []byte
	for _, layout := range [][]byte{trimmed, lf, crlf, bytes.TrimRight(lf, " \t\n")} {
		for _, end := range []string{"", "\n", "\r\n"} {
			body := slices.Concat(layout, []byte(end))
			if matchesDigest(header, body) {
				return body
			}
			// A digest that fits no layout shows that the length fits by chance.
			if sameLength == nil && len(body) == contentLength(header) && header["Content-Digest"] == nil {
				sameLength = body
			}
		}
	}
	if sameLength != nil {
		return sameLength
	}
	return trimmed
}

// readChunks also takes LF line ends, which net/http refuses.
func (r *reader) readChunks() (body []byte, err error) {
	for {
		number := r.line
		field := chunkSize().FindSubmatch(r.nextLine())
		if field == nil {
			return nil, &Error{RawHTTP, number, 1, "expected the size of a chunk, or 0 after the last"}
		}
		size, _ := strconv.ParseInt(string(field[1]), 16, 64)
		switch {
		case size == 0:
			for line := r.peekLine(0); bytes.Contains(line, []byte(": ")) && !isStartLine(line) && line[0] != '{'; {
				r.nextLine() // a trailer
				line = r.peekLine(0)
			}
			return body, nil
		case int64(len(body))+size > maxText:
			return nil, &Error{RawHTTP, number, 1, "the body is over the limit of 32 MiB"}
		case !r.has(int(size) - 1):
			return nil, &Error{RawHTTP, number, 1, fmt.Sprintf("the chunk of %d bytes is cut off", size)}
		}
		body = append(body, r.skip(int(size))...)
		if len(bytes.TrimSpace(r.nextLine())) > 0 {
			return nil, &Error{RawHTTP, number, 1, fmt.Sprintf("the chunk does not end after its %d bytes", size)}
		}
	}
}
