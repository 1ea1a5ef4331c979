package check

import (
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/diagnose"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/text/safetext"
)

// Name gives a finding its causes, tells them in words, and replaces its fix with theirs.
func (f *Finding) Name(causes ...report.Cause) *Finding {
	var deeds, reasons, fixes []string
	for _, cause := range causes {
		info := &Causes[slices.IndexFunc(Causes, func(c causeInfo) bool { return c.ID == cause })]
		deeds = append(deeds, info.Summary)
		if !strings.HasPrefix(string(cause), "json-") || library(causes) == "" {
			reasons = append(reasons, info.Explanation)
		}
		if !slices.Contains(fixes, info.Fix) {
			fixes = append(fixes, info.Fix)
		}
	}
	sentence := "the signer " + deeds[len(deeds)-1]
	if len(deeds) > 1 {
		sentence = "the signer " + strings.Join(deeds[:len(deeds)-1], ", ") + " and " + deeds[len(deeds)-1]
	}
	if name := library(causes); name != "" {
		reasons = slices.Insert(reasons, 0, "That is how "+name+" writes JSON.")
	}
	f.Causes, f.Fix = causes, strings.Join(fixes, "; ")
	f.Diagnosis = strings.TrimSuffix(sentence+". "+strings.Join(reasons, " "), ".")
	return f
}

// Explain gives a finding the outcome of a search for its causes.
func (f *Finding) Explain(result diagnose.Result) *Finding {
	if result.CutShort {
		f.Diagnosis = "none is named, because the search was cut short by its budget; verify this message alone, or make it smaller"
	}
	if len(result.Causes) == 0 {
		return f
	}
	causes := make([]report.Cause, len(result.Causes))
	for i, cause := range result.Causes {
		causes[i] = report.Cause(cause)
	}
	if f.Name(causes...); result.Detail != "" {
		f.Diagnosis += ". The bytes match with " + safetext.Clip(result.Detail, 300)
	}
	return f
}

// library names the call that makes just this combination of JSON mistakes, where that is telling.
func library(causes []report.Cause) string {
	var found []report.Cause
	for _, cause := range causes {
		if strings.HasPrefix(string(cause), "json-") {
			found = append(found, cause)
		}
	}
	if len(found) < 2 {
		return ""
	}
	for _, habit := range libraryHabits {
		if !slices.ContainsFunc(found, func(c report.Cause) bool { return !slices.Contains(habit.causes, c) }) && slices.Contains(found, habit.causes[0]) {
			return habit.call
		}
	}
	return ""
}

// libraryHabits lists what a call can get wrong. The first cause shows on every message.
var libraryHabits = []struct {
	call   string
	causes []report.Cause
}{
	{"Python's json.dumps(sort_keys=True)", []report.Cause{"json-spaces", "json-ascii-escapes", "json-number-spelling", "json-code-point-order"}},
	{"Python's json.dumps", []report.Cause{"json-spaces", "json-unsorted", "json-ascii-escapes", "json-number-spelling"}},
	{`Python's json.dumps(sort_keys=True, separators=(",", ":"))`, []report.Cause{"json-ascii-escapes", "json-number-spelling", "json-code-point-order"}},
	{"Go's json.Encoder", []report.Cause{"json-trailing-newline", "json-html-escapes", "json-code-point-order", "json-unsorted"}},
	{"Go's json.Marshal", []report.Cause{"json-html-escapes", "json-code-point-order", "json-unsorted"}},
	{"PHP's json_encode", []report.Cause{"json-slash-escapes", "json-unsorted", "json-ascii-escapes", "json-number-spelling"}},
}
