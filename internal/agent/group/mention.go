package group

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/anpctl/anpctl/internal/wire"
)

// Selectors mention several members at once (P9 §5.6).
var Selectors = []string{"all", "agents", "humans"}

// Mention is somebody whom a message addresses.
type Mention struct {
	Label string // what follows the @ in the text
	DID   string // "" if Label is one of the [Selectors]
}

// WithMentions returns the payload of a text that mentions somebody (P9 §5.2). Each @LABEL in the text
// becomes a mention, and one that the text lacks is put before it.
func WithMentions(text string, mentions []Mention) []byte {
	lead := ""
	for _, m := range mentions {
		if len(occurrences(lead+text, m.Label)) == 0 {
			lead += "@" + m.Label + " "
		}
	}
	text = lead + text
	type span struct {
		start int
		Mention
	}
	var spans []span
	for _, m := range mentions {
		for _, start := range occurrences(text, m.Label) {
			spans = append(spans, span{start, m})
		}
	}
	slices.SortStableFunc(spans, func(a, b span) int { return a.start - b.start })
	spans = slices.CompactFunc(spans, func(a, b span) bool { return a.start == b.start })
	entries, offset, points := make([][]byte, len(spans)), 0, 0
	for i, s := range spans {
		points, offset = points+utf8.RuneCountInString(text[offset:s.start]), s.start
		target := wire.NewObject(wire.SetText("kind", "agent"), wire.SetText("did", s.DID))
		if s.DID == "" {
			target = wire.NewObject(wire.SetText("kind", "group_selector"), wire.SetText("selector", s.Label))
		}
		entries[i] = fmt.Appendf(nil, `{"id":"men-%d","range":{"start":%d,"end":%d,"unit":"unicode_code_point"},"target":%s}`,
			i+1, points, points+1+utf8.RuneCountInString(s.Label), target)
	}
	return wire.NewObject(wire.SetText("text", text), wire.Set("mentions", array(entries)))
}

// occurrences returns the offsets of @label, except where it is part of an address or of a longer name.
func occurrences(text, label string) (offsets []int) {
	// Names are ASCII, and Chinese text has no space around them.
	inName := func(b byte) bool {
		return b < utf8.RuneSelf && (unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b)) || b == '_')
	}
	for from := 0; ; {
		i := strings.Index(text[from:], "@"+label)
		if i < 0 {
			return offsets
		}
		start := from + i
		from = start + 1 + len(label)
		rest := text[from:]
		if rest != "" && strings.IndexByte(".-", rest[0]) >= 0 {
			rest = rest[1:]
		}
		if (start == 0 || !inName(text[start-1])) && (rest == "" || !inName(rest[0])) {
			offsets = append(offsets, start)
		}
	}
}
