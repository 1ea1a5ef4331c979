package keys

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

var everyKind = map[string]Spec{
	"e1":   {},
	"w3c":  {ProofForm: FormW3C},
	"k1":   {Type: Secp256k1},
	"root": {Path: RootPath},
	"web":  {Method: MethodWeb},
	"webk": {Method: MethodWeb, Type: Secp256k1},
}

func ofKind(spec Spec) *Identity {
	spec.Name, spec.Domain, spec.KeyAgreement = "alice", "example.com", true
	return must(NewIdentity(spec))
}

func TestRotationReplacesEveryKeyAndKeepsTheRest(t *testing.T) {
	for name, spec := range everyKind {
		t.Run(name, func(t *testing.T) {
			store := OpenStore(t.TempDir())
			first := must(ofKind(spec).Edit(Edit{Handle: "alice"}))
			first.Settings.SendURL = "https://example.com/rpc"
			_, form := first.Document.Proof()
			if err := store.Add(first); err != nil {
				t.Fatal(err)
			}
			for range 3 {
				if err := store.Update("alice", func(i *Identity) error { *i = *must(i.Rotate()); return nil }); err != nil {
					t.Fatal(err)
				}
			}
			now := must(store.Get("alice"))
			if _, err := AuthenticationKey(t.Context(), store, now.KeyID); err != nil || now.Key.public.Equal(first.Key.public) {
				t.Errorf("the new key: %v", err)
			}
			if _, err := AuthenticationKey(t.Context(), store, first.KeyID); err == nil {
				t.Error("the old key still authenticates")
			}
			if fresh := now.AgreementKeys(); len(fresh) != 1 || fresh[0].Key.public.Equal(first.AgreementKeys()[0].Key.public) {
				t.Errorf("the X25519 keys are %v", fresh)
			}
			if _, got := now.Document.Proof(); got != form || now.Settings != first.Settings || now.FirstDID() != first.DID {
				t.Errorf("got the form %q, %+v and the first DID %s", got, now.Settings, now.FirstDID())
			}
			then := must(store.ByDID(first.DID))
			if len(then.Earlier) > 0 {
				then = then.Earlier[0]
			}
			if old := first.AgreementKeys()[0].Key; !slices.ContainsFunc(then.Keys(), func(k HeldKey) bool { return bytes.Equal(k.Key.secret, old.secret) }) {
				t.Error("the old X25519 key is gone")
			}
			for n, earlier := range now.Earlier {
				served := must(store.DocumentAt("example.com", earlier.Document.did.DocumentPath()))
				if served.VerifiedSuccessor() != now.DIDs()[n+1] {
					t.Errorf("%s hands over to %q", served.ID, served.VerifiedSuccessor())
				}
				if n < 2 && bytes.Contains(now.Document.Raw, []byte(earlier.DID)) {
					t.Errorf("the document still names %s", earlier.DID)
				}
			}
			want := OwnHandle{Handle: "alice.example.com", DID: now.DID, Generation: len(now.DIDs())}
			if got := must(store.HandleAt("example.com", HandlePath+"alice")); got != want {
				t.Errorf("the handle is %+v, want %+v", got, want)
			}
			if bound := first.Document.did.Subject() != ""; bound != (len(now.Earlier) == 3) || bound == (now.DID == first.DID) {
				t.Errorf("its DIDs are %v", now.DIDs())
			}
		})
	}
}

func TestAsOfRestoresOnlyWhatEndedLater(t *testing.T) {
	for name, spec := range everyKind {
		first := ofKind(spec)
		rotated := must(first.Rotate())
		document := append(rotated.Earlier, rotated)[0].Document
		for offset, valid := range map[time.Duration]bool{-time.Hour: true, 0: true, 2 * sign.ClockSkew: false} {
			_, err := AuthenticationKey(t.Context(), NewDocuments(document.AsOf(time.Now().Add(offset))), first.KeyID)
			if (err == nil) != valid {
				t.Errorf("%s, %v from the rotation: %v", name, offset, err)
			}
		}
	}
}

func TestEditAndRotationKeepUnknownMembers(t *testing.T) {
	alice := testIdentity(1)
	root := must(wire.ParseObject(alice.Document.Raw))
	text := root.Edit(set("x-vendor", `{"price":1.50}`), set("alsoKnownAs", `["https://example.com/~alice"]`),
		wire.Set("proof", root.Get("proof").Edit(set("domain", `"example.com"`))),
		set("service", `[{"id":"#message","type":["X","ANPMessageService"],"serviceEndpoint":"https://a.example","priority":3}]`))
	alice = must(ImportIdentity("alice", must(alice.SignDocument(text, time.Time{})), alice.Key))
	changed := must(alice.Edit(Edit{Endpoint: "https://b.example", AddKeyAgreement: true}))
	for _, identity := range []*Identity{changed, must(changed.Rotate()), must(changed.Deactivate())} {
		for _, want := range []string{`"x-vendor":{"price":1.50}`, `"https://b.example","priority":3`, `"domain":"example.com"`, "~alice"} {
			if !strings.Contains(string(identity.Document.Raw), want) {
				t.Errorf("%s is not in %s", want, identity.Document.Raw)
			}
		}
		if _, form := identity.Document.Proof(); form != FormSDK || len(identity.Keys()) != 2 {
			t.Errorf("the form is %q, with %d keys", form, len(identity.Keys()))
		}
	}
}

func TestAHandOverMustBeSignedByTheOldKey(t *testing.T) {
	rotated := must(testIdentity(1).Rotate())
	old, other := rotated.Earlier[0].Document, testIdentity(2)
	for name, d := range map[string]*Document{
		"unsigned":     edited(old, wire.Drop("proof")),
		"redirected":   edited(old, wire.SetText("successorDid", other.DID)),
		"another path": signedBy(edited(old, wire.SetText("successorDid", strings.Replace(other.DID, "alice", "eve", 1))), "#key-1", testKey(Ed25519, 1)),
		"active":       signedBy(edited(old, wire.Drop("deactivated")), "#key-1", testKey(Ed25519, 1)),
	} {
		if successor := d.VerifiedSuccessor(); successor != "" {
			t.Errorf("%s hands over to %s", name, successor)
		}
	}
	wantError(t, other.AddEarlier(old, testKey(Ed25519, 1)), nil, "not a signed hand-over")
}

func TestTheIndexFindsEarlierDIDsAndHandles(t *testing.T) {
	home := t.TempDir()
	store := OpenStore(home)
	for n := range minIndexed + 1 {
		if err := store.Add(must(NewIdentity(Spec{Name: fmt.Sprint("id", n)}))); err != nil {
			t.Fatal(err)
		}
	}
	first := must(store.Get("id3"))
	err := store.Update("id3", func(i *Identity) error { *i = *must(must(i.Edit(Edit{Handle: "three"})).Rotate()); return nil })
	now := must(OpenStore(home).ByDID(first.DID))
	if handle := must(OpenStore(home).HandleAt("", HandlePath+"three")); err != nil || now.DID == first.DID || handle.DID != now.DID {
		t.Errorf("got %v, %s and %+v", err, now.DID, handle)
	}
	first.Name = "revived"
	wantError(t, store.Add(first), ErrExists, "with another document")
}
