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
	doubtful     bool      // that time may not show the next change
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
	holds := func(index *storeIndex) bool { return index != nil && !index.doubtful && index.changed.Equal(changed) }
	if index := s.index.Load(); holds(index) {
		return index
	}
	s.reading.Lock()
	defer s.reading.Unlock()
	index := s.index.Load()
	if !holds(index) {
		index = s.readIndex(changed, index)
		s.index.Store(index)
	}
	return index
}

func (s *Store) readIndex(changed time.Time, previous *storeIndex) *storeIndex {
	const coarsestClock = 2 * time.Second // FAT's
	index := &storeIndex{
		changed: changed, doubtful: changed.Nanosecond() == 0 && time.Since(changed).Abs() <= coarsestClock,
		byDID: map[string]*storeEntry{}, byURL: map[string]*storeEntry{},
	}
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
	return index
}

func readEntry(folder string) (*storeEntry, error) {
	record, err := readRecord(folder)
	return &storeEntry{
		record:   record,
		document: remember(func() (*Document, error) { return record.readDocument(folder) }),
		identity: remember(func() (*Identity, error) { return readIdentity(folder) }),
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
