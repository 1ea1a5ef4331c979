package tools

import (
	"context"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/formats"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// maxMessages bounds a call's work and its answer.
const maxMessages = 100

func errTooMany() error {
	return invalid("one call takes at most %d messages", maxMessages).WithStatus(nps.LimitPayload)
}

// readTexts returns the JSON texts in a text. An empty text counts as one, which has a finding.
func readTexts(text string) (items []wire.Item, err error) {
	for reader := wire.NewReader(strings.NewReader(text)); ; {
		item, err := reader.Next()
		if err == io.EOF {
			break
		} else if err != nil {
			return nil, err
		}
		if items = append(items, item); len(items) > maxMessages {
			return nil, errTooMany()
		}
	}
	if len(items) == 0 {
		items = []wire.Item{{Line: 1, Column: 1}}
	}
	return items, nil
}

// readFrames returns the frames that pass keep, from traffic in any format.
func readFrames(text string, params wire.Value, unwrap bool, keep func(*formats.Frame) bool) ([]*formats.Frame, error) {
	options := formats.Options{Unwrap: unwrap}
	if given := strings.TrimSpace(textOf(params.Get("url"))); given != "" {
		called, err := url.Parse(given)
		if err != nil || called.Host == "" || !slices.Contains([]string{"http", "https", "ws", "wss"}, called.Scheme) {
			return nil, invalid("url must be a full URL, such as https://example.com/anp")
		}
		called.User, called.Fragment = nil, ""
		options.URL = called
	}
	var kept []*formats.Frame
	err := formats.Read(strings.NewReader(text), options, func(f formats.Frame) bool {
		if keep(&f) {
			kept = append(kept, &f)
		}
		return len(kept) <= maxMessages
	})
	if err != nil {
		return nil, invalid("the text is broken at %v", err)
	} else if len(kept) > maxMessages {
		return nil, errTooMany()
	}
	return kept, nil
}

// eachMessage makes a record of each message.
func eachMessage[T any](ctx context.Context, messages []T, judge func(T) any) (records []any, err error) {
	for _, message := range messages {
		if ctx.Err() == nil {
			records = append(records, judge(message))
		}
	}
	// A message that was being judged when the caller left has no reliable record.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return records, nil
}
