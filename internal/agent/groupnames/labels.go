package groupnames

import (
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/anpctl/anpctl/internal/home"
)

// Labels finds the names to show for many DIDs, and reads the file again only when it has changed.
// The zero value is ready, and is safe for concurrent use.
type Labels struct {
	mu    sync.Mutex
	read  fs.FileInfo
	names map[string]string
}

// Name is [List.Name] for the saved names. It returns "" if they cannot be read, since a DID can be shown without one.
func (l *Labels) Name(dir home.Dir, did string) string {
	now, err := os.Stat(dir.Groups())
	if dir == "" || err != nil {
		return ""
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !os.SameFile(l.read, now) || l.read.Size() != now.Size() || !l.read.ModTime().Equal(now.ModTime()) {
		list, err := Load(dir)
		if err != nil {
			return ""
		}
		l.read, l.names = now, make(map[string]string, len(list))
		for _, e := range slices.Backward(list) {
			l.names[e.DID] = e.Name
		}
	}
	return l.names[did]
}
