package e2ee

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

func FuzzMessage(f *testing.F) {
	alice, bob, init := start(catalog.DirectE2EE, countingKeys())
	reply := must(bob.Seal("b1", []byte("reply")))
	for _, m := range []*Message{init, reply} {
		f.Add(fmt.Appendf(nil, `{"method":"direct.incoming","params":{"meta":{"profile":%q,"security_profile":%q,"content_type":%q,
			"message_id":%q,"operation_id":%[4]q,"sender_did":%q,"target":{"kind":"agent","did":%q}},"body":%s}}`,
			m.Profile, catalog.DirectEncrypted, m.ContentType(), m.MessageID, m.Sender, m.Recipient, m.Body()))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		e, err := wire.ParseEnvelope(text)
		if err != nil {
			return
		}
		m, err := Parse(&e)
		if err != nil {
			return
		}
		if m.Init != nil {
			if _, _, err := Accept(m, Prekeys{NewKey(), NewKey(), NewKey()}, NewKey().PublicKey(), NewKey); err == nil {
				t.Fatal("an init opened with other keys")
			}
			return
		}
		session := *alice
		_, err = session.Open(m, NewKey)
		if err == nil && (!bytes.Equal(m.associatedData(), reply.associatedData()) || !bytes.Equal(m.Ciphertext, reply.Ciphertext)) {
			t.Fatal("a changed message opened")
		} else if err != nil && !reflect.DeepEqual(&session, alice) {
			t.Fatal("a refused message changed the session")
		}
	})
}

func FuzzBundle(f *testing.F) {
	owner, now, prekey := must(keys.NewIdentity(keys.Spec{Name: "bob", KeyAgreement: true})), time.Now(), Prekey{"s", NewKey().PublicKey()}
	signed := must(SignBundle(owner, "b", owner.DID+"#key-3", prekey, now, now.Add(time.Hour)))
	// Each fuzzing process has its own owner, so an input is an edit of that owner's bundle.
	result := wire.NewObject(wire.Set("prekey_bundle", signed), wire.Set("one_time_prekey", wire.NewObject(prekey.members()...)))
	f.Add(uint16(0), uint8(0), "")
	f.Add(uint16(len(result)-5), uint8(1), "AA")
	f.Fuzz(func(t *testing.T, at uint16, length uint8, insert string) {
		start := int(at) % len(result)
		edited, err := wire.Parse(slices.Concat(result[:start], []byte(insert), result[min(start+int(length), len(result)):]))
		if err != nil {
			return
		}
		b, err := CheckBundle(edited, owner.Document, now)
		if err == nil && (b.ID != "b" || !b.SignedPrekey.Key.Equal(prekey.Key) || b.OneTime != nil && b.OneTime.Key == nil) {
			t.Fatalf("%s was accepted", edited.Raw())
		}
	})
}

func FuzzObjectKey(f *testing.F) {
	object, key := SealObject([]byte("file"))
	f.Add(key.Info(), object)
	f.Fuzz(func(t *testing.T, text, object []byte) {
		info, _ := wire.Parse(text)
		key, err := ParseObjectKey(info)
		if err != nil {
			return
		}
		if file, err := key.Open(bytes.Clone(object)); err == nil && string(file) != "file" {
			t.Fatalf("the object opened as %q", file)
		}
	})
}
