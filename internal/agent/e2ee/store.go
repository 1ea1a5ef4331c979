package e2ee

import (
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/internal/agent/inbox"
)

// Stored is a session in an inbox.
type Stored struct {
	Session
	// Replied means that the peer's endpoint has accepted the first reply of a session that the peer started.
	// Until it has that message, the peer refuses any other.
	Replied bool `json:"replied"`
	// MaybeAnswered means that the init is older than a restore of the inbox. If the state that was lost had
	// answered it, the peer cannot open another first reply.
	MaybeAnswered bool `json:"maybe_answered,omitzero"`

	// ReceiveOnly means that another copy of the inbox may have used the session's sending keys.
	ReceiveOnly   bool      `json:"-"`
	Started, Used time.Time `json:"-"`
	number        int64
}

func decodeSessions(rows []inbox.Session, err error) ([]*Stored, error) {
	sessions := make([]*Stored, len(rows))
	for i, row := range rows {
		sessions[i] = &Stored{ReceiveOnly: row.ReceiveOnly, Started: row.Started, Used: row.Used, number: row.Number}
		if json.Unmarshal(row.State, sessions[i]) != nil { // the error could quote a secret
			return nil, fmt.Errorf(`the stored session %s is damaged; "anpctl e2ee reset" deletes it`, row.ID)
		}
	}
	return sessions, err
}

func (s *Stored) save(tx *inbox.Tx) error {
	state, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if err := tx.MarkEncrypted(conversationWith(s.Peer)); err != nil {
		return err
	}
	return tx.SaveSession(inbox.Session{Number: s.number, ID: s.ID, Peer: s.Peer, Pending: s.Pending(), State: state})
}

// Sessions returns the sessions with a peer, or with anybody if that is "", oldest first.
func Sessions(box *inbox.Inbox, peer string) ([]*Stored, error) {
	return decodeSessions(box.Sessions(peer))
}

// IsConversationEncrypted reports whether a message to or from a peer has ever been encrypted.
func IsConversationEncrypted(box *inbox.Inbox, peer string) (bool, error) {
	return box.IsEncrypted(conversationWith(peer))
}

var fingerprint = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`:[ek]1_[\w-]{43}$`) })

// conversationWith leaves out a DID's fingerprint, so that a conversation stays encrypted when the peer
// rotates its key.
func conversationWith(did string) string { return fingerprint().ReplaceAllString(did, "") }
