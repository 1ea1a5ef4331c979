package inspect

import "github.com/anpctl/anpctl/internal/wire"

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
	switch {
	case e.IsCall():
		s.Kind = Request
		if !e.ID.Exists() {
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
	case e.Root.Get("verificationMethod").Kind() == wire.Array && e.ID.Exists():
		s.Kind, s.ID = Document, ""
	}
	return s
}
