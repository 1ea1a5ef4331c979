package wire

import (
	"bytes"
	"iter"
	"math"
	"slices"
	"strconv"
)

// RoundedIntegers yields the numbers in v that JCS would turn into an integer of another value, such
// as 9007199254740993, 9.007199254740993e15 and 99.999999999999999999.
func (v Value) RoundedIntegers() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if !v.Exists() {
			return
		}
		first, _ := slices.BinarySearch(v.tree.rounded, v.index)
		for _, index := range v.tree.rounded[first:] {
			if number := (Value{tree: v.tree, index: index}); !v.Contains(number) || !yield(number) {
				return
			}
		}
	}
}

// isRounded reports whether a literal that was read as double is one of the [Value.RoundedIntegers].
// A fraction stands for its nearest double, however many digits it has, and one too small for zero.
func isRounded(literal []byte, double float64) bool {
	// Beyond this, strconv caps digits and exponents, and may read another number than other parsers.
	const longest = 800
	if len(literal) > longest {
		return true
	}
	if double == 0 || double != math.Trunc(double) {
		return false
	}
	// The two are within a rounding of each other, so equal digits mean equal values.
	var shortest [32]byte
	return significantDigits(literal) != significantDigits(strconv.AppendFloat(shortest[:0], double, 'e', -1, 64))
}

func significantDigits(number []byte) string {
	if exponent := bytes.IndexAny(number, "eE"); exponent >= 0 {
		number = number[:exponent]
	}
	whole, fraction, _ := bytes.Cut(bytes.Trim(number, "-0."), []byte("."))
	return string(whole) + string(fraction)
}
