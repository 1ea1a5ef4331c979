package inspect

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// standardMessages returns a faultless call and result of every method, an error, and objects that stand alone.
func standardMessages() (messages []Example) {
	for _, m := range catalog.Methods() {
		for _, profile := range m.Profiles {
			draft := catalog.Draft{Method: m.Name, Profile: profile}
			messages = append(messages, exampleOf(rules.Base{Draft: draft}))
			if m.Result != nil {
				messages = append(messages, exampleOf(rules.Base{Draft: draft, Result: true}))
			}
		}
	}
	for _, message := range slices.Clone(messages) {
		root, _ := wire.Parse(message.Passing)
		for v := range root.Descendants() {
			if v.Get("proof").Exists() || v.Get("key_package_id").Exists() && v.Name() != "result" {
				messages = append(messages, Example{Passing: v.Raw()})
			}
		}
	}
	const failure = `{"jsonrpc":"2.0","id":"1","error":{"code":1019,"message":"m","data":{"anp_code":"a","retryable":false,"details":{"current_did":"d"}}}}`
	const members = `{"jsonrpc":"2.0","id":"1","result":{"group_did":"did:web:g","group_state_version":"1","group_profile":{},"member_list":[{"agent_did":"did:web:a","role":"owner","status":"active"}]}}`
	return append(messages, Example{Passing: []byte(failure)}, Example{Passing: []byte(members)})
}

func TestACaseVariantOfAnyStandardMemberIsAnError(t *testing.T) {
	verifier, tried := NewVerifier(Options{}), map[string]bool{}
	for _, message := range standardMessages() {
		root, _ := wire.Parse(message.Passing)
		for member := range root.Descendants() {
			name, id := member.Name(), root.Get("method").Text()+message.Options.Answering.Method+member.Pointer()
			if name == "" || tried[id] {
				continue
			}
			tried[id] = true
			start, end := member.NameSpan()
			for _, variant := range []string{strings.ToUpper(name), strings.NewReplacer("s", "ſ", "k", `\u212a`).Replace(name)} {
				for _, rest := range []string{fmt.Sprintf(`"%s":0,"%s"`, variant, name), `"` + variant + `"`} {
					text := slices.Concat(message.Passing[:start], []byte(rest), message.Passing[end:])
					isAtVariant := func(f Finding) bool {
						return f.Severity == Error && f.Start >= start && f.Start <= start+len(variant)+len(`"":`)
					}
					if variant == name {
						continue
					}
					if report := Lint(text, message.Options); !slices.ContainsFunc(report.Findings, isAtVariant) {
						t.Errorf("lint of %s as %s: %s", id, rest, briefly(report))
					}
					if report := verifier.Verify(t.Context(), text); report.Verdict != Invalid || !slices.ContainsFunc(report.Findings, isAtVariant) {
						t.Errorf("verify of %s as %s: %s", id, rest, briefly(report))
					}
				}
			}
		}
	}
}

func TestApplicationDataMayUseAnyCase(t *testing.T) {
	const data = `{"Text":1,"Sender_DID":2,"Group_Receipt":{"Proof":3}}`
	call := exampleOf(rules.Base{Draft: catalog.Draft{Method: "direct.send", ContentType: catalog.JSON, Body: []byte(`{"payload":` + data + `,"annotations":` + data + `}`)}}).Passing
	for _, text := range [][]byte{rules.WithValue(call, "/params/meta/x_a", data), []byte(`{"jsonrpc":"2.0","id":"1","result":{"Created":true,"Epoch":1}}`)} {
		if report := Lint(text, LintOptions{}); len(report.Findings) > 0 {
			t.Errorf("%s: %s", text, briefly(report))
		}
	}
}
