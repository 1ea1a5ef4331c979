package wire

import (
	"bytes"
	"math"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// The limits on one message.
const (
	MaxBytes  = 16 << 20
	MaxDepth  = 256
	MaxValues = 1_000_000
)

// A scanner is kept between calls because a decoder's name tables are costly to grow.
type scanner struct {
	source  bytes.Buffer
	decoder jsontext.Decoder
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// Parse indexes one JSON value, which must be I-JSON (RFC 7493) within the limits. The Value
// refers to text, so the caller must not change it afterwards. Any error is a [*SyntaxError].
func Parse(text []byte) (Value, error) {
	if len(text) > MaxBytes {
		return Value{}, tooLarge()
	}
	s := scanners.Get().(*scanner)
	s.source = *bytes.NewBuffer(text)
	s.decoder.Reset(&s.source)
	t, err := index(text, &s.decoder)
	s.source = bytes.Buffer{}
	s.decoder.Reset(&s.source)
	scanners.Put(s)
	if err != nil {
		return Value{}, err
	}
	return Value{tree: t}, nil
}

// ParseObject is [Parse] for a document or other value that has to be an object.
func ParseObject(text []byte) (Value, error) { return parseObject(text, false) }

func parseObject(text []byte, isMessage bool) (Value, error) {
	v, err := Parse(text)
	if err == nil && v.Kind() != Object {
		return Value{}, notAnObject(v, isMessage)
	}
	return v, err
}

func index(text []byte, decoder *jsontext.Decoder) (*tree, error) {
	t := &tree{text: text, nodes: make([]node, 0, expectedValues(text))}
	var (
		open     [MaxDepth + 1]struct{ index, children uint32 }
		depth    int
		end      uint32
		next     node // gathers a member's name until its value comes
		wantName bool
	)
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, describe(text, err)
		}
		start := t.skipSeparators(end)
		end = uint32(decoder.InputOffset())

		switch kind := token.Kind(); {
		case kind == '}' || kind == ']':
			closed := &t.nodes[open[depth].index]
			closed.end, closed.next = end, uint32(len(t.nodes))
			depth--
		case wantName:
			next.nameStart, next.nameEnd = start, end
			next.escapedName = bytes.IndexByte(text[start:end], '\\') >= 0
			wantName = false
			continue
		default:
			at := uint32(len(t.nodes))
			next.kind, next.start, next.end, next.next = kinds[kind], start, end, at+1
			next.parent, next.position = open[depth].index, open[depth].children
			open[depth].children++
			t.nodes = append(t.nodes, next)
			if fault := t.checkLimits(at, depth); fault != nil {
				return nil, fault
			}
			if next.kind >= Array {
				depth++
				open[depth].index, open[depth].children = at, 0
			}
			next = node{}
		}
		if depth == 0 {
			break
		}
		wantName = t.nodes[open[depth].index].kind == Object
	}
	if rest := bytes.TrimLeft(text[end:], whiteSpace); len(rest) > 0 {
		return nil, trailingText(text, len(text)-len(rest))
	}
	return t, nil
}

// expectedValues guesses for a small text. For a large one it counts, because growing the list of
// nodes would leave five times its size in garbage.
func expectedValues(text []byte) int {
	if len(text) < 8<<10 {
		return len(text)/24 + 4
	}
	count := 1
	for _, opensAValue := range []string{",", "[", "{"} {
		count += bytes.Count(text, []byte(opensAValue))
	}
	return min(count, MaxValues+1)
}

const whiteSpace = " \t\r\n"

var kinds = [256]Kind{'n': Null, 't': Bool, 'f': Bool, '0': Number, '"': String, '[': Array, '{': Object}

// skipSeparators finds where a token starts, since the decoder reports only where one ends.
func (t *tree) skipSeparators(offset uint32) uint32 {
	for ; ; offset++ {
		switch t.text[offset] {
		case ':', ',':
		case ' ', '\t', '\r', '\n':
			t.spaced = true
		default:
			return offset
		}
	}
}

// checkLimits applies the limits that the decoder does not know to the node just added.
func (t *tree) checkLimits(at uint32, depth int) *SyntaxError {
	n := &t.nodes[at]
	switch {
	case at == MaxValues:
		return tooManyValues(int(n.start))
	case n.kind >= Array && depth == MaxDepth:
		return tooDeep(int(n.start))
	case n.kind != Number:
		return nil
	}
	literal := t.text[n.start:n.end]
	const alwaysExactDigits = 15
	if len(literal) <= alwaysExactDigits && !bytes.ContainsAny(literal, "eE") {
		return nil
	}
	number, _ := strconv.ParseFloat(string(literal), 64)
	if math.IsInf(number, 0) {
		return overflow(Value{tree: t, index: at})
	}
	if isRounded(literal, number) {
		t.rounded = append(t.rounded, at)
	}
	return nil
}
