package inbox

import (
	"fmt"
	"slices"

	"github.com/gofrs/flock"
)

// Reader takes unread messages, so that no other reader gets them. It holds a file lock, which the
// system releases however the process ends; that tells the others to take over its claims.
type Reader struct {
	inbox  *Inbox
	number int
	lock   *flock.Flock
	states []State // of what may be claimed
	trusts bool    // the identity's own server
}

// NewReader returns a reader of the genuine pushes or, with unverified, of every judged frame.
func (b *Inbox) NewReader(unverified bool) (*Reader, error) {
	states := []State{Verified, Event, Echo}
	if unverified {
		states = append(states, Held, Repeat, Vouched)
	}
	r := &Reader{inbox: b, states: states}
	for ; ; r.number++ {
		r.lock = b.readerLock(r.number)
		if locked, err := r.lock.TryLock(); err != nil {
			return nil, err
		} else if locked {
			break
		}
	}
	// Another process may have had this number, and died with its claims.
	if err := b.releaseAll(r.number); err != nil {
		r.lock.Close()
		return nil, err
	}
	return r, nil
}

// TrustServer makes the reader take what is [Vouched] too, which is [Trusted] once it has been read.
func (r *Reader) TrustServer() {
	if r.trusts = true; !slices.Contains(r.states, Vouched) {
		r.states = append(r.states, Vouched)
	}
}

// unread selects the ids of what may be claimed, up to a limit.
func (r *Reader) unread() string {
	return inStates(r.states, true, "reader IS NULL") + " ORDER BY id LIMIT ?"
}

func (b *Inbox) readerLock(number int) *flock.Flock { return b.lock(fmt.Sprint("reader-", number)) }

func (b *Inbox) releaseAll(reader int) error {
	return b.Update(func(tx *Tx) error {
		if err := tx.run("UPDATE messages SET reader = NULL WHERE reader = ?", reader); err != nil {
			return err
		}
		return tx.run("DELETE FROM messages INDEXED BY by_state WHERE state = ? AND reader IS NULL", Repeat)
	})
}

// Close gives back what the reader has claimed and not marked as read.
func (r *Reader) Close() error {
	defer r.lock.Close()
	return r.inbox.releaseAll(r.number)
}

// TakeOver gives back the claims of the readers that have died.
func (r *Reader) TakeOver() error {
	for other := -1; ; {
		const next = "SELECT coalesce(min(reader), -1) FROM messages WHERE reader > ?"
		if err := r.inbox.db.QueryRow(next, other).Scan(&other); err != nil || other < 0 {
			return err
		}
		lock := r.inbox.readerLock(other)
		dead, err := lock.TryLock()
		if dead {
			err = r.inbox.releaseAll(other)
			lock.Close()
		}
		if err != nil {
			return err
		}
	}
}

// Available counts the messages that could be claimed now, up to a limit.
func (r *Reader) Available(limit int) (count int, err error) {
	err = r.inbox.db.QueryRow("SELECT count(*) FROM ("+r.unread()+")", limit).Scan(&count)
	return count, err
}

// Claim returns the oldest unread messages that no reader has, at most limit of them.
func (r *Reader) Claim(limit int) (batch []Message, err error) {
	if count, err := r.Available(1); count == 0 { // an idle reader takes no write lock
		return nil, err
	}
	err = r.inbox.Update(func(tx *Tx) error {
		if batch, err = load(tx.tx, r.unread(), min(limit, MaxBatch)); err != nil {
			return err
		}
		return tx.run("UPDATE messages SET reader = ? WHERE id IN ("+r.unread()+")", r.number, len(batch))
	})
	return batch, err
}

// Finish marks some claimed messages as read, and gives others back.
func (r *Reader) Finish(read, unread []Message) error {
	if len(read)+len(unread) == 0 {
		return nil
	}
	return r.inbox.Update(func(tx *Tx) error {
		const among = " WHERE id IN (SELECT value FROM json_each(?))"
		const markRead = "UPDATE messages SET read = 1, reader = NULL, state = iif(? AND state = ?, ?, state)"
		if err := tx.run(markRead+among, r.trusts, Vouched, Trusted, idList(read)); err != nil {
			return err
		}
		if err := tx.run("UPDATE messages SET reader = NULL"+among, idList(unread)); err != nil {
			return err
		}
		return tx.run("DELETE FROM messages WHERE state = ? AND read = 1", Repeat)
	})
}

// idList writes the ids of messages as a JSON array.
func idList(messages []Message) string {
	list := []byte("[0") // no message has that id
	for _, m := range messages {
		list = fmt.Append(append(list, ','), m.ID)
	}
	return string(list) + "]"
}
