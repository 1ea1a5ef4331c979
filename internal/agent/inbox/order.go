package inbox

import (
	"database/sql"
	"fmt"
)

// Position is a place in a group's order.
type Position struct {
	Group string
	Seq   int64
	// First means that the identity's membership begins here, so nothing before it is missing.
	First bool
}

// Place records the position of a judged push, and sets its Gap. One that is not verified, or not yet,
// only accounts for its own number: it has arrived, and it cannot be trusted to say what else is due.
func (t *Tx) Place(m *Message, at Position) (err error) {
	if at.Seq == 0 {
		return nil
	} else if !m.State.Genuine() {
		return t.account(at)
	}
	if m.Gap, err = t.advance(at); err != nil || m.Gap == "" {
		return err
	}
	return t.run("UPDATE messages SET gap = ? WHERE id = ?", m.Gap, m.ID)
}

// AddOwn records the position of something that the identity did. Earlier pushes may still be on their way.
func (b *Inbox) AddOwn(at Position) error {
	return b.Update(func(tx *Tx) error {
		if at.First {
			_, err := tx.advance(at)
			return err
		}
		return tx.account(at)
	})
}

func (t *Tx) account(at Position) error {
	return t.run("INSERT INTO group_order VALUES (?, ?, 0) ON CONFLICT DO NOTHING", at.Group, at.Seq)
}

// advance makes a position the group's last, unless that is beyond it, and describes what it skips.
func (t *Tx) advance(at Position) (gap string, err error) {
	var last sql.NullInt64
	var accounted int64
	const query = `SELECT last, (SELECT count(*) FROM group_order WHERE peer = ?1 AND seq > last AND seq < ?2)
		FROM (SELECT max(seq) AS last FROM group_order INDEXED BY by_last WHERE peer = ?1 AND is_last)`
	if err := t.tx.QueryRow(query, at.Group, at.Seq).Scan(&last, &accounted); err != nil || last.Int64 >= at.Seq {
		return "", err
	}
	switch between := at.Seq - last.Int64 - 1; {
	case !last.Valid || at.First || between == accounted:
	case between == 1:
		gap = fmt.Sprintf("number %d has not arrived", at.Seq-1)
	case accounted == 0:
		gap = fmt.Sprintf("numbers %d to %d have not arrived", last.Int64+1, at.Seq-1)
	default:
		gap = fmt.Sprintf("%d of the numbers %d to %d did not arrive", between-accounted, last.Int64+1, at.Seq-1)
	}
	if err := t.run("DELETE FROM group_order WHERE peer = ? AND seq <= ?", at.Group, at.Seq); err != nil {
		return "", err
	}
	return gap, t.run("INSERT INTO group_order VALUES (?, ?, 1)", at.Group, at.Seq)
}

// Groups returns the DIDs of the groups that the identity has created or heard from.
func (b *Inbox) Groups() ([]string, error) {
	return b.texts("SELECT peer FROM group_order WHERE is_last ORDER BY peer")
}
