package inspect

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/dev/testenv"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// everyMessage returns a good call and result for each method, profile and content type.
func everyMessage() map[string]Example {
	all := map[string]Example{}
	for _, m := range catalog.Methods() {
		types := []string{""}
		if m.HasMessage && m.Envelopes == nil {
			types = []string{catalog.TextPlain, catalog.JSON, catalog.Manifest, "image/png"}
		} else if m.BodyFor(catalog.DirectInit) != nil && m.Envelopes != nil {
			types = []string{catalog.DirectCipher, catalog.DirectInit}
		}
		for _, profile := range m.Profiles {
			for _, contentType := range types {
				draft := catalog.Draft{Method: m.Name, Profile: profile, ContentType: contentType}
				name := strings.TrimSpace(m.Name + " " + profile + " " + contentType)
				all[name] = exampleOf(rules.Base{Draft: draft})
				if m.Result != nil && contentType == types[0] {
					all[name+" result"] = exampleOf(rules.Base{Draft: draft, Result: true})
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
			expect("of another type", rules.WithValue(e.Passing, pointer, "1.5"), pointer, false)
			if v.Name() == "" {
				continue
			}
			missing := expect("left out", rules.WithValue(e.Passing, pointer, ""), v.Parent().Pointer(), true)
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

// However a message is mangled, lint ends, and what it says is fit for a terminal.
func TestMangledMessagesGetSafeFindings(t *testing.T) {
	messages := everyMessage()
	names := slices.Sorted(maps.Keys(messages))
	values := []string{"", "null", "-1", "true", `""`, `"\u001b[2J\u202e"`, `"did:a:b#\u001b"`, `"a/\u009b"`, "[]", "[null]", "{}", `{"\u001b":{}}`}
	testenv.Check(t, func(t *rapid.T) {
		e := messages[rapid.SampledFrom(names).Draw(t, "message")]
		message := e.Passing
		for range 12 {
			root, _ := wire.Parse(message)
			all := slices.Collect(root.Descendants())
			if len(all) < 2 {
				return
			}
			at := all[len(all)-1-rapid.IntRange(0, len(all)-1).Draw(t, "place")]
			value := string(rapid.SampledFrom(all).Draw(t, "copied").Raw())
			if rapid.Bool().Draw(t, "odd") {
				value = rapid.SampledFrom(values).Draw(t, "value")
			}
			message = rules.WithValue(message, at.Pointer(), value)
			requireSafeFindings(t, message, e.Options)
		}
	})
}

func requireSafeFindings(t interface{ Errorf(string, ...any) }, message []byte, o LintOptions) {
	for _, f := range Lint(message, o).Findings {
		if strings.ContainsAny(f.Message+f.Fix+f.Expected, "\x1b\n\u202e\u009b") || f.Message == "" || f.End > len(message)+1 {
			t.Errorf("an unsafe finding: %+v", f)
		}
	}
}

func FuzzLint(f *testing.F) {
	for _, e := range everyMessage() {
		f.Add(e.Passing, e.Options.Answering.Method, e.Options.Answering.Profile)
	}
	f.Fuzz(func(t *testing.T, message []byte, method, profile string) {
		DecodeError(message)
		requireSafeFindings(t, message, LintOptions{Answering: Summary{Method: method, Profile: profile}})
	})
}
