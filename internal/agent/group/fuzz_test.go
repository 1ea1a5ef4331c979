package group

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

func FuzzDescribe(f *testing.F) {
	for _, kind := range []string{"member-activated", "member-did-updated", `\u001b[2J`} {
		f.Add([]byte(`{"event_type":"` + kind + `","role":"ad\nmin","subject_did":"did:web:b","group_receipt":{"actor_did":"did:web:a"}}`))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		event, _ := wire.Parse(text)
		if line := Describe(event, safetext.Quote); strings.ContainsFunc(line, unicode.IsControl) {
			t.Fatalf("%q is not safe to show", line)
		}
	})
}

func FuzzMentions(f *testing.F) {
	f.Add("订单 @bob, @bob.b a@bob @all", "bob")
	f.Fuzz(func(t *testing.T, text, label string) {
		if !utf8.ValidString(text) || !utf8.ValidString(label) {
			return
		}
		payload := must(wire.Parse(WithMentions(text, []Mention{{label, "did:web:b"}})))
		runes, mentions := []rune(payload.Get("text").Text()), payload.Get("mentions")
		if mentions.Len() == 0 {
			t.Fatalf("%s mentions nobody", payload.Raw())
		}
		for mention := range mentions.Children() {
			start, _ := mention.Find("/range/start").Int()
			end, _ := mention.Find("/range/end").Int()
			if got := string(runes[start:end]); got != "@"+label {
				t.Fatalf("a mention covers %q in %s", got, payload.Raw())
			}
		}
	})
}
