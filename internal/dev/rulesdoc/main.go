// Command rulesdoc writes docs/rules.md. Run it with "go generate ./internal/dev/...".
package main

//go:generate go run . ../../../docs/rules.md

import (
	"cmp"
	_ "embed"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/anpctl/anpctl/inspect"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: rulesdoc FILE")
	}
	if err := os.WriteFile(os.Args[1], []byte(page()), 0o644); err != nil {
		log.Fatal(err)
	}
}

// A ~ stands for a backquote here.
const introduction = `# Rule reference

<!-- Written by "go generate ./internal/dev/..." from the rules in package inspect. Do not edit. -->

Every finding names one of these rules. ~anpctl explain RULE~ prints the same text, and ~anpctl explain --json RULE~ the whole
messages of its example. A broken MUST is an error and a broken SHOULD a warning. The code is what a conforming server answers;
a finding has its profile's own code where there is one, such as 2002 for a direct message's body or 3008 for a group's proof.
An example shows the part that differs. In the JSON, ~failing~ and ~passing~ are objects, or strings for raw HTTP, captures and broken JSON.
Where it has a ~command~, that reproduces the finding from ~jq -r .failing~, and the proofs are real ones, made with a throw-away key.
A signer that is no did:key has its DID document in ~failing_document~ and ~passing_document~.

P1 is the Core Binding, and "P1 1.2" its later revision. P3 is direct messaging, P4 groups, P5 and P6 their end-to-end encryption,
P7 attachments and P9 mentions.

- [Rules](#rules): %s
- [Causes of a failed proof](#causes-of-a-failed-proof)
- [The MUSTs of P1](#the-musts-of-p1)

## Rules
`

func page() string {
	var families []string
	var body strings.Builder
	for _, rule := range inspect.Rules() {
		family, _, _ := strings.Cut(rule.ID, ".")
		if link := fmt.Sprintf("[%s](#%s)", family, family); len(families) == 0 || families[len(families)-1] != link {
			families = append(families, link)
			fmt.Fprintf(&body, "\n### %s\n", family)
		}
		writeRule(&body, rule)
	}

	body.WriteString("\n## Causes of a failed proof\n\nA cause is named only when redoing the signer's work with that mistake gives the signer's bytes.\n")
	for _, c := range inspect.Causes() {
		fmt.Fprintf(&body, "\n#### %s\n\n**The signer %s.** %s\nFix: %s.\n",
			c.ID, prose(c.Summary), prose(c.Explanation), prose(c.Fix))
		if example, ok := c.Example(); ok {
			writeExample(&body, example)
		}
	}

	body.WriteString("\n## The MUSTs of P1\n\nWhat a message can show is checked by a rule. What an endpoint does is checked by a probe of `anpctl check`, and for anpctl's own\n")
	body.WriteString("client and endpoint by a Go test. The requirements are paraphrased from the Chinese text, version 0.2.0.\n\n")
	body.WriteString("| Section | Requirement | Rules | Probes | Tests |\n| --- | --- | --- | --- | --- |\n")
	for _, m := range musts() {
		rules := list(m.rules,
			func(id string) string { return fmt.Sprintf("[%s](#%s)", id, strings.ReplaceAll(id, ".", "")) })
		if m.remark != "" {
			rules = "none: it " + m.remark
		}
		fmt.Fprintf(&body, "| %s | %s | %s | %s | %s |\n",
			m.section, cell(m.requirement), rules, list(m.probes, code), list(m.tests, code))
	}
	return fmt.Sprintf(strings.ReplaceAll(introduction, "~", "`"), strings.Join(families, ", ")) + body.String()
}

func writeRule(out *strings.Builder, rule inspect.Rule) {
	facts := string(rule.Severity) + ", " + rule.Spec
	if rule.Severity == inspect.Error && rule.Code != 0 {
		facts += fmt.Sprintf(", code %d", rule.Code)
	}
	fmt.Fprintf(out, "\n#### %s\n\n*%s.* **%s** %s\n", rule.ID, facts, prose(rule.Summary), prose(rule.Explanation))
	if rule.Fix != "" {
		fmt.Fprintf(out, "Fix: %s.\n", prose(rule.Fix))
	}
	if example, ok := rule.Example(); ok {
		writeExample(out, example)
	}
}

func writeExample(out *strings.Builder, example inspect.Example) {
	place := ""
	if example.Part != "" {
		place = ", " + prose(example.Part)
	} else if example.Pointer != "" {
		place = ", at " + code(example.Pointer)
	}
	fmt.Fprintf(out, "\nIn %s%s:\n\n```text\nfails:  %s\npasses: %s\n```\n",
		example.Context, place, cmp.Or(example.Wrong, "(left out)"), cmp.Or(example.Right, "(left out)"))
}

func code(text string) string { return "`" + text + "`" }

// prose keeps Markdown from reading anything into a text but its code spans.
func prose(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer(`\`, `\\`, "<", `\<`, "*", `\*`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}

func cell(text string) string { return strings.ReplaceAll(prose(text), "|", `\|`) }

func list(names []string, format func(string) string) string {
	formatted := make([]string, len(names))
	for i, name := range names {
		formatted[i] = format(name)
	}
	return strings.Join(formatted, ", ")
}

//go:embed musts.txt
var mustsText string

// must is one requirement of P1, with what checks it.
type must struct {
	section, requirement, remark string
	rules, probes, tests         []string
}

func musts() (all []must) {
	for line := range strings.Lines(mustsText) {
		columns := strings.Split(strings.TrimSpace(line), " | ")
		if strings.HasPrefix(line, "#") {
			continue
		}
		m := must{section: columns[0], requirement: columns[1]}
		if remark, ok := strings.CutPrefix(columns[2], "- "); ok {
			m.remark, columns[2] = remark, ""
		}
		for name := range strings.FieldsSeq(columns[2]) {
			if probe, ok := strings.CutPrefix(name, "check:"); ok {
				m.probes = append(m.probes, probe)
			} else if strings.HasPrefix(name, "Test") {
				m.tests = append(m.tests, name)
			} else {
				m.rules = append(m.rules, name)
			}
		}
		all = append(all, m)
	}
	return all
}
