package inspect

import (
	"slices"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// everyMessage returns a good call and result for each method, profile and content type.
func everyMessage() map[string]Example {
	all := map[string]Example{}
	for _, m := range catalog.Methods() {
		types := []string{""}
		if m.BearsMessage && m.Envelopes == nil {
			types = []string{catalog.TextPlain, catalog.JSON, catalog.Manifest, "image/png"}
		} else if m.BodyFor(catalog.DirectInit) != nil && m.Envelopes != nil {
			types = []string{catalog.DirectCipher, catalog.DirectInit}
		}
		for _, profile := range m.Profiles {
			for _, contentType := range types {
				draft := catalog.Draft{Method: m.Name, Profile: profile, ContentType: contentType}
				name := strings.TrimSpace(m.Name + " " + profile + " " + contentType)
				all[name] = exampleBase{draft: draft}.build()
				if m.Result != nil && contentType == types[0] {
					all[name+" result"] = exampleBase{draft: draft, result: true}.build()
				}
			}
		}
	}
	return all
}

func TestTemplatesLintClean(t *testing.T) {
	for name, e := range everyMessage() {
		for _, options := range []LintOptions{e.Options, {}} {
			if report := Lint(e.Passing, options); len(report.Findings) > 0 {
				t.Errorf("%s: %s", name, briefly(report))
			}
		}
	}
}

// Whichever member is damaged, in whichever way, there is one finding, and it is at that member.
func TestOneFaultGivesOneFinding(t *testing.T) {
	for name, e := range everyMessage() {
		root, _ := wire.Parse(e.Passing)
		for v := range root.Descendants() {
			pointer := v.Pointer()
			expect := func(damage string, message []byte, at string, optional bool) Report {
				report := Lint(message, e.Options)
				if len(report.Findings) != 1 && (!optional || len(report.Findings) > 1) || len(report.Findings) == 1 && !strings.HasPrefix(report.Findings[0].Pointer, at) {
					t.Errorf("%s: %s %s: %s", name, pointer, damage, briefly(report))
				}
				return report
			}
			expect("of another type", withValue(e.Passing, pointer, "1.5"), pointer, false)
			if v.Name() == "" {
				continue
			}
			missing := expect("left out", withValue(e.Passing, pointer, ""), v.Parent().Pointer(), true)
			if len(missing.Findings) == 0 || len(v.Name()) < 3 {
				continue
			}
			_, end := v.NameSpan()
			report := expect("misspelt", slices.Concat(e.Passing[:end-1], []byte("z"), e.Passing[end-1:]), v.Parent().Pointer(), false)
			if len(report.Findings) == 1 && !strings.Contains(pointer, "proof/") {
				if f := report.Findings[0]; !strings.Contains(f.Message, `did you mean "`+v.Name()+`"`) {
					t.Errorf("%s: %s misspelt: %s", name, pointer, f.Message)
				}
			}
		}
	}
}
