package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/home/atomicfile"
	"github.com/anpctl/anpctl/internal/text/safetext"
)

var (
	// ErrNoIdentity means that the store has no such identity, or none at all.
	ErrNoIdentity = errors.New("there is no identity")
	// ErrExists means that a name or a DID is taken in the store.
	ErrExists = errors.New("the identity exists")
)

// Store keeps identities in a folder, and is a [Resolver] for their DIDs. Any number of goroutines
// and processes may use one folder: each sees the others' changes at once, and no key is ever replaced.
type Store struct {
	folder  string
	index   atomic.Pointer[storeIndex]
	reading sync.Mutex // held while the index is rebuilt
}

// OpenStore returns the store in home's "identities" folder, which the first [Store.Add] makes.
func OpenStore(dir string) *Store { return &Store{folder: home.Dir(dir).Identities()} }

// Folder returns where the identity with a valid name lies. Lower case makes every file system agree on what is one name.
func (s *Store) Folder(name string) string { return filepath.Join(s.folder, strings.ToLower(name)) }

// defaultFile holds the name that Use chose. No identity's name begins with a dot.
func (s *Store) defaultFile() string { return filepath.Join(s.folder, ".default") }

// Add keeps a new identity. If its name is taken, or its DID has another document here, the error is [ErrExists].
func (s *Store) Add(identity *Identity) error {
	if err := cmp.Or(CheckName(identity.Name), identity.Settings.check()); err != nil {
		return err
	}
	taken := errorOf(ErrExists, "an identity named %s exists already, and a key is never replaced", identity.Name)
	if twin, err := s.ByDID(identity.DID); err == nil && !twin.Document.sameAs(identity.Document) {
		if s.Folder(twin.Name) == s.Folder(identity.Name) {
			return taken
		}
		return errorOf(ErrExists, "%s is already the DID of %s, with another document", identity.DID, twin.Name)
	}
	if err := os.MkdirAll(s.folder, 0o700); err != nil {
		return err
	}
	defer s.announce()
	err := atomicfile.CreateFolder(s.Folder(identity.Name), identityFiles(identity))
	if errors.Is(err, fs.ErrExist) {
		return taken
	}
	return err
}

// Get returns the identity with a name, or [ErrNoIdentity].
func (s *Store) Get(name string) (*Identity, error) {
	if err := s.find(name); err != nil {
		return nil, err
	}
	record, err := readRecord(s.Folder(name))
	if err != nil {
		return nil, err
	}
	return record.readIdentity(s.Folder(name))
}

func (s *Store) find(name string) error {
	err := fs.ErrNotExist
	if CheckName(name) == nil {
		_, err = os.Stat(s.Folder(name))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w named %s", ErrNoIdentity, safetext.Quote(name))
	}
	return err
}

// Default returns the identity that [Store.Use] chose or else the oldest, or [ErrNoIdentity].
func (s *Store) Default() (*Identity, error) {
	name, err := s.DefaultName()
	if err != nil {
		return nil, err
	}
	return s.Get(name)
}

// DefaultName returns the name of [Store.Default] without reading its key.
func (s *Store) DefaultName() (string, error) {
	chosen, err := os.ReadFile(s.defaultFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if name := strings.TrimSpace(string(chosen)); s.find(name) == nil {
		return name, nil
	}
	switch index := s.current(); {
	case index.err != nil: // the one that cannot be read may be the oldest
		return "", index.err
	case len(index.entries) == 0:
		return "", ErrNoIdentity
	default:
		return index.entries[0].Name, nil
	}
}

// Use makes an identity the default.
func (s *Store) Use(name string) error {
	identity, err := s.Get(name)
	if err != nil {
		return err
	}
	return atomicfile.Replace(s.defaultFile(), []byte(identity.Name+"\n"), 0o600)
}

// Names returns the names of the identities, oldest first, without reading their keys.
func (s *Store) Names() []string {
	var names []string
	for _, entry := range s.current().entries {
		names = append(names, entry.Name)
	}
	return names
}

// List returns the identities, oldest first. If some cannot be read, it returns the others and an error.
func (s *Store) List() ([]*Identity, error) {
	index := s.current()
	var identities []*Identity
	failures := []error{index.err}
	for _, entry := range index.entries {
		if identity, err := entry.identity(); err != nil {
			failures = append(failures, err)
		} else {
			identities = append(identities, identity)
		}
	}
	return identities, errors.Join(failures...)
}

// ByDID returns the identity with a DID, or [ErrNoIdentity]. The caller must not change it.
func (s *Store) ByDID(did string) (*Identity, error) {
	if entry := s.current().byDID[did]; entry != nil {
		return entry.identity()
	}
	return nil, fmt.Errorf("%w with the DID %s", ErrNoIdentity, safetext.Clip(did, maxDID))
}

// Resolve implements [Resolver]. It reads no private key.
func (s *Store) Resolve(_ context.Context, did string) (*Document, error) {
	if entry := s.current().byDID[did]; entry != nil {
		return entry.document()
	}
	return nil, errorOf(ErrNotFound, "%s is not a local identity%s", safetext.Clip(did, maxDID), portHint(did))
}

// Invalidate implements [Resolver]. The store is never out of date.
func (*Store) Invalidate(string) bool { return false }

// DocumentAt returns the document that belongs at a URL's host and escaped path, or [ErrNotFound].
func (s *Store) DocumentAt(host, path string) (*Document, error) {
	if entry := s.current().byURL["https://"+host+path]; entry != nil {
		return entry.document()
	}
	return nil, ErrNotFound
}

// SaveSettings replaces the settings of an identity.
func (s *Store) SaveSettings(name string, settings Settings) error {
	_, err := s.Get(name)
	if err = cmp.Or(err, settings.check()); err != nil {
		return err
	}
	defer s.announce()
	return atomicfile.Replace(filepath.Join(s.Folder(name), settingsFile), indented(settings), 0o600)
}

// Remove deletes an identity with its keys, for good. It need not be readable.
func (s *Store) Remove(name string) error {
	if err := s.find(name); err != nil {
		return err
	}
	defer s.announce()
	if err := atomicfile.RemoveFolder(s.Folder(name)); err != nil {
		return err
	}
	atomicfile.Sweep(s.folder) // a crash may have left a copy of the key
	// Otherwise a later identity of that name would become the default unasked.
	if chosen, err := os.ReadFile(s.defaultFile()); err == nil && strings.EqualFold(strings.TrimSpace(string(chosen)), name) {
		return os.Remove(s.defaultFile())
	}
	return nil
}

// announce gives the folder an exact time, by which readers notice a change. The time that the
// system gives it can stay the same for milliseconds.
func (s *Store) announce() { _ = os.Chtimes(s.folder, time.Time{}, time.Now()) }
