package report

// Kind says what sort of text was judged.
type Kind string

// The kinds. A push is known by its method, so it is a Notification even if it has an id.
const (
	Request       Kind = "request"
	Notification  Kind = "notification"
	Result        Kind = "result"
	ErrorResponse Kind = "error"
	Document      Kind = "did-document"
	Object        Kind = "object"       // any other JSON object
	Unreadable    Kind = "unreadable"   // not a JSON object
	PlainHTTP     Kind = "http-request" // a request with no body, or with one that is not a JSON object
)

// Summary has what a message says about itself, unverified and unescaped. What is missing or of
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
