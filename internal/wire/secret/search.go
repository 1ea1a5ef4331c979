package secret

import (
	"bytes"
	"html"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"
)

// find returns the places of known secrets in a text, in no order.
func (s *set) find(text string) []span { return s.findUpTo(guessed, text) }

// findUpTo leaves out the origins that are less sure than the one given.
func (s *set) findUpTo(weakest origin, text string) []span {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.indexes == [origins][2]*index{} {
		return nil
	}
	m := matchers.Get().(*matcher)
	defer matchers.Put(m)
	m.indexes, m.short = m.indexes[:0], m.short[:0]
	for _, pair := range s.indexes[:weakest+1] {
		for _, x := range pair {
			if x != nil {
				m.indexes, m.short = append(m.indexes, x), appendNew(m.short, x.short...)
			}
		}
	}
	m.text = text
	// What looks like an escape may not be one, as when a % happens to precede a secret.
	if m.search(true); m.decoded {
		m.search(false)
	}
	found := m.found
	m.text, m.found = "", nil
	clear(m.indexes)
	return found
}

func appendNew(list []int, items ...int) []int {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

var matchers = sync.Pool{New: func() any { return new(matcher) }}

// matcher joins the windows that it finds into runs, and decides which of those are secrets.
type matcher struct {
	unescaper
	indexes []*index
	short   []int
	text    string

	run    span
	traits trait
	found  []span
}

// search works through the text in blocks, so that its memory does not depend on the text's size.
func (m *matcher) search(decode bool) {
	const block, overlap = 4096, 128
	m.chars, m.sources, m.decoded = m.chars[:0], m.sources[:0], false
	from := 0
	for i := range len(m.text) {
		if m.push(m.text[i], span{i, i + 1}, decode); len(m.chars) >= block {
			done := len(m.chars) - overlap
			m.match(from, done)
			// One character stays, to tell whether the next begins a word.
			m.chars, m.sources, from = slices.Delete(m.chars, 0, done-1), slices.Delete(m.sources, 0, done-1), 1
		}
	}
	m.match(from, len(m.chars))
	m.endRun()
}

func (m *matcher) match(from, to int) {
	for at := from; at < to; at++ {
		if t := m.lookUp(at, windowSize); t != 0 {
			if m.sources[at].start >= m.run.end {
				m.endRun()
				m.run.start = m.sources[at].start
			}
			m.run.end, m.traits = m.sources[at+windowSize-1].end, m.traits|t
		}
		for _, size := range m.short {
			if t := m.lookUp(at, size); t&unique != 0 || t != 0 && m.isWordBreak(at) && m.isWordBreak(at+size) {
				m.found = append(m.found, span{m.sources[at].start, m.sources[at+size-1].end})
			}
		}
	}
}

func (m *matcher) lookUp(at, size int) (t trait) {
	if at+size > len(m.chars) {
		return 0
	}
	key := keyOf(m.chars[at : at+size])
	for _, x := range m.indexes {
		t |= x.lookUp(key)
	}
	return t
}

func (m *matcher) isWordBreak(at int) bool {
	return at == 0 || at == len(m.chars) || m.sources[at-1].end < m.sources[at].start ||
		!isAlphanumeric(m.chars[at-1]) || !isAlphanumeric(m.chars[at])
}

// endRun keeps a run that no other text would have, a whole secret, or the start of one that was clipped.
func (m *matcher) endRun() {
	after := m.text[min(m.run.end, len(m.text)):]
	clipped := strings.HasPrefix(after, "…") || strings.HasPrefix(after, "...")
	if m.traits&unique != 0 || m.traits&first != 0 && (m.traits&last != 0 || clipped) {
		m.found = append(m.found, m.run)
	}
	m.run, m.traits = span{}, 0
}

// unescaper reduces every spelling of a text to one. It undoes backslash escapes, percent-encoding and HTML
// entities, nested in any order, and drops what wrapping and styling add: white space (or + for it) and colours.
type unescaper struct {
	chars   []byte
	sources []span // where each character came from
	decoded bool   // an escape was undone
}

func unescape(text string) []byte {
	u := unescaper{chars: make([]byte, 0, len(text)), sources: make([]span, 0, len(text))}
	for i := range len(text) {
		u.push(text[i], span{i, i + 1}, true)
	}
	return u.chars
}

// push adds a character. If that completes an escape, what the escape stands for is pushed in its place.
func (u *unescaper) push(c byte, source span, decode bool) {
	if c <= ' ' && c != escapeKey || c == '+' {
		return
	}
	u.chars, u.sources = append(u.chars, c), append(u.sources, source)
	if !decode || !mayEndInEscape(u.chars) {
		return
	}
	size, meaning := lastEscape(u.chars)
	if size == 0 {
		return
	}
	start := len(u.chars) - size
	source.start, u.decoded = u.sources[start].start, true
	u.chars, u.sources = u.chars[:start], u.sources[:start]
	for i := range len(meaning) {
		u.push(meaning[i], source, true)
	}
}

const escapeKey = 0x1B

// mayEndInEscape lets nearly every character skip lastEscape.
func mayEndInEscape(text []byte) bool {
	n := len(text)
	if n < 10 {
		return true
	}
	t := text[n-10:]
	return t[9] == ';' || t[9] == 'm' || t[7] == '%' || t[8] == '\\' || t[6] == '\\' || t[4] == '\\' || t[0] == '\\'
}

// lastEscape returns the length and the meaning of the escape that a text ends with, or 0.
func lastEscape(text []byte) (size int, meaning string) {
	if value, ok := hexEscape(text, "%", 2); ok {
		return 3, string([]byte{byte(value)})
	}
	if value, ok := hexEscape(text, `\x`, 2); ok {
		return 4, string([]byte{byte(value)})
	}
	if char, ok := hexEscape(text, `\U`, 8); ok {
		return 10, string(char)
	}
	if char, ok := hexEscape(text, `\u`, 4); ok {
		if !utf16.IsSurrogate(char) {
			return 6, string(char)
		}
		high, _ := hexEscape(text[:len(text)-6], `\u`, 4)
		if char = utf16.DecodeRune(high, char); char != utf8.RuneError {
			return 12, string(char)
		}
	}
	const maxEscape = 24
	text = text[max(len(text)-maxEscape, 0):]
	switch n := len(text); {
	case n < 2:
	case text[n-2] == '\\' && strings.IndexByte("nrt", text[n-1]) >= 0:
		return 2, ""
	case text[n-2] == '\\' && strings.IndexByte("uUx", text[n-1]) < 0:
		return 2, string(text[n-1:])
	case text[n-1] == ';':
		if at := bytes.LastIndexByte(text, '&'); at >= 0 {
			if char := html.UnescapeString(string(text[at:])); utf8.RuneCountInString(char) == 1 {
				return n - at, char
			}
		}
	case text[n-1] == 'm':
		if at := bytes.LastIndexByte(text, escapeKey); at >= 0 && len(bytes.Trim(text[at+1:n-1], "[0123456789;")) == 0 {
			return n - at, ""
		}
	}
	return 0, ""
}

func hexEscape(text []byte, prefix string, digits int) (rune, bool) {
	at := len(text) - digits
	if at < len(prefix) || string(text[at-len(prefix):at]) != prefix {
		return 0, false
	}
	value, err := strconv.ParseUint(string(text[at:]), 16, 31)
	return rune(value), err == nil
}
