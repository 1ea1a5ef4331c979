package diagnose

import (
	"crypto/sha256"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/anpctl/anpctl/internal/wire"
)

var normalForms = map[mistakes]norm.Form{formNFC: norm.NFC, formNFD: norm.NFD, formNFKC: norm.NFKC, formNFKD: norm.NFKD}

var formNames = map[mistakes]string{formNFC: "NFC", formNFD: "NFD", formNFKC: "NFKC", formNFKD: "NFKD"}

// normalText is one of a node's strings in a Unicode normal form.
type normalText struct {
	form   mistakes
	isName bool
	text   []byte // canonical, with its quotes
}

// normalized returns a node's name or string value in a normal form, as canonical JSON.
func (n *node) normalized(form mistakes, isName bool) []byte {
	text, decode := n.text, n.source.Text
	if isName {
		text, decode = n.name, n.source.Name
	}
	if !n.affected.has(anyForm) || !n.source.Exists() {
		return text
	}
	for _, known := range n.normal {
		if known.form == form && known.isName == isName {
			return known.text
		}
	}
	// The decoded text is normalized, since an accent would combine with the letter of an escape.
	// That is a copy, which most texts do not need.
	if f := normalForms[form]; !f.IsNormal(text) {
		if plain := decode(); !f.IsNormalString(plain) {
			text = wire.Quote(f.String(plain))
		}
	}
	n.normal = append(n.normal, normalText{form, isName, text})
	return text
}

// isNormal reports whether a form changes no name or string in n.
func (n *node) isNormal(form mistakes) bool {
	switch f := normalForms[form]; {
	case !n.affected.has(anyForm):
		return true
	case !f.IsNormal(n.name) || !f.IsNormal(n.text):
		return false
	}
	return n.inner == nil ||
		!slices.ContainsFunc(n.inner.children, func(child *node) bool { return !child.isNormal(form) })
}

// normalization is a way to normalize a request that changes its bytes.
type normalization struct {
	mistakes mistakes
	guesses  []mistakes // the other mistakes that are then worth trying
}

// normalizations returns those that give different bytes. A signer may have normalized the values,
// the names as well, or the finished JSON, in which the names are already sorted.
func (s *digestSearch) normalizations(b *budget) (found []normalization) {
	whole := s.scope(0)
	if !whole.affected.has(anyForm) {
		return nil
	}
	extents := []mistakes{0}
	if whole.affected.has(normalNames) {
		extents = append(extents, normalNames, normalNames|sortedBeforeNormalizing)
	}
	canonical := s.write(whole, 0)
	seen := map[[sha256.Size]byte]bool{sha256.Sum256(canonical): true}
	nonASCII := 0
	for _, c := range canonical {
		nonASCII += int(c >> 7)
	}
	for form := range anyForm.each() {
		if b.spent+normalizingCost*nonASCII > searchBudget/2 {
			b.skipped = true
			break
		}
		b.spend(normalizingCost * nonASCII)
		if whole.isNormal(form) {
			continue
		}
		for _, extent := range extents {
			text := s.write(whole, form|extent)
			b.spend(s.cost())
			if sum := sha256.Sum256(text); !seen[sum] {
				seen[sum] = true
				found = append(found, normalization{form | extent, s.guesses(escapable(text))})
			}
		}
	}
	return found
}
