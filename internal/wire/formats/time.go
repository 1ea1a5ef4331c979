package formats

import (
	"math"
	"strings"
	"time"
)

var timestamp = lazyRegexp(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d([.,]\d+)?(Z| ?[+-]\d\d:?\d\d)`)

// parseTime returns the first timestamp in text, or the zero time. One without a zone names no instant.
func parseTime(text string) time.Time {
	const date = len("2006-01-02")
	found := timestamp().FindString(text)
	if found == "" {
		return time.Time{}
	}
	found = found[:date] + "T" + strings.ReplaceAll(found[date+1:], " ", "")
	at, err := time.Parse(time.RFC3339, found)
	if err != nil {
		at, _ = time.Parse("2006-01-02T15:04:05Z0700", found)
	}
	return at.UTC()
}

// unixTime takes seconds or milliseconds, and returns the zero time for what is neither.
func unixTime(seconds float64) time.Time {
	const year5000 = 1e11
	if seconds > year5000 {
		seconds /= 1000
	}
	if seconds <= 0 || seconds > year5000 {
		return time.Time{}
	}
	return time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC()
}
