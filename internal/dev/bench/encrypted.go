package main

import (
	"fmt"
	"os"

	"github.com/anpctl/anpctl/internal/agent/e2ee"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// conversation is [bench.pair] with an encrypted session. Until bob has answered, each message starts another.
func (b *bench) conversation(answered bool) (pair *bench, stop func()) {
	pair, stop = b.pair()
	pair.once(anpctl("", 0, "e2ee", "publish", "-i", "bob"))
	if answered {
		for _, names := range [][2]string{{"alice", "bob"}, {"bob", "alice"}} {
			pair.once(anpctl("", 1, "send", "-i", names[0], names[1], "hello", "--e2ee"))
			pair.once(anpctl("", 1, "listen", "-i", names[1], "--count", "1"))
		}
	}
	return pair, stop
}

func (b *bench) sendEncrypted(answered bool) func(count int) cost {
	return func(count int) cost {
		pair, stop := b.conversation(answered)
		defer stop()
		check(os.WriteFile(b.path("input"), payload(0, small), 0o600))
		return pair.repeat(count, anpctl("", 1, "send", "bob", "--payload", "input", "--e2ee"))
	}
}

func (b *bench) listenEncrypted(count int) cost {
	return b.bestOf(func() cost {
		pair, stop := b.conversation(true)
		defer stop()
		pair.once(anpctl(pair.writeEncrypted(count), count, "call", "--ws"))
		return pair.once(anpctl("", count, "listen", "-i", "bob", "--count", fmt.Sprint(count)))
	})
}

// writeEncrypted continues alice's session in memory, since no command encrypts a stream.
func (b *bench) writeEncrypted(count int) string {
	alice := must(keys.OpenStore(b.path(b.home)).Get("alice"))
	box := must(inbox.Open(home.Dir(b.path(b.home)).Inbox(alice.DID)))
	defer box.Close()
	session := must(e2ee.Sessions(box, ""))[0]
	envelopes := make([][]byte, count)
	for i := range envelopes {
		plaintext := must(wire.Parse(payload(i, small))).Edit(wire.SetText("application_content_type", "application/json"))
		m := must(session.Seal(catalog.NewID("msg"), plaintext))
		envelopes[i] = must(catalog.Build(catalog.Draft{
			Method: "direct.send", Profile: m.Profile, Sender: m.Sender, Target: m.Recipient, MessageID: m.MessageID, Body: m.Body(),
		}))
	}
	return b.write("input", count, func(i int) []byte { return envelopes[i] })
}
