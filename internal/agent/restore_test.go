package agent

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/home"
)

// copyInbox overwrites files in place and keeps their times, as cp -p does.
func copyInbox(from, to, pattern string) {
	must(0, os.MkdirAll(to, 0o700))
	for _, path := range must(filepath.Glob(filepath.Join(from, pattern))) {
		target := filepath.Join(to, filepath.Base(path))
		must(0, os.WriteFile(target, must(os.ReadFile(path)), 0o600))
		must(0, os.Chtimes(target, time.Time{}, must(os.Stat(path)).ModTime()))
	}
}

// backUp returns what puts the files that match a pattern back as they are now.
func (p *party) backUp() (restore func(pattern string)) {
	p.restart()
	folder, backup := p.home.Inbox(p.did), p.t.TempDir()
	copyInbox(folder, backup, "*")
	time.Sleep(20 * time.Millisecond) // a file system's clock moves in ticks
	return func(pattern string) {
		p.restart()
		copyInbox(backup, folder, pattern)
	}
}

func isInit(push []byte) bool { return at(push, "body/sender_ephemeral_pub_b64u") != "" }

func TestRestoredInboxUsesNoKeyAgain(t *testing.T) {
	for name, pattern := range map[string]string{"the database": "inbox.db", "the folder": "*"} {
		t.Run(name, func(t *testing.T) {
			alice, bob := newParties(t)
			establish(alice, bob)
			onItsWay, restore := bob.send("b1"), alice.backUp()
			for _, id := range []string{"first", "second"} { // the same backup, twice
				bob.want(alice.send("before "+id), "says before")
				restore(pattern)
				alice.want(onItsWay, "says b1") // saving the session must not let it send again
				after := alice.send("after " + id)
				if bob.want(after, "says after"); !isInit(after) {
					t.Fatalf("the %s restore goes on in the old session", id)
				}
				alice.want(bob.send("answer "+id), "says answer")
				if isInit(alice.send("settled " + id)) {
					t.Error("the new session is not used")
				}
			}
		})
	}
}

func TestCopyOfAHomeStartsItsOwnSession(t *testing.T) {
	alice, bob := newParties(t)
	establish(alice, bob)
	alice.restart()
	twin := alice.another()
	twin.home = home.Dir(t.TempDir())
	t.Cleanup(twin.Close) // before its folder goes
	copyInbox(alice.home.Inbox(alice.did), twin.home.Inbox(alice.did), "*")
	original, copied := alice.send("original"), twin.send("copied")
	bob.want(original, "says original")
	if bob.want(copied, "says copied"); isInit(original) || !isInit(copied) {
		t.Errorf("a new session in the original: %v, in the copy: %v", isInit(original), isInit(copied))
	}
}

func TestRestoredSessionIsNoLastResort(t *testing.T) {
	alice, bob := newParties(t)
	establish(alice, bob)
	alice.backUp()("*")
	noted, down := false, errors.New("no prekeys")
	o := alice.text("a1")
	o.OnRestored = func() { noted = true }
	if body, err := e2ee.Seal(alice.box(), o, func() (*e2ee.Bundle, error) { return nil, down }); !errors.Is(err, down) || !noted {
		t.Errorf("got %s, %v; noted: %v", body, err, noted)
	}
}

func TestInitThatOpensAgainAfterARestoreIsNotAnsweredTwice(t *testing.T) {
	alice, bob := newParties(t)
	init, restore := alice.send("init"), bob.backUp()
	bob.want(init, "says init")
	alice.want(bob.send("b1"), "says b1")
	restore("*")
	bob.want(init, "says init")
	down := errors.New("no prekeys")
	if _, err := e2ee.Seal(bob.box(), bob.text("b2"), func() (*e2ee.Bundle, error) { return nil, down }); !errors.Is(err, down) {
		t.Errorf("without prekeys, got %v", err)
	}
	alice.want(bob.send("b2"), "says b2")
}

func TestCrashAfterTheStampCostsOnlyASession(t *testing.T) {
	alice, bob := newParties(t)
	establish(alice, bob)
	_ = alice.box().Update(func(tx *inbox.Tx) error { return errors.Join(tx.RenewStamp(), errors.New("crash")) })
	alice.want(bob.send("b1"), "says b1")
	push := alice.send("a1")
	if bob.want(push, "says a1"); !isInit(push) {
		t.Error("the session goes on although the stamp is not the recorded one")
	}
}

func TestRestoredInboxReplacesItsPrekeys(t *testing.T) {
	_, bob := newParties(t)
	restock := func(force bool) *e2ee.Publication {
		p := must(e2ee.Restock(bob.box(), bob.Identity(), "here", force, time.Now()))
		if p != nil {
			must(0, p.Confirm(bob.box(), time.Now()))
		}
		return p
	}
	last := bob.published.Find("/prekey_bundle/bundle_id").Text()
	bob.backUp()("*")
	for _, force := range []bool{false, true} {
		p := restock(force)
		if p == nil || p.BundleID == last || p.OneTime != e2ee.Stock {
			t.Fatalf("with force %v, there is no new bundle with a full stock", force)
		}
		if last = p.BundleID; restock(false) != nil {
			t.Error("published again")
		}
	}
}
