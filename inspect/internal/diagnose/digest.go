package diagnose

import (
	"crypto/sha256"
	"hash"
	"slices"
	"sync"

	"github.com/anpctl/anpctl/internal/wire"
)

// What the common JSON libraries do when left to themselves. On a message so large that the budget
// allows few guesses, these come first.
var libraryHabits = []mistakes{
	unsorted | spaces | asciiEscapes | numberSpelling,       // Python's json.dumps
	codePointOrder | spaces | asciiEscapes | numberSpelling, // with sort_keys
	codePointOrder | asciiEscapes | numberSpelling,          // and with tight separators
	codePointOrder | htmlEscapes,                            // Go's json.Marshal
	unsorted | slashEscapes | asciiEscapes,                  // PHP's json_encode
}

var digestGuesses = sync.OnceValue(func() []mistakes {
	choices := append(slices.Clone(encoderChoices), anyScope)
	return slices.Concat([]mistakes{0}, libraryHabits, combine(len(choices), choices...))
})

// digestSearch looks for the bytes that a request's digest was taken over.
type digestSearch struct {
	writer
	request            *wire.Envelope
	method, meta, body *node
	envelope           *node // built on first use
	want               [sha256.Size]byte
	spans              []span
	mostMembers        int // in any guess so far
}

// Digest finds out what the signer of a request hashed, given that JCS does not give its digest.
func (m Search) Digest(signer string, request *wire.Envelope, digest [sha256.Size]byte) Result {
	s := &digestSearch{request: request, want: digest}
	prepare := sync.OnceFunc(func() {
		s.method, s.meta, s.body = newNode(request.Method), newNode(request.Meta), newNode(request.Body)
	})
	return m.run(subject{"digest", signer},
		func(r recipe) (Result, bool) { prepare(); return s.try(r) },
		func(b *budget) (recipe, bool) { prepare(); return s.all(b) })
}

// scope returns the object that a signer with these mistakes hashed.
func (s *digestSearch) scope(m mistakes) *node {
	first, second := s.meta, s.body
	if m.has(unsortedAsSent) {
		first, second = second, first
	}
	switch {
	case m.has(scopeBodyOnly):
		return s.body
	case m.has(scopeNoMethod):
		return newObject(nil, first, second)
	case !m.has(scopeEnvelope):
		return newObject(nil, s.method, first, second)
	case s.envelope == nil:
		s.envelope = rebuilt(s.request.Root, s.withoutAuth)
	}
	return s.envelope
}

func (s *digestSearch) withoutAuth(member wire.Value) *node {
	switch member {
	case s.request.Params:
		return rebuilt(member, s.withoutAuth)
	case s.request.Auth:
		return nil
	case s.request.Meta:
		return s.meta
	case s.request.Body:
		return s.body
	}
	return newNode(member)
}

func (s *digestSearch) try(r recipe) (Result, bool) {
	matches := func(m mistakes) bool {
		s.leaveOut(s.scope(m), s.request.Root, recipe{mistakes: m, added: r.added})
		return s.sum(s.scope(m), m) == s.want
	}
	if !matches(r.mistakes) {
		return Result{}, false
	}
	var hashed []byte
	if text := s.write(s.scope(r.mistakes), r.mistakes); !s.incomplete {
		hashed, s.out = text, nil
	}
	r.mistakes = r.mistakes.simplify(matches)
	added := s.leaveOut(s.scope(r.mistakes), s.request.Root, r)
	return Result{Found: true, Causes: r.mistakes.causes(), Bytes: hashed, Added: added,
		Detail: formNames[r.mistakes&anyForm]}, true
}

// guesses returns the sets of mistakes that can give different bytes for this request, and those in also.
func (s *digestSearch) guesses(also mistakes) []mistakes {
	worthTrying := possible(also | s.method.affected | s.meta.affected | s.body.affected)
	bodyStart, _ := s.request.Body.Span()
	if metaStart, _ := s.request.Meta.Span(); metaStart < bodyStart {
		worthTrying &^= unsortedAsSent
	}
	var guesses []mistakes
	seen := map[mistakes]bool{}
	for _, m := range digestGuesses() {
		if m &= worthTrying; !seen[m] {
			seen[m], guesses = true, append(guesses, m)
		}
	}
	return guesses
}

func (s *digestSearch) all(b *budget) (recipe, bool) {
	s.omit = nil
	guesses := s.guesses(0)
	// The likeliest added members and normal forms are worth more than the least likely combinations.
	const likely, shallow = 16, 16
	split := min(likely, len(guesses))
	if r, ok := s.whole(guesses[:split], 0, b); ok || b.exhausted() {
		return r, ok
	}
	if r, ok := s.withoutMember(0, 0, shallow, b); ok || b.exhausted() {
		return r, ok
	}
	forms := s.normalizations(b)
	for _, form := range forms {
		if r, ok := s.whole(form.guesses[:min(1+len(libraryHabits), len(form.guesses))], form.mistakes, b); ok ||
			b.exhausted() {
			return r, ok
		}
	}
	if r, ok := s.whole(guesses[split:], 0, b); ok || b.exhausted() {
		return r, ok
	}
	// Trying every member takes time in the square of the size, so the likely ones go first under each guess.
	const suspects = 64
	for _, ranks := range [...][2]int{{0, suspects}, {suspects, wire.MaxValues}} {
		for _, m := range common(guesses, 2) {
			if r, ok := s.withoutMember(m, ranks[0], ranks[1], b); ok || b.exhausted() {
				return r, ok
			}
		}
		if s.mostMembers <= suspects {
			break
		}
	}
	for _, form := range forms {
		if r, ok := s.whole(form.guesses, form.mistakes, b); ok || b.exhausted() {
			return r, ok
		}
		for _, m := range common(form.guesses, 1) {
			if r, ok := s.withoutMember(m|form.mistakes, 0, suspects, b); ok || b.exhausted() {
				return r, ok
			}
		}
	}
	return recipe{}, false
}

// common returns the guesses with few mistakes and no rare one, the smallest first.
func common(guesses []mistakes, most int) []mistakes {
	guesses = slices.DeleteFunc(slices.Clone(guesses), func(m mistakes) bool { return m.count() > most || m.has(rare) })
	slices.SortStableFunc(guesses, func(a, b mistakes) int { return a.count() - b.count() })
	return guesses
}

// whole tries each guess, together with some further mistakes, with no member left out.
func (s *digestSearch) whole(guesses []mistakes, with mistakes, b *budget) (recipe, bool) {
	for _, m := range guesses {
		m |= with
		h := s.hash(s.scope(m), m)
		b.spend(s.cost())
		if newline, ok := s.finishes(h); ok || b.exhausted() {
			return recipe{mistakes: m | newline}, ok
		}
	}
	return recipe{}, false
}

// finishes reports whether the bytes hashed so far give the digest, alone or with a final newline.
func (s *digestSearch) finishes(h hash.Hash) (mistakes, bool) {
	var sum [sha256.Size]byte
	if h.Sum(sum[:0]); sum == s.want {
		return 0, true
	}
	h.Write([]byte{'\n'})
	h.Sum(sum[:0])
	return jsonNewline, sum == s.want
}

// withoutMember tries the text of one guess less each of its members in turn, between two ranks of likelihood.
func (s *digestSearch) withoutMember(m mistakes, from, to int, b *budget) (recipe, bool) {
	text, members := s.membersOf(s.scope(m), m, s.spans)
	s.spans = members
	members = slices.DeleteFunc(members, func(member span) bool {
		return member.node == s.method || member.node == s.meta || member.node == s.body
	})
	b.spend(s.cost() + rankingCost*len(members))
	if s.incomplete {
		b.skipped = true
		return recipe{}, false
	}
	s.mostMembers = max(s.mostMembers, len(members))
	// Members that are equally likely stand in the order written, so each needs only the bytes after it hashed anew.
	prefix, hashed := sha256.New().(hash.Cloner), 0
	for _, member := range members[min(from, len(members)):min(to, len(members))] {
		if member.start < hashed {
			prefix.Reset()
			hashed = 0
		}
		const finishCost = 300
		if !b.spend(member.start - hashed + len(text) - member.end + finishCost) {
			break
		}
		prefix.Write(text[hashed:member.start])
		hashed = member.start
		h, _ := prefix.Clone() // SHA-256 can always be cloned
		h.Write(text[member.end:])
		if newline, ok := s.finishes(h); ok {
			return recipe{mistakes: m | newline | memberAdded, added: member.node.source.Pointer()}, true
		}
	}
	return recipe{}, false
}
