//go:build linux

package cmd

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/anpctl/anpctl/keys"
)

func TestAKilledRotationLeavesAWorkingIdentity(t *testing.T) {
	c := startCorrespondents(t)
	c.run(nil, "send", "-i", "alice", "bob", "waiting")
	start := time.Now()
	c.run(nil, "keys", "rotate", "bob", "--yes")
	whole, random := time.Since(start), rand.New(rand.NewPCG(1, 2))
	for range 60 {
		rotation := c.command("keys", "rotate", "bob", "--yes")
		if err := rotation.Start(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Duration(random.Int64N(int64(whole) * 5 / 4)))
		_ = rotation.Process.Kill()
		_ = rotation.Wait()

		store := keys.OpenStore(c.Home)
		bob, err := store.Get("bob")
		if err == nil {
			_, err = keys.AuthenticationKey(t.Context(), store, bob.KeyID)
		}
		if err != nil || bob.FirstDID() != c.bob.DID {
			t.Fatalf("after a kill: %v", err)
		}
		for n, earlier := range bob.Earlier {
			if document, err := store.Resolve(t.Context(), earlier.DID); err != nil || document.VerifiedSuccessor() != bob.DIDs()[n+1] {
				t.Fatalf("the chain breaks at %s: %v", earlier.DID, err)
			}
		}
	}
	c.run(nil, "keys", "rotate", "bob", "--yes")
	if got := c.run(nil, "listen", "-i", "bob", "--count", "1"); !bytes.Contains(got, []byte(`"text":"waiting"`)) {
		t.Errorf("listen printed %s", got)
	}
}

func TestAnotherServerCannotDateAMessageOfAnOldKey(t *testing.T) {
	c := startCorrespondents(t)
	url := forgetfulServer(t, c.pushes(1), false, 0)
	c.run(nil, "keys", "rotate", "alice", "--yes")
	c.run(nil, "listen", "-i", "bob", url, "--unverified", "--count", "1")
	if verified, kept := c.inbox(), c.inbox("--unverified"); len(verified) != 0 || len(kept) != 1 {
		t.Errorf("the inbox has %v as verified, of %v", verified, kept)
	}
}
