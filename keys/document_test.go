package keys

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/mr-tron/base58"

	"github.com/anpctl/anpctl/internal/wire"
)

func documentWith(members string) *Document {
	return must(ParseDocument([]byte(`{"id":"did:web:example.com",` + members + `}`)))
}

func TestKeyEncodings(t *testing.T) {
	types := map[KeyType][]string{
		Ed25519:   {"Multikey", "Ed25519VerificationKey2018", "Ed25519VerificationKey2020"},
		Secp256k1: {"EcdsaSecp256k1VerificationKey2019"},
		P256:      {"EcdsaSecp256r1VerificationKey2019"},
		X25519:    {"X25519KeyAgreementKey2019"},
	}
	for kind, names := range types {
		key := testKey(kind, 1).Public()
		prefixed, jwk := `"publicKeyMultibase":"`+key.String()+`"`, `"publicKeyJwk":`+string(key.JWK())
		methods := []string{`"type":"JsonWebKey2020",` + jwk, `"type":"Multikey",` + prefixed}
		for _, name := range names {
			for _, material := range []string{
				prefixed, jwk, prefixed + "," + jwk, prefixed + `,"publicKeyJwk":null`,
				`"publicKeyMultibase":"z` + base58.Encode(key.Bytes()) + `"`,
				`"publicKeyBase58":"` + base58.Encode(key.point()) + `"`,
			} {
				methods = append(methods, `"type":"`+name+`",`+material)
			}
		}
		for _, method := range methods {
			if got := documentWith(`"verificationMethod":[{"id":"#k",` + method + `}]`).Method("#k"); !key.Equal(got.Key) {
				t.Errorf("%s gives %v, %v", method, got.Key, got.KeyErr)
			}
		}
	}
}

func TestBareKeyThatBeginsLikeAPrefix(t *testing.T) {
	raw := append([]byte{0xed, 0x01}, make([]byte, 30)...)
	if key := must(decodeMultibaseKey("z"+base58.Encode(raw), X25519)); !key.Equal(must(NewPublicKey(X25519, raw))) {
		t.Error(key)
	}
}

func TestUnusableKeys(t *testing.T) {
	edwards, other, zeros := testKey(Ed25519, 1).Public(), testKey(Ed25519, 2).Public(), strings.Repeat("A", 43)
	for method, want := range map[string]string{
		`"type":"RsaVerificationKey2018"`:                                                                           "is not known",
		`"type":"Multikey"`:                                                                                         "has no publicKeyMultibase",
		`"type":"Multikey","publicKeyMultibase":"uAAAA"`:                                                            `begins with "z"`,
		`"type":"Multikey","publicKeyMultibase":"z6MkAA"`:                                                           "has 32 bytes",
		`"type":"Multikey","publicKeyBase58":"` + strings.Repeat("2", 500_000) + `"`:                                "too long",
		`"type":"EcdsaSecp256k1VerificationKey2019","publicKeyMultibase":"` + edwards.String() + `"`:                "but the key is on Ed25519",
		`"type":"Multikey","publicKeyMultibase":"` + edwards.String() + `","publicKeyJwk":` + string(other.JWK()):   "two different keys",
		`"type":"JsonWebKey2020","publicKeyJwk":{"kty":"EC","crv":"P-256","x":"` + zeros + `","y":"` + zeros + `"}`: "not a point",
		`"type":"JsonWebKey2020","publicKeyJwk":{"kty":"EC","crv":"Ed25519","x":"` + zeros + `"}`:                   "kty",
		`"type":"JsonWebKey2020","publicKeyJwk":{"kty":"OKP","crv":"Ed25519","x":"AA"}`:                             "not 32 bytes",
	} {
		got := documentWith(`"verificationMethod":[{"id":"#k",` + method + `}]`).Method("#k")
		if wantError(t, got.KeyErr, nil, want); got.Key != nil {
			t.Errorf("%s has a key", want)
		}
	}
}

func TestBytesThatAreNoPointVerifyNothing(t *testing.T) {
	for kind, raw := range map[KeyType][]byte{Ed25519: append([]byte{2}, make([]byte, 31)...), Secp256k1: make([]byte, 33), P256: make([]byte, 33)} {
		key := must(NewPublicKey(kind, raw))
		if wantError(t, key.Check(), nil, "not a point"); key.edwards != nil || key.Verify(nil, make([]byte, 64)) {
			t.Errorf("%s is usable", kind)
		}
	}
}

func TestRelationships(t *testing.T) {
	a, b := testKey(Ed25519, 1), testKey(Ed25519, 2)
	d := documentWith(`
		"verificationMethod":[` + multikey("#relative", a) + `,` + multikey("did:web:example.com#absolute", a) + `,` + multikey("#twice", a) + `],
		"authentication":["did:web:example.com#relative","#embedded",` + multikey("#twice", b) + `,"did:web:example.com.evil#absolute","#absent",7],
		"assertionMethod":["#absolute",` + multikey("#embedded", b) + `]`)
	for fragment, want := range map[string]string{
		"#relative": "[authentication]", "#absolute": "[assertionMethod]", "#embedded": "[authentication assertionMethod]",
	} {
		method := d.Method(d.ID + fragment)
		if got := fmt.Sprint(method.relationships()); got != want || method.ID != d.ID+fragment || method != d.Method(fragment) {
			t.Errorf("%s is %s with %s, want %s", fragment, method.ID, got, want)
		}
	}
	wantError(t, d.Method("#twice").KeyErr, nil, "two different keys")
	for _, absent := range []string{"", "#absent", "relative", d.ID, "did:web:other.example#relative"} {
		if d.Method(absent) != nil {
			t.Errorf("found %q", absent)
		}
	}
}

func TestServicesAndDevices(t *testing.T) {
	d := documentWith(`
		"service":[{"id":"#ad","type":"AgentDescription"},
			{"id":"#m","type":["Other","ANPMessageService"],"serviceEndpoint":"https://example.com/anp","serviceDid":"did:wba:example.com","profiles":["p"],"securityProfiles":["s"]}],
		"deviceManifest":{"devices":[{"device_id":"phone","signing_key_id":"#s","e2ee_key_id":"did:web:example.com#e","profiles":["p"]}]}`)
	services := []Service{{d.ID + "#m", MessageService, "https://example.com/anp", "did:wba:example.com", []string{"p"}, []string{"s"}}}
	devices := []Device{{"phone", d.ID + "#s", d.ID + "#e", []string{"p"}}}
	if !reflect.DeepEqual(d.MessageServices(), services) || !reflect.DeepEqual(d.Devices, devices) {
		t.Errorf("got %v and %v", d.MessageServices(), d.Devices)
	}
}

func TestWhatIsNoDocument(t *testing.T) {
	for text, want := range map[string]string{
		`{"jsonrpc":"2.0","id":"did:web:example.com"}`: "a JSON-RPC message",
		string(testKey(Ed25519, 1).PEM()):              "in PEM",
		string(testKey(Ed25519, 1).Public().JWK()):     "a JWK",
		`{}`:                                    `no "id"`,
		`{"id":"did:wba:192.0.2.1"}`:            "IP address",
		`{"id":"did:a:b","id":"did:a:c"}`:       `"id"`,
		strings.Repeat(" ", MaxDocumentBytes+1): "limit of 1 MiB",
	} {
		_, err := ParseDocument([]byte(text))
		wantError(t, err, nil, want)
	}
}

func TestLoadDocuments(t *testing.T) {
	folder, alice := t.TempDir(), testIdentity(1).Document
	write := func(name string, content []byte) string {
		path := filepath.Join(folder, name)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	other := write("package.json", []byte(`{"name":"x"}`))
	_, err := LoadDocuments(folder)
	wantError(t, err, nil, "holds no DID document")
	_, err = LoadDocuments(other)
	wantError(t, err, nil, "package.json: this is not a DID document")

	must(0, os.Mkdir(filepath.Join(folder, "alice"), 0o700))
	write("alice/did.json", alice.Raw)
	write("copy.json", append([]byte("\uFEFF"), alice.Raw...))
	documents := must(LoadDocuments(folder))
	if got := must(documents.Resolve(t.Context(), alice.ID)); got.Check() != nil || len(documents.All()) != 1 {
		t.Errorf("%d documents; %v", len(documents.All()), got.Check())
	}
	_, err = documents.Resolve(t.Context(), "did:wba:example.com")
	wantError(t, err, ErrNotFound, "no document was given")

	write("copy.json", edited(alice, wire.Drop("service")).Raw)
	_, err = LoadDocuments(folder)
	wantError(t, err, nil, "are different documents")
	write("copy.json", []byte("{\n\"id\":\"did:a:b\",}"))
	_, err = LoadDocuments(folder)
	wantError(t, err, nil, "copy.json:2:")
}

func FuzzParseDocument(f *testing.F) {
	for _, spec := range []Spec{{}, {ProofForm: FormW3C}, {Type: Secp256k1}, {Method: MethodKey}, {Method: MethodWeb}} {
		spec.Name = "alice"
		f.Add(must(NewIdentity(spec)).Document.Raw)
	}
	f.Add([]byte(`{"id":"did:wba:a:b:e1_x","deactivated":true,"successorDid":"did:wba:a:b:e1_y","authentication":[{"id":"#a"}],"proof":[]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		d, err := ParseDocument(text)
		if err != nil {
			return
		}
		for i, method := range d.Methods {
			if d.Method(method.ID) != &d.Methods[i] || (method.Key == nil) == (method.KeyErr == nil) {
				t.Fatalf("method %+v", method)
			}
		}
		r := NewWebResolver(ResolverOptions{Given: NewDocuments(d), Offline: true})
		if d.Check() != nil && Examine(t.Context(), r, d.DID()) == nil {
			t.Fatalf("no step reports %v", d.Check())
		}
		if kind, _ := d.DID().Binding(); kind == Ed25519 && d.Check() == nil && !d.Deactivated && d.CheckProof() != nil {
			t.Fatal("an e1_ document passes without its proof")
		}
	})
}

func BenchmarkParseAndCheck(b *testing.B) {
	for _, count := range []int{1, 9000} {
		alice := testIdentity(1)
		methods := []string{multikey("#key-1", alice.Key)}
		for i := 1; i < count; i++ {
			methods = append(methods, multikey(fmt.Sprint("#", i), testKey(Ed25519, byte(i))))
		}
		text := signedBy(edited(alice.Document, set("verificationMethod", "["+strings.Join(methods, ",")+"]")), "#key-1", alice.Key).Raw
		b.Run(fmt.Sprint(count, " keys"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := must(ParseDocument(text)).Check(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
