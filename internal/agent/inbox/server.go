package inbox

import "time"

// VouchedBy is the member of meta that names the server on whose word a push without a proof rests.
const VouchedBy = "x_vouched_by"

// serverSchema is part of the first migration.
const serverSchema = `
	-- How far the identity's own server's events have been fetched.
	CREATE TABLE server_cursor (position INTEGER NOT NULL);
	INSERT INTO server_cursor VALUES (0);
`

// Arrival is a frame from the identity's own server. Unless Key is zero, only the first with that key is stored.
type Arrival struct {
	Frame []byte
	Key   Key
}

// AddFromServer is [Inbox.Add] for what the identity's own server has pushed or listed. In the same
// transaction it moves the cursor forward.
func (b *Inbox) AddFromServer(arrivals []Arrival, cursor int64) error {
	now := time.Now()
	return b.Update(func(tx *Tx) error {
		for _, arrival := range arrivals {
			if arrival.Key != (Key{}) {
				if first, _, err := tx.exec("INSERT INTO seen VALUES (?, 0) ON CONFLICT DO NOTHING", arrival.Key[:]); err != nil {
					return err
				} else if first == 0 {
					continue
				}
			}
			id, err := tx.add(arrival.Frame, now)
			if err == nil {
				err = tx.run("UPDATE messages SET from_server = 1 WHERE id = ?", id)
			}
			if err != nil {
				return err
			}
		}
		return tx.run("UPDATE server_cursor SET position = ?1 WHERE position < ?1", cursor)
	})
}

// Cursor returns the largest cursor that [Inbox.AddFromServer] has been given.
func (b *Inbox) Cursor() (cursor int64, err error) {
	err = b.db.QueryRow("SELECT position FROM server_cursor").Scan(&cursor)
	return cursor, err
}

// HasVouched reports whether any message is [Vouched].
func (b *Inbox) HasVouched() (has bool, err error) {
	err = b.db.QueryRow("SELECT EXISTS (SELECT 1 FROM messages INDEXED BY by_state WHERE state = ?)", Vouched).Scan(&has)
	return has, err
}
