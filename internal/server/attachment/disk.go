package attachment

import (
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/wire"
)

// partSuffix marks a file that is still being uploaded.
const partSuffix = ".part"

// disk is the folder of objects, with an account of its space.
type disk struct {
	folder string
	limit  int64

	mu       sync.Mutex
	stored   int64 // in whole files
	reserved int64 // by uploads under way
}

func (d *disk) path(name string) string { return filepath.Join(d.folder, name) }

// reserve takes space for an upload, or refuses it.
func (d *disk) reserve(size int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if size > d.limit-d.stored-d.reserved {
		d.recount() // the user may have deleted files
	}
	if free := max(d.limit-d.stored-d.reserved, 0); size > free {
		return profile.Refuse(codeTooLarge, "storage", "", "P7 §12",
			"delete old files from objects/ in the endpoint's home, or start it with a larger --storage-limit",
			"the endpoint's storage is full: %s of its %s are free (max_total_object_bytes)",
			wire.Size(free), wire.Size(d.limit))
	}
	d.reserved += size
	return nil
}

func (d *disk) release(size int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reserved -= size
}

func (d *disk) recount() {
	files, _ := os.ReadDir(d.folder) // an upload reports a folder that cannot be used
	d.stored = 0
	for _, file := range files {
		if info, err := file.Info(); err == nil && !strings.HasSuffix(file.Name(), partSuffix) {
			d.stored += info.Size()
		}
	}
}

// keep gives a finished upload its name, durably.
func (d *disk) keep(name string, size int64) error {
	d.mu.Lock()
	err := os.Rename(d.path(name+partSuffix), d.path(name))
	if err == nil {
		d.stored += size
	}
	d.mu.Unlock()
	if folder, err := os.Open(d.folder); err == nil {
		_ = folder.Sync() // Windows cannot
		folder.Close()
	}
	return err
}

// remove ignores "". What it cannot delete is deleted on the next start.
func (d *disk) remove(names ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, name := range names {
		info, err := os.Stat(d.path(name))
		if name != "" && err == nil && os.Remove(d.path(name)) == nil && !strings.HasSuffix(name, partSuffix) {
			d.stored -= info.Size()
		}
	}
}

func (h *Host) tooLarge(pointer string) error {
	return profile.Refuse(codeTooLarge, "object-size", pointer, "P7 §12",
		"send a smaller file, or start the endpoint with a larger --object-limit",
		"the object is over the limit of %s (max_object_bytes)", wire.Size(h.ObjectBytes))
}
