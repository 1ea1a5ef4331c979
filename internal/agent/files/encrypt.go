package files

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"sync"

	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// readAll returns the source's content, with room for a tag behind it.
func (s *Source) readAll() ([]byte, error) {
	if s.Size > e2ee.MaxObjectBytes {
		return nil, wrongf("not sent: %v, and %s has %d bytes", e2ee.ErrObjectTooLarge, s.Label(), s.Size)
	}
	content := make([]byte, s.Size, s.Size+e2ee.ObjectOverhead)
	_, err := io.ReadFull(io.NewSectionReader(s.Content, 0, s.Size), content)
	if err = cmp.Or(s.Unchanged(), err); err != nil {
		return nil, fmt.Errorf("could not read %s: %w", s.Label(), err)
	}
	return content, nil
}

// Encrypt replaces the source's content with an object under a new key (P7 §8.3). That is in a temporary
// file, so that only one file at a time is in memory.
func (s *Source) Encrypt() error {
	content, err := s.readAll()
	if err != nil {
		return err
	}
	object, key := e2ee.SealObject(content)
	encrypted, err := Spool(s.Name, bytes.NewReader(object))
	if err != nil {
		return err
	}
	encrypted.MediaType, encrypted.Encryption = s.MediaType, key.Info()
	s.Close()
	*s = *encrypted
	return nil
}

// SentBefore returns the entries of the encrypted message that went to a peer under an id, if that
// had these very files. Encrypting them again would make it another message.
func SentBefore(box *inbox.Inbox, peer, messageID string, sources []*Source) []Attachment {
	for sent := range box.List(inbox.Query{Peer: peer, MessageID: messageID}) { // after a failure, they are uploaded
		envelope, _ := wire.ParseEnvelope(sent.Readable())
		entries := Read(&envelope).Attachments
		same := sent.State == inbox.Sent && sent.Plaintext != nil && len(entries) == len(sources)
		for i := 0; same && i < len(entries); i++ {
			same = sources[i].isObjectOf(&entries[i])
		}
		if same {
			return entries
		}
	}
	return nil
}

func (s *Source) isObjectOf(a *Attachment) bool {
	key, err := a.objectKey()
	if err != nil || a.Name != s.Name || a.Size != s.Size+e2ee.ObjectOverhead {
		return false
	}
	content, err := s.readAll()
	return err == nil && key.Gives(content, a.Digest)
}

func (a *Attachment) objectKey() (e2ee.ObjectKey, error) {
	if a.mode() != e2ee.ObjectMode {
		return e2ee.ObjectKey{}, fmt.Errorf("it is encrypted in the mode %s, which anpctl cannot open", safetext.Quote(a.mode()))
	} else if a.Size > e2ee.MaxObjectBytes+e2ee.ObjectOverhead {
		return e2ee.ObjectKey{}, e2ee.ErrObjectTooLarge
	}
	info, _ := wire.Parse(a.Encryption) // it has a mode
	return e2ee.ParseObjectKey(info)
}

// decrypting keeps all but one of the objects that are fetched at once out of memory.
var decrypting sync.Mutex

// decrypt writes nothing unless the object's tag and the file's length are right (P7 §8.5).
func decrypt(a *Attachment, key e2ee.ObjectKey, file io.Writer, object io.Reader) error {
	decrypting.Lock()
	defer decrypting.Unlock()
	content := make([]byte, a.Size)
	if _, err := io.ReadFull(object, content); err != nil {
		return err
	}
	content, err := key.Open(content)
	if err != nil {
		return &WrongError{err}
	}
	digest := sha256.Sum256(content)
	a.Size, a.Digest = int64(len(content)), digest[:] // from here on they describe the file, not the object
	_, err = file.Write(content)
	return err
}
