// Package export writes identities to files outside the home: for a static host, or for an SDK.
package export

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/anpctl/anpctl/internal/home/atomicfile"
	"github.com/anpctl/anpctl/internal/text/errkind"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// Published is a document in the tree of a static host.
type Published struct {
	DID  string `json:"did"`
	URL  string `json:"url"`
	File string `json:"file"`
}

// Publish writes documents below a web root, each where its DID says. A file with other content is
// [fs.ErrExist], unless replace is set. Every such conflict is found before anything is written.
func Publish(root string, replace bool, documents ...*keys.Document) ([]Published, error) {
	var published []Published
	planned := map[string]*keys.Document{} // by file, in lower case for the systems that ignore it
	for _, document := range documents {
		file, err := fileBelow(root, document)
		if err != nil {
			return nil, err
		}
		if other := planned[strings.ToLower(file)]; other != nil {
			if other.Equal(document) {
				continue
			}
			return nil, fmt.Errorf("the documents of %s and %s would both be %s", other.ID, document.ID, file)
		}
		present, err := keys.ReadDocument(file)
		if !replace && !errors.Is(err, fs.ErrNotExist) && (err != nil || !present.Equal(document)) {
			return nil, errkind.Errorf(fs.ErrExist, "%s exists, and is not this document of %s", file, document.ID)
		}
		planned[strings.ToLower(file)] = document
		published = append(published, Published{document.ID, document.DID().DocumentURL(), file})
	}
	for i, entry := range published {
		err := os.MkdirAll(filepath.Dir(entry.File), 0o755)
		if err == nil {
			err = atomicfile.Replace(entry.File, indented(planned[strings.ToLower(entry.File)]), 0o644)
		}
		if err != nil {
			return published[:i], err
		}
	}
	return published, nil
}

func fileBelow(root string, d *keys.Document) (string, error) {
	if d.DID().Host() == "" {
		return "", fmt.Errorf("%s has no URL at which to publish it", d.ID)
	}
	path, _ := url.PathUnescape(d.DID().DocumentPath())
	local, err := filepath.Localize(path[1:])
	if err != nil {
		return "", fmt.Errorf("the path of %s cannot be a file's on this system", d.ID)
	}
	return filepath.Join(root, local), nil
}

// indented lays the document out for a file, unless that would take it over the limit.
func indented(d *keys.Document) []byte {
	if text := append(wire.Indent(d.Raw), '\n'); len(text) <= keys.MaxDocumentBytes {
		return text
	}
	return d.Raw
}

// Identity writes did.json and each key's pair of files into a folder, under the names that the
// SDKs' fixtures have (key-1_private.pem, key-1_public.pem), and returns the paths. encode is
// [keys.PrivateKey.PEM] or [keys.PrivateKey.RawPEM]. If one of the files exists, none is written.
func Identity(i *keys.Identity, folder string, encode func(*keys.PrivateKey) []byte) ([]string, error) {
	type file struct {
		name    string
		content []byte
		mode    fs.FileMode
	}
	files := []file{{"did.json", indented(i.Document), 0o644}}
	for n, held := range i.Keys() {
		_, stem := keys.SplitKeyID(held.Method.ID)
		if keys.CheckName(stem) != nil {
			stem = fmt.Sprintf("unnamed-%d", n+1)
		}
		files = append(files,
			file{stem + "_private.pem", encode(held.Key), 0o600},
			file{stem + "_public.pem", held.Key.Public().PEM(), 0o644})
	}
	for _, f := range files {
		if _, err := os.Lstat(filepath.Join(folder, f.name)); err == nil {
			return nil, errkind.Errorf(fs.ErrExist, "%s exists, and is never overwritten",
				filepath.Join(folder, f.name))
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
