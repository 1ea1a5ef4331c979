package keys

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/text/errkind"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// Documents is a fixed set of documents, and a [Resolver] for those and for any did:key.
type Documents struct {
	byID    map[string]*Document
	didKeys cache
}

// NewDocuments makes a set. Of two documents with one id, the later counts.
func NewDocuments(documents ...*Document) *Documents {
	set := &Documents{byID: make(map[string]*Document, len(documents))}
	for _, document := range documents {
		set.byID[document.ID] = document
	}
	return set
}

// LoadDocuments reads documents from files, and from the *.json files in and below folders. JSON
// of another kind is skipped in a folder. Two different documents for one DID are an error.
func LoadDocuments(paths ...string) (*Documents, error) {
	set, origins := NewDocuments(), map[string]string{}
	add := func(path string) error {
		document, err := ReadDocument(path)
		if err != nil {
			return err
		}
		if earlier := set.byID[document.ID]; earlier != nil && !earlier.Equal(document) {
			return fmt.Errorf("%s and %s are different documents for %s", origins[document.ID], path, document.ID)
		}
		set.byID[document.ID], origins[document.ID] = document, path
		return nil
	}
	for _, path := range paths {
		load := add
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			load = func(folder string) error { return loadFolder(folder, add) }
		}
		if err := load(path); err != nil {
			return nil, err
		}
	}
	return set, nil
}

func loadFolder(folder string, add func(path string) error) error {
	found := false
	// The separator makes the walk enter a folder that is given by a symbolic link.
	err := filepath.WalkDir(folder+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.EqualFold(filepath.Ext(path), ".json") {
			return err
		}
		if err = add(path); errors.Is(err, errNotDocument) {
			return nil
		}
		found = true
		return err
	})
	if err == nil && !found {
		return fmt.Errorf("%s holds no DID document in a *.json file", folder)
	}
	return err
}

// ReadDocument reads a document from a file, in UTF-8 or UTF-16. Its errors name the file.
func ReadDocument(path string) (*Document, error) {
	text, err := wire.ReadTextFile(path, MaxDocumentBytes)
	if err != nil {
		return nil, err
	}
	document, err := ParseDocument(text)
	if err != nil {
		return nil, wire.Locate(err, path, text)
	}
	document.Source = path
	return document, nil
}

// Equal reports whether both are the same document, whatever their layout.
func (d *Document) Equal(other *Document) bool {
	mine, _ := wire.Canonical(d.Raw)
	theirs, _ := wire.Canonical(other.Raw)
	return bytes.Equal(mine, theirs) && d.Deactivated == other.Deactivated && (d.invalid == nil) == (other.invalid == nil)
}

// All returns the documents of the set, sorted by id.
func (s *Documents) All() []*Document {
	return slices.SortedFunc(maps.Values(s.byID), func(a, b *Document) int { return strings.Compare(a.ID, b.ID) })
}

// Resolve implements [Resolver]. A DID that is not in the set is [ErrNotFound].
func (s *Documents) Resolve(ctx context.Context, did string) (*Document, error) {
	if document := s.byID[did]; document != nil {
		return document, nil
	}
	if !strings.HasPrefix(did, didKeyPrefix) {
		return nil, errkind.Errorf(ErrNotFound, "no document was given for %s%s",
			safetext.Clip(did, maxDID), portHint(did))
	}
	return s.didKeys.get(ctx, did, time.Now(), expandDIDKey)
}

// Hint returns a clause for an error about a DID that has no given document, naming the most similar
// DID that has one. It returns "" if no document was given, or that of the DID was.
func (r *WebResolver) Hint(did string) string {
	s := r.options.Given
	if s.byID[did] != nil {
		return ""
	}
	var nearest string
	best := -1
	for id := range s.byID {
		if score := sharedEnds(id, did); score > best || score == best && id < nearest {
			nearest, best = id, score
		}
	}
	switch len(s.byID) {
	case 0:
		return ""
	case 1:
		return "; the given document has the id " + nearest
	}
	return fmt.Sprintf("; of the %d given documents, the nearest has the id %s", len(s.byID), nearest)
}

// sharedEnds counts the bytes that two texts have in common at their starts and at their ends.
func sharedEnds(a, b string) int {
	head, tail, most := 0, 0, min(len(a), len(b))
	for head < most && a[head] == b[head] {
		head++
	}
	for head+tail < most && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head + tail
}

func (s *Documents) covers(did string) bool {
	return s.byID[did] != nil || strings.HasPrefix(did, didKeyPrefix)
}

func expandDIDKey(_ context.Context, text string) (*Document, time.Duration, error) {
	did, err := ParseDID(text)
	if err != nil {
		return nil, 0, errkind.Wrap(ErrNotFound, err)
	}
	document, err := keyDocument(did.key())
	if err != nil {
		return nil, 0, errkind.Errorf(ErrNotFound, "%s: %w", did, err)
	}
	return document, time.Hour, nil
}

// Invalidate implements [Resolver]. The set never changes.
func (*Documents) Invalidate(string) bool { return false }
