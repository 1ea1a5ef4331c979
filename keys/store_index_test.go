package keys

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// writeUnlocked adds an identity as a person or an older release does: with no lock and no index.
func writeUnlocked(store *Store, name string, identity *Identity) {
	files := identityFiles(identity)
	files[recordFile] = indented(record{Version: 1, Name: name, DID: identity.DID, Created: time.Now().UTC()})
	must(0, os.MkdirAll(store.Folder(name), 0o700))
	for file, content := range files {
		must(0, os.WriteFile(filepath.Join(store.Folder(name), file), content, 0o600))
	}
}

func indexedHome(t testing.TB, count int) (string, *Store) {
	home := t.TempDir()
	store := OpenStore(home)
	for i := range count {
		name := fmt.Sprint("id", i)
		writeUnlocked(store, name, must(NewIdentity(Spec{Name: name})))
	}
	store.announce()
	store.current()
	return home, store
}

func TestIndexFollowsChangesByHand(t *testing.T) {
	home, store := indexedHome(t, minIndexed+4)
	first, stranger := must(store.Get("id0")), testIdentity(1)
	is := func(identity *Identity, name, oldest string) {
		t.Helper()
		for _, reader := range []*Store{OpenStore(home), store} {
			got, did := "", identity.Document.DID()
			if found, err := reader.ByDID(identity.DID); err == nil {
				got = found.Name
			}
			_, atHost := reader.DocumentAt(did.Host(), did.DocumentPath())
			_, anywhere := reader.DocumentAt("", did.DocumentPath())
			if got != name || (atHost == nil) != (name != "") || (anywhere == nil) != (name != "") {
				t.Fatalf("got %q, want %q: %v, %v", got, name, atHost, anywhere)
			}
			if got := must(reader.DefaultName()); got != oldest {
				t.Fatalf("the default is %s, want %s", got, oldest)
			}
		}
		store.announce() // so that the next change meets a saved index
		if store.current(); OpenStore(home).cached() == nil {
			t.Fatal("the index was not saved")
		}
	}
	is(stranger, "", "id0")
	writeUnlocked(store, "stranger", stranger)
	is(stranger, "stranger", "id0")
	succeed(t, os.Rename(store.Folder("id0"), store.Folder("renamed")))
	is(first, "renamed", "renamed")
	succeed(t, os.CopyFS(store.Folder("copy"), os.DirFS(store.Folder("renamed"))))
	is(first, "copy", "copy")
	succeed(t, os.RemoveAll(store.Folder("copy")), os.RemoveAll(store.Folder("renamed")))
	is(first, "", "id1")

	path := store.home.IdentityIndex()
	text := must(os.ReadFile(path))
	succeed(t, os.WriteFile(path, text[:100], 0o600))
	is(stranger, "stranger", "id1")

	writeUnlocked(store, "stranger", first) // over its files
	must(OpenStore(home).Get("stranger"))
	is(first, "stranger", "id1")

	// During a write of ours, which hides the change of stamp.
	succeed(t, store.put(must(readRecord(store.Folder("id2"))), nil, false, func() error {
		writeUnlocked(store, "racer", stranger)
		return nil
	}))
	is(stranger, "racer", "id1")
	succeed(t, store.put(must(readRecord(store.Folder("id2"))), nil, false, func() error {
		return os.Rename(store.Folder("racer"), store.Folder("moved"))
	}))
	is(stranger, "moved", "id1")
}

func TestWritesKeepTheIndexValid(t *testing.T) {
	home, store := indexedHome(t, minIndexed)
	if stampOf(store.folder).coarse() {
		t.Skip("this file system rounds times")
	}
	add(t, store, "New")
	for _, change := range []func(*Identity) error{sendTo(""), sendTo("https://example.com"), rotate} {
		succeed(t, store.Update("new", change))
		if x := OpenStore(home).cached(); x == nil || !x.has(must(readRecord(store.Folder("new")))) {
			t.Fatal("the next command has to scan")
		}
	}
}

// What one command pays to find the default identity and a signer, and to add an identity.
func BenchmarkStoreSize(b *testing.B) {
	for _, count := range []int{2, 10_000} {
		home, store := indexedHome(b, count)
		did, added := must(store.Get("id1")).DID, 0
		b.Run(fmt.Sprint("find/", count), func(b *testing.B) {
			for b.Loop() {
				store := OpenStore(home)
				must(store.Default())
				must(store.Resolve(b.Context(), did))
			}
		})
		b.Run(fmt.Sprint("add/", count), func(b *testing.B) {
			for b.Loop() {
				added++
				add(b, OpenStore(home), fmt.Sprint("new", added))
			}
		})
	}
}
