package inspect

import (
	"fmt"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/inspect/internal/sample"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

func BenchmarkLint(b *testing.B) {
	good := exampleOf(sample.Base{Draft: catalog.Draft{Method: "direct.send"}}).Passing
	many := func(format string, count int) string {
		parts := make([]string, count)
		for i := range parts {
			parts[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(parts, ",")
	}
	group := exampleOf(sample.Base{Draft: catalog.Draft{Method: "group.send", ContentType: catalog.JSON}}).Passing
	create := exampleOf(sample.Base{Draft: catalog.Draft{Method: "group.create"}}).Passing
	for _, c := range []struct {
		name    string
		message []byte
	}{
		{"1KB", sample.WithValue(good, "/params/body/text", `"`+strings.Repeat("a", 300)+`"`)},
		{"15MiB-text", sample.WithValue(good, "/params/body/text", `"`+strings.Repeat("a", 15<<20)+`"`)},
		{"900k-unknown-members", sample.WithValue(good, "/params/meta", "{"+many(`"m%d":1`, 900_000)+"}")},
		{"900k-bad-elements", sample.WithValue(create, "/params/body/initial_members", "["+many(`%d`, 900_000)+"]")},
		{"300k-bad-mentions", sample.WithValue(group, "/params/body/payload", `{"text":"a","mentions":[`+many(`{"idx":"%d","rnge":1}`, 300_000)+"]}")},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				Lint(c.message, LintOptions{})
			}
		})
	}
}
