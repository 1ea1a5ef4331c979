package lint

import (
	"cmp"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// walker checks bodies, results and the objects in them against the catalog's shapes.
type walker struct{ *linter }

func (l walker) walk(v wire.Value, shape *catalog.Shape) { l.walkAs(v, shape, false) }

func (l walker) walkAs(v wire.Value, shape *catalog.Shape, patch bool) {
	outer := l.place
	l.place = place{cmp.Or(shape.Spec, outer.spec), cmp.Or(shape.Code, outer.code)}
	switch {
	case !l.fits(ruleForValue(v, shape), v, shape):
	case shape.Type == catalog.Array:
		for element := range v.Children() {
			if l.hasTooMany() {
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

var ruleFieldDecimal = rules.Error("field.decimal", "P1 §7.3", badParams,
	"Counters, sequence numbers, epochs and sizes are decimal strings.",
	"Many languages read a JSON number as a double, which loses large integers. "+
		"group_state_version is not among them: it is opaque.").
	Fix(`write digits in a string, such as "42"`).
	Example(rules.Create, "body/group_policy/max_members", `500`, `"500"`)

var ruleFieldTime = rules.Error("field.time", anyProfile, badParams,
	"A time is an RFC 3339 string.",
	"It needs a date, a time and a zone.").
	Fix(`write it as "2026-03-29T12:00:00Z"`).
	Example(rules.Accepted, "/result/accepted_at", `"2026-03-29 12:00:00"`)

var ruleFieldBase64 = rules.Error("field.base64url", "P1 §7.2", badParams,
	"Bytes are unpadded base64url, of the length that the profile fixes.",
	"Most base64 functions pad with = and use + and /. Neither is allowed.").
	Fix("encode the bytes as base64url, without padding").
	Example(rules.Binary, "body/payload_b64u", `"aGk="`)

var ruleFieldDID = rules.Error("field.did", anyProfile, badParams,
	"An agent or group is named by a DID, and a key by a full DID URL.",
	"The syntax is that of DID Core §3. Any DID method is accepted.").
	Example(rules.Call("group.add"), "body/member_did", `"did:example:bob#key-1"`)

var ruleFieldURL = rules.Error("field.url", anyProfile, badParams,
	"A URI is absolute, and in a manifest it is https.",
	"The receiver of a manifest sends its download ticket there.").
	Example(rules.Manifest, "body/payload/attachments/0/access_info/object_uri", `"http://example.com/1"`)

var ruleFieldType = rules.Error("field.type", anyProfile, badParams,
	"A member has the JSON type that its profile gives it.",
	"An object is sent as an object, never as JSON text in a string (P1 §7.1). "+
		"A member that has no value is left out, not null; only a merge patch gives null a meaning.").
	Example(rules.JSON, "body/payload", `"{\"a\":1}"`)

var ruleFieldUnusual = rules.Warning("field.unusual", anyProfile,
	"A member has one of the values that its profile suggests.",
	"The set is open, but a peer need not understand another value.").
	Example(rules.Create, "body/group_profile/discoverability", `"hidden"`, `"private"`)

var ruleFieldValue = rules.Error("field.value", anyProfile, badParams,
	"A member has one of the values that its profile allows.",
	"Ids and required lists are not empty, a closed set has no other values, and a result's flag is true.").
	Example(rules.Call("group.add"), "body/role", `"moderator"`, `"admin"`)

func ruleForValue(v wire.Value, shape *catalog.Shape) *rules.Rule {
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

var ruleFieldForbidden = rules.Error("field.forbidden", anyProfile, badParams,
	"No member is there that the profile rules out by name.",
	"Examples are an object's key in an upload call, plaintext beside a ciphertext, a thumbnail in a manifest, "+
		"and a sender in a mention.").
	Fix("remove it").
	Example(rules.Call("attachment.create_slot"), "body/object_key_b64u", rules.Zeros)

var ruleFieldMissing = rules.Error("field.missing", anyProfile, badParams,
	"Every required member is there.",
	"`anpctl explain METHOD` lists the members of a method's body and result. "+
		"Some are required only by the value of another.").
	Example(rules.Call("group.remove"), "body/member_did", "")

var ruleFieldRecommended = rules.Warning("field.recommended", anyProfile,
	"Every recommended member is there.",
	"The profile says SHOULD, so a receiver may do without it, but may do less.").
	Example(rules.Create, "body/group_profile", "")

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
			l.fault(ruleFieldForbidden, member, "%s is not allowed there", path(member)).AtName()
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

var ruleFieldExclusive = rules.Error("field.exclusive", "P1 §13.4", badParams,
	"Of members that exclude each other, exactly one is there.",
	"A message has one of text, payload and payload_b64u. Presence counts, so an empty one is still one.").
	Example(rules.Send, "body/payload", `{}`)

// exactlyOne counts presence, not emptiness.
func (l walker) exactlyOne(object wire.Value, shape *catalog.Shape) {
	var first wire.Value
	for _, name := range shape.OneOf {
		switch member := object.Get(name); {
		case !member.Exists():
		case !first.Exists():
			first = member
		case !l.faulted[first] && !l.faulted[member] && lists(shape, name, l.version):
			l.fault(ruleFieldExclusive, member, "%s has both %s and %s", path(object), first.Name(), name).AtName().
				Fix = "keep exactly one of " + strings.Join(shape.OneOf, ", ")
			l.blame(first)
		}
	}
	if first.Exists() {
		return
	}
	names := slices.DeleteFunc(slices.Clone(shape.OneOf),
		func(name string) bool { return !lists(shape, name, l.version) })
	for _, name := range names {
		if other, _ := l.standIn(object, shape, name); other.Exists() || len(names) == 1 {
			l.required(ruleFieldMissing, object, shape, name)
			return
		}
	}
	l.fault(ruleFieldMissing, object.Get(names[0]), "%s has none of %s", path(object), strings.Join(names, ", ")).
		Fix = "give exactly one of them"
}

var ruleFieldVersion = rules.Error("field.version", "P1 1.2 §12.3", badParams,
	"A member belongs to the version of the profile in use.",
	"Handles exist only in the .v1 group profile, and devices only in the .v2 E2EE profiles.").
	Fix("remove it, or use the other version of the profile").
	Example(rules.Under("group.join", catalog.GroupBaseV2), "body/member_handle", `"alice.example.com"`)

var ruleFieldDevice = rules.Error("field.device", "P1 1.2 §6.2.4", badParams,
	"Bodies and results of the base profiles name no device.",
	"P3, P4 and P7 know agents only.").
	Fix("remove it").
	Example(rules.Accepted, "/result/recipient_device_id", `"device-2"`)

var ruleFieldUnknown = rules.Error("field.unknown", "P1 §6.3, §12.1", badParams,
	"A body has only the members that its profile defines.",
	"A receiver may ignore an unknown member only where the profile says so, and P3, P4 and P5 do not.").
	Fix("remove it; a message's own data goes in payload or annotations").
	Example(rules.Call("group.send"), "body/conversation_id", `"c-1"`)

var ruleFieldUnlisted = rules.Warning("field.unlisted", "P1 §12.1",
	"A body whose profile gives a minimum list has no other members.",
	"P6, P7 and group events do not forbid more members, but neither do they say that a receiver may ignore them.").
	Fix("remove it, unless the receiver is known to take it").
	Example(rules.Call("attachment.abort_object"), "body/reason", `"cancelled"`)

func (l walker) unlisted(member wire.Value, shape *catalog.Shape) {
	name := member.Name()
	other := shape.Field(name)
	switch {
	case l.faulted[member]:
	case other != nil && other.Only == catalog.V1:
		l.fault(ruleFieldVersion, member,
			"%s exists only under the .v1 profile; under .v2 a member is known by its DID alone", path(member)).AtName()
	case other != nil && !l.inResult:
		l.fault(ruleFieldVersion, member, "%s exists only under the .v2 profile; .v1 knows no devices", path(member)).
			AtName()
	case namesDevice(name) && l.knowsNoDevices() && shape != catalog.MentionPayload:
		l.fault(ruleFieldDevice, member, "%s names a device, and %s knows none", path(member), l.row.Name).AtName()
	case name == "recipient_static_key_agreement_id" && shape.Name == "init message":
		l.fault(ruleFieldUnknown, member, "%s marks the Python SDK's dialect, whose keys are not derived as P5 says", name).
			AtName().Fix = "encrypt with the Go or Rust SDK; removing the member does not make the message open"
	case l.refusesUnknown(shape):
		l.unknown(ruleFieldUnknown, member, shape)
	case l.inResult:
		l.extraInResult(member)
	case shape.Extra == catalog.Unspecified:
		l.unknown(ruleFieldUnlisted, member, shape)
	}
}

func (l walker) knowsNoDevices() bool {
	return l.row != nil && l.row.Profiles[0] != catalog.CoreBinding && slices.Contains(plainProfiles, l.row.Profiles[0])
}

func namesDevice(name string) bool {
	return strings.HasSuffix(name, "device_id") || strings.HasSuffix(name, "device_ids")
}

// needAll requires members that another member's value calls for.
func (l walker) needAll(rule *rules.Rule, object wire.Value, shape *catalog.Shape, because wire.Value, names ...string) {
	for _, name := range names {
		if member, f := l.need(rule, object, shape, name); f != nil && f.Pointer == member.Pointer() &&
			!member.Exists() {
			f.Message += ", which " + because.Name() + " " + describe(because) + " calls for"
		}
	}
}
