package wire

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gowebpki/jcs"
)

// Member is a name and the JSON text of its value. A nil Value means that the member is absent.
type Member struct {
	Name  string
	Value []byte
}

// Set makes a member from JSON text.
func Set(name string, value []byte) Member { return Member{name, value} }

// SetText makes a member whose value is a string.
func SetText(name, text string) Member { return Member{name, Quote(text)} }

// Drop makes an edit that removes a member.
func Drop(name string) Member { return Member{Name: name} }

// Quote returns text as a JSON string, in its canonical spelling. Invalid UTF-8 becomes U+FFFD,
// so check text that a user gave before it is signed.
func Quote(text string) []byte { return appendQuote(make([]byte, 0, len(text)+2), text) }

func appendQuote(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}

// NewObject writes an object with the given members, in their order.
func NewObject(members ...Member) []byte { return Value{}.Edit(members...) }

// Edit returns the text of the object v with some members replaced in place, removed, or added at
// the end. Every other member keeps its bytes. A v that is not an object counts as an empty one.
func (v Value) Edit(edits ...Member) []byte {
	if v.Kind() != Object {
		v = Value{}
	}
	size := len(v.Raw()) + 2
	for _, edit := range edits {
		size += len(edit.Name) + len(edit.Value) + len(`"":,`)
	}
	out := append(make([]byte, 0, size), '{')
	for member := range v.Children() {
		value, name := member.Raw(), member.name()
		if i := slices.IndexFunc(edits, func(edit Member) bool { return edit.Name == string(name) }); i >= 0 {
			value = edits[i].Value
		}
		if value != nil {
			out = appendValue(append(out, member.RawName()...), value)
		}
	}
	for _, edit := range edits {
		if edit.Value != nil && !v.Get(edit.Name).Exists() {
			out = appendValue(appendQuote(out, edit.Name), edit.Value)
		}
	}
	return append(bytes.TrimSuffix(out, []byte(",")), '}')
}

func appendValue(out, value []byte) []byte {
	return append(append(append(out, ':'), value...), ',')
}

// HasWhitespace reports whether the text that v is part of has white space between its tokens.
func (v Value) HasWhitespace() bool { return v.tree != nil && v.tree.spaced }

// Compact returns text on one line. Only white space between tokens goes: strings and numbers keep
// their spelling. A text that is not JSON comes back as it is.
func Compact(text []byte) []byte {
	out := jsontext.Value(bytes.Clone(text))
	if out.Compact() != nil {
		return text
	}
	return out
}

// Indent is like [Compact], but lays the text out for reading.
func Indent(text []byte) []byte {
	out := jsontext.Value(bytes.Clone(text))
	if out.Indent(jsontext.WithIndent("  ")) != nil {
		return text
	}
	return out
}

// jcs builds a tree of up to 80 times a text's size, which for the largest takes seconds and over a
// gigabyte. Above this size jsontext takes over; tests check that both give the same bytes.
const maxBytesForJCS = 64 << 10

// Canonical returns the RFC 8785 form of a text that [Parse] accepts.
func Canonical(text []byte) ([]byte, error) {
	if len(text) > maxBytesForJCS {
		return canonicalByJSONText(text)
	}
	return jcs.Transform(text)
}

// CanonicalPart gives the same bytes as [Canonical], from jsontext. It is for the parts of a message,
// on which jcs would spend a quarter of a whole verification.
func CanonicalPart(text []byte) ([]byte, error) { return canonicalByJSONText(text) }

func canonicalByJSONText(text []byte) ([]byte, error) {
	out := jsontext.Value(bytes.Clone(text))
	err := out.Canonicalize()
	return out, err
}
