package sign_test

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// hopKey is the public test key of RFC 8032 §7.1.
func hopKey(t testing.TB) *keys.PrivateKey {
	seed, _ := hex.DecodeString("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60")
	key, err := keys.NewPrivateKey(keys.Ed25519, seed)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

const hopBody = `{"a":1}`

func signedHop(t testing.TB, method, url, body string) *http.Request {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err == nil {
		err = sign.HTTPRequest(request, []byte(body), hopKey(t), sign.Params{
			KeyID:   "did:wba:example.com:user:alice:e1_kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k#key-1",
			Created: time.Unix(1767225600, 0), Nonce: "abc123",
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return request
}

// asReceived returns a request as a server sees it.
func asReceived(t testing.TB, sent *http.Request) *http.Request {
	var text bytes.Buffer
	if err := sent.Write(&text); err != nil {
		t.Fatal(err)
	}
	received, err := http.ReadRequest(bufio.NewReader(&text))
	if err != nil {
		t.Fatal(err)
	}
	if sent.URL.Scheme == "https" || sent.URL.Scheme == "wss" {
		received.TLS = httptest.NewRequest(http.MethodGet, "https://example.com", nil).TLS
	}
	return received
}

func verifyHop(r *http.Request, body string, key sign.Verifier) error {
	signature, err := sign.ParseHTTPRequest(r, []byte(body))
	if err != nil {
		return err
	}
	return signature.Verify(key)
}

// The values are those of the official Python SDK 0.9.2.
func TestHTTPRequestMatchesTheSDK(t *testing.T) {
	for _, url := range []string{"https://example.com/anp", "https://EXAMPLE.com:443/anp"} {
		header := signedHop(t, http.MethodPost, url, hopBody).Header
		for name, want := range map[string]string{
			"Content-Digest": "sha-256=:AVq9f1zFei3ZS3WQ8ErYCEJzkF7jPsXOvq5iJ2qX+GI=:",
			"Signature":      "sig1=:lTLW+MTJ1P88vCP34dBr9+oxf9jjZT2eKuYlZVQflnNTKbqf8Dtc0/0b7Z/qZTT99BlrvkaPqTRGmX/CrhTCBg==:",
		} {
			if got := header.Get(name); got != want {
				t.Errorf("%s: %s is %s, want %s", url, name, got, want)
			}
		}
	}
}

func TestHTTPSignatureSurvivesTheWire(t *testing.T) {
	for url, want := range map[string]string{
		"https://example.com":              "https://example.com/",
		"wss://Example.com:443/anp?a=%20b": "https://example.com/anp?a=%20b",
		"ws://127.0.0.1:80/a%2Fb":          "http://127.0.0.1/a%2Fb",
		"http://[::1]:443/anp#part":        "http://[::1]:443/anp",
	} {
		signature, err := sign.ParseHTTPRequest(asReceived(t, signedHop(t, http.MethodGet, url, "")), nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := signature.Covered[1].Value; got != want || signature.Verify(hopKey(t).Public()) != nil {
			t.Errorf("%s was read as %s, and verifies with %v", url, got, signature.Verify(hopKey(t).Public()))
		}
	}
}

func TestHTTPSignatureRefusals(t *testing.T) {
	edit := func(name, old, replacement string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set(name, strings.Replace(r.Header.Get(name), old, replacement, 1)) }
	}
	for want, changes := range map[string][]func(*http.Request){
		sign.ErrUnsigned.Error(): {func(r *http.Request) { r.Header.Del("Signature-Input") }},
		sign.ErrDigest.Error():   {edit("Content-Digest", "AVq9", "BVq9"), edit("Content-Digest", "sha-256", "sha-512")},
		sign.ErrSignature.Error(): {
			func(r *http.Request) { r.Method = http.MethodPut }, func(r *http.Request) { r.Host = "example.org" },
			func(r *http.Request) { r.URL.RawQuery = "x" }, func(r *http.Request) { r.TLS = nil },
			edit("Signature-Input", "abc123", "abc124"),
		},
		"does not cover content-digest": {edit("Signature-Input", ` "content-digest"`, "")},
		"does not cover @target-uri":    {edit("Signature-Input", ` "@target-uri"`, "")},
		"twice":                         {edit("Signature-Input", `"@authority"`, `"@method"`)},
		"does not have":                 {edit("Signature-Input", `"@authority"`, `"date"`), edit("Signature-Input", `"@authority"`, `"@status"`)},
		"created and keyid":             {edit("Signature-Input", "created=", "made="), edit("Signature-Input", "keyid=", "kid=")},
		"label":                         {edit("Signature", "sig1", "sig2")},
		"exactly one":                   {func(r *http.Request) { r.Header.Add("Signature", "sig2=:AA==:") }},
	} {
		for i, change := range changes {
			request := asReceived(t, signedHop(t, http.MethodPost, "https://example.com/anp", hopBody))
			change(request)
			if err := verifyHop(request, hopBody, hopKey(t).Public()); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("change %d: got %v, want %q", i, err, want)
			}
		}
	}
}

func TestHTTPSignatureOverOtherComponents(t *testing.T) {
	const params = `("@method" "@target-uri" "@scheme" "@path" "@query" "@request-target" "host" "content-length" "x-list" "content-digest");keyid="k";alg="ed25519";created=1`
	digests := "sha-512=:AAAA:, " + sign.ContentDigest([]byte(hopBody))
	base := `"@method": POST
"@target-uri": https://example.com/anp?q=1
"@scheme": https
"@path": /anp
"@query": ?q=1
"@request-target": /anp?q=1
"host": example.com
"content-length": 7
"x-list": a, b
"content-digest": ` + digests + `
"@signature-params": ` + params
	signature, _ := hopKey(t).Sign([]byte(base))
	request := httptest.NewRequest(http.MethodPost, "https://example.com/anp?q=1", strings.NewReader(hopBody))
	request.Header = http.Header{
		"X-List": {"a", "b"}, "Content-Digest": {digests},
		"Signature-Input": {"hop=" + params}, "Signature": {"hop=:" + base64.StdEncoding.EncodeToString(signature) + ":"},
	}
	if err := verifyHop(request, hopBody, hopKey(t).Public()); err != nil {
		t.Error(err)
	}
}

func TestRecordedHops(t *testing.T) {
	documents, err := keys.LoadDocuments(testenv.Vectors(t, "real-server/dids"))
	if err != nil {
		t.Fatal(err)
	}
	hops := 0
	for _, exchange := range testenv.Lines[struct {
		Name    string            `json:"name"`
		Path    string            `json:"path"`
		Headers map[string]string `json:"request_headers"`
		Body    string            `json:"request_body"`
	}](t, testenv.Vectors(t, "real-server/http.jsonl")) {
		if !strings.HasPrefix(exchange.Name, "hop-") {
			continue
		}
		hops++
		request := httptest.NewRequest(http.MethodPost, "http://"+exchange.Headers["host"]+exchange.Path, nil)
		for name, value := range exchange.Headers {
			request.Header.Set(name, value)
		}
		signature, err := sign.ParseHTTPRequest(request, []byte(exchange.Body))
		if err != nil {
			t.Fatalf("%s: %v", exchange.Name, err)
		}
		key, err := keys.AuthenticationKey(t.Context(), documents, signature.Input.KeyID)
		if err != nil {
			t.Fatal(err)
		}
		if err := signature.Verify(key); err != nil {
			t.Errorf("%s: %v\n%s", exchange.Name, err, signature.Base())
		}
		if err := verifyHop(request, exchange.Body+" ", key); !errors.Is(err, sign.ErrDigest) {
			t.Errorf("%s with another body: %v", exchange.Name, err)
		}
	}
	if hops == 0 {
		t.Error("the recording has no hops")
	}
}

func FuzzParseHTTPRequest(f *testing.F) {
	good := signedHop(f, http.MethodPost, "https://example.com/anp", hopBody).Header
	f.Add(good.Get("Signature-Input"), good.Get("Signature"), good.Get("Content-Digest"), hopBody)
	key := hopKey(f).Public()
	f.Fuzz(func(t *testing.T, input, signature, digest, body string) {
		request := httptest.NewRequest(http.MethodPost, "https://example.com/anp", nil)
		request.Header = http.Header{"Signature-Input": {input}, "Signature": {signature}, "Content-Digest": {digest}}
		if verifyHop(request, body, key) == nil && body != hopBody {
			t.Errorf("the signature holds for the body %q", body)
		}
	})
}

func ExampleHTTPRequest() {
	key, _ := keys.GenerateKey(keys.Ed25519)
	body := []byte(`{"a":1}`)
	request, _ := http.NewRequest(http.MethodPost, "https://example.com/anp", bytes.NewReader(body))
	_ = sign.HTTPRequest(request, body, key, sign.Params{KeyID: "did:wba:example.org#key-1"})

	// The receiver finds the key by its id, and judges the time and the nonce itself.
	signature, _ := sign.ParseHTTPRequest(request, body)
	fmt.Println(signature.Input.KeyID, signature.Input.Components, signature.Verify(key.Public()))
	// Output: did:wba:example.org#key-1 [@method @target-uri @authority content-digest] <nil>
}

// signedWithFields signs a request's Content-Digest and X-List, which may have several lines each.
func signedWithFields(t *testing.T, extraParams string, digests ...string) *http.Request {
	params := `("@method" "@target-uri" "x-list" "content-digest");keyid="k";created=1` + extraParams
	signature, _ := hopKey(t).Sign(sign.Base([]sign.Component{
		{Name: "@method", Value: "POST"}, {Name: "@target-uri", Value: "https://example.com/anp"},
		{Name: "x-list", Value: "a, , b"}, {Name: "content-digest", Value: strings.Join(digests, ", ")},
	}, params))
	request := httptest.NewRequest(http.MethodPost, "https://example.com/anp", strings.NewReader(hopBody))
	request.Header = http.Header{
		"X-List": {" a\t", "", "b "}, "Content-Digest": digests,
		"Signature-Input": {"sig1=" + params}, "Signature": {"sig1=:" + base64.StdEncoding.EncodeToString(signature) + ":"},
	}
	return request
}

func TestAFieldMeansTheSameOnOneLineAsOnSeveral(t *testing.T) {
	right, wrong, other := sign.ContentDigest([]byte(hopBody)), sign.ContentDigest(nil), `sha-512=:AAAA:;note="a,b"`
	for _, tc := range []struct {
		digests []string
		want    error
	}{
		{[]string{other, right}, nil}, {[]string{right, other}, nil}, {[]string{right, right}, nil},
		{[]string{wrong, right}, sign.ErrDigest}, {[]string{right, wrong}, sign.ErrDigest},
		{[]string{other, other}, sign.ErrDigest}, {[]string{right, "?"}, sign.ErrDigest},
	} {
		for _, lines := range [][]string{tc.digests, {strings.Join(tc.digests, ", ")}} {
			if err := verifyHop(signedWithFields(t, "", lines...), hopBody, hopKey(t).Public()); !errors.Is(err, tc.want) {
				t.Errorf("%q: got %v, want %v", lines, err, tc.want)
			}
		}
	}
}

func TestAnHTTPSignaturesAlgMustBeTheKeys(t *testing.T) {
	for alg, want := range map[string]error{"ed25519": nil, "hmac-sha256": sign.ErrAlgorithm, "Ed25519": sign.ErrAlgorithm, "": sign.ErrAlgorithm} {
		request := signedWithFields(t, `;alg="`+alg+`"`, sign.ContentDigest([]byte(hopBody)))
		if err := verifyHop(request, hopBody, hopKey(t).Public()); !errors.Is(err, want) {
			t.Errorf("alg %q: got %v, want %v", alg, err, want)
		}
	}
}
