package keys

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func sendTo(url string) func(*Identity) error {
	return func(identity *Identity) error { identity.Settings.SendURL = url; return nil }
}

// rotate gives an identity a new key and DID, and settings that name that DID.
func rotate(identity *Identity) error {
	*identity = *must(NewIdentity(Spec{Name: "ignored"}))
	identity.Settings.BearerFile = identity.DID
	return nil
}

func filesOf(folder string) string {
	var names []string
	for _, entry := range must(os.ReadDir(folder)) {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

func TestFormatVersion2(t *testing.T) {
	alice := must(OpenStore(filepath.Join("testdata", "store-v2")).Default())
	got := fmt.Sprint(alice.Name, " ", alice.Settings.SendURL, " ", alice.Document.Check())
	if got != "Alice https://example.com/rpc <nil>" || alice.DID != testIdentity(2).DID {
		t.Errorf("got %s, %s", got, alice.DID)
	}
}

func TestUpdateWritesVersion2OnlyWhenNeeded(t *testing.T) {
	home := t.TempDir()
	succeed(t, os.CopyFS(home, os.DirFS(filepath.Join("testdata", "store-v1"))))
	store, reader := OpenStore(home), OpenStore(home)
	old := must(reader.ByDID(must(store.Get("alice")).DID))
	has := func(version int, files string) {
		t.Helper()
		folder := store.Folder("alice")
		if r := must(readRecord(folder)); r.Version != version || filesOf(folder) != files || store.Names()[0] != "Alice" {
			t.Fatalf("%+v with %s, in %v", r, filesOf(folder), store.Names())
		}
	}
	succeed(t, store.Update("alice", sendTo("https://example.com/rpc")))
	has(1, "did.json identity.json key.pem settings.json")

	next := signedBy(edited(old.Document, set("note", "1")), "#key-1", old.Key)
	succeed(t, store.Update("alice", func(i *Identity) error { i.Document = next; return nil }))
	has(2, "identity.json revision-1")
	if got := must(reader.ByDID(old.DID)); !got.Document.Equal(next) || got.Settings.SendURL == "" {
		t.Errorf("got %+v", got)
	}

	succeed(t, store.Update("alice", rotate))
	has(2, "identity.json revision-2")
	_, err := reader.Resolve(t.Context(), old.DID)
	wantError(t, err, ErrNotFound, "")
	must(reader.Resolve(t.Context(), must(store.Get("alice")).DID))
}

func TestFailedUpdateChangesNothing(t *testing.T) {
	store := OpenStore(t.TempDir())
	alice, bob := add(t, store, "alice"), add(t, store, "bob")
	otherBob := signedBy(edited(bob.Document, set("note", "1")), "#key-1", bob.Key)
	become := func(document *Document, key *PrivateKey) func(*Identity) error {
		return func(i *Identity) error { i.Document, i.Key, i.held = document, key, nil; return nil }
	}
	for want, change := range map[string]func(*Identity) error{
		"gave up":            func(i *Identity) error { return errors.Join(rotate(i), errors.New("gave up")) },
		"use https":          sendTo("http://example.com"),
		"does not match":     become(bob.Document, alice.Key),
		"does not list":      become(alice.Document, bob.Key),
		"does not verify":    become(edited(alice.Document, set("note", "1")), alice.Key),
		"already the DID of": become(otherBob, bob.Key),
	} {
		wantError(t, store.Update("alice", change), nil, want)
		if got := must(store.Get("alice")); !got.Document.Equal(alice.Document) || got.Settings != alice.Settings {
			t.Errorf("%s: got %+v", want, got)
		}
	}
}

func TestConcurrentUpdatesAreAllKept(t *testing.T) {
	home := t.TempDir()
	add(t, OpenStore(home), "alice")
	var group sync.WaitGroup
	for range 16 {
		group.Go(func() {
			must(0, OpenStore(home).Update("alice", func(i *Identity) error { i.Settings.BearerFile += "x"; return nil }))
		})
	}
	group.Wait()
	if got := must(OpenStore(home).Get("alice")).Settings.BearerFile; len(got) != 16 {
		t.Errorf("%d of 16 updates were kept", len(got))
	}
}

func TestReadersNeverSeeAMixture(t *testing.T) {
	store := OpenStore(t.TempDir())
	add(t, store, "alice")
	succeed(t, store.Update("alice", func(i *Identity) error { i.Settings.BearerFile = i.DID; return nil }))
	updates := 0
	_, got, err := readConsistent(store.Folder("alice"), func(r record) (*Identity, error) {
		if updates++; updates <= 2 { // after the record was read
			succeed(t, store.Update("alice", rotate))
		}
		return r.readIdentity()
	})
	if want := must(store.Get("alice")).DID; err != nil || got.DID != want || got.Settings.BearerFile != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestCrashDuringUpdate(t *testing.T) {
	for _, committed := range []bool{false, true} {
		home, store := indexedHome(t, minIndexed)
		want, next := must(store.Get("id0")), testIdentity(2)
		r := must(readRecord(store.Folder("id0")))
		r.Version, r.Revision, r.DID = 2, 1, next.DID
		succeed(t, os.WriteFile(filepath.Join(store.folder, writingFile), nil, 0o600), os.Mkdir(r.path(""), 0o700),
			os.Mkdir(filepath.Join(r.folder, ".tmp-draft"), 0o700))
		store.announce()
		must(OpenStore(home).ByDID(want.DID)) // a reader at this moment must not save its index
		for name, content := range identityFiles(next) {
			succeed(t, os.WriteFile(r.path(name), content, 0o600))
		}
		if committed {
			want = next
			succeed(t, os.WriteFile(filepath.Join(r.folder, recordFile), indented(r), 0o600))
		}
		if got := must(OpenStore(home).ByDID(want.DID)); got.Name != "id0" || !got.Key.Public().Equal(want.Key.Public()) {
			t.Errorf("got %+v", got)
		}
		succeed(t, store.Update("id0", rotate))
		if files := filesOf(r.folder); len(strings.Fields(files)) != 2 {
			t.Errorf("left behind: %s", files)
		}
	}
}
