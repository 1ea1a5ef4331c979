package keys

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func add(t testing.TB, store *Store, name string) *Identity {
	t.Helper()
	identity := must(NewIdentity(Spec{Name: name}))
	if err := store.Add(identity); err != nil {
		t.Fatal(err)
	}
	return identity
}

func succeed(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestFormatVersion1(t *testing.T) {
	store := OpenStore(filepath.Join("testdata", "store-v1"))
	var got []string
	for _, identity := range must(store.List()) {
		got = append(got, fmt.Sprint(identity.Name, " ", identity.KeyID, " ", identity.Key.Public().Type(), " ", identity.Settings, " ", identity.Document.Check()))
	}
	want := []string{
		"Alice did:wba:localhost%3A7443:user:Alice:e1_mpU7SkMZIyCLML7KwtuVPxukn0-KeiGT6IzRmIlhxkk#key-1 Ed25519 {  } <nil>",
		"shop did:wba:example.com:user:shop:k1_lDjOh-FMIz971NhmIPNxzNISXngA8ldIfNbQBHRE9gs#key-1 secp256k1 {https://example.com/im/rpc wss://example.com/im/ws /etc/shop/token} <nil>",
	}
	if !slices.Equal(got, want) || must(store.Default()).Name != "shop" {
		t.Errorf("got %q, with the default %s", got, must(store.Default()).Name)
	}
}

func TestDefault(t *testing.T) {
	store := OpenStore(filepath.Join(t.TempDir(), "not", "yet"))
	_, err := store.Default()
	wantError(t, err, ErrNoIdentity, "")
	is := func(want string) {
		t.Helper()
		if got := must(store.Default()).Name; got != want {
			t.Fatalf("the default is %s, want %s", got, want)
		}
	}
	add(t, store, "zoe")
	add(t, store, "Bob")
	is("zoe")
	succeed(t, store.Use("bob"))
	is("Bob")
	succeed(t, store.Remove("BOB"))
	add(t, store, "bob")
	is("zoe")
	wantError(t, store.Use("nobody"), ErrNoIdentity, "nobody")
}

func TestNamesStayInTheStore(t *testing.T) {
	home := t.TempDir()
	store := OpenStore(home)
	alice := add(t, store, "alice")
	for _, name := range []string{
		"", ".", "..", "../identities/alice", "alice/", "alice/../alice", `a\b`, "/a", "c:a", ".default", "-a", "alice.", "a b", "a\x00",
		"NUL", "com1.txt", "\u212Aelvin", strings.Repeat("a", 65),
	} {
		named := *alice
		named.Name = name
		wantError(t, store.Add(&named), nil, "cannot name an identity")
		_, err := store.Get(name)
		wantError(t, err, ErrNoIdentity, "")
		wantError(t, store.Remove(name), ErrNoIdentity, "")
		wantError(t, store.Update(name, sendTo("")), ErrNoIdentity, "")
	}
	if files := must(filepath.Glob(filepath.Join(home, "*", "*"))); !slices.Equal(files, []string{store.Folder("alice")}) {
		t.Error(files)
	}
}

func TestRacingWritersNeverReplaceAKey(t *testing.T) {
	home := t.TempDir()
	var (
		group   sync.WaitGroup
		mu      sync.Mutex
		winners []string
	)
	for _, name := range []string{"alice", "Alice", "ALICE", "alice", "aLice", "alice"} {
		group.Go(func() {
			identity := must(NewIdentity(Spec{Name: name}))
			if err := OpenStore(home).Add(identity); err != nil {
				wantError(t, err, ErrExists, "never replaced")
				return
			}
			mu.Lock()
			defer mu.Unlock()
			winners = append(winners, identity.DID)
		})
	}
	group.Wait()
	store := OpenStore(home)
	if kept := must(store.List()); len(kept) != 1 || !slices.Equal(winners, []string{kept[0].DID}) {
		t.Fatalf("%v won, and the store has %v", winners, store.Names())
	}
	for _, path := range []string{store.folder, store.Folder("alice"), filepath.Join(store.Folder("alice"), keyFile)} {
		if mode := must(os.Stat(path)).Mode(); runtime.GOOS != "windows" && mode&0o077 != 0 {
			t.Errorf("%s has mode %v", path, mode)
		}
	}
}

func TestOneDIDHasOneDocument(t *testing.T) {
	store := OpenStore(t.TempDir())
	first := must(NewIdentity(Spec{Name: "first", Path: RootPath}))
	succeed(t, store.Add(first), store.Add(must(ImportIdentity("alias", first.Document, first.Key))))
	wantError(t, store.Add(must(NewIdentity(Spec{Name: "second", Path: RootPath}))), ErrExists, "already the DID of first")
}

func TestAnotherProcessIsSeenAtOnce(t *testing.T) {
	home := t.TempDir()
	reader, writer := OpenStore(home), OpenStore(home)
	for range 10 {
		alice := must(NewIdentity(Spec{Name: "alice", Method: MethodWeb})) // the same DID each time, with a new key
		_, err := reader.Resolve(t.Context(), alice.DID)
		wantError(t, err, ErrNotFound, "")
		succeed(t, writer.Add(alice))
		if !must(reader.DocumentAt("localhost:7443", "/user/alice/did.json")).Equal(alice.Document) {
			t.Fatal("an old document is served")
		}
		must(reader.ByDID(alice.DID))
		succeed(t, writer.Update("alice", sendTo("https://example.com/rpc")))
		if must(reader.ByDID(alice.DID)).Settings.SendURL == "" {
			t.Fatal("the settings are old")
		}
		succeed(t, writer.Remove("alice"))
	}
}

func TestChangesAreSeenOnACoarseClock(t *testing.T) {
	home := t.TempDir()
	reader, writer := OpenStore(home), OpenStore(home)
	tick := time.Now().Add(time.Hour).Truncate(time.Second)
	for i, name := range []string{"alice", "bob"} {
		add(t, writer, name)
		succeed(t, os.Chtimes(writer.folder, tick, tick))
		if got := reader.Names(); len(got) != i+1 {
			t.Fatal(got)
		}
	}
}

func TestDamageStaysWithOneIdentity(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{recordFile, `{"version":3,"created":{"new":"shape"}}`, "format version 3"},
		{recordFile, `{"created":7,"version":3}`, "format version 3"},
		{recordFile, `{"version":1,`, "identity.json is damaged"},
		{documentFile, `{"id":"did:a:b"}`, "is not the document of"},
		{keyFile, "", "key.pem: the key file is empty"},
		{keyFile, string(testKey(Ed25519, 9).PEM()), "does not match"},
		{settingsFile, "[", "settings.json is damaged"},
	} {
		home := t.TempDir()
		add(t, OpenStore(home), "alice")
		bob, store := add(t, OpenStore(home), "bob"), OpenStore(home)
		succeed(t, os.WriteFile(filepath.Join(store.Folder("alice"), c.file), []byte(c.content), 0o600),
			os.Mkdir(filepath.Join(store.folder, ".tmp-left-by-a-crash"), 0o700))
		_, err := store.Default() // never bob in her place
		wantError(t, err, nil, c.want)
		listed, err := store.List()
		if wantError(t, err, nil, c.want); len(listed) != 1 || must(store.Resolve(t.Context(), bob.DID)).Check() != nil {
			t.Errorf("%s: listed %v", c.want, listed)
		}
		succeed(t, store.Remove("alice"))
		must(store.List())
	}
}
