package keys

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"
)

const (
	minIndexed = 32                    // with fewer identities, scanning is as fast as a saved index
	clockTick  = 20 * time.Millisecond // changes this close together may get the same file time
)

// stamp is a folder's modification and change times. Adding, renaming or deleting an entry changes it.
type stamp struct{ modified, changed int64 }

// coarse reports whether the file system rounds times, as FAT does to two seconds.
func (s stamp) coarse() bool { return s.modified%int64(time.Millisecond) == 0 }

// ambiguous reports whether the next change could leave the stamp as it is.
func (s stamp) ambiguous() bool {
	age := time.Since(time.Unix(0, s.modified))
	return age < clockTick || s.coarse() && age < 2*time.Second+clockTick
}

// storeIndex says which folders to read for a DID or URL. It is valid while the store has its stamp.
type storeIndex struct {
	stamp   stamp
	expires time.Time // if not zero, when to scan again even if the stamp is the same
	entries uint64    // what [Store.countEntries] gave
	scanned bool      // it was made from the folders, not from another index
	oldest  string
	lines   []byte // each identity's [record.lines], sorted
	err     error  // what could not be read

	documents, identities sync.Map // by DID: those read so far
}

func checksum(text string) uint32 {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(text))
	return hash.Sum32()
}

// indexKey joins checksums, so that the key of a path is a prefix of the keys of its URLs and DIDs.
func indexKey(parts ...string) (key string) {
	for _, part := range parts {
		key += fmt.Sprintf("%08x", checksum(part))
	}
	return key
}

func didIndexKey(text string) string {
	did, _ := parseDID(text)
	return indexKey(did.DocumentPath(), did.host, text)
}

// lines returns the record's lines of the index: one for each of its DIDs and handles.
func (r record) lines() (lines []string) {
	folder := " " + filepath.Base(r.folder) + "\n"
	for _, did := range r.dids() {
		lines = append(lines, didIndexKey(did)+folder)
	}
	for _, handle := range r.Handles {
		lines = append(lines, indexKey(handle.Path())+folder)
	}
	return lines
}

// search returns the offset of the first line that does not sort before key.
func (x *storeIndex) search(key string) int {
	return sort.Search(len(x.lines), func(i int) bool {
		return bytes.Compare(x.lines[bytes.LastIndexByte(x.lines[:i], '\n')+1:], []byte(key)) >= 0
	})
}

func (x *storeIndex) has(r record) bool {
	return !slices.ContainsFunc(r.lines(), x.lacks)
}

func (x *storeIndex) lacks(line string) bool {
	return !bytes.HasPrefix(x.lines[x.search(line):], []byte(line))
}

// records reads the identities under a key, oldest first. The index only proposes them: match decides.
func (s *Store) records(x *storeIndex, key string, match func(record) bool) (found []record) {
	for line := range bytes.Lines(x.lines[x.search(key):]) {
		if !bytes.HasPrefix(line, []byte(key)) {
			break
		}
		_, name, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
		r, err := readRecord(filepath.Join(s.folder, name))
		if errors.Is(err, fs.ErrNotExist) && !x.scanned { // it was renamed during a write
			x, _ = s.scan()
			return s.records(x, key, match)
		} else if err == nil && match(r) {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, byAge)
	return found
}

func (s *Store) withDID(x *storeIndex, did string) []record {
	return s.records(x, didIndexKey(did), func(r record) bool { return slices.Contains(r.dids(), did) })
}

func byAge(a, b record) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
}

// current returns an index that is up to date. While nothing changes, that costs one stat.
func (s *Store) current() *storeIndex {
	if x := s.index.Load(); x.valid(stampOf(s.folder)) {
		return x
	}
	s.scanning.Lock()
	defer s.scanning.Unlock()
	x := s.cached()
	if x == nil {
		x, _ = s.scan()
	}
	return x
}

func (x *storeIndex) valid(now stamp) bool {
	return x != nil && x.stamp == now && (x.expires.IsZero() || time.Now().Before(x.expires))
}

// cached returns the index in memory or the saved one, or nil if neither is valid.
func (s *Store) cached() *storeIndex {
	now := stampOf(s.folder)
	if x := s.index.Load(); x.valid(now) {
		return x
	}
	text, _ := os.ReadFile(s.home.IdentityIndex())
	header, lines, _ := bytes.Cut(text, []byte("\n"))
	x, sum := &storeIndex{lines: lines}, uint32(0)
	_, err := fmt.Sscanf(string(header), indexHeader, &x.stamp.modified, &x.stamp.changed, &x.entries, &x.oldest, &sum)
	if err != nil || x.stamp != now || sum != x.checksum() {
		return nil
	}
	s.index.Store(x)
	return x
}

const indexHeader = "v3 %d %d %d %s %d"

func (x *storeIndex) checksum() uint32 {
	return crc32.Update(checksum(fmt.Sprint(x.stamp, x.entries, x.oldest)), crc32.IEEETable, x.lines)
}

// save needs no lock or sync, and may fail: a torn file fails its checksum, and the store is scanned again.
func (s *Store) save(x *storeIndex) {
	if bytes.Count(x.lines, []byte("\n")) < minIndexed {
		return
	}
	path := s.home.IdentityIndex()
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	// Truncating to zero first would make ext4 write the file to disk at once.
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		defer file.Close()
		n, _ := fmt.Fprintf(file, indexHeader+"\n", x.stamp.modified, x.stamp.changed, x.entries, x.oldest, x.checksum())
		_, _ = file.Write(x.lines)
		_ = file.Truncate(int64(n + len(x.lines)))
	}
}

// scan builds the index from every identity's record, and returns those too, oldest first.
func (s *Store) scan() (*storeIndex, []record) {
	x := &storeIndex{stamp: stampOf(s.folder), entries: s.countEntries(), scanned: true}
	ambiguous := x.stamp.ambiguous()
	var (
		names, lines []string
		records      []record
	)
	names, x.err = s.listFolder()
	for _, name := range names {
		if CheckName(name) != nil {
			continue
		}
		folder := filepath.Join(s.folder, name)
		if r, err := readRecord(folder); err == nil {
			records, lines = append(records, r), append(lines, r.lines()...)
		} else if info, statErr := os.Stat(folder); statErr == nil && info.IsDir() {
			x.err = errors.Join(x.err, err)
		}
	}
	slices.SortFunc(records, byAge)
	slices.Sort(lines)
	if x.lines = []byte(strings.Join(lines, "")); len(records) > 0 {
		x.oldest = records[0].Name
	}
	switch {
	case ambiguous:
		x.expires = time.Now()
	case x.err != nil, slices.Contains(names, writingFile): // files may change with no new stamp
		x.expires = time.Now().Add(time.Second)
	default:
		s.save(x)
	}
	s.index.Store(x)
	return x, records
}

func (s *Store) listFolder() ([]string, error) {
	folder, err := os.Open(s.folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.Readdirnames(0)
}

// countEntries returns a number that grows by one with each identity. Most file systems keep one
// as the folder's link count, and listing 10,000 names takes half as long as the rest of a command.
func (s *Store) countEntries() uint64 {
	if links := linksOf(s.folder); links > 2 {
		return links
	}
	names, _ := s.listFolder()
	return uint64(len(names))
}

// extend saves the index from before a write with the identity that was written, which spares the next
// command a scan. It counts the folders, because a person or an older release takes no lock.
func (s *Store) extend(before *storeIndex, written record, added bool) {
	x := &storeIndex{stamp: stampOf(s.folder), entries: before.entries, oldest: before.oldest, lines: before.lines}
	if added {
		x.entries++
	}
	for _, line := range written.lines() {
		if at := x.search(line); x.lacks(line) {
			x.lines = slices.Concat(x.lines[:at], []byte(line), x.lines[at:])
		}
	}
	oldest, err := readRecord(s.Folder(x.oldest))
	if err != nil || before.err != nil || byAge(written, oldest) < 0 || x.stamp.coarse() || x.stamp.ambiguous() {
		return
	}
	if s.countEntries() == x.entries {
		s.save(x)
		s.index.Store(x)
	}
}

// announce gives the folder an exact time in the past, which no later change can give it.
func (s *Store) announce() { _ = os.Chtimes(s.folder, time.Time{}, time.Now().Add(-clockTick)) }
