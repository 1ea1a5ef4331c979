package inspect

import (
	"cmp"
	"mime"
	"slices"
	"strconv"
	"strings"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/text/spelling"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

var targetKinds = &catalog.Shape{Type: catalog.Text, Values: []string{catalog.Agent, catalog.Group, catalog.Service}}

// chooseRow judges the profile and the security profile, and settles which row the message is held
// to. Where they are at odds with the method, it takes the row that the rest of the message fits.
func (l callLinter) chooseRow(usual *catalog.Method, hasMeta bool) {
	if !hasMeta {
		if usual != nil && len(catalog.ProfilesOf(usual.Name)) == len(usual.Profiles) {
			l.row = usual
		}
		return
	}
	profile := l.required(ruleMetaProfile, l.meta, metaShape, "profile")
	named := l.fits(ruleMetaProfile, profile, anID)
	if l.row = l.known; l.row == nil && usual != nil {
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
	if l.fits(ruleSecurityUnknown, security, catalog.SecurityProfile) && l.row != nil && l.row.Target != "" && !security.Is(l.row.Security) {
		l.otherSecurity(security)
	}
}

// otherProfile judges a profile that does not have the method, and reports whether it is a lawful,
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
		f := l.fault(ruleProfileUnknown, profile, "%s is no standard profile, so only the envelope is checked", safetext.Quote(id))
		if f.Fix = "use " + listed(candidates); near != "" {
			f.Message = safetext.Quote(id) + " is no standard profile; did you mean " + strconv.Quote(near) + "?"
		}
	default:
		l.fault(ruleMethodPrivate, profile, "%s is a private profile, so only the envelope is checked", safetext.Quote(id))
	}
	return true
}

// isProfileID requires one name that ends in a major version.
func (l *linter) isProfileID(profile wire.Value, near string) bool {
	id := content(profile)
	last := id[strings.LastIndexByte(string(id), '.')+1:]
	var f *draft
	switch {
	case slices.ContainsFunc(id, func(c byte) bool { return strings.IndexByte(" ,;+|&", c) >= 0 }):
		f = l.fault(ruleProfileID, profile, "%s is %s, where the id of exactly one profile belongs", path(profile), describeValue(profile))
	case len(last) == len(id) || len(last) == 0 || last[0] != 'v' || !isDecimal(last[1:]):
		f = l.fault(ruleProfileID, profile, "%s is %s, which does not end in a major version such as .v1", path(profile), describeValue(profile))
	default:
		return true
	}
	if near != "" {
		f.Expected = strconv.Quote(near)
	}
	return false
}

// rowByContent returns the row of a method whose security profile and content type the message has.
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

func (l callLinter) otherSecurity(security wire.Value) {
	row, fitting := l.row, l.rowByContent(l.row)
	// Under the first version of P6, a host delivers ciphertext with the notification of P4.
	if row.Name == "group.incoming" && row.Envelopes == nil && fitting != row && l.version == catalog.V1 {
		l.row = catalog.Lookup(row.Name, catalog.GroupE2EE)
		return
	}
	f := l.fault(ruleSecurityMethod, security, "%s is %s under this profile, not %s", row.Name, row.Security, security.Text())
	f.Spec, f.Expected = row.Spec, strconv.Quote(row.Security)
	if fitting != row {
		f.Expected, f.Fix = "", "the rest of the message fits "+listed(fitting.Profiles)+": set meta.profile to that"
		l.row, l.version = fitting, catalog.AnyVersion
	}
}

// metaMembers judges all of meta but the two profiles and unknown members.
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

	var forOperation, forMessage, forType *Rule
	// No profile may give a standard name another meaning (P1 §11.3), so these hold under a private one too.
	switch kind := cmp.Or(row, usual); {
	case kind == nil:
	case kind.BearsMessage:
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
	} else if row != nil && row.BearsMessage && !row.Notification {
		l.agree(ruleMetaSameIDs, operation, message)
	}
	if contentType := l.metaField(forType, ruleMetaContentType, "content_type", anID); l.sound(contentType) && mediaType(contentType) == "" {
		l.fault(ruleMetaContentType, contentType, "meta.content_type is %s, where a media type such as text/plain belongs", describeValue(contentType)).Code = 1009
	}
	l.metaField(ruleMetaNoCreated, ruleMetaCreated, "created_at", aTime)

	l.device("sender_device_id", row != nil && row.SenderDevice)
	l.device("recipient_device_id", row != nil && row.RecipientDevice)
	if version := l.metaField(nil, ruleMetaVersionType, "anp_version", aString); l.sound(version) {
		atName(l.fault(ruleMetaVersion, version, "meta.anp_version is deprecated, and selects nothing"), version)
	}
	if trace := l.meta.Get("trace_id"); trace.Exists() {
		atName(l.fault(ruleMetaTrace, trace, `meta.trace_id is no longer a standard member; did you mean "x_trace_id"?`), trace)
	}
}

// metaField judges one member of meta. It is optional if ifMissing is nil.
func (l callLinter) metaField(ifMissing, ifWrong *Rule, name string, shape *catalog.Shape) wire.Value {
	member := l.meta.Get(name)
	if ifMissing != nil && !member.Exists() {
		member = l.required(ifMissing, l.meta, metaShape, name)
	}
	l.fits(ifWrong, member, shape)
	return member
}

func (l callLinter) target(signed bool) {
	var ifMissing *Rule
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
			atName(l.fault(ruleTargetUnneeded, target, "%s is endpoint-local, and some servers refuse a target on it", row.Name), target)
		}
	case row.Target == "":
		l.fault(ruleTargetKind, kind, "%s is endpoint-local, so it cannot be addressed to the %s", row.Name, kind.Text()).Fix = "leave meta.target out"
	default:
		f := l.fault(ruleTargetKind, kind, "the target of %s has the kind %s, not %s", row.Name, row.Target, kind.Text())
		f.Expected = strconv.Quote(row.Target)
		if row.Target == catalog.Service {
			f.Fix = "address the serviceDid of the endpoint's ANPMessageService"
		}
	}
	l.fits(ruleTargetDID, l.required(ruleTargetDID, target, targetShape, "did"), aDID)
	l.noOthers(ruleMetaUnknown, target, targetShape)
}

func (l callLinter) device(name string, declared bool) {
	if declared && l.version == catalog.V2 {
		l.metaField(ruleDeviceMissing, ruleDeviceID, name, anID)
		return
	}
	member := l.meta.Get(name)
	switch {
	case !member.Exists():
	case declared && l.version == catalog.AnyVersion, l.row == nil && !slices.Contains(plainProfiles, l.meta.Get("profile").Text()):
		l.fits(ruleDeviceID, member, anID)
	default:
		atName(l.fault(ruleDeviceForbidden, member, "meta.%s has no place in this method under this profile", name), member)
	}
}

var plainProfiles = []string{catalog.CoreBinding, catalog.DirectBase, catalog.GroupBase, catalog.GroupBaseV2, catalog.Attachment}

// mediaType returns a content type in lower case and without parameters, or "" if it is none.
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
	return slices.Contains([]string{catalog.DirectInit, catalog.DirectCipher, catalog.DirectControl, catalog.GroupCipher}, contentType)
}
