// Package export writes identities to files outside the home: for a static host, or for an SDK.
package export

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/anpctl/anpctl/internal/home/atomicfile"
	"github.com/anpctl/anpctl/internal/text/errkind"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// indented lays the document out for a file, unless that would take it over the limit.
func indented(d *keys.Document) []byte {
	if text := append(wire.Indent(d.Raw), '\n'); len(text) <= keys.MaxDocumentBytes {
		return text
	}
	return d.Raw
}

// Identity writes did.json and each key's pair of files into a folder, under the names that the
// SDKs' fixtures have (key-1_private.pem, key-1_public.pem), and returns the paths. Earlier DIDs get
// a subfolder each. encode is [keys.PrivateKey.PEM] or [keys.PrivateKey.RawPEM]. If one of the files
// exists, none is written.
func Identity(i *keys.Identity, folder string, encode func(*keys.PrivateKey) []byte) ([]string, error) {
	files := identityFiles(i, folder, encode)
	for n, earlier := range i.Earlier {
		files = append(files, identityFiles(earlier, earlierFolder(folder, n), encode)...)
	}
	for _, f := range files {
		if _, err := os.Lstat(f.path); err == nil {
			return nil, errkind.Errorf(fs.ErrExist, "%s exists, and is never overwritten", f.path)
		}
	}
	var paths []string
	for _, f := range files {
		if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
			return paths, err
		}
		if err := atomicfile.Create(f.path, f.content, f.mode); err != nil {
			return paths, err
		}
		paths = append(paths, f.path)
	}
	return paths, nil
}

type file struct {
	path    string
	content []byte
	mode    fs.FileMode
}

func identityFiles(i *keys.Identity, folder string, encode func(*keys.PrivateKey) []byte) []file {
	files := []file{{filepath.Join(folder, "did.json"), indented(i.Document), 0o644}}
	for n, held := range i.Keys() {
		_, stem := keys.SplitKeyID(held.Method.ID)
		if keys.CheckName(stem) != nil {
			stem = fmt.Sprintf("unnamed-%d", n+1)
		}
		files = append(files,
			file{filepath.Join(folder, stem+privateSuffix), encode(held.Key), 0o600},
			file{filepath.Join(folder, stem+"_public.pem"), held.Key.Public().PEM(), 0o644})
	}
	return files
}

const privateSuffix = "_private.pem"

func earlierFolder(folder string, n int) string {
	return filepath.Join(folder, fmt.Sprintf("earlier-%d", n+1))
}

// ImportEarlier gives an identity the earlier DIDs that [Identity] wrote into a folder, if it wrote any.
func ImportEarlier(i *keys.Identity, folder string) error {
	count := 0
	for ; ; count++ {
		if _, err := os.Stat(earlierFolder(folder, count)); err != nil {
			break
		}
	}
	for n := count - 1; n >= 0; n-- {
		own := earlierFolder(folder, n)
		document, err := keys.ReadDocument(filepath.Join(own, "did.json"))
		if err != nil {
			return err
		}
		private, err := readKeys(own)
		if err == nil {
			err = i.AddEarlier(document, private...)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", own, err)
		}
	}
	return nil
}

func readKeys(folder string) (private []*keys.PrivateKey, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), privateSuffix) {
			continue
		}
		text, readErr := wire.ReadTextFile(filepath.Join(folder, entry.Name()), keys.MaxDocumentBytes)
		found, parseErr := keys.ParsePrivateKeys(text)
		private, err = append(private, found...), cmp.Or(err, readErr, parseErr)
	}
	return private, err
}
