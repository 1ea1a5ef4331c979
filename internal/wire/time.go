package wire

import (
	"errors"
	"strings"
	"time"
)

var (
	errTime = errors.New("not an RFC 3339 time such as 2026-03-29T12:00:00Z")
	upperTZ = strings.NewReplacer("t", "T", "z", "Z")
)

// ParseTime reads an RFC 3339 time. It follows the RFC where [time.Parse] does not: that takes a
// one-digit hour, a decimal comma and offsets such as +24:00 and +00:60, and refuses lower case and
// a leap second, which is read here as the second before it.
func ParseTime(text string) (time.Time, error) {
	const seconds, fraction = len("2006-01-02T15:04:"), len("2006-01-02T15:04:05")
	if len(text) <= fraction || text[seconds-1] != ':' || text[fraction] == ',' {
		return time.Time{}, errTime
	}
	text = upperTZ.Replace(text)
	if offset := text[len(text)-len("07:00"):]; offset[4] != 'Z' && (offset[:2] > "23" || offset[3:] > "59") {
		return time.Time{}, errTime
	}
	if text[seconds:fraction] == "60" {
		text = text[:seconds] + "59" + text[fraction:]
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return time.Time{}, errTime
	}
	return t, nil
}
