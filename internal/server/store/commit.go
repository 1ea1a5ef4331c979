package store

import (
	"runtime"
	"time"

	bolt "go.etcd.io/bbolt"
)

// A change works inside a transaction that it shares with others, and reports whether it wrote.
// It may be run again. An error undoes the whole transaction, so a refusal must not be one.
type change func(*bolt.Tx) (wrote bool, err error)

type write struct {
	change change
	done   chan error
}

// maxGroup bounds the changes in one transaction, and so the wait of the first of them.
const maxGroup = 256

// update returns once the change is on disk.
func (s *Store) update(c change) error {
	w := &write{c, make(chan error, 1)}
	select {
	case s.writes <- w:
		return <-w.done
	case <-s.closing:
		return ErrClosed
	}
}

// Settle returns once what was consumed or has expired is gone from the file.
func (s *Store) Settle() error { return s.update(func(*bolt.Tx) (bool, error) { return false, nil }) }

// cleanupPause is the least time between two commits that only remove consumed messages. Without
// it, a busy listener would keep the disk syncing, and a sender would queue behind the removal of its last message.
const cleanupPause = 20 * time.Millisecond

// writeLoop commits together whatever queued up during the last commit. Unlike bbolt's Batch it
// never waits for more writes, so a lone sender pays for one sync and many senders share one.
func (s *Store) writeLoop() {
	defer close(s.closed)
	cleanup, pauseOver := s.cleanup, (<-chan time.Time)(nil)
	for {
		var group []*write
		select {
		case w := <-s.writes:
			group = append(group, w)
		case <-cleanup:
			cleanup, pauseOver = nil, time.After(cleanupPause)
		case <-pauseOver:
			cleanup = s.cleanup
			continue
		case <-s.closing:
			s.commitGroup(nil)
			return
		}
		s.commitGroup(s.appendWaiting(group))
	}
}

// appendWaiting gives the goroutines that are ready to run a turn, since they may be about to write.
func (s *Store) appendWaiting(group []*write) []*write {
	for yielded := false; len(group) < maxGroup; {
		select {
		case w := <-s.writes:
			group, yielded = append(group, w), false
		default:
			if yielded {
				return group
			}
			runtime.Gosched()
			yielded = true
		}
	}
	return group
}

func (s *Store) commitGroup(group []*write) {
	// Cleanup comes first, so that a mailbox that was just read is not found full.
	changes := []change{s.removeConsumed, s.removeExpired}
	cleanups := len(changes)
	for _, w := range group {
		changes = append(changes, w.change)
	}
	if s.commit(changes...) == nil {
		for _, w := range group {
			w.done <- nil
		}
		return
	}
	// On a full disk, what needs no room must not fail with what does. A failed cleanup is tried again.
	for _, c := range changes[:cleanups] {
		_ = s.commit(c)
	}
	for _, w := range group {
		w.done <- s.commit(w.change)
	}
}

func (s *Store) commit(changes ...change) error {
	return recoverPanic(func() error {
		tx, err := s.db.Begin(true)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // it fails only after a commit
		dirty := false
		for _, c := range changes {
			wrote, err := c(tx)
			if err != nil {
				return err
			}
			dirty = dirty || wrote
		}
		if !dirty {
			return nil
		}
		return tx.Commit()
	})
}
