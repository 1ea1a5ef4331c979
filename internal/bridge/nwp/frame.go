package nwp

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// DecodeFrame returns the object in a request body, which is bare JSON or has an NCP header.
// The frame need not state its type, but may not state another than want; with that error it is still returned.
func DecodeFrame(body []byte, want FrameType) (wire.Value, error) {
	if len(body) > 0 && (FrameType(body[0]) == QueryFrame || FrameType(body[0]) == ActionFrame) {
		if FrameType(body[0]) != want {
			return wire.Value{}, wrongType(fmt.Sprintf("0x%02X", body[0]), want)
		}
		var err error
		if body, err = unframe(body); err != nil {
			return wire.Value{}, err
		}
	}
	frame, err := wire.ParseObject(body)
	if err != nil {
		return wire.Value{}, nps.Errorf(nps.CodeBodyMalformed,
			"the body is neither a JSON object nor an NCP frame that holds one: %s", Problem(err))
	}
	if stated := frame.Get("frame"); Present(stated) {
		spelling := strings.Trim(string(stated.Raw()), `"`)
		if number, err := strconv.ParseUint(spelling, 0, 8); err != nil || FrameType(number) != want {
			return frame, wrongType(spelling, want)
		}
	}
	return frame, nil
}

func wrongType(got string, want FrameType) error {
	return nps.Errorf(nps.CodeBodyMalformed, "this path takes frames of type 0x%02X, not %.20s", byte(want), got)
}

// IsJSON reports whether a text is JSON at all (RFC 8259). wire.Parse asks for I-JSON, within limits.
func IsJSON(text []byte) bool {
	return utf8.Valid(text) &&
		jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// Problem says what wire.Parse refused and where, without its advice for the author of a file.
func Problem(err error) string {
	if syntax, ok := errors.AsType[*wire.SyntaxError](err); ok {
		return fmt.Sprintf("%s, at byte %d", syntax.Message, syntax.Offset)
	}
	return err.Error()
}

// Present reports whether an optional member has a value. SDKs write null for one that has none.
func Present(member wire.Value) bool { return member.Exists() && member.Kind() != wire.Null }

// CheckTopology refuses the type of a request that concerns a cluster, which only an Anchor Node serves.
func CheckTopology(requestType string) error {
	if strings.HasPrefix(requestType, "topology.") {
		return nps.Errorf(nps.CodeReservedType, "this node takes no part in a cluster, so it cannot answer %.40q",
			requestType)
	}
	return nil
}

// MaxTimeout is the most that an ActionFrame's timeout_ms can ask for.
const MaxTimeout = 300 * time.Second

// Action is an ActionFrame.
type Action struct {
	ID                        string
	Params                    wire.Value // an object, or missing
	IdempotencyKey, RequestID string
	Timeout                   time.Duration // 0 if the frame names none
	Async                     bool
	CallbackURL               string
}

// ActionOf reads the members of an ActionFrame. With an error it still returns the request id.
func ActionOf(frame wire.Value) (Action, error) {
	var wrong error
	member := func(name string, kind wire.Kind, code string) wire.Value {
		value := frame.Get(name)
		if value.Kind() == kind {
			return value
		}
		if Present(value) && wrong == nil {
			wrong = nps.Errorf(code, "%s is %s, and must be %s", name, value.Kind(), kind)
		}
		return wire.Value{}
	}
	action := Action{
		ID:             member("action_id", wire.String, nps.CodeBodyMalformed).Text(),
		IdempotencyKey: member("idempotency_key", wire.String, nps.CodeBodyMalformed).Text(),
		RequestID:      member("request_id", wire.String, nps.CodeBodyMalformed).Text(),
		Async:          member("async", wire.Bool, nps.CodeBodyMalformed).True(),
		CallbackURL:    member("callback_url", wire.String, nps.CodeParamsInvalid).Text(),
		Params:         member("params", wire.Object, nps.CodeParamsInvalid),
	}
	timeout := member("timeout_ms", wire.Number, nps.CodeBodyMalformed)
	millis, whole := timeout.Int()
	switch {
	case action.ID == "":
		return action, nps.Errorf(nps.CodeBodyMalformed, "the ActionFrame needs an action_id, which is a string")
	case wrong != nil:
		return action, wrong
	case timeout.Exists() && (!whole || millis < 0):
		return action, nps.Errorf(nps.CodeParamsInvalid, "timeout_ms must be a whole number of milliseconds")
	}
	action.Timeout = time.Duration(min(millis, MaxTimeout.Milliseconds())) * time.Millisecond
	return action, nil
}

// JSON returns a synchronous ActionFrame as bare JSON, the one form that every node reads.
func (a Action) JSON() []byte {
	timeout := wire.Drop("timeout_ms")
	if a.Timeout > 0 {
		timeout = Number("timeout_ms", int(max(1, min(a.Timeout, MaxTimeout).Milliseconds())))
	}
	return wire.NewObject(
		wire.SetText("frame", "0x11"),
		wire.SetText("action_id", a.ID),
		wire.Set("params", a.Params.Raw()),
		wire.Set("async", []byte("false")),
		timeout,
		OptionalText("idempotency_key", a.IdempotencyKey),
		OptionalText("request_id", a.RequestID),
	)
}

// Caps is a CapsFrame, the answer to an action or a query.
type Caps struct {
	AnchorRef             string
	Records               [][]byte // JSON texts
	NextCursor, RequestID string
	// Size is the number of bytes that the token estimate is made from. If 0, the records' counts.
	Size int
}

// JSON returns the frame as bare JSON. Each record keeps its bytes.
func (c Caps) JSON() []byte {
	data := Array(c.Records...)
	if c.Size == 0 {
		c.Size = len(data)
	}
	return wire.NewObject(
		wire.SetText("frame", "0x04"),
		wire.SetText("anchor_ref", c.AnchorRef),
		Number("count", len(c.Records)),
		wire.Set("data", data),
		OptionalText("next_cursor", c.NextCursor),
		Number("token_est", max(1, c.Size/4)),
		OptionalText("request_id", c.RequestID),
	)
}

// AnchorID names a schema by its content (NCP §4.1).
func AnchorID(schema []byte) (string, error) {
	canonical, err := wire.Canonical(schema)
	digest := sha256.Sum256(canonical)
	return "sha256:" + hex.EncodeToString(digest[:]), err
}

// OptionalText makes a member that is left out if its string is empty.
func OptionalText(name, text string) wire.Member {
	if text == "" {
		return wire.Drop(name)
	}
	return wire.SetText(name, text)
}

// Number makes a member whose value is an integer.
func Number(name string, value int) wire.Member { return wire.Set(name, []byte(strconv.Itoa(value))) }

// Array returns the JSON array of some JSON texts.
func Array(elements ...[]byte) []byte {
	return append(append([]byte("["), bytes.Join(elements, []byte(","))...), ']')
}

// EmptyObject returns {}, for parameters or a query that the caller left out.
func EmptyObject() wire.Value {
	empty, _ := wire.Parse([]byte("{}"))
	return empty
}
