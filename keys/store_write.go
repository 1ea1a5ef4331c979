package keys

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/anpctl/anpctl/internal/home/atomicfile"
	"github.com/anpctl/anpctl/internal/text/errkind"
)

// writingFile exists during a write, so that a crash cannot leave an outdated index valid.
const writingFile = ".writing"

// locked runs work under the lock that all writers share. Readers take none.
func (s *Store) locked(work func() error) error {
	if err := os.MkdirAll(s.folder, 0o700); err != nil {
		return err
	}
	lock := flock.New(s.home.IdentityLock())
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("could not lock the identities: %w", err)
	}
	defer lock.Close()
	return work()
}

// write makes a change so that every reader notices it.
func (s *Store) write(change func() error) error {
	marker := filepath.Join(s.folder, writingFile)
	if err := os.WriteFile(marker, nil, 0o600); err != nil {
		return err
	}
	defer func() {
		_ = os.Remove(marker)
		s.announce()
	}()
	return change()
}

// checkFree refuses an identity if one of its DIDs has another document under another name, or if one
// of its handles is or was another's.
func (s *Store) checkFree(index *storeIndex, r record, identity *Identity) error {
	for _, own := range append([]*Identity{identity}, identity.Earlier...) {
		for _, twin := range s.withDID(index, own.Document.ID) {
			other, err := twin.readDocument(own.Document.ID)
			if twin.folder == r.folder || err != nil || other.Equal(own.Document) {
				continue
			}
			advice := ""
			if _, err := os.Stat(r.folder); err == nil {
				advice = "; a DID can change only while it has one name, so remove " + twin.Name + " first"
			}
			return errkind.Errorf(ErrExists, "%s is already the DID of %s, with another document%s", other.ID, twin.Name, advice)
		}
	}
	for _, handle := range r.Handles {
		for _, other := range s.withHandle(index, handle.Path(), func(h OwnHandle) bool { return h.Handle == handle.Handle }) {
			if other.folder != r.folder && other.DID != r.DID {
				return errkind.Errorf(ErrExists, "the handle %s is or was that of %s, and a handle never passes to another identity",
					handle.Handle, other.Name)
			}
		}
	}
	return nil
}

// put writes an identity. It is nil if only the settings change.
func (s *Store) put(r record, identity *Identity, added bool, change func() error) error {
	index := s.current()
	if identity != nil {
		if err := s.checkFree(index, r, identity); err != nil {
			return err
		}
	}
	err := s.write(change)
	if err == nil {
		s.extend(index, r, added)
	}
	return err
}

// Add stores a new identity. If its name is taken, or its DID has another document here, the error is [ErrExists].
func (s *Store) Add(identity *Identity) error {
	if err := cmp.Or(CheckName(identity.Name), identity.Settings.check()); err != nil {
		return err
	}
	return s.locked(func() error {
		r := record{Version: 1, Name: identity.Name, Created: time.Now().UTC()}
		r.folder = s.Folder(r.Name)
		if r.describe(identity); len(r.Earlier) > 0 {
			r.Version = storeVersion // a release that knows only version 1 would not find the inbox
		}
		files := identityFiles(identity)
		files[recordFile] = indented(r)
		err := s.put(r, identity, true, func() error { return atomicfile.CreateFolder(r.folder, files) })
		if errors.Is(err, fs.ErrExist) {
			return errkind.Errorf(ErrExists, "an identity named %s exists already, and a key is never replaced", r.Name)
		}
		return err
	})
}

// Update calls change on the stored identity and saves the result, all under a lock. Readers, and the
// store after a crash, have either the old identity or the new one. If change fails, nothing is saved.
//
// change may set Settings and Document. To change the keys or the DID, it overwrites the identity with
// one from [Identity.Edit] or [Identity.Rotate], or with one from [ImportIdentity] to which it carries the
// settings over. The name stays. It must not write to the store.
func (s *Store) Update(name string, change func(*Identity) error) error {
	if err := s.find(name); err != nil {
		return err
	}
	return s.locked(func() error {
		r, identity, err := readConsistent(s.Folder(name), record.readIdentity)
		if err != nil {
			return err
		}
		old := *identity
		if err := change(identity); err != nil {
			return err
		}
		if identity.Settings != old.Settings {
			err = identity.Settings.check()
		}
		switch {
		case err != nil:
			return err
		case !bytes.Equal(identity.Document.Raw, old.Document.Raw), !bytes.Equal(identity.keyFile(), old.keyFile()):
			r.Handles = old.Handles() // a record from before there were handles has none
			return s.revise(r, identity)
		case identity.Settings == old.Settings:
			return nil
		}
		return s.put(r, nil, false, func() error {
			return atomicfile.Replace(r.path(settingsFile), indented(identity.Settings), 0o600)
		})
	})
}

// revise writes the identity's files to a new folder, and then switches the record over to it.
func (s *Store) revise(r record, identity *Identity) error {
	if _, err := assemble(r.Name, identity.Document, identity.privateKeys()); err != nil {
		return err
	}
	if err := identity.Document.Check(); err != nil {
		return err
	}
	r.removeUnused()
	r.Version, r.Revision = storeVersion, r.Revision+1
	r.describe(identity)
	err := s.put(r, identity, false, func() error {
		if err := atomicfile.CreateFolder(r.path(""), identityFiles(identity)); err != nil {
			return err
		}
		return atomicfile.Replace(filepath.Join(r.folder, recordFile), indented(r), 0o600)
	})
	if err == nil {
		r.removeUnused()
	}
	return err
}

// Use makes an identity the default.
func (s *Store) Use(name string) error {
	identity, err := s.Get(name)
	if err != nil {
		return err
	}
	return atomicfile.Replace(s.defaultFile(), []byte(identity.Name+"\n"), 0o600)
}

// Remove deletes an identity and its keys permanently. It need not be readable.
func (s *Store) Remove(name string) error {
	if err := s.find(name); err != nil {
		return err
	}
	return s.locked(func() error {
		if err := s.write(func() error { return atomicfile.RemoveFolder(s.Folder(name)) }); err != nil {
			return err
		}
		atomicfile.Sweep(s.folder, time.Minute) // a crash may have left a copy of the key
		// Otherwise a later identity with that name would become the default.
		if chosen, _ := s.chosen(); strings.EqualFold(chosen, name) {
			return os.Remove(s.defaultFile())
		}
		return nil
	})
}
