// Package secret hides tokens, passwords and keys in what is logged, shown or recorded.
//
// The process keeps one set of known secrets. The Learn functions add to it, and every Mask function
// hides its values wherever they appear and however they are spelled. A value that is too short or too
// ordinary to search for is still hidden where its name marks it. Names in signed bytes mark nothing.
// Masking twice changes nothing more.
package secret

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"sync"
)

// Mask replaces a secret.
const Mask = "REDACTED"

// Placeholder stands for the user's bearer token in the query of a URL that they typed or saved.
const Placeholder = "{token}"

// known is shared, because a secret that any part of the process has seen must not leave by any other.
var known = new(set)

// Learn adds one of the user's own credentials to the known secrets.
func Learn(token string) { known.add(own, token, password) }

// MaskText hides the known secrets in a text.
func MaskText(text string) string { return hide(text, known.find(text)) }

type span struct{ start, end int }

// hide puts one Mask for each group of overlapping spans.
func hide(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	copied := 0
	for _, s := range merge(spans) {
		out.WriteString(text[copied:s.start])
		out.WriteString(Mask)
		copied = s.end
	}
	out.WriteString(text[copied:])
	return out.String()
}

func merge(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	merged := spans[:0]
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.start <= merged[last].end {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// NewWriter returns a writer that hides the known secrets in the lines written to w.
// It is as safe for concurrent use as w is.
func NewWriter(w io.Writer) io.Writer { return &writer{out: w} }

type writer struct {
	out io.Writer

	mu   sync.Mutex
	tail string
}

func (w *writer) Write(p []byte) (int, error) {
	text := w.take(p)
	spans := known.find(text)
	// An excerpt of the user's input may name a secret. It may be signed bytes too, so nothing is learned.
	for _, f := range textFields(text) {
		if f.class >= credential && isSearchable(f.value, f.class == password) || looksRandom(f.value) {
			spans = append(spans, f.span)
		}
	}
	if _, err := io.WriteString(w.out, hide(text, spans)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// take holds back the unfinished line of a long write: a full bufio.Writer may have cut a secret in two.
// A short one, such as a prompt, passes at once.
func (w *writer) take(p []byte) string {
	const bufferSize, maxTail = 4096, 1 << 20
	w.mu.Lock()
	defer w.mu.Unlock()
	text := w.tail + string(p)
	w.tail = ""
	if end := strings.LastIndexByte(text, '\n') + 1; len(p) >= bufferSize && len(text)-end <= maxTail {
		text, w.tail = text[:end], strings.Clone(text[end:])
	}
	return text
}
