package inspect_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"pgregory.net/rapid"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// The signers of these tests. Each key is made from a fixed seed.
const (
	carolDID   = "did:web:c.example"
	retiredDID = "did:web:retired.example"
)

func seededKey(kind keys.KeyType, seed byte) *keys.PrivateKey {
	key, err := keys.NewPrivateKey(kind, bytes.Repeat([]byte{seed}, 32))
	if err != nil {
		panic(err)
	}
	return key
}

// carolKeys are by fragment. All but #unlisted and #agree authenticate, and #ed and #second assert.
var carolKeys = map[string]*keys.PrivateKey{
	"#ed": seededKey(keys.Ed25519, 1), "#second": seededKey(keys.Ed25519, 2), "#unlisted": seededKey(keys.Ed25519, 3),
	"#k1": seededKey(keys.Secp256k1, 4), "#p256": seededKey(keys.P256, 5), "#agree": seededKey(keys.X25519, 6),
}

var unsignedK1DID = "did:wba:c.example:user:k1_" + carolKeys["#k1"].Public().Fingerprint()

var signerDocuments = sync.OnceValue(func() *keys.Documents {
	document := func(did, extra string) *keys.Document {
		var methods []string
		for _, fragment := range []string{"#ed", "#second", "#unlisted", "#k1", "#p256", "#agree"} {
			methods = append(methods, fmt.Sprintf(`{"id":%q,"type":"JsonWebKey2020","publicKeyJwk":%s}`, fragment, carolKeys[fragment].Public().JWK()))
		}
		parsed, err := keys.ParseDocument(fmt.Appendf(nil, `{"id":%q,"verificationMethod":[%s],"authentication":["#ed","#second","#k1","#p256"],`+
			`"assertionMethod":["#ed","#second","#k1"],"keyAgreement":["#agree"],"deviceManifest":{"type":"ANPDeviceManifest","devices":[`+
			`{"device_id":"phone","signing_key_id":"%[1]s#ed","e2ee_key_id":"%[1]s#agree","profiles":[]}]}%[3]s}`, did, strings.Join(methods, ","), extra))
		if err != nil {
			panic(err)
		}
		return parsed
	}
	return keys.NewDocuments(document(carolDID, ""), document(unsignedK1DID, ""), document(retiredDID, `,"deactivated":true,"successorDid":"did:web:c.example"`))
})

func testOptions() inspect.Options {
	return inspect.Options{Resolver: signerDocuments(), Now: func() time.Time { return testenv.VectorTime }}
}

func verifyText(message string) inspect.Report {
	return inspect.NewVerifier(testOptions()).Verify(context.Background(), []byte(message))
}

// byCarol signs a request correctly.
func byCarol(d draftRequest) string { return careless{}.sign(d, carolDID+"#ed", carolKeys["#ed"]) }

func signObject(object, keyID string, key *keys.PrivateKey) string {
	signed, err := sign.Object([]byte(object), key, sign.ObjectOptions{VerificationMethod: keyID, Created: testenv.VectorTime})
	if err != nil {
		panic(err)
	}
	return string(signed)
}

// edited replaces the first occurrence of each text, which must be there.
func edited(message string, pairs ...string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(message, pair[0]) {
			panic("no " + pair[0] + " in " + message)
		}
		message = strings.Replace(message, pair[0], pair[1], 1)
	}
	return message
}

func namedCauses(report inspect.Report) []string {
	var causes []string
	for _, f := range report.Findings {
		for _, cause := range f.Causes {
			causes = append(causes, string(cause))
		}
	}
	slices.Sort(causes)
	return causes
}

// outlineOf writes a report on one line: the verdict, then each finding's rule, pointer, code and causes.
func outlineOf(report inspect.Report) string {
	parts := []string{string(report.Verdict)}
	for _, f := range report.Findings {
		part := f.Rule + " " + strings.NewReplacer("/params/auth/origin_proof/", "", "/params", "").Replace(f.Pointer)
		if f.Code != 0 {
			part += fmt.Sprint(" ", f.Code)
		}
		if f.Causes != nil {
			part += fmt.Sprint(" ", f.Causes)
		}
		parts = append(parts, strings.TrimSpace(part))
	}
	return strings.Join(parts, "; ")
}

// verdictCase is a message and the outline of its report.
type verdictCase struct{ message, want string }

func checkVerdicts(t rapid.TB, cases map[string]verdictCase) {
	t.Helper()
	for name, tc := range cases {
		report := verifyText(tc.message)
		if got := outlineOf(report); got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, tc.want)
		}
		if ok := report.Verdict == inspect.Verified || report.Verdict == inspect.None; report.OK != ok {
			t.Errorf("%s: ok is %v beside the verdict %s", name, report.OK, report.Verdict)
		}
	}
}

func sortedNames(cases map[string]verdictCase) []string { return slices.Sorted(maps.Keys(cases)) }
