package groupnames

import (
	"errors"
	"testing"

	"github.com/anpctl/anpctl/internal/home"
)

func TestLabelsFollowTheFileWithoutReadingItEachTime(t *testing.T) {
	const did = "did:web:g.test"
	dir, labels := home.Dir(t.TempDir()), new(Labels)
	want := func(err error, name string) {
		t.Helper()
		if got := labels.Name(dir, did); err != nil || got != name {
			t.Fatalf("the name is %q (%v), want %q", got, err, name)
		}
	}
	want(nil, "")
	want(errors.Join(Save(dir, "first", did), Save(dir, "second", did)), "first")
	want(Forget(dir, "first"), "second")
	lookup := testing.AllocsPerRun(10, func() { labels.Name(dir, did) })
	if load := testing.AllocsPerRun(10, func() { _, _ = Load(dir) }); lookup >= load {
		t.Errorf("a look-up takes %v allocations, and reading the file %v", lookup, load)
	}
	want(Forget(dir, "second"), "")
}
