package inbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ImportHeld moves in the messages that releases without an inbox kept in a folder, a frame to a
// file. A crash half way imports some twice, and the copies are then judged to be repeats.
func (b *Inbox) ImportHeld(folder string) error {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), ".v1.json") {
			files = append(files, info)
		}
	}
	slices.SortStableFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	if err != nil {
		return err
	}
	err = b.Update(func(tx *Tx) error {
		for _, file := range files {
			frame, err := os.ReadFile(filepath.Join(folder, file.Name()))
			if err == nil {
				_, err = tx.add(frame, file.ModTime())
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) { // another process has just imported it
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := os.Remove(filepath.Join(folder, file.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	// These fail while the folders hold anything else.
	_ = os.Remove(folder)
	_ = os.Remove(filepath.Dir(folder))
	return nil
}
