// Package groupnames stores the names that a home has for groups. All of its identities share them,
// and any number of processes may use them at once.
package groupnames

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/home/atomicfile"
	"github.com/anpctl/anpctl/internal/text/safetext"
)

const version = 1

// Entry is a saved name.
type Entry struct {
	Name string `json:"name"`
	DID  string `json:"did"`
}

// List is the saved names, oldest first.
type List []Entry

type file struct {
	Version int  `json:"version"`
	Groups  List `json:"groups"`
}

// DID returns the group with a name, in any letter case, or "".
func (l List) DID(name string) string {
	if i := slices.IndexFunc(l, func(e Entry) bool { return strings.EqualFold(e.Name, name) }); i >= 0 {
		return l[i].DID
	}
	return ""
}

// Name returns a group's first name, or "".
func (l List) Name(did string) string {
	if i := slices.IndexFunc(l, func(e Entry) bool { return e.DID == did }); i >= 0 {
		return l[i].Name
	}
	return ""
}

// CheckFree returns an error unless a name is valid, and is not that of another group than did.
func (l List) CheckFree(name, did string) error {
	switch taken := l.DID(name); {
	case name == "" || len(name) > 128 || name != strings.TrimSpace(name) || name[0] == '-' ||
		strings.ContainsAny(name, ":@") || safetext.Escape(name) != name:
		return fmt.Errorf(`%s cannot name a group: use 1 to 128 bytes of printable text, `+
			`without ":", "@" or a leading "-"`, safetext.Quote(name))
	case taken != "" && taken != did:
		return fmt.Errorf(`this home has a group %s already; choose another name, or free it with "anpctl group forget"`,
			safetext.Quote(name))
	}
	return nil
}

// Load reads the names. It takes no lock, since the file is always replaced whole.
func Load(dir home.Dir) (List, error) {
	text, err := os.ReadFile(dir.Groups())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var f file
	if err == nil {
		err = json.Unmarshal(text, &f)
	}
	if f.Version > version {
		err = fmt.Errorf("it has format version %d, and this anpctl reads up to %d; upgrade anpctl", f.Version, version)
	} else if err == nil && f.Version < 1 {
		err = errors.New("it states no format version")
	}
	if err != nil {
		return nil, fmt.Errorf("could not read the group names in %s: %w", dir.Groups(), err)
	}
	return f.Groups, nil
}

// Save gives a group a name that no other group has.
func Save(dir home.Dir, name, did string) error {
	return update(dir, func(l List) (List, error) {
		if err := l.CheckFree(name, did); err != nil || l.DID(name) == did {
			return l, err
		}
		return append(l, Entry{name, did}), nil
	})
}

// Forget removes a name.
func Forget(dir home.Dir, name string) error {
	return update(dir, func(l List) (List, error) {
		if l.DID(name) == "" {
			return nil, fmt.Errorf(`this home has no group %s; "anpctl group list" shows them`, safetext.Quote(name))
		}
		return slices.DeleteFunc(l, func(e Entry) bool { return strings.EqualFold(e.Name, name) }), nil
	})
}

func update(dir home.Dir, change func(List) (List, error)) error {
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return err
	}
	lock := flock.New(dir.GroupsLock(), flock.SetPermissions(0o600))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	list, err := Load(dir)
	if err != nil {
		return err
	}
	if list, err = change(list); err != nil {
		return err
	}
	text, err := json.Marshal(file{version, list}, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return atomicfile.Replace(dir.Groups(), append(text, '\n'), 0o600)
}
