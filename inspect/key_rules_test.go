package inspect_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func TestAKeysDateIsNotComparedWithWhatItsSignerClaims(t *testing.T) {
	const created = 1774785600
	request, object := byCarol(helloRequest()), signObject(`{"note":1}`, carolDID+"#ed", carolKeys["#ed"])
	for name, tc := range map[string]struct {
		message   string
		end, now  int64 // seconds after the proof's date
		atCreated bool
		want      inspect.Verdict
	}{
		"before the end":              {request, 100, 10, false, inspect.Verified},
		"backdated inside its window": {request, 5, 10, false, inspect.Invalid},
		"saved, and dated before":     {request, 100, 9000, true, inspect.Unproven},
		"saved, and dated after":      {request, -100, 9000, true, inspect.Invalid},
		"dated ahead, past the end":   {request, -100, -9000, true, inspect.Invalid},
		"an object dated before":      {object, 8000, 9000, false, inspect.Unproven},
		"an object dated after":       {object, -8000, 9000, false, inspect.Invalid},
	} {
		for _, member := range []string{"revoked", "expires"} {
			document, err := keys.ParseDocument(fmt.Appendf(nil,
				`{"id":%q,"authentication":[{"id":"#ed","type":"Multikey","publicKeyMultibase":"%s",%q:%q}],"assertionMethod":["#ed"]}`,
				carolDID, carolKeys["#ed"].Public(), member, time.Unix(created+tc.end, 0).Format(time.RFC3339)))
			if err != nil {
				t.Fatal(err)
			}
			verifier := inspect.NewVerifier(inspect.Options{Resolver: keys.NewDocuments(document), AtCreated: tc.atCreated})
			report := verifier.VerifyAt(t.Context(), []byte(tc.message), time.Unix(created+tc.now, 0))
			if report.Verdict != tc.want || tc.want != inspect.Verified && !strings.Contains(fmt.Sprint(report.Findings), `"`+member+`" date`) {
				t.Errorf("%s, %s: %s", name, member, outlineOf(report))
			}
		}
	}
}

func TestASignedK1DocumentAuthenticatesOnlyWithItsOwnKey(t *testing.T) {
	unsigned, _ := signerDocuments().Resolve(t.Context(), unsignedK1DID)
	text, _ := sign.Object(unsigned.Raw, carolKeys["#k1"],
		sign.ObjectOptions{VerificationMethod: unsignedK1DID + "#k1", Cryptosuite: "didwba-jcs-ecdsa-secp256k1-2025", Base64URL: true})
	document, err := keys.ParseDocument(text)
	if err != nil || document.CheckProof() != nil {
		t.Fatal("the document is not signed: ", err)
	}
	options := testOptions()
	options.Resolver = keys.NewDocuments(document)
	for fragment, want := range map[string]bool{"#k1": true, "#ed": false} {
		report := inspect.NewVerifier(options).Verify(t.Context(), []byte(careless{}.sign(helloRequest(), unsignedK1DID+fragment, carolKeys[fragment])))
		if _, err := keys.AuthenticationKey(t.Context(), options.Resolver, unsignedK1DID+fragment); report.OK != want || (err == nil) != want {
			t.Errorf("%s: the origin proof is %s, and for a hop the error is %v", fragment, outlineOf(report), err)
		}
	}
}

func TestABundleCannotNameARevokedKey(t *testing.T) {
	carol, _ := signerDocuments().Resolve(t.Context(), carolDID)
	document, _ := keys.ParseDocument([]byte(edited(string(carol.Raw), `{"id":"#agree"`, `{"revoked":"2020-01-01T00:00:00Z","id":"#agree"`)))
	options := testOptions()
	options.Resolver = keys.NewDocuments(document)
	report := inspect.NewVerifier(options).Verify(t.Context(), []byte(objectByCarol(plainBundle)))
	if got := outlineOf(report); got != "invalid; object.keys /static_key_agreement_id 4001" || !strings.Contains(report.Findings[0].Message, `"revoked"`) {
		t.Errorf("got %s", got)
	}
}
