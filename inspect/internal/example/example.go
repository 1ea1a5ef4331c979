// Package example follows the recipes of rules and causes. Its keys and its time are fixed, so an example
// is the same on every run. Errors are not checked: the input is fixed too, and a test runs every example.
package example

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/keys"
)

// Time is when every example is signed, in Unix seconds.
const Time = 1774785600

func now() time.Time { return time.Unix(Time, 0).UTC() }

// Pair is an input with a mistake, and its twin without.
type Pair struct {
	// Step is where the two part, and Wrong and Right show its text around the first difference.
	Step                             rules.Step
	Wrong, Right                     string
	Failing, Passing                 []byte
	FailingDocument, PassingDocument []byte
	Command                          string
}

// Make follows the recipe of the rule or cause id.
func Make(id string, recipe rules.Recipe) Pair {
	wrong, right := &maker{Recipe: recipe, mistake: id}, &maker{Recipe: recipe}
	p := Pair{Step: recipe.Step, Failing: wrong.make(), Passing: right.make(), Command: wrong.command}
	if wrong.document != "" {
		p.FailingDocument, p.PassingDocument = []byte(wrong.document), []byte(right.document)
	}
	if p.Step == "" {
		differs := func(s rules.Step) bool { return wrong.texts[s] != right.texts[s] }
		p.Step = wrong.order[max(slices.IndexFunc(wrong.order, differs), 0)]
	}
	p.Wrong, p.Right = excerpts(wrong.texts[p.Step], right.texts[p.Step])
	return p
}

// maker makes one of the two inputs.
type maker struct {
	rules.Recipe
	mistake string // "" for the passing one

	did, keyID string
	key        *keys.PrivateKey
	document   string // "" for a did:key
	command    string

	order []rules.Step
	texts map[rules.Step]string
}

// step records a text, and changes it if this is where the mistake is made.
func (m *maker) step(step rules.Step, text string) string {
	if m.mistake != "" && step == m.Step && m.Old != "" {
		text = regexp.MustCompile(m.Old).ReplaceAllString(text, m.New)
	}
	if m.texts[step] != "" {
		m.texts[step] += "\n"
	}
	m.order, m.texts[step] = append(m.order, step), m.texts[step]+text
	return text
}

func (m *maker) count(limit int) int {
	if m.mistake != "" {
		limit++
	}
	m.step(rules.Count, strconv.Itoa(limit))
	return limit
}

// excerpts cuts two texts down to one line each, from shortly before their first difference.
func excerpts(wrong, right string) (string, string) {
	const width, lead = 64, 24
	a, b := []rune(visible(wrong)), []rune(visible(right))
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	start := 0
	if max(len(a), len(b)) > width && same > 2*lead {
		start = same - lead
	}
	if before := string(a[:same]); strings.Contains(before, `\n`) {
		// The start of a line says what the line is, unless that leaves no room for the difference.
		if line := utf8.RuneCountInString(before[:strings.LastIndex(before, `\n`)+2]); same-line <= 2*lead {
			start = line
		}
	}
	cut := func(text []rune) string {
		shown := string(text[start:min(len(text), start+width)])
		if start > 0 {
			shown = "…" + shown
		}
		if len(text) > start+width {
			shown += "…"
		}
		return shown
	}
	return cut(a), cut(b)
}

// visible writes a hash in hex, and escapes line ends and combining marks.
func visible(text string) string {
	if !utf8.ValidString(text) {
		return "(in hex) " + hex.EncodeToString([]byte(text))
	}
	var out strings.Builder
	for _, char := range text {
		if unicode.In(char, unicode.Cc, unicode.Mn) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(char), "'"))
		} else {
			out.WriteRune(char)
		}
	}
	return out.String()
}
