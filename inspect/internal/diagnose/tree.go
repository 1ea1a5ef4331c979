package diagnose

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gowebpki/jcs"

	"github.com/anpctl/anpctl/internal/wire"
)

// node is a JSON value made ready to be written many times, in many spellings.
type node struct {
	source wire.Value // missing for the objects that a signer builds around meta and body
	name   []byte     // canonical, with its quotes; nil outside an object
	text   []byte     // a scalar's canonical form
	// affected has the mistakes that can change this node's bytes or its descendants'.
	affected mistakes
	inner    *container
	normal   []normalText // made on first use
	repeated bool         // another member, somewhere, has this name
}

type container struct {
	object bool
	// children are an object's members, as sent. An array has the values in it, and in the arrays in it,
	// that are not plain: the rest is written from the source, and takes no memory here.
	children []*node
	sorted   []ordering
}

type ordering struct {
	order   mistakes
	members []*node
}

func newNode(v wire.Value) *node {
	n := &node{source: v}
	if raw := v.RawName(); raw != nil {
		n.name = canonicalString(raw, v.Name)
		n.affected = escapable(n.name) | reorderable(n.name)
		if n.affected.has(anyForm) {
			n.affected |= normalNames
		}
	}
	switch v.Kind() {
	case wire.Object:
		n.inner = &container{object: true, children: make([]*node, 0, v.Len())}
		for child := range v.Children() {
			n.adopt(newNode(child))
		}
	case wire.Array:
		n.inner = new(container)
		n.adoptElements(v, map[string]*node{})
	case wire.String:
		n.text = canonicalString(v.Raw(), v.Text)
		n.affected |= escapable(n.text)
	case wire.Number:
		if n.text = canonicalNumber(v.Raw()); !bytes.Equal(n.text, v.Raw()) {
			n.affected |= numberSpelling
		}
	default:
		n.text = v.Raw()
	}
	return n
}

func (n *node) adoptElements(array wire.Value, short map[string]*node) {
	const shortScalar = 6 // these would take the most memory for their size, so equal ones share a node
	for element := range array.Children() {
		switch raw := element.Raw(); {
		case element.Kind() == wire.Array:
			n.adoptElements(element, short)
		case isPlain(element):
		case element.Kind() == wire.Object || len(raw) > shortScalar:
			n.adopt(newNode(element))
		default:
			if short[string(raw)] == nil {
				short[string(raw)] = newNode(element)
			}
			n.adopt(short[string(raw)])
		}
	}
}

// isPlain reports whether every signer writes a value, other than an array, just as it was sent.
func isPlain(v wire.Value) bool {
	switch raw := v.Raw(); v.Kind() {
	case wire.Object:
		return len(raw) == len("{}")
	case wire.String:
		const longest = 64 // a longer one is not worth reading again for each guess
		return len(raw) <= longest && bytes.IndexByte(raw, '\\') < 0 && escapable(raw) == 0
	case wire.Number:
		return isSmallInteger(raw)
	}
	return true
}

func isSmallInteger(raw []byte) bool {
	const alwaysExactDigits = 15
	return len(raw) <= alwaysExactDigits && !slices.ContainsFunc(raw, func(c byte) bool { return c < '0' || c > '9' })
}

func newObject(name []byte, members ...*node) *node {
	n := &node{name: name, inner: &container{object: true}}
	for _, member := range members {
		n.adopt(member)
	}
	return n
}

func (n *node) adopt(child *node) {
	n.inner.children = append(n.inner.children, child)
	n.affected |= child.affected
}

// rebuilt returns the object v, with each member replaced by what pick returns, or left out for nil.
func rebuilt(v wire.Value, pick func(member wire.Value) *node) *node {
	n := newObject(v.RawName())
	for member := range v.Children() {
		if picked := pick(member); picked != nil {
			n.adopt(picked)
		}
	}
	return n
}

func without(v wire.Value, name string) *node {
	return rebuilt(v, func(member wire.Value) *node {
		if member.Name() == name {
			return nil
		}
		return newNode(member)
	})
}

func canonicalString(raw []byte, decoded func() string) []byte {
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw
	}
	return wire.Quote(decoded())
}

func canonicalNumber(raw []byte) []byte {
	if isSmallInteger(raw) {
		return raw
	}
	number, _ := strconv.ParseFloat(string(raw), 64) // Parse has refused what overflows
	text, _ := jcs.NumberToJSON(number)
	return []byte(text)
}

// escapable returns the mistakes that can change how a canonical string is written.
func escapable(text []byte) (m mistakes) {
	for _, c := range text {
		m |= escapedBy[c]
	}
	return m
}

// escapedBy gives, for the first byte of a character, the mistakes that may escape or normalize it.
var escapedBy = func() (table [256]mistakes) {
	for c := utf8.RuneSelf; c < len(table); c++ {
		table[c] = asciiEscapes | anyForm
	}
	table[0xE2] |= htmlEscapes // U+2028 and U+2029
	table['<'], table['>'], table['&'], table['/'], table[0x7F] = htmlEscapes, htmlEscapes, htmlEscapes, slashEscapes,
		asciiEscapesWithDelete
	return table
}()

// reorderable returns the rarer orders in which a name may stand elsewhere than in JCS.
func reorderable(name []byte) (m mistakes) {
	if _, ok := arrayIndex(name); ok {
		m |= integersFirst
	}
	for _, c := range name {
		switch {
		case c >= 0xF0:
			m |= codePointOrder
		case 'A' <= c && c <= 'Z':
			m |= caselessOrder
		}
	}
	return m
}

// arrayIndex reads a name that JavaScript keeps in numeric order, ahead of all others.
func arrayIndex(name []byte) (uint64, bool) {
	if name[1] < '0' || name[1] > '9' || name[1] == '0' && len(name) > len(`"0"`) {
		return 0, false
	}
	index, err := strconv.ParseUint(string(name[1:len(name)-1]), 10, 32)
	return index, err == nil
}

// inOrder returns an object's members in the order that a signer gave them. With a normal form
// in order, the names are sorted in that form.
func (c *container) inOrder(order mistakes) []*node {
	if len(c.children) < 2 || order.has(unsorted|unsortedAsSent) {
		return c.children
	}
	for _, known := range c.sorted {
		if known.order == order {
			return known.members
		}
	}
	type keyed struct {
		key  string
		node *node
	}
	entries := make([]keyed, len(c.children))
	for i, child := range c.children {
		entries[i] = keyed{sortKey(child, order), child}
	}
	slices.SortFunc(entries, func(a, b keyed) int {
		return cmp.Or(strings.Compare(a.key, b.key), bytes.Compare(a.node.name, b.node.name))
	})
	members := make([]*node, len(entries))
	for i, entry := range entries {
		members[i] = entry.node
	}
	c.sorted = append(c.sorted, ordering{order, members})
	return members
}

// sortKey returns a string that sorts bytewise as a member does in the given order.
func sortKey(member *node, order mistakes) string {
	form := order & anyForm
	order &^= anyForm
	name := string(member.name[1 : len(member.name)-1])
	if member.source.Exists() {
		name = member.source.Name()
	}
	if form != 0 {
		name = normalForms[form].String(name)
	}
	switch index, isIndex := arrayIndex(member.name); {
	case order == codePointOrder:
		return name
	case order == caselessOrder:
		return strings.ToLower(name)
	case order == integersFirst && isIndex:
		return "\x00" + strconv.FormatUint(1<<40+index, 10)
	}
	// UTF-16 puts U+E000 to U+FFFF after all other characters. Their first bytes occur nowhere else.
	key := []byte(name)
	for i, c := range key {
		if c == 0xEE || c == 0xEF {
			key[i] += 0x10
		}
	}
	return string(key)
}
