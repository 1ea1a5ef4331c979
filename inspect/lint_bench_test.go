package inspect

import (
	"fmt"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

func BenchmarkLint(b *testing.B) {
	good := exampleOf(rules.Base{Draft: catalog.Draft{Method: "direct.send"}}).Passing
	many := func(format string, count int) string {
		parts := make([]string, count)
		for i := range parts {
			parts[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(parts, ",")
	}
	group := exampleOf(rules.Base{Draft: catalog.Draft{Method: "group.send", ContentType: catalog.JSON}}).Passing
	create := exampleOf(rules.Base{Draft: catalog.Draft{Method: "group.create"}}).Passing
	for _, c := range []struct {
		name    string
		message []byte
	}{
		{"1KB", rules.WithValue(good, "/params/body/text", `"`+strings.Repeat("a", 300)+`"`)},
		{"15MiB-text", rules.WithValue(good, "/params/body/text", `"`+strings.Repeat("a", 15<<20)+`"`)},
		{"900k-unknown-members", rules.WithValue(good, "/params/meta", "{"+many(`"m%d":1`, 900_000)+"}")},
		{"900k-bad-elements", rules.WithValue(create, "/params/body/initial_members", "["+many(`%d`, 900_000)+"]")},
		{"300k-bad-mentions", rules.WithValue(group, "/params/body/payload", `{"text":"a","mentions":[`+many(`{"idx":"%d","rnge":1}`, 300_000)+"]}")},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				Lint(c.message, LintOptions{})
			}
		})
	}
}
