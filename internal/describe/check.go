package describe

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/text/spelling"
	"github.com/anpctl/anpctl/internal/wire"
)

// maxCheckSteps bounds the work on a large value under a schema with many alternatives.
const maxCheckSteps = 20_000_000

// Check finds a missing or misspelt member, a wrong type, or a value that is not among the choices.
// The SDK's servers check none of these: "2" and "3" add up to "23". Other keywords are left to the agent.
func (s Schema) Check(value wire.Value) error {
	return (&checker{steps: maxCheckSteps}).check(s, value, "")
}

type checker struct{ steps int }

func (c *checker) check(s Schema, v wire.Value, path string) error {
	if c.steps -= 1 + s.Count(); c.steps < 0 || !s.Exists() {
		return nil
	}
	types, choices := s.ownTypes(), s.choices()
	if len(types) > 0 && !hasType(v, types) ||
		len(choices) > 0 && !slices.ContainsFunc(choices, func(choice wire.Value) bool { return equal(choice, v) }) {
		return mismatch(s, v, path)
	}
	for part := range s.Get("allOf").Children() {
		if err := c.check(Schema{part}, v, path); err != nil {
			return err
		}
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if err := c.alternatives(s, s.Get(keyword), v, path); err != nil {
			return err
		}
	}
	if v.Kind() == wire.Object {
		return c.members(s, v, path)
	}
	if items := s.Get("items"); items.Kind() == wire.Object && !s.Get("prefixItems").Exists() {
		for i, element := range slices.Collect(v.Children()) {
			if err := c.check(Schema{items}, element, path+"["+strconv.Itoa(i)+"]"); err != nil {
				return err
			}
		}
	}
	return nil
}

func equal(a, b wire.Value) bool {
	if a.Kind() != b.Kind() {
		return false
	} else if a.Kind() == wire.String {
		return a.Is(b.Text())
	}
	x, _ := wire.Canonical(a.Raw())
	y, _ := wire.Canonical(b.Raw())
	return bytes.Equal(x, y)
}

func mismatch(s Schema, v wire.Value, path string) error {
	return fmt.Errorf("%s must be %s, not %s",
		safetext.Clip(path, 200), safetext.Clip(s.String(), 200), safetext.Clip(string(v.Raw()), 60))
}

// alternatives reports the fault under the first alternative of the value's type, if none fits.
func (c *checker) alternatives(s Schema, list, v wire.Value, path string) (nearest error) {
	for alternative := range list.Children() {
		err := c.check(Schema{alternative}, v, path)
		if err == nil {
			return nil
		} else if nearest == nil && hasType(v, Schema{alternative}.Types()) {
			nearest = err
		}
	}
	if nearest == nil && list.Len() > 0 {
		return mismatch(s, v, path)
	}
	return nearest
}

func (c *checker) members(s Schema, object wire.Value, path string) error {
	nameOf := func(member string) string {
		if path == "" {
			return member
		}
		return path + "[" + member + "]"
	}
	given, properties := map[string]bool{}, map[string]Schema{}
	for member := range object.Children() {
		given[member.Name()] = true
	}
	var names, absent, missing []string
	for p := range s.Get("properties").Children() {
		if names, properties[p.Name()] = append(names, p.Name()), (Schema{p}); !given[p.Name()] {
			absent = append(absent, p.Name())
		}
	}
	extra := s.Get("additionalProperties")
	closed := string(extra.Raw()) == "false" && !s.Get("patternProperties").Exists()
	for member := range object.Children() {
		if c.steps -= len(absent); c.steps < 0 {
			return nil
		}
		name := member.Name()
		schema, known := properties[name]
		// An open object may have other members, but one that is nearly a listed name is a typo.
		if !known && (closed || !extra.Exists() && spelling.Closest(name, absent) != "") {
			return fmt.Errorf("there is no parameter %s; %s", safetext.Quote(nameOf(name)), suggest(name, names))
		} else if !known && !s.Get("patternProperties").Exists() {
			schema = Schema{extra}
		}
		if err := c.check(schema, member, nameOf(name)); err != nil {
			return err
		}
	}
	for name := range s.Get("required").Children() {
		if !given[name.Text()] {
			missing = append(missing, fmt.Sprintf("%s (%s)", nameOf(name.Text()), properties[name.Text()]))
		}
		if len(missing) == maxParams {
			break
		}
	}
	if missing != nil {
		return errors.New("missing " + safetext.Clip(strings.Join(missing, ", "), 400))
	}
	return nil
}
