package files

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"sync"

	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/wire"
)

const (
	// parallel is how many attachments of a message are downloaded at once.
	parallel  = 4
	blockSize = 256 << 10
)

// Fetched is the outcome for one attachment: the path of its file, or an error.
type Fetched struct {
	*Attachment
	Path string
	Err  error
}

// Fetch downloads the attachments of a message that has been verified. It yields them in the manifest's
// order, and a failed one does not stop the others.
func (c *Client) Fetch(ctx context.Context, m *Message, folder *Folder) iter.Seq[Fetched] {
	type job struct {
		Fetched
		file *draft
		done chan struct{}
	}
	return func(yield func(Fetched) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		issuers := sync.OnceValues(func() ([]service, error) { return c.issuers(ctx, m) })
		jobs := make(chan *job, parallel-1)
		go func() {
			defer close(jobs)
			for i := 0; i < len(m.Attachments) && ctx.Err() == nil; i++ {
				j := &job{Fetched: Fetched{Attachment: &m.Attachments[i]}, done: make(chan struct{})}
				jobs <- j
				go func() {
					defer close(j.done)
					j.file, j.Err = c.fetch(ctx, issuers, m, j.Attachment, folder)
				}()
			}
		}()
		for j := range jobs {
			if <-j.done; j.Err == nil && ctx.Err() == nil {
				j.Path, j.Err = folder.publish(j.file, SafeName(j.Name))
			}
			j.file.discard()
			if j.Path == "" && ctx.Err() != nil {
				continue
			}
			if j.Err != nil {
				j.Err = fmt.Errorf("could not fetch %s: %w", j.Label(), j.Err)
			}
			if !yield(j.Fetched) {
				yield = func(Fetched) bool { return false }
				cancel()
			}
		}
	}
}

// fetch returns a file that has passed all checks. The caller must discard it, also after an error.
func (c *Client) fetch(ctx context.Context, issuers func() ([]service, error), m *Message, a *Attachment, folder *Folder,
) (file *draft, err error) {
	var key e2ee.ObjectKey
	if a.Encryption != nil {
		key, err = a.objectKey()
	}
	switch {
	case a.Invalid != nil || err != nil:
		return nil, &WrongError{cmp.Or(a.Invalid, err)}
	case c.MaxSize > 0 && a.Size > c.MaxSize:
		return nil, wrongf("it has %s, which is over the limit of %s; --max-size raises that",
			wire.Size(a.Size), wire.Size(c.MaxSize))
	}
	source, err := parseURL("object_uri", a.URI)
	if err != nil {
		return nil, err
	}
	services, err := issuers()
	if err != nil {
		return nil, err
	}
	renewed := false
	err = c.retry(ctx, services[0].Endpoint, func() (again bool, err error) {
		file.discard()
		if file, err = folder.newDraft(); err != nil {
			return false, err
		}
		token, issuer, err := c.ticket(ctx, services, m, a)
		if err != nil {
			return false, err
		}
		err = c.download(ctx, issuer, source, token, a, file)
		// Some servers answer an expired ticket with 404.
		if status, ok := errors.AsType[*client.StatusError](err); ok && !renewed {
			renewed = status.Status == http.StatusUnauthorized || status.Status == http.StatusNotFound
			again = renewed
		}
		return again || isTransient(err), err
	})
	if err != nil || a.Encryption == nil {
		return file, err
	}
	defer file.discard()
	plain, err := folder.newDraft()
	if err == nil {
		err = decrypt(a, key, plain, io.NewSectionReader(file, 0, a.Size))
	}
	return plain, err
}

// download writes no more than the stated size, and checks the length and then the digest (P7 §8.5).
func (c *Client) download(ctx context.Context, issuer service, u *url.URL, token string, a *Attachment, w io.Writer) error {
	t, end := c.newTransfer(ctx, a)
	defer end()
	header := http.Header{"Authorization": {"Bearer " + token}, "Accept-Encoding": {"identity"}}
	response, err := t.send(&http.Request{Method: http.MethodGet, URL: u, Header: header}, issuer)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	wrongLength := func(length string) error {
		return wrongf("its length is wrong: the manifest states %d bytes, and the object has %s", a.Size, length)
	}
	if response.ContentLength >= 0 && response.ContentLength != a.Size {
		return wrongLength(fmt.Sprint(response.ContentLength))
	}
	hash, block, size := sha256.New(), make([]byte, min(blockSize, a.Size+1)), int64(0)
	for readErr := error(nil); readErr != io.EOF; {
		var n int
		if n, readErr = response.Body.Read(block); readErr != nil && readErr != io.EOF {
			return c.Transport().Explain(u, readErr)
		}
		if size += int64(n); size > a.Size {
			return wrongLength("more")
		}
		if _, err := w.Write(block[:n]); err != nil {
			return err
		}
		hash.Write(block[:n])
		t.progress(size)
	}
	switch {
	case size < a.Size:
		return wrongLength(fmt.Sprint(size))
	case !bytes.Equal(hash.Sum(nil), a.Digest):
		return wrongf("its digest is wrong: the manifest states the SHA-256 %x, and the object has %x",
			a.Digest, hash.Sum(nil))
	}
	return nil
}
