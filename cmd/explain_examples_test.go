package cmd

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/wire"
)

// Each example is taken from "explain --json" and given to its own command, as a user would.
func TestExplainExamplesReproduce(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	anpctl := func(stdin []byte, args ...string) (string, int) {
		out := new(lockedBuffer)
		env := map[string]string{"ANPCTL_HOME": home}
		code := run(t.Context(), args, newApp(bytes.NewReader(stdin), out, out, func(name string) string { return env[name] }))
		return out.String(), code
	}
	anpctl(nil, "keys", "new", "alice")

	// found returns the names that a command reports for one of the two inputs.
	found := func(topic wire.Value, twin, command, pattern string) (names []string, output string) {
		input := topic.Get(twin)
		text, args := input.Raw(), strings.Fields(command + " --json")[1:]
		if input.Kind() == wire.String {
			text = []byte(input.Text())
		}
		text = append(bytes.Clone(text), '\n') // as jq does
		files := map[string][]byte{"example": text, "did.json": topic.Get(twin + "_document").Raw()}
		for i, name := range args {
			if content, isFile := files[name]; isFile {
				args[i] = filepath.Join(home, name)
				if err := os.WriteFile(args[i], content, 0o600); err != nil {
					t.Fatal(err)
				}
			}
		}
		output, _ = anpctl(text, args...)
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(output, -1) {
			names = append(names, match[1])
		}
		slices.Sort(names)
		return slices.Compact(names), output
	}
	check := func(id, pattern string, example inspect.Example, ok bool) {
		if !ok || example.Wrong == example.Right {
			t.Errorf("%s has no example that shows a difference", id)
			return
		} else if example.Command == "" {
			return // package inspect runs it
		}
		text, _ := anpctl(nil, "explain", "--json", id)
		if again, _ := anpctl(nil, "explain", "--json", id); again != text {
			t.Errorf("%s: the example changes from run to run", id)
		}
		topic, _ := wire.Parse([]byte(text))
		command := topic.Get("command").Text()
		failing, output := found(topic, "failing", command, pattern)
		if example.Part == "the command" {
			command = example.Right
		}
		passing, passingOutput := found(topic, "passing", command, pattern)
		if passingOutput == "" || regexp.MustCompile(`"severity":"error"|(?m)^anpctl: `).MatchString(passingOutput) {
			t.Errorf("%s: the passing example gives %.700s", id, passingOutput)
		}
		// A scene may have a warning of its own, as a DIDWba header always does.
		failing = slices.DeleteFunc(failing, func(name string) bool { return slices.Contains(passing, name) })
		if !slices.Equal(failing, []string{id}) {
			t.Errorf("%s: only the failing example has %q, and the passing one %q: %.700s", id, failing, passing, output)
		}
	}
	for _, rule := range inspect.Rules() {
		example, ok := rule.Example()
		check(rule.ID, `(?:"rule":"|error\[)([\w.-]+)`, example, ok)
	}
	for _, cause := range inspect.Causes() {
		example, ok := cause.Example()
		check(string(cause.ID), `"causes":\["(.*?)"\]`, example, ok)
	}
}
