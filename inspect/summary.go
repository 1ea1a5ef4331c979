package inspect

import (
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Kind says what sort of text was judged.
type Kind string

// The kinds. A push is known by its method, so it is a Notification even if it has an id.
const (
	Request       Kind = "request"
	Notification  Kind = "notification"
	Result        Kind = "result"
	ErrorResponse Kind = "error"
	Document      Kind = "did-document"
	Object        Kind = "object"     // any other JSON object
	Unreadable    Kind = "unreadable" // not a JSON object
)

// Summary holds what a message says about itself, unverified and unescaped. What is missing or of
// the wrong type is "".
type Summary struct {
	Kind Kind
	// ID is the id's JSON text, so that 7 and "7" differ.
	ID                       string
	Method                   string
	Profile, SecurityProfile string
	Sender                   string
	TargetKind, Target       string
	OperationID, MessageID   string
	ContentType              string
	// ErrorCode is the code of an ErrorResponse.
	ErrorCode int
}

func summarize(e *wire.Envelope) Summary {
	s := Summary{Kind: Object, ID: string(e.ID.Raw()), Method: e.Method.Text()}
	switch isEnvelope := e.Root.Get("jsonrpc").Exists() || e.Params.Exists(); {
	case !isEnvelope && e.Root.Get("verificationMethod").Kind() == wire.Array && e.ID.Exists():
		return Summary{Kind: Document}
	case !isEnvelope && e.Root.Get("proof").Exists():
		return Summary{Kind: Object}
	case e.IsCall():
		s.Kind = Request
		if !e.ID.Exists() || catalog.IsPush(s.Method) {
			s.Kind = Notification
		}
		s.Profile, s.SecurityProfile = e.Profile(), e.Meta.Get("security_profile").Text()
		s.Sender = e.Sender()
		s.TargetKind, s.Target = e.Target()
		s.OperationID, s.MessageID = e.Meta.Get("operation_id").Text(), e.Meta.Get("message_id").Text()
		s.ContentType = e.Meta.Get("content_type").Text()
	case e.Error.Exists():
		code, _ := e.Error.Get("code").Int()
		s.Kind, s.ErrorCode = ErrorResponse, int(code)
	case e.Result.Exists():
		s.Kind = Result
	}
	return s
}
