package table

import (
	"bytes"
	"cmp"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// The limits of NWP §6.2.
const (
	maxFilterDepth   = 8
	maxPatternLength = 256
)

// predicate judges a record or, below a field's name, that field's value.
type predicate func(wire.Value) bool

func all(parts []predicate) predicate {
	return func(v wire.Value) bool { return !slices.ContainsFunc(parts, func(p predicate) bool { return !p(v) }) }
}

func anyOf(parts []predicate) predicate {
	return func(v wire.Value) bool { return slices.ContainsFunc(parts, func(p predicate) bool { return p(v) }) }
}

func not(p predicate) predicate { return func(v wire.Value) bool { return !p(v) } }

// each compiles the members or elements of a value.
func each(parent wire.Value, compileOne func(wire.Value) (predicate, error)) (parts []predicate, err error) {
	for child := range parent.Children() {
		part, err := compileOne(child)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// compile checks a whole filter before any record is looked at. No filter matches every record.
func compile(filter wire.Value, depth int) (predicate, error) {
	if depth > maxFilterDepth {
		return nil, invalid("the filter is more than %d levels deep", maxFilterDepth)
	}
	if depth > 1 && filter.Kind() != wire.Object {
		return nil, invalid("%s must be a filter object", filter.Pointer())
	}
	inner := func(filter wire.Value) (predicate, error) { return compile(filter, depth+1) }
	parts, err := each(filter, func(member wire.Value) (predicate, error) {
		switch name := member.Name(); {
		case name == "$not":
			p, err := inner(member)
			return not(p), err
		case name == "$and" && member.Kind() == wire.Array:
			parts, err := each(member, inner)
			return all(parts), err
		case name == "$or" && member.Kind() == wire.Array:
			parts, err := each(member, inner)
			return anyOf(parts), err
		case strings.HasPrefix(name, "$") || member.Kind() != wire.Object:
			return nil, invalid(`%s is neither a condition, such as {"id": {"$eq": 1}}, nor $and or $or with an array`,
				member.Pointer())
		default:
			parts, err := each(member, condition)
			holds := all(parts)
			return func(record wire.Value) bool { return holds(record.Get(name)) }, err
		}
	})
	return all(parts), err
}

// condition compiles one operator with its operand.
func condition(operand wire.Value) (predicate, error) {
	operator, kind := operand.Name(), operand.Kind()
	list := slices.Collect(operand.Children())
	switch {
	case operator == "$eq":
		return is(operand, 0), nil
	case operator == "$ne":
		return not(is(operand, 0)), nil
	case operator == "$lt":
		return is(operand, -1), nil
	case operator == "$lte":
		return is(operand, -1, 0), nil
	case operator == "$gt":
		return is(operand, 1), nil
	case operator == "$gte":
		return is(operand, 0, 1), nil
	case operator == "$in" && kind == wire.Array:
		return among(list), nil
	case operator == "$nin" && kind == wire.Array:
		return not(among(list)), nil
	case operator == "$between" && kind == wire.Array && len(list) == 2:
		return all([]predicate{is(list[0], 0, 1), is(list[1], -1, 0)}), nil
	case operator == "$exists" && kind == wire.Bool:
		return func(v wire.Value) bool { return nwp.Present(v) == operand.True() }, nil
	case operator == "$contains":
		return contains(operand), nil
	case operator == "$regex" && kind == wire.String:
		return pattern(operand.Text())
	}
	return nil, invalid("%s is not a known operator, or cannot take %s", operand.Pointer(), kind)
}

// is holds for a value whose comparison with operand has one of the signs.
func is(operand wire.Value, signs ...int) predicate {
	return func(v wire.Value) bool {
		sign, ordered := compare(v, operand)
		return ordered && slices.Contains(signs, sign)
	}
}

func among(list []wire.Value) predicate {
	return func(v wire.Value) bool { return slices.ContainsFunc(list, is(v, 0)) }
}

func contains(operand wire.Value) predicate {
	text := operand.Text()
	return func(v wire.Value) bool {
		if v.Kind() == wire.String {
			return operand.Kind() == wire.String && strings.Contains(v.Text(), text)
		}
		return v.Kind() == wire.Array && among(slices.Collect(v.Children()))(operand)
	}
}

// compare orders two values of one type. Others have no order, and are never equal.
func compare(a, b wire.Value) (sign int, ordered bool) {
	switch {
	case !nwp.Present(a) && !nwp.Present(b):
		return 0, true
	case a.Kind() != b.Kind():
		return 0, false
	case a.Kind() == wire.String:
		return cmp.Compare(a.Text(), b.Text()), true
	case a.Kind() == wire.Number:
		x, _ := strconv.ParseFloat(string(a.Raw()), 64)
		y, _ := strconv.ParseFloat(string(b.Raw()), 64)
		return cmp.Compare(x, y), true
	}
	return bytes.Compare(wire.Compact(a.Raw()), wire.Compact(b.Raw())), true
}

// Go's matcher takes linear time on any pattern, but every node must refuse the same ones.
func pattern(text string) (predicate, error) {
	if utf8.RuneCountInString(text) > maxPatternLength {
		return nil, nps.Errorf(nps.CodeRegexUnsafe, "a $regex may have at most %d characters", maxPatternLength)
	}
	if tree, err := syntax.Parse(text, syntax.Perl); err == nil && repetitionDepth(tree) > 1 {
		return nil, nps.Errorf(nps.CodeRegexUnsafe, "the $regex %q nests one repetition in another", text)
	}
	matcher, err := regexp.Compile(text)
	if err != nil {
		return nil, invalid("%v", err)
	}
	return func(v wire.Value) bool { return v.Kind() == wire.String && matcher.MatchString(v.Text()) }, nil
}

func repetitionDepth(tree *syntax.Regexp) (depth int) {
	for _, sub := range tree.Sub {
		depth = max(depth, repetitionDepth(sub))
	}
	if tree.Op == syntax.OpStar || tree.Op == syntax.OpPlus || tree.Op == syntax.OpRepeat {
		depth++
	}
	return depth
}
