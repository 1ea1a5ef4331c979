package catalog

import "slices"

// Type is the kind of value that a [Shape] describes.
type Type uint8

// The types. All from Text to HTTPSURL are JSON strings.
const (
	Text      Type = iota
	Decimal        // P1 §7.3
	Time           // RFC 3339
	Base64URL      // P1 §7.2
	DID
	DIDURL // a DID with a fragment
	URL
	HTTPSURL
	Boolean
	True // the literal
	Integer
	Object
	Array
	Anything
)

// String names the type for use in a sentence.
func (t Type) String() string {
	return [...]string{
		"a string", "a decimal string", "an RFC 3339 time", "unpadded base64url", "a DID", "a DID URL", "a URL", "an https URL",
		"a boolean", "true", "an integer", "an object", "an array", "any value",
	}[t]
}

// Need is how strongly a specification asks for a member.
type Need uint8

// The needs of RFC 2119, and Never for a member that is ruled out by name.
const (
	May Need = iota
	Should
	Must
	Never
)

// Extra says how to treat a member that an object's shape does not list.
type Extra uint8

// An object inside a result may always have more members, unless it is Closed.
const (
	Allowed     Extra = iota
	Unspecified       // the profile gives a minimum list, and does not say that more may be ignored
	Refused
	Closed
)

// Shape describes a JSON value.
type Shape struct {
	Type Type
	// Name is what the specification calls an object, if it has a name.
	Name string
	Spec string
	// Code is the error for a fault anywhere in the value, if the profile has one.
	Code int

	// Values lists what a string may be. If Suggested, the set is open.
	Values    []string
	Suggested bool
	// Bytes is the exact decoded length of base64url, or 0.
	Bytes int
	// NonEmpty rules out "", [] and the decimal "0".
	NonEmpty bool

	Fields []Field
	Extra  Extra
	// OneOf names members of which exactly one must be present.
	OneOf []string
	// Patch marks an RFC 7386 merge patch of Fields: any member may be missing or null.
	Patch bool
	// Element is the shape of an array's elements.
	Element *Shape
}

// Field is one member of an object.
type Field struct {
	Name  string
	Shape *Shape
	Need  Need
	// Only limits the member to one version of the profile.
	Only Version
}

// In reports whether a version has the member. Where the version is not known, it may.
func (f *Field) In(v Version) bool { return f.Only == AnyVersion || v == AnyVersion || f.Only == v }

// Field returns the first member of a name, or nil.
func (s *Shape) Field(name string) *Field {
	if i := slices.IndexFunc(s.Fields, func(f Field) bool { return f.Name == name }); i >= 0 {
		return &s.Fields[i]
	}
	return nil
}

var (
	anyText    = &Shape{Type: Text}
	identifier = &Shape{Type: Text, NonEmpty: true}
	decimal    = &Shape{Type: Decimal}
	timestamp  = &Shape{Type: Time}
	binary     = &Shape{Type: Base64URL, NonEmpty: true}
	did        = &Shape{Type: DID}
	didURL     = &Shape{Type: DIDURL}
	url        = &Shape{Type: URL}
	boolean    = &Shape{Type: Boolean}
	yes        = &Shape{Type: True}
	anyObject  = &Shape{Type: Object}
	anything   = &Shape{Type: Anything}
)

func must(name string, s *Shape) Field   { return Field{Name: name, Shape: s, Need: Must} }
func should(name string, s *Shape) Field { return Field{Name: name, Shape: s, Need: Should} }
func may(name string, s *Shape) Field    { return Field{Name: name, Shape: s} }
func never(name string) Field            { return Field{Name: name, Shape: anything, Need: Never} }

func v1(f Field) Field { f.Only = V1; return f }
func v2(f Field) Field { f.Only = V2; return f }

func object(extra Extra, fields ...Field) *Shape {
	return &Shape{Type: Object, Extra: extra, Fields: fields}
}

func arrayOf(element *Shape) *Shape     { return &Shape{Type: Array, Element: element} }
func oneOrMore(element *Shape) *Shape   { return &Shape{Type: Array, Element: element, NonEmpty: true} }
func enum(values ...string) *Shape      { return &Shape{Type: Text, Values: values} }
func suggested(values ...string) *Shape { return &Shape{Type: Text, Values: values, Suggested: true} }
func bytesOf(length int) *Shape         { return &Shape{Type: Base64URL, Bytes: length} }

func (s Shape) named(name, spec string) *Shape { s.Name, s.Spec = name, spec; return &s }
func (s Shape) coded(code int) *Shape          { s.Code = code; return &s }
func (s Shape) oneOf(names ...string) *Shape   { s.OneOf = names; return &s }
func (s Shape) patch() *Shape                  { s.Patch, s.Name = true, s.Name+"_patch"; return &s }

func (s Shape) with(fields ...Field) *Shape { s.Fields = slices.Concat(s.Fields, fields); return &s }
