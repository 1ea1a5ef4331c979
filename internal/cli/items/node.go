package items

import (
	"fmt"
	"strconv"

	"github.com/anpctl/anpctl/internal/wire"
)

// node is a JSON value under construction. It stays raw text until an item reaches into it.
type node struct {
	raw      []byte
	kind     wire.Kind // of a node that has been opened
	name     string
	children []*node
	byName   map[string]*node
	// given marks a value that an item has set, or set a part of.
	given bool
}

func (n *node) set(path []step, value []byte) error {
	if len(path) == 0 {
		if n.given {
			return notationError("an earlier item has set this already; to make an array, write NAME[]=…")
		}
		*n = node{raw: value, name: n.name, given: true}
		return nil
	}
	if err := n.open(path[0]); err != nil {
		return err
	}
	child, err := n.child(path[0])
	if err != nil {
		return err
	}
	err = child.set(path[1:], value)
	n.given = true
	return err
}

// open makes n the object or array that a step goes into.
func (n *node) open(s step) error {
	want := wire.Object
	if s.index {
		want = wire.Array
	}
	if n.raw != nil {
		value, err := wire.Parse(n.raw)
		if err != nil {
			return err
		}
		n.raw, n.kind = nil, value.Kind()
		for child := range value.Children() {
			n.add(&node{raw: child.Raw(), name: child.Name(), given: n.given})
		}
	} else if n.kind == wire.Missing {
		n.kind = want
	}
	if n.kind != want {
		return notationError(fmt.Sprintf("this treats %s as %s", n.kind, want))
	}
	return nil
}

func (n *node) child(s step) (*node, error) {
	if !s.index {
		if child := n.byName[s.text]; child != nil {
			return child, nil
		}
		return n.add(&node{name: s.text}), nil
	}
	switch position, err := strconv.Atoi(s.text); {
	case s.text == "", err == nil && position == len(n.children):
		return n.add(new(node)), nil
	case err == nil && position < len(n.children):
		return n.children[position], nil
	}
	return nil, notationError(fmt.Sprintf("the array's next element is [%d]", len(n.children)))
}

func (n *node) add(child *node) *node {
	if n.kind == wire.Object {
		if n.byName == nil {
			n.byName = map[string]*node{}
		}
		n.byName[child.name] = child
	}
	n.children = append(n.children, child)
	return child
}

func (n *node) appendTo(out []byte) []byte {
	if n.raw != nil {
		return append(out, n.raw...)
	}
	brackets := "[]"
	if n.kind == wire.Object {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, child := range n.children {
		if i > 0 {
			out = append(out, ',')
		}
		if n.kind == wire.Object {
			out = append(append(out, wire.Quote(child.name)...), ':')
		}
		out = child.appendTo(out)
	}
	return append(out, brackets[1])
}
