package secret

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/anpctl/anpctl/internal/wire"
)

// secretMembers are how the names of secret members end.
var secretMembers = []string{"token", "ticket", "secret", "password", "authorization", "api_key", "api-key", "apikey"}

// isSecretMember judges the name of a JSON member, in snake case or camel case.
func isSecretMember(name string) bool {
	name = strings.TrimSuffix(strings.ToLower(name), "_b64u")
	return slices.ContainsFunc(secretMembers, func(word string) bool { return strings.HasSuffix(name, word) })
}

// MaskJSON hides the strings of well-known members, such as access_token, and the tokens in URLs.
// What a proof covers is left alone, so that the result still verifies. If there is nothing to
// hide, text itself comes back.
func MaskJSON(text []byte) []byte {
	if !mayHoldSecret(text) {
		return text
	}
	root, err := wire.Parse(text)
	if err != nil {
		return maskBroken(text)
	}
	m := masker{text: text}
	m.walk(root)
	if m.out == nil {
		return text
	}
	return append(m.out, text[m.copied:]...)
}

// mayHoldSecret spares most messages the parsing. An escape could spell any name.
func mayHoldSecret(text []byte) bool {
	lower := bytes.ToLower(text)
	has := func(word string) bool { return bytes.Contains(lower, []byte(word)) }
	return slices.ContainsFunc(secretMembers, has) || has(`\u00`) || has("://")
}

var stringMember = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"([\w-]*)"\s*:\s*"((?:[^"\\]|\\.)*)`)
})

// maskBroken does what it can for a text that is cut off or otherwise not JSON. No proof holds there.
func maskBroken(text []byte) []byte {
	return stringMember().ReplaceAllFunc(text, func(member []byte) []byte {
		parts := stringMember().FindSubmatch(member)
		value := string(parts[2])
		if isSecretMember(string(parts[1])) && value != "" {
			value = Mask
		} else if isURL(value) {
			value = MaskURL(value)
		}
		return slices.Concat(member[:len(member)-len(parts[2])], []byte(value))
	})
}

func isURL(text string) bool {
	return (strings.HasPrefix(text, "http") || strings.HasPrefix(text, "ws")) && !strings.ContainsAny(text, " \n")
}

type masker struct {
	text, out []byte
	copied    int // how much of text is in out
}

func (m *masker) walk(parent wire.Value) {
	if parent.Get("proof").Get("proofValue").Exists() {
		return
	}
	signed := parent.Get("auth").Get("origin_proof").Exists()
	for v := range parent.Children() {
		switch kind := v.Kind(); {
		case signed && (v.Name() == "meta" || v.Name() == "body"):
		case kind == wire.Object || kind == wire.Array:
			m.walk(v)
		case kind != wire.String:
		case isSecretMember(v.Name()):
			m.replace(v, Mask)
		case isURL(v.Text()):
			m.replace(v, MaskURL(v.Text()))
		}
	}
}

func (m *masker) replace(v wire.Value, with string) {
	if v.Is(with) || v.Is("") {
		return
	}
	start, end := v.Span()
	m.out = append(append(m.out, m.text[m.copied:start]...), wire.Quote(with)...)
	m.copied = end
}
