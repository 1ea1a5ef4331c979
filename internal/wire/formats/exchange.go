package formats

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/capture"
)

// head is a request or a response without its body.
type head struct {
	format      Format
	line        int
	time        time.Time
	method, url string // of a request
	status      int    // of a response
	header      http.Header
	connection  string
	// lostBody and lostHead say what the format did not keep, where only its reader can tell.
	lostBody, lostHead string
}

// add takes a header, of which HTTP/2's :authority is the Host.
func (h *head) add(name, value string) {
	switch {
	case name == ":authority", strings.EqualFold(name, "Host") && h.header.Get("Host") == value:
		h.header.Set("Host", value)
	case !strings.HasPrefix(name, ":"):
		h.header.Add(name, value)
	}
}

func (h *head) frame(direction capture.Direction, body []byte, x *capture.Exchange) Frame {
	return Frame{Format: h.format, Frame: capture.Frame{
		Time: h.time, Connection: h.connection, Kind: capture.HTTP, Direction: direction,
		Data: body[:min(len(body), capture.MaxData)], HTTP: x, Line: h.line, Column: 1,
	}}
}

// message is a frame with no HTTP around it.
func (h *head) message(data []byte) Frame {
	f := h.frame(capture.Unknown, data, nil)
	f.Kind = capture.Message
	return f
}

func (r *reader) nameConnection(h *head) {
	if h.connection == "" {
		r.exchanges++
		h.connection = "http-" + strconv.Itoa(r.exchanges)
	}
}

// request yields a request, whose body is as the format has it.
func (r *reader) request(h *head, body []byte) {
	r.nameConnection(h)
	r.open = h
	f := h.requestFrame(body)
	decoded, err := decompress(h.header, f.Data)
	switch {
	case err != nil:
		f.loseBody(err.Error())
		f.Data = nil
	case decoded != nil && f.IsSigned() && !matchesDigest(h.header, decoded):
		// The HTTP signature covers the compressed bytes, and the message's own proofs the others.
		f.Kind = capture.HTTP
		r.emit(f)
		if bytes.Contains(decoded, []byte(`"meta"`)) || bytes.Contains(decoded, []byte(`"proof"`)) {
			f.Kind, f.Data, f.HTTP = capture.Message, decoded, nil
			r.emit(f)
		}
		return
	case decoded != nil:
		f.Data = decoded
	}
	f.Kind = capture.KindOfBody(h.method, f.Data)
	r.emit(f)
}

func (h *head) requestFrame(body []byte) Frame {
	f := h.frame(capture.ToServer, body, &capture.Exchange{Method: h.method, URL: h.url, RequestHeader: h.header})
	if h.lostBody != "" {
		f.loseBody(h.lostBody)
	} else {
		f.checkLength()
	}
	if h.lostHead != "" && f.IsSigned() {
		f.loseHead(h.lostHead)
	} else {
		f.checkHead()
	}
	return f
}

// response yields the answer to the last request, if there was one.
func (r *reader) response(h *head, body []byte) {
	x := &capture.Exchange{Status: h.status, ResponseHeader: h.header}
	if request := r.open; request != nil {
		x.Method, x.URL, x.RequestHeader, h.connection = request.method, request.url, request.header, request.connection
	}
	r.open = nil
	r.nameConnection(h)
	f := h.frame(capture.ToClient, body, x)
	if decoded, err := decompress(h.header, f.Data); err != nil {
		f.Data, f.Note = nil, err.Error()
	} else if decoded != nil {
		f.Data = decoded
	} else {
		f.Note = h.lostBody
	}
	if (x.Method == "" || x.Method == http.MethodPost) && hasMember(f.Data, "jsonrpc") {
		f.Kind = capture.Message
	}
	r.emit(f)
}

// decompress returns nil for a body that is not compressed, whatever its headers say: curl and
// browsers show it decoded.
func decompress(header http.Header, body []byte) (decoded []byte, err error) {
	var source io.Reader
	encoding := strings.ToLower(header.Get("Content-Encoding"))
	switch {
	case strings.HasSuffix(encoding, "gzip") && bytes.HasPrefix(body, []byte("\x1f\x8b")):
		source, err = gzip.NewReader(bytes.NewReader(body))
	case encoding == "deflate" && bytes.HasPrefix(body, []byte("\x78")):
		source, err = zlib.NewReader(bytes.NewReader(body))
	default:
		return nil, nil
	}
	if err == nil {
		decoded, err = io.ReadAll(io.LimitReader(source, capture.MaxData))
	}
	if err != nil {
		return nil, fmt.Errorf("the compressed body is damaged (%w)", err)
	}
	return decoded, nil
}

// matchesDigest only helps to tell which bytes were sent. Package inspect judges the digest.
func matchesDigest(header http.Header, body []byte) bool {
	field := strings.Join(header.Values("Content-Digest"), ",")
	if field == "" {
		return false
	}
	short, long := sha256.Sum256(body), sha512.Sum512(body)
	return strings.Contains(field, base64.StdEncoding.EncodeToString(short[:])) ||
		strings.Contains(field, base64.StdEncoding.EncodeToString(long[:]))
}

// contentLength returns -1 if there is no valid one.
func contentLength(header http.Header) int {
	length, err := strconv.ParseUint(header.Get("Content-Length"), 10, 31)
	if err != nil {
		return -1
	}
	return int(length)
}

// hasMember reports whether text is an object with one of these members, or a broken one that names it.
func hasMember(text []byte, names ...string) bool {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return false
	}
	for _, name := range names {
		if bytes.Contains(text, []byte(`"`+name+`"`)) {
			if root, err := wire.ParseObject(text); err != nil || root.Get(name).Exists() {
				return true
			}
		}
	}
	return false
}

// HasMessage reports whether Data is to be judged as a message. The body of a response is only if it
// is JSON-RPC or has a proof: an error page breaks no rule.
func (f *Frame) HasMessage() bool {
	switch {
	case f.Kind == capture.Binary:
		return bytes.HasPrefix(bytes.TrimSpace(f.Data), []byte("{"))
	case f.Kind != capture.Message && f.Kind != capture.HTTP:
		return false
	case f.HTTP == nil:
		return f.Kind == capture.Message
	case f.IsRequest():
		return len(f.Data) > 0
	}
	return hasMember(f.Data, "jsonrpc", "proof")
}

// LacksBody reports whether the frame is a request of whose body nothing is left.
func (f *Frame) LacksBody() bool { return f.IsRequest() && f.DataChanged && len(f.Data) == 0 }

// IsCompressed reports whether Data is a request's body as its HTTP signature covers it. The message
// in it, if any, is the next frame.
func (f *Frame) IsCompressed() bool {
	return f.Kind == capture.HTTP && f.IsSigned() && f.HTTP.RequestHeader["Content-Encoding"] != nil
}
