package keys

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/anpctl/anpctl/internal/home/atomicfile"
	"github.com/anpctl/anpctl/internal/wire"
)

// Published is a document in the tree of a static host.
type Published struct {
	DID  string `json:"did"`
	URL  string `json:"url"`
	File string `json:"file"`
}

// Publish writes documents below a web root, each where its DID says. A file with other content is
// [fs.ErrExist], unless replace is set. Every such conflict is found before anything is written.
func Publish(root string, replace bool, documents ...*Document) ([]Published, error) {
	var published []Published
	planned := map[string]*Document{} // by file, in lower case for the systems that ignore it
	for _, document := range documents {
		file, err := document.fileBelow(root)
		if err != nil {
			return nil, err
		}
		if other := planned[strings.ToLower(file)]; other != nil {
			if other.Equal(document) {
				continue
			}
			return nil, fmt.Errorf("the documents of %s and %s would both be %s", other.ID, document.ID, file)
		}
		if present, err := ReadDocument(file); !replace && !errors.Is(err, fs.ErrNotExist) && (err != nil || !present.Equal(document)) {
			return nil, errorOf(fs.ErrExist, "%s exists, and is not this document of %s", file, document.ID)
		}
		planned[strings.ToLower(file)] = document
		published = append(published, Published{document.ID, document.did.DocumentURL(), file})
	}
	for i, entry := range published {
		err := os.MkdirAll(filepath.Dir(entry.File), 0o755)
		if err == nil {
			err = atomicfile.Replace(entry.File, planned[strings.ToLower(entry.File)].indented(), 0o644)
		}
		if err != nil {
			return published[:i], err
		}
	}
	return published, nil
}

func (d *Document) fileBelow(root string) (string, error) {
	if d.did.host == "" {
		return "", fmt.Errorf("%s has no URL at which to publish it", d.ID)
	}
	path, _ := url.PathUnescape(d.did.DocumentPath())
	local, err := filepath.Localize(path[1:])
	if err != nil {
		return "", fmt.Errorf("the path of %s cannot be a file's on this system", d.ID)
	}
	return filepath.Join(root, local), nil
}

// indented lays the document out for a file, unless that would take it over the limit.
func (d *Document) indented() []byte {
	if text := append(wire.Indent(d.Raw), '\n'); len(text) <= MaxDocumentBytes {
		return text
	}
	return d.Raw
}

// Export writes did.json and each key's pair of files into a folder, under the names that the
// SDKs' fixtures have (key-1_private.pem, key-1_public.pem), and returns the paths. encode is
// [PrivateKey.PEM] or [PrivateKey.RawPEM]. If one of the files exists, none is written.
func (i *Identity) Export(folder string, encode func(*PrivateKey) []byte) ([]string, error) {
	type file struct {
		name    string
		content []byte
		mode    fs.FileMode
	}
	files := []file{{documentFile, i.Document.indented(), 0o644}}
	for n, held := range i.held {
		_, stem := SplitKeyID(held.Method.ID)
		if CheckName(stem) != nil {
			stem = fmt.Sprintf("unnamed-%d", n+1)
		}
		files = append(files, file{stem + "_private.pem", encode(held.Key), 0o600}, file{stem + "_public.pem", held.Key.public.PEM(), 0o644})
	}
	for _, f := range files {
		if _, err := os.Lstat(filepath.Join(folder, f.name)); err == nil {
			return nil, errorOf(fs.ErrExist, "%s exists, and is never overwritten", filepath.Join(folder, f.name))
		}
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	var paths []string
	for _, f := range files {
		path := filepath.Join(folder, f.name)
		if err := atomicfile.Create(path, f.content, f.mode); err != nil {
			return paths, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}
