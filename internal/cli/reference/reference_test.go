package reference

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/cli/render"
)

func TestEverythingInTheIndexIsFound(t *testing.T) {
	seen := map[string]bool{}
	for _, entry := range Index() {
		for _, word := range entry.Words() {
			topics := Lookup(word, render.Style{Width: 80})
			if seen[word] || len(topics) == 0 || len(topics) > 1 && entry.Kind != "method" {
				t.Fatalf("%s has %d topics, or is listed twice", word, len(topics))
			}
			seen[word] = true
			heading, _, _ := strings.Cut(topics[0].Text, "\n")
			if _, err := json.Marshal(topics[0].Value); err != nil || !strings.Contains(heading, entry.Name) {
				t.Errorf("%s: %q, %v", word, heading, err)
			}
			for line := range strings.Lines(topics[0].Text) {
				if !isLintExample(entry) && ansi.StringWidth(line) > 80 {
					t.Errorf("%s: a line is too wide: %s", word, line)
				}
			}
		}
	}
}

func TestNamesAsPeopleGiveThem(t *testing.T) {
	for term, want := range map[string]string{
		" 1011 ": "1011", "Method not found": "-32601", "ANP.FORBIDDEN": "1006", "invalid_origin_proof": "2005 3008",
		"signature_expired": "2005", "-32001": "-32001", "3004": "", "": "",
	} {
		var codes []string
		for _, topic := range Lookup(term, render.Style{}) {
			codes = append(codes, strings.Fields(topic.Text)[0])
		}
		if got := strings.Join(codes, " "); got != want {
			t.Errorf("%q: got %q, want %q", term, got, want)
		}
	}
}

func TestTheErrorsOfAChallengeAreExplained(t *testing.T) {
	for term, want := range map[string]string{
		"401": "invalid_nonce", "HTTP 403": "DIDWba", "invalid_signature": "--diagnose", "invalid_request": "Accept-Signature",
	} {
		if topics := Lookup(term, render.Style{}); len(topics) == 0 || !strings.Contains(topics[0].Text, want) {
			t.Errorf("%s: got %v", term, topics)
		}
	}
}

// isLintExample reports whether an entry shows a finding, whose heading is not wrapped.
func isLintExample(entry Entry) bool {
	example, ok := inspect.Rule{ID: entry.Name}.Example()
	return ok && example.Part == ""
}
