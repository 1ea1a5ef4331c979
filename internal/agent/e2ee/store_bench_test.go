package e2ee

import (
	"fmt"
	"testing"

	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Each message loads and saves its session, with the keys of all the messages that are missing.
func BenchmarkLoadAndSave(b *testing.B) {
	for _, missing := range []int{0, maxSkipped / 10, maxSkipped} {
		b.Run(fmt.Sprint(missing, " missing"), func(b *testing.B) {
			box := must(inbox.Open(b.TempDir()))
			defer box.Close()
			_, bob, _ := start(catalog.DirectE2EE, NewKey)
			for n := range missing {
				_, key := chainStep(bob.Root)
				bob.Skipped = append(bob.Skipped, SkippedKey{bob.PeerRatchet, uint32(n), key})
			}
			err := box.Update(func(tx *inbox.Tx) error {
				err := (&Stored{Session: *bob}).save(tx)
				for err == nil && b.Loop() {
					s := must(decodeSessions(tx.SessionsWithID(bob.ID)))[0]
					s.Received++
					err = s.save(tx)
				}
				return err
			})
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
