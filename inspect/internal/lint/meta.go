package lint

import (
	"cmp"
	"mime"
	"slices"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/text/spelling"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

var targetKinds = &catalog.Shape{Type: catalog.Text, Values: []string{catalog.Agent, catalog.Group, catalog.Service}}

var ruleMetaProfile = rules.Error("meta.profile", "P1 §6.2.2", badParams,
	"meta.profile is a string.",
	"The profile alone decides how the body, the result and errors are read.").
	Fix("name the profile; `anpctl explain METHOD` lists those that have the method").
	Example(rules.Send, "meta/profile", "")

var ruleMetaSecurity = rules.Error("meta.security", "P1 §6.2.3", badParams,
	"meta.security_profile is there.",
	"There is no default: the sender says which protection it demands.").
	Fix(`add "security_profile": "transport-protected", or the E2EE mode of the profile`).
	Example(rules.Send, "meta/security_profile", "")

var ruleSecurityUnknown = rules.Error("meta.security-unknown", "P1 §6.2.3", 1002,
	"The security profile is transport-protected, direct-e2ee or group-e2ee.",
	"No other value is defined.").
	Example(rules.Send, "meta/security_profile", `"tls"`)

// chooseRow judges the profile and the security profile, and settles which row the message must
// match. Where they are at odds with the method, it takes the row that the rest of the message fits.
func (l callLinter) chooseRow(usual *catalog.Method, hasMeta bool) {
	if !hasMeta {
		if usual != nil && len(catalog.ProfilesOf(usual.Name)) == len(usual.Profiles) {
			l.row = usual
		}
		return
	}
	profile := l.required(ruleMetaProfile, l.meta, metaShape, "profile")
	named := l.fits(ruleMetaProfile, profile, anID)
	if l.row = l.Known; l.row == nil && usual != nil {
		l.row = catalog.Lookup(usual.Name, profile.Text())
	}
	switch {
	case l.row != nil:
		l.version = catalog.VersionOf(string(content(profile)))
	case named && l.otherProfile(profile, usual):
	case usual != nil:
		l.row = l.rowByContent(usual)
	}

	security := l.required(ruleMetaSecurity, l.meta, metaShape, "security_profile")
	if l.fits(ruleSecurityUnknown, security, catalog.SecurityProfile) && l.row != nil && l.row.Target != "" &&
		!security.Is(l.row.Security) {
		l.otherSecurity(security)
	}
}

var ruleProfileMethod = rules.Error("meta.profile-method", "P1 §6.2.2", 1001,
	"The profile has the method.",
	"A method is looked up by its name and the profile together.").
	Example(rules.Send, "meta/profile", `"anp.core.binding.v1"`)

var ruleProfileUnknown = rules.Warning("meta.profile-unknown", "P1 §8.3",
	"A standard method is called under a standard profile.",
	"The id looks like a standard one and is not. A server that does not have it answers 1001.").
	Example(rules.Send, "meta/profile", `"anp.direct.base.v2"`)

// otherProfile judges a profile that does not have the method, and reports whether it is a valid,
// private one, of whose rules nothing is known.
func (l callLinter) otherProfile(profile wire.Value, usual *catalog.Method) (private bool) {
	id, candidates := profile.Text(), catalog.Profiles()
	standard := slices.Contains(candidates, id)
	if usual != nil {
		candidates = catalog.ProfilesOf(usual.Name)
	}
	switch near := spelling.Closest(id, candidates); {
	case !standard && !l.isProfileID(profile, near):
		return false
	case usual == nil:
	case standard:
		f := l.fault(ruleProfileMethod, profile, "%s has no method %s", id, usual.Name)
		f.Fix, f.Spec = "use "+listed(candidates), usual.Spec
		if id == catalog.GroupBaseV2 && usual.Name == "group.rebind_member" {
			f.Code = -32601
		}
		return false
	case strings.HasPrefix(id, "anp.") || near != "":
		f := l.fault(ruleProfileUnknown, profile, "%s is no standard profile, so only the envelope is checked",
			safetext.Quote(id))
		if f.Fix = "use " + listed(candidates); near != "" {
			f.Message = safetext.Quote(id) + " is no standard profile; did you mean " + strconv.Quote(near) + "?"
		}
	default:
		l.fault(ruleMethodPrivate, profile, "%s is a private profile, so only the envelope is checked",
			safetext.Quote(id))
	}
	return true
}

var ruleProfileID = rules.Error("meta.profile-id", "P1 §6.2.2, §11.2", 1001,
	"A profile id names one profile, and ends in its major version.",
	"Two versions of a profile are separate contracts, and a union of profiles has no meaning.").
	Example(rules.Send, "meta/profile", `"anp.direct.base"`)

func (l *linter) isProfileID(profile wire.Value, near string) bool {
	id := content(profile)
	last := id[strings.LastIndexByte(string(id), '.')+1:]
	var f *check.Finding
	switch {
	case slices.ContainsFunc(id, func(c byte) bool { return strings.IndexByte(" ,;+|&", c) >= 0 }):
		f = l.fault(ruleProfileID, profile, "%s is %s, where the id of exactly one profile belongs",
			path(profile), describe(profile))
	case len(last) == len(id) || len(last) == 0 || last[0] != 'v' || !isDecimal(last[1:]):
		f = l.fault(ruleProfileID, profile, "%s is %s, which does not end in a major version such as .v1",
			path(profile), describe(profile))
	default:
		return true
	}
	if near != "" {
		f.Expected = strconv.Quote(near)
	}
	return false
}

func (l callLinter) rowByContent(fallback *catalog.Method) *catalog.Method {
	security, contentType := l.meta.Get("security_profile"), mediaType(l.meta.Get("content_type"))
	for _, m := range catalog.Methods() {
		if m.Profiles[0] == catalog.GroupE2EEV2 && !l.meta.Get("sender_device_id").Exists() {
			continue
		}
		if m.Name == fallback.Name && security.Is(m.Security) && (m.Envelopes != nil) == isCipherType(contentType) {
			return m
		}
	}
	return fallback
}

var ruleSecurityMethod = rules.Error("meta.security-method", "P1 §6.2.3", 1013,
	"The security profile is the one that the method has under its profile.",
	"Naming an E2EE mode encrypts nothing. "+
		"Base profiles and the calls that fetch or publish keys are transport-protected.").
	Example(rules.Send, "meta/security_profile", `"direct-e2ee"`)

func (l callLinter) otherSecurity(security wire.Value) {
	row, fitting := l.row, l.rowByContent(l.row)
	// Under the first version of P6, a host delivers ciphertext with the notification of P4.
	if row.Name == "group.incoming" && row.Envelopes == nil && fitting != row && l.version == catalog.V1 {
		l.row = catalog.Lookup(row.Name, catalog.GroupE2EE)
		return
	}
	f := l.fault(ruleSecurityMethod, security, "%s is %s under this profile, not %s",
		row.Name, row.Security, security.Text())
	f.Spec, f.Expected = row.Spec, strconv.Quote(row.Security)
	if fitting != row {
		f.Expected, f.Fix = "", "the rest of the message fits "+listed(fitting.Profiles)+": set meta.profile to that"
		l.row, l.version = fitting, catalog.AnyVersion
	}
}

var ruleMetaSender = rules.Error("meta.sender", "P1 §6.2.4", badParams,
	"meta.sender_did is the sender's DID.",
	"Only anonymous public discovery may leave it out. The connection's identity never stands in for it.").
	Fix("add the sender's DID; `anpctl sign` fills it in").
	Example(rules.Send, "meta/sender_did", `"alice.example.com"`)

var ruleMetaNoSender = rules.Warning("meta.no-sender", "P1 §6.2.4",
	"A private call or a group notice names its sender too.",
	"Whether such a call may leave the sender out is for its profile to say. Most may not.").
	Fix("add meta.sender_did").
	Example(rules.Notice, "meta/sender_did", "")

var ruleMetaOperation = rules.Error("meta.operation-id", "P1 §6.2.6", badParams,
	"Whatever changes state has an operation_id.",
	"It is the idempotency key, by which a server tells a retry from a new request.").
	Fix("add a unique string, and keep it on every retry").
	Example(rules.Call("group.join"), "meta/operation_id", "")

var ruleMetaMessage = rules.Error("meta.message-id", "P1 §6.2.7", badParams,
	"A message has a message_id.",
	"Receivers recognise repeats by it, and replies refer to it. operation_id does not stand in for it.").
	Fix("add a unique string; it may equal operation_id").
	Example(rules.Send, "meta/message_id", "")

var ruleMetaContentType = rules.Error("meta.content-type", "P1 §6.2.10", badParams,
	"A message has a content_type, which is a media type.",
	"It describes the content in the body or, under E2EE, the encrypted envelope.").
	Fix("use text/plain for text, and application/json for payload").
	Example(rules.Send, "meta/content_type", `"text"`)

var ruleMetaNoOperation = rules.Warning("meta.no-operation-id", "P1 §6.2.6",
	"Fetching a key package or a ticket has an operation_id too.",
	"Either call may use something up, and the SDKs always send one.").
	Fix("add a unique string, and keep it on every retry").
	Example(rules.Ticket, "meta/operation_id", "")

var ruleMetaSameIDsE2EE = rules.Error("meta.same-ids-e2ee", "P5 §10.7", badParams,
	"Under direct E2EE, operation_id is the message_id.",
	"A retry must be the very same ciphertext, so it cannot have an identity of its own.").
	Fix("use the message_id for both").
	Example(rules.Encrypted, "meta/operation_id", `"op-7"`)

var ruleMetaSameIDs = rules.Warning("meta.same-ids", "P1 §6.2.6, §9.2",
	"A message's operation_id is its message_id.",
	"Two ids are valid, but only worth it where retries need their own identity.").
	Fix("use the message_id for both").
	Example(rules.Send, "meta/operation_id", `"op-7"`)

var ruleMetaNoCreated = rules.Warning("meta.no-created-at", "P1 §6.2.8",
	"meta has a created_at.",
	"It tells when the sender made the operation. It is no defence against replay.").
	Fix(`add the time, such as "2026-03-29T12:00:00Z"`).
	Example(rules.Send, "meta/created_at", "")

var ruleMetaCreated = rules.Error("meta.created-at", "P1 §6.2.8", badParams,
	"created_at is an RFC 3339 time.",
	"It needs a date, a time and a zone. Unix time is used only inside signatureInput.").
	Fix(`write it as "2026-03-29T12:00:00Z"`).
	Example(rules.Send, "meta/created_at", `1774785600`)

var ruleMetaVersionType = rules.Error("meta.anp-version", "P1 §6.2.1", badParams,
	"anp_version, if it is there, is a string.",
	`The number 1.0 is not the string "1.0".`).
	Fix("leave it out").
	Example(rules.Send, "meta/anp_version", `1.0`)

var ruleMetaVersion = rules.Note("meta.deprecated", "P1 §6.2.1",
	"anp_version is only kept for compatibility.",
	"The profile decides how a message is read. Revision 1.2 asks new senders to leave it out.").
	Fix("leave it out").
	Example(rules.Send, "meta/anp_version", `"1.0"`)

var ruleMetaTrace = rules.Error("meta.trace-id", "P1 §6.2.9, §12.1", badParams,
	"meta has no trace_id.",
	"It was withdrawn, so a receiver must refuse it like any unknown member.").
	Fix("rename it to x_trace_id, or trace at the transport").
	Example(rules.Send, "meta/trace_id", `"t-1"`)

func (l callLinter) metaMembers(usual *catalog.Method) {
	row := l.row
	signed := l.Auth.Get("origin_proof").Exists()
	l.target(signed)

	switch {
	case row != nil && row.Anonymous && !signed:
		l.metaField(nil, ruleMetaSender, "sender_did", aDID)
	case !signed && (row == nil || row.Name == "group.e2ee.notice"):
		l.metaField(ruleMetaNoSender, ruleMetaSender, "sender_did", aDID)
	default:
		l.metaField(ruleMetaSender, ruleMetaSender, "sender_did", aDID)
	}

	var forOperation, forMessage, forType *rules.Rule
	// No profile may give a standard name another meaning (P1 §11.3), so these apply under a private one too.
	switch kind := cmp.Or(row, usual); {
	case kind == nil:
	case kind.HasMessage:
		forOperation, forMessage, forType = ruleMetaOperation, ruleMetaMessage, ruleMetaContentType
	case kind.ChangesState:
		forOperation = ruleMetaOperation
	case kind.WantsOperationID:
		forOperation = ruleMetaNoOperation
	}
	operation := l.metaField(forOperation, ruleMetaOperation, "operation_id", anID)
	message := l.metaField(forMessage, ruleMetaMessage, "message_id", anID)
	if row != nil && row.Security == catalog.DirectEncrypted {
		l.agree(ruleMetaSameIDsE2EE, operation, message)
	} else if row != nil && row.HasMessage && !row.Notification {
		l.agree(ruleMetaSameIDs, operation, message)
	}
	contentType := l.metaField(forType, ruleMetaContentType, "content_type", anID)
	if l.valid(contentType) && mediaType(contentType) == "" {
		l.fault(ruleMetaContentType, contentType,
			"meta.content_type is %s, where a media type such as text/plain belongs", describe(contentType)).Code = 1009
	}
	l.metaField(ruleMetaNoCreated, ruleMetaCreated, "created_at", aTime)

	l.device("sender_device_id", row != nil && row.SenderDevice)
	l.device("recipient_device_id", row != nil && row.RecipientDevice)
	if version := l.metaField(nil, ruleMetaVersionType, "anp_version", aString); l.valid(version) {
		l.fault(ruleMetaVersion, version, "meta.anp_version is deprecated, and selects nothing").AtName()
	}
	if trace := l.meta.Get("trace_id"); trace.Exists() {
		l.fault(ruleMetaTrace, trace, `meta.trace_id is no longer a standard member; did you mean "x_trace_id"?`).
			AtName()
	}
}

// metaField judges one member of meta. It is optional if ifMissing is nil.
func (l callLinter) metaField(ifMissing, ifWrong *rules.Rule, name string, shape *catalog.Shape) wire.Value {
	member := l.meta.Get(name)
	if ifMissing != nil && !member.Exists() {
		member = l.required(ifMissing, l.meta, metaShape, name)
	}
	l.fits(ifWrong, member, shape)
	return member
}

var ruleMetaTarget = rules.Error("meta.target", "P1 §6.2.5", 1014,
	"meta.target is an object, unless the method is endpoint-local.",
	"A receiver must not guess the target, and an origin proof signs it.").
	Fix(`add "target": {"kind":…, "did":…}`).
	Example(rules.Send, "meta/target", `"did:example:bob"`)

var ruleTargetKind = rules.Error("meta.target-kind", "P1 §6.2.5.1", 1014,
	"The target's kind is the method's own: agent, group or service.",
	"Each method has one target mode. "+
		"group.create goes to the service, since the group does not exist yet, and a group's pushes go to an agent.").
	Example(rules.Create, "meta/target/kind", `"group"`)

var ruleTargetUnneeded = rules.Warning("meta.target-unneeded", "P1 §6.2.5.1",
	"anp.get_capabilities has no target.",
	"It is answered by whichever endpoint receives it. Some servers answer a target on it with 1014.").
	Fix("leave meta.target out").
	Example(rules.Capabilities, "meta/target", `{"kind":"service","did":"did:example:service"}`)

var ruleTargetDID = rules.Error("meta.target-did", "P1 §6.2.5", 1014,
	"The target is named by its DID.",
	"A URL, a handle or a key id is no DID.").
	Example(rules.Send, "meta/target/did", `"https://example.com/anp"`)

func (l callLinter) target(signed bool) {
	var ifMissing *rules.Rule
	if signed || l.row != nil && l.row.Target != "" {
		ifMissing = ruleMetaTarget
	}
	target := l.metaField(ifMissing, ruleMetaTarget, "target", anObject)
	if target.Kind() != wire.Object {
		return
	}
	kind := l.required(ruleTargetKind, target, targetShape, "kind")
	switch row := l.row; {
	case !l.fits(ruleTargetKind, kind, targetKinds), row == nil, kind.Is(row.Target):
	case row.Target == "" && kind.Is(catalog.Service):
		if !signed {
			l.fault(ruleTargetUnneeded, target, "%s is endpoint-local, and some servers refuse a target on it",
				row.Name).AtName()
		}
	case row.Target == "":
		l.fault(ruleTargetKind, kind, "%s is endpoint-local, so it cannot be addressed to the %s",
			row.Name, kind.Text()).Fix = "leave meta.target out"
	default:
		f := l.fault(ruleTargetKind, kind, "the target of %s has the kind %s, not %s",
			row.Name, row.Target, kind.Text())
		f.Expected = strconv.Quote(row.Target)
		if row.Target == catalog.Service {
			f.Fix = "address the serviceDid of the endpoint's ANPMessageService"
		}
	}
	l.fits(ruleTargetDID, l.required(ruleTargetDID, target, targetShape, "did"), aDID)
	l.noOthers(ruleMetaUnknown, target, targetShape)
}

var ruleDeviceMissing = rules.Error("meta.device-required", "P1 1.2 §6.2.4", 1015,
	"A .v2 E2EE call names its devices.",
	"Keys and sessions belong to devices there, and a receiver must not infer one.").
	Fix("add the device's id from the DID document's deviceManifest").
	Example(rules.EncryptedV2, "meta/recipient_device_id", "")

var ruleDeviceID = rules.Error("meta.device-id", "P1 1.2 §6.2.4", 1016,
	"A device id is a non-empty string.",
	"It must match an entry of the DID document's deviceManifest.").
	Example(rules.EncryptedV2, "meta/sender_device_id", `1`)

var ruleDeviceForbidden = rules.Error("meta.device-forbidden", "P1 1.2 §6.2.4", badParams,
	"Device ids appear only where a .v2 E2EE profile declares them.",
	"Every other call is addressed to a DID as a whole.").
	Fix("leave it out").
	Example(rules.Send, "meta/sender_device_id", `"device-1"`)

func (l callLinter) device(name string, declared bool) {
	if declared && l.version == catalog.V2 {
		l.metaField(ruleDeviceMissing, ruleDeviceID, name, anID)
		return
	}
	member := l.meta.Get(name)
	switch {
	case !member.Exists():
	case declared && l.version == catalog.AnyVersion,
		l.row == nil && !slices.Contains(plainProfiles, l.meta.Get("profile").Text()):
		l.fits(ruleDeviceID, member, anID)
	default:
		l.fault(ruleDeviceForbidden, member, "meta.%s is not allowed in this method under this profile", name).AtName()
	}
}

var plainProfiles = []string{catalog.CoreBinding, catalog.DirectBase, catalog.GroupBase, catalog.GroupBaseV2,
	catalog.Attachment}

func mediaType(v wire.Value) string {
	for _, usual := range [...]string{catalog.TextPlain, catalog.JSON} {
		if v.Is(usual) {
			return usual
		}
	}
	const longest = 1024
	contentType := v.Text()
	if len(contentType) > longest || !strings.Contains(contentType, "/") {
		return ""
	}
	name, _, _ := mime.ParseMediaType(contentType)
	return name
}

func isCipherType(contentType string) bool {
	return slices.Contains([]string{catalog.DirectInit, catalog.DirectCipher, catalog.DirectControl,
		catalog.GroupCipher}, contentType)
}
