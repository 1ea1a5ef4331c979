package traffic

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/keys"
)

// The limits that keep one slow host from holding up another, and any number of them from
// exhausting the process.
const (
	maxLookups        = 256
	maxLookupsPerHost = 8
	maxWaitingBytes   = 128 << 20
	maxWaitingPerHost = 64 << 20
	// maxRounds is the most DIDs that one frame waits for, one after another.
	maxRounds = 16
)

// lookups holds the frames that wait for a DID document, in a lane for each DID.
type lookups struct {
	lanes   map[string]*lane
	hosts   map[string]*host
	starved []*host // those with a lane that only maxLookups holds back
	active  int
	bytes   int
	freed   *sync.Cond
	running sync.WaitGroup
}

type lane struct {
	did  string
	host *host
	jobs []*job
}

type host struct {
	name    string
	queued  []*lane
	active  int
	bytes   int
	starved bool
}

func (l *lookups) init(mu *sync.Mutex) {
	l.lanes, l.hosts, l.freed = map[string]*lane{}, map[string]*host{}, sync.NewCond(mu)
}

func hostOf(did string) string {
	parsed, err := keys.ParseDID(did)
	if err != nil {
		return ""
	}
	return parsed.Host()
}

// wait puts a job in a lane if it has to wait, and reports whether it did. A signed request also
// waits behind its signer's earlier ones, which decides which of two is the replay. When too much
// waits, a file is held up, and a live frame keeps the verdict that it has.
func (j *Judge) wait(ctx context.Context, job *job) bool {
	l := &j.lookups
	for {
		did := job.needs
		if signer := job.report.Signer; job.report.Summary.Kind == inspect.Request && l.lanes[signer] != nil {
			did = signer
		}
		if did == "" {
			return false
		}
		if h := l.hosts[hostOf(did)]; l.bytes < maxWaitingBytes && (h == nil || h.bytes < maxWaitingPerHost) {
			j.enqueue(ctx, did, job)
			return true
		}
		if j.config.Live || ctx.Err() != nil {
			return false
		}
		l.freed.Wait()
	}
}

func (job *job) weight() int {
	const overhead = 2 << 10
	return overhead + len(job.entry.judged())
}

func (j *Judge) enqueue(ctx context.Context, did string, job *job) {
	l := &j.lookups
	ln := l.lanes[did]
	if ln == nil {
		name := hostOf(did)
		if l.hosts[name] == nil {
			l.hosts[name] = &host{name: name}
		}
		ln = &lane{did: did, host: l.hosts[name]}
		l.lanes[did], ln.host.queued = ln, append(ln.host.queued, ln)
		j.startLanes(ctx, ln.host)
	}
	ln.jobs = append(ln.jobs, job)
	ln.host.bytes += job.weight()
	l.bytes += job.weight()
}

// startLanes starts as many of a host's queued lanes as the limits allow.
func (j *Judge) startLanes(ctx context.Context, h *host) {
	l := &j.lookups
	for len(h.queued) > 0 && h.active < maxLookupsPerHost {
		if l.active == maxLookups {
			if !h.starved {
				h.starved, l.starved = true, append(l.starved, h)
			}
			return
		}
		ln := h.queued[0]
		h.queued = h.queued[1:]
		h.active++
		l.active++
		l.running.Go(func() { j.runLane(ctx, ln) })
	}
}

// runLane fetches a document, and works through the frames that wait for it.
func (j *Judge) runLane(ctx context.Context, ln *lane) {
	for more := true; more; {
		j.guard(func() {
			document, err := j.documents.Resolve(ctx, ln.did)
			j.ready.put(ln.did, document, err)
		})
		var jobs []*job
		j.step(func() {
			size := min(len(ln.jobs), maxBatch)
			jobs = slices.Clone(ln.jobs[:size])
			clear(ln.jobs[:size])
			ln.jobs = ln.jobs[size:]
		})
		j.guard(func() {
			j.verify(ctx, slices.DeleteFunc(slices.Clone(jobs), func(job *job) bool { return job.needs == "" }))
		})
		j.step(func() {
			defer func() { more = !j.endIfEmpty(ctx, ln) }()
			j.finishRound(ctx, ln, jobs)
		})
	}
}

func (j *Judge) finishRound(ctx context.Context, ln *lane, jobs []*job) {
	for _, job := range jobs {
		ln.host.bytes -= job.weight()
		j.lookups.bytes -= job.weight()
	}
	j.lookups.freed.Broadcast()
	for _, job := range jobs {
		if job.rounds++; job.needs != "" && job.rounds < maxRounds {
			j.enqueue(ctx, job.needs, job)
		} else {
			j.settle(job)
		}
	}
}

// endIfEmpty gives an empty lane's turn to the next: first to a host that has had none.
func (j *Judge) endIfEmpty(ctx context.Context, ln *lane) bool {
	if len(ln.jobs) > 0 {
		return false
	}
	l, h := &j.lookups, ln.host
	delete(l.lanes, ln.did)
	h.active--
	l.active--
	for len(l.starved) > 0 && l.active < maxLookups {
		next := l.starved[0]
		l.starved, next.starved = l.starved[1:], false
		j.startLanes(ctx, next)
	}
	if j.startLanes(ctx, h); h.active == 0 && len(h.queued) == 0 {
		delete(l.hosts, h.name)
	}
	return true
}

// readyDocuments is a resolver that never waits: it knows only what a lane has fetched lately.
type readyDocuments struct {
	mu      sync.RWMutex
	answers map[string]answer
	puts    uint64
	bytes   int
}

type answer struct {
	document *keys.Document
	err      error
	version  uint64
	until    time.Time
}

var errNotYet = errors.New("its host has not answered yet, and too many frames are waiting for it")

func (r *readyDocuments) get(did string) (answer, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	a, found := r.answers[did]
	return a, found && time.Now().Before(a.until)
}

func (*readyDocuments) Invalidate(string) bool { return false }

func (r *readyDocuments) Resolve(_ context.Context, did string) (*keys.Document, error) {
	if a, found := r.get(did); found {
		return a.document, a.err
	}
	return nil, errNotYet
}

// version marks the present moment for had.
func (r *readyDocuments) version() uint64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.puts
}

// had reports whether Resolve has had a real answer for a DID ever since a version.
func (r *readyDocuments) had(did string, since uint64) bool {
	a, found := r.get(did)
	return found && a.version <= since
}

func (r *readyDocuments) put(did string, document *keys.Document, err error) {
	// The resolver beneath decides how long a document is good. This only saves asking it each time.
	const lifetime, maxBytes, overhead = 30 * time.Second, 32 << 20, 1 << 10
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.answers == nil || r.bytes > maxBytes {
		r.answers, r.bytes = map[string]answer{}, 0
	}
	if r.bytes += overhead + len(did); err == nil {
		r.bytes += len(document.Raw)
	}
	r.puts++
	r.answers[did] = answer{document, err, r.puts, time.Now().Add(lifetime)}
}
