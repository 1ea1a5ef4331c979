// Package diagnose finds out what a signer did wrong by redoing its work with likely mistakes until
// the bytes match. Mistakes are independent choices, so they are found in any combination. A cause
// is named only when it reproduces the signer's bytes, and never makes a proof pass.
package diagnose

import (
	"iter"
	"math/bits"
	"slices"
)

// mistakes is a set of choices that a signer made.
type mistakes uint64

const (
	unsorted       mistakes = 1 << iota
	unsortedAsSent          // with meta and body, too, in the order sent
	codePointOrder
	sortedTopOnly
	integersFirst
	caselessOrder
	spaces
	indentedByTwo
	indentedByFour
	asciiEscapes
	asciiEscapesWithDelete // as Python has it
	htmlEscapes
	slashEscapes
	numberSpelling
	jsonNewline
	scopeBodyOnly
	scopeNoMethod
	scopeEnvelope
	memberAdded
	formNFC
	formNFD
	formNFKC
	formNFKD
	normalNames             // with a form: member names too
	sortedBeforeNormalizing // with normalNames

	targetUnescaped
	targetDIDOnly
	targetLowercase
	targetLowercaseAll // the DID's own escapes as well
	targetPortOnce
	targetHTTPS
	httpMethod
	uppercaseMethod
	crlf
	baseNewline
	labelKept
	noParams
	unquotedNames
	noSpace
	signedRequestJSON
	signedInput
	signedInputUnlabelled
	prehash
	prehashHex
	otherKey

	hashOrder
	optionsUnsigned

	asSent // a body, but for its line ends
	otherVersion
	unhashed
)

const (
	anyOrder  = unsorted | unsortedAsSent | codePointOrder | sortedTopOnly | integersFirst | caselessOrder
	anyIndent = indentedByTwo | indentedByFour
	anyASCII  = asciiEscapes | asciiEscapesWithDelete
	anyScope  = scopeBodyOnly | scopeNoMethod | scopeEnvelope
	anyForm   = formNFC | formNFD | formNFKC | formNFKD
	// rare mistakes are tried last, and with fewer others.
	rare = sortedTopOnly | integersFirst | caselessOrder | anyIndent | slashEscapes |
		targetDIDOnly | uppercaseMethod | noSpace | prehashHex
)

var causeNames = []struct {
	of   mistakes
	name string
}{
	{unsorted | unsortedAsSent, "json-unsorted"},
	{codePointOrder, "json-code-point-order"},
	{sortedTopOnly, "json-sorted-top-only"},
	{integersFirst, "json-integer-names-first"},
	{caselessOrder, "json-caseless-order"},
	{spaces, "json-spaces"},
	{anyIndent, "json-indented"},
	{anyASCII, "json-ascii-escapes"},
	{htmlEscapes, "json-html-escapes"},
	{slashEscapes, "json-slash-escapes"},
	{numberSpelling, "json-number-spelling"},
	{jsonNewline, "json-trailing-newline"},
	{scopeBodyOnly, "scope-body-only"},
	{scopeNoMethod, "scope-no-method"},
	{scopeEnvelope, "scope-envelope"},
	{memberAdded, "member-added"},
	{anyForm, "unicode-normalized"},
	{targetUnescaped, "target-unescaped"},
	{targetDIDOnly, "target-did-only"},
	{targetLowercase | targetLowercaseAll, "target-lowercase-hex"},
	{targetPortOnce, "target-port-escaped-once"},
	{targetHTTPS, "target-https"},
	{httpMethod, "base-http-method"},
	{uppercaseMethod, "base-uppercase-method"},
	{crlf, "base-crlf"},
	{baseNewline, "base-trailing-newline"},
	{labelKept, "base-label-kept"},
	{noParams, "base-no-params"},
	{unquotedNames, "base-unquoted-names"},
	{noSpace, "base-no-space"},
	{signedRequestJSON, "signed-request-json"},
	{signedInput | signedInputUnlabelled, "signed-signature-input"},
	{prehash, "signed-prehash"},
	{prehashHex, "signed-hex-hash"},
	{otherKey, "other-key"},
	{hashOrder, "object-hash-order"},
	{optionsUnsigned, "object-options-unsigned"},
	{otherVersion, "didwba-version"},
	{unhashed, "didwba-unhashed"},
}

func (m mistakes) has(some mistakes) bool { return m&some != 0 }

func (m mistakes) count() int { return bits.OnesCount64(uint64(m)) }

func (m mistakes) each() iter.Seq[mistakes] {
	return func(yield func(mistakes) bool) {
		for rest := m; rest != 0 && yield(rest&-rest); {
			rest &= rest - 1
		}
	}
}

func (m mistakes) causes() []string {
	var names []string
	for _, cause := range causeNames {
		if m.has(cause.of) {
			names = append(names, cause.name)
		}
	}
	return names
}

// simplify drops each mistake without which the bytes stay the same.
func (m mistakes) simplify(sameBytes func(mistakes) bool) mistakes {
	for one := range m.each() {
		if sameBytes(m &^ one) {
			m &^= one
		}
	}
	return m
}

// combine returns every set that takes at most one mistake from each dimension, and at most most in
// all. Small sets come first, and those with a rare mistake last, with at most two others.
func combine(most int, dimensions ...mistakes) []mistakes {
	sets := []mistakes{0}
	for _, dimension := range dimensions {
		for _, set := range sets {
			for one := range dimension.each() {
				if next := set | one; next.count() <= most &&
					(!next.has(rare) || next.count() <= 3 && (next&rare).count() == 1) {
					sets = append(sets, next)
				}
			}
		}
	}
	rank := func(m mistakes) int { return 64*(m&rare).count() + m.count() }
	slices.SortStableFunc(sets, func(a, b mistakes) int { return rank(a) - rank(b) })
	return sets
}
