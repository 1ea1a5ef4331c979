package keys

import (
	"cmp"
	"maps"
	"slices"
)

// All returns the documents of the set, sorted by id.
func (s *Documents) All() []*Document {
	return slices.SortedFunc(maps.Values(s.byID), func(a, b *Document) int { return cmp.Compare(a.ID, b.ID) })
}
