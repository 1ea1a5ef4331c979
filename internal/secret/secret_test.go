package secret

import (
	"bytes"
	"net/http"
	"net/url"
	"testing"

	"github.com/anpctl/anpctl/internal/wire"
)

func TestMaskURL(t *testing.T) {
	for text, want := range map[string]string{
		"wss://h/ws?token=abc&room=1":  "wss://h/ws?token=REDACTED&room=1",
		"/ws?Access_Token=a&ticket=b":  "/ws?Access_Token=REDACTED&ticket=REDACTED",
		"/ws?%74oken=a&api_key=b&sig=": "/ws?%74oken=REDACTED&api_key=REDACTED&sig=",
		"https://me:p@ss@h/a@b":        "https://REDACTED@h/a@b",
		"https://h/a%2Fb?q=%zz":        "https://h/a%2Fb?q=%zz",
		"wss://h/ws?token={token}":     "wss://h/ws?token={token}",
	} {
		if got := MaskURL(text); got != want || MaskURL(got) != got {
			t.Errorf("MaskURL(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestMaskHeader(t *testing.T) {
	for _, c := range [][3]string{
		{"Authorization", "Bearer abc", "Bearer REDACTED"},
		{"authorization", "abc", "REDACTED"},
		{"Authentication-Info", `access_token="abc"`, "REDACTED"},
		{"X-Api-Key", "abc", "REDACTED"},
		{"Set-Cookie", "a=b", "REDACTED"},
		{"Location", "/x?token=abc", "/x?token=REDACTED"},
		{"Www-Authenticate", `DIDWba nonce="n"`, `DIDWba nonce="n"`},
		{"Sec-Websocket-Key", "abc", "abc"},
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
	`{"params":{"auth":{"origin_proof":{}},"body":{"token":"signed"},"client":{"token":"a"}}}`: `{"params":{"auth":{"origin_proof":{}},"body":{"token":"signed"},"client":{"token":"REDACTED"}}}`,
	`{"a":{"token":"signed","proof":{"proofValue":"z"}}}`:                                      `{"a":{"token":"signed","proof":{"proofValue":"z"}}}`,
	`{"token":"a","token":"b\"c"}`:                                                             `{"token":"REDACTED","token":"REDACTED"}`,
	`{"id":"1","token": "cut of`:                                                               `{"id":"1","token": "REDACTED`,
	`plain text`:                                                                               `plain text`,
}

func TestMaskJSON(t *testing.T) {
	for text, want := range jsonCases {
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
		masked := MaskJSON(text)
		if _, err := wire.Parse(text); err != nil {
			return
		}
		if _, err := wire.Parse(masked); err != nil || !bytes.Equal(MaskJSON(masked), masked) {
			t.Fatalf("%s became %s, which is broken (%v) or changes again", text, masked, err)
		}
	})
}

func TestMaskTextHidesAnEcho(t *testing.T) {
	tokens := Values(&url.URL{RawQuery: "ticket=a%2Bbcd&room=lobby"}, http.Header{"Authorization": {"Bearer s3cret"}})
	const want = "bad REDACTED, REDACTED or REDACTED in lobby"
	if got := MaskText("bad s3cret, a+bcd or a%2Bbcd in lobby", tokens); got != want {
		t.Errorf("got %q", got)
	}
}
