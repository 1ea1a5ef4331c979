package sign_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// plainKey shows that any key will do, not only those of package keys.
type plainKey ed25519.PrivateKey

func (k plainKey) Sign(message []byte) ([]byte, error) {
	return ed25519.Sign(ed25519.PrivateKey(k), message), nil
}

func (k plainKey) Verify(message, signature []byte) bool {
	return ed25519.Verify(ed25519.PublicKey(k[ed25519.SeedSize:]), message, signature)
}

var (
	zeroSeedKey  = plainKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	originParams = sign.Params{KeyID: "did:web:a.example#key-1", Created: time.Unix(1774785600, 0), Nonce: "n-1"}
)

func unsignedRequest(body string) string {
	return `{"jsonrpc":"2.0","id":"1","method":"direct.send","params":{"meta":{"target":{"kind":"agent","did":"did:web:b.example%3A8443"}},"body":` + body + `}}`
}

func ExampleRequest() {
	identity, _ := keys.NewIdentity(keys.Spec{Name: "alice"})
	envelope := `{"jsonrpc":"2.0","id":"1","method":"direct.send","params":{
		"meta":{"target":{"kind":"agent","did":"did:web:b.example"}},"body":{"text":"hello"}}}`

	signed, _ := sign.Request([]byte(envelope), identity.Key, sign.Params{KeyID: identity.KeyID})
	fmt.Println(sign.VerifyRequest(signed, identity.Key.Public()))
	fmt.Println(sign.VerifyRequest(bytes.Replace(signed, []byte("hello"), []byte("hallo"), 1), identity.Key.Public()))
	// Output:
	// <nil>
	// the digest does not match the content
}

func ExampleObject() {
	identity, _ := keys.NewIdentity(keys.Spec{Name: "alice"})
	signed, _ := sign.Object([]byte(`{"note":"approved"}`), identity.Key, sign.ObjectOptions{VerificationMethod: identity.KeyID})
	fmt.Println(sign.VerifyObject(signed, identity.Key.Public()))
	fmt.Println(sign.VerifyObject(bytes.Replace(signed, []byte("approved"), []byte("refused"), 1), identity.Key.Public()))
	// Output:
	// <nil>
	// the signature does not verify
}

// The expected text was made apart from this code, with Node's crypto module.
func TestRequestGivesKnownBytes(t *testing.T) {
	signed, err := sign.Request([]byte(unsignedRequest("{\n \"n\": 1.0, \"text\": \"\\u4f60\" }")), zeroSeedKey, originParams)
	want := `{"jsonrpc":"2.0","id":"1","method":"direct.send","params":{"meta":{"target":{"kind":"agent","did":"did:web:b.example%3A8443"},"sender_did":"did:web:a.example"},` +
		`"body":{"n":1.0,"text":"\u4f60"},"auth":{"scheme":"anp-rfc9421-origin-proof-v1","origin_proof":{` +
		`"contentDigest":"sha-256=:GhutLL29wUP2PSAJCP7Wvafr66y7TPwgqg1nr8CXS1k=:",` +
		`"signatureInput":"sig1=(\"@method\" \"@target-uri\" \"content-digest\");created=1774785600;expires=1774785900;nonce=\"n-1\";keyid=\"did:web:a.example#key-1\"",` +
		`"signature":"sig1=:cLrGqSxqnda+hptjFoBRlaN8QElefgkk3slMMqq9Z4fgTAwYyhJPwcbhrPVfhMMu+APZlWyUp8O7rke3QitgCQ==:"}}}}`
	if err != nil || string(signed) != want {
		t.Fatalf("got %s, %v\nwant %s", signed, err, want)
	}
	if again, err := sign.Request(signed, zeroSeedKey, originParams); err != nil || string(again) != want {
		t.Errorf("signing again gave %s, %v", again, err)
	}
	forged := bytes.Replace(signed, []byte("n-1"), []byte("n-2"), 1)
	if err := sign.VerifyRequest(forged, zeroSeedKey); !errors.Is(err, sign.ErrSignature) {
		t.Errorf("a changed nonce gave %v", err)
	}
}

func TestRequestRefusesWhatCouldNotBeVerified(t *testing.T) {
	good := unsignedRequest("{}")
	for envelope, want := range map[string]string{
		unsignedRequest(`{"n":[9007199254740993]}`):                                "/params/body/n/0",
		unsignedRequest(`[]`):                                                      "/params/body",
		strings.Replace(good, `"target"`, `"to"`, 1):                               "/params/meta/target",
		strings.Replace(good, `"agent"`, `"device"`, 1):                            "/params/meta/target/kind",
		strings.Replace(good, `"target"`, `"sender_did":"did:web:c","target"`, 1):  "/params/meta/sender_did",
		strings.Replace(good, `direct.send`, `direct.incoming`, 1):                 "/method",
		strings.Replace(good, `direct.send`, `a\n\"@target-uri\": anp://agent`, 1): "/method",
		`{"jsonrpc":"2.0","id":"1","result":{}}`:                                   "",
	} {
		_, err := sign.Request([]byte(envelope), zeroSeedKey, originParams)
		if refusal, ok := errors.AsType[*wire.SyntaxError](err); !ok || refusal.Pointer != want {
			t.Errorf("%s: got %v, want a refusal at %q", envelope, err, want)
		}
	}
	full := unsignedRequest(`{"text":"` + strings.Repeat("x", wire.MaxBytes-200) + `"}`)
	if _, err := sign.Request([]byte(full), zeroSeedKey, originParams); err == nil || !strings.Contains(err.Error(), "with its proof") {
		t.Errorf("a message that its proof takes over the limit gave %v", err)
	}
}

func TestParseInputRefusesWhatVerifiersReadDifferently(t *testing.T) {
	for _, field := range []string{
		``, `sig1=:AQ==:`, `sig1=(method)`, `sig1=("a";req)`, `sig1=("a"), sig1=("b")`, `sig1=("a"), sig2=("a")`,
		`sig1=("a");created=1;created=2`, `sig1=("a");created="1"`, `sig1=("a");created=1.5`, `sig1=("a");keyid=did`,
		`sig1=("` + strings.Repeat("a", 9000) + `")`,
	} {
		if input, err := sign.ParseInput(field); err == nil {
			t.Errorf("%.40s was read as %+v", field, input)
		}
	}
	const params = `( "a"  "b");keyid="k;,\"";created=01;alg="x"`
	if input, err := sign.ParseInput("sig1=" + params); err != nil || input.Params != params || input.KeyID != `k;,"` || *input.Created != 1 {
		t.Errorf("got %+v, %v", input, err)
	}
}

func TestVerifyRequestAcceptsTheOfficialSDKs(t *testing.T) {
	documents, err := keys.LoadDocuments(testenv.Vectors(t, "sdk/dids"))
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for _, file := range []string{"sdk/go-sdk.jsonl", "sdk/python-sdk.jsonl"} {
		for line := range bytes.Lines(testenv.Read(t, testenv.Vectors(t, file))) {
			if e, _ := wire.ParseEnvelope(line); e.IsCall() {
				key, err := keys.AuthenticationKey(t.Context(), documents, e.Sender()+"#key-1")
				if err == nil {
					err = sign.VerifyRequest(line, key)
				}
				if checked++; err != nil {
					t.Errorf("%s: %v", e.ID.Raw(), err)
				}
			}
		}
	}
	if checked != 28 {
		t.Errorf("checked %d requests, want 28", checked)
	}
}

func TestRequestRefusesATargetThatVerifyWouldRefuse(t *testing.T) {
	envelope := `{"method":"a.b","params":{"meta":{"target":{"kind":"agent","did":""}},"body":{}}}`
	_, err := sign.Request([]byte(envelope), nil, sign.Params{KeyID: "did:example:alice#key-1"})
	if err == nil || !strings.Contains(err.Error(), "the target's did is empty") {
		t.Errorf("got %v", err)
	}
}

// A leading space takes a field past the shortcut, to the dictionary parser.
func TestParseBytesShortcutAgreesWithTheParser(t *testing.T) {
	for _, text := range []string{"", "aGk=", "aGl=", "aGk", "aG\nk=", "aG\r\n\r\nk=", "aGk=:;a=:aGk=", "aGk=:,b=:aGk=", "-_8="} {
		label, value, err := sign.ParseBytes("sig1=:" + text + ":")
		wantLabel, want, wantErr := sign.ParseBytes(" sig1=:" + text + ":")
		if label != wantLabel || !bytes.Equal(value, want) || (err == nil) != (wantErr == nil) {
			t.Errorf("%q: got %q, %v, want %q, %v", text, value, err, want, wantErr)
		}
	}
}
