package tui

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

func TestPlaintextShowsOnceTheInboxHasIt(t *testing.T) {
	dir := home.Dir(t.TempDir())
	must(0, keys.OpenStore(string(dir)).Add(alice))
	m := e2ee.Message{SessionID: strings.Repeat("A", 22), Suite: e2ee.Suite, Ciphertext: make([]byte, 40)}
	m.Header = e2ee.Header{Key: make([]byte, 32), Previous: 2, Number: 7}
	sent := must(catalog.Build(catalog.Draft{
		Method: "direct.send", Profile: catalog.DirectE2EE, Sender: alice.DID, Target: bob, MessageID: "m1", Body: m.Body(),
	}))
	inboxes, log := e2ee.NewInboxes(dir), traffic.NewLog(traffic.MaxFrames, traffic.MaxBytes)
	defer inboxes.Close()
	judge := traffic.NewJudge(traffic.Config{Resolver: keys.NewDocuments(), Inboxes: inboxes}, log)
	must(0, judge.Run(t.Context(), func(_ context.Context, feed traffic.Feed) error {
		feed.Frame(frame(capture.ToServer, string(sent)))
		return nil
	}))
	s := show(t, 200, 60, Config{Log: log})
	s.shows("session AAAAAA pn=2 n=7").shows("ciphertext_b64u", "no inbox of this home")

	box := must(inbox.Open(dir.Inbox(alice.DID)))
	defer box.Close()
	must(0, box.AddSent(sent, []byte(`{"text":"for bob\u001b[2J"}`), inbox.Verdict{Peer: bob, MessageID: "m1"}, inbox.Key{}))
	s.send(refreshEncrypted(s.detail.entry)())
	s.shows("pn=2 n=7", `"for bob`).shows("ciphertext_b64u", "for bob").hides("\x1b[2J")

	saved := filepath.Join(t.TempDir(), "saved.jsonl")
	must(0, judge.Save(saved, []*traffic.Entry{s.detail.entry}))
	if text := string(testenv.Read(t, saved)); strings.Contains(text, "for bob") || !strings.Contains(text, "ciphertext_b64u") {
		t.Errorf("saved %s", text)
	}
}
