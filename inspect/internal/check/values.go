package check

import (
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// Describe shows a scalar as written, and anything else by its kind.
func Describe(v wire.Value) string {
	if kind := v.Kind(); kind == wire.Missing || kind >= wire.Array {
		return kind.String()
	}
	return safetext.Clip(string(v.Raw()[:min(len(v.Raw()), 1024)]), 160)
}

// Path names a value in a sentence, such as meta.target.did.
func Path(v wire.Value) string {
	pointer, whole := v.ShortPointer()
	if !whole {
		pointer += "/…"
	}
	pointer = strings.TrimPrefix(strings.TrimPrefix(pointer, "/params/"), "/")
	if pointer == "" {
		return "the message"
	}
	return safetext.Clip(strings.ReplaceAll(pointer, "/", "."), 120)
}

// ClipDID makes a DID fit for a message.
func ClipDID(did string) string { return safetext.Clip(did, 200) }

// ReadTime reads an RFC 3339 time.
func ReadTime(v wire.Value) (time.Time, bool) {
	t, err := wire.ParseTime(v.Text())
	return t, err == nil
}

// InMilliseconds tells a time in milliseconds since 1973 from one in seconds before the year 5138.
func InMilliseconds(unix int64) bool { return unix > 1e11 }

// FormatTime writes a time in UTC.
func FormatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
