package traffic

import (
	"slices"
	"sync"
	"time"

	"github.com/anpctl/anpctl/inspect"
)

// Lines is the [Sink] for output that cannot be changed once it is written.
type Lines struct {
	// Print is given each entry once, with its verdict.
	Print func(*Entry)
	// Late is given the finding for a request that was printed before it turned out unanswered.
	Late func(number int, f inspect.Finding)
	// Flush is called when nothing more is ready.
	Flush   func()
	OnState func(State)
	// Hold keeps a request, and all behind it, until it is known whether it gets an answer. Without
	// it, only a pending entry is kept, and later ones pass it.
	Hold bool
	// HoldTimeout ends a hold once the source has paused so long. 0 never does.
	HoldTimeout time.Duration

	mu      sync.Mutex
	held    []*Entry // ascending
	bytes   int
	pending map[int]*Entry
	pause   *time.Timer
}

const maxHeldBytes = 32 << 20

// Add implements [Sink].
func (l *Lines) Add(e *Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cancelPause()
	switch {
	case l.Hold:
		l.held, l.bytes = append(l.held, e), l.bytes+e.size()
		for l.bytes > maxHeldBytes {
			l.printOldest()
		}
	case e.Pending:
		if l.pending == nil {
			l.pending = map[int]*Entry{}
		}
		l.pending[e.Number] = e
	default:
		l.Print(e)
	}
}

func (l *Lines) printOldest() {
	e := l.held[0]
	l.held[0], l.held, l.bytes = nil, l.held[1:], l.bytes-e.size()
	l.Print(e)
}

// Settle implements [Sink].
func (l *Lines) Settle(number int, report inspect.Report) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Print(l.pending[number].withVerdict(report))
	delete(l.pending, number)
}

// Unanswered implements [Sink].
func (l *Lines) Unanswered(number int, f inspect.Finding) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i, isHeld := slices.BinarySearchFunc(l.held, number, func(e *Entry, number int) int { return e.Number - number })
	switch {
	case isHeld:
		l.bytes -= l.held[i].size()
		l.held[i] = l.held[i].withFinding(f)
		l.bytes += l.held[i].size()
	case l.pending[number] != nil:
		l.pending[number] = l.pending[number].withFinding(f)
	default:
		l.Late(number, f)
	}
}

// Progress implements [Sink].
func (l *Lines) Progress(waiting int, idle bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cancelPause()
	for len(l.held) > 0 && (waiting == 0 || l.held[0].Number < waiting) {
		l.printOldest()
	}
	if !idle {
		return
	}
	l.Flush()
	if len(l.held) > 0 && l.HoldTimeout > 0 {
		var pause *time.Timer
		pause = time.AfterFunc(l.HoldTimeout, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			if l.pause == pause {
				for len(l.held) > 0 {
					l.printOldest()
				}
				l.Flush()
			}
		})
		l.pause = pause
	}
}

func (l *Lines) cancelPause() {
	if l.pause != nil {
		l.pause.Stop()
		l.pause = nil
	}
}

// SetState implements [Sink].
func (l *Lines) SetState(state State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.OnState(state)
}
