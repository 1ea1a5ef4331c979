package httpsig

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dunglas/httpsfv"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

// MaxField bounds a structured field before it is parsed.
const MaxField = 8 << 10

// Input is one member of Signature-Input.
type Input struct {
	sign.Input
	Covered []Component
}

// Component names one line of a signature base.
type Component struct {
	Name string
	// Suffix has its parameters, such as ;key="a", as the base has them.
	Suffix string
	params *httpsfv.Params
}

// ParseInput parses one member of Signature-Input.
func ParseInput(member string) (in Input, err error) {
	if in.Input, err = sign.ParseInput(member); err == nil {
		in.Covered = make([]Component, len(in.Components))
		for i, name := range in.Components {
			in.Covered[i].Name = name
		}
		return in, in.checkNames()
	}
	// An origin proof's components have no parameters, so sign reads only the rest.
	label, params, _ := strings.Cut(member, "=")
	list, ok := parseList(params)
	if !ok {
		return in, err
	}
	_, parameters := CutList(params)
	if in.Input, err = sign.ParseInput(label + "=()" + parameters); err != nil {
		return in, err
	}
	in.Params = params
	for _, item := range list.Items {
		name, ok := item.Value.(string)
		if !ok {
			return in, errors.New("a component is not a quoted name")
		}
		text, _ := httpsfv.Marshal(httpsfv.Item{Value: "", Params: item.Params}) // it was just parsed
		in.Components = append(in.Components, name)
		in.Covered = append(in.Covered, Component{name, strings.TrimPrefix(text, `""`), item.Params})
	}
	return in, in.checkNames()
}

func parseList(params string) (list httpsfv.InnerList, ok bool) {
	if len(params) > MaxField {
		return list, false
	}
	members, err := httpsfv.UnmarshalList([]string{params})
	if err == nil && len(members) == 1 {
		list, ok = members[0].(httpsfv.InnerList)
	}
	return list, ok
}

// CutList splits the value of @signature-params after its list of components.
func CutList(params string) (list, parameters string) {
	for inside := range wire.SplitField(params, ')') {
		end := min(len(inside)+1, len(params))
		return params[:end], params[end:]
	}
	return params, ""
}

func (in *Input) checkNames() error {
	for i, c := range in.Covered {
		switch {
		case c.Name != strings.ToLower(c.Name):
			return fmt.Errorf("the component %s is not in lower case", safetext.Quote(c.Name))
		case slices.ContainsFunc(in.Covered[:i], func(b Component) bool { return b.Name == c.Name && b.Suffix == c.Suffix }):
			return fmt.Errorf("the component %s is given twice", safetext.Quote(c.Name))
		}
	}
	return nil
}

// StrictParams returns Params as RFC 9421 §2.3 writes them, without the spaces that a header may have.
func (in *Input) StrictParams() string {
	list, ok := parseList(in.Params)
	if !ok {
		return in.Params
	}
	text, _ := httpsfv.Marshal(list) // it has been parsed before
	return text
}

// Parameters returns each parameter as written, without its semicolon.
func (in *Input) Parameters() []string {
	_, parameters := CutList(in.Params)
	return slices.Collect(wire.SplitField(parameters, ';'))[1:]
}

// SDKOrder has the parameters that the official SDKs know, in the order in which they rebuild them.
var SDKOrder = []string{"created", "expires", "nonce", "keyid"}

// ParameterName returns the name in "name=value".
func ParameterName(parameter string) string {
	name, _, _ := strings.Cut(parameter, "=")
	return strings.TrimSpace(name)
}

// Covers reports whether the whole of any of these components is signed.
func (in *Input) Covers(names ...string) bool {
	return slices.ContainsFunc(in.Covered, func(c Component) bool {
		return slices.Contains(names, c.Name) && !c.has("key")
	})
}

// CoversMember reports whether one member of a dictionary header is signed.
func (in *Input) CoversMember(name, key string) bool {
	return in.Covers(name) ||
		slices.ContainsFunc(in.Covered, func(c Component) bool { return c.Name == name && c.text("key") == key })
}

// Uncovered names the parts of a request's first line that the signature leaves open to change.
func (in *Input) Uncovered(r *Request) (parts []string) {
	if !in.Covers("@method") {
		parts = append(parts, "method")
	}
	if in.Covers("@target-uri") {
		return parts
	}
	if !in.Covers("@authority", "host") {
		parts = append(parts, "host")
	}
	if !in.Covers("@path", "@request-target") {
		parts = append(parts, "path")
	}
	if !in.Covers("@query", "@request-target") {
		for name := range queryParams(r.Query) {
			if !slices.ContainsFunc(in.Covered,
				func(c Component) bool { return c.Name == "@query-param" && c.text("name") == name }) {
				return append(parts, "query")
			}
		}
	}
	return parts
}

func (c Component) has(parameter string) bool {
	return c.params != nil && slices.Contains(c.params.Names(), parameter)
}

func (c Component) text(parameter string) string {
	if c.params == nil {
		return ""
	}
	value, _ := c.params.Get(parameter)
	text, _ := value.(string)
	return text
}
