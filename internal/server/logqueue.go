package server

import (
	"bufio"
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

// LogQueue keeps a paused terminal, or a pipe that nobody reads, from stopping the endpoint.
// What does not fit is counted and left out.
type LogQueue struct {
	out     *bufio.Writer
	format  func(*Event) string
	lines   chan string
	skipped atomic.Int64

	started    bool
	stop, done chan struct{}
}

// NewLogQueue returns a queue that writes nothing before [LogQueue.Start].
func NewLogQueue(w io.Writer, format func(*Event) string) *LogQueue {
	const capacity = 8192
	return &LogQueue{
		out: bufio.NewWriterSize(w, 32<<10), format: format,
		lines: make(chan string, capacity), stop: make(chan struct{}), done: make(chan struct{}),
	}
}

// Add never waits.
func (q *LogQueue) Add(event *Event) {
	select {
	case q.lines <- q.format(event):
	default:
		q.skipped.Add(1)
	}
}

// Start begins to write.
func (q *LogQueue) Start() {
	q.started = true
	go q.write()
}

// flushPause lets the lines of a busy endpoint share a write.
const flushPause = 5 * time.Millisecond

// write ignores errors: the endpoint works without its log.
func (q *LogQueue) write() {
	defer close(q.done)
	for stopping := false; !stopping; {
		select {
		case line := <-q.lines:
			_, _ = q.out.WriteString(line)
		case <-q.stop:
			stopping = true
		}
		for len(q.lines) > 0 {
			_, _ = q.out.WriteString(<-q.lines)
		}
		if count := q.skipped.Swap(0); count > 0 {
			detail := fmt.Sprintf("%d entries were left out while this output was not being read", count)
			fmt.Fprint(q.out, q.format(&Event{Time: time.Now(), Transport: "log", Outcome: Failed, Detail: detail}))
		}
		_ = q.out.Flush()
		if !stopping {
			time.Sleep(flushPause)
		}
	}
}

// Close waits up to a second for what is queued to be written.
func (q *LogQueue) Close() {
	close(q.stop)
	if q.started {
		select {
		case <-q.done:
		case <-time.After(time.Second):
		}
	}
}
