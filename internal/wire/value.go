// Package wire reads and edits ANP's JSON without changing its bytes.
//
// [Parse] checks a text strictly and indexes it; a [Value] is a position in that text. Nothing is
// decoded into Go maps and encoded again, so what is digested or sent is what was read. A [Reader]
// cuts a stream into texts, and an [Envelope] names the parts of a JSON-RPC message.
package wire

import (
	"bytes"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Kind is a JSON type.
type Kind uint8

// The JSON types, and Missing for a member that is not there.
const (
	Missing Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

// String names the kind for use in a sentence, such as "an object".
func (k Kind) String() string {
	return [...]string{"missing", "null", "a boolean", "a number", "a string", "an array", "an object"}[k]
}

// tree is a text with its values listed in document order.
type tree struct {
	text    []byte
	nodes   []node
	rounded []uint32 // integers that JCS would change
	spaced  bool     // white space stands between tokens
}

type node struct {
	start, end         uint32
	nameStart, nameEnd uint32 // with the quotes; both 0 outside an object
	parent             uint32
	next               uint32 // the first node after this one's descendants
	position           uint32 // among its siblings
	kind               Kind
	escapedName        bool
}

// Value is one value of a parsed text. Every method is safe on a missing Value, the zero Value
// included, so lookups chain: v.Get("params").Get("meta").
type Value struct {
	tree   *tree
	index  uint32 // for a missing member, its nearest ancestor
	absent bool
	suffix string // for a missing member, its pointer below that ancestor
}

var noNode node

func (v Value) node() *node {
	if v.tree == nil || v.absent {
		return &noNode
	}
	return &v.tree.nodes[v.index]
}

// Kind returns the value's JSON type.
func (v Value) Kind() Kind { return v.node().kind }

// Exists reports whether the value is in the text. A null exists.
func (v Value) Exists() bool { return v.Kind() != Missing }

// Raw returns the value's own bytes, which the caller must not change.
func (v Value) Raw() []byte {
	if !v.Exists() {
		return nil
	}
	n := v.node()
	return v.tree.text[n.start:n.end:n.end]
}

// Span returns the offsets of the value in the text.
func (v Value) Span() (start, end int) { return int(v.node().start), int(v.node().end) }

// NameSpan returns the offsets of a member's name in the text, with its quotes.
func (v Value) NameSpan() (start, end int) { return int(v.node().nameStart), int(v.node().nameEnd) }

// Text returns a string's content, or "" for any other kind.
func (v Value) Text() string {
	if v.Kind() != String {
		return ""
	}
	return string(unquote(v.Raw()))
}

// Is reports whether the value is the string s.
func (v Value) Is(s string) bool {
	return v.Kind() == String && len(v.Raw()) <= maxQuotedLen(len(s)) && string(unquote(v.Raw())) == s
}

// True reports whether the value is the literal true.
func (v Value) True() bool { return v.Kind() == Bool && v.Raw()[0] == 't' }

// Int returns a number that is written as an integer.
func (v Value) Int() (int64, bool) {
	if v.Kind() != Number {
		return 0, false
	}
	n, err := strconv.ParseInt(string(v.Raw()), 10, 64)
	return n, err == nil
}

// RawName returns a member's name as written, with its quotes.
func (v Value) RawName() []byte {
	n := v.node()
	if n.nameEnd == 0 {
		return nil
	}
	return v.tree.text[n.nameStart:n.nameEnd:n.nameEnd]
}

// Name returns a member's name, or "" outside an object.
func (v Value) Name() string { return string(v.name()) }

func (v Value) name() []byte {
	raw := v.RawName()
	switch {
	case raw == nil:
		return nil
	case v.node().escapedName:
		return unquote(raw)
	}
	return raw[1 : len(raw)-1]
}

// Get returns an object's member. A missing one still knows the pointer that it would have.
func (v Value) Get(name string) Value {
	if n := v.node(); n.kind == Object {
		nodes, quoted := v.tree.nodes, uint32(len(name)+len(`""`))
		for i := v.index + 1; i < n.next; i = nodes[i].next {
			size := nodes[i].nameEnd - nodes[i].nameStart
			if size != quoted && (!nodes[i].escapedName || int(size) > maxQuotedLen(len(name))) {
				continue
			}
			if child := (Value{tree: v.tree, index: i}); string(child.name()) == name {
				return child
			}
		}
	}
	if v.absent {
		return Value{tree: v.tree, index: v.index, absent: true, suffix: v.suffix + "/" + escapeToken(name)}
	}
	return Value{tree: v.tree, index: v.index, absent: true, suffix: escapeToken(name)}
}

// Children yields an object's members or an array's elements, in the order written.
func (v Value) Children() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for i := v.index + 1; i < v.node().next; i = v.tree.nodes[i].next {
			if !yield(Value{tree: v.tree, index: i}) {
				return
			}
		}
	}
}

// Descendants yields every value below v, in the order written.
func (v Value) Descendants() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for i := v.index + 1; i < v.node().next; i++ {
			if !yield(Value{tree: v.tree, index: i}) {
				return
			}
		}
	}
}

// Len counts an object's members or an array's elements.
func (v Value) Len() int {
	count := 0
	for range v.Children() {
		count++
	}
	return count
}

// Count returns the number of values in v, itself included.
func (v Value) Count() int {
	if !v.Exists() {
		return 0
	}
	return int(v.node().next - v.index)
}

// Contains reports whether inner is v or lies below it.
func (v Value) Contains(inner Value) bool {
	return inner.Exists() && v.tree == inner.tree && v.index <= inner.index && inner.index < v.node().next
}

// Parent returns the value that holds v or, for a missing member, the nearest one that exists.
// The root's parent is missing.
func (v Value) Parent() Value {
	switch {
	case v.tree == nil || v.index == 0 && !v.absent:
		return Value{}
	case v.absent:
		return Value{tree: v.tree, index: v.index}
	}
	return Value{tree: v.tree, index: v.node().parent}
}

// Pointer returns the value's JSON Pointer (RFC 6901).
func (v Value) Pointer() string {
	parent := v.Parent()
	if !parent.Exists() && !v.absent {
		return ""
	}
	tokens := []string{v.token()}
	for ; parent.Parent().Exists(); parent = parent.Parent() {
		tokens = append(tokens, parent.token())
	}
	tokens = append(tokens, "")
	slices.Reverse(tokens)
	return strings.Join(tokens, "/")
}

// MaxPointer is the most bytes that a shortened pointer has.
const MaxPointer = 512

// ShortPointer is [Value.Pointer] at a bounded cost. If that is longer than [MaxPointer], it returns
// the pointer of the nearest ancestor that fits, and false.
func (v Value) ShortPointer() (pointer string, whole bool) {
	text, whole := v.appendShortPointer(make([]byte, 0, 64))
	return string(text), whole
}

func (v Value) appendShortPointer(pointer []byte) (_ []byte, whole bool) {
	parent := v.Parent()
	if !parent.Exists() && !v.absent {
		return pointer, true
	}
	if pointer, whole = parent.appendShortPointer(pointer); !whole || len(v.RawName()) > maxQuotedLen(MaxPointer) {
		return pointer, false
	}
	token := v.token()
	if len(pointer)+len("/")+len(token) > MaxPointer {
		return pointer, false
	}
	return append(append(pointer, '/'), token...), true
}

// token returns what v adds to the pointer of its parent.
func (v Value) token() string {
	switch {
	case v.absent:
		return v.suffix
	case v.Parent().Kind() == Array:
		return strconv.Itoa(int(v.node().position))
	}
	return escapeToken(v.Name())
}

// maxQuotedLen returns the size of a JSON string of so many bytes, each written as an escape.
// Anything longer can be told apart from it without being decoded.
func maxQuotedLen(size int) int { return size*len(`\u0000`) + len(`""`) }

// Find follows a JSON Pointer down from v.
func (v Value) Find(pointer string) Value {
	for token := range jsontext.Pointer(pointer).Tokens() {
		v = v.step(token)
	}
	return v
}

func (v Value) step(token string) Value {
	if position, err := strconv.Atoi(token); err == nil && v.Kind() == Array {
		for element := range v.Children() {
			if int(element.node().position) == position {
				return element
			}
		}
	}
	return v.Get(token)
}

var tokenEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func escapeToken(name string) string {
	if strings.IndexByte(name, '~') < 0 && strings.IndexByte(name, '/') < 0 {
		return name
	}
	return tokenEscaper.Replace(name)
}

// unquote decodes a string that Parse has accepted.
func unquote(raw []byte) []byte {
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(raw)), raw)
	return text
}
