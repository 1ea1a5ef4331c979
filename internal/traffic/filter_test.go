package traffic

import (
	"fmt"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/keys"
)

func filterEntries(t testing.TB) []*Entry {
	alice, bob := identityAt("alice", "a.example"), identityAt("bob", "b.example")
	altered := signedBy(bob, 2, "")
	altered.Data = []byte(strings.Replace(string(altered.Data), "hello", `Good Day \u4F60\u597d`, 1))
	return judged(t, Config{Resolver: keys.NewDocuments(alice.Document, bob.Document)}, framesSource(
		signedBy(alice, 1, ""), altered,
		textFrame(capture.Unknown, `{"jsonrpc":"2.0","id":"2","error":{"code":-32602,"message":"no"}}`),
		capture.Frame{Kind: capture.Close, Direction: capture.ToServer, Connection: "WS-1", CloseCode: 1000},
	))
}

func TestFilter(t *testing.T) {
	entries := filterEntries(t)
	for text, want := range map[string]string{
		"":                              "1234",
		"HELLO":                         "1",
		`"good day"`:                    "2",
		`"good day`:                     "2",
		"good hello":                    "",
		"你好":                            "2",
		`"id":"2"`:                      "23",
		"did:wba:a.example":             "1",
		"-32602":                        "3",
		"-hello":                        "234",
		"close":                         "4",
		"method:direct.*":               "123",
		"method:send is:answer":         "3",
		"from:alice":                    "1",
		"FROM:alice,bob":                "12",
		"to:example:b":                  "12",
		"id:2":                          "23",
		"conn:ws-1":                     "4",
		"is:error":                      "23",
		"is:error -is:answer":           "2",
		"is:verified,event":             "14",
		"is:unanswered":                 "1",
		"rule:proof.digest":             "2",
		"rule:content-changed":          "2",
		`"is:error"`:                    "",
		" \u3000is:invalid \t from:bob": "2",
	} {
		filter, got := must(ParseFilter(text)), ""
		for _, e := range entries {
			if filter.Match(e) {
				got += fmt.Sprint(e.Number)
			}
		}
		if got != want {
			t.Errorf("%q passes %q, want %q", text, got, want)
		}
	}
	for text, want := range map[string]string{"is:eror": "is:eror is unknown; is: takes answer,", "method:": "method: needs a value", "from:a,": "from: needs a value"} {
		if _, err := ParseFilter(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParseFilter(f *testing.F) {
	for _, seed := range []string{`is:error -from:"a b",c`, `"open`, "-", `""`, "rule:x 你好 \xff", "is:\x1b"} {
		f.Add(seed)
	}
	entries := filterEntries(f)
	f.Fuzz(func(t *testing.T, text string) {
		filter, err := ParseFilter(text)
		if err != nil {
			if safetext.Escape(err.Error()) != err.Error() {
				t.Fatalf("the error is not safe to show: %q", err)
			}
			return
		}
		again := must(ParseFilter(filter.String()))
		for _, e := range entries {
			if filter.Match(e) != again.Match(e) {
				t.Fatalf("%q and its own text differ on #%d", text, e.Number)
			}
		}
	})
}

func TestShortDID(t *testing.T) {
	const alice = "did:wba:example.com%3A8443:user:alice:e1_BrfTUocjA_Lcl-tyQvEsmdxH72I8sFbokk-drp7_P60"
	for _, c := range []struct {
		did   string
		cells int
		want  string
	}{
		{alice, 40, "alice·BrfT@example.com:8443"},
		{alice, 12, "alice·BrfT"},
		{strings.Replace(alice, "alice", "purchasing-agent-17", 1), 12, "pur…-17·BrfT"},
		{"did:web:example.com:alice", 20, "alice@example.com"},
		{"did:web:example.org:alice", 10, "alice~4910"},
		{"did:wba:example.com", 20, "example.com"},
		{"did:key:z6MkhaXgBZDvotDkL5257faiztiGiC2QtKLGpbnnEGta2doK", 12, "key:z6…a2doK"},
		{"不是一个标识符\x1b", 40, `不是一个标识符\u001b`},
		{"", 10, ""},
	} {
		if got := ShortDID(c.did, c.cells); got != c.want {
			t.Errorf("%s in %d cells: got %q, want %q", c.did, c.cells, got, c.want)
		}
		for cells := range 30 {
			if got := ShortDID(c.did, cells); ansi.StringWidth(got) > cells {
				t.Errorf("%q is wider than %d cells", got, cells)
			}
		}
	}
}
