// Package attachment is the local endpoint's profile for attachments (P7): upload slots, objects on
// disk, the grants that accepted messages give, and download tickets.
package attachment

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/server/store"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Path begins the URLs of uploads and downloads.
const Path = "/objects/"

// IsPath reports whether a URL's path is that of an object, and not of a DID document or anything else.
func IsPath(path string) bool {
	id, ok := strings.CutPrefix(path, Path)
	return ok && !strings.ContainsAny(id, "/.")
}

// The defaults of [Limits].
const (
	DefaultObjectBytes = 1 << 30
	DefaultTotalBytes  = 16 << 30
)

const (
	slotLifetime   = 15 * time.Minute
	ticketLifetime = 5 * time.Minute
	// slotMemory is how long a slot is still reported as expired or aborted, and not as unknown.
	slotMemory = 24 * time.Hour
	maxTickets = 1 << 16
)

// The error codes of P7 §12.
const (
	codeNoSlot        = 6000
	codeSlotExpired   = 6001
	codeCommitToken   = 6002
	codeTooLarge      = 6003
	codeNoGrant       = 6005
	codeRequester     = 6006
	codeTicket        = 6007
	codeTicketBinding = 6008
	codeTicketExpired = 6009
	codeDigest        = 6010
	codeUnavailable   = 6012
	codeMode          = 6013
)

// Limits bound one object, and all of them together. What is zero takes its default.
type Limits struct{ ObjectBytes, TotalBytes int64 }

// Config is what a Host works with.
type Config struct {
	Limits
	Folder string // for the objects; it is made on the first upload
	Origin string // of the endpoint, as https://HOST:PORT
	Store  *store.Store
	Now    func() time.Time
	// Timeout is how long a transfer may pause.
	Timeout time.Duration
	// IsMember reports whether a DID is an active member of a group that is hosted here.
	IsMember func(tx *store.Tx, group, did string) (bool, error)
}

// Host is safe for concurrent use.
type Host struct {
	Config
	disk    *disk
	tickets *lru.Cache[string, ticket]

	mu  sync.Mutex
	due map[string]time.Time // by slot id: when Sweep next looks at a slot that is not committed
}

// Open returns a host, once it has removed what a crash left behind.
func Open(c Config) (*Host, error) {
	c.TotalBytes = cmp.Or(c.TotalBytes, DefaultTotalBytes)
	c.ObjectBytes = min(cmp.Or(c.ObjectBytes, DefaultObjectBytes), c.TotalBytes)
	h := &Host{Config: c, disk: &disk{folder: c.Folder, limit: c.TotalBytes}, due: map[string]time.Time{}}
	h.tickets, _ = lru.New[string, ticket](maxTickets) // the size is positive
	files, err := os.ReadDir(c.Folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	current := map[string]string{} // the file of each slot
	err = c.Store.View(func(tx *store.Tx) error {
		for record := range tx.Values(slotTable) {
			var s slot
			if err := json.Unmarshal(record, &s); err != nil {
				return err
			}
			if current[s.ID] = s.File; !s.isCommitted() {
				h.due[s.ID] = s.Expires
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// A file of an unknown slot stays: it belongs to a store that the user has moved away.
	for _, file := range files {
		id, _, _ := strings.Cut(file.Name(), ".")
		if name, known := current[id]; known && name != file.Name() || strings.HasSuffix(file.Name(), partSuffix) {
			h.disk.remove(file.Name())
		}
	}
	h.disk.recount()
	return h, nil
}

// Profile returns the profile's part of the method table.
func (h *Host) Profile() profile.Profile {
	row := func(name string, handle func(context.Context, *profile.Call) ([]byte, error)) profile.Method {
		return profile.Method{Name: "attachment." + name, ForService: true, NeedsCaller: true, Handle: handle}
	}
	return profile.Profile{Name: catalog.Attachment, Security: catalog.TransportProtected, Methods: []profile.Method{
		row("create_slot", h.createSlot), row("commit_object", h.commit), row("abort_object", h.abort),
		row("get_download_ticket", h.issueTicket),
	}}
}

// Sweep deletes the bytes of expired slots, and a day later the slots themselves.
func (h *Host) Sweep() error {
	now := h.Now()
	var ids, files []string
	h.mu.Lock()
	for id, due := range h.due {
		if !now.Before(due) {
			ids = append(ids, id)
		}
	}
	h.mu.Unlock()
	if len(ids) == 0 {
		return nil
	}
	next := map[string]time.Time{}
	err := h.Store.Update(func(tx *store.Tx) (err error) {
		files = nil
		for _, id := range ids {
			s, loadErr := loadSlot(tx, id)
			switch {
			case loadErr != nil:
				return loadErr
			case s == nil || s.isCommitted():
			case now.Before(s.Expires):
				next[id] = s.Expires
			case now.Before(s.Expires.Add(slotMemory)):
				files, s.File, next[id] = append(files, s.File), "", s.Expires.Add(slotMemory)
				err = errors.Join(err, s.save(tx))
			default:
				files, err = append(files, s.File), errors.Join(err, tx.Delete(slotTable, id))
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	h.disk.remove(files...)
	for _, id := range ids {
		h.schedule(id, next[id])
	}
	return nil
}

// schedule sets when Sweep looks at a slot. The zero time means never.
func (h *Host) schedule(id string, due time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.due[id] = due; due.IsZero() {
		delete(h.due, id)
	}
}

func sameSecret(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
