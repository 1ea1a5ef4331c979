package agent

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/home"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func TestEventsAndGaps(t *testing.T) {
	bob, team, mallory := newIdentity("bob"), newIdentity("team"), newIdentity("mallory")
	// event is number seq, with a receipt for number signedSeq.
	event := func(seq, signedSeq int, signer *keys.Identity, subject string) []byte {
		position := func(seq int, more string) string {
			return fmt.Sprintf(`{"group_did":%q,"group_state_version":"1","group_event_seq":"%d","subject_method":"group.add",`+
				`"actor_did":%q,%s}`, team.DID, seq, mallory.DID, more)
		}
		receipt := must(sign.Object([]byte(position(signedSeq,
			`"receipt_type":"group-operation-accepted","operation_id":"op","accepted_at":"2026-03-29T12:00:00Z","payload_digest":"d"`)),
			signer.Key, sign.ObjectOptions{VerificationMethod: signer.KeyID}))
		return must(catalog.Build(catalog.Draft{Method: eventMethod, Sender: team.DID, Target: bob.DID, Body: []byte(position(seq,
			fmt.Sprintf(`"event_type":"member-activated","subject_did":%q,"group_receipt":%s`, subject, receipt)))}))
	}
	good := func(seq int) []byte { return event(seq, seq, team, mallory.DID) }
	reach := must(transport.New(transport.Config{}))
	options := keys.ResolverOptions{Given: keys.NewDocuments(team.Document, mallory.Document), Offline: true}
	self := New(client.Config{Identity: bob, Transport: reach}, NewDirectory(reach, options, nil, nil), home.Dir(t.TempDir()))
	defer self.Close()
	box := must(self.Inbox())
	own := wire.NewResult([]byte("1"), fmt.Appendf(nil, `{"group_did":%q,"group_event_seq":"7"}`, team.DID))
	must(0, self.RecordPosition(client.Result{Response: own}))
	must(0, box.Add(good(5), good(6), good(8), good(10), event(11, 11, mallory, bob.DID), event(900, 10, team, bob.DID),
		good(14), good(9), good(17), event(30, 30, team, bob.DID), good(31),
		bytes.Replace(good(32), []byte("member-activated"), []byte("member-removed"), 1), good(32),
		bytes.Replace(good(33), []byte("member-activated"), []byte("x-member-invited"), 1)))
	must(0, self.JudgeStored(t.Context(), false))
	var got []string
	for m := range box.List(inbox.Query{Events: true, Unverified: true}) {
		got = append(got, map[inbox.State]string{inbox.Event: "ok", inbox.Held: "held"}[m.State]+strings.TrimRight(" "+m.Gap, " "))
	}
	const want = "ok, ok, ok, ok number 9 has not arrived, held, held, ok 2 of the numbers 11 to 13 did not arrive, ok, " +
		"ok numbers 15 to 16 have not arrived, ok, ok, held, ok, ok"
	if strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}
