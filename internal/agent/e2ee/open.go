package e2ee

import (
	"cmp"
	"crypto/ecdh"
	"errors"
	"time"

	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// FirstReplyTimeout is how long a message that has overtaken a session's first reply waits for it. P5 would
// have it wait for ever, and so lose the whole session with one message, although its key does not depend on that.
const FirstReplyTimeout = time.Minute

// Opened is a decrypted message whose session has not advanced yet.
type Opened struct {
	// Plaintext is a JSON object.
	Plaintext []byte

	message *Message
	session *Stored
}

// Open decrypts a message that arrived at some time, given its sender's checked document. It changes
// nothing, so a forgery harms no session, and does not even spend a skipped key. An [*Error] says why
// the message does not open; any other error is the inbox's.
func Open(tx *inbox.Tx, m *Message, sender *keys.Document, arrived time.Time) (*Opened, error) {
	open := openInSession
	if m.Init != nil {
		open = openInit
	}
	session, plaintext, err := open(tx, m, sender, arrived)
	if err != nil {
		return nil, err
	}
	object, err := wire.ParseObject(plaintext)
	if err != nil {
		return nil, fail(CodeDecrypt, "it decrypts, but not to a JSON object that can be read")
	}
	return &Opened{object.Raw(), m, session}, nil
}

// Commit advances the session, spends the one-time prekey, and has the session's early messages judged again.
// It is told when the message says that it was made.
func (o *Opened) Commit(tx *inbox.Tx, created time.Time) error {
	if o.message.Init != nil {
		if err := o.commitInit(tx, created); err != nil {
			return err
		}
	}
	return errors.Join(o.session.save(tx), tx.Retry(o.session.ID))
}

func (o *Opened) commitInit(tx *inbox.Tx, created time.Time) error {
	restored, err := tx.CheckStamp() // now, or the next send would take this session for a restored one
	if err != nil {
		return err
	}
	o.session.MaybeAnswered = created.Before(restored)
	if id := o.message.Init.OneTimePrekeyID; id != "" {
		return errors.Join(tx.Remember(initKey(o.message)), tx.SpendOneTimePrekey(id))
	}
	return errors.Join(tx.Remember(initKey(o.message)), tx.MarkPrekeysTaken())
}

// IsAcknowledgement reports whether the message is the text with which some clients confirm a session.
func (o *Opened) IsAcknowledgement() bool {
	h := o.message.Header
	if o.message.Init != nil || h.Previous != 0 || h.Number != 0 {
		return false
	}
	object, _ := wire.ParseObject(o.Plaintext) // Open has parsed it
	return object.Get("text").Is("__anp_e2ee_ack__")
}

// initKey is by the session alone, since one ephemeral key has several encodings (P5 §11.5).
func initKey(m *Message) inbox.Key { return inbox.KeyOf("init", m.SessionID) }

func openInSession(tx *inbox.Tx, m *Message, sender *keys.Document, arrived time.Time) (*Stored, []byte, error) {
	sessions, err := decodeSessions(tx.SessionsWithID(m.SessionID))
	if err != nil {
		return nil, nil, err
	}
	var first error
	for _, s := range sessions {
		plaintext, err := s.openStored(m, sender, arrived)
		if err == nil {
			return s, plaintext, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, nil, cmp.Or[error](first, early(CodeNoSession, "its session %s is unknown here: it was reset, "+
		"belongs to another home, or its init has not come; if you send this peer an encrypted message, a new one starts",
		m.SessionID))
}

func (s *Stored) openStored(m *Message, sender *keys.Document, arrived time.Time) ([]byte, error) {
	if err := s.checkBinding(m); err != nil {
		return nil, err
	} else if !listsKey(sender, s.PeerKey, arrived) {
		return nil, fail(CodeNoKeyAgreement, "the static key of the session %s is no longer in its sender's DID document", s.ID)
	} else if time.Since(arrived) >= FirstReplyTimeout {
		return s.open(m, NewKey)
	}
	return s.Open(m, NewKey)
}

func openInit(tx *inbox.Tx, m *Message, sender *keys.Document, arrived time.Time) (*Stored, []byte, error) {
	if replayed, err := tx.Seen(initKey(m)); err != nil {
		return nil, nil, err
	} else if replayed {
		return nil, nil, fail(CodeReplay, "it repeats the init of the session %s under another message id", m.SessionID)
	}
	own, err := prekeysFor(tx, m, arrived)
	if err != nil {
		return nil, nil, err
	}
	static, err := staticKeyOf(sender, m.Init.StaticKeyID, arrived)
	if err != nil {
		return nil, nil, err
	}
	s, plaintext, err := Accept(m, own, static, NewKey)
	if err != nil {
		return nil, nil, err
	}
	return &Stored{Session: *s}, plaintext, nil
}

func prekeysFor(tx *inbox.Tx, m *Message, arrived time.Time) (own Prekeys, err error) {
	init := m.Init
	stored, err := tx.Bundle(init.BundleID)
	bundle, _ := wire.Parse(stored.Signed) // it was made here
	switch {
	case err != nil:
		return own, err
	case stored.ID == "" || !bundle.Get("owner_did").Is(m.Recipient):
		return own, fail(CodeBadInit, "its bundle %s is unknown here: another home or program has published it", quote(init.BundleID))
	case !bundle.Find("/signed_prekey/key_id").Is(init.SignedPrekeyID):
		return own, fail(CodeBadInit, "its signed prekey %s is not that of its bundle", quote(init.SignedPrekeyID))
	case !arrived.Before(stored.Expires) || len(stored.Secret) != 2*keySize:
		return own, fail(CodeBundleExpired, "its bundle %s expired at %s", stored.ID, stored.Expires.UTC().Format(time.RFC3339))
	}
	own.Signed, _ = ecdh.X25519().NewPrivateKey(stored.Secret[:keySize]) // only the size could be wrong
	own.Static, _ = ecdh.X25519().NewPrivateKey(stored.Secret[keySize:])
	if init.OneTimePrekeyID == "" {
		return own, nil
	}
	oneTime, err := tx.OneTimePrekey(init.OneTimePrekeyID)
	switch {
	case err != nil:
		return own, err
	case oneTime.ID == "":
		return own, fail(CodeBadInit, "its one-time prekey %s is unknown here: another home or program has published it",
			quote(init.OneTimePrekeyID))
	case oneTime.Secret == nil:
		return own, fail(CodeBadInit, "its one-time prekey %s is spent: "+
			"the key service has handed it out twice, or the sender has used it again", oneTime.ID)
	}
	own.OneTime, err = ecdh.X25519().NewPrivateKey(oneTime.Secret)
	return own, err
}
