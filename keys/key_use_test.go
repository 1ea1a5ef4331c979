package keys

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mr-tron/base58"
)

const past, future = `"2020-01-01T00:00:00Z"`, `"2999-01-01T00:00:00Z"`

func withMembers(object, members string) string { return object[:len(object)-1] + members + "}" }

// twoKeys returns a document whose keys #a and #b both authenticate and assert, each with more members.
func twoKeys(did string, a, b *PrivateKey, ofA, ofB string) *Document {
	return must(ParseDocument(fmt.Appendf(nil, `{"id":%q,"verificationMethod":[%s,%s],"authentication":["#a","#b"],"assertionMethod":["#a","#b"]}`,
		did, withMembers(multikey("#a", a), ofA), withMembers(multikey("#b", b), ofB))))
}

func TestAmbiguousMembersAreRefusedByName(t *testing.T) {
	key := testKey(Ed25519, 1)
	good := twoKeys("did:web:example.com", key, key, "", "")
	method := func(members string) *Document { return twoKeys(good.ID, key, key, members, "") }
	for _, tc := range []struct {
		document *Document
		want     string
	}{
		{edited(good, set("deactivated", `"true"`)), `"deactivated" is a string`},
		{edited(good, set("deactivated", `1`)), `"deactivated" is a number`},
		{edited(good, set("deactivated", `null`)), `"deactivated" is null`},
		{edited(good, set("Deactivated", `true`)), "/Deactivated"},
		{edited(good, set("aſſertionMethod", `[]`)), `"assertionMethod"`},
		{edited(good, set("authentication", `{"x":"#a"}`)), `"authentication" is an object`},
		{edited(good, set("service", `[{"ServiceEndpoint":"https://x.example"}]`)), "/service/0/ServiceEndpoint"},
		{method(`,"Revoked":` + past), "/verificationMethod/0/Revoked"},
		{method(`,"revoked":true`), `"revoked" is true`},
		{method(`,"expires":1577836800`), `"expires" is 1577836800`},
		{method(`,"expires":"2999-01-01T00:00:00+24:00"`), `"expires"`},
	} {
		r := NewWebResolver(ResolverOptions{Given: NewDocuments(tc.document), Offline: true})
		_, err := AuthenticationKey(t.Context(), r, good.ID+"#a")
		wantError(t, err, ErrBadDocument, tc.want)
		wantError(t, Examine(t.Context(), r, good.did), ErrBadDocument, tc.want)
		_, err = must(assemble("x", tc.document, []*PrivateKey{key})).Key.Sign(nil)
		wantError(t, err, ErrBadDocument, tc.want)
	}
	harmless := edited(method(`,"revoked":false,"expires":null`), set("deactivated", "false"), set("keyAgreement", "null"), set("note", `{"ID":1}`))
	if _, err := AuthenticationKey(t.Context(), NewDocuments(harmless), good.ID+"#a"); err != nil {
		t.Error(err)
	}
}

func TestAKeyEndsAtItsDate(t *testing.T) {
	a, b := testKey(Ed25519, 1), testKey(Ed25519, 2)
	const web = "did:web:example.com"
	e1 := "did:wba:example.com:u:e1_" + a.public.Fingerprint()
	for name, tc := range map[string]struct {
		document *Document
		a, b     string // a part of each key's error
	}{
		"revoked":             {twoKeys(web, a, b, `,"revoked":`+past, ""), `"revoked" date, 2020`, ""},
		"expired":             {twoKeys(web, a, b, `,"revoked":`+future+`,"expires":`+past, ""), `"expires" date, 2020`, ""},
		"not yet":             {twoKeys(web, a, b, `,"revoked":`+future, `,"expires":`+future), "", ""},
		"revoked under an id": {twoKeys(web, a, a, `,"revoked":`+past, ""), "revoked", "revoked"},
		"renewed":             {twoKeys(web, a, a, `,"expires":`+past, ""), "expires", ""},
		"the DID's own key":   {signedBy(twoKeys(e1, a, b, `,"revoked":`+past, ""), "#a", a), "revoked", "bound to that key"},
		"its other key":       {signedBy(twoKeys(e1, a, b, "", `,"revoked":`+past), "#a", a), "", "revoked"},
		"embedded again": {edited(twoKeys(web, a, b, "", ""),
			set("assertionMethod", "["+withMembers(multikey("#a", a), `,"expires":`+past)+"]")), "expires", ""},
	} {
		t.Run(name, func(t *testing.T) {
			for fragment, want := range map[string]string{"#a": tc.a, "#b": tc.b} {
				if _, err := AuthenticationKey(t.Context(), NewDocuments(tc.document), tc.document.ID+fragment); want != "" {
					wantError(t, err, ErrDeactivated, want)
				} else if err != nil {
					t.Error(err)
				}
			}
			r := NewWebResolver(ResolverOptions{Given: NewDocuments(tc.document)})
			_, signErr := must(assemble("x", tc.document, []*PrivateKey{a})).Key.Sign(nil)
			if err := Examine(t.Context(), r, tc.document.did); (err != nil) != (tc.a != "" && tc.b != "") {
				t.Errorf("resolving: %v", err)
			}
			if (signErr != nil) != (tc.a != "" && name != "renewed") {
				t.Errorf("signing: %v", signErr)
			}
		})
	}

	d := signedBy(twoKeys(web, a, b, `,"expires":`+past, `,"expires":`+future), "#a", a)
	wantError(t, d.CheckProof(), ErrDocumentProof, `"expires"`)
	end := time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)
	if err := d.CheckKey(d.Method("#b"), authentication, end.Add(-time.Second)); err != nil {
		t.Error(err)
	}
	wantError(t, d.CheckKey(d.Method("#b"), authentication, end), ErrDeactivated, `"expires"`)
	if got := d.untilNextExpiry(end.Add(-time.Minute), documentLifetime); got != time.Minute {
		t.Errorf("a minute before a key expires, its document is cached for %v", got)
	}
}

func TestWhichKeysOfAK1DIDMaySign(t *testing.T) {
	own, other := testKey(Secp256k1, 1), testKey(Ed25519, 2)
	unsigned := twoKeys("did:wba:example.com:u:k1_"+own.public.Fingerprint(), own, other, "", "")
	signed := signedBy(unsigned, "#a", own)
	check := func(d *Document, relationship string) error {
		return d.CheckKey(d.Method("#b"), relationship, time.Now())
	}
	wantError(t, check(signed, authentication), ErrFingerprint, "authenticates with the key of its fingerprint")
	wantError(t, check(unsigned, assertionMethod), ErrFingerprint, "unsigned")
	if err := check(signed, assertionMethod); err != nil {
		t.Error(err)
	}
	_, err := ImportIdentity("x", signed, other)
	wantError(t, err, ErrFingerprint, "#b is another")
}

func TestJWKIntegersWithoutTheirLeadingZeros(t *testing.T) {
	encode := base64.RawURLEncoding.EncodeToString
	for _, kind := range []KeyType{Secp256k1, P256} {
		for at, name := range []string{"x", "y"} {
			var key *PrivateKey
			secret := make([]byte, size)
			for n := 1; key == nil || key.public.point()[1+at*size] != 0; n++ {
				secret[size-2], secret[size-1] = byte(n>>8), byte(n)
				key = must(NewPrivateKey(kind, secret))
			}
			whole := key.public.point()[1+at*size:][:size]
			for _, written := range [][]byte{whole[1:], append([]byte{0}, whole...)} {
				jwk := strings.Replace(string(key.public.JWK()), encode(whole), encode(written), 1)
				read := must(ParsePrivateKeys([]byte(withMembers(jwk, `,"d":"`+encode(secret[size-2:])+`"`))))
				did := "did:web:example.com"
				if kind == Secp256k1 {
					did = "did:wba:example.com:u:k1_" + key.public.Fingerprint()
				}
				d := must(ParseDocument(fmt.Appendf(nil, `{"id":%q,"authentication":[{"id":"#a","type":"JsonWebKey2020","publicKeyJwk":%s}]}`, did, jwk)))
				_, err := ImportIdentity("x", d, read...)
				if want := fmt.Sprintf("%s has %d bytes", name, len(written)); err != nil || !strings.Contains(d.Methods[0].Warning, want) {
					t.Errorf("%s, %s: error %v, warning %q", kind, want, err, d.Methods[0].Warning)
				}
			}
		}
	}
}

func TestPrivateKeysInJSONWrappers(t *testing.T) {
	for prefix, kind := range privateMulticodecs {
		key, other := testKey(kind, 1), testKey(kind, 2)
		jwk := withMembers(string(key.public.JWK()), `,"d":"`+base64.RawURLEncoding.EncodeToString(key.secret)+`"`)
		secret := `"z` + base58.Encode(append([]byte(prefix), key.secret...)) + `"`
		texts := []string{
			`{"keys":[` + jwk + `]}`, `{"privateKeyJwk":` + jwk + `}`, `{"privateKeyMultibase":` + secret + `}`,
			`{"id":"did:web:example.com#a","publicKeyJwk":` + string(key.public.JWK()) + `,"privateKeyJwk":` + jwk + `}`,
			withMembers(multikey("did:web:example.com#a", key), `,"secretKeyMultibase":`+secret),
		}
		if kind == Ed25519 {
			texts = append(texts, `{"secretKeyMultibase":"z`+base58.Encode([]byte(prefix+string(key.secret)+string(key.public.raw)))+`"}`)
		}
		for _, text := range texts {
			if read, err := ParsePrivateKeys([]byte(text)); err != nil || !read[0].public.Equal(key.public) {
				t.Errorf("%s: %v", text, err)
			}
		}
		for text, want := range map[string]string{
			"```json\n" + jwk + "\n```":                                         "Markdown",
			`{"keys":[` + jwk + "," + jwk + `]}`:                                "holds 2 keys",
			`{"keys":[` + string(key.public.JWK()) + `]}`:                       "public key",
			multikey("#a", key):                                                 "public key",
			withMembers(multikey("#a", other), `,"secretKeyMultibase":`+secret): "not the public half",
			`{"secretKeyMultibase":"` + key.public.String() + `"}`:              "private key in base58",
		} {
			_, err := ParsePrivateKeys([]byte(text))
			wantError(t, err, nil, want)
		}
	}
}

func TestResolutionResults(t *testing.T) {
	d := testIdentity(1).Document
	active := func(metadata string) error {
		read := must(ParseDocument([]byte(`{"didDocument":` + string(d.Raw) + `,"didDocumentMetadata":` + metadata + `}`)))
		_, err := ActiveDocument(t.Context(), NewDocuments(read), d.ID)
		return err
	}
	if err := active(`{"deactivated":false}`); err != nil {
		t.Error(err)
	}
	wantError(t, active(`{"deactivated":true}`), ErrDeactivated, "deactivated")
	wantError(t, active(`{"deactivated":"true"}`), ErrBadDocument, `"deactivated"`)
	wantError(t, active(`{"Deactivated":true}`), ErrBadDocument, "/didDocumentMetadata/Deactivated")
	_, err := ParseDocument([]byte(`{"didDocument":null}`))
	wantError(t, err, nil, "didDocument is null")
}

func TestUnsupportedKeyTypesAreNamed(t *testing.T) {
	for name, key := range map[string]string{
		"P-384": "\x81\x24" + strings.Repeat("k", 49), "P-521": "\x82\x24" + strings.Repeat("k", 67), "RSA": "\x85\x24" + strings.Repeat("k", 526),
	} {
		multibase := "z" + base58.Encode([]byte(key))
		_, err := ParseDID("did:key:" + multibase)
		wantError(t, err, nil, `did:key that cannot be used: the key type "`+name+`"`)
		d := must(ParseDocument([]byte(`{"id":"did:web:example.com","authentication":[{"id":"#a","type":"Multikey","publicKeyMultibase":"` + multibase + `"}]}`)))
		wantError(t, d.Methods[0].KeyErr, nil, name)
	}
}
