package main

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/conformance"
	"github.com/anpctl/anpctl/internal/dev/testenv"
)

func TestRuleReferenceIsFresh(t *testing.T) {
	written := string(testenv.Read(t, filepath.Join(testenv.Root(), "docs", "rules.md")))
	if strings.ReplaceAll(written, "\r\n", "\n") != page() {
		t.Error(`docs/rules.md is stale: run "go generate ./internal/dev/..."`)
	}
}

func TestMustsNameWhatExists(t *testing.T) {
	var tests strings.Builder
	err := filepath.WalkDir(testenv.Root(), func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, "_test.go") {
			tests.Write(testenv.Read(t, path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	probes := conformance.Probes()
	for _, m := range musts() {
		for _, id := range m.rules {
			if _, ok := inspect.RuleByID(id); !ok {
				t.Errorf("%s: there is no rule %s", m.section, id)
			}
		}
		for _, id := range m.probes {
			if !slices.ContainsFunc(probes, func(p conformance.Probe) bool { return p.ID == id }) {
				t.Errorf("%s: there is no probe %s", m.section, id)
			}
		}
		for _, name := range m.tests {
			if !strings.Contains(tests.String(), "\nfunc "+name+"(") {
				t.Errorf("%s: there is no test %s", m.section, name)
			}
		}
	}
}

func TestEverySectionWithAMustIsListed(t *testing.T) {
	var listed []string
	for _, m := range musts() {
		listed = append(listed, strings.Split(strings.ReplaceAll(m.section, "§", ""), ", ")...)
	}
	heading := regexp.MustCompile(`^([0-9AB]+(?:\.\d+)*)\.? \S`)
	section, found := "", 0
	for line := range strings.Lines(string(testenv.Read(t, testenv.Vectors(t, "../spec/anp-p1-core-binding.zh.txt")))) {
		if match := heading.FindStringSubmatch(line); match != nil {
			section = match[1]
		} else if strings.HasPrefix(line, "附录") {
			section = "" // an appendix's preface only announces its sections
		}
		// §2.1 defines the word.
		if strings.Contains(line, "MUST") && section != "" && section != "2.1" {
			if found++; !slices.Contains(listed, section) {
				t.Errorf("section %s is not listed: %s", section, line)
			}
		}
	}
	if found < 100 {
		t.Errorf("only %d lines with a MUST were found", found)
	}
}
