package group

import (
	"fmt"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestCheckReceipt(t *testing.T) {
	alice, team := must(keys.NewIdentity(keys.Spec{Name: "alice"})), must(keys.NewIdentity(keys.Spec{Name: "team"}))
	d := Request("leave", team.DID)
	d.OperationID = "op"
	request := must(sign.Request(must(catalog.Build(d)), alice.Key, sign.Params{KeyID: alice.KeyID}))
	position := []wire.Member{
		wire.SetText("group_did", team.DID), wire.SetText("group_state_version", "2"), wire.SetText("group_event_seq", "2"),
	}
	good := must(wire.Parse(wire.NewObject(append(position, wire.SetText("receipt_type", "group-operation-accepted"),
		wire.SetText("subject_method", "group.leave"), wire.SetText("operation_id", "op"),
		wire.SetText("actor_did", alice.DID), wire.SetText("accepted_at", "2026-03-29T12:00:00Z"),
		wire.Set("payload_digest", must(wire.Parse(request)).Find("/params/auth/origin_proof/contentDigest").Raw()))...)))
	signed := func(by *keys.Identity, keyID string, edits ...wire.Member) []byte {
		return must(sign.Object(good.Edit(edits...), by.Key, sign.ObjectOptions{VerificationMethod: keyID}))
	}
	for name, c := range map[string]struct {
		receipt      []byte
		warning, err string
	}{
		"good":          {receipt: signed(team, team.KeyID)},
		"none":          {warning: "no receipt"},
		"unsigned":      {receipt: good.Raw(), warning: "not signed"},
		"other digest":  {receipt: signed(team, team.KeyID, wire.SetText("payload_digest", "x")), warning: "payload_digest"},
		"forged":        {receipt: signed(alice, team.KeyID), err: "invalid"},
		"other issuer":  {receipt: signed(alice, alice.KeyID), err: "invalid"},
		"other number":  {receipt: signed(team, team.KeyID, wire.SetText("group_event_seq", "3")), err: "group_event_seq"},
		"other actor":   {receipt: signed(team, team.KeyID, wire.SetText("actor_did", team.DID)), err: "actor_did"},
		"other method":  {receipt: signed(team, team.KeyID, wire.SetText("subject_method", "group.add")), err: "subject_method"},
		"other request": {receipt: signed(team, team.KeyID, wire.SetText("operation_id", "x")), err: "operation_id"},
		"other group":   {receipt: signed(alice, alice.KeyID, wire.SetText("group_did", alice.DID)), err: "group_did"},
	} {
		response := wire.NewResult([]byte(`"1"`), wire.NewObject(append(position, wire.Set("group_receipt", c.receipt))...))
		warning, err := CheckReceipt(t.Context(), keys.NewDocuments(alice.Document, team.Document), request, response)
		if (warning == "") != (c.warning == "") || !strings.Contains(warning, c.warning) ||
			(err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) {
			t.Errorf("%s: got %q and %v", name, warning, err)
		}
	}
}

func TestMentions(t *testing.T) {
	bob := Mention{"bob", "did:example:bob"}
	for text, want := range map[string]string{
		"hi":                      "@bob hi 0-4",
		"😀请@bob看":                 "😀请@bob看 2-6",
		"@bob, and @bob.":         "@bob, and @bob. 0-4 10-14",
		"@bobby x@bob @bob.a.com": "@bob @bobby x@bob @bob.a.com 0-4",
	} {
		payload := must(wire.Parse(WithMentions(text, []Mention{bob, bob})))
		got := payload.Get("text").Text()
		for m := range payload.Get("mentions").Children() {
			got += fmt.Sprintf(" %s-%s", m.Find("/range/start").Raw(), m.Find("/range/end").Raw())
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
