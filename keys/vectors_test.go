package keys

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mr-tron/base58"

	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

// The values were computed with the official Python SDK 0.9.2 for the first key of RFC 8032,
// and by the W3C algorithm for the W3C form.
func TestWorkedValues(t *testing.T) {
	key := must(NewPrivateKey(Ed25519, fromHex("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60")))
	same := func(what, got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("%s is %s, want %s", what, got, want)
		}
	}
	same("JWK", string(key.Public().JWK()), `{"crv":"Ed25519","kty":"OKP","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}`)
	same("multikey", key.Public().String(), "z6MktwupdmLXVVqTzCw4i46r4uGyosGXRnR3XjN4Zq7oMMsw")
	one := must(NewPrivateKey(Secp256k1, append(make([]byte, 31), 1)))
	same("k1 fingerprint", one.Public().Fingerprint(), "2JF8vg9etJzjFwZwmkvhBLLZ0bfMVVOPivYR5lFtcec")

	for form, value := range map[ProofForm]string{
		FormSDK: "zfMO-wGjuMw20lQlksBz3V1z1WQfE6Q8gQeWikpHF40qA5hItXHsrt6ueAd9B_DU8pybWSQxBzjm2mXKh2R-Dw", // base64url, despite the z
		FormW3C: "zjmA6rqx1npncg3DuN6vgZ3x1E4okNnP6461sEGH4dtHAs9kw7VC1H9inXq5Wpj9ZvzWjxwxQvVgv8f1J7fh9xHp",
	} {
		created := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		alice := must(NewIdentity(Spec{Name: "alice", Domain: "example.com", Key: key, NoService: true, ProofForm: form, Created: created}))
		root := must(wire.ParseObject(alice.Document.Raw))
		same("DID", alice.DID, "did:wba:example.com:user:alice:e1_kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k")
		same("document hash", fmt.Sprintf("%x", sha256.Sum256(must(wire.Canonical(root.Edit(wire.Drop("proof")))))),
			"011db9398bef0c5fb049e10b9eaea6f34688addbbe5197827d15b382a7dc9bc5")
		same("proofValue", root.Find("/proof/proofValue").Text(), value)
		_, read := alice.Document.Proof()
		same("form", string(read), string(form))
	}
}

func TestOtherImplementationsDocuments(t *testing.T) {
	for folder, count := range map[string]int{"sdk/dids": 7, "real-server/dids": 6, "mistakes/dids": 3} {
		documents := must(LoadDocuments(testenv.Vectors(t, folder))).All()
		if len(documents) != count {
			t.Errorf("%s has %d documents, want %d", folder, len(documents), count)
		}
		for _, d := range documents {
			if filepath.Base(d.Source) == "mallory.json" {
				wantError(t, d.Check(), ErrFingerprint, "none of the document's Ed25519 keys")
			} else if err := cmp.Or(d.Check(), d.CheckProof()); err != nil {
				t.Errorf("%s: %v", d.Source, err)
			}
			for _, method := range d.Methods {
				if method.KeyErr != nil || method.Key.Check() != nil {
					t.Errorf("%s is unusable: %v", method.ID, method.KeyErr)
				}
			}
			wantError(t, edited(d, set("added", "1")).CheckProof(), ErrDocumentProof, "does not verify")
		}
	}
}

func TestDIDKeyVectors(t *testing.T) {
	seen := map[KeyType]int{}
	for _, file := range []string{"ed25519-x25519.json", "secp256k1.json", "nist-curves.json"} {
		for entry := range must(wire.ParseObject(testenv.Read(t, testenv.Vectors(t, "did-key/"+file)))).Children() {
			did, pair := entry.Name(), entry.Get("verificationKeyPair")
			if !pair.Exists() {
				pair = entry.Get("verificationMethod")
			}
			document, err := NewDocuments().Resolve(t.Context(), did)
			if curve := pair.Find("/publicKeyJwk/crv"); curve.Is("P-384") || curve.Is("P-521") {
				wantError(t, err, ErrNotFound, `the key type "P-`)
				continue
			} else if err != nil {
				t.Fatal(err)
			}
			public := must(methodKey(pair))
			seen[public.Type()]++
			if private := vectorPrivateKey(entry, pair, public.Type()); private.Public().DIDKey() != did || public.DIDKey() != did {
				t.Errorf("%s: the private key gives %s, and the public key %s", did, private.Public().DIDKey(), public.DIDKey())
			}
			theirs := must(ParseDocument(entry.Get("didDocument").Raw()))
			if err := cmp.Or(document.Check(), theirs.Check()); err != nil || len(theirs.Methods) != len(document.Methods) {
				t.Fatalf("%s: %d methods, want %d; %v", did, len(document.Methods), len(theirs.Methods), err)
			}
			for _, want := range theirs.Methods {
				if got := document.Method(want.ID); got == nil || !got.Key.Equal(want.Key) || fmt.Sprint(got.relationships()) != fmt.Sprint(want.relationships()) {
					t.Errorf("%s is %+v, want %+v", want.ID, got, want)
				}
			}
		}
	}
	if seen[Ed25519] != 5 || seen[Secp256k1] != 6 || seen[P256] != 3 {
		t.Errorf("saw %v", seen)
	}
}

func vectorPrivateKey(entry, pair wire.Value, kind KeyType) *PrivateKey {
	if jwk := pair.Get("privateKeyJwk"); jwk.Exists() {
		return must(ParsePrivateKeys(jwk.Raw()))[0]
	}
	if seed := entry.Get("seed"); seed.Exists() {
		return must(NewPrivateKey(kind, fromHex(seed.Text())))
	}
	return must(NewPrivateKey(kind, must(base58.Decode(pair.Get("privateKeyBase58").Text()))))
}

func TestCryptosuiteVector(t *testing.T) {
	read := func(name string) []byte { return testenv.Read(t, testenv.Vectors(t, "eddsa-jcs-2022/"+name)) }
	pair, config := must(wire.ParseObject(read("keyPair.json"))), must(wire.ParseObject(read("proofConfigJCS.json")))
	key := must(NewPrivateKey(Ed25519, must(sign.DecodeMultibase(pair.Get("privateKeyMultibase").Text()))[2:]))
	keyID := config.Get("verificationMethod").Text()
	data := must(sign.NewObjectData(read("unsigned.json"), config.Raw()))
	signed := must(sign.Object(read("unsigned.json"), key, sign.ObjectOptions{
		VerificationMethod: keyID, Created: must(time.Parse(time.RFC3339, config.Get("created").Text())), CopyContext: true,
	}))
	for file, got := range map[string]string{
		"canonDocJCS.txt":     string(data.Document),
		"proofCanonJCS.txt":   string(data.Options),
		"proofHashJCS.txt":    hex.EncodeToString(data.Hash()[:32]),
		"docHashJCS.txt":      hex.EncodeToString(data.Hash()[32:]),
		"combinedHashJCS.txt": hex.EncodeToString(data.Hash()),
		"sigHexJCS.txt":       hex.EncodeToString(must(key.Sign(data.Hash()))),
		"sigBTC58JCS.txt":     must(wire.ParseObject(signed)).Find("/proof/proofValue").Text(),
	} {
		if want := strings.TrimSpace(string(read(file))); got != want {
			t.Errorf("%s:\n got %s\nwant %s", file, got, want)
		}
	}
	if !bytes.Equal(must(wire.Canonical(signed)), must(wire.Canonical(read("signedJCS.json")))) {
		t.Errorf("signed as %s", signed)
	}
	if err := sign.VerifyObject(read("signedJCS.json"), must(AuthenticationKey(t.Context(), NewDocuments(), keyID))); err != nil {
		t.Error(err)
	}
}
