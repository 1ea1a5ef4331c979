package attachment

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
)

const blockSize = 256 << 10

// ErrInterrupted is wrapped by the error for a transfer that broke off, after which no answer can be sent.
var ErrInterrupted = errors.New("the transfer broke off")

// Status returns the HTTP status for a refused upload or download.
func Status(refusal *profile.Refusal) int {
	switch refusal.Code {
	case codeTicket, codeTicketExpired:
		return http.StatusUnauthorized
	case codeTicketBinding:
		return http.StatusForbidden
	case codeSlotExpired:
		return http.StatusGone
	case codeTooLarge:
		return http.StatusRequestEntityTooLarge
	}
	return http.StatusNotFound
}

// Upload stores the body of a PUT in its slot, in place of any earlier one. It writes no answer.
func (h *Host) Upload(w http.ResponseWriter, r *http.Request) (size int64, err error) {
	id, token := strings.TrimPrefix(r.URL.Path, Path), r.URL.Query().Get("token")
	err = h.Store.View(func(tx *store.Tx) error {
		s, err := openSlot(tx, id, token)
		if err == nil && !h.Now().Before(s.Expires) {
			return errExpired
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	name := id + "." + rand.Text()[:8]
	size, digest, err := h.receive(name, w, r)
	if errors.Is(err, syscall.ENOSPC) {
		return 0, profile.Refuse(codeTooLarge, "storage", "", "P7 §12", "make room on the disk of the endpoint's home",
			"the endpoint's disk is full")
	} else if err != nil {
		return 0, err
	}
	var replaced string
	err = h.Store.Update(func(tx *store.Tx) error {
		s, err := openSlot(tx, id, token)
		if err != nil {
			return err
		}
		replaced, s.File, s.Size, s.Digest = s.File, name, size, digest
		if now := h.Now(); now.Add(time.Minute).After(s.Expires) { // a slow upload that began in time can be committed
			s.Expires = now.Add(time.Minute)
		}
		return s.save(tx)
	})
	if err != nil {
		h.disk.remove(name)
		return 0, err
	}
	h.disk.remove(replaced)
	h.schedule(id, h.Now()) // Sweep finds out when it is really due
	return size, nil
}

// openSlot returns a slot that is neither committed nor aborted.
func openSlot(tx *store.Tx, id, token string) (*slot, error) {
	s, err := loadSlot(tx, id)
	switch {
	case err != nil:
		return nil, err
	case s == nil || !sameSecret(token, s.UploadToken):
		return nil, errNoSlot
	case s.isCommitted():
		return nil, errCommitted
	case !s.Aborted.IsZero():
		return nil, errAborted
	}
	return s, nil
}

// receive writes a request's body to a file, which has its name only once it is whole and on disk.
func (h *Host) receive(name string, w http.ResponseWriter, r *http.Request) (size int64, digest string, err error) {
	var reserved int64
	defer func() { h.disk.release(reserved) }()
	reserve := func(total int64) (err error) {
		if total > h.ObjectBytes {
			return h.tooLarge("")
		} else if total > reserved {
			if err = h.disk.reserve(total - reserved); err == nil {
				reserved = total
			}
		}
		return err
	}
	if err := cmp.Or(reserve(r.ContentLength), os.MkdirAll(h.Folder, 0o700)); err != nil {
		return 0, "", err
	}
	file, err := os.OpenFile(h.disk.path(name+partSuffix), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, "", err
	}
	defer h.disk.remove(name + partSuffix)
	defer file.Close()
	hash, block, control := sha256.New(), make([]byte, blockSize), http.NewResponseController(w)
	for readErr := error(nil); readErr != io.EOF; {
		_ = control.SetReadDeadline(time.Now().Add(h.Timeout))
		var n int
		if n, readErr = r.Body.Read(block); readErr != nil && readErr != io.EOF {
			return 0, "", fmt.Errorf("%w after %d bytes: %w", ErrInterrupted, size, readErr)
		}
		size += int64(n)
		if err := reserve(size); err != nil { // a body of unknown length is counted as it comes
			return 0, "", err
		}
		if _, err := file.Write(block[:n]); err != nil {
			return 0, "", err
		}
		hash.Write(block[:n])
	}
	if err := cmp.Or(file.Sync(), file.Close()); err != nil {
		return 0, "", err
	}
	return size, base64.RawURLEncoding.EncodeToString(hash.Sum(nil)), h.disk.keep(name, size)
}

var errNoTicket = profile.Refuse(codeTicket, "ticket", "", "P7 §9.5",
	"get a ticket from attachment.get_download_ticket, and send it as Authorization: Bearer",
	"the request has no valid download ticket")

// Download answers a GET with the object that its ticket is for. If it refuses, it has written nothing.
func (h *Host) Download(w http.ResponseWriter, r *http.Request) (size int64, err error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	t, known := h.tickets.Peek(token)
	switch {
	case !known || !strings.EqualFold(scheme, "Bearer"):
		return 0, errNoTicket
	case !h.Now().Before(t.expires):
		return 0, profile.Refuse(codeTicketExpired, "ticket", "", "P7 §9.5", "get a new ticket", "the ticket has expired")
	case r.URL.Path != Path+t.slotID:
		return 0, profile.Refuse(codeTicketBinding, "ticket", "", "P7 §9.4", "", "the ticket is for another object")
	}
	var s *slot
	if err := h.Store.View(func(tx *store.Tx) (err error) { s, err = loadSlot(tx, t.slotID); return err }); err != nil {
		return 0, err
	}
	file, err := os.Open(h.disk.path(s.File))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, profile.Refuse(codeUnavailable, "object", "", "P7 §12", "ask the sender to send it again",
			"the object has been deleted")
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	if t.oneTime && !h.tickets.Remove(token) {
		return 0, errNoTicket
	}
	header := w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Length", strconv.FormatInt(s.Size, 10))
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	control, block := http.NewResponseController(w), make([]byte, blockSize)
	for size < s.Size && err == nil {
		_ = control.SetWriteDeadline(time.Now().Add(h.Timeout))
		var n int
		if n, err = file.Read(block); err == nil {
			n, err = w.Write(block[:n])
		}
		size += int64(n)
	}
	if err != nil {
		return size, fmt.Errorf("%w after %d bytes: %w", ErrInterrupted, size, err)
	}
	return size, nil
}
