// Package atomicfile writes files and folders that appear whole or not at all, whatever crashes
// and whoever else is writing. A temporary file is beside its target, under a name that begins
// with a dot.
package atomicfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Create writes a new file. If the name is taken, the error is [fs.ErrExist] and nothing changes.
func Create(path string, content []byte, mode fs.FileMode) error {
	return place(path, content, mode, func(temp, path string) error {
		err := os.Link(temp, path)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return write(path, content, mode) // FAT and some network file systems have no links
		}
		return err
	})
}

// Replace writes a file in place of any that has that name.
func Replace(path string, content []byte, mode fs.FileMode) error {
	return place(path, content, mode, os.Rename)
}

func place(path string, content []byte, mode fs.FileMode, move func(temp, path string) error) error {
	temp := tempName(path)
	defer discard(temp)
	if err := write(temp, content, mode); err != nil {
		return writeError(path, err)
	}
	if err := move(temp, path); err != nil {
		return writeError(path, err)
	}
	syncFolder(filepath.Dir(path))
	return nil
}

// CreateFolder makes a new folder of at least one file, all for the owner alone. If the name is
// taken, the error is [fs.ErrExist] and nothing changes.
func CreateFolder(path string, files map[string][]byte) error {
	temp := tempName(path)
	if err := os.Mkdir(temp, 0o700); err != nil {
		return writeError(path, err)
	}
	defer discard(temp)
	for name, content := range files {
		if err := write(filepath.Join(temp, name), content, 0o600); err != nil {
			return writeError(path, err)
		}
	}
	syncFolder(temp)
	// No system renames a folder over one that holds files, but each has its own error for that.
	if err := os.Rename(temp, path); err != nil {
		if _, statErr := os.Lstat(path); statErr == nil {
			err = fs.ErrExist
		}
		return writeError(path, err)
	}
	syncFolder(filepath.Dir(path))
	return nil
}

// RemoveFolder removes a folder so that nobody finds a part of it under its name.
func RemoveFolder(path string) error {
	renamed := tempName(path)
	if err := os.Rename(path, renamed); err != nil {
		return err
	}
	syncFolder(filepath.Dir(path))
	return os.RemoveAll(renamed)
}

// Sweep removes from a folder the temporary files that crashes left there, if they are older than age.
func Sweep(folder string, age time.Duration) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), tempPrefix) {
			continue
		}
		// If its writer is alive after all, that write fails; it does not land half deleted.
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) >= age {
			_ = RemoveFolder(filepath.Join(folder, entry.Name()))
		}
	}
}

const tempPrefix = ".tmp-"

func tempName(path string) string { return filepath.Join(filepath.Dir(path), tempPrefix+rand.Text()) }

func discard(temp string) { _ = os.RemoveAll(temp) }

func write(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		discard(path)
	}
	return err
}

// syncFolder makes a change of names survive a power cut, where the system can: Windows cannot.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync()
		folder.Close()
	}
}

// writeError names the target in an error, since the temporary name means nothing to the user.
func writeError(path string, err error) error {
	return &fs.PathError{Op: "write", Path: path, Err: cmp.Or(errors.Unwrap(err), err)}
}
