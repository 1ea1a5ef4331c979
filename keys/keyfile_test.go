package keys

import (
	"bytes"
	"crypto/elliptic"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/big"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"

	"github.com/anpctl/anpctl/internal/dev/testenv"
)

func openssl(t testing.TB, name string) []byte {
	return testenv.Read(t, filepath.Join("testdata", "openssl", name))
}

func TestOpenSSLKeyFiles(t *testing.T) {
	for name, kind := range map[string]KeyType{"ed25519": Ed25519, "x25519": X25519, "secp256k1": Secp256k1, "prime256v1": P256} {
		key := must(ParsePrivateKeys(openssl(t, name+".pem")))[0]
		if key.Public().Type() != kind || !bytes.Equal(key.PEM(), openssl(t, name+".pem")) || !bytes.Equal(key.Public().PEM(), openssl(t, name+".pub.pem")) {
			t.Errorf("%s is not written back as OpenSSL wrote it:\n%s%s", name, key.PEM(), key.Public().PEM())
		}
		forms := [][]byte{key.RawPEM()}
		if kind.hasY() {
			forms = append(forms, openssl(t, name+".sec1.pem"))
		}
		for _, form := range forms {
			if got := must(ParsePrivateKeys(form)); len(got) != 1 || !got[0].Public().Equal(key.Public()) {
				t.Errorf("%s gives %v, want %v", form, got, key)
			}
		}
	}
}

func TestTypeScriptSDKLabels(t *testing.T) {
	secret := bytes.Repeat([]byte{7}, size)
	for label, kind := range map[string]KeyType{"ED25519": Ed25519, "X25519": X25519, "SECP256K1": Secp256k1, "SECP256R1": P256} {
		file := pem.EncodeToMemory(&pem.Block{Type: "ANP " + label + " PRIVATE KEY", Bytes: secret})
		if got := must(ParsePrivateKeys(file))[0]; !got.Public().Equal(testKey(kind, 7).Public()) {
			t.Errorf("%s gives %v", label, got)
		}
	}
}

func TestOpenSSLSignatures(t *testing.T) {
	message := openssl(t, "message.txt")
	edwards := must(ParsePrivateKeys(openssl(t, "ed25519.pem")))[0]
	if want := openssl(t, "ed25519.sig"); !bytes.Equal(must(edwards.Sign(message)), want) || !edwards.Public().Verify(message, want) {
		t.Error("Ed25519 disagrees with OpenSSL")
	}
	for name, order := range map[string]*big.Int{"secp256k1": secp256k1.Params().N, "prime256v1": elliptic.P256().Params().N} {
		key := must(ParsePrivateKeys(openssl(t, name+".pem")))[0]
		var signature struct{ R, S *big.Int }
		must(asn1.Unmarshal(openssl(t, name+".sig"), &signature))
		verifies := func(message []byte, s *big.Int) bool {
			return key.Public().Verify(message, append(signature.R.FillBytes(make([]byte, size)), s.FillBytes(make([]byte, size))...))
		}
		for what, holds := range map[string]bool{
			"takes both the low and the high s": verifies(message, signature.S) && verifies(message, new(big.Int).Sub(order, signature.S)),
			"takes its own signature":           key.Public().Verify(message, must(key.Sign(message))),
			"refuses another message":           !verifies([]byte("other"), signature.S),
			"refuses an s of zero or the order": !verifies(message, new(big.Int)) && !verifies(message, order),
			"refuses DER":                       !key.Public().Verify(message, openssl(t, name+".sig")),
		} {
			if !holds {
				t.Errorf("it is not so that %s %s", name, what)
			}
		}
	}
}

func TestKeyFilesAsPeopleBringThem(t *testing.T) {
	clean := string(openssl(t, "secp256k1.pem"))
	want := must(ParsePrivateKeys([]byte(clean)))[0]
	jwk := strings.Replace(string(want.Public().JWK()), "{", `{"d":"`+base64.RawURLEncoding.EncodeToString(want.secret)+`",`, 1)
	for name, text := range map[string]string{
		"CRLF":               strings.ReplaceAll(clean, "\n", "\r\n"),
		"no final newline":   strings.TrimSpace(clean),
		"indented":           "\n  " + strings.ReplaceAll(clean, "\n", " \n\n\t"),
		"on one line":        strings.ReplaceAll(clean, "\n", " "),
		"from a .env file":   `KEY="` + strings.ReplaceAll(clean, "\n", `\n`) + `"`,
		"among other things": "Bag Attributes\n" + string(openssl(t, "secp256k1.pub.pem")) + clean + "the end",
		"a JWK":              "\n" + jwk,
	} {
		if got, err := ParsePrivateKeys([]byte(text)); err != nil || len(got) != 1 || !got[0].Public().Equal(want.Public()) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestWhatIsNoPrivateKey(t *testing.T) {
	key, clean := testKey(Ed25519, 1), string(openssl(t, "ed25519.pem"))
	block := func(label string, content []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: content}))
	}
	for text, want := range map[string]string{
		"\n":                                  "is empty",
		"hello":                               `no "-----BEGIN" line`,
		string(openssl(t, "ed25519.pub.pem")): "is a public key",
		block("ANP ED25519 PUBLIC KEY", key.public.raw):                      "is a public key",
		key.public.String():                                                  "is a public key",
		string(key.public.JWK()):                                             "is a public key",
		string(testIdentity(1).Document.Raw):                                 "is a DID document",
		testIdentity(1).DID:                                                  "is a DID,",
		`{"jsonrpc":"2.0"}`:                                                  "not a private key",
		clean[:60]:                                                           "is cut off",
		clean[:40] + "!" + clean[41:]:                                        "not base64",
		block("PRIVATE KEY", key.secret):                                     "is damaged",
		block("CERTIFICATE", key.secret):                                     `type "CERTIFICATE"`,
		block("OPENSSH PRIVATE KEY", key.secret):                             `"OPENSSH PRIVATE KEY" cannot be used`,
		block("ANP ED25519 PRIVATE KEY", key.secret[1:]):                     "this one has 31",
		block("ANP SECP256K1 PRIVATE KEY", make([]byte, size)):               "is zero",
		block("ANP SECP256R1 PRIVATE KEY", bytes.Repeat([]byte{0xff}, size)): "beyond the order",
		strings.Replace(string(key.public.JWK()), "{", `{"d":"`+strings.Repeat("A", 43)+`",`, 1): "does not belong",
		string(openssl(t, "refused/encrypted.pem")):                                              "is encrypted",
		string(openssl(t, "refused/encrypted-sec1.pem")):                                         "is encrypted",
		string(openssl(t, "refused/ed25519.der")):                                                "binary DER",
		string(openssl(t, "refused/rsa.pem")):                                                    `"RSA" is not`,
		string(openssl(t, "refused/p384.pem")):                                                   "is not Ed25519",
		string(openssl(t, "refused/explicit.pem")):                                               "does not name its curve",
	} {
		_, err := ParsePrivateKeys([]byte(text))
		wantError(t, err, nil, want)
	}
}

func TestPrintingAnIdentityShowsNoSecret(t *testing.T) {
	identity := testIdentity(0xab)
	text := fmt.Sprintf("%v %+v %#v %x", identity, *identity, identity.Key, identity.Key)
	if strings.Contains(text, "171 171") || strings.Contains(text, "abab") || strings.Contains(text, "0xab, 0xab") {
		t.Error(text)
	}
}

func FuzzParsePrivateKeys(f *testing.F) {
	for _, name := range []string{"ed25519.pem", "secp256k1.pem", "prime256v1.sec1.pem", "refused/ed25519.der"} {
		f.Add(openssl(f, name))
		if block, _ := pem.Decode(openssl(f, name)); block != nil {
			f.Add(block.Bytes)
		}
	}
	f.Add(testKey(P256, 1).public.JWK())
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, file := range [][]byte{
			text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: text}), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: text}),
		} {
			keys, err := ParsePrivateKeys(file)
			if (err == nil) != (len(keys) > 0) {
				t.Fatalf("%d keys with error %v", len(keys), err)
			}
			for _, key := range keys {
				if again := must(ParsePrivateKeys(key.PEM()))[0]; !again.Public().Equal(key.Public()) {
					t.Fatalf("%v came back as %v", key, again)
				}
			}
		}
	})
}
