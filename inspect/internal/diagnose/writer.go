package diagnose

import (
	"cmp"
	"crypto/sha256"
	"hash"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/anpctl/anpctl/internal/wire"
)

// The independent choices that a JSON encoder makes, apart from a final newline.
var encoderChoices = []mistakes{anyOrder, spaces | anyIndent, anyASCII, htmlEscapes, slashEscapes, numberSpelling}

// possible returns the mistakes that are worth trying on a text, given those that affect its nodes.
func possible(affected mistakes) mistakes {
	const dependOnContent = codePointOrder | integersFirst | caselessOrder |
		anyASCII | htmlEscapes | slashEscapes | numberSpelling
	return ^dependOnContent | affected
}

// writer writes nodes as JCS does, but for its mistakes.
type writer struct {
	mistakes mistakes
	omit     *node // a member to leave out
	out      []byte
	values   int
	// sink, if not nil, takes the text piece by piece, and flushed counts those bytes.
	sink    hash.Hash
	flushed int
	// indented counts the bytes of indentation. Past their limit the text is incomplete.
	indented   int
	incomplete bool
	// members, if not nil, collects where each member stands.
	members *[]span
	// namesakes has the first member that was seen under each name.
	namesakes map[string]*node
}

// span is the part of a written text that goes when a member is left out.
type span struct {
	node       *node
	depth      int
	start, end int
}

// write returns the text of n, which is valid until the next call.
func (w *writer) write(n *node, m mistakes) []byte {
	w.mistakes, w.out, w.values, w.flushed, w.indented, w.incomplete = m, w.out[:0], 0, 0, 0, false
	w.value(n, 0)
	if m.has(jsonNewline) {
		w.out = append(w.out, '\n')
	}
	return w.out
}

// hash hashes the text of n without holding it, since indentation can make it hundreds of times the input.
func (w *writer) hash(n *node, m mistakes) hash.Hash {
	h := sha256.New()
	w.sink = h
	h.Write(w.write(n, m))
	w.sink = nil
	return h
}

func (w *writer) sum(n *node, m mistakes) [sha256.Size]byte {
	return [sha256.Size]byte(w.hash(n, m).Sum(nil))
}

func (w *writer) cost() int { return w.flushed + len(w.out) + valueCost*w.values }

func (w *writer) value(n *node, depth int) {
	w.values++
	switch {
	case n.inner != nil && n.inner.object:
		w.object(n.inner, depth)
	case n.inner != nil:
		w.array(n.source, n.inner.children, depth)
	case n.text[0] == '"' && w.mistakes.has(n.affected&anyForm):
		w.string(n.normalized(w.mistakes&anyForm, false), ^mistakes(0))
	case n.text[0] == '"':
		w.string(n.text, n.affected)
	case w.mistakes&n.affected&numberSpelling != 0:
		w.out = append(w.out, n.source.Raw()...)
	default:
		w.out = append(w.out, n.text...)
	}
}

// array takes from nodes one for each value that is not plain, and returns the rest.
func (w *writer) array(v wire.Value, nodes []*node, depth int) []*node {
	w.out = append(w.out, '[')
	empty := true
	for element := range v.Children() {
		if !empty {
			w.out = append(w.out, w.comma()...)
		}
		empty = false
		w.indent(depth + 1)
		switch {
		case element.Kind() == wire.Array:
			w.values++
			nodes = w.array(element, nodes, depth+1)
		case isPlain(element):
			w.values++
			w.out = append(w.out, element.Raw()...)
		default:
			w.value(nodes[0], depth+1)
			nodes = nodes[1:]
		}
	}
	if !empty {
		w.indent(depth)
	}
	w.out = append(w.out, ']')
	return nodes
}

func (w *writer) comma() string {
	if w.mistakes.has(spaces) {
		return ", "
	}
	return ","
}

func (w *writer) object(c *container, depth int) {
	order := w.mistakes & anyOrder
	if order == sortedTopOnly {
		if order = 0; depth > 0 {
			order = unsorted
		}
	}
	var nameForm mistakes
	if w.mistakes.has(normalNames) {
		nameForm = w.mistakes & anyForm
	}
	if !w.mistakes.has(sortedBeforeNormalizing) {
		order |= nameForm
	}
	comma, colon := w.comma(), ":"
	if w.mistakes.has(spaces | anyIndent) {
		colon = ": "
	}

	children := c.inOrder(order)
	if w.omit != nil {
		if i := slices.Index(children, w.omit); i >= 0 {
			children = slices.Concat(children[:i], children[i+1:])
		}
	}
	w.out = append(w.out, '{')
	for i, child := range children {
		start := len(w.out)
		if i > 0 {
			w.out = append(w.out, comma...)
		}
		w.indent(depth + 1)
		if nameForm != 0 {
			w.string(child.normalized(nameForm, true), ^mistakes(0))
		} else {
			w.string(child.name, child.affected)
		}
		w.out = append(w.out, colon...)
		w.value(child, depth+1)
		if w.members != nil && child.source.Exists() {
			end := len(w.out)
			if i == 0 && len(children) > 1 {
				end += len(comma)
			}
			*w.members = append(*w.members, span{child, depth, start, end})
		}
	}
	if len(children) > 0 {
		w.indent(depth)
	}
	w.out = append(w.out, '}')
}

// indent comes before each value in a container, so it is also where the text is flushed.
func (w *writer) indent(depth int) {
	const piece = 32 << 10
	if w.sink != nil && len(w.out) >= piece {
		w.sink.Write(w.out)
		w.out, w.flushed = w.out[:0], w.flushed+len(w.out)
	}
	if !w.mistakes.has(anyIndent) || w.incomplete {
		return
	}
	limit := maxHashedIndent
	if w.sink == nil {
		limit = freeIndent + heldIndentFactor*(len(w.out)-w.indented)
	}
	if w.mistakes.has(indentedByFour) {
		depth *= 2
	}
	line := indentation[:min(1+2*depth, len(indentation))]
	w.out, w.indented = append(w.out, line...), w.indented+len(line)
	w.incomplete = w.indented > limit
}

var indentation = "\n" + strings.Repeat("    ", wire.MaxDepth+1)

// Deep nesting multiplies the size of an indented text. These bound the time to hash one, and the
// memory to hold one: a fixed amount, and a multiple of the rest of the text.
const (
	maxHashedIndent  = 64 << 20
	freeIndent       = 512 << 10
	heldIndentFactor = 3
)

func (w *writer) string(text []byte, affected mistakes) {
	escapes := w.mistakes & (anyASCII | htmlEscapes | slashEscapes)
	if escapes.has(asciiEscapesWithDelete) {
		escapes |= asciiEscapes
	}
	if !escapes.has(affected) {
		w.out = append(w.out, text...)
		return
	}
	plain := 0
	for i := 0; i < len(text); {
		if !escapes.has(escapedBy[text[i]]) {
			i++
			continue
		}
		char, size := utf8.DecodeRune(text[i:])
		if char < utf8.RuneSelf || escapes.has(asciiEscapes) || char == '\u2028' || char == '\u2029' {
			w.out, plain = appendEscape(append(w.out, text[plain:i]...), char), i+size
		}
		i += size
	}
	w.out = append(w.out, text[plain:]...)
}

func appendEscape(out []byte, char rune) []byte {
	const hex = "0123456789abcdef"
	if char == '/' {
		return append(out, `\/`...)
	}
	if high, low := utf16.EncodeRune(char); high != utf8.RuneError {
		return appendEscape(appendEscape(out, high), low)
	}
	return append(out, '\\', 'u', hex[char>>12&15], hex[char>>8&15], hex[char>>4&15], hex[char&15])
}

// membersOf writes n and returns its text with the spans of its members, those likely to have been
// added first: the shallow ones, but before all those whose name occurs once, unlike a record's fields.
// The spans reuse the memory of members.
func (w *writer) membersOf(n *node, m mistakes, members []span) ([]byte, []span) {
	members = members[:0]
	w.members = &members
	text := w.write(n, m)
	w.members = nil
	if w.namesakes == nil {
		w.namesakes = map[string]*node{}
	}
	for _, member := range members {
		if first := w.namesakes[string(member.node.name)]; first == nil {
			w.namesakes[string(member.node.name)] = member.node
		} else if first != member.node {
			first.repeated, member.node.repeated = true, true
		}
	}
	rank := func(member span) int {
		if member.node.repeated {
			return wire.MaxDepth + member.depth
		}
		return member.depth
	}
	slices.SortFunc(members, func(a, b span) int { return cmp.Or(rank(a)-rank(b), a.start-b.start) })
	return text, members
}

// leaveOut makes the writer omit the member of n that a recipe names, and returns it.
func (w *writer) leaveOut(n *node, root wire.Value, r recipe) (member wire.Value) {
	w.omit = nil
	if r.mistakes.has(memberAdded) {
		if member = root.Find(r.added); member.Exists() {
			w.omit = n.find(member)
		}
	}
	return member
}

func (n *node) find(member wire.Value) *node {
	if n.source == member {
		return n
	}
	if n.inner == nil || n.source.Exists() && !n.source.Contains(member) {
		return nil
	}
	for _, child := range n.inner.children {
		if found := child.find(member); found != nil {
			return found
		}
	}
	return nil
}
