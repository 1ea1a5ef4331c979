package inspect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// walker checks bodies, results and the objects in them against the catalog's shapes.
type walker struct{ *linter }

// walk holds a value, if it is there, to a shape of the catalog.
func (l walker) walk(v wire.Value, shape *catalog.Shape) { l.walkAs(v, shape, false) }

func (l walker) walkAs(v wire.Value, shape *catalog.Shape, patch bool) {
	outer := l.place
	l.place = place{cmp.Or(shape.Spec, outer.spec), cmp.Or(shape.Code, outer.code)}
	switch {
	case !l.fits(ruleForValue(v, shape), v, shape):
	case shape.Type == catalog.Array:
		for element := range v.Children() {
			if l.hasSeenEnough() {
				break
			}
			l.walk(element, shape.Element)
		}
	case shape.Type == catalog.Object && (shape.Fields != nil || shape.Extra != catalog.Allowed):
		patch = patch || shape.Patch
		l.listedMembers(v, shape, patch)
		l.relations(v, shape)
		// These come last, since any rule above may find that one stands for a missing member.
		for member := range v.Children() {
			if name := member.Name(); !lists(shape, name, l.version) && (!patch || member.Kind() != wire.Null) {
				l.unlisted(member, shape)
			}
		}
	}
	l.place = outer
}

func ruleForValue(v wire.Value, shape *catalog.Shape) *Rule {
	switch shape.Type {
	case catalog.Decimal:
		return ruleFieldDecimal
	case catalog.Time:
		return ruleFieldTime
	case catalog.Base64URL:
		return ruleFieldBase64
	case catalog.DID, catalog.DIDURL:
		return ruleFieldDID
	case catalog.URL, catalog.HTTPSURL:
		return ruleFieldURL
	}
	switch {
	case v.Kind() != kindFor(shape.Type):
		return ruleFieldType
	case shape.Suggested:
		return ruleFieldUnusual
	}
	return ruleFieldValue
}

func (l walker) listedMembers(object wire.Value, shape *catalog.Shape, patch bool) {
	for i := range shape.Fields {
		field := &shape.Fields[i]
		if !field.In(l.version) {
			continue
		}
		member := object.Get(field.Name)
		// Where the version is not known, a member that only one version has cannot be demanded.
		demanded := !patch && (field.Only == catalog.AnyVersion || l.version != catalog.AnyVersion)
		switch {
		case patch && member.Kind() == wire.Null, field.Name == "proof" && field.Need != catalog.Never:
			continue
		case member.Exists() && field.Need == catalog.Never:
			atName(l.fault(ruleFieldForbidden, member, "%s is not allowed there", path(member)), member)
			continue
		case member.Exists() && l.version == catalog.AnyVersion && shape.Field(field.Name) != field:
			continue // listed once for each version
		case demanded && field.Need == catalog.Must:
			member = l.required(ruleFieldMissing, object, shape, field.Name)
		case demanded && field.Need == catalog.Should:
			member = l.required(ruleFieldRecommended, object, shape, field.Name)
		}
		if member.Exists() {
			l.walkAs(member, field.Shape, patch)
		}
	}
	if shape.OneOf != nil {
		l.exactlyOne(object, shape)
	}
}

func lists(shape *catalog.Shape, name string, version catalog.Version) bool {
	for i := range shape.Fields {
		if field := &shape.Fields[i]; field.Name == name && field.In(version) {
			return true
		}
	}
	return false
}

// exactlyOne counts presence, not emptiness.
func (l walker) exactlyOne(object wire.Value, shape *catalog.Shape) {
	var first wire.Value
	for _, name := range shape.OneOf {
		switch member := object.Get(name); {
		case !member.Exists():
		case !first.Exists():
			first = member
		case !l.faulted[first] && !l.faulted[member] && lists(shape, name, l.version):
			atName(l.fault(ruleFieldExclusive, member, "%s has both %s and %s", path(object), first.Name(), name), member).
				Fix = "keep exactly one of " + strings.Join(shape.OneOf, ", ")
			l.blame(first)
		}
	}
	if first.Exists() {
		return
	}
	names := slices.DeleteFunc(slices.Clone(shape.OneOf), func(name string) bool { return !lists(shape, name, l.version) })
	for _, name := range names {
		if other, _ := l.standIn(object, shape, name); other.Exists() || len(names) == 1 {
			l.required(ruleFieldMissing, object, shape, name)
			return
		}
	}
	l.fault(ruleFieldMissing, object.Get(names[0]), "%s has none of %s", path(object), strings.Join(names, ", ")).Fix = "give exactly one of them"
}

// unlisted judges a member that the shape does not have in this version.
func (l walker) unlisted(member wire.Value, shape *catalog.Shape) {
	name := member.Name()
	other := shape.Field(name)
	switch {
	case l.faulted[member]:
	case other != nil && other.Only == catalog.V1:
		atName(l.fault(ruleFieldVersion, member, "%s exists only under the .v1 profile; under .v2 a member is known by its DID alone", path(member)), member)
	case other != nil && !l.inResult:
		atName(l.fault(ruleFieldVersion, member, "%s exists only under the .v2 profile; .v1 knows no devices", path(member)), member)
	case namesDevice(name) && l.knowsNoDevices() && shape != catalog.MentionPayload:
		atName(l.fault(ruleFieldDevice, member, "%s names a device, and %s knows none", path(member), l.row.Name), member)
	case l.refusesUnknown(shape):
		l.unknown(ruleFieldUnknown, member, shape)
	case l.inResult:
		l.extraInResult(member)
	case shape.Extra == catalog.Doubtful:
		l.unknown(ruleFieldUnlisted, member, shape)
	}
}

// knowsNoDevices reports whether the method is one of P3, P4 or P7.
func (l walker) knowsNoDevices() bool {
	return l.row != nil && l.row.Profiles[0] != catalog.CoreBinding && slices.Contains(plainProfiles, l.row.Profiles[0])
}

func namesDevice(name string) bool {
	return strings.HasSuffix(name, "device_id") || strings.HasSuffix(name, "device_ids")
}

// needAll requires members that another member's value calls for.
func (l walker) needAll(rule *Rule, object wire.Value, shape *catalog.Shape, because wire.Value, names ...string) {
	for _, name := range names {
		if member, f := l.need(rule, object, shape, name); f != nil && f.Pointer == member.Pointer() && !member.Exists() {
			f.Message += ", which " + because.Name() + " " + describeValue(because) + " calls for"
		}
	}
}
