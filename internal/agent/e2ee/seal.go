package e2ee

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// Outgoing is a message to be encrypted.
type Outgoing struct {
	Meta
	Own       StaticKey
	Recipient *keys.Document
	Plaintext []byte
	// Repeatable keeps the ciphertext, so that the same message under the same id gets it again.
	Repeatable bool
	// OnRestored, if set, is called when a new session is needed because the others are receive-only.
	OnRestored func()
}

// Seal encrypts a message in the newest session with its recipient that can send, or else in a new one,
// for which it calls fetch. It returns the params.body once the session's new state is on disk, so
// whatever becomes of that body, its key is never used again.
func Seal(box *inbox.Inbox, o Outgoing, fetch func() (*Bundle, error)) ([]byte, error) {
	var restored bool
	body, err := o.once(box, func(tx *inbox.Tx) (m *Message, err error) {
		if m, err = o.inSession(tx, false); m == nil && err == nil {
			restored, err = tx.OnlyReceives(o.Meta.Recipient)
		}
		return m, err
	})
	if body != nil || err != nil {
		return body, err
	} else if restored && o.OnRestored != nil {
		o.OnRestored()
	}
	bundle, fetchErr := fetch()
	if fetchErr != nil {
		// A session that the peer may not be able to read yet is better than none.
		body, err = o.once(box, func(tx *inbox.Tx) (*Message, error) { return o.inSession(tx, true) })
		if body == nil && err == nil {
			err = fetchErr
		}
		return body, err
	}
	s, m, err := Initiate(o.Meta, o.Own, bundle, o.Plaintext, NewKey)
	if err != nil {
		return nil, err
	}
	return o.once(box, func(tx *inbox.Tx) (*Message, error) { return m, (&Stored{Session: *s}).save(tx) })
}

// once runs seal in a transaction, unless the message has been sealed before. seal may return no message.
func (o *Outgoing) once(box *inbox.Inbox, seal func(*inbox.Tx) (*Message, error)) (body []byte, err error) {
	digest := sha256.Sum256(o.Plaintext)
	key := inbox.KeyOf(o.Profile, o.Sender, o.Meta.Recipient, o.MessageID, string(digest[:]))
	err = box.Update(func(tx *inbox.Tx) error {
		if body, err = tx.Sealed(key); body != nil || err != nil {
			return err
		}
		if _, err := tx.CheckStamp(); err != nil {
			return err
		}
		m, err := seal(tx)
		if m == nil || err != nil {
			return err
		}
		if err := tx.RenewStamp(); err != nil {
			return err
		}
		if body = m.Body(); o.Repeatable {
			return tx.KeepSealed(key, o.Meta.Recipient, body)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return body, nil
}

// inSession seals in the newest session whose parties still have its keys. If that session's first reply
// may never have arrived, as after a dry run, it is used only as a last resort. If a reply may not be the
// first, it is not used at all, since the peer could never open that.
func (o *Outgoing) inSession(tx *inbox.Tx, lastResort bool) (*Message, error) {
	sessions, err := decodeSessions(tx.SendingSessions(o.Meta.Recipient))
	if err != nil {
		return nil, err
	}
	for _, s := range sessions {
		current := s.Self == o.Sender && s.Profile == o.Profile &&
			bytes.Equal(s.SelfKey, o.Own.Key.PublicKey().Bytes()) && listsKey(o.Recipient, s.PeerKey, time.Now())
		if !current {
			continue
		} else if !s.Confirmed && (s.MaybeAnswered || !lastResort && !s.Replied && s.Sent > 0) {
			break // an older one is no better: the peer may have started this one because it lost those
		}
		m, err := s.Seal(o.MessageID, o.Plaintext)
		return m, errors.Join(err, s.save(tx))
	}
	return nil, nil
}

// Accepted records that the recipient's endpoint has taken an encrypted request.
func Accepted(box *inbox.Inbox, request *wire.Envelope) error {
	header := request.Body.Get("ratchet_header")
	if !header.Get("pn").Is("0") || !header.Get("n").Is("0") {
		return nil
	}
	return box.Update(func(tx *inbox.Tx) error {
		sessions, err := decodeSessions(tx.SessionsWithID(request.Body.Get("session_id").Text()))
		for _, s := range sessions {
			if !s.Initiator && !s.Replied {
				s.Replied = true
				return s.save(tx)
			}
		}
		return err
	})
}
