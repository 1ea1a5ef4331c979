package inspect_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/mr-tron/base58"
	"pgregory.net/rapid"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// A signer makes at most one mistake from each of these.
var (
	encoderMistakes = [][]string{
		{"json-unsorted", "json-code-point-order"}, {"json-spaces"}, {"json-ascii-escapes"}, {"json-html-escapes"},
		{"json-number-spelling"}, {"json-trailing-newline"},
	}
	requestMistakes = slices.Concat(encoderMistakes, [][]string{
		{"scope-body-only", "scope-no-method", "scope-envelope"}, {"digest-hex"}, {"base64url"}, {"wrong-label"}, {"wrong-components"},
		{"target-unescaped", "target-lowercase-hex", "target-https"}, {"target-port-escaped-once"}, {"base-http-method"}, {"base-crlf"}, {"base-trailing-newline"},
		{"base-label-kept", "base-no-params"}, {"base-unquoted-names"}, {"signed-prehash"}, {"signed-request-json", "signed-signature-input"},
		{"other-key"}, {"member-added"}, {"unicode-normalized"},
	})
)

func drawMistakes(t *rapid.T, choices [][]string) careless {
	var c careless
	for _, choice := range rapid.Permutation(choices).Draw(t, "choices")[:rapid.IntRange(1, 3).Draw(t, "count")] {
		c = append(c, rapid.SampledFrom(choice).Draw(t, "mistake"))
	}
	slices.Sort(c)
	return c
}

// One verifier serves every case, so what it remembers of a signer's last mistake is tested too.
func TestAnyThreeMistakesAreNamedExactly(t *testing.T) {
	verifier := inspect.NewVerifier(testOptions())
	testenv.Check(t, func(t *rapid.T) {
		made, d := drawMistakes(t, requestMistakes), helloRequest()
		d.body = `{"payload":` + testenv.JSONObject().Draw(t, "payload") + made.pick("unicode-normalized", `,"text":"cafe\u0301"}`, `}`)
		fragment := rapid.SampledFrom([]string{"#ed", "#ed", "#ed", "#k1", "#p256"}).Draw(t, "key")
		keyID := carolDID + fragment
		message := made.sign(d, keyID, carolKeys[made.pick("other-key", "#second", fragment)])
		if made.does("member-added") {
			message = edited(message, `"payload":{`, `"payload":{"added":[true],`)
		}

		report := verifier.Verify(context.Background(), []byte(message))
		named := careless(namedCauses(report))
		if report.OK != (len(named) == 0) {
			t.Fatalf("made %v: %s", made, outlineOf(report))
		}
		// Two mistakes can give the same bytes, and some change none. What is named must give the
		// signer's bytes, with nothing to spare.
		for _, mistake := range []string{"other-key", "member-added", "base64url"} {
			if made.does(mistake) != named.does(mistake) {
				t.Fatalf("made %v, named %v", made, named)
			}
		}
		if !named.sameAs(made, d, keyID) {
			t.Fatalf("made %v, named %v", made, named)
		}
		for i, cause := range named {
			if rest := slices.Delete(slices.Clone(named), i, i+1); !slices.Contains([]string{"other-key", "member-added", "base64url"}, cause) && rest.sameAs(made, d, keyID) {
				t.Fatalf("made %v, and %s was named though it changes nothing", made, cause)
			}
		}
	})
}

const proofOptions = `{"type":"DataIntegrityProof","cryptosuite":"eddsa-jcs-2022","created":"2026-03-29T12:00:00Z",` +
	`"verificationMethod":"` + carolDID + `#ed","proofPurpose":"assertionMethod"}`

func (c careless) objectMessage(object string) string {
	document := c.serialise(object)
	first, second := sha256.Sum256([]byte(c.serialise(proofOptions))), sha256.Sum256([]byte(document))
	return c.pick("object-options-unsigned", document, c.pick("object-hash-order", string(second[:])+string(first[:]), string(first[:])+string(second[:])))
}

func (c careless) signObject(object string) string {
	signature, _ := carolKeys[c.pick("other-key", "#second", "#ed")].Sign([]byte(c.objectMessage(object)))
	value := c.pick("base64url", base64.RawURLEncoding.EncodeToString(signature), "z"+base58.Encode(signature))
	value = c.pick("signature-hex", hex.EncodeToString(signature), c.pick("object-base64", base64.StdEncoding.EncodeToString(signature), value))
	return "{" + c.pick("member-added", `"added":1,`, "") + `"proof":{"proofValue":"` + value + `",` + proofOptions[1:] + "," + object[1:]
}

func TestAnyThreeMistakesOnAnObjectAreNamed(t *testing.T) {
	choices := slices.Concat(encoderMistakes, [][]string{{"object-hash-order", "object-options-unsigned"}, {"base64url"}, {"other-key"}, {"member-added"}})
	verifier := inspect.NewVerifier(testOptions())
	testenv.Check(t, func(t *rapid.T) {
		made, object := drawMistakes(t, choices), `{"z":1,"content":`+testenv.JSONObject().Draw(t, "content")+`}`
		report := verifier.Verify(context.Background(), []byte(made.signObject(object)))
		named := careless(namedCauses(report))
		if named.signObject(object) != made.signObject(object) || len(named) > len(made) || report.OK != (len(named) == 0) {
			t.Fatalf("made %v: %s", made, outlineOf(report))
		}
	})
}

// withDigestOf signs a request correctly, but for the bytes that its digest is taken over.
func withDigestOf(d draftRequest, digested []byte) string {
	digest, input, base := careless{}.signed(d, carolDID+"#ed")
	signature, _ := carolKeys["#ed"].Sign([]byte(edited(string(base), digest, sign.ContentDigest(digested))))
	return d.envelope(carolDID, fmt.Sprintf(`,"auth":{"scheme":%q,"origin_proof":{"contentDigest":%q,"signatureInput":%q,"signature":"sig1=:%s:"}}`,
		sign.Scheme, sign.ContentDigest(digested), input, base64.StdEncoding.EncodeToString(signature)))
}

func TestRealJSONLibrariesAreRecognised(t *testing.T) {
	d := helloRequest()
	d.body = `{"payload":{"b":"<订单>\u007f","rate":1e-07,"a":1.0,"B":[],"～":1,"😀":2,"9":{},"10":[1]}}`
	object := `{"method":"direct.send","meta":` + d.meta(carolDID) + `,"body":` + d.body + `}`
	python := func(call string) []string {
		return []string{"python3", "-c", "import json,sys; v=json.load(sys.stdin.buffer); sys.stdout.buffer.write(" + call + ".encode())"}
	}
	node := func(call string) []string {
		return []string{"node", "-e", "v=JSON.parse(require('fs').readFileSync(0));" +
			"sorted=v=>v?.constructor==Object?Object.fromEntries(Object.keys(v).sort().map(k=>[k,sorted(v[k])])):v;process.stdout.write(" + call + ")"}
	}
	check := func(t *testing.T, digested []byte, causes, words string) {
		report := verifyText(withDigestOf(d, digested))
		if got := strings.Join(namedCauses(report), " "); got != causes || !strings.Contains(report.Findings[0].Diagnosis, words) {
			t.Errorf("got %q: %+v\nfor %s", got, report.Findings, digested)
		}
	}
	for _, tc := range []struct {
		command       []string
		causes, words string
	}{
		{python("json.dumps(v)"), "json-ascii-escapes json-number-spelling json-spaces json-unsorted", "Python's json.dumps writes"},
		{python("json.dumps(v,sort_keys=True)"), "json-ascii-escapes json-code-point-order json-number-spelling json-spaces", "json.dumps(sort_keys=True)"},
		{python("json.dumps(v,sort_keys=True,separators=(',',':'),ensure_ascii=False)"), "json-code-point-order json-number-spelling", "Python"},
		{python("json.dumps(v,ensure_ascii=False,indent=4)"), "json-indented json-number-spelling json-unsorted", "pretty-printer"},
		{node("JSON.stringify(sorted(v))"), "json-integer-names-first", "JavaScript"},
	} {
		t.Run(tc.causes, func(t *testing.T) {
			command := exec.CommandContext(t.Context(), testenv.Program(t, tc.command[0]), tc.command[1:]...)
			command.Stdin = strings.NewReader(object)
			digested, err := command.Output()
			if err != nil {
				t.Fatal(err)
			}
			check(t, digested, tc.causes, tc.words)
		})
	}

	var value any
	var top map[string]json.RawMessage
	var encoded, shallow strings.Builder
	_, _ = json.Unmarshal([]byte(object), &value), json.NewEncoder(&encoded).Encode(&value)
	check(t, []byte(encoded.String()), "json-code-point-order json-html-escapes json-trailing-newline", "Go's json.Encoder")

	d.body = `{"z":1,"a":2}`
	_ = json.Unmarshal([]byte(`{"method":"direct.send","meta":`+d.meta(carolDID)+`,"body":`+d.body+`}`), &top)
	_ = json.NewEncoder(&shallow).Encode(top)
	check(t, []byte(strings.TrimSpace(shallow.String())), "json-sorted-top-only", "json.RawMessage")
}

// rareMistakes has a message for each cause that the tests above do not draw.
func rareMistakes() map[string]string {
	hello, cases := helloRequest(), map[string]string{}
	for _, cause := range []string{"json-slash-escapes", "target-did-only", "target-https", "base-uppercase-method", "signature-hex", "signature-with-message"} {
		cases[cause] = careless{cause}.sign(hello, carolDID+"#ed", carolKeys["#ed"])
	}
	for _, cause := range []string{"signature-der", "signature-recovery-byte"} {
		cases[cause] = careless{cause}.sign(hello, carolDID+"#k1", carolKeys["#k1"])
	}
	good := byCarol(hello)
	digest, _, base := careless{}.signed(hello, carolDID+"#ed")
	resigned := func(message string, signed string) string {
		right, _ := carolKeys["#ed"].Sign(base)
		wrong, _ := carolKeys["#ed"].Sign([]byte(signed))
		return edited(message, base64.StdEncoding.EncodeToString(right), base64.StdEncoding.EncodeToString(wrong))
	}
	cases["base-no-space"] = resigned(good, strings.ReplaceAll(string(base), `": `, `":`))
	cases["signed-hex-hash"] = resigned(good, fmt.Sprintf("%x", sha256.Sum256(base)))
	cases["digest-label"] = resigned(edited(good, digest, "SHA"+digest[3:]), edited(string(base), digest, "SHA"+digest[3:]))
	cases["base64-unpadded"] = edited(good, `==:"}`, `:"}`)
	cases["object-base64"] = careless{"object-base64"}.signObject(plainReceipt)

	hello.body = `{"text":"cafe\u0301"}`
	cases["unicode-normalized"] = careless{"unicode-normalized"}.sign(hello, carolDID+"#ed", carolKeys["#ed"])

	hello.body = `{"B":1,"a":2}`
	cases["json-caseless-order"] = withDigestOf(hello, []byte(edited(careless{}.digested(hello, carolDID), `"B":1,"a":2`, `"a":2,"B":1`)))
	return cases
}

func TestRareMistakes(t *testing.T) {
	for cause, message := range rareMistakes() {
		if report := verifyText(message); report.Verdict != inspect.Invalid || !slices.Equal(namedCauses(report), []string{cause}) {
			t.Errorf("%s: got %s", cause, outlineOf(report))
		}
	}
}

func TestEveryNormalFormIsNamed(t *testing.T) {
	for _, tc := range []struct{ sent, hashed, form, others string }{
		{`{"t":"e\u0301\n\u0303"}`, "{\"t\":\"\u00e9\\n\u0303\"}", "NFC", ""},
		{`{"t":"\u00e9\ufb01"}`, "{\"t\":\"e\u0301\ufb01\"}", "NFD", ""},
		{`{"t":"\u00e9\uff02"}`, "{\"t\":\"\u00e9\\\"\"}", "NFKC", ""},
		{`{"t":"\u00e9\ufb01"}`, "{\"t\":\"e\u0301fi\"}", "NFKD", ""},
		{`{"t":"\uff1c"}`, `{"t":"\u003c"}`, "NFKC", "json-html-escapes "},
		{`{"e\u0301":"e\u0301","f":1}`, "{\"e\u0301\":\"\u00e9\",\"f\":1}", "NFC", ""}, // values only
		{`{"e\u0301":0,"f":1}`, "{\"f\":1,\"\u00e9\":0}", "NFC", ""},                   // names, then sorted
		{`{"e\u0301":0,"f":1}`, "{\"\u00e9\":0,\"f\":1}", "NFC", ""},                   // the finished JSON
	} {
		d := helloRequest()
		digested := edited(careless{}.digested(d, carolDID), d.body, tc.hashed)
		d.body = tc.sent
		report := verifyText(withDigestOf(d, []byte(digested)))
		if got := strings.Join(namedCauses(report), " "); got != tc.others+"unicode-normalized" || !strings.HasSuffix(report.Findings[0].Diagnosis, tc.form) {
			t.Errorf("%s as %s: %+v", tc.sent, tc.hashed, report.Findings)
		}
	}
}

func TestAnEndpointURLIsFoundInDocumentsAndOnTheirHosts(t *testing.T) {
	carol, _ := signerDocuments().Resolve(t.Context(), carolDID)
	bob, _ := keys.ParseDocument([]byte(`{"id":"` + bobDID + `","service":[{"type":"ANPMessageService","serviceEndpoint":"https://hub.example/t/7"}]}`))
	options := testOptions()
	options.Resolver = keys.NewDocuments(carol, bob)
	for _, endpoint := range []string{
		"https://hub.example/t/7", "https://hub.example/t/7/", "wss://hub.example/t/7", "https://hub.example:443/t/7",
		"http://b.example:8443/anp", "https://b.example/anp", "https://b.example:8443", "https://c.example/im/rpc",
	} {
		made := careless{"base-http-method", "json-spaces", "target-https"}
		message := append(made, endpoint).sign(helloRequest(), carolDID+"#ed", carolKeys["#ed"])
		report := inspect.NewVerifier(options).Verify(t.Context(), []byte(message))
		if !slices.Equal(namedCauses(report), made) || !strings.HasSuffix(report.Findings[1].Diagnosis, " "+endpoint) {
			t.Errorf("%s: %s", endpoint, outlineOf(report))
		}
	}
}

func TestFormAndContentMistakesAreNamedTogether(t *testing.T) {
	d := helloRequest()
	d.params = `;created=1774785600000;nonce="n"`
	message := careless{"signature-der", "json-spaces", "base-crlf"}.sign(d, carolDID+"#gone", carolKeys["#p256"])
	want := []string{"base-crlf", "json-spaces", "key-not-found", "signature-der", "time-in-milliseconds"}
	if got := namedCauses(verifyText(message)); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func wasCutShort(report inspect.Report) bool {
	return report.Verdict == inspect.Invalid && namedCauses(report) == nil && strings.Contains(report.Findings[0].Diagnosis, "cut short")
}

func TestALargeMessageGetsTheLikelyGuessesOnly(t *testing.T) {
	d := helloRequest()
	d.body = `{"payload":{"rows":[` + strings.Repeat(`{"n":1.0,"name":"订单 <`+strings.Repeat("x", 200)+`>"},`, 4000) + `0]}}`
	python := careless{"json-spaces", "json-ascii-escapes", "json-number-spelling", "json-unsorted"}.sign(d, carolDID+"#ed", carolKeys["#ed"])
	if got := namedCauses(verifyText(python)); len(got) != 4 {
		t.Errorf("Python's habits were named as %v", got)
	}
	good := byCarol(d)
	if got := outlineOf(verifyText(edited(good, `"profile"`, `"x_trace":1,"profile"`))); !strings.HasSuffix(got, "/meta/x_trace 2005 [member-added]") {
		t.Errorf("an added member gave %s", got)
	}
	deep := edited(good, `},0]`, `,"seen":true},0]`)
	if got := outlineOf(verifyText(deep)); !strings.HasSuffix(got, "/rows/3999/seen 2005 [member-added]") {
		t.Errorf("a member added to the last row gave %s", got)
	}
	if report := verifyText(edited(good, "订单", "订")); !wasCutShort(report) {
		t.Errorf("a search that cannot finish gave %+v", report.Findings)
	}
}

func TestSearchesThatFindNothingAreRateLimited(t *testing.T) {
	verifier := inspect.NewVerifier(testOptions())
	verify := func(message string) inspect.Report { return verifier.Verify(t.Context(), []byte(message)) }
	d := helloRequest()
	d.body = `{"text":"` + strings.Repeat("hello ", 4000) + `"}`
	known := careless{"json-spaces"}.sign(d, carolDID+"#ed", carolKeys["#ed"])
	verify(known)

	forged, searches := edited(byCarol(d), "hello", "hallo"), 0
	for report := verify(forged); !wasCutShort(report); report = verify(forged) {
		if searches++; searches > 1000 || !slices.Equal(namedCauses(report), []string{"content-changed"}) {
			t.Fatalf("after %d searches: %s", searches, outlineOf(report))
		}
	}
	if searches < 20 {
		t.Errorf("the rate limit began after only %d searches", searches)
	}
	if got := namedCauses(verify(known)); !slices.Equal(got, []string{"json-spaces"}) {
		t.Errorf("the signer's last mistake was named as %v", got)
	}
}
