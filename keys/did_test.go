package keys

import (
	"net/netip"
	"net/url"
	"path"
	"strings"
	"testing"
)

var documentURLs = map[string]string{
	"did:wba:example.com":                                      "https://example.com/.well-known/did.json",
	"did:wba:example.com%3A3000":                               "https://example.com:3000/.well-known/did.json",
	"did:wba:localhost%3a3000:user:alice:e1_abc":               "https://localhost:3000/user/alice/e1_abc/did.json",
	"did:wba:example.com:3000":                                 "https://example.com/3000/did.json",
	"did:web:3com.example:a%20b":                               "https://3com.example/a%20b/did.json",
	"did:example:123":                                          "",
	"did:key:z6MktwupdmLXVVqTzCw4i46r4uGyosGXRnR3XjN4Zq7oMMsw": "",
}

func TestDocumentURL(t *testing.T) {
	for text, want := range documentURLs {
		if did, err := ParseDID(text); err != nil || did.DocumentURL() != want || did.String() != text {
			t.Errorf("%s: got %q, %v", text, did.DocumentURL(), err)
		}
	}
}

func TestWhatIsNoDID(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "did:METHOD:ID",
		"did:wba":                              "did:METHOD:ID",
		"did:WBA:example.com":                  "lower-case",
		"did:wba:example.com#key-1":            "names a key",
		"did:wba:example.com:":                 "ends with a colon",
		"did:wba:example.com::a":               `segment ""`,
		"did:wba:example.com:..:a":             `segment ".."`,
		"did:web:example.com:%2e%2E:a":         "segment",
		"did:web:example.com:a%2Fb":            "segment",
		"did:wba:example.com:a%20b":            `no "%"`,
		"did:wba:example.com/a":                "'/' is not allowed",
		"did:wba:example.com?a":                "'?' is not allowed",
		"did:wba:a@example.com":                "'@' is not allowed",
		"did:web:a%40example.com":              "'%' is not allowed",
		"did:wba:ex\u0430mple.com":             `'\u0430' is not allowed`,
		"did:wba:example.com\x1b[2J":           `\u001b`,
		"did:wba:example.com%3":                "two hex digits",
		"did:wba:example.com%3A":               "port",
		"did:wba:example.com%3A65536":          "port",
		"did:wba:example.com%3A1%3A2":          "port",
		"did:wba:example..com":                 "not a host name",
		"did:wba:192.0.2.1%3A7443":             "IP address",
		"did:web:0xc0000201":                   "IP address",
		"did:key:z6Mk":                         "multicodec",
		"did:key:z" + strings.Repeat("2", 1e6): "over the limit",
	} {
		_, err := ParseDID(text)
		wantError(t, err, nil, want)
	}
}

func TestParseHandle(t *testing.T) {
	for text, want := range map[string]string{
		"alice.example.com":       "https://example.com/.well-known/handle/alice",
		"WBA://A-1.Example.COM":   "https://example.com/.well-known/handle/a-1",
		"a.agents.example.com":    "https://agents.example.com/.well-known/handle/a",
		"alice":                   "NAME.DOMAIN",
		"-a.example.com":          "hyphen",
		"a-.example.com":          "hyphen",
		"a--b.example.com":        "hyphen",
		".example.com":            "1 to 63",
		"alice@example.com":       "'@' is not allowed",
		"alice.example.com:8443":  "no port",
		"alice.example.com/other": "'/' is not allowed",
		"alice.192.0.2.1":         "IP address",
	} {
		if handle, err := ParseHandle(text); err != nil || handle.URL() != want {
			wantError(t, err, nil, want)
		}
	}
}

// Whatever parses must lead to the host that it names, and to a path that stays in its tree.
func FuzzParseDID(f *testing.F) {
	for text := range documentURLs {
		f.Add(text)
	}
	f.Add("alice.example.com")
	f.Fuzz(func(t *testing.T, text string) {
		check := func(address, host string) {
			u, err := url.Parse(address)
			if err != nil || u.Host != host || u.User != nil || u.RawQuery+u.Fragment != "" || path.Clean(u.Path) != u.Path {
				t.Fatalf("%q leads to %q: %v", text, address, err)
			}
			if _, err := netip.ParseAddr(u.Hostname()); err == nil {
				t.Fatalf("%q leads to an IP address", text)
			}
		}
		if did, err := ParseDID(text); err == nil && did.Host() != "" {
			check(did.DocumentURL(), did.Host())
		}
		if handle, err := ParseHandle(text); err == nil {
			check(handle.URL(), handle.Domain())
		}
	})
}
