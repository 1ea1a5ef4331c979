package e2ee

import (
	"bytes"
	"crypto/ecdh"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// countingKeys makes the same keys in every run.
func countingKeys() KeySource {
	var count byte
	return func() *ecdh.PrivateKey {
		count++
		return must(ecdh.X25519().NewPrivateKey(bytes.Repeat([]byte{count}, keySize)))
	}
}

func start(profile string, newKey KeySource) (alice, bob *Session, init *Message) {
	own, prekeys := StaticKey{"did:web:a.test#key-3", newKey()}, Prekeys{newKey(), newKey(), newKey()}
	bundle := &Bundle{"b", prekeys.Static.PublicKey(), Prekey{"s", prekeys.Signed.PublicKey()}, &Prekey{"o", prekeys.OneTime.PublicKey()}}
	alice, init, _ = Initiate(Meta{profile, "a1", "did:web:a.test", "did:web:b.test"}, own, bundle, []byte("hello"), newKey)
	bob, _, _ = Accept(init, prekeys, own.Key.PublicKey(), newKey)
	return alice, bob, init
}

// The digest was taken from code that reproduces the Go SDK's conversations, and holds the bytes where those are not at hand.
func TestBytesOfAConversation(t *testing.T) {
	newKey := countingKeys()
	from, to, init := start(catalog.DirectE2EE, newKey)
	transcript := init.Body()
	for turn := range 4 {
		from, to = to, from
		for i := range 2 {
			text := fmt.Appendf(nil, "%d.%d", turn, i)
			m := must(from.Seal(string(text), text))
			if transcript = append(transcript, m.Body()...); !bytes.Equal(must(to.Open(m, newKey)), text) {
				t.Fatalf("%s opens as something else", text)
			}
		}
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(transcript)); got != "387bdfcb1af72fafc342e7ece4c21f3c46b32d222058f2aef8b10e8e6c3e32ee" {
		t.Errorf("the digest is %s", got)
	}
}

func TestSessionIsBoundToItsPartiesAndProfile(t *testing.T) {
	alice, bob, _ := start("example.profile", NewKey)
	if _, err := alice.Seal("early", nil); codeOf(err) != CodeReset {
		t.Errorf("a pending session sends: %v", err)
	}
	genuine := must(bob.Seal("b1", []byte("text")))
	for name, change := range map[string]func(*Message){
		"sender":    func(m *Message) { m.Sender = "did:web:c.test" },
		"recipient": func(m *Message) { m.Recipient = "did:web:c.test" },
		"profile":   func(m *Message) { m.Profile = catalog.DirectE2EE },
		"suite":     func(m *Message) { m.Suite = "other" },
	} {
		m := *genuine
		change(&m)
		if _, err := alice.Open(&m, NewKey); codeOf(err) != CodeBinding {
			t.Errorf("with another %s: %v", name, err)
		}
	}
	must(alice.Open(genuine, NewKey))
}

func TestSkippedKeysAreBounded(t *testing.T) {
	alice, bob, _ := start(catalog.DirectE2EE, NewKey)
	var sent []*Message
	for i := range 3*MaxSkip + 1 {
		if sent = append(sent, must(bob.Seal("m", nil))); i%MaxSkip == 0 {
			must(alice.Open(sent[i], NewKey))
		}
	}
	if _, err := alice.Open(sent[1], NewKey); len(alice.Skipped) != maxSkipped || codeOf(err) != CodeDecrypt {
		t.Errorf("%d keys are kept, and the oldest message gets %v", len(alice.Skipped), err)
	}
	must(alice.Open(sent[MaxSkip+1], NewKey))
}

func TestBundleIsCheckedAgainstItsOwner(t *testing.T) {
	identity := func(name string) *keys.Identity {
		return must(keys.NewIdentity(keys.Spec{Name: name, KeyAgreement: true}))
	}
	bob, eve, now := identity("bob"), identity("eve"), time.Now()
	bundle := func(signer *keys.Identity, static string, lifetime time.Duration) string {
		return string(must(SignBundle(signer, "b", static, Prekey{"s", NewKey().PublicKey()}, now, now.Add(lifetime))))
	}
	good, posing := bundle(bob, bob.DID+"#key-3", time.Hour), *eve
	posing.DID = bob.DID
	for name, c := range map[string]struct {
		bundle, oneTime string
		code            int
	}{
		"good":                  {good, `null`, 0},
		"another's":             {bundle(eve, eve.DID+"#key-3", time.Hour), `null`, CodeBundleInvalid},
		"signed by another":     {bundle(&posing, bob.DID+"#key-3", time.Hour), `null`, CodeBundleInvalid},
		"changed":               {strings.Replace(good, `"key_id":"s"`, `"key_id":"t"`, 1), `null`, CodeBundleInvalid},
		"unsigned":              {string(must(wire.Parse([]byte(good))).Edit(wire.Drop("proof"))), `null`, CodeBundleInvalid},
		"of another suite":      {strings.Replace(good, "CHACHA20POLY1305", "AES256GCM", 1), `null`, CodeBundleInvalid},
		"expired":               {bundle(bob, bob.DID+"#key-3", -time.Second), `null`, CodeBundleExpired},
		"with a signing key":    {bundle(bob, bob.KeyID, time.Hour), `null`, CodeNoKeyAgreement},
		"with another's key":    {bundle(bob, eve.DID+"#key-3", time.Hour), `null`, CodeNoKeyAgreement},
		"with a short one-time": {good, `{"key_id":"o","public_key_b64u":"AAAA"}`, CodeBundleInvalid},
	} {
		result := must(wire.Parse([]byte(`{"prekey_bundle":` + c.bundle + `,"one_time_prekey":` + c.oneTime + `}`)))
		if _, err := CheckBundle(result, bob.Document, now); codeOf(err) != c.code {
			t.Errorf("a bundle that is %s: got %v, want %d", name, err, c.code)
		}
	}
}

func TestConversationOutlastsARotation(t *testing.T) {
	const path = "did:wba:a.test:user:bob"
	before, after := path+":e1_"+strings.Repeat("a", 43), path+":e1_"+strings.Repeat("-", 43)
	if conversationWith(before) != conversationWith(after) || conversationWith(path+":e1_short") == conversationWith(before) {
		t.Errorf("the names are %s and %s", conversationWith(before), conversationWith(after))
	}
}
