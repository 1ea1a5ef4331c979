package formats

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire/capture"
)

type harHeaders []struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type harContent struct {
	Text     string  `json:"text"`
	Encoding string  `json:"encoding"`
	Size     float64 `json:"size"`
	// Params are the fields of a form, which a HAR may have in place of its text.
	Params []struct{} `json:"params"`
}

type harEntry struct {
	started string
	elapsed float64 // in milliseconds
	request struct {
		Method   string      `json:"method"`
		URL      string      `json:"url"`
		Headers  harHeaders  `json:"headers"`
		BodySize float64     `json:"bodySize"`
		PostData *harContent `json:"postData"`
	}
	response struct {
		Status  float64    `json:"status"`
		Headers harHeaders `json:"headers"`
		Content harContent `json:"content"`
	}

	sent     head
	isSocket bool
	emitted  bool
	held     []Frame // WebSocket messages that came before the members of their handshake
	heldSize int
}

type harMessage struct {
	Type   string  `json:"type"`
	Time   float64 `json:"time"`
	Opcode float64 `json:"opcode"`
	Data   string  `json:"data"`
}

// atHAR reads no further than the input looks like a HAR, so that it never waits after a whole message.
func (r *reader) atHAR(offset int) bool {
	const lookAhead = 256
	var seen []byte
	for i := offset; i < offset+lookAhead && r.has(i); i++ {
		if c := r.pending[i]; c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			seen = append(seen, c)
		}
		possible := false
		for _, member := range []string{`version"`, `creator"`, `browser"`, `pages"`, `entries"`, `comment"`, "_"} {
			start := `{"log":{"` + member
			if string(seen) == start {
				return true
			}
			possible = possible || strings.HasPrefix(start, string(seen))
		}
		if !possible {
			break
		}
	}
	return false
}

// har walks a HAR, and holds one entry or WebSocket message at a time.
type har struct {
	*reader
	text    *harText
	decoder *jsontext.Decoder
}

var errStopped = errors.New("stopped")

// readHAR reads the rest of the input, which may be several files joined.
func (r *reader) readHAR() error {
	h := har{reader: r, text: &harText{source: &r.input, line: r.line}}
	h.decoder = jsontext.NewDecoder(h.text, lenient)
	for {
		hasEntries := false
		err := h.object(func(name string) error {
			if name != "log" { // else a message could pass for a HAR, on the strength of another inside it
				return errors.New("log must be its only member")
			}
			return h.object(func(name string) error {
				if name != "entries" {
					return h.decoder.SkipValue()
				}
				hasEntries = true
				return h.each('[', h.entry)
			})
		})
		switch {
		case err == io.EOF, err == errStopped:
			return nil
		case err != nil:
			return h.locate(err)
		case !hasEntries:
			return h.locate(errors.New("it has no log.entries"))
		case h.decoder.PeekKind() == 0 && bytes.HasPrefix(bytes.TrimSpace(h.decoder.UnreadBuffer()), []byte("`")):
			return h.endFence()
		}
	}
}

// endFence allows the end of a code fence after a HAR, and nothing after that.
func (h *har) endFence() error {
	rest, err := io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(h.decoder.UnreadBuffer()), h.text), maxHead))
	if err != nil || len(rest) == maxHead || string(bytes.TrimSpace(rest)) != "```" {
		return h.locate(errors.New("other text follows it"))
	}
	return nil
}

func (h *har) locate(err error) error {
	offset, pointer, reason := h.decoder.InputOffset(), h.decoder.StackPointer(), err.Error()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, pointer, reason = syntax.ByteOffset, syntax.JSONPointer, syntax.Err.Error()
	} else if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		offset, pointer, reason = semantic.ByteOffset, semantic.JSONPointer, "the value has the wrong type"
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		reason = "it is cut off"
	}
	if pointer != "" {
		reason += ", at " + string(pointer)
	}
	line, column := h.text.position(offset)
	return &Error{HAR, line, column, safetext.Clip(reason, 300)}
}

// each calls element until the array or object that comes next has ended. null is an empty one.
func (h *har) each(open jsontext.Kind, element func() error) error {
	token, err := h.decoder.ReadToken()
	switch {
	case err != nil, token.Kind() == 'n':
		return err
	case token.Kind() != open:
		return errors.New("expected " + open.String())
	}
	for kind := h.decoder.PeekKind(); kind != ']' && kind != '}'; kind = h.decoder.PeekKind() {
		if err := element(); err != nil {
			return err
		} else if h.stopped {
			return errStopped
		}
	}
	_, err = h.decoder.ReadToken()
	return err
}

func (h *har) object(member func(name string) error) error {
	return h.each('{', func() error {
		name, err := h.decoder.ReadToken()
		if err != nil {
			return err
		}
		return member(name.String())
	})
}

func (h *har) currentLine() int {
	line, _ := h.text.position(h.decoder.InputOffset())
	return line
}

func (h *har) entry() error {
	e := &harEntry{sent: head{format: HAR, header: http.Header{}}}
	h.nameConnection(&e.sent)
	err := h.object(func(name string) error {
		switch name {
		case "startedDateTime":
			return json.UnmarshalDecode(h.decoder, &e.started)
		case "time":
			return json.UnmarshalDecode(h.decoder, &e.elapsed)
		case "request":
			e.sent.line = h.currentLine()
			return json.UnmarshalDecode(h.decoder, &e.request)
		case "response":
			return json.UnmarshalDecode(h.decoder, &e.response)
		case "_webSocketMessages":
			return h.each('[', func() error { return h.socketMessage(e) })
		}
		return h.decoder.SkipValue()
	})
	if err != nil {
		return err
	}
	return h.exchange(e)
}

func (h *har) socketMessage(e *harEntry) error {
	const text, binary, firstControl = 1, 2, 8 // and Chrome gives its own errors -1
	m := harMessage{Opcode: text}
	if err := json.UnmarshalDecode(h.decoder, &m); err != nil || m.Opcode < 0 || m.Opcode >= firstControl {
		return err
	}
	at := head{format: HAR, line: h.currentLine(), time: unixTime(m.Time), connection: e.sent.connection}
	f := at.message([]byte(m.Data))
	f.Direction = map[string]capture.Direction{"send": capture.ToServer, "receive": capture.ToClient}[m.Type]
	if m.Opcode == binary {
		data, err := harContent{Text: m.Data, Encoding: "base64"}.bytes()
		if err != nil {
			return err
		}
		f.Kind, f.Data = capture.Binary, data[:min(len(data), capture.MaxData)]
	}
	const frameSize = 256
	e.isSocket, e.held, e.heldSize = true, append(e.held, f), e.heldSize+len(f.Data)+frameSize
	if e.started != "" && e.request.Method != "" && e.response.Status != 0 {
		return h.exchange(e)
	}
	if e.heldSize > maxText { // the handshake then follows its messages
		h.release(e)
	}
	return nil
}

func (h *har) release(e *harEntry) {
	for _, f := range e.held {
		h.emit(f)
	}
	e.held, e.heldSize = nil, 0
}

// exchange yields an entry's request and response, once, and then the messages that are held.
func (h *har) exchange(e *harEntry) (err error) {
	defer h.release(e)
	if e.emitted {
		return nil
	}
	e.emitted = true
	sent := &e.sent
	if sent.method, sent.url = e.request.Method, e.request.URL; sent.method == "" {
		return errors.New("the entry has no request")
	}
	sent.url, _, _ = strings.Cut(sent.url, "#")
	if sent.time = parseTime(e.started); sent.time.IsZero() && e.started != "" {
		return errors.New("startedDateTime is not a time with its zone, such as 2026-03-29T12:00:00Z")
	}
	received := &head{format: HAR, line: sent.line, status: int(e.response.Status), header: http.Header{}}
	if !sent.time.IsZero() {
		received.time = sent.time.Add(time.Duration(max(e.elapsed, 0) * float64(time.Millisecond)))
	}
	for _, field := range e.request.Headers {
		sent.add(field.Name, field.Value)
	}
	for _, field := range e.response.Headers {
		received.add(field.Name, field.Value)
	}
	var request []byte
	if e.request.PostData != nil {
		if request, err = e.request.PostData.bytes(); err != nil {
			return err
		}
	}
	isForm := e.request.PostData != nil && len(e.request.PostData.Params) > 0
	if (e.isSocket || received.status == http.StatusSwitchingProtocols) && len(request) == 0 && !isForm {
		f := sent.requestFrame(nil)
		f.Kind, f.HTTP.Status, f.HTTP.ResponseHeader = capture.Handshake, received.status, received.header
		h.emit(f)
		return nil
	}
	stated := sent.method != http.MethodGet && sent.header["Content-Digest"] != nil && !matchesDigest(sent.header, nil)
	if len(request) == 0 && (e.request.BodySize > 0 || isForm || stated && e.request.PostData == nil) {
		sent.lostBody = "the HAR does not have the request's body (postData.text)"
	}
	response, err := e.response.Content.bytes()
	if err != nil {
		return err
	}
	if len(response) == 0 && e.response.Content.Size > 0 {
		received.lostBody = "the HAR does not have the response's body (content.text)"
	}
	// Most of a browser's HAR is images and scripts, which would push the messages out of the inspector.
	const longest = 256 << 10
	if len(response) > longest && !bytes.HasPrefix(bytes.TrimSpace(response), []byte("{")) {
		response, received.lostBody = nil, "the body is not JSON, and is too large to show"
	}
	if h.request(sent, request); received.status > 0 { // else it was never answered
		h.response(received, response)
	}
	return nil
}

func (c harContent) bytes() ([]byte, error) {
	if c.Encoding != "base64" {
		return []byte(c.Text), nil
	}
	longest := base64.StdEncoding.EncodedLen(capture.MaxData)
	data, err := base64.StdEncoding.DecodeString(c.Text[:min(len(c.Text), longest)])
	if err != nil {
		return nil, errors.New("the content is not valid base64")
	}
	return data, nil
}
