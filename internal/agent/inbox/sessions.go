package inbox

import (
	"database/sql"
	"errors"
	"time"
)

// encryptionSchema is the part of the first migration that holds the state of package e2ee.
const encryptionSchema = `
	CREATE TABLE sessions (
		number     INTEGER PRIMARY KEY AUTOINCREMENT,
		session_id TEXT NOT NULL,    -- not unique: one who writes to themselves has both ends
		peer       TEXT NOT NULL,
		pending    INTEGER NOT NULL,
		started    INTEGER NOT NULL,
		used       INTEGER NOT NULL,
		state      BLOB NOT NULL
	);
	CREATE INDEX sessions_by_id ON sessions (session_id);
	CREATE INDEX sessions_by_peer ON sessions (peer, pending);

	-- Outlives sessions, so that no reset leads back to plaintext.
	CREATE TABLE encrypted_conversations (name TEXT PRIMARY KEY) WITHOUT ROWID;

	-- Ciphertexts whose message id the user chose, and may therefore use again.
	CREATE TABLE sealed (key BLOB PRIMARY KEY, peer TEXT NOT NULL, stored INTEGER NOT NULL, body BLOB NOT NULL);

	CREATE TABLE bundles (
		id           TEXT PRIMARY KEY,
		bundle       BLOB NOT NULL,
		secret       BLOB,             -- NULL once it has expired
		expires      INTEGER NOT NULL,
		published_to TEXT NOT NULL DEFAULT '',
		published    INTEGER NOT NULL DEFAULT 0
	);
	CREATE TABLE one_time_prekeys (
		id      TEXT PRIMARY KEY,
		secret  BLOB,                  -- NULL once it is spent
		service TEXT NOT NULL,
		status  INTEGER NOT NULL
	);
	CREATE INDEX prekeys_by_status ON one_time_prekeys (status, service);
`

// Session is an encrypted session as it is stored.
type Session struct {
	Number        int64 // 0 until it is saved
	ID, Peer      string
	Pending       bool
	ReceiveOnly   bool // set only by [Tx.CheckStamp]
	Started, Used time.Time
	State         []byte
}

// SessionsWithID returns the sessions that have an id, oldest first.
func (t *Tx) SessionsWithID(id string) ([]Session, error) {
	return sessions(t.tx, "session_id = ? ORDER BY number", id)
}

// SendingSessions returns the last few sessions with a peer that are neither pending nor receive-only, newest first.
func (t *Tx) SendingSessions(peer string) ([]Session, error) {
	return sessions(t.tx, "peer = ? AND pending = 0 AND NOT receive_only ORDER BY number DESC LIMIT 8", peer)
}

// OnlyReceives reports whether there are sessions with a peer, and all are receive-only.
func (t *Tx) OnlyReceives(peer string) (yes bool, err error) {
	err = t.tx.QueryRow("SELECT coalesce(min(receive_only), 0) FROM sessions WHERE peer = ?", peer).Scan(&yes)
	return yes, err
}

// Sessions returns the sessions with a peer, or with anybody if that is "", oldest first.
func (b *Inbox) Sessions(peer string) (found []Session, err error) {
	err = b.Update(func(tx *Tx) error {
		if _, err = tx.CheckStamp(); err == nil {
			found, err = sessions(tx.tx, "?1 IN ('', peer) ORDER BY number", peer)
		}
		return err
	})
	return found, err
}

func sessions(db querier, condition string, args ...any) (found []Session, err error) {
	rows, err := db.Query("SELECT number, session_id, peer, pending, receive_only, started, used, state FROM sessions WHERE "+condition, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var s Session
		var started, used int64
		if err := rows.Scan(&s.Number, &s.ID, &s.Peer, &s.Pending, &s.ReceiveOnly, &started, &used, &s.State); err != nil {
			return nil, err
		}
		s.Started, s.Used = time.UnixMilli(started), time.UnixMilli(used)
		found = append(found, s)
	}
	return found, rows.Err()
}

// SaveSession stores a new session, or the new state of one that was read in this transaction.
func (t *Tx) SaveSession(s Session) error {
	t.erased = t.erased || s.Number != 0
	return t.run(`INSERT INTO sessions VALUES (nullif(?1, 0), ?2, ?3, ?4, ?5, ?5, ?6, 0)
		ON CONFLICT DO UPDATE SET pending = ?4, used = ?5, state = ?6`,
		s.Number, s.ID, s.Peer, s.Pending, time.Now().UnixMilli(), s.State)
}

// DeleteSessions erases the sessions with a peer, and returns how many there were.
func (b *Inbox) DeleteSessions(peer string) (count int64, err error) {
	err = b.Update(func(tx *Tx) error {
		if count, _, err = tx.exec("DELETE FROM sessions WHERE peer = ?", peer); err != nil {
			return err
		}
		tx.erased = true
		return tx.run("DELETE FROM sealed WHERE peer = ?", peer)
	})
	return count, err
}

// EraseKeys erases every session and prekey, and with those the copies of the static key. The messages stay,
// and so does the record of which conversations are encrypted.
func (b *Inbox) EraseKeys() error {
	return b.Update(func(tx *Tx) error {
		tx.erased = true
		_, err := tx.tx.Exec("DELETE FROM sessions; DELETE FROM sealed; DELETE FROM bundles; DELETE FROM one_time_prekeys")
		return err
	})
}

// pruneSessions deletes the kept ciphertexts before some time, and the sessions that a newer one had
// replaced by then.
func (t *Tx) pruneSessions(before time.Time) error {
	t.erased = true
	// A reply may still be on its way in a session that was used lately, whatever the user prunes.
	idle := min(before.UnixMilli(), time.Now().AddDate(0, 0, -30).UnixMilli())
	return errors.Join(t.run("DELETE FROM sealed WHERE stored < ?", before.UnixMilli()),
		t.run(`DELETE FROM sessions AS old WHERE used < ?
			AND EXISTS (SELECT 1 FROM sessions WHERE peer = old.peer AND pending = 0 AND number > old.number)`, idle))
}

// MarkEncrypted records that a conversation is encrypted.
func (t *Tx) MarkEncrypted(conversation string) error {
	return t.run("INSERT OR IGNORE INTO encrypted_conversations VALUES (?)", conversation)
}

// IsEncrypted reports whether a conversation has ever been encrypted.
func (b *Inbox) IsEncrypted(conversation string) (yes bool, err error) {
	err = b.db.QueryRow("SELECT EXISTS (SELECT 1 FROM encrypted_conversations WHERE name = ?)", conversation).Scan(&yes)
	return yes, err
}

// Sealed returns the encrypted body that was kept under a key, or nil.
func (t *Tx) Sealed(key Key) (body []byte, err error) {
	err = t.tx.QueryRow("SELECT body FROM sealed WHERE key = ?", key[:]).Scan(&body)
	return body, ignoreNoRows(err)
}

// KeepSealed stores an encrypted body for [Tx.Sealed].
func (t *Tx) KeepSealed(key Key, peer string, body []byte) error {
	return t.run("INSERT INTO sealed VALUES (?, ?, ?, ?)", key[:], peer, time.Now().UnixMilli(), body)
}

// Seen reports whether a message was verified under a key, or [Tx.Remember] was given that key.
func (t *Tx) Seen(key Key) (yes bool, err error) {
	err = t.tx.QueryRow("SELECT EXISTS (SELECT 1 FROM seen WHERE key = ?)", key[:]).Scan(&yes)
	return yes, err
}

// Remember records a key for good.
func (t *Tx) Remember(key Key) error {
	return t.run("INSERT OR IGNORE INTO seen VALUES (?, 0)", key[:])
}

// SetPlaintext stores what an encrypted message says, and whether that counts as read.
func (t *Tx) SetPlaintext(m *Message, plaintext []byte, read bool) error {
	m.Plaintext, m.Read = plaintext, read
	return errors.Join(t.run("INSERT OR REPLACE INTO plaintexts VALUES (?, ?)", m.ID, plaintext),
		t.run("UPDATE messages SET read = ? WHERE id = ?", read, m.ID))
}

const judgeAgain = "UPDATE messages SET state = 0, awaits = NULL WHERE "

// Retry makes the messages that await a session [New] again.
func (t *Tx) Retry(sessionID string) error { return t.run(judgeAgain+"awaits = ?", sessionID) }

// RetryPending is [Tx.Retry] for the messages stored before some time whose session is still pending.
func (b *Inbox) RetryPending(before time.Time) error {
	const overdue = "awaits IS NOT NULL AND +stored < ? AND awaits IN (SELECT session_id FROM sessions WHERE pending)"
	if ids, err := b.texts("SELECT id FROM messages WHERE "+overdue+" LIMIT 1", before.UnixMilli()); len(ids) == 0 {
		return err // an idle listener takes no write lock
	}
	return b.Update(func(tx *Tx) error { return tx.run(judgeAgain+overdue, before.UnixMilli()) })
}

func ignoreNoRows(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}
