package keys

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/internal/wire"
)

// An identity is a folder of these files. Only the settings are ever written again.
const (
	recordFile   = "identity.json"
	documentFile = "did.json"
	keyFile      = "key.pem"
	settingsFile = "settings.json"

	storeVersion = 1
)

// record is the content of recordFile. Its version is that of the whole folder.
type record struct {
	Version int       `json:"version"`
	Name    string    `json:"name"`
	DID     string    `json:"did"`
	Created time.Time `json:"created"`
}

func identityFiles(identity *Identity) map[string][]byte {
	var blocks []byte
	for _, held := range identity.held {
		blocks = append(blocks, held.Key.PEM()...)
	}
	if blocks == nil { // the caller has filled in the Identity itself
		blocks = identity.Key.PEM()
	}
	files := map[string][]byte{
		recordFile:   indented(record{storeVersion, identity.Name, identity.DID, time.Now().UTC()}),
		documentFile: identity.Document.Raw,
		keyFile:      blocks,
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
		return fmt.Errorf("%s has format version %d, and this anpctl reads up to %d; upgrade anpctl", path, version, storeVersion)
	}
	if err = cmp.Or(err, json.Unmarshal(text, value)); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

func readRecord(folder string) (record, error) {
	var r record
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

func (r record) readDocument(folder string) (*Document, error) {
	path := filepath.Join(folder, documentFile)
	document, err := ReadDocument(path)
	if err == nil && document.ID != r.DID {
		return nil, fmt.Errorf("%s is not the document of %s", path, r.DID)
	}
	return document, err
}

func (r record) readIdentity(folder string) (*Identity, error) {
	document, err := r.readDocument(folder)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(folder, keyFile)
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
	if err := readJSON(filepath.Join(folder, settingsFile), &identity.Settings); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return identity, nil
}
