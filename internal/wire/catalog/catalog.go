// Package catalog holds ANP's methods and error codes as data: P1 §8.2 and §10, and the business
// profiles P3 to P9. The same rows drive building, linting, completion and the manual.
package catalog

import (
	"slices"
	"strings"
	"sync"
)

// The profiles that have methods. The two versions of one are separate contracts.
const (
	CoreBinding  = "anp.core.binding.v1"
	DirectBase   = "anp.direct.base.v1"
	GroupBase    = "anp.group.base.v1"
	GroupBaseV2  = "anp.group.base.v2"
	DirectE2EE   = "anp.direct.e2ee.v1"
	DirectE2EEV2 = "anp.direct.e2ee.v2"
	GroupE2EE    = "anp.group.e2ee.v1"
	GroupE2EEV2  = "anp.group.e2ee.v2"
	Attachment   = "anp.attachment.v1"
)

// The values of meta.security_profile.
const (
	TransportProtected = "transport-protected"
	DirectEncrypted    = "direct-e2ee"
	GroupEncrypted     = "group-e2ee"
)

// The values of meta.target.kind.
const (
	Agent   = "agent"
	Group   = "group"
	Service = "service"
)

// The content types that the profiles define.
const (
	TextPlain     = "text/plain"
	JSON          = "application/json"
	Manifest      = "application/anp-attachment-manifest+json"
	DirectInit    = "application/anp-direct-init+json"
	DirectCipher  = "application/anp-direct-cipher+json"
	DirectControl = "application/anp-direct-control+json"
	GroupCipher   = "application/anp-group-cipher+json"
)

// ProofRule says whether a method carries an origin proof.
type ProofRule uint8

// A copied proof is the one that the sender made over the request that a push delivers.
const (
	ProofNone ProofRule = iota // neither required nor forbidden
	ProofRequired
	ProofCopied // optional
	ProofCopiedRequired
	ProofForbidden
)

// String describes the rule in a few words.
func (r ProofRule) String() string {
	return [...]string{"none", "required", "optional, copied from the request", "required, copied from the request", "forbidden"}[r]
}

// Method is one method under one profile. Rows are shared: do not change them.
type Method struct {
	Name string
	// Profiles lists the versions of the profile that have the method, the default first.
	Profiles     []string
	Notification bool
	Security     string
	// Target is the kind that meta.target must have, or "" for an endpoint-local method.
	Target string
	// ChangesState means that meta.operation_id is required. A push repeats that of its request.
	ChangesState bool
	// WantsOperationID marks methods for which the profile does not say if operation_id is required.
	WantsOperationID bool
	// HasMessage means that meta.message_id and meta.content_type are required.
	HasMessage bool
	// Anonymous means that meta.sender_did may be left out.
	Anonymous bool
	// SenderDevice and RecipientDevice are the device members that meta has under a .v2 profile.
	SenderDevice, RecipientDevice bool
	Proof                         ProofRule
	Spec, Summary                 string
	// Envelopes lists the only content types of an encrypted message, the default first.
	Envelopes []Envelope
	// Result is nil for a notification.
	Body, Result *Shape
}

// Envelope is a content type that names the whole of an encrypted body.
type Envelope struct {
	ContentType string
	Body        *Shape
}

// Methods returns every row. A name that several profiles have comes first with its base profile.
func Methods() []*Method { return slices.Clone(methods) }

// Lookup returns the row of a method under a profile, or nil.
func Lookup(name, profile string) *Method {
	for _, m := range methods {
		if m.Name == name && slices.Contains(m.Profiles, profile) {
			return m
		}
	}
	return nil
}

// Default returns a method's row under its usual profile, or nil for a private method.
func Default(name string) *Method {
	for _, m := range methods {
		if m.Name == name {
			return m
		}
	}
	return nil
}

// IsPush reports whether a method is one of the standard notifications.
func IsPush(name string) bool {
	m := Default(name)
	return m != nil && m.Notification
}

// Names returns each method's name once.
func Names() (names []string) {
	for _, m := range methods {
		if Default(m.Name) == m {
			names = append(names, m.Name)
		}
	}
	return names
}

// ProfilesOf returns the profiles that have a method.
func ProfilesOf(name string) (profiles []string) {
	for _, m := range methods {
		if m.Name == name {
			profiles = append(profiles, m.Profiles...)
		}
	}
	return profiles
}

// Profiles returns every standard profile id, also those without methods.
func Profiles() []string {
	return []string{
		CoreBinding, "anp.identity.discovery.v1", DirectBase, GroupBase, GroupBaseV2, DirectE2EE, DirectE2EEV2,
		GroupE2EE, GroupE2EEV2, Attachment, "anp.federation.relay.v1",
	}
}

// ResultMember returns the shape that a member has in the standard results, or nil if none has it.
func ResultMember(name string) *Shape { return resultMembers()[name] }

var resultMembers = sync.OnceValue(func() map[string]*Shape {
	shapes := map[string]*Shape{}
	for _, m := range methods {
		if m.Result == nil {
			continue
		}
		for _, field := range m.Result.Fields {
			// A set of values belongs to one method, and only the type to the name.
			if shapes[field.Name] = field.Shape; field.Shape.Values != nil {
				shapes[field.Name] = anyText
			}
		}
	}
	return shapes
})

// Version is a profile's major version.
type Version uint8

// AnyVersion marks a member that every version has, and stands for a version that is not known.
const (
	AnyVersion Version = iota
	V1
	V2
)

// VersionOf returns the version in a profile id.
func VersionOf(profile string) Version {
	switch {
	case strings.HasSuffix(profile, ".v1"):
		return V1
	case strings.HasSuffix(profile, ".v2"):
		return V2
	}
	return AnyVersion
}

// BodyFor returns the shape of the body under a content type, or nil if it has none there.
func (m *Method) BodyFor(contentType string) *Shape {
	if m.Envelopes == nil {
		return m.Body
	}
	for _, e := range m.Envelopes {
		if e.ContentType == contentType {
			return e.Body
		}
	}
	return nil
}

// ProofCodes returns the errors for an origin proof that is absent or bad, made by somebody other
// than the sender, and replayed. A nil method gets P1's 1005 for all three.
func (m *Method) ProofCodes() (invalid, otherSigner, replayed int) {
	switch {
	case m == nil:
	case m.Profiles[0] == DirectBase:
		return 2005, 2006, 2007
	case strings.HasPrefix(m.Name, "group."):
		return 3008, 3009, 3008
	}
	return 1005, 1005, 1005
}
