package lint

import (
	"slices"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

var ruleGroupDID = rules.Error("group.state-ref", "P6 §7.4", badParams,
	"group_state_ref names the group that is addressed.",
	"It ties the MLS state to one group's membership.").
	Example(rules.Call("group.e2ee.send"), "body/group_state_ref/group_did", `"did:example:other"`)

func (l walker) relations(v wire.Value, shape *catalog.Shape) {
	switch shape.Name {
	case "group_receipt":
		l.signedObject(v, form.GroupReceipt, shape)
	case "prekey_bundle":
		l.signedObject(v, form.PrekeyBundle, shape)
		l.keyOfDID(v.Get("static_key_agreement_id"), v.Get("owner_did"))
	case "did_wba_binding":
		l.signedObject(v, form.DidBinding, shape)
		l.binding(v)
	case "group_key_package":
		l.ownedBy(v, v.Get("did_wba_binding").Get("agent_did"), v.Get("did_wba_binding").Get("device_id"))
	case "group_member":
		l.handlePair(v, shape)
	case "group event":
		l.groupEvent(v, shape)
	case "notice":
		l.notice(v, shape)
	case "init message":
		l.keyOfDID(v.Get("sender_static_key_agreement_id"), l.sender())
	case "attachment message":
		l.attachments(v)
	case "attachment":
		l.encryptedSize(v.Get("size"), v.Get("encryption_info").Get("plaintext_size"))
	case "encryption_info":
		l.encryptionInfo(v, shape)
	case "mention payload":
		l.mentions(v)
	case "mention target":
		l.mentionTarget(v, shape)
	case "capabilities":
		l.capabilities(v)
	}
	if shape.Field("group_state_ref") != nil {
		l.agree(ruleGroupDID, v.Get("group_state_ref").Get("group_did"), l.addressedGroup())
	}
	if v == l.body {
		l.bodyRelations(shape)
	}
}

func (l walker) addressedGroup() wire.Value {
	switch {
	case l.inResult:
		return l.Result.Get("group_did")
	case l.row != nil && l.row.Target == catalog.Group:
		return l.meta.Get("target").Get("did")
	}
	return l.body.Get("group_did")
}

var ruleIsSender = rules.Error("field.sender", anyProfile, badParams,
	"A member that stands for the caller equals meta.sender_did.",
	"Nobody asks for a download ticket, or rebinds a handle, on behalf of another.").
	Example(rules.Ticket, "body/requester_did", `"did:example:eve"`)

func (l walker) bodyRelations(shape *catalog.Shape) {
	body := l.body
	owned := func(name string) { l.ownedBy(body.Get(name), l.sender(), l.meta.Get("sender_device_id")) }
	switch l.row.Name {
	case "group.rebind_member":
		l.agree(ruleIsSender, body.Get("new_member_did"), l.sender())
	case "direct.e2ee.publish_prekey_bundle":
		owned("prekey_bundle")
	case "group.e2ee.publish_key_package":
		owned("group_key_package")
	case "group.e2ee.create":
		owned("creator_key_package")
	case "group.e2ee.add":
		l.ownedBy(body.Get("group_key_package"), body.Get("member_did"), body.Get("member_device_id"))
	case "attachment.create_slot":
		if mode := body.Get("object_encryption_mode"); mode.Is("object-e2ee") &&
			body.Get("intended_message_security_profile").Is(catalog.TransportProtected) {
			l.fault(ruleAttachmentMode, mode,
				"an encrypted object is meant for a transport-protected message, which cannot carry its key")
		}
	case "attachment.commit_object":
		if mode := body.Get("object_encryption_mode"); mode.Is("object-e2ee") {
			l.needAll(ruleFieldMissing, body, shape, mode, "plaintext_size")
			l.encryptedSize(body.Get("size"), body.Get("plaintext_size"))
		}
	case "attachment.get_download_ticket":
		l.agree(ruleIsSender, body.Get("requester_did"), l.sender()).Code = 6006
	}
}

var ruleOwner = rules.Error("e2ee.owner", anyProfile, 4001,
	"A prekey bundle or key package belongs to the agent and device that it is sent for.",
	"One publishes only one's own keys, adds a member with that member's, "+
		"and gets those of the peer that was asked for.").
	Example(rules.Publish, "meta/sender_did", `"did:example:eve"`)

func (l walker) ownedBy(object, did, device wire.Value) {
	code := catalog.KeyPackage.Code
	if object.Name() == "prekey_bundle" {
		code = catalog.PrekeyBundle.Code
	}
	l.agree(ruleOwner, object.Get("owner_did"), did).Code = code
	l.agree(ruleOwner, object.Get("owner_device_id"), device).Code = code
}

var ruleOwnKey = rules.Error("e2ee.key", anyProfile, badParams,
	"A key id belongs to the DID that uses it.",
	"A device's binding also names the very key that signs it.").
	Example(rules.Call("direct.e2ee.publish_prekey_bundle"), "body/prekey_bundle/static_key_agreement_id",
		`"did:example:eve#key-2"`)

func (l walker) keyOfDID(key, did wire.Value) {
	if l.valid(key) && l.valid(did) && !did.Is(didOf(key.Text())) {
		l.fault(ruleOwnKey, key, "%s is not a key of %s", path(key), path(did))
	}
}

var rulePlaceholder = rules.Error("field.placeholder", "P1 B.3", badParams,
	"A signed object leaves out what it does not have.",
	`null, "" and {} would be signed like any value, and a verifier that drops them gets other bytes.`).
	Fix("remove it, and sign the object again").
	Example(rules.Answer("group.add"), "/result/group_receipt/note", `null`)

// RuleObjectMissing is shared with proof.
var RuleObjectMissing = rules.Error("object.missing", "P1 B.1", 0,
	"A prekey_bundle or did_wba_binding has a proof.",
	"The proof is all that ties the keys inside to a DID.").
	Fix("sign it with `anpctl sign --object`").
	Example(rules.Publish, "body/group_key_package/did_wba_binding/proof", "")

// RuleObjectUnsigned is shared with proof.
var RuleObjectUnsigned = rules.Warning("object.unsigned", "P4 §7.9",
	"A group_receipt has a proof.",
	"It may go without one inside a single domain. Another domain can rely only on a signed receipt.").
	Fix("have the host sign it as the group").
	Example(rules.Answer("group.add"), "/result/group_receipt/proof", "")

// RuleObjectIssuer is shared with proof.
var RuleObjectIssuer = rules.Error("object.issuer", "P1 B.5", 0,
	"An object is signed by its issuer.",
	"That is group_did for a receipt, not the host's service DID; owner_did for a prekey bundle; and agent_did "+
		"for a binding.").
	Example(rules.Answer("group.add"), "/result/group_receipt/proof/verificationMethod", `"did:example:service#key-1"`)

func (l walker) signedObject(v wire.Value, kind *form.Kind, shape *catalog.Shape) {
	for member := range v.Children() {
		if raw := string(member.Raw()[:min(len(member.Raw()), 5)]); (raw == "null" || raw == `""` || raw == "{}") &&
			shape.Field(member.Name()) == nil {
			l.fault(rulePlaceholder, member, "%s is %s, in an object that is signed whole", path(member), raw)
		}
	}
	if !v.Get("proof").Exists() {
		rule := RuleObjectMissing
		if kind.ProofOptional {
			rule = RuleObjectUnsigned
		}
		_, f := l.need(rule, v, shape, "proof")
		f.Code, f.Spec = kind.Code, kind.Spec
		return
	}
	key, issuer := l.LintObjectProof(v).KeyAt, v.Get(kind.Issuer)
	if signer := didOf(key.Text()); signer != "" && l.valid(issuer) && !issuer.Is(signer) {
		f := l.fault(RuleObjectIssuer, issuer, "%s is %s, but the key belongs to %s",
			kind.Issuer, describe(issuer), check.ClipDID(signer)).Name("signer-mismatch")
		f.Code, f.Spec = kind.Code, kind.Spec
		l.blame(key)
	}
}

var ruleBindingWindow = rules.Error("e2ee.binding-window", "P6 §6.3", 5002,
	"A binding expires after it is issued.",
	"Otherwise it is valid at no time.").
	Example(rules.Publish, "body/group_key_package/did_wba_binding/expires_at", `"2025-03-29T12:00:00Z"`)

func (l walker) binding(v wire.Value) {
	method := v.Get("verification_method")
	l.keyOfDID(method, v.Get("agent_did"))
	if key := v.Get("proof").Get("verificationMethod"); v.Get("device_id").Exists() && didOf(key.Text()) != "" {
		l.agree(ruleOwnKey, method, key)
	}
	issued, hasStart := check.ReadTime(v.Get("issued_at"))
	if expires, hasEnd := check.ReadTime(v.Get("expires_at")); hasStart && hasEnd && expires.Before(issued) {
		l.fault(ruleBindingWindow, v.Get("expires_at"), "the binding expires before it was issued")
	}
}

// RepeatedByCarrier are the members of a receipt that the result or push around it may have too.
var RepeatedByCarrier = []string{"group_did", "group_state_version", "group_event_seq", "accepted_at", "operation_id",
	"message_id", "subject_method", "actor_did"}

var ruleObjectContext = rules.Error("object.context", "P4 §7.9", 3010,
	"A receipt agrees with the result or push that carries it.",
	"A genuine receipt for another operation vouches for nothing here. "+
		"The group, counters, ids, actor and time are compared.").
	Fix("refuse the message").
	Example(rules.Answer("group.send"), "/result/group_receipt/group_event_seq", `"2"`)

var ruleObjectPayloadDigest = rules.Warning("object.payload-digest", "P4 §7.9",
	"A receipt's payload_digest is the request's contentDigest.",
	"P4 does not define the field, but its examples and deployed servers use that value, and some refuse any other.").
	Example(rules.Delivery, "body/group_receipt/payload_digest", `"sha-256=:AAAA:"`)

func (l walker) receiptInPlace(receipt wire.Value) {
	if receipt.Kind() != wire.Object || l.faulted[receipt] {
		return
	}
	carrier := receipt.Parent()
	agree := func(name string, other wire.Value) {
		own := receipt.Get(name)
		ownTime, isTime := check.ReadTime(own)
		if otherTime, _ := check.ReadTime(other); !isTime || !ownTime.Equal(otherTime) {
			l.agree(ruleObjectContext, own, other)
		}
	}
	for _, name := range RepeatedByCarrier {
		agree(name, carrier.Get(name))
	}
	if l.row == nil || carrier != l.body || l.row.Name != "group.incoming" {
		return
	}
	agree("operation_id", l.meta.Get("operation_id"))
	agree("message_id", l.meta.Get("message_id"))
	agree("actor_did", l.sender())
	sent := "group.send"
	if l.row.Envelopes != nil {
		sent = "group.e2ee.send"
	}
	if method := receipt.Get("subject_method"); l.valid(method) && !method.Is(sent) {
		l.fault(ruleObjectContext, method, "the receipt is for %s, and this push delivers a %s", describe(method), sent)
	}
	l.agree(ruleObjectPayloadDigest, receipt.Get("payload_digest"), l.Auth.Get("origin_proof").Get("contentDigest"))
}

func (l walker) handlePair(v wire.Value, shape *catalog.Shape) {
	for _, name := range []string{"member_handle", "handle_binding_generation"} {
		if member := v.Get(name); l.version != catalog.V2 && l.valid(member) {
			l.needAll(ruleFieldMissing, v, shape, member, "member_handle", "handle_binding_generation")
			return
		}
	}
}

var ruleGroupSender = rules.Error("group.event-sender", "P4 §8.11", badParams,
	"The sender of group.state_changed is the group.",
	"The member who caused the change is actor_did.").
	Example(rules.Event, "meta/sender_did", `"did:example:host"`)

var ruleGroupEvent = rules.Error("group.event", "P4 §7.10", badParams,
	"An event's method and status fit its type.",
	"A member-left event, for one, comes from group.leave and leaves the member as left.").
	Example(rules.Event, "body/subject_method", `"group.leave"`)

func (l walker) groupEvent(v wire.Value, shape *catalog.Shape) {
	l.agree(ruleGroupSender, l.sender(), v.Get("group_did"))
	kind := v.Get("event_type")
	i := slices.IndexFunc(catalog.Events, func(e catalog.Event) bool { return kind.Is(e.Type) })
	if i < 0 {
		return
	}
	event := &catalog.Events[i]
	if event.Only != catalog.AnyVersion && l.version != catalog.AnyVersion && event.Only != l.version {
		l.fault(ruleFieldVersion, kind, "the event %s exists only under the .v%d profile", event.Type, event.Only)
		return
	}
	l.needAll(ruleFieldMissing, v, shape, kind, event.Must...)
	l.needAll(ruleFieldRecommended, v, shape, kind, event.Should...)
	if method := v.Get("subject_method"); l.valid(method) && !slices.ContainsFunc(event.Methods, method.Is) {
		l.fault(ruleGroupEvent, method, "a %s event comes from %s, not %s",
			event.Type, listed(event.Methods), describe(method))
	}
	if status := v.Get("membership_status"); event.Status != "" && l.valid(status) && !status.Is(event.Status) {
		l.fault(ruleGroupEvent, status, "after a %s event the member is %s, not %s",
			event.Type, event.Status, status.Text()).Expected = `"` + event.Status + `"`
	}
}

var ruleNoticeSender = rules.Warning("group.notice-sender", "P6 §12.2.2",
	"The sender of group.e2ee.notice is the group.",
	"The receiver authenticates the hop by the group's host.").
	Example(rules.Notice, "meta/sender_did", `"did:example:host"`)

var ruleNoticeWelcome = rules.Error("group.welcome", "P6 §12.4", 5009,
	"A welcome goes to the member and device that it is for.",
	"It carries the group's secrets, encrypted for one key package.").
	Example(rules.Welcome, "body/subject_did", `"did:example:carol"`)

func (l walker) notice(v wire.Value, shape *catalog.Shape) {
	l.agree(ruleNoticeSender, l.sender(), v.Get("group_did"))
	switch kind := v.Get("notice_type"); {
	case kind.Is("commit-delivery"):
		l.needAll(ruleFieldMissing, v, shape, kind, "commit_b64u")
	case kind.Is("welcome-delivery"):
		l.needAll(ruleFieldMissing, v, shape, kind, "welcome_b64u", "ratchet_tree_b64u")
		l.agree(ruleNoticeWelcome, v.Get("subject_did"), l.meta.Get("target").Get("did"))
		l.agree(ruleNoticeWelcome, v.Get("subject_device_id"), l.meta.Get("recipient_device_id"))
	}
}
