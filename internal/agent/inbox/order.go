package inbox

import (
	"database/sql"
	"fmt"
	"strings"
)

// orderSchema is part of the second migration. Nothing shows which of the earlier numbers were signed.
const orderSchema = `
	ALTER TABLE group_order ADD COLUMN signed INTEGER NOT NULL DEFAULT 0;
`

// Position is a place in a group's order.
type Position struct {
	Group string
	Seq   int64
	// Signed means that the group has signed the number in a receipt. Otherwise it is the host's word.
	Signed bool
	// First means that the identity's membership begins here, so nothing before it is missing.
	First bool
}

// Place records the position of a judged push, and sets its Gap. One that is not verified, or not yet,
// only accounts for its own number: it has arrived, and it cannot be trusted to say what else is due.
func (t *Tx) Place(m *Message, at Position) (err error) {
	if at.Seq == 0 {
		return nil
	} else if !m.State.Genuine() {
		return t.account(at, false)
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
		return tx.account(at, false)
	})
}

// account records a number. One that is signed takes the place of one that is not.
func (t *Tx) account(at Position, last bool) error {
	return t.run(`INSERT INTO group_order VALUES (?1, ?2, ?3, ?4)
		ON CONFLICT DO UPDATE SET is_last = ?3, signed = ?4 WHERE ?4 > signed OR ?4 = signed AND ?3`, at.Group, at.Seq, last, at.Signed)
}

// advance makes a position the group's last, and describes what it skips. A signed number is compared with
// the last signed one, so that no unsigned number in between can cause a gap there, or hide one.
func (t *Tx) advance(at Position) (gap string, err error) {
	var last, lastSigned sql.NullInt64
	const lasts = `SELECT (SELECT max(seq) FROM group_order INDEXED BY by_last WHERE peer = ?1 AND is_last),
		(SELECT min(seq) FROM group_order INDEXED BY by_last WHERE peer = ?1 AND is_last AND signed)`
	if err := t.tx.QueryRow(lasts, at.Group).Scan(&last, &lastSigned); err != nil {
		return "", err
	}
	proven := at.Signed && lastSigned.Valid
	if proven {
		last = lastSigned
	}
	if last.Int64 >= at.Seq && (proven || !at.Signed) {
		return "", t.account(at, false)
	}
	if last.Valid && !at.First && at.Seq-last.Int64 > 1 {
		if gap, err = t.describeGap(at.Group, last.Int64+1, at.Seq-1, proven); err != nil {
			return "", err
		}
	}
	if at.Signed || !lastSigned.Valid { // otherwise the next signed number needs them
		if err := t.run("DELETE FROM group_order WHERE peer = ? AND seq <= ?", at.Group, at.Seq); err != nil {
			return "", err
		}
	}
	return gap, t.account(at, true)
}

// describeGap says what is missing in a range of numbers, whose neighbours on both sides are signed if proven.
func (t *Tx) describeGap(group string, from, to int64, proven bool) (string, error) {
	var accounted, unsigned int64
	const query = "SELECT count(*), count(*) FILTER (WHERE NOT signed) FROM group_order WHERE peer = ? AND seq BETWEEN ? AND ?"
	if err := t.tx.QueryRow(query, group, from, to).Scan(&accounted, &unsigned); err != nil {
		return "", err
	}
	some := func(count int64) string {
		switch {
		case from == to:
			return fmt.Sprintf("number %d has", from)
		case count == to-from+1:
			return fmt.Sprintf("numbers %d to %d have", from, to)
		case count == 1:
			return fmt.Sprintf("one of the numbers %d to %d has", from, to)
		}
		return fmt.Sprintf("%d of the numbers %d to %d have", count, from, to)
	}
	var parts []string
	if missing := to - from + 1 - accounted; missing > 0 && proven {
		parts = append(parts, some(missing)+" not arrived")
	} else if missing > 0 {
		parts = append(parts, some(missing)+" not arrived, by the host's unsigned numbering")
	}
	if unsigned > 0 && proven {
		parts = append(parts, some(unsigned)+" arrived only by the host's word, with no signed receipt")
	}
	return strings.Join(parts, ", and "), nil
}

// Groups returns the DIDs of the groups that the identity has created or heard from.
func (b *Inbox) Groups() ([]string, error) {
	return b.texts("SELECT DISTINCT peer FROM group_order WHERE is_last ORDER BY peer")
}
