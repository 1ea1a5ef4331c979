package testenv

import (
	"fmt"
	"strings"
	"unicode/utf16"

	"pgregory.net/rapid"
)

// JSONValue generates JSON text that is rich in what encoders disagree on: escapes, characters
// outside the BMP, odd number spellings, unsorted names and white space.
func JSONValue() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string { return drawValue(t, 3) })
}

// JSONObject is [JSONValue] for an object with at least one member.
func JSONObject() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string { return drawObject(t, 2, 1) })
}

var (
	characters = rapid.SampledFrom([]rune("abzAZ019 _/<>&\"\\\n\t\x01é订～\uFB33\u2028😀𐀀"))
	numbers    = rapid.SampledFrom([]string{"0", "-0", "7", "-12", "1.0", "1.50", "1e-07", "1E3", "1e21", "0.000001", "333333333.33333329", "9007199254740991", "1e-400"})
	spacing    = rapid.SampledFrom([]string{"", "", "", " ", "\t"})
)

func drawValue(t *rapid.T, depth int) string {
	switch kind := rapid.IntRange(0, 3+2*min(depth, 1)).Draw(t, "kind"); kind {
	case 0:
		return rapid.SampledFrom([]string{"null", "true", "false"}).Draw(t, "literal")
	case 1:
		return numbers.Draw(t, "number")
	case 2, 3:
		return spell(t, rapid.StringOfN(characters, 0, 6, -1).Draw(t, "string"))
	case 4:
		elements := make([]string, rapid.IntRange(0, 3).Draw(t, "length"))
		for i := range elements {
			elements[i] = spacing.Draw(t, "space") + drawValue(t, depth-1)
		}
		return "[" + strings.Join(elements, ",") + "]"
	}
	return drawObject(t, depth-1, 0)
}

func drawObject(t *rapid.T, depth, least int) string {
	names := rapid.SliceOfNDistinct(rapid.StringOfN(characters, 0, 2, -1), least, 4, rapid.ID).Draw(t, "names")
	members := make([]string, len(names))
	for i, name := range names {
		members[i] = spell(t, name) + ":" + spacing.Draw(t, "space") + drawValue(t, depth)
	}
	return "{" + strings.Join(members, ",") + "}"
}

// spell quotes text, escaping either what it must or everything.
func spell(t *rapid.T, text string) string {
	all := rapid.IntRange(0, 3).Draw(t, "spelling") == 0
	var out strings.Builder
	for _, char := range text {
		if !all && char >= ' ' && char != '"' && char != '\\' {
			out.WriteRune(char)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, char) {
			fmt.Fprintf(&out, `\u%04X`, unit)
		}
	}
	return `"` + out.String() + `"`
}
