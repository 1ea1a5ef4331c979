package store

import (
	"context"
	"errors"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// ErrBehind means that a watcher read too slowly to be shown every message.
var ErrBehind = errors.New("too far behind the mailbox")

// maxWatchBytes bounds what is held in memory for one watcher.
const maxWatchBytes = 64 << 20

// Watch shows a mailbox's messages without taking any: those that wait, and then each new one,
// even if a listener consumes it first.
type Watch struct {
	mailbox    *Mailbox
	next, last uint64 // what is left of the messages that were waiting

	// Guarded by the mailbox's lock.
	arrived []Message
	size    int
	behind  bool
}

// Watch starts to watch the mailbox, until [Watch.Stop].
func (m *Mailbox) Watch() (*Watch, error) {
	w := &Watch{mailbox: m}
	m.mu.Lock()
	m.watches = append(m.watches, w)
	m.mu.Unlock()
	err := m.store.Settle()
	if err == nil {
		err = m.store.view(func(tx *bolt.Tx) error {
			w.last = tx.Bucket(mailBucket).Sequence()
			return nil
		})
	}
	if err != nil {
		w.Stop()
		return nil, err
	}
	return w, nil
}

// Stop ends the watch.
func (w *Watch) Stop() {
	m := w.mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watches = slices.DeleteFunc(m.watches, func(other *Watch) bool { return other == w })
}

func (w *Watch) offer(message Message) {
	if w.behind = w.behind || w.size+len(message.Push) > maxWatchBytes; !w.behind {
		w.arrived = append(w.arrived, message)
		w.size += len(message.Push)
	}
}

// Next waits for the next push.
func (w *Watch) Next(ctx context.Context) ([]byte, error) {
	if w.next <= w.last {
		message, err := w.mailbox.first(w.next)
		if err != nil || message.Push != nil && message.sequence <= w.last {
			w.next = message.sequence + 1
			return message.Push, err
		}
		w.next = w.last + 1
	}
	for {
		push, changed, err := w.take()
		if push != nil || err != nil {
			return push, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (w *Watch) take() (push []byte, changed <-chan struct{}, err error) {
	w.mailbox.mu.Lock()
	defer w.mailbox.mu.Unlock()
	for len(w.arrived) > 0 {
		message := w.arrived[0]
		w.arrived[0], w.arrived = Message{}, w.arrived[1:]
		w.size -= len(message.Push)
		if message.sequence > w.last {
			return message.Push, nil, nil
		}
	}
	if w.behind {
		return nil, nil, ErrBehind
	}
	return nil, w.mailbox.changed, nil
}
