package inbox

import (
	"database/sql"
	"fmt"
	"iter"
	"strings"

	"time"

	"github.com/go-json-experiment/json"
)

// Query chooses messages. The zero value chooses all verified and [Trusted] ones.
type Query struct {
	// Peer and MessageID also choose among what was sent.
	Peer, MessageID string
	EarlierPeers    string // the DIDs that Peer had before, with spaces between them
	Unread          bool
	Unverified      bool // also what is held back or not judged yet
	Vouched         bool // also what only the server vouches for, and no listener has trusted
	Events          bool // also the changes in groups
	Last            int  // if not 0, only that many of the newest
}

// ids selects the ids after the parameter $after, in no order.
func (q Query) ids() string {
	states := []State{Verified, Trusted}
	if q.Vouched || q.Unverified {
		states = append(states, Vouched)
	}
	if q.Events {
		states = append(states, Event)
	}
	if q.Unverified {
		states = append(states, New, Waiting, Held)
	}
	if q.Peer == "" && q.MessageID == "" {
		return inStates(states, q.Unread, "id > $after")
	}
	index, conditions := "by_peer", []string{"id > $after"}
	if q.EarlierPeers != "" {
		conditions = append(conditions, "peer IN (SELECT $peer UNION ALL SELECT value FROM json_each($earlier))")
	} else if q.Peer != "" {
		conditions = append(conditions, "peer = $peer")
	}
	if q.MessageID != "" {
		index, conditions = "by_message_id", append(conditions, "message_id = $message_id")
	}
	if q.Unread {
		conditions = append(conditions, "read = 0")
	} else {
		// An echo stands in for a message that was sent from another device.
		states = append(states, Sent, Echo)
		conditions = append(conditions, fmt.Sprintf(`(state <> %d OR NOT EXISTS (SELECT 1 FROM messages AS sent
			INDEXED BY by_message_id WHERE message_id = messages.message_id AND peer = messages.peer AND state = %d))`, Echo, Sent))
	}
	list := strings.ReplaceAll(strings.Trim(fmt.Sprint(states), "[]"), " ", ",")
	return fmt.Sprintf("SELECT id FROM messages INDEXED BY %s WHERE state IN (%s) AND %s", index, list, strings.Join(conditions, " AND "))
}

// List yields the chosen messages, oldest first. It holds no lock while the caller has one of them.
func (b *Inbox) List(q Query) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		var after int64
		earlier, _ := json.Marshal(strings.Fields(q.EarlierPeers)) // DIDs are ASCII
		args := func(limit int) []any {
			return []any{
				sql.Named("after", after), sql.Named("limit", limit), sql.Named("peer", q.Peer), sql.Named("message_id", q.MessageID),
				sql.Named("earlier", string(earlier)),
			}
		}
		if q.Last > 0 {
			start := "SELECT coalesce(min(id), 1) - 1 FROM (" + q.ids() + " ORDER BY id DESC LIMIT $limit)"
			if err := b.db.QueryRow(start, args(q.Last)...).Scan(&after); err != nil {
				yield(Message{}, err)
				return
			}
		}
		for count := 0; ; {
			batch, err := load(b.db, q.ids()+" ORDER BY id LIMIT $limit", args(MaxBatch)...)
			if err != nil {
				yield(Message{}, err)
			}
			if len(batch) == 0 {
				return
			}
			for _, m := range batch {
				if count, after = count+1, m.ID; !yield(m, nil) || count == q.Last {
					return
				}
			}
		}
	}
}

// CompleteID returns up to two of the message ids that begin with some text.
func (b *Inbox) CompleteID(start string) ([]string, error) {
	return b.texts("SELECT DISTINCT message_id FROM messages WHERE message_id >= ?1 AND message_id < ?1 || char(0x10ffff) LIMIT 2", start)
}

// Pruned counts what [Inbox.Prune] has deleted.
type Pruned struct {
	Messages int64 `json:"pruned"`
	// Unread are the verified ones among them that were never printed.
	Unread int64 `json:"unread"`
}

// Prune deletes the messages that were stored before some time, and gives their space back.
func (b *Inbox) Prune(before time.Time) (Pruned, error) {
	var pruned Pruned
	// In steps, so that a listener can go on storing, and a nearly full disk has room for the journal.
	for after, count := int64(0), int64(1); count > 0; {
		var unread int64
		err := b.Update(func(tx *Tx) error {
			const next = `SELECT count(*), coalesce(max(id), 0), count(*) FILTER (WHERE state = ?3 AND read = 0)
				FROM (SELECT id, state, read FROM messages WHERE id > ?1 AND +stored < ?2 ORDER BY id LIMIT 4096)`
			first := after
			if err := tx.tx.QueryRow(next, first, before.UnixMilli(), Verified).Scan(&count, &after, &unread); err != nil {
				return err
			}
			if err := tx.run("DELETE FROM messages WHERE id > ? AND id <= ? AND +stored < ?", first, after, before.UnixMilli()); err != nil {
				return err
			}
			return tx.run("PRAGMA incremental_vacuum")
		})
		if err != nil {
			return pruned, err
		}
		pruned.Messages, pruned.Unread = pruned.Messages+count, pruned.Unread+unread
	}
	return pruned, b.Update(func(tx *Tx) error { return tx.pruneSessions(before) })
}
