package lint

import (
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Conforms is the test for a value that nobody signed: it has its shape, and at no level a member
// that the shape does not list. A counter may be a number, as some servers write it.
func Conforms(v wire.Value, shape *catalog.Shape) bool {
	switch {
	case shape.Type == catalog.Decimal && v.Kind() == wire.Number:
		return isDecimal(v.Raw())
	case shape.Suggested:
		return IsToken(v)
	case problemOf(v, shape).what != "":
		return false
	}
	for child := range v.Children() {
		if shape.Element != nil && !Conforms(child, shape.Element) {
			return false
		}
		if shape.Fields != nil {
			if field := shape.Field(child.Name()); field == nil || !Conforms(child, field.Shape) {
				return false
			}
		}
	}
	return true
}

// IsComplete reports whether an object has the members that its shape requires.
func IsComplete(object wire.Value, shape *catalog.Shape) bool {
	return !slices.ContainsFunc(shape.Fields, func(f catalog.Field) bool {
		return f.Need == catalog.Must && !object.Get(f.Name).Exists()
	})
}

// IsToken reports whether v is a string such as an id, a version or a digest: short, and no prose.
func IsToken(v wire.Value) bool {
	const longest = 256
	text := content(v)
	return v.Kind() == wire.String && len(text) > 0 && len(text) <= longest &&
		span(text, func(c byte) bool { return isWordByte(c) || strings.IndexByte(".:/+=#@%~", c) >= 0 }) == len(text)
}
