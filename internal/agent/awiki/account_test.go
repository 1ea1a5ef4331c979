package awiki

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/keys"
)

const sampleAlice, sampleBob = "did:wba:awiki.test:users:alice", "did:wba:awiki.test:users:bob"

func sampleHome(t *testing.T) home.Dir {
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS("testdata/home-v1")))
	return home.Dir(dir)
}

func TestVersion1Opens(t *testing.T) {
	dir, reach := sampleHome(t), must(transport.New(transport.Config{}))
	const server = "http://127.0.0.1:1"
	expires := time.Date(2999, 1, 1, 1, 0, 0, 5e8, time.UTC)
	for _, want := range []record{
		{
			Version: 1, DID: sampleAlice, URL: server, Handle: "alice.awiki.test", MapHost: "awiki.test=" + server,
			Access: "sample-access", Refresh: "sample-refresh", RefreshAt: expires.Add(-15 * time.Minute), ExpiresAt: expires,
		},
		{Version: 1, DID: sampleBob, URL: server, Handle: "bob.awiki.test"},
	} {
		account := must(Open(dir, &keys.Identity{DID: want.DID}, reach))
		if account == nil || account.Handle != want.Handle || account.URL().String() != server {
			t.Fatalf("%s opens as %+v", want.DID, account)
		}
		if got := must(readRecord(account.path)); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		if want.Access != "" && must(account.Token("")) != want.Access {
			t.Error("the stored token is not used")
		}
	}
}

func TestANewerVersionIsRefusedAndLeftAlone(t *testing.T) {
	dir := sampleHome(t)
	path := dir.Account(sampleAlice)
	newer := bytes.Replace(must(os.ReadFile(path)), []byte(`"version":1`), []byte(`"version":99`), 1)
	must(0, os.WriteFile(path, newer, 0o600))
	_, err := Open(dir, &keys.Identity{DID: sampleAlice}, must(transport.New(transport.Config{})))
	if err == nil || !strings.Contains(err.Error(), "upgrade anpctl") || !bytes.Equal(must(os.ReadFile(path)), newer) {
		t.Errorf("the error is %v", err)
	}
}
