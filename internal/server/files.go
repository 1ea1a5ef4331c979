package server

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// documentFiles holds the last document that was parsed from each path.
type documentFiles struct {
	parsed *lru.Cache[string, parsedFile]
}

type parsedFile struct {
	text     []byte
	document *keys.Document
	status   any       // from the system, with the inode and its change time
	since    time.Time // when that status was first seen
	settled  bool      // the text was read so long after it that any later edit changes the status
}

func newDocumentFiles() documentFiles {
	parsed, _ := lru.New[string, parsedFile](1 << 15) // it fails only for a size below 1
	return documentFiles{parsed}
}

// read returns what a file holds now, usually at the cost of one stat.
func (f documentFiles) read(path string) (*keys.Document, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	file, _ := f.parsed.Get(path)
	if !reflect.DeepEqual(file.status, info.Sys()) {
		file.status, file.since = info.Sys(), time.Now()
	} else if file.settled {
		return file.document, nil
	}
	tick := 50 * time.Millisecond // edits within one tick of the file system's clock get the same time
	if info.ModTime().Nanosecond()%int(time.Millisecond) == 0 {
		tick = 2 * time.Second
	}
	file.settled = time.Since(file.since) > tick && runtime.GOOS != "windows" // which reports no change time
	text, err := wire.ReadTextFile(path, keys.MaxDocumentBytes)
	if err != nil {
		return nil, err
	}
	if file.document == nil || !bytes.Equal(file.text, text) {
		if file.document, err = keys.ParseDocument(text); err != nil {
			return nil, wire.Locate(err, path, text)
		}
		file.text = text
	}
	f.parsed.Add(path, file)
	return file.document, nil
}

// givenDocuments follows the files and folders of --did-doc as they change.
type givenDocuments struct {
	roots []string
	fixed map[string]*keys.Document // by DID: those that cannot be read again, as from a pipe
	files documentFiles

	mu       sync.Mutex
	dids     map[string]string   // by path
	paths    map[string][]string // by DID
	nextScan time.Time
}

func newGivenDocuments(documents []*keys.Document, roots []string) *givenDocuments {
	g := &givenDocuments{roots: roots, files: newDocumentFiles(), fixed: map[string]*keys.Document{}}
	g.scan()
	for _, document := range documents {
		if g.dids[document.Source] == "" {
			g.fixed[document.ID] = document
		}
	}
	return g
}

// find returns the document of a DID, or keys.ErrNotFound.
func (g *givenDocuments) find(did string) (*keys.Document, error) {
	g.scan() // even for a known DID, which a new file may contradict
	g.mu.Lock()
	paths := g.paths[did]
	g.mu.Unlock()
	found := g.fixed[did]
	for _, path := range paths {
		switch document, err := g.files.read(path); {
		case errors.Is(err, fs.ErrNotExist), err == nil && document.ID != did:
		case err != nil:
			return nil, err
		case found != nil && !found.Equal(document):
			return nil, fmt.Errorf("%s differs from another --did-doc document for %s", path, did)
		default:
			found = document
		}
	}
	if found == nil {
		return nil, keys.ErrNotFound
	}
	return found, nil
}

// all returns the DIDs that have a document.
func (g *givenDocuments) all() []string {
	g.scan()
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.AppendSeq(slices.Collect(maps.Keys(g.paths)), maps.Keys(g.fixed))
}

// scan finds out which file has which DID. A few files are scanned whenever asked.
// More are rate-limited, so that scans take a small share of the time.
func (g *givenDocuments) scan() {
	const few, pausePerFile = 16, 2 * time.Millisecond
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.roots) == 0 || time.Now().Before(g.nextScan) {
		return
	}
	dids, paths, visited := map[string]string{}, map[string][]string{}, 0
	add := func(path string) {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return
		}
		did := g.dids[path] // a file that is half written still belongs to its DID
		if document, err := g.files.read(path); err == nil {
			did = document.ID
		}
		if did != "" {
			dids[path], paths[did] = did, append(paths[did], path)
		}
	}
	for _, root := range g.roots {
		add(root)
		// The separator makes the walk enter a symbolic link, and skip a file.
		_ = filepath.WalkDir(root+string(filepath.Separator), func(path string, _ fs.DirEntry, err error) error {
			if visited++; err == nil && strings.EqualFold(filepath.Ext(path), ".json") {
				add(path)
			}
			return nil
		})
	}
	g.dids, g.paths = dids, paths
	if visited > few {
		g.nextScan = time.Now().Add(time.Duration(visited) * pausePerFile)
	}
}
