package wire

// Envelope names the parts of a JSON-RPC message (P1 §6). Any of them may be missing or of the
// wrong type: judging that is left to the caller.
type Envelope struct {
	Root, ID, Method, Params, Result, Error Value
	Meta, Auth, Body                        Value // of Params
}

// ParseEnvelope parses a message. It fails as [ParseObject] does, but takes an array for a [Batch].
func ParseEnvelope(text []byte) (Envelope, error) {
	root, err := parseObject(text, true)
	if err != nil {
		return Envelope{}, err
	}
	return EnvelopeOf(root), nil
}

// EnvelopeOf looks up the parts of a parsed message.
func EnvelopeOf(root Value) Envelope {
	params := root.Get("params")
	return Envelope{
		Root: root, ID: root.Get("id"), Method: root.Get("method"), Params: params,
		Result: root.Get("result"), Error: root.Get("error"),
		Meta: params.Get("meta"), Auth: params.Get("auth"), Body: params.Get("body"),
	}
}

// IsCall reports whether the message is a request or a notification.
func (e *Envelope) IsCall() bool { return e.Method.Exists() || e.Params.Exists() && !e.IsResponse() }

// IsResponse reports whether the message is a result or an error.
func (e *Envelope) IsResponse() bool {
	return !e.Method.Exists() && (e.Result.Exists() || e.Error.Exists())
}

// Profile returns meta.profile, or "".
func (e *Envelope) Profile() string { return e.Meta.Get("profile").Text() }

// Sender returns meta.sender_did, or "".
func (e *Envelope) Sender() string { return e.Meta.Get("sender_did").Text() }

// Target returns the members of meta.target, each "" if it is not there.
func (e *Envelope) Target() (kind, did string) {
	target := e.Meta.Get("target")
	return target.Get("kind").Text(), target.Get("did").Text()
}

// WithParams returns the whole message with members of params edited as [Value.Edit] does.
func (e *Envelope) WithParams(edits ...Member) []byte {
	return e.Root.Edit(Set("params", e.Params.Edit(edits...)))
}

// NewRequest writes a JSON-RPC request from the JSON texts of its id and params. Either may be nil:
// without an id it is a notification.
func NewRequest(id []byte, method string, params []byte) []byte {
	return NewObject(SetText("jsonrpc", "2.0"), Set("id", id), SetText("method", method), Set("params", params))
}

// NewResult writes the response that carries a result. An empty id is written as null.
func NewResult(id, result []byte) []byte { return newResponse(id, Set("result", result)) }

// NewError writes the response that carries an error object. An empty id is written as null.
func NewError(id, object []byte) []byte { return newResponse(id, Set("error", object)) }

func newResponse(id []byte, outcome Member) []byte {
	if len(id) == 0 {
		id = []byte("null")
	}
	return NewObject(SetText("jsonrpc", "2.0"), Set("id", id), outcome)
}
