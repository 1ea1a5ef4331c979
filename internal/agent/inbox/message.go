package inbox

import (
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
)

// State is what is known about a message. The numbers are stored.
type State int

// The states.
const (
	New      State = 0 // not judged yet
	Waiting  State = 1 // its signer's DID document is being fetched
	Verified State = 2
	Held     State = 3 // not verified, for its Reason
	Repeat   State = 4 // byte for byte an earlier frame, so it is kept only until it has been reported
	Sent     State = 5
	Event    State = 6 // a change in a group, with the group's own receipt
	Echo     State = 7 // the identity's own message, verified, as a group pushed it back
	Vouched  State = 8 // it has no proof, and came from the identity's own server
	Trusted  State = 9 // Vouched, and read by a listener that trusts the server
)

// Genuine reports whether a push in this state has been verified.
func (s State) Genuine() bool { return s == Verified || s == Event || s == Echo }

// OnServersWord reports whether only the identity's own server vouches for a push in this state.
func (s State) OnServersWord() bool { return s == Vouched || s == Trusted }

// Message is a stored frame with its verdict.
type Message struct {
	ID     int64
	Stored time.Time
	Read   bool
	Local  bool // it came from a mailbox of the local endpoint, which has authenticated its sender
	Frame  []byte
	// Plaintext is what an encrypted message says, once it has been opened.
	Plaintext []byte
	// Gap says what is missing before the message in its group's order, if anything is.
	Gap string
	// FromServer means that it was stored by [Inbox.AddFromServer].
	FromServer bool
	Verdict
}

// Readable returns the frame as it is printed. For an encrypted message, params then has only its meta,
// and the plaintext as its body.
func (m *Message) Readable() []byte {
	if m.Plaintext == nil {
		return m.Frame
	}
	e, _ := wire.ParseEnvelope(m.Frame) // it has been opened
	return wire.NewRequest(e.ID.Raw(), e.Method.Text(), wire.NewObject(wire.Set("meta", e.Meta.Raw()), wire.Set("body", m.Plaintext)))
}

// Verdict is the result of judging a frame.
type Verdict struct {
	State State
	// Peer is the other party or the group. Only the state says whether that has been verified.
	Peer, MessageID string
	Reason          string
	// Signer is set if another DID document for it could change the verdict. Document identifies
	// the one that was used.
	Signer, Document string
	// Awaits is the session in which a held message may open later. It is written, and not read back.
	Awaits string
}

// The most that is read into memory at once. A single frame may be larger.
const (
	MaxBatch      = 1024
	maxBatchBytes = 4 << 20
)

// Add stores frames for judging, and returns when they are on disk.
func (b *Inbox) Add(frames ...[]byte) error { return b.AddFrom(false, frames...) }

// AddFrom is Add for frames that may be [Message.Local].
func (b *Inbox) AddFrom(local bool, frames ...[]byte) error {
	now := time.Now()
	return b.Update(func(tx *Tx) error {
		for _, frame := range frames {
			if _, err := tx.addFrom(local, frame, now); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *Tx) add(frame []byte, stored time.Time) (int64, error) {
	return t.addFrom(false, frame, stored)
}

func (t *Tx) addFrom(local bool, frame []byte, stored time.Time) (int64, error) {
	_, id, err := t.exec("INSERT INTO messages (stored, state, local) VALUES (?, ?, ?)", stored.UnixMilli(), New, local)
	if err != nil {
		return 0, err
	}
	return id, t.run("INSERT INTO frames VALUES (?, coalesce(?, x''))", id, frame)
}

// querier is the database or a transaction.
type querier interface {
	Query(query string, args ...any) (*sql.Rows, error)
}

// load returns the messages whose ids a query selects, oldest first, as far as they fit in a batch.
func load(db querier, ids string, args ...any) (batch []Message, err error) {
	rows, err := db.Query(`SELECT id, stored, read, local, state, peer, message_id, reason, signer, document, frame,
		plaintext, coalesce(gap, ''), from_server
		FROM messages JOIN frames USING (id) LEFT JOIN plaintexts USING (id) WHERE id IN (`+ids+`) ORDER BY id`, args...)
	if err != nil {
		return nil, fmt.Errorf("could not read the inbox: %w", err)
	}
	defer rows.Close()
	for size := 0; size < maxBatchBytes && rows.Next(); {
		var (
			m                                         Message
			stored                                    int64
			peer, messageID, reason, signer, document sql.NullString
		)
		err := rows.Scan(&m.ID, &stored, &m.Read, &m.Local, &m.State, &peer, &messageID, &reason, &signer, &document,
			&m.Frame, &m.Plaintext, &m.Gap, &m.FromServer)
		if err != nil {
			return nil, err
		}
		m.Stored, m.Peer, m.MessageID = time.UnixMilli(stored), peer.String, messageID.String
		m.Reason, m.Signer, m.Document = reason.String, signer.String, document.String
		batch, size = append(batch, m), size+len(m.Frame)
	}
	return batch, rows.Err()
}

func (b *Inbox) texts(query string, args ...any) (texts []string, err error) {
	rows, err := b.db.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var text string
		if err := rows.Scan(&text); err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, rows.Err()
}

// inStates selects the ids of the messages in some states that meet a condition. It is a union
// because SQLite merges that straight from the index, where for IN it would sort the whole inbox.
func inStates(states []State, unreadOnly bool, condition string) string {
	var selects []string
	for _, state := range states {
		for read := range 2 {
			if read == 0 || !unreadOnly {
				const one = "SELECT id FROM messages INDEXED BY by_state WHERE state = %d AND read = %d AND %s"
				selects = append(selects, fmt.Sprintf(one, state, read, condition))
			}
		}
	}
	return strings.Join(selects, " UNION ALL ")
}

func orNull(text string) sql.NullString { return sql.NullString{String: text, Valid: text != ""} }
