// Package reference is anpctl's manual as data: error codes, methods, rules and causes. The explain
// command and the bridge's tools use it.
package reference

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/cli/render"
	"github.com/anpctl/anpctl/internal/text/spelling"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// Entry is one line of the index. Its Kind is "code", "method", "rule" or "cause".
type Entry struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Code    int    `json:"code,omitzero"`
	Summary string `json:"summary"`
}

// Words returns the terms under which [Lookup] finds the entry.
func (e Entry) Words() []string {
	if e.Code == 0 {
		return []string{e.Name}
	}
	return []string{strconv.Itoa(e.Code), e.Name}
}

// Index lists all that can be looked up, kind by kind.
func Index() (entries []Entry) {
	for _, e := range catalog.Errors() {
		entries = append(entries, Entry{"code", e.Name, e.Code, e.Meaning})
	}
	for _, c := range nps.Codes() {
		entries = append(entries, Entry{"code", c.Code, 0, c.Meaning})
	}
	for _, e := range httpErrors {
		if inspect.LookupError(e.name()) == nil { // JSON-RPC has an invalid_request too
			entries = append(entries, Entry{"code", e.name(), 0, strings.TrimSpace(strings.SplitAfter(e.Meaning, ". ")[0])})
		}
	}
	for _, name := range catalog.Names() {
		entries = append(entries, Entry{"method", name, 0, catalog.Default(name).Summary})
	}
	for _, r := range inspect.Rules() {
		entries = append(entries, Entry{"rule", r.ID, 0, r.Summary})
	}
	for _, c := range inspect.Causes() {
		entries = append(entries, Entry{"cause", string(c.ID), 0, "The signer " + c.Summary + "."})
	}
	return entries
}

// Topic is one explanation: a value to write as JSON, and the same for people.
type Topic struct {
	Value any
	Text  string
}

// Lookup explains whatever has a name or number. A method has a topic for each of its profiles.
func Lookup(term string, style render.Style) (found []Topic) {
	term = strings.TrimSpace(term)
	if rule, ok := inspect.RuleByID(term); ok {
		return []Topic{{ruleJSON{rule, describeExample(rule.Example())}, style.Rule(rule)}}
	}
	for _, cause := range inspect.Causes() {
		if string(cause.ID) == term {
			return []Topic{{causeJSON{cause, describeExample(cause.Example())}, style.Cause(cause)}}
		}
	}
	for _, c := range nps.Codes() {
		if strings.EqualFold(c.Code, term) {
			retry := map[bool]string{true: "yes, after a wait", false: "no"}[c.Retryable]
			facts := style.Facts("status", fmt.Sprintf("%s, HTTP %d", c.Status, c.HTTP), "retry", retry, "fix", c.Fix)
			return []Topic{{bridgeCodeJSON(c), style.Heading(c.Code, c.Meaning) + facts}}
		}
	}
	for _, m := range catalog.Methods() {
		if m.Name == term {
			found = append(found, Topic{describeMethod(m), style.Method(m)})
		}
	}
	for _, decoded := range inspect.LookupError(term) {
		found = append(found, Topic{decoded, style.DecodedError(decoded)})
	}
	return append(lookupHTTP(term, style), found...)
}

// Unknown returns the error for a term that [Lookup] does not find, with the nearest that it does.
func Unknown(name string) error {
	name = strings.TrimSpace(name)
	hint := `"anpctl explain" lists what there is`
	if code, err := strconv.Atoi(name); err == nil {
		if _, ok := catalog.ErrorByCode(-code); ok {
			hint = fmt.Sprintf("did you mean %d?", -code)
		}
		return fmt.Errorf("no ANP profile has the error code %d; %s", code, hint)
	}
	var names []string
	for _, entry := range Index() {
		names = append(names, entry.Name)
	}
	if near := spelling.Closest(name, names); near != "" {
		hint = fmt.Sprintf("did you mean %q?", near)
	}
	return fmt.Errorf("%q is no code, rule, cause or method; %s", name, hint)
}

type bridgeCodeJSON struct {
	Code      string `json:"code"`
	Status    string `json:"status"`
	HTTP      int    `json:"http_status"`
	Meaning   string `json:"meaning"`
	Fix       string `json:"fix"`
	Retryable bool   `json:"retryable"`
}

type ruleJSON struct {
	inspect.Rule `json:",inline"`
	exampleJSON  `json:",inline"`
}

type causeJSON struct {
	inspect.CauseInfo `json:",inline"`
	exampleJSON       `json:",inline"`
}

type exampleJSON struct {
	Failing         jsontext.Value `json:"failing,omitzero"`
	Passing         jsontext.Value `json:"passing,omitzero"`
	FailingDocument jsontext.Value `json:"failing_document,omitzero"`
	PassingDocument jsontext.Value `json:"passing_document,omitzero"`
	Command         string         `json:"command,omitzero"`
}

// describeExample gives one JSON object as it is, and any other input as a string, so "jq -r" prints either.
func describeExample(e inspect.Example, _ bool) exampleJSON {
	value := func(input []byte) jsontext.Value {
		const deepest = 100 // jq reads no more than 128 levels of objects
		if root, err := wire.ParseObject(input); e.Part != "" &&
			(err != nil || root.Get("anpctl_capture").Exists() || bytes.Count(input, []byte("{")) > deepest) {
			return wire.Quote(string(input))
		}
		return input
	}
	return exampleJSON{value(e.Failing), value(e.Passing), e.FailingDocument, e.PassingDocument, e.Command}
}

type methodJSON struct {
	Method       string         `json:"method"`
	Summary      string         `json:"summary"`
	Profiles     []string       `json:"profiles"`
	Notification bool           `json:"notification"`
	Security     string         `json:"security_profile"`
	Target       string         `json:"target_kind"`
	Proof        string         `json:"origin_proof"`
	Spec         string         `json:"spec"`
	Body         jsontext.Value `json:"body_schema"`
}

func describeMethod(m *catalog.Method) methodJSON {
	return methodJSON{m.Name, m.Summary, m.Profiles, m.Notification, m.Security, m.Target, m.Proof.String(), m.Spec,
		m.BodySchema()}
}
