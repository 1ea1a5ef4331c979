// Package awiki has the paths, methods and formats that are AWiki Open Server's own: registration,
// tokens, its pushes, and fetching what it does not push.
package awiki

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
	"github.com/anpctl/anpctl/keys"
)

// The server's paths. No document of its own names them.
const (
	authPath    = "/did-auth/rpc"
	refreshPath = "/auth/token-refresh"
	userPath    = "/im/rpc"
	socketPath  = "/im/ws"
)

const (
	formatVersion = 1
	// maxRecordBytes is the disk space that is reserved for a record before its tokens are asked for.
	maxRecordBytes = 32 << 10
	// nextSuffix marks a record that is being written.
	nextSuffix = ".next"
)

// record is an account's file. It has no tokens until the server has answered the registration.
type record struct {
	Version int    `json:"version"`
	DID     string `json:"did"`
	URL     string `json:"url"`
	Handle  string `json:"handle"`
	MapHost string `json:"map_host,omitempty"`

	Access  string `json:"access_token,omitempty"`
	Refresh string `json:"refresh_token,omitempty"`
	// By this machine's clock, which need not agree with the server's.
	RefreshAt time.Time `json:"refresh_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

func readRecord(path string) (r record, err error) {
	text, err := wire.ReadTextFile(path, maxRecordBytes)
	switch {
	case err != nil:
		return r, err
	case json.Unmarshal(text, &r) != nil || r.Version < 1: // the decoder's error could quote a token
		return r, fmt.Errorf("the account file %s is damaged", path)
	case r.Version > formatVersion:
		return r, fmt.Errorf("the account file %s has format version %d; upgrade anpctl", path, r.Version)
	}
	secret.Learn(r.Access)
	secret.Learn(r.Refresh)
	return r, nil
}

// Account is an identity's registration with a server. Any number of goroutines and processes may use it.
type Account struct {
	// Handle is the identity's full handle, and MapHost the HOST=URL that reaches its domain, or "".
	Handle, MapHost string

	path      string
	base      *url.URL
	identity  *keys.Identity
	transport *transport.Transport

	mu      sync.Mutex
	retryAt time.Time // after an early refresh has failed
}

// Open returns the identity's account, or nil if it was not registered with [Register].
func Open(dir home.Dir, identity *keys.Identity, t *transport.Transport) (*Account, error) {
	path := dir.Account(identity.DID)
	r, err := readRecord(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	base, err := t.TrustURL(r.URL)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Account{Handle: r.Handle, MapHost: r.MapHost, path: path, base: base, identity: identity, transport: t}, nil
}

// URL returns the server's base URL.
func (a *Account) URL() *url.URL { return a.base }

// Close waits for a refresh that is under way, whose answer must not be lost.
func (a *Account) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.retryAt = time.Time{}
}

// HostMappings returns the HOST=URL mappings of the store's registered identities. That of self is last,
// so it wins if two servers have one domain.
func HostMappings(dir home.Dir, store *keys.Store, self func() (*keys.Identity, error)) (mappings []string) {
	entries, _ := os.ReadDir(dir.Accounts())
	if len(entries) == 0 {
		return nil
	}
	var paths []string
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".json") {
			paths = append(paths, filepath.Join(dir.Accounts(), entry.Name()))
		}
	}
	if identity, err := self(); err == nil {
		paths = append(paths, dir.Account(identity.DID))
	}
	for _, path := range paths {
		// A damaged account is reported to the commands that use it.
		if r, err := readRecord(path); err == nil && r.MapHost != "" {
			if _, err := store.Resolve(context.Background(), r.DID); err == nil {
				mappings = append(mappings, r.MapHost)
			}
		}
	}
	return mappings
}

// Remove deletes a DID's account and tokens, if it has any.
func Remove(dir home.Dir, did string) error {
	path := dir.Account(did)
	return cmp.Or(os.RemoveAll(path+nextSuffix), os.RemoveAll(path), os.RemoveAll(path+".lock"))
}

// lock takes the account's lock, and finishes the write of a process that died holding it.
func (a *Account) lock() (*flock.Flock, error) {
	const exchanges = 4 // the most that a holder makes, and one to spare
	ctx, cancel := context.WithTimeout(context.Background(), exchanges*a.transport.Timeout())
	defer cancel()
	lock := flock.New(a.path+".lock", flock.SetPermissions(0o600))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("could not lock %s, which another anpctl may hold: %w", lock.Path(), err)
	}
	if _, err := readRecord(a.path + nextSuffix); err == nil {
		if err := os.Rename(a.path+nextSuffix, a.path); err != nil {
			lock.Close()
			return nil, err
		}
	}
	return lock, nil
}

// replace stores the record that fetch returns. The server revokes the old tokens when it issues new
// ones, so fetch is only called once the disk space for them is taken.
func (a *Account) replace(fetch func() (record, error)) (record, error) {
	next := a.path + nextSuffix
	file, err := os.OpenFile(next, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		defer file.Close()
		_, err = file.Write(bytes.Repeat([]byte(" "), maxRecordBytes))
		err = cmp.Or(err, file.Sync())
	}
	if err != nil {
		return record{}, fmt.Errorf("did not ask for new tokens, since they could not be stored: %w", err)
	}
	r, err := fetch()
	if err != nil {
		return record{}, err
	}
	text, err := json.Marshal(r)
	if err == nil {
		_, err = file.WriteAt(text, 0)
	}
	if err == nil {
		err = cmp.Or(file.Truncate(int64(len(text))), file.Sync(), file.Close())
	}
	if err == nil {
		err = os.Rename(next, a.path) // if a power cut undoes this, lock does it again
	}
	if err != nil {
		return record{}, fmt.Errorf("could not store the new tokens: %w", err)
	}
	return r, nil
}

// IsRegistered reports whether a DID has an account.
func IsRegistered(dir home.Dir, did string) bool {
	_, err := os.Stat(dir.Account(did))
	return err == nil
}
