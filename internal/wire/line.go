package wire

import (
	"bytes"
	"encoding/base64"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// AsLine returns any bytes as one JSON value on one line, losing nothing but the white space between
// tokens. Text that is not JSON becomes a string, and other bytes become {"base64":"…"}.
func AsLine(data []byte) []byte {
	if line := jsontext.Value(bytes.Clone(data)); utf8.Valid(data) && line.Compact() == nil {
		return line
	} else if utf8.Valid(data) {
		return Quote(string(data))
	}
	return NewObject(SetText("base64", base64.StdEncoding.EncodeToString(data)))
}
