package catalog

import (
	"strings"

	"github.com/go-json-experiment/json"
)

// schema is the part of JSON Schema that shapes need.
type schema struct {
	Type                 string             `json:"type,omitempty"`
	Description          string             `json:"description,omitempty"`
	Enum                 []string           `json:"enum,omitempty"`
	Examples             []string           `json:"examples,omitempty"`
	Format               string             `json:"format,omitempty"`
	Pattern              string             `json:"pattern,omitempty"`
	MinLength            int                `json:"minLength,omitzero"`
	Items                *schema            `json:"items,omitzero"`
	Properties           map[string]*schema `json:"properties,omitempty"`
	Required             []string           `json:"required,omitempty"`
	AdditionalProperties *bool              `json:"additionalProperties,omitzero"`
}

// BodySchema returns the JSON Schema of the body under the method's default profile. It has no
// combinators, which many consumers of tool schemas refuse, so "exactly one of" goes in the description.
func (m *Method) BodySchema() []byte {
	body := m.Body.schema(VersionOf(m.Profiles[0]))
	text, _ := json.Marshal(body, json.Deterministic(true)) // plain strings cannot fail
	return text
}

func (s *Shape) schema(v Version) *schema {
	out := &schema{Type: "string"}
	switch s.Type {
	case Object:
		return s.objectSchema(v)
	case Array:
		out.Type, out.Items = "array", s.Element.schema(v)
	case Boolean, True:
		out.Type = "boolean"
	case Integer:
		out.Type = "integer"
	case Decimal:
		out.Pattern = "^[0-9]+$"
	case Base64URL:
		out.Pattern = "^[A-Za-z0-9_-]*$"
	case DID, DIDURL:
		out.Pattern = "^did:"
	case Time:
		out.Format = "date-time"
	case URL, HTTPSURL:
		out.Format = "uri"
	}
	if s.NonEmpty && out.Type == "string" || s.Bytes > 0 {
		out.MinLength = 1
	}
	if s.Suggested {
		out.Examples = s.Values
	} else {
		out.Enum = s.Values
	}
	return out
}

func (s *Shape) objectSchema(v Version) *schema {
	out := &schema{Type: "object", Properties: map[string]*schema{}}
	if s.Patch {
		out.Description = "An RFC 7386 merge patch: null deletes a member."
		return out
	}
	if s.OneOf != nil {
		out.Description = "Give exactly one of " + strings.Join(s.OneOf, ", ") + "."
	}
	if s.Extra >= Refused {
		out.AdditionalProperties = new(false)
	}
	for _, f := range s.Fields {
		if f.In(v) && f.Need != Never {
			property := f.Shape.schema(v)
			property.Description = strings.TrimSpace(descriptions[f.Name] + " " + property.Description)
			out.Properties[f.Name] = property
		}
		if f.In(v) && f.Need == Must {
			out.Required = append(out.Required, f.Name)
		}
	}
	return out
}
