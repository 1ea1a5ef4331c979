package traffic

import (
	"slices"
	"sync"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// MaxMemory is the cap on a process that shows a [Log]. The log holds MaxFrames or MaxBytes, findings
// included. The rest is for the rules across frames, the frames being judged, and garbage.
const (
	MaxMemory = 512 << 20
	MaxFrames = 100_000
	MaxBytes  = 288 << 20
)

// Log is the [Sink] behind the screen: the latest entries, and which of them pass a filter. It is
// safe for concurrent use, and never holds its lock while it searches.
type Log struct {
	mu                  sync.Mutex
	maxFrames, maxBytes int
	entries             []*Entry // oldest first, with consecutive numbers
	stats               Stats
	changed             chan struct{}

	filter   *Filter
	matches  []int // the numbers that pass the filter, ascending
	searched int   // the last number that was tried
	stale    []int // tried, and changed since
}

// Stats are a log's counts. Those of faults include frames that have left it.
type Stats struct {
	Total, Errors, Warnings, Pending int
	// Dropped is the number of old frames that have left, and Shown that of the rest that pass the filter.
	Dropped, Shown int
	Bytes          int
	Searching      bool
	State          State
}

// NewLog returns a log that drops its oldest entries beyond either limit.
func NewLog(maxFrames, maxBytes int) *Log {
	return &Log{maxFrames: maxFrames, maxBytes: maxBytes, changed: make(chan struct{}, 1)}
}

// Changed has a value whenever the log has changed since one was last received.
func (l *Log) Changed() <-chan struct{} { return l.changed }

func (l *Log) announce() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// Add implements [Sink].
func (l *Log) Add(e *Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, e)
	l.stats.Total++
	l.count(e, +1)
	if e.Partner != 0 {
		l.change(e.Partner, func(request *Entry) *Entry {
			next := *request
			next.Partner, next.Latency = e.Number, e.Latency
			return &next
		})
	}
	for len(l.entries) > l.maxFrames || l.stats.Bytes > l.maxBytes && len(l.entries) > 1 {
		l.dropOldest()
	}
}

func (l *Log) dropOldest() {
	oldest := l.entries[0]
	l.entries[0], l.entries = nil, l.entries[1:]
	l.stats.Dropped++
	l.stats.Bytes -= oldest.size()
	if oldest.Pending {
		l.stats.Pending--
	}
	if len(l.matches) > 0 && l.matches[0] == oldest.Number {
		l.matches = l.matches[1:]
	}
}

func (l *Log) count(e *Entry, sign int) {
	l.stats.Bytes += sign * e.size()
	switch e.Level() {
	case Error:
		l.stats.Errors += sign
	case Warning:
		l.stats.Warnings += sign
	}
	if e.Pending {
		l.stats.Pending += sign
	}
}

// change replaces an entry, unless it has left.
func (l *Log) change(number int, edit func(*Entry) *Entry) {
	old := l.get(number)
	if old == nil {
		return
	}
	next := edit(old)
	l.entries[number-l.stats.Dropped-1] = next
	l.count(old, -1)
	l.count(next, +1)
	if l.filter != nil && number <= l.searched {
		l.stale = append(l.stale, number)
	}
}

// Settle implements [Sink].
func (l *Log) Settle(number int, report inspect.Report) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.change(number, func(e *Entry) *Entry { return e.withVerdict(report) })
}

// Unanswered implements [Sink].
func (l *Log) Unanswered(number int, f inspect.Finding) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.change(number, func(e *Entry) *Entry { return e.withFinding(f) })
}

// Progress implements [Sink].
func (l *Log) Progress(int, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.startSearch()
	l.announce()
}

// SetState implements [Sink].
func (l *Log) SetState(state State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	state.Detail = secret.MaskText(state.Detail)
	l.stats.State = state
	l.announce()
}

// SetFilter starts a search in the background. A nil filter shows everything.
func (l *Log) SetFilter(filter *Filter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.filter, l.matches, l.searched, l.stale = filter, nil, 0, nil
	l.startSearch()
}

func (l *Log) startSearch() {
	if !l.stats.Searching && l.filter != nil && (l.searched < l.stats.Total || len(l.stale) > 0) {
		l.stats.Searching = true
		go l.search()
	}
}

func (l *Log) search() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.filter != nil {
		filter, entries := l.filter, l.unsearched()
		if len(entries) == 0 {
			break
		}
		l.mu.Unlock()
		passed := make([]bool, len(entries))
		for i, e := range entries {
			passed[i] = filter.Match(e)
		}
		l.mu.Lock()
		for i := 0; i < len(entries) && l.filter == filter; i++ {
			l.mark(entries[i].Number, passed[i])
		}
		l.announce()
	}
	l.stats.Searching = false
	l.announce()
}

// unsearched takes a little work, so that a new filter never waits long for an old one.
func (l *Log) unsearched() (entries []*Entry) {
	const maxEntries, maxBytes = 512, 1 << 20
	l.searched = max(l.searched, l.stats.Dropped)
	for size := 0; len(entries) < maxEntries && size < maxBytes; {
		var number int
		switch {
		case len(l.stale) > 0:
			number, l.stale = l.stale[0], l.stale[1:]
		case l.searched < l.stats.Total:
			l.searched++
			number = l.searched
		default:
			return entries
		}
		if e := l.get(number); e != nil {
			entries, size = append(entries, e), size+len(e.Data)
		}
	}
	return entries
}

func (l *Log) mark(number int, passed bool) {
	switch i, listed := slices.BinarySearch(l.matches, number); {
	case passed && !listed && number > l.stats.Dropped:
		l.matches = slices.Insert(l.matches, i, number)
	case !passed && listed:
		l.matches = slices.Delete(l.matches, i, i+1)
	}
}

func (l *Log) get(number int) *Entry {
	if i := number - l.stats.Dropped - 1; i >= 0 && i < len(l.entries) {
		return l.entries[i]
	}
	return nil
}

// Read calls look with a view of the log that does not change meanwhile. Frames wait, so be quick.
func (l *Log) Read(look func(View)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	look(View{l})
}

// View is the list of entries that pass the filter. No method of it depends on their number, but
// for one binary search.
type View struct{ log *Log }

// Stats returns the log's counts.
func (v View) Stats() Stats {
	stats := v.log.stats
	stats.Shown = v.Len()
	return stats
}

// Len returns the number of entries shown.
func (v View) Len() int {
	if v.log.filter == nil {
		return len(v.log.entries)
	}
	return len(v.log.matches)
}

// At returns the entry at a position from 0 to Len-1.
func (v View) At(position int) *Entry {
	if v.log.filter == nil {
		return v.log.entries[position]
	}
	return v.log.get(v.log.matches[position])
}

// Position returns where the entry with a number is or, if it is not shown, the next one that is.
func (v View) Position(number int) (position int, shown bool) {
	if v.log.filter == nil {
		return min(max(number-v.log.stats.Dropped-1, 0), v.Len()), v.log.get(number) != nil
	}
	return slices.BinarySearch(v.log.matches, number)
}

// Get returns an entry by its number, shown or not, or nil if it has left.
func (v View) Get(number int) *Entry { return v.log.get(number) }
