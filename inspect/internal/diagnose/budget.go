package diagnose

import (
	"strings"
	"sync"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
)

// Work is counted in units of about a nanosecond, which is about one byte hashed.
const (
	valueCost       = 24
	rankingCost     = 100
	normalizingCost = 16 // for a byte outside ASCII
	signatureCost   = 25_000
	// searchBudget bounds one search: some 25 passes over the largest message.
	searchBudget = 450_000_000
	// fruitlessAllowance is what one signer's searches may cost in a row without finding anything.
	fruitlessAllowance = 500_000_000
	// restFactor then keeps that signer's searches to a twentieth of the time.
	restFactor = 20
	maxSigners = 4096
)

// Result is the outcome of a search.
type Result struct {
	// Found means that the signer's bytes were reproduced.
	Found bool
	// CutShort means that the budget ran out first, so not finding them proves nothing.
	CutShort bool
	Causes   []string
	// Bytes are what the signer hashed or signed.
	Bytes []byte
	// Added is the member that was added after signing, if any.
	Added wire.Value
	// KeyID names the key that made the signature.
	KeyID string
	// Detail is the normal form or the endpoint URL that reproduced the bytes.
	Detail string
}

// recipe is a way to redo a signer's work.
type recipe struct {
	mistakes mistakes
	added    string // the pointer of the member to leave out
	keyID    string
	endpoint string // the URL that stands for @target-uri
}

type budget struct {
	spent   int
	skipped bool // some guesses were too costly to begin
}

// spend reports whether there was any budget left for this work.
func (b *budget) spend(cost int) bool {
	b.spent += cost
	return !b.exhausted()
}

func (b *budget) exhausted() bool { return b.spent > searchBudget }

// Memory remembers each signer's last mistake, which is tried first, and rations the searches for
// signers whose mistake is not being found. The zero Memory is ready, and safe for concurrent use.
type Memory struct {
	mu      sync.Mutex
	signers map[subject]history
}

// subject is one kind of search for one signer.
type subject struct{ search, signer string }

type history struct {
	last      *recipe
	fruitless int
	restUntil time.Time
}

// search tries the subject's last recipe and then, if the ration allows, everything.
func (m *Memory) search(s subject, try func(recipe) (Result, bool), full func(*budget) (recipe, bool)) Result {
	m.mu.Lock()
	h := m.signers[s]
	m.mu.Unlock()
	if h.last != nil {
		if result, ok := try(*h.last); ok {
			return result
		}
	}
	start := time.Now()
	if start.Before(h.restUntil) {
		return Result{CutShort: true}
	}

	var b budget
	found, ok := full(&b)
	result := Result{CutShort: b.exhausted() || b.skipped}
	if ok {
		result, _ = try(found)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.signers == nil || len(m.signers) >= maxSigners {
		m.signers = map[subject]history{}
	}
	h = m.signers[s]
	if ok {
		h = history{last: &found}
	} else if h.fruitless += b.spent; h.fruitless > fruitlessAllowance {
		h.restUntil = time.Now().Add(restFactor * time.Since(start))
	}
	s.signer = strings.Clone(s.signer) // it may be a slice of a large field
	m.signers[s] = h
	return result
}
