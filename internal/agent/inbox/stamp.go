package inbox

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"time"
)

// A copy of an inbox has sending keys that the original may have used since. So each use of one replaces
// the stamp, a small file beside the database, and records it in the same transaction. An older database
// has not recorded the file's content, and a copy of the file has another inode or change time.

// stampSchema is part of the second migration. No file matches its record: an inbox of version 1 may be a copy too.
const stampSchema = `
	ALTER TABLE sessions ADD COLUMN receive_only INTEGER NOT NULL DEFAULT 0;
	CREATE TABLE stamp (file TEXT NOT NULL, restored INTEGER NOT NULL);
	INSERT INTO stamp VALUES ('', 0);
`

func (t *Tx) stampPath() string { return filepath.Join(t.folder, "stamp") }

// CheckStamp makes every session receive-only, for good, if the inbox has been copied or restored.
// It returns when that was last noticed.
func (t *Tx) CheckStamp() (restored time.Time, err error) {
	var recorded string
	var noticed int64
	if err := t.tx.QueryRow("SELECT file, restored FROM stamp").Scan(&recorded, &noticed); err != nil {
		return restored, err
	}
	if found, err := readStamp(t.stampPath()); err == nil && found == recorded {
		return time.UnixMilli(noticed), nil
	}
	restored = time.Now()
	return restored, errors.Join(t.run("UPDATE sessions SET receive_only = 1"),
		t.run("UPDATE stamp SET restored = ?", restored.UnixMilli()), t.RenewStamp())
}

// RenewStamp outdates every earlier copy of the inbox. The file is not synced: if either it or the
// transaction is lost, the two disagree, which costs only new sessions.
func (t *Tx) RenewStamp() error {
	path := t.stampPath()
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := os.WriteFile(path, []byte(rand.Text()), 0o600); err != nil {
		return err
	}
	stamp, err := readStamp(path)
	if err != nil {
		return err
	}
	return t.run("UPDATE stamp SET file = ?", stamp)
}

func readStamp(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	id, err := fileID(path)
	return id + " " + string(content), err
}
