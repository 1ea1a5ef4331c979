package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

func ExampleVerifier() {
	alice, _ := keys.NewIdentity(keys.Spec{Name: "alice"})
	signed, _ := sign.Request([]byte(`{"jsonrpc":"2.0","id":"1","method":"direct.send","params":{
		"meta":{"target":{"kind":"agent","did":"did:web:b.example"}},"body":{"text":"hello"}}}`), alice.Key, sign.Params{KeyID: alice.KeyID})
	traced := strings.Replace(string(signed), `"meta":{`, `"meta":{"x_trace_id":"7",`, 1)

	verifier := inspect.NewVerifier(inspect.Options{Resolver: keys.NewDocuments(alice.Document)})
	fmt.Println(verifier.Verify(context.Background(), signed).Verdict)
	report := verifier.Verify(context.Background(), []byte(traced))
	fmt.Println(report.Verdict, report.Findings[0].Causes, report.Findings[0].Pointer)
	// Output:
	// verified
	// invalid [member-added] /params/meta/x_trace_id
}

func changedRequest(change func(*draftRequest)) string {
	d := helloRequest()
	change(&d)
	return byCarol(d)
}

// timed signs with created and expires at offsets from the moment of judging.
func timed(offsets ...int64) string {
	return changedRequest(func(d *draftRequest) {
		d.params = `;nonce="n"`
		for i, offset := range offsets {
			d.params += fmt.Sprintf(";%s=%d", []string{"created", "expires"}[i], testenv.VectorTime.Unix()+offset)
		}
	})
}

func originCases() map[string]verdictCase {
	good, hello := byCarol(helloRequest()), helloRequest()
	as := func(keyID, fragment string) string { return careless{}.sign(hello, keyID, carolKeys[fragment]) }
	unsigned := hello.envelope(carolDID, "")
	return map[string]verdictCase{
		"Ed25519":          {good, "verified"},
		"secp256k1":        {as(carolDID+"#k1", "#k1"), "verified"},
		"P-256":            {as(carolDID+"#p256", "#p256"), "verified"},
		"another id":       {edited(good, `"id":"r-1"`, `"id":"r-2"`), "verified"},
		"odd parameters":   {changedRequest(func(d *draftRequest) { d.params = `;alg="ed25519";tag="x";nonce="n";created=01774785600` }), "verified"},
		"no id on request": {edited(timed(-900, -600), `"id":"r-1",`, ""), "invalid; proof.time signatureInput 2005 [expired]"},

		"60 s early":           {timed(60, 360), "verified"},
		"61 s early":           {timed(61, 360), "invalid; proof.time signatureInput 2005 [not-yet-valid]"},
		"60 s late":            {timed(-900, -60), "verified"},
		"61 s late":            {timed(-900, -61), "invalid; proof.time signatureInput 2005 [expired]"},
		"300 s old":            {timed(-300), "verified"},
		"301 s old":            {timed(-301), "invalid; proof.time signatureInput 2005 [expired]"},
		"no created":           {timed(), "invalid; proof.input signatureInput 2005"},
		"expires as a span":    {changedRequest(func(d *draftRequest) { d.params = `;created=1774785600;expires=300;nonce="n"` }), "invalid; proof.input signatureInput 2005"},
		"a year's life":        {timed(0, 365*86400), "verified; proof.replayable signatureInput"},
		"no nonce":             {changedRequest(func(d *draftRequest) { d.params = `;created=1774785600` }), "verified; proof.replayable signatureInput"},
		"a repeated parameter": {changedRequest(func(d *draftRequest) { d.params += `;created=1774785601` }), "invalid; proof.input signatureInput 2005"},

		"another sender":       {edited(good, `"sender_did":"`+carolDID, `"sender_did":"`+bobDID), "invalid; proof.signer /meta/sender_did 2006 [signer-mismatch]; proof.digest contentDigest 2005 [content-changed]"},
		"an unknown key":       {as(carolDID+"#gone", "#ed"), "invalid; proof.key signatureInput 2005 [key-not-found]"},
		"no fragment":          {as(carolDID, "#ed"), "invalid; proof.key signatureInput 2005 [key-not-found]"},
		"a relative key id":    {edited(good, `keyid=\"`+carolDID, `keyid=\"`), "invalid; proof.key signatureInput 2005 [key-not-found]"},
		"an unlisted key":      {as(carolDID+"#unlisted", "#unlisted"), "invalid; proof.key signatureInput 2005 [key-not-authorized]"},
		"an unknown signer":    {as("did:web:nobody.example#ed", "#ed"), "unproven; proof.unresolved signatureInput 2005"},
		"unknown and altered":  {edited(as("did:web:nobody.example#ed", "#ed"), "hello", "hallo"), "invalid; proof.unresolved signatureInput 2005; proof.digest contentDigest 2005"},
		"a deactivated signer": {as(retiredDID+"#ed", "#ed"), "invalid; proof.deactivated signatureInput 1019"},
		"a k1_ DID's own key":  {as(unsignedK1DID+"#k1", "#k1"), "verified"},
		"a key its host added": {as(unsignedK1DID+"#ed", "#ed"), "invalid; proof.document signatureInput 2005 [fingerprint-mismatch]"},
		"a device's own key":   {changedRequest(func(d *draftRequest) { d.extraMeta = `,"sender_device_id":"phone"` }), "verified"},
		"an unknown device":    {changedRequest(func(d *draftRequest) { d.extraMeta = `,"sender_device_id":"watch"` }), "invalid; proof.device /meta/sender_device_id 1016"},

		"altered":            {edited(good, "hello", "hallo"), "invalid; proof.digest contentDigest 2005 [content-changed]"},
		"sent to another":    {edited(good, ":bob", ":eve"), "invalid; proof.digest contentDigest 2005; proof.signature signature 2005 [unexplained]"},
		"a group's code":     {edited(changedRequest(func(d *draftRequest) { d.method, d.kind = "group.send", "group" }), "n-1", "n-2"), "invalid; proof.signature signature 3008 [unexplained]"},
		"a rounded integer":  {changedRequest(func(d *draftRequest) { d.body = `{"n":9007199254740993}` }), "unconfirmed; json.big-integer /body/n"},
		"a changed integer":  {edited(changedRequest(func(d *draftRequest) { d.extraMeta = `,"x_n":1234567890123456800` }), "6800", "67e2"), "unconfirmed; json.big-integer /meta/x_n"},
		"an exact integer":   {changedRequest(func(d *draftRequest) { d.body = `{"n":1e21}` }), "verified"},
		"another key's alg":  {changedRequest(func(d *draftRequest) { d.params += `;alg="ecdsa-p256-sha256"` }), "invalid; proof.algorithm signatureInput 2005"},
		"an unquoted alg":    {changedRequest(func(d *draftRequest) { d.params += `;alg=ed25519` }), "invalid; proof.input signatureInput 2005"},
		"another scheme":     {edited(good, "anp-rfc9421-origin-proof-v1", "didwba"), "invalid; proof.scheme /auth/scheme 2005"},
		"a misnamed field":   {edited(good, "contentDigest", "content_digest"), "invalid; proof.shape contentDigest 2005"},
		"a null proof":       {hello.envelope(carolDID, `,"auth":{"scheme":"anp-rfc9421-origin-proof-v1","origin_proof":null}`), "invalid; proof.shape /auth/origin_proof 2005"},
		"sha-512":            {edited(good, "sha-256=", "sha-512="), "invalid; proof.digest-form contentDigest 2005; proof.signature signature 2005 [unexplained]"},
		"a short signature":  {edited(good, `"signature":"sig1=:`, `"signature":"sig1=:AAAA:","was":"`), "invalid; proof.signature-form signature 2005"},
		"an empty signature": {edited(good, `"signature":"sig1=:`, `"signature":"","was":"`), "invalid; proof.signature-form signature 2005"},
		"a placeholder":      {edited(good, `"signature":"sig1=:`, `"signature":"sig1=:BASE64_SIGNATURE:","was":"`), "invalid; proof.signature-form signature 2005"},
		"no colons":          {edited(good, `"sig1=:`, `"sig1=`, `==:"}`, `=="}`), "invalid; proof.signature-form signature 2005 [missing-colons]"},
		"no labels":          {edited(good, `"sig1=(`, `"(`, `"sig1=:`, `":`), "invalid; proof.label signatureInput 2005 [wrong-label]"},
		"a hop component":    {edited(good, `\"@method\"`, `\"@method\" \"@authority\"`), "invalid; proof.components signatureInput 2005 [wrong-components]"},
		"no body":            {edited(good, `"body":{"text":"hello"},`, ""), "invalid; proof.request /body 1003"},
		"a device target":    {changedRequest(func(d *draftRequest) { d.kind = "device" }), "invalid; proof.request /meta/target/kind 1014"},

		"an unsigned member":  {edited(good, `"body"`, `"client":{},"body"`), "verified; proof.unsigned-member /client"},
		"a shadowing body":    {edited(good, `"auth"`, `"Body":{"text":"evil"},"auth"`), "invalid; proof.shadow-member /Body 2005"},
		"a shadowing key id":  {edited(good, `"signature":`, `"SignatureInput":"","signature":`), "invalid; proof.shadow-member SignatureInput 2005"},
		"a shadow by folding": {edited(good, `"params"`, `"paramſ":{},"params"`), "invalid; proof.shadow-member /paramſ 2005"},

		"under an unknown profile": {`{"jsonrpc":"2.0","id":"1","method":"group.add","params":{"meta":{"profile":"anp.group.base.v9"},"body":{}}}`, "unproven; proof.absent /auth"},
		"unsigned":                 {unsigned, "invalid; proof.missing /auth 2005"},
		"unsigned, E2EE":           {edited(unsigned, "direct.base", "direct.e2ee"), "unproven; proof.absent /auth"},
		"unsigned, unknown":        {edited(unsigned, "anp.direct.base.v1", "x.chat.v9"), "unproven; proof.absent /auth"},
		"unsigned, no need":        {edited(unsigned, "direct.send", "anp.get_capabilities"), "none"},
		"a result":                 {`{"jsonrpc":"2.0","id":"1","result":{}}`, "none"},
		"not JSON":                 {`{"a":1,}`, "invalid; json.syntax  -32700"},
		"a duplicate name":         {edited(good, `"body"`, `"body":{},"body"`), "invalid; json.duplicate-name /body -32700"},
		"a lone surrogate":         {`{"a":"\ud800"}`, "invalid; json.unicode /a -32700"},
		"an overflow":              {`{"a":1e400}`, "invalid; json.number-overflow /a -32700"},
		"too deep":                 {strings.Repeat("[", 300), "invalid; json.limit  -32600"},
		"a batch":                  {"[" + good + "]", "invalid; envelope.batch  1004"},
		"a message in quotes":      {string(wire.Quote(good)), "invalid; envelope.object  -32600"},
	}
}

func TestOriginProofs(t *testing.T) { checkVerdicts(t, originCases()) }

func TestUnreachableMeansNothingElseIsWrong(t *testing.T) {
	for name, tc := range originCases() {
		if report := verifyText(tc.message); report.Unreachable() != (name == "an unknown signer") {
			t.Errorf("%s: Unreachable is %v", name, report.Unreachable())
		}
	}
}

func TestAGapLikeATimeZoneIsSaidToBeOne(t *testing.T) {
	for offset, want := range map[int64]string{8 * 3600: "UTC+08:00", -5*3600 - 20: "UTC-05:00", 5*3600 + 1800: "UTC+05:30", 4000: "", -86400: ""} {
		f := verifyText(timed(offset, offset+300)).Findings[0]
		if _, zone, _ := strings.Cut(f.Diagnosis, "local time at "); !strings.HasPrefix(zone, want) || (zone == "") != (want == "") {
			t.Errorf("%d s: %s", offset, f.Diagnosis)
		}
	}
}

func TestJudgingAtOtherTimes(t *testing.T) {
	old := []byte(timed(-7200, -6900))
	options := testOptions()
	if got := inspect.NewVerifier(options).VerifyAt(t.Context(), old, testenv.VectorTime.Add(-2*time.Hour)); !got.OK {
		t.Errorf("at its own time: %s", outlineOf(got))
	}
	options.AtCreated = true
	if got := inspect.NewVerifier(options).Verify(t.Context(), old); !got.OK {
		t.Errorf("at created: %s", outlineOf(got))
	}
}

func TestOnlyTheWantedSignerIsAccepted(t *testing.T) {
	good := byCarol(helloRequest())
	for _, tc := range []struct{ signer, message, want string }{
		{carolDID, good, "verified"},
		{bobDID, good, "invalid; proof.wanted-signer /auth/origin_proof 1006"},
		{carolDID, `{"jsonrpc":"2.0","id":"1","result":{}}`, "none"},
		{carolDID, carolReceipt(), "verified"},
		{"did:web:bank.example", selfSignedDocument("did:web:bank.example", "#second", ""), "unproven; document.unbound /id"},
		{carolDID, pushCases()["a good receipt alone"].message, "invalid; proof.absent /auth; proof.objects-only /body/group_receipt; proof.wanted-signer  1006"},
	} {
		options := testOptions()
		options.Signer = tc.signer
		if got := outlineOf(inspect.NewVerifier(options).Verify(t.Context(), []byte(tc.message))); got != tc.want {
			t.Errorf("got %s, want %s", got, tc.want)
		}
	}
}

func TestAReplacedKeyIsFetchedAgain(t *testing.T) {
	var fetches atomic.Int32
	host := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		key := carolKeys[map[bool]string{true: "#ed", false: "#second"}[fetches.Add(1) == 1]]
		fmt.Fprintf(w, `{"id":"did:web:example.com","verificationMethod":[{"id":"#k","type":"Multikey","publicKeyMultibase":%q}],"authentication":["#k"]}`, key.Public())
	}))
	defer host.Close()
	client, now := host.Client(), testenv.VectorTime
	client.Transport.(*http.Transport).DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, host.Listener.Addr().String())
	}
	options := testOptions()
	options.Resolver = keys.NewWebResolver(keys.ResolverOptions{Client: client, Now: func() time.Time { return now }})
	verifier := inspect.NewVerifier(options)
	for _, step := range []struct {
		wait    time.Duration
		key     string
		ok      bool
		fetches int32
	}{{0, "#ed", true, 1}, {0, "#second", false, 1}, {2 * time.Minute, "#second", true, 2}, {0, "#ed", false, 2}} {
		now = now.Add(step.wait)
		report := verifier.Verify(t.Context(), []byte(careless{}.sign(helloRequest(), "did:web:example.com#k", carolKeys[step.key])))
		if report.OK != step.ok || fetches.Load() != step.fetches {
			t.Errorf("%+v: %s after %d fetches", step, outlineOf(report), fetches.Load())
		}
	}
}

func TestReplay(t *testing.T) {
	first := byCarol(helloRequest())
	other := changedRequest(func(d *draftRequest) { d.body = `{"text":"again"}` })
	var replays inspect.ReplaySet
	for _, step := range []struct{ name, message, want string }{
		{"a forgery does not use the nonce up", edited(other, "again", "forged"), "invalid; proof.digest contentDigest 2005 [content-changed]"},
		{"nor does a push", asPush(other), "verified"},
		{"first use", first, "verified"},
		{"a retry", first, "verified"},
		{"a replay", other, "invalid; proof.replay signatureInput 2007"},
		{"a retry after it", first, "verified"},
		{"a push after it", asPush(other), "verified"},
		{"another key", careless{}.sign(draftRequest{"direct.send", "agent", bobDID, "", "{}", goodSigParams}, carolDID+"#second", carolKeys["#second"]), "verified"},
	} {
		report := verifyText(step.message)
		replays.Check(&report)
		if got := outlineOf(report); got != step.want || report.OK != (got == "verified") {
			t.Errorf("%s: got %s, want %s", step.name, got, step.want)
		}
	}
}

func TestALimitedReplaySetKeepsItsLastRequests(t *testing.T) {
	replays := inspect.ReplaySet{Limit: 2}
	accepted := func(nonce int, body string) bool {
		report := verifyText(changedRequest(func(d *draftRequest) { d.body, d.params = body, fmt.Sprintf(`;created=1774785600;nonce="%d"`, nonce) }))
		replays.Check(&report)
		return report.OK
	}
	for nonce := range 5 {
		accepted(nonce, "{}")
	}
	if accepted(4, `{"a":1}`) || accepted(3, `{"a":1}`) || !accepted(0, `{"a":1}`) {
		t.Error("the last two nonces must be remembered, and the first forgotten")
	}
}

func TestBatchAndSingleVerdictsAgree(t *testing.T) {
	var messages []string
	for _, cases := range []map[string]verdictCase{originCases(), pushCases(), objectCases()} {
		for _, name := range sortedNames(cases) {
			messages = append(messages, cases[name].message)
		}
	}
	alone := map[string]string{}
	for _, message := range messages {
		alone[message] = outlineOf(verifyText(message))
	}
	testenv.Check(t, func(t *rapid.T) {
		var inputs []inspect.Input
		for _, message := range rapid.SliceOfN(rapid.SampledFrom(messages), 0, 8).Draw(t, "batch") {
			inputs = append(inputs, inspect.Input{Message: []byte(message)})
		}
		for i, report := range inspect.NewVerifier(testOptions()).VerifyBatch(context.Background(), inputs) {
			if got, want := outlineOf(report), alone[string(inputs[i].Message)]; got != want {
				t.Fatalf("message %d: %s in a batch, %s alone", i, got, want)
			}
		}
	})
}

// shuffled writes a value anew, with its members in another order and other white space.
func shuffled(t *rapid.T, v wire.Value) string {
	if v.Kind() < wire.Array {
		return string(v.Raw())
	}
	var parts []string
	for child := range v.Children() {
		part := rapid.SampledFrom([]string{"", " ", "\r\n\t"}).Draw(t, "space") + shuffled(t, child)
		if v.Kind() == wire.Object {
			part = string(wire.Quote(child.Name())) + ":" + part
		}
		parts = append(parts, part)
	}
	if v.Kind() == wire.Array {
		return "[" + strings.Join(parts, ",") + "]"
	}
	return "{" + strings.Join(rapid.Permutation(parts).Draw(t, "order"), ",") + "}"
}

func TestWhatIsSignedSurvivesLayoutButNoChange(t *testing.T) {
	// A did:key has no other keys for the search after each failure to try.
	signer := func(fragment string) (did, keyID string) {
		public := carolKeys[fragment].Public()
		return public.DIDKey(), public.DIDKey() + "#" + public.String()
	}
	_, issuerKey := signer("#ed")
	testenv.Check(t, func(t *rapid.T) {
		content := testenv.JSONObject().Draw(t, "content")
		signed, covered := []byte(signObject(`{"content":`+content+`}`, issuerKey, carolKeys["#ed"])), []string{"/content", "/proof"}
		if fragment := rapid.SampledFrom([]string{"", "#ed", "#ed", "#k1"}).Draw(t, "key"); fragment != "" {
			d := helloRequest()
			d.body = `{"payload":` + content + `}`
			did, keyID := signer(fragment)
			signed, _ = sign.Request([]byte(d.envelope(did, "")), carolKeys[fragment], sign.Params{KeyID: keyID, Created: testenv.VectorTime})
			covered = []string{"/params/meta", "/params/body", "/params/auth"}
		}
		root, _ := wire.Parse(signed)
		if report := verifyText(shuffled(t, root)); report.Verdict != inspect.Verified {
			t.Fatalf("after re-ordering: %s", outlineOf(report))
		}

		var values []wire.Value
		for v := range root.Find(rapid.SampledFrom(covered).Draw(t, "part")).Descendants() {
			values = append(values, v)
		}
		start, end := values[rapid.IntRange(0, len(values)-1).Draw(t, "value")].Span()
		if report := verifyText(string(signed[:start]) + `"changed"` + string(signed[end:])); report.OK {
			t.Fatalf("%s was changed, and it is still %s", signed[start:end], report.Verdict)
		}
	})
}

func FuzzVerify(f *testing.F) {
	for _, cases := range []map[string]verdictCase{originCases(), pushCases(), objectCases()} {
		for _, tc := range cases {
			f.Add([]byte(tc.message))
		}
	}
	options := testOptions()
	options.Explain, options.Lint, options.Against = true, true, []byte("{}")
	verifier := inspect.NewVerifier(options)
	f.Fuzz(func(t *testing.T, message []byte) {
		inspect.Cover(message)
		report := verifier.Verify(t.Context(), message)
		if !report.OK && report.Count(inspect.Note) == len(report.Findings) {
			t.Errorf("it is %s, and no finding says why", report.Verdict)
		}
		for _, finding := range report.Findings {
			if strings.ContainsAny(finding.Message+finding.Fix+finding.Diagnosis+finding.Expected, "\x1b\r\u202e") || finding.Start > len(message) {
				t.Errorf("unsafe finding %+v", finding)
			}
		}
	})
}

func TestPackageSignRefusesWhatTheVerifierDoes(t *testing.T) {
	key := carolKeys["#ed"].Public()
	for name, want := range map[string]error{"odd parameters": nil, "another key's alg": sign.ErrAlgorithm, "a changed integer": sign.ErrDigest} {
		if err := sign.VerifyRequest([]byte(originCases()[name].message), key); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
	if err := sign.VerifyObject([]byte(objectCases()["a changed integer"].message), key); !errors.Is(err, sign.ErrDigest) {
		t.Errorf("an object with a changed integer: %v", err)
	}
}
