package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/dev/testenv"
)

func names(t *testing.T, folder string) []string {
	t.Helper()
	entries, err := os.ReadDir(folder)
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	for _, entry := range entries {
		all = append(all, entry.Name())
	}
	return all
}

func TestOneOfManyCreatorsWins(t *testing.T) {
	creators := map[string]func(path string, content []byte) error{
		"": func(path string, content []byte) error { return Create(path, content, 0o600) },
		"inner": func(path string, content []byte) error {
			return CreateFolder(path, map[string][]byte{"inner": content})
		},
	}
	for inner, create := range creators {
		folder := t.TempDir()
		errs := make([]error, 8)
		var group sync.WaitGroup
		for i := range errs {
			group.Go(func() { errs[i] = create(filepath.Join(folder, "target"), []byte(strconv.Itoa(i))) })
		}
		group.Wait()
		path := filepath.Join(folder, "target", inner)
		winner := string(testenv.Read(t, path))
		for i, err := range errs {
			if won := strconv.Itoa(i) == winner; won && err != nil || !won && !errors.Is(err, fs.ErrExist) {
				t.Errorf("creator %d got %v, and %s won", i, err, winner)
			}
		}
		if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("mode %v", info.Mode())
		}
		if left := names(t, folder); len(left) != 1 {
			t.Errorf("drafts are left: %v", left)
		}
	}
}

func TestReplace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for _, content := range []string{"a longer text", "short"} {
		if err := Replace(path, []byte(content), 0o644); err != nil || string(testenv.Read(t, path)) != content {
			t.Fatalf("got %q, %v", testenv.Read(t, path), err)
		}
	}
}

func TestErrorNamesTheTarget(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent", "file")
	err := Replace(path, nil, 0o600)
	if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), path) {
		t.Fatal(err)
	}
}

func TestSweepTakesOnlyAbandonedDrafts(t *testing.T) {
	folder := t.TempDir()
	for name, age := range map[string]time.Duration{".tmp-old": time.Hour, ".tmp-new": -time.Hour, "kept": time.Hour} {
		path := filepath.Join(folder, name)
		if err := errors.Join(CreateFolder(path, map[string][]byte{"key": nil}), os.Chtimes(path, time.Time{}, time.Now().Add(-age))); err != nil {
			t.Fatal(err)
		}
	}
	Sweep(folder, time.Minute)
	if left := names(t, folder); !slices.Equal(left, []string{".tmp-new", "kept"}) {
		t.Fatal(left)
	}
}
