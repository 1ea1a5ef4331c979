package inspect_test

import (
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/keys"
)

func timeText(unix int64) string { return time.Unix(unix, 0).UTC().Format(time.RFC3339) }

const byCarolsKey = `;nonce="n";keyid="` + carolDID + `#ed"`

func usualLines(body string) []string {
	return []string{`"@method": POST`, `"@target-uri": ` + bookingURL, `"content-digest": ` + digestOf(body)}
}

// handSigned signs the given lines of a base, for a POST of the booking. created goes before params.
func handSigned(params string, key *keys.PrivateKey, lines ...string) inspect.Input {
	header := http.Header{}
	var names []string
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		if names = append(names, name); name == `"content-digest"` {
			header.Set("Content-Digest", value)
		}
	}
	params = fmt.Sprintf("(%s);created=%d%s", strings.Join(names, " "), testenv.VectorTime.Unix(), params)
	raw, _ := key.Sign([]byte(strings.Join(lines, "\n") + "\n\"@signature-params\": " + params))
	header.Set("Signature-Input", "sig1="+params)
	header.Set("Signature", "sig1=:"+base64.StdEncoding.EncodeToString(raw)+":")
	return inspect.Input{Message: []byte(bookingBody), HTTP: &inspect.HTTPRequest{Method: "POST", URL: bookingURL, Header: header}}
}

type httpCase struct {
	inspect.Input
	want string
}

func covering(lines ...string) httpCase {
	return httpCase{Input: handSigned(byCarolsKey, carolKeys["#ed"], lines...)}
}

func carrying(body string) httpCase { return covering(usualLines(body)...).body(body) }

func (c httpCase) body(body string) httpCase { c.Message = []byte(body); return c }

func (c httpCase) url(url string) httpCase { c.HTTP.URL = url; return c }

func (c httpCase) change(edit func(*inspect.HTTPRequest)) httpCase { edit(c.HTTP); return c }

func (c httpCase) lost() httpCase { c.HTTP.BodyMissing = true; return c }

func (c httpCase) later(d time.Duration) httpCase { c.At = testenv.VectorTime.Add(d); return c }

func (c httpCase) header(name string, values ...string) httpCase {
	c.HTTP.Header[name] = values
	return c
}

// replace edits each of the headers that has the text.
func (c httpCase) replace(old, text string) httpCase {
	for _, values := range c.HTTP.Header {
		values[0] = strings.Replace(values[0], old, text, 1)
	}
	return c
}

func (c httpCase) beside(other httpCase) httpCase {
	other.replace("sig1=", "proxy=")
	for _, name := range []string{"Signature", "Signature-Input"} {
		c.HTTP.Header[name] = append(other.HTTP.Header[name], c.HTTP.Header[name]...)
	}
	return c
}

func (c httpCase) gives(want string) httpCase { c.want = want; return c }

// httpOutline gives the verdict, and each finding's rule with its causes.
func httpOutline(r inspect.Report) string {
	parts := []string{string(r.Verdict)}
	for _, f := range r.Findings {
		parts = append(parts, strings.TrimSuffix(fmt.Sprintf("%s%v", f.Rule, f.Causes), "[]"))
	}
	return strings.Join(parts, " ")
}

func httpCases() map[string]httpCase {
	const method, target, authority = `"@method": POST`, `"@target-uri": ` + bookingURL, `"@authority": b.example:8443`
	sum := sha512.Sum512([]byte(bookingBody))
	sha256, sha512 := digestOf(bookingBody), "sha-512=:"+base64.StdEncoding.EncodeToString(sum[:])+":"
	digest, path := `"content-digest": `+sha256, `"@path": /shop/desk/rpc`
	good := func() httpCase { return carrying(bookingBody) }
	with := func(params string) httpCase {
		return httpCase{Input: handSigned(params, carolKeys["#ed"], usualLines(bookingBody)...)}
	}
	older := func() httpCase { return httpCase{Input: careless{}.signDIDWba("#ed")} }
	unsigned := func(body string) httpCase { return carrying(body).header("Signature").header("Signature-Input") }
	hello := byCarol(helloRequest())
	const sdk = " http.sdk-limit"
	return map[string]httpCase{
		"good":               good().gives("verified"),
		"any label":          good().replace("sig1=", "pyhms=").gives("verified"),
		"spaces in the list": good().replace(`" "`, `"  "`).gives("verified" + sdk),
		"path and query":     covering(method, authority, path, `"@query": ?room=7`, digest).gives("verified" + sdk),
		"request target": covering(method, `"host": b.example:8443`, `"@scheme": https`, `"@request-target": /shop/desk/rpc?room=7`, digest).
			gives("verified" + sdk),
		"query parameters": covering(method, authority, path, `"@query-param";name="a%20b": with%20plus%7E*`, digest).
			url("https://B.example:8443/shop/desk/rpc?a+b=with+plus~%2a").gives("verified" + sdk),
		"fields": covering(method, target, digest, `"x-d": b=2,   a=(1  2)`+", c", `"x-d";sf: b=2, a=(1 2), c`, `"x-d";key="a": (1 2)`,
			`"x-b";bs: :YQ==:, :Yg==:`, fmt.Sprintf(`"content-length": %d`, len(bookingBody))).
			header("X-D", " b=2,   a=(1  2) ", "c").header("X-B", "a", "b").gives("verified" + sdk),
		"sha-512":             covering(method, target, `"content-digest": `+sha512).gives("verified" + sdk),
		"three digests":       covering(method, target, `"content-digest": md5=:AAAA:, `+sha256+", "+sha512).gives("verified" + sdk),
		"one of two is wrong": covering(method, target, `"content-digest": `+sha512+", "+digestOf("x")).gives("invalid http.digest[content-changed]" + sdk),
		"only md5":            covering(method, target, `"content-digest": md5=:AAAA:`).gives("invalid http.digest-form"),
		"a covered member that cannot be checked": covering(method, target, `"content-digest";key="md5": :AAAA:`).
			header("Content-Digest", "md5=:AAAA:, "+sha256).gives("invalid http.body-unsigned[digest-not-covered]" + sdk + sdk),
		"an older label":  covering(method, target, `"content-digest": SHA-256=`+sha256[len("sha-256="):]).gives("invalid http.digest-form[digest-label]"),
		"alg":             with(byCarolsKey + `;alg="ed25519"`).gives("verified" + sdk),
		"another alg":     with(byCarolsKey + `;alg="hmac-sha256"`).gives("invalid proof.algorithm" + sdk),
		"no nonce":        with(`;keyid="` + carolDID + `#ed"`).gives("verified proof.replayable"),
		"old and lasting": with(fmt.Sprintf(";expires=%d", testenv.VectorTime.Unix()+3600) + byCarolsKey).later(10 * time.Minute).gives("verified" + sdk),
		"with a token":    good().header("Authorization", "Bearer x").gives("verified" + sdk),
		"a proxy's own":   good().beside(with(`;keyid="edge"`)).gives("verified http.other-signature" + sdk),
		"two signatures":  good().beside(covering(method)).gives("verified" + sdk),
		"one of two fails": good().beside(covering(`"@method": GET`)).
			gives("invalid http.signature[http-method]" + sdk),
		"the query is open":  covering(method, authority, path, digest).gives("unconfirmed http.partly-signed" + sdk),
		"the method is open": covering(target, digest).gives("unconfirmed http.partly-signed"),
		"a dropped header":   covering(method, target, digest, `"x-gone": 1`).gives("invalid http.input"),
		"a component twice":  covering(method, method, target, digest).gives("invalid http.input"),
		"a parameter twice":  with(byCarolsKey + byCarolsKey).gives("invalid http.input"),
		"no Signature":       good().header("Signature").gives("invalid http.input"),
		"no Signature-Input": good().header("Signature-Input").gives("invalid http.input"),
		"two labels":         good().replace("sig1=:", "sig=:").gives("invalid http.input[wrong-label]"),
		"a short signature":  httpCase{Input: withShortSignature(carolKeys["#k1"])}.gives("invalid http.signature-form[signature-unpadded]"),
		"the default port":   covering(method, `"@target-uri": https://b.example:443/a`, `"@authority": b.example:443`, digest).url("https://b.example/a").gives("invalid http.signature[http-port]"),
		"only the path":      covering(method, `"@target-uri": /a`, digest).url("https://b.example/a").gives("invalid http.signature[http-path]"),
		"localhost":          covering(method, `"@target-uri": http://localhost:1/a`, digest).url("http://127.0.0.1:1/a").gives("invalid http.signature[http-host]"),
		"all that a proxy does": good().url("http://app:3000/rpc?room=7").header("X-Forwarded-Host", "b.example:8443").header("X-Forwarded-Proto", "https").
			header("X-Forwarded-Prefix", "/shop/desk").gives("invalid http.signature[http-scheme http-host http-port http-path]"),
		"an upgrade as wss":     covering(method, `"@target-uri": wss://b.example/a`).body("").url("https://b.example/a").header("Upgrade", "websocket").gives("verified"),
		"no scheme":             covering(method, `"@target-uri": http://b.example/a`, digest).url("/a").header("Host", "b.example").gives("verified http.scheme-assumed"),
		"signed for the relay":  good().change(func(r *inspect.HTTPRequest) { r.ForwardedTo = "https://z.example/a" }).gives("verified http.relayed"),
		"signed for the server": good().url("https://localhost:1/").change(func(r *inspect.HTTPRequest) { r.ForwardedTo = bookingURL }).gives("verified"),
		"an uncertain URL":      good().url("https://z.example/a?room=7").change(func(r *inspect.HTTPRequest) { r.URLUncertain = true }).gives("unproven http.not-recorded"),
		"no URL":                good().url("").gives("unproven http.not-recorded"),
		"a masked URL":          good().url(bookingURL + "&token=REDACTED").gives("unproven http.not-recorded"),
		"a lost body":           good().body("").lost().gives("unconfirmed http.not-recorded"),
		"a cut body":            good().body(bookingBody[:20]).lost().gives("unconfirmed http.not-recorded"),
		"a removed body":        good().body("").gives("invalid http.digest[content-changed]"),
		"not JSON":              carrying("a=1").gives("verified"),
		"an array":              carrying("[1]").gives("verified"),
		"broken JSON":           carrying(`{"a":1,"a":2}`).gives("invalid json.duplicate-name"),
		"unsigned":              unsigned("").gives("unproven proof.uncovered"),

		"both proofs":              carrying(hello).gives("verified"),
		"a bad origin proof":       carrying(edited(hello, `"sender_did"`, `"x":1,"sender_did"`)).gives("invalid proof.digest[member-added]"),
		"a bad hop":                carrying(hello).url(bookingURL+"&x").replace(`nonce="n"`, `nonce="m"`).gives("invalid http.signature[unexplained]"),
		"no stand-in for a sender": carrying(helloRequest().envelope(carolDID, "")).gives("invalid proof.missing"),
		"another's private call":   carrying(`{"jsonrpc":"2.0","id":"1","method":"x.y","params":{"meta":{"sender_did":"did:web:z.example"}}}`).gives("unproven proof.uncovered"),

		"DIDWba":              older().gives("unconfirmed http.didwba"),
		"DIDWba without did":  older().replace("did=", "id=").gives("invalid http.didwba-form http.didwba"),
		"DIDWba masked":       older().header("Authorization", "DIDWba REDACTED").gives("unproven http.not-recorded http.didwba"),
		"DIDWba and a proof":  older().body(hello).gives("unconfirmed http.didwba"),
		"DIDWba, unknown key": older().replace(`"ed"`, `"x"`).gives("invalid proof.key[key-not-found] http.didwba"),
	}
}

func TestHTTPVerdicts(t *testing.T) {
	t.Parallel()
	options := testOptions()
	options.Explain = true
	for name, tc := range httpCases() {
		if got := httpOutline(verifyInput(t, inspect.NewVerifier(options), tc.Input)); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestEveryHTTPRuleHasACase(t *testing.T) {
	all := inspect.RuleHTTPReplay
	for _, tc := range httpCases() {
		all += tc.want
	}
	for _, rule := range inspect.Rules() {
		if strings.HasPrefix(rule.ID, "http.") && !strings.Contains(all, rule.ID) {
			t.Errorf("no case breaks %s", rule.ID)
		}
	}
}

func testedHTTPCauses() []string {
	return append(careless(slices.Concat(slices.Concat(httpMistakes...), slices.Concat(didwbaMistakes...))).causes(), "signature-unpadded")
}

func TestTheSameHTTPSignatureTwiceIsAReplay(t *testing.T) {
	verifier := inspect.NewVerifier(testOptions())
	var replays inspect.ReplaySet
	for i, tc := range []httpCase{
		carrying(bookingBody).body("{}").gives("invalid http.digest[content-changed]"), // a forgery spoils no nonce
		carrying(bookingBody).gives("verified"), carrying(bookingBody).gives("invalid http.replay"),
	} {
		report := verifyInput(t, verifier, tc.Input)
		if replays.Check(&report); httpOutline(report) != tc.want {
			t.Errorf("request %d: got %s", i+1, httpOutline(report))
		}
	}
}

func TestOptionsApplyToHTTPSignatures(t *testing.T) {
	verify := func(tc httpCase, change func(*inspect.Options)) inspect.Report {
		options := testOptions()
		change(&options)
		return verifyInput(t, inspect.NewVerifier(options), tc.Input)
	}
	for signer, want := range map[string]string{carolDID: "verified", retiredDID: "invalid proof.wanted-signer"} {
		if got := httpOutline(verify(carrying(bookingBody), func(o *inspect.Options) { o.Signer = signer })); got != want {
			t.Errorf("under the signer %s: got %s", signer, got)
		}
	}
	if got := httpOutline(verify(carrying(bookingBody), func(o *inspect.Options) { o.Lint = true })); got != "verified" {
		t.Errorf("plain JSON-RPC was held to the rules of ANP: %s", got)
	}
	for peer, want := range map[string]string{
		`"@method": GET`: "Signature: the peer's HTTP signature base first differs at byte 12",
		`{"jsonrpc": "`:  "Content-Digest: the peer's body first differs at byte 12",
	} {
		f := verify(carrying(bookingBody), func(o *inspect.Options) { o.Against = []byte(peer) }).Findings[0]
		if !strings.HasPrefix(f.Header+": "+f.Message, want) {
			t.Errorf("against %s: got %+v", peer, f)
		}
	}
}

func TestTheCalledURLExplainsAnOriginProofsTarget(t *testing.T) {
	message := careless{"target-https"}.sign(helloRequest(), carolDID+"#ed", carolKeys["#ed"])
	_, _, base := careless{}.signed(helloRequest(), carolDID+"#ed")
	lines := strings.Split(string(base), "\n")
	lines[1] = `"@target-uri": ` + bookingURL
	raw, _ := carolKeys["#ed"].Sign([]byte(strings.Join(lines, "\n")))
	start := strings.Index(message, "sig1=:") + len("sig1=:")
	message = message[:start] + base64.StdEncoding.EncodeToString(raw) + message[start+88:]
	if got := httpOutline(verifyInput(t, inspect.NewVerifier(testOptions()), carrying(message).Input)); got != "invalid proof.signature[target-https]" {
		t.Error(got)
	}
}

func FuzzHTTPHeaders(f *testing.F) {
	for _, tc := range httpCases() {
		h := tc.HTTP.Header
		f.Add(tc.HTTP.URL, h.Get("Signature-Input"), h.Get("Signature"), h.Get("Content-Digest"), h.Get("Authorization"))
	}
	options := testOptions()
	options.Explain, options.Against = true, []byte("x")
	verifier := inspect.NewVerifier(options)
	f.Fuzz(func(t *testing.T, url, input, signature, digest, authorization string) {
		in := carrying("no fixture signs this").url(url).header("Signature-Input", input).header("Signature", signature).
			header("Content-Digest", digest).header("Authorization", authorization)
		if r := verifyInput(t, verifier, in.Input); r.OK {
			t.Error(httpOutline(r))
		}
	})
}
