package diagnose

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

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
	// maxWasted is what one signer's searches may cost in a row without finding anything.
	maxWasted = 500_000_000
	// skipCredit is what each skipped search then pays back: a quarter of a signature check.
	skipCredit = signatureCost / 4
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
	// Detail is the normal form, URL or parameter order that reproduced the bytes.
	Detail string
}

// recipe is a way to redo a signer's work.
type recipe struct {
	mistakes mistakes
	added    string // the pointer of the member to leave out
	keyID    string
	endpoint string   // the URL that stands for @target-uri
	choices  []string // the ids of those that were made in signing an HTTP request
}

type budget struct {
	ctx     context.Context
	spent   int
	skipped bool // some guesses were too costly to begin
}

// spend reports whether there was any budget left for this work.
func (b *budget) spend(cost int) bool {
	b.spent += cost
	return !b.exhausted()
}

func (b *budget) exhausted() bool { return b.spent > searchBudget || b.ctx.Err() != nil }

// Memory has each signer's last mistake, which is tried first, and rate-limits the searches that
// find nothing. It reads no clock, so the same searches in the same order give the same results.
// It is safe for concurrent use.
type Memory struct {
	mu      sync.Mutex
	signers *simplelru.LRU[subject, history]
}

// NewMemory returns an empty Memory.
func NewMemory() *Memory {
	signers, _ := simplelru.NewLRU[subject, history](4096, nil) // fails only for a size below 1
	return &Memory{signers: signers}
}

// subject is one kind of search for one signer.
type subject struct{ search, signer string }

type history struct {
	last     *recipe
	wasted   int
	searched time.Time // when the message of the last search arrived
}

func (m *Memory) update(s subject, change func(*history)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	h, _ := m.signers.Peek(s)
	change(&h)
	m.signers.Add(s, h)
}

// Search diagnoses the proofs of one message. It stops when its Context is done.
type Search struct {
	*Memory
	Context context.Context
	// Arrived is zero if unknown. A signer over its limit gets a search for each minute between arrivals.
	Arrived time.Time
}

// run tries the subject's last recipe and then, if the rate limit allows, everything.
func (m Search) run(s subject, try func(recipe) (Result, bool), full func(*budget) (recipe, bool)) Result {
	s.signer = strings.Clone(s.signer) // it may be a slice of a large field
	var last *recipe
	m.update(s, func(h *history) { last = h.last })
	if last != nil {
		if result, ok := try(*last); ok {
			return result
		}
	}
	var limited bool
	m.update(s, func(h *history) {
		if limited = h.wasted > maxWasted && m.Arrived.Sub(h.searched) < time.Minute; limited {
			h.wasted -= skipCredit
		} else {
			h.searched = m.Arrived
		}
	})
	if limited {
		return Result{CutShort: true}
	}

	b := budget{ctx: m.Context}
	found, ok := full(&b)
	if !ok {
		m.update(s, func(h *history) { h.wasted = min(h.wasted+b.spent, maxWasted+searchBudget) })
		return Result{CutShort: b.exhausted() || b.skipped}
	}
	m.update(s, func(h *history) { *h = history{last: &found} })
	result, _ := try(found)
	return result
}
