package inspect

import (
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// describeValue shows a scalar as written, and anything else by its kind.
func describeValue(v wire.Value) string {
	if kind := v.Kind(); kind == wire.Missing || kind >= wire.Array {
		return kind.String()
	}
	return safetext.Clip(string(v.Raw()[:min(len(v.Raw()), 1024)]), 160)
}

// path names a value in a sentence, such as meta.target.did.
func path(v wire.Value) string {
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

// clipDID makes a DID fit for a message.
func clipDID(did string) string { return safetext.Clip(did, 200) }

// readTime reads an RFC 3339 time.
func readTime(v wire.Value) (time.Time, bool) {
	t, err := wire.ParseTime(v.Text())
	return t, err == nil
}

// inMilliseconds tells a time in milliseconds since 1973 from one in seconds before the year 5138.
func inMilliseconds(unix int64) bool { return unix > 1e11 }

// formatTime writes a time in UTC.
func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
