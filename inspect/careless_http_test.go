package inspect_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/keys"
)

// This signer shares no code with the product. A mistake is a cause, and after a slash its variant.
const (
	bookingURL  = "https://b.example:8443/shop/desk/rpc?room=7"
	bookingBody = `{"jsonrpc":"2.0","id":1,"method":"book","params":{"note":"订单","seats":[1,2]}}`
)

var (
	httpMistakes = [][]string{
		{"http-method"}, {"http-scheme"}, {"http-host"}, {"http-port", "http-port/forwarded"},
		{"http-path", "http-path/slash", "http-path/prefix", "http-path/parent"}, {"http-query"}, {"parameter-order"},
		{"body-reserialized", "body-reserialized/newline", "body-reserialized/ascii", "digest-not-covered"},
		{"base-crlf"}, {"base-trailing-newline"}, {"base-label-kept", "base-no-params"}, {"base-unquoted-names"},
		{"signed-prehash"}, {"other-key"}, {"expired", "not-yet-valid", "time-in-milliseconds"},
		{"signature-hex", "missing-colons"},
	}
	didwbaMistakes = [][]string{
		{"didwba-audience", "didwba-audience/forwarded"}, {"didwba-version"}, {"didwba-unhashed", "signed-prehash"},
		{"json-spaces"}, {"json-unsorted"}, {"other-key"}, {"expired", "not-yet-valid"},
	}
)

func (c careless) causes() (causes []string) {
	for _, mistake := range c {
		cause, _, _ := strings.Cut(mistake, "/")
		causes = append(causes, cause)
	}
	slices.Sort(causes)
	return causes
}

// choose returns the value after the first of the mistakes that is made, or else the last value.
func (c careless) choose(pairs ...string) string {
	for pair := range slices.Chunk(pairs[:len(pairs)-1], 2) {
		if c.does(pair[0]) {
			return pair[1]
		}
	}
	return pairs[len(pairs)-1]
}

func (c careless) created() int64 {
	now := testenv.VectorTime.Unix()
	switch {
	case c.does("expired"):
		return now - 1000
	case c.does("not-yet-valid"):
		return now + 1000
	case c.does("time-in-milliseconds"):
		return now * 1000
	}
	return now
}

func (c careless) signBytes(message, fragment string) []byte {
	if c.does("signed-prehash") {
		sum := sha256.Sum256([]byte(message))
		message = string(sum[:])
	}
	signature, err := carolKeys[c.pick("other-key", "#second", fragment)].Sign([]byte(message))
	if err != nil {
		panic(err)
	}
	return signature
}

func digestOf(body string) string {
	sum := sha256.Sum256([]byte(body))
	return "sha-256=:" + base64.StdEncoding.EncodeToString(sum[:]) + ":"
}

func (c careless) signHTTP(fragment string) inspect.Input {
	host := c.pick("http-host", "front.example", "b.example") + c.choose("http-port", "", "http-port/forwarded", ":9000", ":8443")
	target := c.pick("http-scheme", "http://", "https://") + host +
		c.choose("http-path", "", "http-path/slash", "/shop/desk/rpc/", "http-path/prefix", "/desk/rpc",
			"http-path/parent", "/shop/desk", "/shop/desk/rpc") + c.pick("http-query", "", "?room=7")
	digest := digestOf(c.choose("body-reserialized", strings.NewReplacer(",", ", ", ":", ": ").Replace(bookingBody),
		"body-reserialized/newline", bookingBody+"\n",
		"body-reserialized/ascii", strings.Replace(bookingBody, "订单", `\u8ba2\u5355`, 1), bookingBody))
	lines := [][2]string{{"@method", c.pick("http-method", "GET", "POST")}, {"@target-uri", target}, {"@authority", host}}
	list := `("@method" "@target-uri" "@authority")`
	if !c.does("digest-not-covered") {
		lines, list = append(lines, [2]string{"content-digest", digest}), strings.Replace(list, ")", ` "content-digest")`, 1)
	}
	times, keyID := fmt.Sprintf(`;created=%d;expires=%d;nonce="n"`, c.created(), c.created()+300), `;keyid="`+carolDID+fragment+`"`
	if !c.does("base-no-params") {
		lines = append(lines, [2]string{"@signature-params", c.pick("base-label-kept", "sig1=", "") + list + times + keyID})
	}
	var base string
	quote, end := c.pick("base-unquoted-names", "", `"`), c.pick("base-crlf", "\r\n", "\n")
	for _, line := range lines {
		base += quote + line[0] + quote + ": " + line[1] + end
	}
	raw := c.signBytes(strings.TrimSuffix(base, c.pick("base-trailing-newline", "", end)), fragment)
	colon := c.pick("missing-colons", "", ":")
	return inspect.Input{Message: []byte(bookingBody), HTTP: &inspect.HTTPRequest{Method: "POST", URL: bookingURL, Header: http.Header{
		"Forwarded": {`for=192.0.2.1;host="front.example:9000"`}, "Content-Digest": {digest},
		"Signature-Input": {"sig1=" + list + c.pick("parameter-order", keyID+times, times+keyID)},
		"Signature":       {"sig1=" + colon + c.pick("signature-hex", hex.EncodeToString(raw), base64.StdEncoding.EncodeToString(raw)) + colon},
	}}}
}

func (c careless) signDIDWba(fragment string) inspect.Input {
	timestamp := timeText(c.created())
	members := []string{`"nonce":"n"`, `"timestamp":"` + timestamp + `"`, fmt.Sprintf("%q:%q", c.pick("didwba-version", "service", "aud"),
		c.choose("didwba-audience", "b.example:8443", "didwba-audience/forwarded", "front.example", "b.example")), `"did":"` + carolDID + `"`}
	if !c.does("json-unsorted") {
		slices.Sort(members)
	}
	message := "{" + strings.Join(members, ",") + "}"
	if c.does("json-spaces") {
		message = strings.NewReplacer(`":"`, `": "`, `","`, `", "`).Replace(message)
	}
	if sum := sha256.Sum256([]byte(message)); !c.does("didwba-unhashed") {
		message = string(sum[:])
	}
	header := fmt.Sprintf(`DIDWba did=%q, nonce="n", timestamp=%q, verification_method=%q, signature=%q`,
		carolDID, timestamp, fragment[1:], base64.RawURLEncoding.EncodeToString(c.signBytes(message, fragment)))
	return inspect.Input{Message: []byte(bookingBody), HTTP: &inspect.HTTPRequest{Method: "POST", URL: bookingURL,
		Header: http.Header{"Authorization": {header}, "X-Forwarded-Host": {"front.example"}}}}
}

func TestAnyThreeHTTPMistakesAreNamedTogether(t *testing.T) {
	t.Parallel()
	shared := inspect.NewVerifier(testOptions())
	rapid.Check(t, func(rt *rapid.T) {
		groups, signer := httpMistakes, careless.signHTTP
		if rapid.IntRange(0, 3).Draw(rt, "scheme") == 3 {
			groups, signer = didwbaMistakes, careless.signDIDWba
		}
		var c careless
		for _, group := range rapid.Permutation(groups).Draw(rt, "groups")[:rapid.IntRange(1, 3).Draw(rt, "count")] {
			c = append(c, rapid.SampledFrom(group).Draw(rt, "mistake"))
		}
		if c.does("parameter-order") && c.does("base-no-params") {
			rt.Skip("the order changes no byte")
		}
		report := verifyInput(t, shared, signer(c, "#ed"))
		if !slices.Equal(namedCauses(report), c.causes()) || report.Verdict != inspect.Invalid {
			rt.Fatalf("%v: %s", c, outlineOf(report))
		}
	})
}

func TestEveryKeyTypeSignsRequests(t *testing.T) {
	for _, fragment := range []string{"#ed", "#k1", "#p256"} {
		for want, in := range map[string]inspect.Input{
			"verified": careless{}.signHTTP(fragment), "unconfirmed": careless{}.signDIDWba(fragment),
			"invalid http-query": careless{"http-query"}.signHTTP(fragment),
		} {
			report := verifyInput(t, inspect.NewVerifier(testOptions()), in)
			if got := strings.Join(append([]string{string(report.Verdict)}, namedCauses(report)...), " "); got != want {
				t.Errorf("%s: want %s, got %s", fragment, want, outlineOf(report))
			}
		}
	}
}

// withShortSignature signs until r or s begins with a zero, and drops it.
func withShortSignature(key *keys.PrivateKey) inspect.Input {
	for nonce := 0; ; nonce++ {
		in := handSigned(fmt.Sprintf(`;nonce="%d";keyid="%s#k1"`, nonce, carolDID), key, usualLines(bookingBody)...)
		raw, _ := base64.StdEncoding.DecodeString(strings.Trim(in.HTTP.Header.Get("Signature")[len("sig1="):], ":"))
		if raw[32] == 0 {
			in.HTTP.Header.Set("Signature", "sig1=:"+base64.StdEncoding.EncodeToString(slices.Delete(raw, 32, 33))+":")
			return in
		}
	}
}
