// Package capture writes traffic to a file and reads it back.
//
// A capture is JSON lines, one frame to a line. Every line carries the format's version, so any
// selection of lines (from head, tail, grep or cat) is a capture too. docs/captures.md gives the format.
package capture

import (
	"net/http"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// Kind says what a frame is. A reader passes on kinds that it does not know.
type Kind string

// The kinds of frame.
const (
	Message   Kind = "message"   // a WebSocket text frame, or the body of a POST or of its answer
	Binary    Kind = "binary"    // a binary WebSocket frame
	Handshake Kind = "handshake" // a WebSocket upgrade with its answer; Data is the body of a refusal
	HTTP      Kind = "http"      // any other HTTP request or answer: not a POST, or without a body
	Ping      Kind = "ping"
	Pong      Kind = "pong"
	Close     Kind = "close"    // the end of a connection; Data is the reason
	Gap       Kind = "gap"      // frames may be missing here; Note says why
	Document  Kind = "document" // a DID document used to verify other frames; it was not part of the traffic
)

var kinds = []Kind{Message, Binary, Handshake, HTTP, Ping, Pong, Close, Gap, Document}

// Direction says which way a frame went.
type Direction string

// The directions. That of a plain envelope is not known.
const (
	Unknown  Direction = ""
	ToServer Direction = "to-server"
	ToClient Direction = "to-client"
)

// Dropped is the CloseCode of a connection that ended without a close frame (RFC 6455 §7.1.5).
const Dropped = 1006

// MaxData is the most that is kept of a frame: one byte over a message's limit, so that a longer
// one is still seen to be too large.
const MaxData = wire.MaxBytes + 1

// Frame is one thing seen on a connection.
type Frame struct {
	Time       time.Time // zero for a plain envelope
	Connection string    // names a socket, or one HTTP request together with its answer
	Kind       Kind
	Direction  Direction
	Data       []byte    // exactly as sent, unless DataChanged
	HTTP       *Exchange // for a handshake and for anything sent over HTTP
	CloseCode  int
	Note       string // a remark by the recorder or the reader, not by a peer
	// ProofMasked means that a secret was masked among signed bytes, so Data no longer verifies.
	ProofMasked bool
	// DataChanged means that Data was masked, decoded, cut or left out, so it no longer matches a Content-Digest.
	DataChanged bool
	// URLUncertain means that the URL of a signed request may be the relay's server's, not the one that was called.
	URLUncertain bool
	// Foreign means that the line is from another program's log, or has a member, kind or shape that is not known here.
	Foreign bool

	Line, Column int // where the frame begins in the file that it was read from

	masked bool // so that a Writer need not do it again
}

// Masked learns the frame's secrets, and returns it without any that are known. f's own data is not changed.
// The second result says what was masked.
func (f Frame) Masked() (Frame, secret.Masked) {
	if f.Kind == Document {
		return f, secret.Masked{Text: f.Data}
	}
	if f.HTTP != nil {
		secret.LearnRequest(f.HTTP.URL, f.HTTP.RequestHeader)
		secret.LearnResponse(f.HTTP.ResponseHeader)
	}
	data := secret.MaskMessage(f.Data)
	f.Data, f.Note, f.masked = data.Text, secret.MaskText(f.Note), true
	f.ProofMasked, f.DataChanged = f.ProofMasked || data.Signed, f.DataChanged || data.Changed()
	if f.HTTP != nil {
		x := *f.HTTP
		x.URL, x.ForwardedTo = secret.MaskURL(x.URL), secret.MaskURL(x.ForwardedTo)
		x.RequestHeader, x.ResponseHeader = secret.MaskHeader(x.RequestHeader), secret.MaskHeader(x.ResponseHeader)
		f.HTTP = &x
	}
	return f, data
}

// Exchange is the HTTP around a frame. On a request, Status and ResponseHeader are not yet known.
type Exchange struct {
	Method         string      `json:"method,omitzero"`
	URL            string      `json:"url,omitzero"`
	ForwardedTo    string      `json:"forwarded_to,omitzero"` // the URL that the server saw, if the relay changed it
	RequestHeader  http.Header `json:"request_headers,omitempty"`
	Status         int         `json:"status,omitzero"`
	ResponseHeader http.Header `json:"response_headers,omitempty"`
}

// KindOfBody returns the kind of an HTTP request made with method, or of its answer.
func KindOfBody(method string, body []byte) Kind {
	if method == http.MethodPost && len(body) > 0 {
		return Message
	}
	return HTTP
}
