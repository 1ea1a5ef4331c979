// Package inbox keeps what an identity has received and sent, in SQLite. Any number of processes
// may use one inbox at once.
//
// A frame is stored as it came ([Inbox.Add]), then judged ([Tx.Judge]), and then claimed by one
// [Reader], which marks it as read. Each step is on disk before the next begins, so a crash repeats
// at most a step, and loses nothing.
package inbox

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // the driver
)

// migrations take the file from the version of their index to the next. Never change a released one.
var migrations = []string{`
	CREATE TABLE messages (
		id         INTEGER PRIMARY KEY AUTOINCREMENT, -- never reused: another process may be judging a deleted one
		stored     INTEGER NOT NULL,                  -- Unix milliseconds
		state      INTEGER NOT NULL,
		read       INTEGER NOT NULL DEFAULT 0,
		local      INTEGER NOT NULL DEFAULT 0,        -- it came from a mailbox of the local endpoint
		from_server INTEGER NOT NULL DEFAULT 0,       -- it came from the server that the identity is registered with
		reader     INTEGER,                           -- who has claimed it
		peer       TEXT,
		message_id TEXT,
		reason     TEXT,
		gap        TEXT,                              -- what is missing before it in its group's order
		signer     TEXT,                              -- whose DID document could change the verdict
		document   TEXT,                              -- a hash of that document, as it was judged
		awaits     TEXT                               -- the encrypted session in which it may open later
	);
	CREATE INDEX by_state ON messages (state, read);
	CREATE INDEX by_reader ON messages (reader) WHERE reader IS NOT NULL;
	CREATE INDEX by_peer ON messages (peer) WHERE peer IS NOT NULL;
	CREATE INDEX by_message_id ON messages (message_id) WHERE message_id IS NOT NULL;
	CREATE INDEX by_signer ON messages (signer, document) WHERE signer IS NOT NULL;
	CREATE INDEX by_awaited ON messages (awaits) WHERE awaits IS NOT NULL;
	CREATE INDEX by_age ON messages (stored, signer) WHERE signer IS NOT NULL;

	-- Apart from messages, so that a change of state does not write the frame again.
	CREATE TABLE frames (id INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE, frame BLOB NOT NULL);
	CREATE TABLE plaintexts (id INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE, plaintext BLOB NOT NULL);

	-- For each group, the last verified number, and the later ones that are known not to be missing.
	CREATE TABLE group_order (peer TEXT, seq INTEGER, is_last INTEGER NOT NULL, PRIMARY KEY (peer, seq)) WITHOUT ROWID;
	CREATE INDEX by_last ON group_order (peer) WHERE is_last;

	-- Outlives pruning, so that a message which a server delivers again is still a repeat.
	CREATE TABLE seen (key BLOB PRIMARY KEY, id INTEGER NOT NULL) WITHOUT ROWID;
` + encryptionSchema + serverSchema, stampSchema + orderSchema}

// ErrWrite is wrapped by the error of a transaction, as on a full disk.
var ErrWrite = errors.New("could not write to the inbox")

// Inbox is safe for concurrent use.
type Inbox struct {
	db     *sql.DB
	folder string
}

// Open opens the inbox in a folder, and makes it if there is none.
func Open(folder string) (*Inbox, error) {
	b := &Inbox{folder: folder}
	if err := b.open(); err != nil {
		if b.db != nil {
			b.db.Close()
		}
		return nil, fmt.Errorf("could not open the inbox %s: %w", b.path(), err)
	}
	return b, nil
}

func (b *Inbox) path() string { return filepath.Join(b.folder, "inbox.db") }

func (b *Inbox) open() error {
	if err := os.MkdirAll(b.folder, 0o700); err != nil {
		return err
	}
	// SQLite would make the file readable by all. Its journal files take their mode from this one.
	// An existing file is not opened here: closing it would release this process's locks on it.
	if file, err := os.OpenFile(b.path(), os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	} else if !errors.Is(err, os.ErrExist) {
		return err
	}
	path, err := filepath.Abs(b.path())
	if err != nil {
		return err
	}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: url.Values{
		"_txlock": {"immediate"},
		"_pragma": {
			"busy_timeout(60000)", "synchronous(FULL)", "foreign_keys(ON)", "journal_size_limit(67108864)",
			"secure_delete(ON)", // what is deleted or replaced is overwritten with zeros
		},
	}.Encode()}
	if b.db, err = sql.Open("sqlite", address.String()); err != nil {
		return err
	}
	b.db.SetMaxOpenConns(1) // goroutines then queue, where SQLite would have them sleep and try again
	return b.migrate()
}

func (b *Inbox) version() (version int, err error) {
	err = b.db.QueryRow("PRAGMA user_version").Scan(&version)
	if version > len(migrations) {
		err = fmt.Errorf("it has format version %d, and this anpctl reads up to %d; upgrade anpctl", version, len(migrations))
	}
	return version, err
}

func (b *Inbox) migrate() error {
	if version, err := b.version(); err != nil || version == len(migrations) {
		return err
	}
	// Of two processes that change the journal mode at once, SQLite fails one without waiting.
	lock := b.lock("migration")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	version, err := b.version()
	if err != nil {
		return err
	}
	if _, err := b.db.Exec("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	return b.Update(func(tx *Tx) error {
		_, err := tx.tx.Exec(fmt.Sprintf("%s PRAGMA user_version = %d", strings.Join(migrations[version:], ""), len(migrations)))
		if err != nil || version > 0 {
			return err
		}
		return tx.RenewStamp()
	})
}

func (b *Inbox) lock(name string) *flock.Flock {
	return flock.New(filepath.Join(b.folder, name+".lock"), flock.SetPermissions(0o600))
}

// Close closes the file.
func (b *Inbox) Close() error { return b.db.Close() }

// Tx is a transaction that has the inbox to itself.
type Tx struct {
	tx       *sql.Tx
	folder   string
	prepared map[string]*sql.Stmt
	erased   bool // it has deleted or replaced a secret
}

// Update runs change in one transaction, and returns when that is on disk.
func (b *Inbox) Update(change func(*Tx) error) error {
	tx, err := b.db.Begin()
	own := &Tx{tx: tx, folder: b.folder, prepared: map[string]*sql.Stmt{}}
	if err == nil {
		defer tx.Rollback() //nolint:errcheck // it fails only after a commit
		err = change(own)
	}
	if err == nil {
		err = tx.Commit()
	}
	if err != nil {
		return fmt.Errorf("%w %s: %w", ErrWrite, b.path(), err)
	}
	if own.erased {
		// Until the journal is emptied, the old pages are in it or in the file. If another process is in the
		// way, the next such transaction does it, or the last process to close the inbox.
		_, _ = b.db.Exec("PRAGMA busy_timeout = 200; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 60000")
	}
	return nil
}

// exec prepares each statement once in a transaction, and returns how many rows it changed and the
// id of the last that was inserted.
func (t *Tx) exec(statement string, args ...any) (changed, id int64, err error) {
	if t.prepared[statement] == nil {
		if t.prepared[statement], err = t.tx.Prepare(statement); err != nil {
			return 0, 0, err
		}
	}
	result, err := t.prepared[statement].Exec(args...)
	if err != nil {
		return 0, 0, err
	}
	changed, _ = result.RowsAffected() // SQLite always knows both
	id, _ = result.LastInsertId()
	return changed, id, nil
}

func (t *Tx) run(statement string, args ...any) error {
	_, _, err := t.exec(statement, args...)
	return err
}
