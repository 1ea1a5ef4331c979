package diagnose

import (
	"bytes"
	"slices"
	"sync"

	"github.com/anpctl/anpctl/internal/wire"
)

var objectGuesses = sync.OnceValue(func() []mistakes {
	const most = 3
	choices := append(slices.Clone(encoderChoices), jsonNewline, hashOrder|optionsUnsigned, prehash, otherKey)
	guesses := slices.DeleteFunc(combine(most, choices...), func(m mistakes) bool {
		return m.has(unsortedAsSent) || m.has(rare) && m.count() > 1
	})
	return append(guesses, libraryHabits...)
})

// objectSearch looks for the bytes that an object proof was made over. There is no digest to
// compare, so each guess costs a signature check.
type objectSearch struct {
	writer
	*Signed
	object            wire.Value
	document, options *node
}

// Object finds out what the signer of an object signed, given that it is not what P1 B.4 says.
func (m Search) Object(object wire.Value, signed *Signed) Result {
	s := &objectSearch{Signed: signed, object: object, document: without(object, "proof"),
		options: without(object.Get("proof"), "proofValue")}
	return m.run(subject{"object", signed.Signer}, s.try, s.all)
}

// message returns what a signer with these mistakes hands to its key, and the work that took.
func (s *objectSearch) message(m mistakes) ([]byte, int) {
	if m.has(optionsUnsigned) {
		return prehashed(m, slices.Clone(s.write(s.document, m))), s.cost()
	}
	first := s.sum(s.options, m)
	cost := s.cost()
	second := s.sum(s.document, m)
	if m.has(hashOrder) {
		first, second = second, first
	}
	return prehashed(m, append(first[:], second[:]...)), cost + s.cost()
}

func (s *objectSearch) try(r recipe) (Result, bool) {
	both := newObject(nil, s.document, s.options)
	added := s.leaveOut(both, s.object, r)
	message, _ := s.message(r.mistakes)
	if !s.verifies(r, message) {
		return Result{}, false
	}
	kept := r.mistakes & otherKey
	if s.omit != nil {
		kept |= memberAdded
	}
	found := kept | (r.mistakes &^ (otherKey | memberAdded)).simplify(func(m mistakes) bool {
		other, _ := s.message(m)
		return bytes.Equal(other, message)
	})
	return Result{Found: true, Causes: found.causes(), Bytes: message, KeyID: r.keyID, Added: added}, true
}

func (s *objectSearch) all(b *budget) (recipe, bool) {
	worthTrying := possible(s.document.affected | s.options.affected)
	guesses := slices.DeleteFunc(slices.Clone(objectGuesses()), func(m mistakes) bool {
		return m&^worthTrying != 0 && !slices.Contains(libraryHabits, m)
	})
	attempt := func(m mistakes) (recipe, bool) {
		message, cost := s.message(m)
		b.spend(cost)
		return s.find(m, message, b)
	}
	s.omit = nil
	for _, m := range guesses {
		if r, ok := attempt(m); ok || b.exhausted() {
			return r, ok
		}
	}
	_, members := s.membersOf(s.document, unsorted, nil)
	_, options := s.membersOf(s.options, unsorted, nil)
	for _, m := range guesses {
		if m.count() > 2 || m.has(rare) {
			continue
		}
		for _, member := range slices.Concat(members, options) {
			s.omit = member.node
			r, ok := attempt(m | memberAdded)
			if ok {
				r.added = member.node.source.Pointer()[len(s.object.Pointer()):]
			}
			if ok || b.exhausted() {
				return r, ok
			}
		}
	}
	return recipe{}, false
}
