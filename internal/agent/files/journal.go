package files

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/anpctl/anpctl/internal/home/atomicfile"
	"github.com/anpctl/anpctl/internal/wire"
)

// journalLifetime is as long as the local endpoint recognizes a repeated message.
const journalLifetime = 7 * 24 * time.Hour

// journalFile is named for all that must agree for an upload to be used again.
func (c *Client) journalFile(o Outgoing, index int, a *Attachment) string {
	key := fmt.Appendf(nil, "%q %d %x", []string{
		c.Identity().DID, o.Endpoint.WithSocket(false).String(), o.Target, o.Security, o.MessageID, a.Name, a.MediaType,
	}, index, a.Digest)
	return filepath.Join(c.Journal, fmt.Sprintf("%.16x.json", sha256.Sum256(key)))
}

// recall returns the entry of an earlier upload of the same content for the same message, or nil.
func (c *Client) recall(ctx context.Context, o Outgoing, index int, s *Source) (_ *Attachment, err error) {
	if c.Journal == "" || !o.MayRepeat || s.Encryption != nil {
		return nil, nil
	}
	a := s.Attachment
	if a.Digest, err = s.digest(ctx); err != nil {
		return nil, err
	}
	text, _ := os.ReadFile(c.journalFile(o, index, &a)) // without it, the file is uploaded
	entry, _ := wire.Parse(text)
	if a = readEntry(entry); a.Invalid != nil {
		return nil, nil
	}
	return &a, nil
}

// remember stores no key, so it leaves out encrypted objects.
func (c *Client) remember(o Outgoing, index int, a *Attachment) {
	if c.Journal == "" || a.Encryption != nil {
		return
	}
	err := os.MkdirAll(c.Journal, 0o700)
	if err == nil {
		err = atomicfile.Replace(c.journalFile(o, index, a), a.entry(), 0o600)
	}
	if err != nil {
		c.Noticef(o.Endpoint, "%s will be uploaded again if the message is repeated: %v", a.Label(), err)
	}
	if rand.N(16) != 0 { // a busy sender need not list the folder for every file
		return
	}
	entries, _ := os.ReadDir(c.Journal)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > journalLifetime {
			_ = os.Remove(filepath.Join(c.Journal, entry.Name()))
		}
	}
}
