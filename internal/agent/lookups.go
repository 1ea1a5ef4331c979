package agent

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/anpctl/anpctl/keys"
)

// maxLookupsPerHost keeps one host from taking every connection, however many signers name it.
const maxLookupsPerHost = 8

// lookups fetches signers' documents side by side, so that a slow host delays only its own signers.
type lookups struct {
	resolver keys.Resolver
	ctx      context.Context
	// late yields each look-up that nobody waited for, when it has ended.
	late chan *lookup

	mu      sync.Mutex
	running map[string]*lookup
	hosts   map[string]chan struct{}
}

type lookup struct {
	did      string
	done     chan struct{}
	document *keys.Document
	err      error
	isLate   bool // guarded by the lock of lookups
}

// fingerprint identifies the result of a look-up.
func (l *lookup) fingerprint() string {
	if l.err != nil {
		return "none"
	}
	sum := sha256.Sum256(l.document.Raw)
	return fmt.Sprintf("%x", sum[:12])
}

func newLookups(ctx context.Context, resolver keys.Resolver) *lookups {
	return &lookups{
		resolver: resolver, ctx: ctx, late: make(chan *lookup),
		running: map[string]*lookup{}, hosts: map[string]chan struct{}{},
	}
}

// start returns the look-up of a DID that is running, or starts one. The caller must end it or postpone it.
func (s *lookups) start(did string) (l *lookup, isLate bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l = s.running[did]; l != nil {
		return l, l.isLate
	}
	l = &lookup{did: did, done: make(chan struct{})}
	parsed, _ := keys.ParseDID(did) // the resolver reports an invalid one
	if s.hosts[parsed.Host()] == nil {
		s.hosts[parsed.Host()] = make(chan struct{}, maxLookupsPerHost)
	}
	s.running[did] = l
	go func(slots chan struct{}) {
		slots <- struct{}{}
		l.document, l.err = s.resolver.Resolve(s.ctx, did)
		<-slots
		close(l.done)
	}(s.hosts[parsed.Host()])
	return l, false
}

// postpone has the look-up come through late. Until it is ended, nothing waits for that signer.
func (s *lookups) postpone(l *lookup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.isLate {
		return
	}
	l.isLate = true
	go func() {
		<-l.done
		select {
		case s.late <- l:
		case <-s.ctx.Done():
		}
	}()
}

func (s *lookups) end(l *lookup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.running, l.did); len(s.running) == 0 {
		clear(s.hosts)
	}
}

func (s *lookups) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.running)
}

var errSlowHost = errors.New("its host has not answered yet")

// batchResolver gives one batch of messages one result for each signer, by a deadline.
type batchResolver struct {
	*lookups
	deadline time.Time

	signers sync.Map // of *sync.Mutex by DID, held while its result is looked up or dropped

	mu          sync.Mutex
	results     map[string]*lookup
	invalidated map[string]bool

	encrypted map[int64]*encryptedPush // the batch's, by their ids
}

// forBatch returns a resolver for one batch. known, if not nil, is the result for its signer.
func (s *lookups) forBatch(timeout time.Duration, known *lookup) *batchResolver {
	r := &batchResolver{lookups: s, deadline: time.Now().Add(timeout), results: map[string]*lookup{}, invalidated: map[string]bool{}}
	if known != nil {
		r.results[known.did], r.invalidated[known.did] = known, false
	}
	return r
}

func (r *batchResolver) lock(did string) (unlock func()) {
	signer, _ := r.signers.LoadOrStore(did, new(sync.Mutex))
	signer.(*sync.Mutex).Lock()
	return signer.(*sync.Mutex).Unlock
}

func (r *batchResolver) Resolve(_ context.Context, did string) (*keys.Document, error) {
	defer r.lock(did)()
	r.mu.Lock()
	result := r.results[did]
	r.mu.Unlock()
	if result == nil {
		result = r.await(did)
		r.mu.Lock()
		r.results[did] = result
		r.mu.Unlock()
	}
	return result.document, result.err
}

func (r *batchResolver) await(did string) *lookup {
	l, isLate := r.start(did)
	if !isLate {
		// A document that is at hand is worth a moment, even when slow hosts have used up the time.
		const least = 10 * time.Millisecond
		select {
		case <-l.done:
			r.end(l)
			return l
		case <-time.After(max(time.Until(r.deadline), least)):
			r.postpone(l)
		}
	}
	return &lookup{did: did, err: errSlowHost}
}

// Invalidate gives one answer for a signer too, so that all its messages end up judged by the same document.
func (r *batchResolver) Invalidate(did string) bool {
	defer r.lock(did)()
	r.mu.Lock()
	defer r.mu.Unlock()
	changes, asked := r.invalidated[did]
	if !asked {
		changes = r.resolver.Invalidate(did)
		if r.invalidated[did] = changes; changes {
			delete(r.results, did)
		}
	}
	return changes
}
