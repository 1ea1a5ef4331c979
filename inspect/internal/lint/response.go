package lint

import (
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

var responseShape = membersNamed(form.ResponseMembers...)

// responseLinter checks a response, and compares it with its request if that is known.
type responseLinter struct {
	walker
	asked      *report.Summary
	pairedByID bool
}

var ruleResponseOne = rules.Error("response.one-of", "P1 §5.6", 0,
	"A response has a result or an error, never both.",
	"A null counts as being there. Serialisers that write every field of a struct cause this.").
	Fix("leave the other one out").
	Example(rules.Accepted, "/error", `null`)

func (l responseLinter) response() {
	before := len(l.Findings)
	l.jsonrpc(responseShape)
	result, failure := l.Result, l.Error
	if result.Exists() && failure.Exists() {
		// A null beside the real one is the usual form of this fault, and is nothing more than that.
		surplus := result
		if failure.Kind() == wire.Null {
			surplus, failure = failure, wire.Value{}
		} else {
			result = wire.Value{}
		}
		l.fault(ruleResponseOne, surplus, "the response has both result and error").AtName()
	}
	l.responseID(failure)
	if failure.Exists() {
		l.errorObject(failure)
	} else {
		l.result(result)
	}
	l.envelopeMembers(responseShape)
	// Nobody answers a response, so its faults have no code.
	for i := range l.Findings[before:] {
		l.Findings[before+i].Code = 0
	}
}

var ruleResponseID = rules.Error("response.id", "P1 §5.6", 0,
	"A response has the id of its request, which is a string.",
	"Only an error about the id itself, or about a request that could not be read, may have another.").
	Example(rules.Accepted, "/id", `1`)

var ruleResponseNullID = rules.Warning("response.null-id", "P1 §5.6",
	"An error has a null id only if the request's could not be read.",
	"On a shared socket the caller cannot tell which request failed.").
	Fix("repeat the request's id").
	Example(rules.Refused, "/id", `null`)

func (l responseLinter) responseID(failure wire.Value) {
	id := l.required(ruleResponseID, l.Root, responseShape, "id")
	asked, _ := wire.Parse([]byte(l.asked.ID))
	code, _ := failure.Get("code").Int()
	switch {
	case !id.Exists():
	case failure.Exists() && id.Kind() == wire.Null:
		if !slices.Contains([]int64{-32700, -32600, -32603, 1000, 1004}, code) &&
			(!asked.Exists() || asked.Text() != "") {
			l.fault(ruleResponseNullID, id,
				"the id is null, although this error is not about a request that could not be read")
		}
	case failure.Exists() && (code == 1000 || code == -32600 || string(id.Raw()) == l.asked.ID):
		// It may repeat the very id that it refuses.
	case l.fits(ruleResponseID, id, anID) && asked.Text() != "" && !id.Is(asked.Text()):
		l.fault(ruleResponseID, id, "the id is not the request's").Expected = describe(asked)
	}
}

func (l responseLinter) result(result wire.Value) {
	l.inResult = true
	asked := l.asked
	if l.row = catalog.Lookup(asked.Method, asked.Profile); l.row != nil && l.row.Result != nil &&
		!l.answersAnother(result) {
		l.version = catalog.VersionOf(asked.Profile)
		l.place.spec = l.row.Spec
		l.walk(result, l.row.Result)
		l.echoes(result)
	} else if l.row = nil; looksLikeCapabilities(result) {
		l.walk(result, catalog.Default("anp.get_capabilities").Result)
	} else {
		l.unknownResult(result)
	}
	l.receiptInPlace(result.Get("group_receipt"))
	l.place = place{}
}

func looksLikeCapabilities(result wire.Value) bool {
	has := func(name string) bool { return result.Get(name).Exists() }
	return has("supported_profiles") || has("supported_security_profiles") ||
		has("service_did") && (has("limits") || has("supported_content_types"))
}

var ruleResultOther = rules.Warning("result.other-method", "P1 §5.6",
	"A result is that of the method whose request has its id.",
	"Either the server mixed up its answers, or the input joins two conversations that use the same ids. "+
		"The result is judged as if it stood alone.").
	Example(rules.Answer("anp.get_capabilities"), "/result", `{"accepted":true}`)

func (l responseLinter) answersAnother(result wire.Value) bool {
	if !l.pairedByID || result.Kind() != wire.Object || result.Count() == 1 {
		return false
	}
	for member := range result.Children() {
		if name := member.Name(); catalog.ResultMember(name) == nil || l.row.Result.Field(name) != nil {
			return false
		}
	}
	l.fault(ruleResultOther, result, "an earlier %s has this id, but this is the result of another method", l.row.Name)
	return true
}

var ruleResultEcho = rules.Error("result.echo", anyProfile, 0,
	"A result repeats its request's ids, sender and target.",
	"A result that names another message, group or agent confirms something that was not asked. "+
		"This is checked when the request is known, as in a stream that contains both.").
	Example(rules.Accepted, "/result/message_id", `"msg-2"`)

func (l responseLinter) echoes(result wire.Value) {
	asked := l.asked
	echo := func(member wire.Value, what, want string) {
		if want != "" && l.valid(member) && !member.Is(want) {
			l.fault(ruleResultEcho, member, "%s is not the request's %s", path(member), what).
				Expected = safetext.Quote(want)
		}
	}
	defined := func(name string) wire.Value {
		if l.row.Result.Field(name) == nil {
			return wire.Value{}
		}
		return result.Get(name)
	}
	echo(defined("message_id"), "message_id", asked.MessageID)
	echo(defined("operation_id"), "operation_id", asked.OperationID)
	for _, name := range []string{"creator_did", "leaver_did", "owner_did"} {
		echo(defined(name), "sender", asked.Sender)
	}
	switch l.row.Target {
	case catalog.Agent:
		echo(result.Get("target_did"), "target", asked.Target)
	case catalog.Group:
		echo(result.Get("group_did"), "target", asked.Target)
	}
	switch l.row.Name {
	case "group.join", "group.rebind_member":
		echo(result.Get("member_did"), "sender", asked.Sender)
	case "attachment.get_download_ticket":
		echo(result.Get("ticket_binding").Get("requester_did"), "sender", asked.Sender)
	case "direct.e2ee.get_prekey_bundle":
		l.ownedBy(result.Get("prekey_bundle"), result.Get("target_did"), result.Get("target_device_id"))
	case "group.e2ee.get_key_package":
		l.ownedBy(result.Get("group_key_package"), result.Get("target_did"), result.Get("target_device_id"))
	}
	if l.row.Name == "group.join" || l.row.Name == "group.add" {
		l.handlePair(result, l.row.Result)
	}
	receipt := defined("group_receipt")
	echo(receipt.Get("subject_method"), "method", asked.Method)
	echo(receipt.Get("actor_did"), "sender", asked.Sender)
	if !result.Get("operation_id").Exists() {
		echo(receipt.Get("operation_id"), "operation_id", asked.OperationID)
	}
}

var ruleResultUnusual = rules.Warning("result.unusual", "P3–P7",
	"A result's member has the type that its name has in standard results.",
	"The request is not known, so this may be the result of a private method, which may do as it likes.").
	Fix("lint the request and its response in one stream, to be sure").
	Example(rules.Lone, "/result/accepted_at", `1774785600`)

func (l responseLinter) unknownResult(result wire.Value) {
	for member := range result.Children() {
		switch shape := catalog.ResultMember(member.Name()); {
		case shape == nil:
			l.extraInResult(member)
		case member.Kind() == wire.Null:
		case shape.Type == catalog.Decimal, shape.Type == catalog.Base64URL, shape.Code != 0:
			l.walk(member, shape)
		case shape.Type != catalog.True || member.Kind() != wire.Bool:
			l.fits(ruleResultUnusual, member, shape)
		}
	}
}

var ruleResultCounter = rules.Warning("result.counter", "P1 §7.3",
	"A result's own counters are decimal strings too.",
	"A result may have members that no profile defines. This one's name suggests a counter or a sequence number.").
	Fix(`write digits in a string, such as "42"`).
	Example(rules.Accepted, "/result/server_seq", `7`, `"7"`)

func (l walker) extraInResult(member wire.Value) {
	name := member.Name()
	ends := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	switch {
	case member.Kind() == wire.String && ends("_b64u"):
		l.fits(ruleFieldBase64, member, anyBytes)
	case member.Kind() == wire.Number && slices.ContainsFunc([]string{"_seq", "_count", "epoch", "generation"}, ends):
		l.fits(ruleResultCounter, member, aDecimal)
	}
}

var ruleCapabilitiesCore = rules.Warning("result.core-profile", "P1 §8.2.2",
	"The capabilities list anp.core.binding.v1.",
	"Every endpoint has that profile, and a caller may check for it.").
	Fix("add it to supported_profiles").
	Example(rules.Answer("anp.get_capabilities"), "/result/supported_profiles", `["anp.direct.base.v1"]`,
		`["anp.core.binding.v1","anp.direct.base.v1"]`)

func (l walker) capabilities(result wire.Value) {
	profiles := result.Get("supported_profiles")
	core, valid := false, profiles.Kind() == wire.Array && !l.faulted[profiles]
	if valid {
		for profile := range profiles.Children() {
			valid = l.valid(profile) && l.isProfileID(profile, "") && valid
			core = core || profile.Is(catalog.CoreBinding)
		}
	}
	if valid && !core {
		l.fault(ruleCapabilitiesCore, profiles, "supported_profiles lacks %s, which this very answer belongs to",
			catalog.CoreBinding)
	}
	if limits := result.Get("limits"); limits.Kind() == wire.Object {
		for limit := range limits.Children() {
			if limit.Kind() == wire.Number || strings.HasSuffix(limit.Name(), "_bytes") {
				l.fits(ruleFieldDecimal, limit, aDecimal)
			}
		}
	}
}
