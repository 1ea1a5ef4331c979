package traffic

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/capture"
)

// Filter picks entries. The nil Filter picks them all.
type Filter struct {
	text  string
	terms []term
}

type term struct {
	negated bool
	anyOf   []test
}

type test func(*Entry) bool

// ParseFilter reads words that must all hold. A word is text to find, or FIELD:VALUE,VALUE for any
// of the values. A leading - negates it, and double quotes make text of anything. With no word,
// the Filter is nil.
func ParseFilter(text string) (*Filter, error) {
	f := &Filter{text: strings.TrimSpace(text)}
	for rest := f.text; rest != ""; rest = strings.TrimSpace(rest) {
		var word string
		word, rest = cutWord(rest)
		t, err := parseTerm(word)
		if err != nil {
			return nil, err
		}
		f.terms = append(f.terms, t)
	}
	if len(f.terms) == 0 {
		return nil, nil
	}
	return f, nil
}

// String returns the filter as it was typed.
func (f *Filter) String() string {
	if f == nil {
		return ""
	}
	return f.text
}

// Match reports whether an entry passes.
func (f *Filter) Match(e *Entry) bool {
	return f == nil || !slices.ContainsFunc(f.terms, func(t term) bool {
		return slices.ContainsFunc(t.anyOf, func(holds test) bool { return holds(e) }) == t.negated
	})
}

// cutWord cuts at the first space outside quotes. A quote that is not closed runs to the end.
func cutWord(text string) (word, rest string) {
	quoted := false
	for i, char := range text {
		if quoted = quoted != (char == '"'); !quoted && unicode.IsSpace(char) {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// unquote removes the quotes around a word, but not those of a piece of JSON such as "id":"7".
func unquote(word string) string {
	if inner, quoted := strings.CutPrefix(word, `"`); quoted {
		if inner = strings.TrimSuffix(inner, `"`); !strings.Contains(inner, `"`) {
			return inner
		}
	}
	return word
}

func parseTerm(word string) (t term, err error) {
	// A negative number is an error code.
	if _, err := strconv.Atoi(word); err != nil && len(word) > 1 {
		word, t.negated = strings.CutPrefix(word, "-")
	}
	name, values, hasColon := strings.Cut(word, ":")
	field := fieldNamed(strings.ToLower(name))
	if !hasColon || field == nil {
		t.anyOf = []test{findText(unquote(word))}
		return t, nil
	}
	for value := range strings.SplitSeq(unquote(values), ",") {
		if value == "" {
			return t, fmt.Errorf("%s: needs a value", name)
		}
		holds, err := field(strings.ToLower(value))
		if err != nil {
			return t, err
		}
		t.anyOf = append(t.anyOf, holds)
	}
	return t, nil
}

// fieldNamed returns what makes a field's test from a value in lower case, or nil. Any other name
// before a colon is text, so that a DID or a URL can be pasted.
func fieldNamed(name string) func(value string) (test, error) {
	within := func(of func(*Entry) string) func(string) (test, error) {
		return func(value string) (test, error) {
			value = strings.Trim(value, "*")
			return func(e *Entry) bool { return contains(of(e), value) }, nil
		}
	}
	switch name {
	case "method":
		return within((*Entry).Method)
	case "from":
		return within(func(e *Entry) string { return e.Report.Summary.Sender })
	case "to":
		return within(func(e *Entry) string { return e.Report.Summary.Target })
	case "id":
		return within(func(e *Entry) string { return e.Report.Summary.ID })
	case "conn":
		return func(value string) (test, error) {
			return func(e *Entry) bool { return strings.EqualFold(e.Connection, value) }, nil
		}
	case "rule":
		return findRule
	case "is":
		return findState
	}
	return nil
}

func contains(text, lower string) bool { return strings.Contains(strings.ToLower(text), lower) }

func findRule(value string) (test, error) {
	return func(e *Entry) bool {
		return slices.ContainsFunc(e.Report.Findings, func(f inspect.Finding) bool {
			return strings.Contains(f.Rule, value) || slices.Contains(f.Causes, inspect.Cause(value))
		})
	}, nil
}

func states() map[string]test {
	verdict := func(v inspect.Verdict) test { return func(e *Entry) bool { return e.Report.Verdict == v } }
	kind := func(k inspect.Kind) test { return func(e *Entry) bool { return e.Report.Summary.Kind == k } }
	return map[string]test{
		"error":        func(e *Entry) bool { return e.Level() == Error },
		"warning":      func(e *Entry) bool { return e.Level() == Warning || e.Report.Count(inspect.Warning) > 0 },
		"fault":        func(e *Entry) bool { return e.Level() != Fine },
		"ok":           func(e *Entry) bool { return e.IsMessage() && !e.Pending && e.Level() == Fine },
		"verified":     verdict(inspect.Verified),
		"invalid":      verdict(inspect.Invalid),
		"unproven":     verdict(inspect.Unproven),
		"unconfirmed":  verdict(inspect.Unconfirmed),
		"pending":      func(e *Entry) bool { return e.Pending },
		"request":      kind(inspect.Request),
		"notification": kind(inspect.Notification),
		"answer":       (*Entry).IsAnswer,
		"unanswered":   (*Entry).isUnanswered,
		"to-server":    func(e *Entry) bool { return e.Direction == capture.ToServer },
		"to-client":    func(e *Entry) bool { return e.Direction == capture.ToClient },
		"binary":       func(e *Entry) bool { return e.Kind == capture.Binary },
		"event":        func(e *Entry) bool { return !e.IsMessage() },
	}
}

// States lists the values of is:.
func States() []string { return slices.Sorted(maps.Keys(states())) }

func findState(value string) (test, error) {
	if holds := states()[value]; holds != nil {
		return holds, nil
	}
	return nil, errors.New("is:" + safetext.Clip(value, 40) + " is unknown; is: takes " + strings.Join(States(), ", "))
}

// findText looks in a frame's bytes and findings, whatever the case. It also knows how JSON may
// spell the text, such as Python's \u4f60 for 你.
func findText(text string) test {
	lower := strings.ToLower(text)
	quoted := wire.Quote(text)
	inJSON := string(quoted[1 : len(quoted)-1])
	spellings := slices.Compact([]string{lower, strings.ToLower(inJSON), strings.ToLower(escapeToASCII(inJSON))})
	return func(e *Entry) bool {
		data := bytes.ToLower(e.Data)
		return slices.ContainsFunc(spellings, func(s string) bool { return bytes.Contains(data, []byte(s)) }) ||
			slices.ContainsFunc(e.Report.Findings,
				func(f inspect.Finding) bool { return contains(f.Message, lower) }) ||
			!e.IsMessage() && contains(e.Title()+" "+e.Remark(), lower)
	}
}

func escapeToASCII(text string) string {
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			out.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
