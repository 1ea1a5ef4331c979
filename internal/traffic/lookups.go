package traffic

import (
	"context"
	"slices"
	"sync"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/keys"
)

const (
	maxLookups        = 256
	maxLookupsPerHost = 8
	maxWaitingBytes   = 128 << 20
	maxWaitingPerHost = 64 << 20
	// maxRounds is the most DIDs that one frame waits for, one after another.
	maxRounds = 16
)

// lookups holds the frames that wait for a DID document. Each host has its own queue and goroutine,
// so a slow one delays no other.
type lookups struct {
	queues  map[string]*hostQueue
	waiting map[string]int // the number of queued jobs, by DID
	bytes   int
	freed   *sync.Cond
	slots   chan struct{} // a value for each look-up in progress
	running sync.WaitGroup
}

type hostQueue struct {
	jobs  []*job
	bytes int
}

func hostOf(did string) string {
	parsed, err := keys.ParseDID(did)
	if err != nil {
		return ""
	}
	return parsed.Host()
}

// wait queues a job if it has to wait, and reports whether it did. A signed request also waits
// behind its signer's earlier ones, which decides which of two is the replay. When the queues are
// full, a file is paused, and a live frame keeps the verdict that it has.
func (j *Judge) wait(ctx context.Context, job *job) bool {
	l := &j.lookups
	for {
		did := job.needs
		if signer := job.report.Signer; (job.report.Summary.Kind == inspect.Request || job.entry.IsSigned()) &&
			l.waiting[signer] > 0 {
			did = signer
		}
		if did == "" {
			return false
		}
		if q := l.queues[hostOf(did)]; l.bytes < maxWaitingBytes && (q == nil || q.bytes < maxWaitingPerHost) {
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
	const overhead = 4 << 10 // a report, and perhaps a host's goroutine
	return overhead + len(job.entry.judged())
}

func (j *Judge) enqueue(ctx context.Context, did string, job *job) {
	l, host := &j.lookups, hostOf(did)
	job.queuedFor = did
	l.waiting[did]++
	q := l.queues[host]
	if q == nil {
		q = new(hostQueue)
		l.queues[host] = q
		l.running.Go(func() { j.drain(ctx, host, q) })
	}
	q.jobs, q.bytes, l.bytes = append(q.jobs, job), q.bytes+job.weight(), l.bytes+job.weight()
}

// drain verifies a host's frames in order, a batch at a time, until none is left.
func (j *Judge) drain(ctx context.Context, host string, q *hostQueue) {
	l := &j.lookups
	for jobs, dids := j.nextBatch(host, q); len(jobs) > 0; jobs, dids = j.nextBatch(host, q) {
		var fetches sync.WaitGroup
		for _, did := range dids {
			l.slots <- struct{}{}
			fetches.Go(func() {
				j.guard(func() { j.fetched.fetch(ctx, j.documents, did) })
				<-l.slots
			})
		}
		fetches.Wait()
		j.guard(func() {
			j.verify(ctx, slices.DeleteFunc(slices.Clone(jobs), func(job *job) bool { return job.needs == "" }))
		})
		j.step(func() {
			l.freed.Broadcast()
			for _, job := range jobs {
				q.bytes, l.bytes = q.bytes-job.weight(), l.bytes-job.weight()
				if l.waiting[job.queuedFor]--; l.waiting[job.queuedFor] == 0 {
					delete(l.waiting, job.queuedFor)
				}
			}
			for _, job := range jobs {
				if job.rounds++; job.needs != "" && job.rounds < maxRounds {
					j.enqueue(ctx, job.needs, job)
				} else {
					j.settle(job)
				}
			}
		})
	}
}

// nextBatch takes a queue's oldest jobs, with the DIDs that they need from its host. It removes an empty queue.
func (j *Judge) nextBatch(host string, q *hostQueue) (jobs []*job, dids []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(q.jobs) == 0 {
		delete(j.lookups.queues, host)
	}
	for len(q.jobs) > 0 && len(jobs) < maxBatch && len(dids) < maxLookupsPerHost {
		job := q.jobs[0]
		jobs, q.jobs[0], q.jobs = append(jobs, job), nil, q.jobs[1:]
		if job.needs != "" && !slices.Contains(dids, job.needs) && hostOf(job.needs) == host {
			dids = append(dids, job.needs)
		}
	}
	return jobs, dids
}
