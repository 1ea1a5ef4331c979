package cmd

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/bridge/nps"
	"github.com/anpctl/anpctl/internal/spelling"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// indexEntry is one thing that explain knows.
type indexEntry struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Code    int    `json:"code,omitzero"`
	Summary string `json:"summary"`
}

func (e indexEntry) words() []string {
	if e.Code == 0 {
		return []string{e.Name}
	}
	return []string{strconv.Itoa(e.Code), e.Name}
}

func index() (entries []indexEntry) {
	for _, e := range catalog.Errors() {
		entries = append(entries, indexEntry{"code", e.Name, e.Code, e.Meaning})
	}
	for _, c := range nps.Codes() {
		entries = append(entries, indexEntry{"code", c.Code, 0, c.Meaning})
	}
	for _, name := range catalog.Names() {
		entries = append(entries, indexEntry{"method", name, 0, catalog.Default(name).Summary})
	}
	for _, r := range inspect.Rules() {
		entries = append(entries, indexEntry{"rule", r.ID, 0, r.Summary})
	}
	for _, c := range inspect.Causes() {
		entries = append(entries, indexEntry{"cause", string(c.ID), 0, "The signer " + c.Summary + "."})
	}
	return entries
}

// list prints the index, or the part of it that has one kind.
func (e *explainer) list(kind string) (err error) {
	entries := slices.DeleteFunc(index(), func(entry indexEntry) bool { return kind != "" && entry.Kind != kind })
	widths := map[string]int{}
	for _, entry := range entries {
		widths[entry.Kind] = max(widths[entry.Kind], len(strings.Join(entry.words(), " ")))
	}
	for i, entry := range entries {
		if e.json {
			err = cmp.Or(err, e.show(entry, ""))
			continue
		}
		if i == 0 || entry.Kind != entries[i-1].Kind {
			err = cmp.Or(err, e.show(nil, e.stdout.Bold(strings.ToUpper(entry.Kind[:1])+entry.Kind[1:]+"s")+"\n"))
		}
		line := fmt.Sprintf("  %-*s  %s", widths[entry.Kind], strings.Join(entry.words(), " "), entry.Summary)
		if e.stdout.Width > 0 {
			line = ansi.Truncate(line, e.stdout.Width, "…")
		}
		fmt.Fprintln(e.out, line)
	}
	return err
}

// topic explains whatever has a name or number.
func (e *explainer) topic(name string) (found bool, err error) {
	name = strings.TrimSpace(name)
	if slices.Contains([]string{"codes", "methods", "rules", "causes"}, name) {
		return true, e.list(strings.TrimSuffix(name, "s"))
	}
	before, style := e.shown, e.stdout.Style
	show := func(value any, text string) { err = cmp.Or(err, e.show(value, text)) }
	if rule, ok := inspect.RuleByID(name); ok {
		show(describeRule(rule), style.Rule(rule))
	}
	for _, cause := range inspect.Causes() {
		if string(cause.ID) == name {
			show(cause, style.Cause(cause))
		}
	}
	for _, m := range catalog.Methods() {
		if m.Name == name {
			show(describeMethod(m), style.Method(m))
		}
	}
	for _, c := range nps.Codes() {
		if strings.EqualFold(c.Code, name) {
			retry := map[bool]string{true: "yes, after a wait", false: "no"}[c.Retryable]
			show(bridgeCodeJSON(c), style.Heading(c.Code, c.Meaning)+style.Facts("status", fmt.Sprintf("%s, HTTP %d", c.Status, c.HTTP), "retry", retry, "fix", c.Fix))
		}
	}
	if e.shown == before {
		for _, decoded := range inspect.LookupError(name) {
			show(decoded, style.DecodedError(decoded))
		}
	}
	return e.shown > before, err
}

func unknownTopic(name string) error {
	name = strings.TrimSpace(name)
	hint := `"anpctl explain" lists what there is`
	if code, err := strconv.Atoi(name); err == nil {
		if _, ok := catalog.ErrorByCode(-code); ok {
			hint = fmt.Sprintf("did you mean %d?", -code)
		}
		return fmt.Errorf("no ANP profile has the error code %d; %s", code, hint)
	}
	var names []string
	for _, entry := range index() {
		names = append(names, entry.Name)
	}
	if near := spelling.Closest(name, names); near != "" {
		hint = fmt.Sprintf("did you mean %q?", near)
	}
	return fmt.Errorf("%q is no code, rule, cause, method or file; %s", name, hint)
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
	Failing      jsontext.Value `json:"failing,omitzero"`
	Passing      jsontext.Value `json:"passing,omitzero"`
}

func describeRule(rule inspect.Rule) ruleJSON {
	example, _ := rule.Example()
	return ruleJSON{rule, example.Failing, example.Passing}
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
	return methodJSON{m.Name, m.Summary, m.Profiles, m.Notification, m.Security, m.Target, m.Proof.String(), m.Spec, m.BodySchema()}
}
