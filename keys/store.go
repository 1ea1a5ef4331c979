package keys

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/text/errkind"
	"github.com/anpctl/anpctl/internal/text/safetext"
)

var (
	// ErrNoIdentity means that the store has no such identity, or none at all.
	ErrNoIdentity = errors.New("there is no identity")
	// ErrExists means that a name or a DID is taken in the store.
	ErrExists = errors.New("the identity exists")
)

// Store keeps identities in a folder, and is a [Resolver] for their DIDs. Any number of goroutines
// and processes may use one folder, and each sees the others' changes at once.
type Store struct {
	home     home.Dir
	folder   string
	index    atomic.Pointer[storeIndex]
	scanning sync.Mutex
}

// OpenStore returns the store in dir's "identities" folder, which the first [Store.Add] creates.
func OpenStore(dir string) *Store {
	return &Store{home: home.Dir(dir), folder: home.Dir(dir).Identities()}
}

// Folder returns the folder for a valid name. It is in lower case, so that all file systems behave alike.
func (s *Store) Folder(name string) string { return filepath.Join(s.folder, strings.ToLower(name)) }

// defaultFile holds the name that Use chose. No identity's name begins with a dot.
func (s *Store) defaultFile() string { return filepath.Join(s.folder, ".default") }

func (s *Store) chosen() (string, error) {
	text, err := os.ReadFile(s.defaultFile())
	return strings.TrimSpace(string(text)), err
}

// Get returns the identity with a name, or [ErrNoIdentity].
func (s *Store) Get(name string) (*Identity, error) {
	if err := s.find(name); err != nil {
		return nil, err
	}
	r, identity, err := readConsistent(s.Folder(name), record.readIdentity)
	if x := s.cached(); err == nil && x != nil && !x.has(r) {
		s.announce() // its files were overwritten in place, which changes no stamp
	}
	return identity, err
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
	name, err := s.chosen()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if s.find(name) == nil {
		return name, nil
	}
	switch index := s.current(); {
	case index.err != nil: // the one that cannot be read may be the oldest
		return "", index.err
	case index.oldest == "":
		return "", ErrNoIdentity
	default:
		return index.oldest, nil
	}
}

// Names returns the names of the identities, oldest first, without reading their keys.
func (s *Store) Names() (names []string) {
	_, records := s.scan()
	for _, r := range records {
		names = append(names, r.Name)
	}
	return names
}

// List returns the identities, oldest first. If some cannot be read, it returns the others and an error.
func (s *Store) List() (identities []*Identity, err error) {
	index, records := s.scan()
	failures := []error{index.err}
	for _, r := range records {
		if _, identity, err := readConsistent(r.folder, record.readIdentity); err != nil {
			failures = append(failures, err)
		} else {
			identities = append(identities, identity)
		}
	}
	return identities, errors.Join(failures...)
}

// byDID reads a part of the oldest identity with a DID, and caches it. It returns nil if there is none.
func byDID[T any](s *Store, x *storeIndex, cache *sync.Map, did string, read func(record) (*T, error)) (*T, error) {
	if value, ok := cache.Load(did); ok {
		return value.(*T), nil
	}
	for _, candidate := range s.withDID(x, did) {
		r, value, err := readConsistent(candidate.folder, read)
		if err != nil {
			return nil, err
		}
		if slices.Contains(r.dids(), did) {
			cache.Store(did, value)
			return value, nil
		}
	}
	return nil, nil
}

// ByDID returns the identity that has or had a DID, or [ErrNoIdentity]. The caller must not change it.
func (s *Store) ByDID(did string) (*Identity, error) {
	x := s.current()
	if identity, err := byDID(s, x, &x.identities, did, record.readIdentity); identity != nil || err != nil {
		return identity, err
	}
	return nil, fmt.Errorf("%w with the DID %s", ErrNoIdentity, safetext.Clip(did, maxDID))
}

func (s *Store) document(did string) (*Document, error) {
	x := s.current()
	return byDID(s, x, &x.documents, did, func(r record) (*Document, error) { return r.readDocument(did) })
}

// Resolve implements [Resolver]. It reads no private key.
func (s *Store) Resolve(_ context.Context, did string) (*Document, error) {
	if document, err := s.document(did); document != nil || err != nil {
		return document, err
	}
	return nil, errkind.Errorf(ErrNotFound, "%s is not a local identity%s", safetext.Clip(did, maxDID), portHint(did))
}

// Invalidate implements [Resolver]. The store is never out of date.
func (*Store) Invalidate(string) bool { return false }

// DocumentAt returns the document that belongs at a URL's host and escaped path, or [ErrNotFound].
// An empty host matches any, and the DID that sorts first is taken.
func (s *Store) DocumentAt(host, path string) (*Document, error) {
	key := indexKey(path, host)
	if host == "" {
		key = indexKey(path)
	}
	var found []string
	for _, r := range s.records(s.current(), key, func(record) bool { return true }) {
		for _, text := range r.dids() {
			if did, _ := parseDID(text); did.host != "" && did.DocumentPath() == path && (host == "" || did.host == host) {
				found = append(found, text)
			}
		}
	}
	if len(found) == 0 {
		return nil, ErrNotFound
	}
	if host == "" {
		slices.Sort(found)
	}
	return s.Resolve(context.Background(), found[0])
}
