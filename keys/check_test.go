package keys

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/mr-tron/base58"
	"pgregory.net/rapid"

	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

// withSecondKey adds #key-2 to a document's methods and to both relationships.
func withSecondKey(identity *Identity, key *PrivateKey) *Document {
	both := `["#key-1","#key-2"]`
	return edited(identity.Document,
		set("verificationMethod", "["+multikey("#key-1", identity.Key)+","+multikey("#key-2", key)+"]"),
		set("authentication", both), set("assertionMethod", both))
}

// withOptions changes members of a document's proof and signs it again, so that only they are wrong.
func withOptions(identity *Identity, edits ...wire.Member) *Document {
	root := must(wire.ParseObject(identity.Document.Raw))
	options := root.Get("proof").Edit(append(edits, wire.Drop("proofValue"))...)
	signature := must(identity.Key.Sign(must(sign.NewObjectData(root.Edit(wire.Drop("proof")), options)).Hash()))
	value := wire.SetText("proofValue", base64.RawURLEncoding.EncodeToString(signature))
	return edited(identity.Document, wire.Set("proof", must(wire.ParseObject(options)).Edit(value)))
}

func withProofMember(d *Document, edit wire.Member) *Document {
	return edited(d, wire.Set("proof", must(wire.ParseObject(d.Raw)).Get("proof").Edit(edit)))
}

func TestCheck(t *testing.T) {
	alice, intruder := testIdentity(1), testKey(Ed25519, 2)
	k1 := must(NewIdentity(Spec{Name: "k", Key: testKey(Secp256k1, 1)}))
	k1Intruder := testKey(Secp256k1, 2)
	root := must(NewIdentity(Spec{Name: "r", Path: RootPath}))
	web := must(NewIdentity(Spec{Name: "w", Method: MethodWeb, Path: "user:e1_anything"}))
	didKey := must(NewIdentity(Spec{Name: "d", Method: MethodKey}))
	resigned := func(edits ...wire.Member) *Document {
		return signedBy(edited(alice.Document, edits...), "#key-1", alice.Key)
	}
	swapped := set("verificationMethod", "["+multikey("#key-1", intruder)+"]")
	unsigned, tampered, deactivated := wire.Drop("proof"), wire.Drop("service"), set("deactivated", "true")

	for name, c := range map[string]struct {
		document *Document
		kind     error
		text     string
	}{
		"e1":                           {document: alice.Document},
		"e1, relative key id":          {document: withOptions(alice, wire.SetText("verificationMethod", "#key-1"))},
		"e1, unknown proof member":     {document: withOptions(alice, wire.SetText("domain", "example.com"))},
		"e1, unsigned":                 {edited(alice.Document, unsigned), ErrDocumentProof, "requires one"},
		"e1, tampered":                 {edited(alice.Document, tampered), ErrDocumentProof, "does not verify"},
		"e1, proof member added":       {withProofMember(alice.Document, set("domain", "1")), ErrDocumentProof, "does not verify"},
		"e1, short proofValue":         {withProofMember(alice.Document, wire.SetText("proofValue", "z2")), ErrDocumentProof, "not 64 bytes"},
		"e1, proof set":                {edited(alice.Document, set("proof", "[]")), ErrDocumentProof, "an array"},
		"e1, key swapped":              {signedBy(edited(alice.Document, swapped), "#key-1", intruder), ErrFingerprint, "none of the document's Ed25519 keys"},
		"e1, signed by an added key":   {signedBy(withSecondKey(alice, intruder), "#key-2", intruder), ErrFingerprint, "proof names #key-2"},
		"e1, not under authentication": {resigned(wire.Drop("authentication")), ErrFingerprint, "not listed under authentication"},
		"e1, not under assertion":      {resigned(wire.Drop("assertionMethod")), ErrDocumentProof, "not listed under assertionMethod"},
		"e1, absent key":               {signedBy(alice.Document, "#key-9", alice.Key), ErrDocumentProof, "not in the document"},
		"e1, other type":               {withOptions(alice, wire.SetText("type", "Ed25519Signature2020")), ErrDocumentProof, "its type"},
		"e1, legacy type":              {withOptions(alice, wire.SetText("type", legacyProofType)), ErrDocumentProof, "its suite is for secp256k1"},
		"e1, other suite":              {withOptions(alice, wire.SetText("cryptosuite", "eddsa-rdfc-2022")), ErrDocumentProof, "cryptosuite"},
		"e1, other purpose":            {withOptions(alice, wire.SetText("proofPurpose", "authentication")), ErrDocumentProof, "proofPurpose"},
		"e1, no created":               {withOptions(alice, wire.Drop("created")), ErrDocumentProof, "no created"},
		"e1, no real fingerprint":      {edited(alice.Document, wire.SetText("id", "did:wba:example.com:user:e1_default")), ErrFingerprint, "that ends its DID"},

		"deactivated, signed":      {document: resigned(deactivated)},
		"deactivated, unsigned":    {document: edited(alice.Document, deactivated, unsigned)},
		"deactivated, stale proof": {edited(alice.Document, deactivated), ErrDocumentProof, "does not verify"},
		"deactivated, key swapped": {edited(alice.Document, deactivated, unsigned, swapped), ErrFingerprint, "none of the"},

		"k1":                         {document: k1.Document},
		"k1, unsigned":               {document: edited(k1.Document, unsigned)},
		"k1, tampered":               {edited(k1.Document, tampered), ErrDocumentProof, "does not verify"},
		"k1, key swapped":            {edited(k1.Document, unsigned, set("verificationMethod", "["+multikey("#key-1", k1Intruder)+"]")), ErrFingerprint, "none of the document's secp256k1"},
		"k1, signed by an added key": {signedBy(withSecondKey(k1, k1Intruder), "#key-2", k1Intruder), ErrFingerprint, "proof names #key-2"},

		"root, unsigned":        {document: edited(root.Document, unsigned)},
		"did:web, like an e1":   {document: edited(web.Document, unsigned)},
		"did:key":               {document: didKey.Document},
		"did:key, an added key": {withSecondKey(didKey, intruder), ErrFingerprint, "#key-2 is not the key"},
	} {
		t.Run(name, func(t *testing.T) {
			if err := c.document.Check(); c.kind != nil {
				wantError(t, err, c.kind, c.text)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
	wantError(t, edited(root.Document, unsigned).CheckProof(), ErrNoProof, "")
	wantError(t, edited(root.Document, tampered).CheckProof(), ErrDocumentProof, "does not verify")
}

func TestProofForms(t *testing.T) {
	sdk := testIdentity(1)
	w3c := must(NewIdentity(Spec{Name: "alice", ProofForm: FormW3C})).Document
	context := strings.TrimSuffix(string(must(wire.ParseObject(w3c.Raw)).Get("@context").Raw()), "]")
	signature := must(base64.RawURLEncoding.DecodeString(must(wire.ParseObject(sdk.Document.Raw)).Find("/proof/proofValue").Text()))
	for name, c := range map[string]struct {
		document *Document
		want     ProofForm
	}{
		"bare multibase":                  {withProofMember(sdk.Document, wire.SetText("proofValue", "z"+base58.Encode(signature))), formMultibase},
		"context signed, but not written": {withProofMember(w3c, wire.Drop("@context")), FormW3C},
		"context appended":                {edited(w3c, set("@context", context+`,"https://example.com/v1"]`)), FormW3C},
		"context replaced":                {edited(w3c, set("@context", `["https://example.com/v1"]`)), ""},
		"context dropped":                 {edited(w3c, wire.Drop("@context")), ""},
	} {
		if _, got := c.document.Proof(); got != c.want {
			t.Errorf("%s: form %q, want %q: %v", name, got, c.want, c.document.CheckProof())
		}
	}
}

func TestEveryNewDocumentPassesUntilItIsChanged(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		spec := rapid.SampledFrom([]Spec{{Type: Ed25519}, {Type: Ed25519, ProofForm: FormW3C}, {Type: Secp256k1}}).Draw(t, "spec")
		secret := rapid.SliceOfN(rapid.ByteRange(1, 0xfe), size, size).Draw(t, "secret")
		spec.Name, spec.Key = "alice", must(NewPrivateKey(spec.Type, secret))
		d := must(NewIdentity(spec)).Document
		if err := must(ParseDocument(wire.Indent(must(wire.Canonical(d.Raw))))).Check(); err != nil {
			t.Fatalf("sorted and indented: %v", err)
		}
		member := rapid.SampledFrom([]string{"service", "assertionMethod", "controller"}).Draw(t, "member")
		if edited(d, set(member, "[]")).Check() == nil {
			t.Fatalf("passes with %s changed", member)
		}
	})
}

func TestAuthenticationKey(t *testing.T) {
	alice, second := testIdentity(1), testKey(Ed25519, 2)
	k1 := must(NewIdentity(Spec{Name: "k", Type: Secp256k1}))
	resigned := func(edits ...wire.Member) *Document {
		return signedBy(edited(withSecondKey(alice, second), edits...), "#key-1", alice.Key)
	}
	if got := must(AuthenticationKey(t.Context(), NewDocuments(resigned()), alice.DID+"#key-2")); !got.Equal(second.Public()) {
		t.Errorf("got %v", got)
	}
	for want, d := range map[string]*Document{
		"not listed under authentication": resigned(set("authentication", `["#key-1"]`)),
		"has no key":                      alice.Document,
		"does not verify":                 withSecondKey(alice, second),
		"names did:a:b as its successor":  resigned(set("deactivated", "true"), set("successorDid", `"did:a:b"`)),
		"the key of its fingerprint":      edited(withSecondKey(k1, second), wire.Drop("proof")),
	} {
		_, err := AuthenticationKey(t.Context(), NewDocuments(d), d.ID+"#key-2")
		wantError(t, err, nil, want)
	}
}
