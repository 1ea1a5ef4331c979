package keys

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// storeIndex is what the store's folder held at one time. It never changes.
type storeIndex struct {
	changed      time.Time // the folder's modification time; zero if there is no folder
	expires      time.Time // if not zero, when to read the folder again even if that time stands
	entries      []*storeEntry
	byDID, byURL map[string]*storeEntry
	err          error // what could not be read
}

type storeEntry struct {
	record
	document func() (*Document, error)
	identity func() (*Identity, error)
}

// current returns an index that is up to date, for the price of one stat while nothing changes.
func (s *Store) current() *storeIndex {
	var changed time.Time
	if info, err := os.Stat(s.folder); err == nil {
		changed = info.ModTime()
	}
	if index := s.index.Load(); index.holds(changed) {
		return index
	}
	s.reading.Lock()
	defer s.reading.Unlock()
	index := s.index.Load()
	if !index.holds(changed) {
		index = s.readIndex(changed, index)
		s.index.Store(index)
	}
	return index
}

func (x *storeIndex) holds(changed time.Time) bool {
	return x != nil && x.changed.Equal(changed) && (x.expires.IsZero() || time.Now().Before(x.expires))
}

func (s *Store) readIndex(changed time.Time, previous *storeIndex) *storeIndex {
	index := &storeIndex{changed: changed, byDID: map[string]*storeEntry{}, byURL: map[string]*storeEntry{}}
	now := time.Now()
	folders, err := os.ReadDir(s.folder)
	if !errors.Is(err, fs.ErrNotExist) {
		index.err = err
	}
	for _, folder := range folders {
		if folder.Type().IsRegular() || CheckName(folder.Name()) != nil {
			continue
		}
		entry, err := readEntry(filepath.Join(s.folder, folder.Name()))
		if err != nil {
			if s.find(folder.Name()) == nil { // and not removed just now
				index.err = errors.Join(index.err, err)
			}
			continue
		}
		if previous != nil {
			if same := previous.byDID[entry.DID]; same != nil && same.Name == entry.Name && same.Created.Equal(entry.Created) {
				entry.document = same.document // with its checks done
			}
		}
		index.entries = append(index.entries, entry)
	}
	slices.SortFunc(index.entries, func(a, b *storeEntry) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
	})
	for _, entry := range slices.Backward(index.entries) {
		index.byDID[entry.DID] = entry
		if did, err := parseDID(entry.DID); err == nil && did.host != "" {
			index.byURL[did.DocumentURL()] = entry
		}
	}
	const coarsestClock = 2 * time.Second // FAT's
	switch {
	case changed.Nanosecond() == 0 && now.Sub(changed) <= coarsestClock:
		index.expires = now // the next change may get the same time
	case index.err != nil:
		index.expires = now.Add(time.Second) // the failure may pass
	}
	return index
}

func readEntry(folder string) (*storeEntry, error) {
	record, err := readRecord(folder)
	return &storeEntry{
		record:   record,
		document: remember(func() (*Document, error) { return record.readDocument(folder) }),
		identity: remember(func() (*Identity, error) { return record.readIdentity(folder) }),
	}, err
}

// remember is like sync.OnceValues, but tries again after a failure, which may pass.
func remember[T any](read func() (*T, error)) func() (*T, error) {
	var (
		mu    sync.Mutex
		value *T
	)
	return func() (_ *T, err error) {
		mu.Lock()
		defer mu.Unlock()
		if value == nil {
			value, err = read()
		}
		return value, err
	}
}
