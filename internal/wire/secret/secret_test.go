package secret

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/anpctl/anpctl/internal/wire"
)

// forget gives a test an empty set of known secrets.
func forget() { known = new(set) }

func TestMaskURL(t *testing.T) {
	forget()
	Learn("ab")
	for text, want := range map[string]string{
		"wss://h/ws?token=abc&room=1":  "wss://h/ws?token=REDACTED&room=1",
		"/ws?Access_Token=a&ticket=b":  "/ws?Access_Token=REDACTED&ticket=REDACTED",
		"/ws?%74oken=a&api_key=b&sig=": "/ws?%74oken=REDACTED&api_key=REDACTED&sig=",
		"https://me:p@ss@h/a@b":        "https://REDACTED@h/a@b",
		"https://h/a%2Fb?q=%zz":        "https://h/a%2Fb?q=%zz",
		"/ws?t=ab&u=abc#id_token=a":    "/ws?t=REDACTED&u=abc#id_token=REDACTED",
		"wss://h/ws?token={token}":     "wss://h/ws?token={token}",
	} {
		if got := MaskURL(text); got != want || MaskURL(got) != got {
			t.Errorf("MaskURL(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestMaskHeader(t *testing.T) {
	forget()
	for _, c := range [][3]string{
		{"Authorization", "Bearer abc", "Bearer REDACTED"},
		{"authorization", "abc", "REDACTED"},
		{"Authentication-Info", `access_token="abc"`, "REDACTED"},
		{"X-Api-Key", "abc", "REDACTED"},
		{"Set-Cookie", "a=b", "REDACTED"},
		{"Location", "/x?token=abc", "/x?token=REDACTED"},
		{"Www-Authenticate", `DIDWba nonce="n"`, `DIDWba nonce="n"`},
		{"Sec-Websocket-Key", "abc", "abc"},
		{"Sec-Websocket-Protocol", "bearer, abc, anp", "bearer, REDACTED, anp"},
		{"Sec-Websocket-Protocol", "anp.v1,access_token,abc", "anp.v1,access_token,REDACTED"},
		{"Sec-Websocket-Protocol", "base64url.bearer.authorization.k8s.io.dG9rZW4x, v4.channel.k8s.io", "base64url.bearer.authorization.k8s.io.REDACTED, v4.channel.k8s.io"},
		{"Sec-Websocket-Protocol", "graphql-transport-ws, 0123456789abcdef0", "graphql-transport-ws, REDACTED"},
		{"Sec-Websocket-Protocol", "bearer", "bearer"},
		{"X-Original-Url", "https://h/?token=abc", "https://h/?token=REDACTED"},
		{"Signature-Input", "sig1=()", "sig1=()"},
	} {
		header := http.Header{c[0]: {c[1]}}
		if got := MaskHeader(header)[c[0]][0]; got != c[2] || header[c[0]][0] != c[1] {
			t.Errorf("%s: %q became %q, want %q in a copy", c[0], c[1], got, c[2])
		}
	}
}

var jsonCases = map[string]string{
	`{"result": {"access_token": "a", "token_type":"Bearer", "list":[{"refreshToken":"b"}]}}`: `{"result": {"access_token": "REDACTED", "token_type":"Bearer", "list":[{"refreshToken":"REDACTED"}]}}`,
	`{"download_ticket_b64u":"a","uri":"https://h/o?ticket=b"}`:                               `{"download_ticket_b64u":"REDACTED","uri":"https://h/o?ticket=REDACTED"}`,
	`{"t\u006fken":"a"}`: `{"t\u006fken":"REDACTED"}`,
	`{"params":{"auth":{"origin_proof":{}},"body":{"token":"signed"},"client":{"token":"a"}}}`:          `{"params":{"auth":{"origin_proof":{}},"body":{"token":"signed"},"client":{"token":"REDACTED"}}}`,
	`{"a":{"token":"signed","proof":{"proofValue":"z"}}}`:                                               `{"a":{"token":"signed","proof":{"proofValue":"z"}}}`,
	`{"token":"a","token":"b\"c"}`:                                                                      `{"token":"REDACTED","token":"REDACTED"}`,
	`{"id":"1","token": "cut of`:                                                                        `{"id":"1","token": "REDACTED`,
	`{"jwt":"a","private_key":"b","secretKey":"c","privateKeyMultibase":"d","publicKeyMultibase":"z6"}`: `{"jwt":"REDACTED","private_key":"REDACTED","secretKey":"REDACTED","privateKeyMultibase":"REDACTED","publicKeyMultibase":"z6"}`,
	`{"tokens":["a",{"type":"id","access":["b"],"ttl":5}],"max_tokens":9}`:                              `{"tokens":["REDACTED",{"type":"id","access":["REDACTED"],"ttl":5}],"max_tokens":9}`,
	`{"k":{"kty":"OKP","x":"a","d":"b"},"d":"c","password":1234}`:                                       `{"k":{"kty":"OKP","x":"a","d":"REDACTED"},"d":"c","password":"REDACTED"}`,
	`{"text":"{\"jwt\":\"a\"}","form":"u=1&password=b"}`:                                                `{"text":"{\"jwt\":\"REDACTED\"}","form":"u=1&password=REDACTED"}`,
	`{"u":"see https:\/\/h\/?key=a now"}`:                                                               `{"u":"see https://h/?key=REDACTED now"}`,
	`data: {"tokens": {"a": ["b", "c`:                                                                   `data: {"tokens": {"a": ["REDACTED", "REDACTED`,
	`grant_type=password&user=al&password=a%26b&client_secret=c&refresh%5Ftoken=d&code=e`:               `grant_type=password&user=al&password=REDACTED&client_secret=REDACTED&refresh%5Ftoken=REDACTED&code=REDACTED`,
	"Content-Disposition: form-data; name=\"password\"\r\n\r\nab\r\n":                                   "Content-Disposition: form-data; name=\"password\"\r\n\r\nREDACTED\r\n",
	"-----BEGIN PRIVATE KEY-----\nMC4C\nAQ==\n-----END":                                                 "-----BEGIN PRIVATE KEY-----\nREDACTED\n-----END",
	"-----BEGIN ANP ED25519 PRIVATE KEY-----\nAQ==\n-----END":                                           "-----BEGIN ANP ED25519 PRIVATE KEY-----\nREDACTED\n-----END",
	`K="-----BEGIN PRIVATE KEY-----\r\nMC\/C\nAQ==\n-----END`:                                           `K="-----BEGIN PRIVATE KEY-----\r\nREDACTED\n-----END`,
	`to=https://h/cb&client_secret=c`:                                                                   `to=https://h/cb&client_secret=REDACTED`,
	`plain text`:                                                                                        `plain text`,
}

func TestMaskJSON(t *testing.T) {
	for text, want := range jsonCases {
		forget()
		if got := MaskJSON([]byte(text)); string(got) != want {
			t.Errorf("MaskJSON(%s)\n got %s\nwant %s", text, got, want)
		}
	}
}

func FuzzMaskJSON(f *testing.F) {
	for text := range jsonCases {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		forget()
		masked := MaskJSON(text)
		if _, err := wire.Parse(text); err != nil {
			return
		}
		if _, err := wire.Parse(masked); err != nil || !bytes.Equal(MaskJSON(masked), masked) {
			t.Fatalf("%s became %s, which is broken (%v) or changes again", text, masked, err)
		}
	})
}
