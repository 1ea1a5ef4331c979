package inbox

import (
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/anpctl/anpctl/internal/text/safetext"
)

// Key is the same for all copies of one message.
type Key [16]byte

// KeyOf makes a key from the parts that identify a message.
func KeyOf(parts ...string) Key {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return Key(sum[:])
}

// Oldest returns the oldest messages that are [New], or those that are [Waiting].
func (b *Inbox) Oldest(state State) ([]Message, error) {
	return load(b.db, inStates([]State{state}, false, "true")+" ORDER BY id LIMIT ?", MaxBatch)
}

// JudgedWithout returns the next messages after an id whose verdict could change now that a signer has this document.
func (b *Inbox) JudgedWithout(signer, document string, after int64) ([]Message, error) {
	const ids = `SELECT id FROM messages INDEXED BY by_signer WHERE signer = ?1 AND document < ?2 AND id > ?3
		UNION ALL SELECT id FROM messages INDEXED BY by_signer WHERE signer = ?1 AND document > ?2 AND id > ?3
		ORDER BY id LIMIT ?4`
	return load(b.db, ids, signer, document, after, MaxBatch)
}

// Signers returns those whose documents could change the verdict on a message stored since some time.
func (b *Inbox) Signers(since time.Time) ([]string, error) {
	const query = "SELECT DISTINCT signer FROM messages INDEXED BY by_age WHERE signer IS NOT NULL AND stored >= ?"
	return b.texts(query, since.UnixMilli())
}

// Judge records a verdict on m, and sets m's to what was recorded: a copy of an earlier message is
// never genuine. Only a genuine message has a key, so a forgery cannot shut out the real one.
// Judge returns false if another process has judged m since it was read.
func (t *Tx) Judge(m *Message, v Verdict, key Key) (bool, error) {
	if changed, err := t.setVerdict(m, v); err != nil || !changed || v.State == Waiting {
		return changed, err
	}
	if v.State.Genuine() {
		first, _, err := t.exec("INSERT INTO seen VALUES (?, ?) ON CONFLICT DO NOTHING", key[:], m.ID)
		if err != nil || first == 1 {
			return true, err
		}
		v.State, v.Reason = Held, "it repeats the message "+safetext.Quote(v.MessageID)
		if isCopy, err := t.isCopy(m, key); err != nil {
			return false, err
		} else if isCopy {
			v.State = Repeat
			return t.setVerdict(m, v)
		}
	}
	// A server that delivers everything again on each connection must not fill the disk.
	sum := sha256.Sum256(m.Frame)
	isCopy, err := t.isCopy(m, Key(sum[:]))
	if err == nil && isCopy {
		v.State, v.Signer, v.Awaits = Repeat, "", ""
	} else if err == nil {
		err = t.run("INSERT OR REPLACE INTO seen VALUES (?, ?)", sum[:len(Key{})], m.ID)
	}
	if err != nil {
		return false, err
	}
	return t.setVerdict(m, v)
}

func (t *Tx) setVerdict(m *Message, v Verdict) (bool, error) {
	changed, _, err := t.exec(`UPDATE messages SET state = ?, peer = ?, message_id = ?, reason = ?, signer = ?, document = ?, awaits = ?
		WHERE id = ? AND state = ? AND coalesce(document, '') = ?`,
		v.State, orNull(v.Peer), orNull(v.MessageID), orNull(v.Reason), orNull(v.Signer), v.Document, orNull(v.Awaits),
		m.ID, m.State, m.Document)
	if changed == 1 {
		m.Verdict = v
	}
	return changed == 1, err
}

// isCopy reports whether the message that was first seen under a key is still here, with m's bytes.
func (t *Tx) isCopy(m *Message, key Key) (same bool, err error) {
	const query = "SELECT frame = coalesce(?, x'') FROM seen JOIN frames USING (id) WHERE key = ? AND id <> ?"
	if err = t.tx.QueryRow(query, m.Frame, key[:], m.ID).Scan(&same); errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return same, err
}

// AddSent records a message that the identity has sent, with its plaintext if it was encrypted. For one
// that it has already, only the reason changes.
func (b *Inbox) AddSent(envelope, plaintext []byte, v Verdict, key Key) error {
	v.State = Sent
	return b.Update(func(tx *Tx) error {
		const known = "UPDATE messages SET reason = iif(reason IS NULL, NULL, ?) WHERE id = (SELECT id FROM seen WHERE key = ?)"
		if changed, _, err := tx.exec(known, orNull(v.Reason), key[:]); err != nil || changed == 1 {
			return err
		}
		id, err := tx.add(envelope, time.Now())
		if err != nil {
			return err
		}
		if _, err := tx.setVerdict(&Message{ID: id}, v); err != nil {
			return err
		}
		if plaintext != nil {
			if err := tx.SetPlaintext(&Message{ID: id}, plaintext, false); err != nil {
				return err
			}
		}
		return tx.run("INSERT OR REPLACE INTO seen VALUES (?, ?)", key[:], id)
	})
}
