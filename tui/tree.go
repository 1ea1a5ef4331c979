package tui

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire"
)

const (
	// maxChildren is the most rows under one node. More are grouped into ranges, and those again,
	// so that a million values cost only the rows that somebody opens.
	maxChildren = 100
	// maxUnfolded is about how many rows one action unfolds.
	maxUnfolded = 1000
	maxName     = 120
)

// tree is a frame's JSON as rows that fold, with each finding at its value.
type tree struct {
	scroll
	root *node
	rows []*node
	// The keys are offsets of values: that of a missing member's parent, for missing.
	findings map[int][]inspect.Finding
	missing  map[int][]*node
	proofs   map[int]*inspect.Proof
	faults   []fault // by offset
	refusal  inspect.DecodedError
}

type fault struct {
	offset   int
	severity inspect.Severity
}

// node is a value, a range of a container's children, or a member that is missing.
type node struct {
	value      wire.Value
	label      string // escaped
	parent     *node
	depth      int
	start, end int
	// isRange marks a node that stands for the children of value from first on.
	isRange      bool
	first, count int
	findings     []inspect.Finding
	children     []*node
	open         bool
}

func (n *node) isContainer() bool { return n.count > 0 }

// newTree returns nil for a frame that is not JSON.
func newTree(e *traffic.Entry) *tree {
	root, err := wire.Parse(e.Data)
	if err != nil {
		return nil
	}
	t := &tree{findings: map[int][]inspect.Finding{}, missing: map[int][]*node{}, proofs: map[int]*inspect.Proof{}}
	for _, f := range e.Report.Findings {
		t.place(root.Find(f.Pointer), f)
	}
	slices.SortFunc(t.faults, func(a, b fault) int { return a.offset - b.offset })
	for i, proof := range e.Report.Proofs {
		if at := root.Find(proof.Pointer); at.Exists() && proof.Header == "" {
			t.proofs[startOf(at)] = &e.Report.Proofs[i]
		}
	}
	if e.Report.Summary.Kind == inspect.ErrorResponse {
		t.refusal, _ = inspect.DecodeError(e.Data)
	}
	t.root = t.newNode(nil, root, cmp.Or(string(e.Report.Summary.Kind), "body"))
	t.unfoldFaults(t.root)
	t.unfold(t.root)
	t.cursor = t.initialRow(wire.EnvelopeOf(root))
	return t
}

// initialRow returns the row to start at: the worst fault, or else the message's content.
func (t *tree) initialRow(e wire.Envelope) int {
	for _, matches := range []func(*node) bool{
		func(n *node) bool { return n.value.Exists() && n.value == e.Error.Get("code") },
		func(n *node) bool { return worst(n.findings) == inspect.Error },
		func(n *node) bool { return worst(n.findings) == inspect.Warning },
		func(n *node) bool { return e.Body.Exists() && n.value.Parent() == e.Body },
	} {
		if row := slices.IndexFunc(t.rows, matches); row >= 0 {
			return row
		}
	}
	return 0
}

func startOf(v wire.Value) int {
	start, _ := v.Span()
	return start
}

func (t *tree) place(at wire.Value, f inspect.Finding) {
	offset := startOf(at)
	if at.Exists() {
		t.findings[offset] = append(t.findings[offset], f)
	} else {
		offset = startOf(at.Parent())
		label := safetext.Clip(strings.TrimPrefix(f.Pointer, at.Parent().Pointer()+"/"), maxName)
		i := slices.IndexFunc(t.missing[offset], func(n *node) bool { return n.label == label })
		if i < 0 {
			i, t.missing[offset] = len(t.missing[offset]), append(t.missing[offset], &node{label: label})
		}
		t.missing[offset][i].findings = append(t.missing[offset][i].findings, f)
	}
	if f.Severity != inspect.Note {
		t.faults = append(t.faults, fault{offset, f.Severity})
	}
}

func (t *tree) newNode(parent *node, v wire.Value, label string) *node {
	n := &node{value: v, label: label, parent: parent, count: v.Len()}
	n.start, n.end = v.Span()
	if n.findings = t.findings[n.start]; parent != nil {
		n.depth = parent.depth + 1
	}
	return n
}

func (t *tree) canOpen(n *node) bool {
	return n.isContainer() || n.value.Exists() && len(t.missing[n.start]) > 0
}

// open creates a node's children on first use.
func (t *tree) open(n *node) {
	if n.open = t.canOpen(n); !n.open || n.children != nil {
		return
	}
	step := 1
	for n.count > step*maxChildren {
		step *= maxChildren
	}
	index := -n.first - 1
	for child := range n.value.Children() {
		if index++; index == n.count {
			break
		}
		switch position := n.first + index; {
		case index < 0:
		case step == 1 && n.value.Kind() == wire.Array:
			n.children = append(n.children, t.newNode(n, child, strconv.Itoa(position)))
		case step == 1:
			n.children = append(n.children, t.newNode(n, child, cmp.Or(decoded(child.RawName(), maxName), `""`)))
		case index%step == 0:
			count := min(step, n.count-index)
			n.children = append(n.children, &node{
				value: n.value, label: traffic.Number(position) + " to " + traffic.Number(position+count-1),
				parent: n, depth: n.depth + 1,
				start: startOf(child), isRange: true, first: position, count: count,
			})
			fallthrough
		default:
			_, n.children[len(n.children)-1].end = child.Span()
		}
	}
	if !n.isRange {
		for _, absent := range t.missing[n.start] {
			absent.parent, absent.depth = n, n.depth+1
			n.children = append(n.children, absent)
		}
	}
}

// worstInside includes n itself.
func (t *tree) worstInside(n *node) (severity inspect.Severity) {
	i, _ := slices.BinarySearchFunc(t.faults, n.start, func(f fault, offset int) int { return f.offset - offset })
	for ; i < len(t.faults) && t.faults[i].offset < n.end && severity != inspect.Error; i++ {
		severity = t.faults[i].severity
	}
	return severity
}

func worst(findings []inspect.Finding) inspect.Severity {
	for _, severity := range []inspect.Severity{inspect.Error, inspect.Warning, inspect.Note} {
		if slices.ContainsFunc(findings, func(f inspect.Finding) bool { return f.Severity == severity }) {
			return severity
		}
	}
	return ""
}

// unfoldFaults opens the way to every error and warning.
func (t *tree) unfoldFaults(n *node) {
	if t.worstInside(n) != "" {
		t.open(n)
		for _, child := range n.children {
			t.unfoldFaults(child)
		}
	}
}

// unfold opens what lies below a node, level by level, but no range.
func (t *tree) unfold(n *node) {
	for queue, opened := []*node{n}, 0; len(queue) > 0 && opened < maxUnfolded; queue = queue[1:] {
		if next := queue[0]; next == n || !next.isRange {
			if !next.open {
				t.open(next)
				opened += len(next.children)
			}
			queue = append(queue, next.children...)
		}
	}
	t.flatten()
}

// foldAll leaves the top level.
func (t *tree) foldAll() {
	for _, n := range t.rows[1:] {
		n.open = false
	}
	at := t.current()
	for at.depth > 1 {
		at = at.parent
	}
	t.flatten()
	t.goTo(at)
}

func (t *tree) flatten() {
	t.rows = t.rows[:0]
	var add func(*node)
	add = func(n *node) {
		if t.rows = append(t.rows, n); n.open {
			for _, child := range n.children {
				add(child)
			}
		}
	}
	add(t.root)
}

func (t *tree) current() *node { return t.rows[max(min(t.cursor, len(t.rows)-1), 0)] }

func (t *tree) goTo(n *node) { t.cursor = slices.Index(t.rows, n) }

func (t *tree) move(by int) { t.cursor = max(min(t.cursor+by, len(t.rows)-1), 0) }

// right opens the node under the cursor, or steps into it.
func (t *tree) right() {
	if n := t.current(); n.open {
		t.move(1)
	} else {
		t.open(n)
		t.flatten()
	}
}

// left folds the node under the cursor, or steps out of it. It reports false at the root.
func (t *tree) left() bool {
	switch n := t.current(); {
	case n.parent == nil:
		return false
	case n.open:
		n.open = false
		t.flatten()
	default:
		t.goTo(n.parent)
	}
	return true
}

func (t *tree) nextFault(step int) bool {
	for i := t.cursor + step; i >= 0 && i < len(t.rows); i += step {
		n := t.rows[i]
		severity := worst(n.findings)
		if severity == inspect.Error || severity == inspect.Warning || !n.open && t.worstInside(n) != "" {
			t.cursor = i
			return true
		}
	}
	return false
}

// path is a node's JSON Pointer, for reading: long names are cut and none is encoded.
func (n *node) path() string {
	switch {
	case n.parent == nil:
		return ""
	case n.isRange:
		return n.parent.path()
	}
	return n.parent.path() + "/" + n.label
}
