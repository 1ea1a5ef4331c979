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
	receipt := must(wire.Parse(good(7))).Find("/params/body/group_receipt").Raw()
	own := wire.NewResult([]byte("1"), fmt.Appendf(nil, `{"group_did":%q,"group_event_seq":"7","group_receipt":%s}`, team.DID, receipt))
	must(0, self.RecordPosition(t.Context(), client.Result{Response: own}))
	must(0, box.Add(good(5), good(6), good(8), good(10), event(11, 11, mallory, bob.DID), event(900, 10, team, bob.DID),
		good(14), good(9), good(17), event(30, 30, team, bob.DID), good(31),
		bytes.Replace(good(32), []byte("member-activated"), []byte("member-removed"), 1), good(32),
		bytes.Replace(good(33), []byte("member-activated"), []byte("x-member-invited"), 1)))
	must(0, self.JudgeStored(t.Context(), false))
	var got []string
	for m := range box.List(inbox.Query{Events: true, Unverified: true}) {
		got = append(got, map[inbox.State]string{inbox.Event: "ok", inbox.Held: "held"}[m.State]+strings.TrimRight(" "+m.Gap, " "))
	}
	const want = "ok, ok, ok, ok number 9 has not arrived, held, held, ok 2 of the numbers 11 to 13 have not arrived, " +
		"and one of the numbers 11 to 13 has arrived only by the host's word, with no signed receipt, ok, " +
		"ok numbers 15 to 16 have not arrived, ok, ok, held, ok, ok"
	if strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}

func TestUnsignedNumbersAreTheHostsWord(t *testing.T) {
	alice, bob, team := newIdentity("alice"), newIdentity("bob"), newIdentity("team")
	// message has a signed receipt unless its number is negative.
	message := func(seq int) []byte {
		id := fmt.Sprint("m", seq)
		request := must(catalog.Build(catalog.Draft{
			Method: "group.send", Sender: alice.DID, Target: team.DID, MessageID: id, Body: []byte(`{"text":"x"}`),
		}))
		e := must(wire.ParseEnvelope(must(sign.Request(request, alice.Key, sign.Params{KeyID: alice.KeyID}))))
		fields := []wire.Member{
			wire.SetText("group_did", team.DID), wire.SetText("group_state_version", "1"),
			wire.SetText("group_event_seq", fmt.Sprint(max(seq, -seq))), wire.SetText("accepted_at", "2026-03-29T12:00:00Z"),
		}
		if seq > 0 {
			receipt := wire.NewObject(append(fields, wire.SetText("receipt_type", "group-message-accepted"),
				wire.SetText("subject_method", "group.send"), wire.SetText("actor_did", alice.DID), wire.SetText("operation_id", id),
				wire.SetText("message_id", id), wire.Set("payload_digest", e.Auth.Find("/origin_proof/contentDigest").Raw()))...)
			fields = append(fields, wire.Set("group_receipt", must(sign.Object(receipt, team.Key, sign.ObjectOptions{VerificationMethod: team.KeyID}))))
		}
		target := wire.NewObject(wire.SetText("kind", "agent"), wire.SetText("did", bob.DID))
		return wire.NewRequest(nil, "group.incoming", wire.NewObject(wire.Set("meta", e.Meta.Edit(wire.Set("target", target))),
			wire.Set("auth", e.Auth.Raw()), wire.Set("body", e.Body.Edit(fields...))))
	}
	const unsigned = " not arrived, by the host's unsigned numbering"
	for _, c := range []struct {
		numbers []int
		want    string
	}{
		{[]int{1, 2, 4}, "||number 3 has not arrived"},
		{[]int{-1, -2, -4, -5}, "||number 3 has" + unsigned + "|"},
		{[]int{-1, 3, 5}, "|number 2 has" + unsigned + "|number 4 has not arrived"},
		{[]int{1, -900, 2, 4}, "|numbers 2 to 899 have" + unsigned + "||number 3 has not arrived"},
		{[]int{-900, 1, 3}, "||number 2 has not arrived"},
		{[]int{1, -2, 3}, "||number 2 has arrived only by the host's word, with no signed receipt"},
		{[]int{1, -2, 2, 3}, "|||"},
	} {
		self := newAgent(t, client.Config{Identity: bob, Resolver: keys.NewDocuments(alice.Document, team.Document)})
		box := must(self.Inbox())
		for _, seq := range c.numbers {
			must(0, box.Add(message(seq)))
		}
		must(0, self.JudgeStored(t.Context(), false))
		var gaps []string
		for m := range box.List(inbox.Query{Unverified: true}) {
			gaps = append(gaps, m.Reason+m.Gap)
		}
		if got := strings.Join(gaps, "|"); got != c.want || len(must(box.Groups())) != 1 {
			t.Errorf("%v: got %q", c.numbers, got)
		}
	}
}
