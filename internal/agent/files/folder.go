package files

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Folder takes downloads. It is made when the first one starts.
type Folder struct {
	Path string

	numbers map[string]int // by name: how many of its variants are known to be taken
}

// draft is a download that has no name yet, or only a temporary one.
type draft struct {
	*os.File
	temp string
}

func (f *Folder) newDraft() (*draft, error) {
	if err := os.MkdirAll(f.Path, 0o777); err != nil {
		return nil, err
	}
	if file := createUnnamed(f.Path); file != nil {
		return &draft{File: file}, nil
	}
	return f.newNamedDraft()
}

func (f *Folder) newNamedDraft() (*draft, error) {
	temp := filepath.Join(f.Path, ".anpctl-"+rand.Text()+".part")
	file, err := os.OpenFile(temp, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, &fs.PathError{Op: "write to", Path: f.Path, Err: errors.Unwrap(err)}
	}
	return &draft{file, temp}, nil
}

// discard may be called on nil, and more than once. A published file keeps its name.
func (d *draft) discard() {
	if d == nil {
		return
	}
	if d.Close(); d.temp != "" {
		_ = os.Remove(d.temp)
	}
}

// publish gives a draft the name, or the first free one of NAME-1.EXT, NAME-2.EXT and so on.
func (f *Folder) publish(d *draft, name string) (string, error) {
	if err := d.Sync(); err != nil { // or a power cut could leave the name with part of the bytes
		return "", err
	}
	if d.temp != "" { // Windows moves no open file
		if err := d.Close(); err != nil {
			return "", err
		}
	}
	if f.numbers == nil {
		f.numbers = map[string]int{}
	}
	stem, extension := splitExtension(name)
	for n := f.numbers[name]; ; n++ {
		path := filepath.Join(f.Path, name)
		if n > 0 {
			path = filepath.Join(f.Path, fmt.Sprintf("%s-%d%s", stem, n, extension))
			f.numbers[name] = n
		}
		if err := d.link(path); !errors.Is(err, fs.ErrExist) {
			if err != nil {
				return "", &fs.PathError{Op: "write", Path: path, Err: cmp.Or(errors.Unwrap(err), err)}
			}
			return path, nil
		}
	}
}

// link fails with fs.ErrExist if anything has the name, even a dangling symbolic link.
func (d *draft) link(path string) error {
	if d.temp == "" {
		return linkUnnamed(d.File, path)
	}
	if err := os.Link(d.temp, path); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	// FAT and some network file systems have no links, so the name is reserved first.
	placeholder, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	placeholder.Close()
	if err = os.Rename(d.temp, path); err != nil {
		_ = os.Remove(path)
	}
	return err
}

// maxNameBytes leaves room for a number within the 255 bytes of most file systems.
const maxNameBytes = 240

// deviceName matches what Windows takes for a device, with any extension.
var deviceName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[0-9¹²³]) *(\.|$)`)
})

// SafeName turns a sender's file name into that of an ordinary, visible file in a folder. The rules
// are the same on every system, since a folder may be shared between them.
func SafeName(name string) string {
	name = strings.TrimRight(strings.ToValidUTF8(name, "_"), `/\`)
	name = strings.Map(func(char rune) rune {
		joiner := char == '\u200c' || char == '\u200d' // part of the spelling in several scripts
		if !joiner && unicode.In(char, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) || strings.ContainsRune(`<>:"|?*`, char) {
			return '_'
		}
		return char
	}, name[strings.LastIndexAny(name, `/\`)+1:])
	name = strings.TrimRight(strings.TrimSpace(name), ". ")
	if name == "" {
		return "attachment"
	}
	// A dot would hide the file, and a shell or a tool would act on it, as on a leading - or ~. HFS+ ignores joiners.
	if first, size := utf8.DecodeRuneInString(name); strings.ContainsRune(".-~\u200c\u200d", first) {
		name = "_" + name[size:]
	}
	if len(name) > maxNameBytes {
		stem, extension := splitExtension(name)
		name = strings.TrimRight(strings.ToValidUTF8(stem[:maxNameBytes-len(extension)], "")+extension, ". ")
	}
	if deviceName().MatchString(name) {
		name = "_" + name
	}
	return name
}

// splitExtension keeps ".tar.gz" together, and takes nothing long for an extension.
func splitExtension(name string) (stem, extension string) {
	if extension = filepath.Ext(name); len(extension) > 16 {
		return name, ""
	}
	if stem = strings.TrimSuffix(name, extension); strings.HasSuffix(stem, ".tar") {
		return strings.TrimSuffix(stem, ".tar"), ".tar" + extension
	}
	return stem, extension
}
