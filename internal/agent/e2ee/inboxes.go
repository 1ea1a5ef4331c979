package e2ee

import (
	"bytes"
	"os"
	"sync"

	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// Record is what an inbox knows of an encrypted message: its plaintext, or why it did not open.
type Record struct {
	Plaintext []byte
	Problem   string
}

// Inboxes looks encrypted messages up in the inboxes of a home. It makes none, and decrypts nothing.
// It is safe for concurrent use.
type Inboxes struct {
	home       home.Dir
	identities *keys.Store

	mu   sync.Mutex
	open map[string]*inbox.Inbox // by folder; nil once closed
}

// NewInboxes opens nothing yet.
func NewInboxes(home home.Dir) *Inboxes {
	return &Inboxes{home: home, identities: keys.OpenStore(string(home)), open: map[string]*inbox.Inbox{}}
}

// Find returns the record of the message with the same ciphertext and all that this authenticates, from
// its recipient's inbox or else its sender's.
func (s *Inboxes) Find(m *Message) (found Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, did := range []string{m.Recipient, m.Sender} {
		box := s.inboxOf(did)
		if box == nil {
			continue
		}
		for stored := range box.List(inbox.Query{MessageID: m.MessageID, Unverified: true}) { // a failure finds nothing
			e, _ := wire.ParseEnvelope(stored.Frame)
			other, err := Parse(&e)
			switch {
			case err != nil || other.Meta != m.Meta || !bytes.Equal(other.Body(), m.Body()):
			case stored.Plaintext != nil && stored.State == inbox.Verified:
				return Record{Plaintext: stored.Plaintext}
			case stored.Plaintext != nil:
				found.Plaintext = stored.Plaintext
			case stored.State == inbox.Held:
				found.Problem = stored.Reason
			}
		}
	}
	return found
}

func (s *Inboxes) inboxOf(did string) *inbox.Inbox {
	identity, err := s.identities.ByDID(did)
	if err != nil {
		return nil
	}
	folder := s.home.Inbox(identity.FirstDID())
	if box, known := s.open[folder]; known || s.open == nil {
		return box
	}
	if _, err := os.Stat(folder); err != nil {
		return nil
	}
	s.open[folder], _ = inbox.Open(folder) // one that cannot be opened has nothing to show
	return s.open[folder]
}

// Close closes the inboxes. Find then finds nothing.
func (s *Inboxes) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, box := range s.open {
		if box != nil {
			box.Close()
		}
	}
	s.open = nil
}
