package diagnose

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"slices"
	"sync"

	"github.com/anpctl/anpctl/internal/wire"
)

// Sum hashes content with SHA-256 or SHA-512, whichever gives size bytes.
func Sum(content []byte, size int) []byte {
	if size == sha512.Size {
		sum := sha512.Sum512(content)
		return sum[:]
	}
	sum := sha256.Sum256(content)
	return sum[:]
}

var bodyGuesses = sync.OnceValue(func() []mistakes {
	return slices.Concat([]mistakes{unsorted, 0}, libraryHabits, combine(len(encoderChoices), encoderChoices...))
})

// bodySearch looks for the layout in which a body was hashed.
type bodySearch struct {
	writer
	body, digest []byte
	root         func() *node // nil unless the body is JSON
}

// Body finds out what a Content-Digest was taken over, given that it is not the body as sent.
func (m Search) Body(signer string, body, digest []byte) Result {
	s := &bodySearch{body: body, digest: digest}
	s.root = sync.OnceValue(func() *node {
		if root, err := wire.Parse(body); err == nil {
			return newNode(root)
		}
		return nil
	})
	return m.run(subject{"body", signer}, s.try, s.all)
}

// text returns the body as a signer with these mistakes had it, without a final line break.
func (s *bodySearch) text(m mistakes) []byte {
	var text []byte
	if m.has(asSent) || s.root() == nil {
		text = bytes.ReplaceAll(bytes.TrimRight(s.body, "\r\n"), []byte("\r\n"), []byte("\n"))
	} else {
		text = s.write(s.root(), m&^jsonNewline)
	}
	if m.has(jsonNewline) {
		text = append(text, '\n')
	}
	if m.has(crlf) {
		return bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	return text
}

func (s *bodySearch) matches(text []byte) bool {
	return bytes.Equal(Sum(text, len(s.digest)), s.digest)
}

func (s *bodySearch) try(r recipe) (Result, bool) {
	text := s.text(r.mistakes)
	if !s.matches(text) {
		return Result{}, false
	}
	return Result{Found: true, Causes: []string{"body-reserialized"}, Bytes: slices.Clone(text)}, true
}

func (s *bodySearch) all(b *budget) (recipe, bool) {
	guesses := []mistakes{asSent, asSent | crlf}
	if root := s.root(); root != nil {
		worthTrying, seen := possible(root.affected), map[mistakes]bool{}
		for _, m := range bodyGuesses() {
			if m &= worthTrying; !seen[m] {
				seen[m], guesses = true, append(guesses, m)
			}
		}
	}
	for _, m := range guesses {
		for _, m := range [...]mistakes{m, m | jsonNewline} {
			text := s.text(m)
			if ok := s.matches(text); ok || !b.spend(len(text)+s.cost()) {
				return recipe{mistakes: m}, ok
			}
		}
	}
	return recipe{}, false
}
