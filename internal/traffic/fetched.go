package traffic

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/anpctl/anpctl/keys"
)

// fetchedDocuments is a resolver that never waits: it knows only the results of recent look-ups.
type fetchedDocuments struct {
	results *lru.Cache[string, lookupResult]
	mu      sync.Mutex // held to add a result
	bytes   int
}

type lookupResult struct {
	document *keys.Document
	err      error
	at       time.Time
	bytes    int
}

var errNotYet = errors.New("its host has not answered yet, and too many frames are waiting for it")

func newFetchedDocuments() *fetchedDocuments {
	f := new(fetchedDocuments)
	// The limit is on bytes, not on entries. Only a size below 1 is an error.
	f.results, _ = lru.NewWithEvict(math.MaxInt, func(_ string, old lookupResult) { f.bytes -= old.bytes })
	return f
}

func (f *fetchedDocuments) get(did string) (lookupResult, bool) {
	// The resolver beneath decides how long a document is valid. This only saves asking it each time.
	const lifetime = 30 * time.Second
	result, found := f.results.Peek(did)
	return result, found && time.Since(result.at) < lifetime
}

func (*fetchedDocuments) Invalidate(string) bool { return false }

func (f *fetchedDocuments) Resolve(_ context.Context, did string) (*keys.Document, error) {
	if result, found := f.get(did); found {
		return result.document, result.err
	}
	return nil, errNotYet
}

// knownSince reports whether Resolve has had a real answer for a DID ever since a moment.
func (f *fetchedDocuments) knownSince(did string, moment time.Time) bool {
	result, found := f.get(did)
	return found && result.at.Before(moment)
}

func (f *fetchedDocuments) fetch(ctx context.Context, from keys.Resolver, did string) {
	const maxBytes, overhead = 32 << 20, 1 << 10
	if _, found := f.get(did); found {
		return
	}
	document, err := from.Resolve(ctx, did)
	bytes := overhead + len(did)
	if err == nil {
		bytes += len(document.Raw)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.results.Remove(did)
	f.results.Add(did, lookupResult{document, err, time.Now(), bytes})
	for f.bytes += bytes; f.bytes > maxBytes; {
		f.results.RemoveOldest()
	}
}
