package keys

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fromHex(text string) []byte { return must(hex.DecodeString(text)) }

// testKey returns the same key for the same arguments.
func testKey(kind KeyType, seed byte) *PrivateKey {
	return must(NewPrivateKey(kind, bytes.Repeat([]byte{seed}, size)))
}

func testIdentity(seed byte) *Identity {
	return must(NewIdentity(Spec{Name: "alice", Domain: "example.com", Key: testKey(Ed25519, seed)}))
}

// edited returns a document with members changed, and its old proof.
func edited(d *Document, edits ...wire.Member) *Document {
	return must(ParseDocument(must(wire.ParseObject(d.Raw)).Edit(edits...)))
}

// signedBy returns a document with a new proof in the SDKs' form.
func signedBy(d *Document, fragment string, key *PrivateKey) *Document {
	options := sign.ObjectOptions{VerificationMethod: d.ID + fragment, Base64URL: true}
	if key.public.kind == Secp256k1 {
		options.Cryptosuite = suiteSecp256k1
	}
	return must(ParseDocument(must(sign.Object(d.Raw, key, options))))
}

func set(name, value string) wire.Member { return wire.Set(name, []byte(value)) }

func multikey(id string, key *PrivateKey) string {
	return `{"id":"` + id + `","type":"Multikey","publicKeyMultibase":"` + key.public.String() + `"}`
}

// wantError checks an error's kind, unless that is nil, and a part of its text.
func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want kind %v with %q", err, kind, text)
	}
}

// Examine gives the verdict of "anpctl resolve". The external tests set it, because its package imports this one.
var Examine func(context.Context, *WebResolver, DID) error

// relationships names the relationships that list the method.
func (m *VerificationMethod) relationships() []string {
	var names []string
	if m.Authentication {
		names = append(names, "authentication")
	}
	if m.Assertion {
		names = append(names, "assertionMethod")
	}
	if m.KeyAgreement {
		names = append(names, "keyAgreement")
	}
	return names
}
