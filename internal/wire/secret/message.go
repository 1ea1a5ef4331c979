package secret

import (
	"bytes"
	"sort"
	"strconv"
	"strings"
	"sync"

	"github.com/anpctl/anpctl/internal/wire"
)

// Masked is a message without its secrets.
type Masked struct {
	// Text is the message itself if there was nothing to hide. Valid JSON stays valid.
	Text []byte
	// Signed means that a secret was among the bytes that a proof covers, so Text no longer verifies.
	Signed bool

	edits []edit
}

// edit is a replaced part of a message, and the place of its replacement in the result.
type edit struct{ from, to span }

// Changed reports whether anything was hidden.
func (m *Masked) Changed() bool { return len(m.edits) > 0 }

// Count returns how many parts were hidden.
func (m *Masked) Count() int { return len(m.edits) }

// Span returns where a range of the message's bytes is in Text.
func (m *Masked) Span(start, end int) (int, int) {
	move := func(offset int, isEnd bool) int {
		i := sort.Search(len(m.edits), func(i int) bool { return m.edits[i].from.start >= offset })
		if i == 0 {
			return offset
		}
		e := m.edits[i-1]
		if offset < e.from.end && !isEnd {
			return e.to.start
		}
		return e.to.end + max(offset-e.from.end, 0)
	}
	return move(start, false), move(end, true)
}

// LearnMessage adds the values that a frame or body names as secrets to the known ones.
func LearnMessage(data []byte) {
	if mayNameSecret(data) {
		learn(data)
	}
}

// MaskJSON returns the Text of [MaskMessage].
func MaskJSON(data []byte) []byte { return MaskMessage(data).Text }

// MaskMessage learns from a frame or body of any form, and hides its secrets. Signed bytes are their
// author's content: only a credential that is known from elsewhere is hidden there.
func MaskMessage(data []byte) Masked {
	if mayNameSecret(data) {
		learn(data)
	} else if len(known.find(string(data))) == 0 {
		return Masked{Text: data}
	}
	return mask(data, place{})
}

// nameHints are parts of all that [learn] looks for. An escape, or "%", could spell any of them.
var nameHints = []string{
	"token", "ticket", "secret", "pass", "authorization", "jwt", "bearer", "cookie", "verifier", "assertion", "mnemonic",
	"pwd", "phrase", "seed", "otp", "credential", "private", "code", "key", "kty", "grant_type", "://", `:\/`, `\u00`,
}

// hintStarts marks the first three letters of each hint, so that one pass finds any of them.
var hintStarts = sync.OnceValue(func() *[1 << 15]bool {
	var starts [1 << 15]bool
	for _, hint := range nameHints {
		starts[startOf([]byte(hint))] = true
	}
	return &starts
})

// startOf is the same for both cases of a letter.
func startOf(text []byte) int { return int(text[0]&31)<<10 | int(text[1]&31)<<5 | int(text[2]&31) }

// mayNameSecret lets most messages skip parsing.
func mayNameSecret(data []byte) bool {
	has := func(at int, text string) bool {
		return at >= 0 && at+len(text) <= len(data) && strings.EqualFold(string(data[at:at+len(text)]), text)
	}
	if bytes.Count(data, []byte("%")) > bytes.Count(data, []byte("%3A"))+bytes.Count(data, []byte("%3a")) {
		return true
	}
	starts := hintStarts()
	for i := 0; i+3 <= len(data); i++ {
		if !starts[startOf(data[i:i+3])] {
			continue
		}
		for _, hint := range nameHints {
			// Every proof has "%3A", "keyid" and "#key-".
			if hint[0]&31 == data[i]&31 && has(i, hint) && !has(i, "keyid") && !has(i-1, "#key-") {
				return true
			}
		}
	}
	return false
}

// place is what the members around a value say about it.
type place struct {
	class  class // public in signed bytes
	signed bool
	quoted int // how many JSON strings it is inside
}

func (at place) find(text string) []span {
	if at.signed {
		return known.findUpTo(seen, text)
	}
	return known.find(text)
}

func walk(parent wire.Value, around place, visit func(wire.Value, place)) {
	isObject := parent.Kind() == wire.Object
	around.signed = around.signed || isObject && parent.Get("proof").Get("proofValue").Exists()
	hasOriginProof := isObject && parent.Get("auth").Get("origin_proof").Exists()
	isJWK := isObject && parent.Get("kty").Exists()
	valueClass := sync.OnceValue(func() class { return classOfValue(parent) })
	var first wire.Value // of a pair in an array
	for v := range parent.Children() {
		at, name := around, v.Name()
		at.signed = at.signed || name == "origin_proof" || hasOriginProof && (name == "meta" || name == "body")
		named := classOfMember(name, isJWK)
		switch {
		case strings.EqualFold(name, "value"):
			named = valueClass()
		case !isObject && first.Kind() == wire.String:
			named, first = classOfPair(first.Text(), v.Text()), wire.Value{}
		case !isObject:
			first = v
		}
		switch {
		case at.signed, isObject && named == public && at.class != public && isLabel(name):
			at.class = public
		case named != public:
			at.class = named
		case isObject:
			at.class = min(at.class, ambiguous)
		}
		if visit(v, at); v.Kind() == wire.Object || v.Kind() == wire.Array {
			walk(v, at, visit)
		}
	}
}

// classOfValue judges the value in {"name":"Cookie","value":"a=b"}.
func classOfValue(object wire.Value) (c class) {
	for _, member := range [...]string{"name", "Name", "key", "Key"} {
		if name := object.Get(member); name.Kind() == wire.String {
			c = max(c, classOf(name.Text()))
		}
	}
	return c
}

// classOfPair judges the value in ["Cookie","a=b"]. ["password","email"] is only a list of names.
func classOfPair(name, value string) class {
	isName := func(text string) bool { return strings.Trim(strings.ToLower(text), lowercase+"-_.") == "" }
	if !isName(name) || isName(value) {
		return public
	}
	return classOf(name)
}

// parse returns a JSON object or array, unless it is quoted so many times that parsing would not be linear.
func parse(data []byte, at place) (wire.Value, bool) {
	const maxQuoting = 4
	if text := bytes.TrimSpace(data); at.quoted > maxQuoting || len(text) == 0 || text[0] != '{' && text[0] != '[' {
		return wire.Value{}, false
	}
	root, err := wire.Parse(data)
	return root, err == nil
}

// learn takes no more from one message than the set could hold.
func learn(data []byte) {
	budget := maxSecretBytes
	add := func(value string, c class) {
		if token, ok := strings.CutPrefix(value, "Bearer "); ok || c == ambiguous && strings.HasPrefix(value, "eyJ") {
			value, c = token, max(c, credential) // the value itself says what it is
		}
		if budget > 0 {
			budget -= len(value)
			known.add(seen, value, c)
		}
	}
	var read func(data []byte, around place)
	read = func(data []byte, around place) {
		root, isJSON := parse(data, around)
		if !isJSON {
			fields := textFields(string(data))
			for _, f := range fields {
				add(f.value, f.class)
			}
			if around.class != public && (fields == nil || around.class == password) {
				add(string(data), around.class)
			}
			return
		}
		walk(root, around, func(v wire.Value, at place) {
			if at.quoted++; v.Kind() == wire.String && !at.signed {
				read([]byte(v.Text()), at)
			} else if v.Kind() == wire.Number && at.class == password {
				add(string(v.Raw()), password)
			}
		})
	}
	read(data, place{})
}

func mask(data []byte, around place) Masked {
	m := masker{data: data}
	if root, isJSON := parse(data, around); isJSON {
		walk(root, around, m.visit)
		return m.finish()
	}
	text := string(data)
	spans := around.find(text)
	if !around.signed {
		spans = append(spans, spansOf(textFields(text))...)
	}
	for _, s := range merge(spans) {
		m.replace(s, []byte(Mask), around)
	}
	return m.finish()
}

type masker struct {
	Masked
	data   []byte
	copied int // how much of data is in Text
	names  int // how many member names were hidden
}

func (m *masker) visit(v wire.Value, at place) {
	// A name of plain words is the message's structure, whatever a peer has called a secret.
	if name := v.Name(); strings.Trim(name, lowercase+"_") != "" {
		if masked := hide(name, at.find(name)); masked != name {
			m.names++ // two names must not become one
			start, end := v.NameSpan()
			m.replace(span{start, end}, wire.Quote(masked+"-"+strconv.Itoa(m.names)), at)
		}
	}
	start, end := v.Span()
	switch whole := (span{start, end}); v.Kind() {
	case wire.Number:
		if at.class == password || len(at.find(string(v.Raw()))) > 0 {
			m.replace(whole, wire.Quote(Mask), at)
		}
	case wire.String:
		text := v.Text()
		if at.quoted++; at.class != public && text != "" {
			m.replace(whole, wire.Quote(Mask), at)
		} else if inner := mask([]byte(text), at); inner.Changed() {
			at.signed = inner.Signed
			m.replace(whole, wire.Quote(string(inner.Text)), at)
		}
	}
}

func (m *masker) replace(s span, with []byte, at place) {
	if bytes.Equal(m.data[s.start:s.end], with) {
		return
	}
	m.Text = append(append(m.Text, m.data[m.copied:s.start]...), with...)
	m.edits = append(m.edits, edit{s, span{len(m.Text) - len(with), len(m.Text)}})
	m.copied, m.Signed = s.end, m.Signed || at.signed
}

func (m *masker) finish() Masked {
	if !m.Changed() {
		return Masked{Text: m.data}
	}
	m.Text = append(m.Text, m.data[m.copied:]...)
	return m.Masked
}
