package keys

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/internal/home/atomicfile"
	"github.com/anpctl/anpctl/internal/wire"
)

// An identity is a folder of these files. In version 2, all but the record are in a subfolder that the
// record names, so that replacing the record replaces them together.
const (
	recordFile   = "identity.json"
	documentFile = "did.json"
	keyFile      = "key.pem"
	settingsFile = "settings.json"

	revisionPrefix = "revision-"
	storeVersion   = 2
)

// record is the content of recordFile. Its version is that of the whole folder.
type record struct {
	Version  int       `json:"version"`
	Name     string    `json:"name"`
	DID      string    `json:"did"`
	Created  time.Time `json:"created"`
	Revision int       `json:"revision,omitzero"`

	Earlier []string    `json:"earlier_dids,omitempty"` // oldest first; see earlierPrefix
	Handles []OwnHandle `json:"handles,omitempty"`

	folder string
}

func (r record) dids() []string { return append(slices.Clone(r.Earlier), r.DID) }

// earlierPrefix begins the names of the document and the key file of the record's nth earlier DID.
func earlierPrefix(n int) string { return "earlier-" + strconv.Itoa(n+1) + "." }

// prefix is that of the files of one of the record's DIDs.
func (r record) prefix(did string) string {
	if n := slices.Index(r.Earlier, did); n >= 0 {
		return earlierPrefix(n)
	}
	return ""
}

// describe sets what the record says of an identity.
func (r *record) describe(identity *Identity) {
	r.DID, r.Earlier = identity.Document.ID, identity.DIDs()[:len(identity.Earlier)]
	if len(r.Handles) == 0 {
		r.Handles = identity.handles
	}
	isFirst := len(r.Handles) == 0
	if r.Handles = bindHandles(r.Handles, identity.Document); isFirst {
		for n := range r.Handles { // a backup has no generations, and each rotation had raised them
			r.Handles[n].Generation += len(r.Earlier)
		}
	}
	identity.handles = r.Handles
}

// path returns where a file of the record's revision is.
func (r record) path(file string) string {
	if r.Revision == 0 {
		return filepath.Join(r.folder, file)
	}
	return filepath.Join(r.folder, revisionPrefix+strconv.Itoa(r.Revision), file)
}

// removeUnused deletes other revisions and what a crash left, since they hold keys. It needs the lock.
func (r record) removeUnused() {
	atomicfile.Sweep(r.folder, 0)
	entries, _ := os.ReadDir(r.folder)
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(r.folder, entry.Name())
		replaced := r.Revision > 0 && slices.Contains([]string{documentFile, keyFile, settingsFile}, name) ||
			r.Revision > 0 && strings.HasPrefix(name, "earlier-")
		if replaced || strings.HasPrefix(name, revisionPrefix) && path != r.path("") {
			_ = os.RemoveAll(path)
		}
	}
}

// privateKeys includes Key, which a caller may have set.
func (i *Identity) privateKeys() (keys []*PrivateKey) {
	for _, held := range i.held {
		keys = append(keys, held.Key)
	}
	if !slices.ContainsFunc(keys, func(key *PrivateKey) bool { return key.public.Equal(i.Key.public) }) {
		keys = append(keys, i.Key)
	}
	return keys
}

func (i *Identity) keyFile() (blocks []byte) {
	for _, key := range i.privateKeys() {
		blocks = append(blocks, key.PEM()...)
	}
	return blocks
}

func identityFiles(identity *Identity) map[string][]byte {
	files := map[string][]byte{documentFile: identity.Document.Raw, keyFile: identity.keyFile()}
	for n, earlier := range identity.Earlier {
		files[earlierPrefix(n)+documentFile], files[earlierPrefix(n)+keyFile] = earlier.Document.Raw, earlier.keyFile()
	}
	if identity.Settings != (Settings{}) {
		files[settingsFile] = indented(identity.Settings)
	}
	return files
}

func indented[T record | Settings](value T) []byte {
	text, _ := json.Marshal(value) // both hold only checked text
	return append(wire.Indent(text), '\n')
}

// readJSON looks at the version first, since a later format may give any other member a new shape.
func readJSON[T record | Settings](path string, value *T) error {
	text, err := wire.ReadTextFile(path, MaxDocumentBytes)
	if err != nil {
		return err
	}
	object, err := wire.ParseObject(text)
	if version, _ := object.Get("version").Int(); version > storeVersion {
		return fmt.Errorf("%s has format version %d, and this anpctl reads up to %d; upgrade anpctl",
			path, version, storeVersion)
	}
	if err = cmp.Or(err, json.Unmarshal(text, value)); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

func readRecord(folder string) (record, error) {
	r := record{folder: folder}
	path := filepath.Join(folder, recordFile)
	if err := readJSON(path, &r); err != nil {
		return r, err
	}
	if r.Version < 1 {
		return r, fmt.Errorf("%s is damaged: it has no version", path)
	}
	if name := filepath.Base(folder); !strings.EqualFold(name, r.Name) {
		r.Name = name // the user has renamed the folder
	}
	return r, nil
}

// readConsistent reads an identity's files, and reads them again if an update replaced them meanwhile.
func readConsistent[T any](folder string, read func(record) (*T, error)) (record, *T, error) {
	r, err := readRecord(folder)
	for err == nil {
		value, readErr := read(r)
		before := r
		if r, err = readRecord(folder); err == nil && r.Revision == before.Revision && r.Created.Equal(before.Created) {
			return r, value, readErr
		}
	}
	return r, nil, err
}

func (r record) readDocument(did string) (*Document, error) {
	path := r.path(r.prefix(did) + documentFile)
	document, err := ReadDocument(path)
	if err == nil && document.ID != did {
		return nil, fmt.Errorf("%s is not the document of %s", path, did)
	}
	return document, err
}

func (r record) readKeys(did string) (*Identity, error) {
	document, err := r.readDocument(did)
	if err != nil {
		return nil, err
	}
	path := r.path(r.prefix(did) + keyFile)
	text, err := wire.ReadTextFile(path, MaxDocumentBytes)
	if err != nil {
		return nil, err
	}
	keys, err := ParsePrivateKeys(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	identity, err := assemble(r.Name, document, keys)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return identity, nil
}

func (r record) readIdentity() (*Identity, error) {
	identity, err := r.readKeys(r.DID)
	if err != nil {
		return nil, err
	}
	for _, did := range r.Earlier {
		earlier, err := r.readKeys(did)
		if err != nil {
			return nil, err
		}
		identity.Earlier = append(identity.Earlier, earlier)
	}
	identity.handles = r.Handles
	if err := readJSON(r.path(settingsFile), &identity.Settings); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return identity, nil
}
