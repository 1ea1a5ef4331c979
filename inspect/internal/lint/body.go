package lint

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

var carriers = []string{"text", "payload", "payload_b64u"}

func carrier(body wire.Value) (member wire.Value) {
	for _, name := range carriers {
		if member = body.Get(name); member.Exists() {
			break
		}
	}
	return member
}

var ruleContentSecurity = rules.Error("content.security", "P1 §6.2.10", 1013,
	"Ciphertext travels under an E2EE profile, and plaintext under a base profile.",
	"The security profile, the content type and the body have to tell the same story.").
	Fix("use the E2EE profile and its security profile, or the type of the plain content").
	Example(rules.Encrypted, "body", `{"text":"hello"}`)

func (l callLinter) callBody() {
	l.place = place{l.row.Spec, cmp.Or(l.row.Body.Code, badParams)}
	contentType := l.meta.Get("content_type")
	switch {
	case l.row.Envelopes != nil:
		l.place.code = badParams
		l.encryptedBody(contentType)
	case l.row.HasMessage && isCipherType(mediaType(contentType)):
		l.fault(ruleContentSecurity, contentType, "%s is for ciphertext, and this profile carries none",
			describe(contentType))
		if carrier(l.body).Exists() {
			l.walk(l.body, l.row.Body)
		}
	default:
		l.walk(l.body, l.row.Body)
		if l.row.HasMessage {
			l.content(l.body, contentType, strings.HasPrefix(l.row.Name, "group."))
		}
	}
	l.receiptInPlace(l.body.Get("group_receipt"))
	l.place = place{}
}

var ruleContentUnusual = rules.Warning("content.unusual", "P1 1.2 §6.2.10",
	"A type beyond the standard ones describes bytes or text.",
	"Such a type is optional, and a server without it answers 1009. "+
		"Structured data is application/json, whatever it means to the application.").
	Fix("use application/json for a JSON object, and payload_b64u for bytes").
	Example(rules.JSON, "meta/content_type", `"application/x-order+json"`)

var ruleContentEnvelope = rules.Error("content.envelope", "P1 §6.2.10", 1009,
	"Under E2EE, content_type names the encrypted envelope.",
	"The content's own type goes inside the ciphertext, as application_content_type.").
	Example(rules.Call("group.e2ee.send"), "meta/content_type", `"text/plain"`)

func (l callLinter) encryptedBody(contentType wire.Value) {
	has := func(name string) bool { return l.body.Get(name).Exists() }
	shape := l.row.BodyFor(mediaType(contentType))
	if plain := carrier(l.body); plain.Exists() &&
		!slices.ContainsFunc([]string{"ciphertext_b64u", "private_message_b64u", "group_cipher_object"}, has) {
		if shape == nil && l.valid(contentType) {
			plain = contentType
		}
		l.fault(ruleContentSecurity, plain, "the message is unencrypted, under the security profile %s",
			l.row.Security).
			Fix = "encrypt the content, and send it as " + l.row.Envelopes[0].ContentType + "; or use the base profile"
		return
	}
	// The body says which envelope it is more surely than one string does.
	likely := l.row.Envelopes[0]
	isInit, isCipher := has("sender_ephemeral_pub_b64u"), has("ratchet_header")
	if init := l.row.BodyFor(catalog.DirectInit); init != nil && isInit && !isCipher {
		likely = catalog.Envelope{ContentType: catalog.DirectInit, Body: init}
	}
	swapped := shape != likely.Body && shape != nil && shape.Fields != nil && isInit != isCipher
	switch {
	case shape != nil && !swapped:
		if shape.Fields == nil {
			l.fault(ruleContentUnusual, contentType, "%s needs a negotiated extension, so its body is not checked",
				catalog.DirectControl).Fix = ""
		}
	case l.valid(contentType):
		f := l.fault(ruleContentEnvelope, contentType,
			"meta.content_type is %s, where the type of this encrypted envelope belongs", describe(contentType))
		f.Expected = `"` + likely.ContentType + `"`
		fallthrough
	default:
		shape = likely.Body
	}
	l.walk(l.body, shape)
}

// plaintext judges what an E2EE message has inside, for somebody who has it before encryption.
func (l walker) plaintext(root wire.Value) {
	l.place = place{catalog.Plaintext.Spec, 0}
	l.walk(root, catalog.Plaintext)
	l.content(root, root.Get("application_content_type"), !root.Get("conversation_id").Exists())
}

var ruleContentCarrier = rules.Error("content.carrier", "P1 §6.2.10, §13.4", badParams,
	"The content stands in the member that its type calls for.",
	"text/plain goes in text. application/json and attachment manifests go in payload, as an object.").
	Fix("change meta.content_type, or move the content").
	Example(rules.JSON, "body", `{"text":"{\"a\":1}"}`)

// content checks a message's carrier against its type, and looks into the two payloads that ANP defines.
// Any other payload is the application's.
func (l walker) content(body, contentType wire.Value, inGroup bool) {
	member := carrier(body)
	if !l.valid(contentType) || !member.Exists() || l.faulted[member] {
		return
	}
	name, media := member.Name(), mediaType(contentType)
	wanted := "payload"
	switch media {
	case catalog.JSON, catalog.Manifest:
	case catalog.TextPlain:
		wanted = "text"
	default:
		if name == "payload" || name == "text" && !strings.HasPrefix(media, "text/") {
			l.fault(ruleContentUnusual, contentType,
				"content of the type %s normally travels in payload_b64u, not in %s",
				describe(contentType), member.Name())
		}
		return
	}
	switch {
	case name != wanted:
		l.fault(ruleContentCarrier, member, "content of the type %s travels in %s, not in %s",
			media, wanted, member.Name()).AtName()
	case media == catalog.Manifest:
		l.walk(member, catalog.AttachmentMessage)
	case inGroup && member.Get("mentions").Kind() == wire.Array:
		// Mentions are for the receiver to judge: no server refuses a message over one (P9 §9.1).
		l.place.code = 0
		l.walk(member, catalog.MentionPayload)
	}
}

// uniqueIDs reports each element of a list that repeats an id. It returns the ids, or nil if one is broken.
func (l walker) uniqueIDs(rule *rules.Rule, list wire.Value, name string) map[string]bool {
	ids, complete := map[string]bool{}, list.Kind() == wire.Array && !l.faulted[list]
	for element := range list.Children() {
		id := element.Get(name)
		if !l.valid(id) {
			complete = false
		} else if text := id.Text(); ids[text] {
			l.fault(rule, id, "the %s %s is used twice in this message", name, describe(id))
		} else {
			ids[text] = true
		}
	}
	if !complete {
		return nil
	}
	return ids
}

var ruleAttachmentID = rules.Error("attachment.id", "P7 §7.2", badParams,
	"No two attachments of a message share an id.",
	"Grants and tickets find an attachment by it.").
	Example(rules.Manifest, "body/payload/attachments/1/attachment_id", `"a"`)

var ruleAttachmentPrimary = rules.Error("attachment.primary", "P7 §7.1", badParams,
	"primary_attachment_id is one of the listed attachments.",
	"It picks the one to show first.").
	Example(rules.Manifest, "body/payload/primary_attachment_id", `"c"`, `"a"`)

func (l walker) attachments(message wire.Value) {
	ids := l.uniqueIDs(ruleAttachmentID, message.Get("attachments"), "attachment_id")
	if primary := message.Get("primary_attachment_id"); ids != nil && l.valid(primary) && !ids[primary.Text()] {
		l.fault(ruleAttachmentPrimary, primary, "no attachment has the id %s", describe(primary))
	}
}

var keyMembers = []string{"object_key_b64u", "nonce_b64u", "object_cipher"}

var ruleAttachmentMode = rules.Error("attachment.encryption", "P7 §8.1", 6013,
	"An object's key travels only in an encrypted message.",
	"In a transport-protected message, every service on the way could read the key.").
	Fix("use the mode none, or send the manifest under an E2EE profile").
	Example(rules.Manifest, "body/payload/attachments/0/encryption_info/mode", `"object-e2ee"`)

func (l walker) encryptionInfo(info wire.Value, shape *catalog.Shape) {
	switch mode := info.Get("mode"); {
	case mode.Is("none"):
		for _, name := range keyMembers {
			if member := info.Get(name); l.valid(member) {
				l.fault(ruleAttachmentMode, member, "the mode is none, so there is no %s", name).AtName().
					Fix = "leave the key material out"
				break
			}
		}
		l.blame(info.Get("plaintext_size"))
	case !mode.Is("object-e2ee"):
	case l.row != nil: // lint can read this manifest, so the message around it is not encrypted
		l.fault(ruleAttachmentMode, mode, "the object is encrypted, and its key travels in a message that is not")
	default:
		l.needAll(ruleFieldMissing, info, shape, mode, "object_cipher", "object_key_b64u", "nonce_b64u",
			"plaintext_size")
	}
}

var ruleAttachmentSize = rules.Error("attachment.size", "P7 §8.4", badParams,
	"An encrypted object is 16 bytes longer than its plaintext.",
	"size counts the bytes as uploaded, which end in the cipher's tag.").
	Example(rules.Commit, "body/size", `"100"`)

func (l walker) encryptedSize(size, plaintextSize wire.Value) {
	const tag = 16
	sealed, err := strconv.ParseUint(size.Text(), 10, 63)
	plain, plainErr := strconv.ParseUint(plaintextSize.Text(), 10, 63)
	if err == nil && plainErr == nil && l.valid(plaintextSize) && sealed != plain+tag {
		l.fault(ruleAttachmentSize, size, "size is %d, and %d bytes encrypt to %d", sealed, plain, plain+tag).
			Expected = `"` + strconv.FormatUint(plain+tag, 10) + `"`
	}
}

var ruleMentionID = rules.Error("mention.id", "P9 §5.4", 0,
	"No two mentions of a message share an id.",
	"A receiver ignores a mention that breaks a rule. "+
		"A server never refuses a message over one, so these findings have no code.").
	Example(rules.Mentions, "body/payload/mentions/1/id", `"m1"`)

var ruleMentionRange = rules.Error("mention.range", "P9 §5.5", 0,
	"A mention's range is a non-empty part of the text, counted in code points.",
	"start is from 0 and end is exclusive. Bytes and UTF-16 units give larger numbers for Chinese text and emoji.").
	Fix("count the code points of payload.text").
	Example(rules.Mentions, "body/payload/mentions/1/range/end", `16`)

var ruleMentionOrder = rules.Warning("mention.order", "P9 §5.3",
	"Mentions are listed in the order of the text.",
	"A receiver can then mark them in one pass.").
	Fix("sort them by range.start").
	Example(rules.Mentions, "body/payload/mentions/1/range/start", `0`)

func (l walker) mentions(payload wire.Value) {
	if l.hasTooMany() {
		return
	}
	list := payload.Get("mentions")
	l.uniqueIDs(ruleMentionID, list, "id")
	text := content(payload.Get("text"))
	length, units := int64(utf8.RuneCount(text)), int64(0)
	for _, char := range string(text) {
		units += int64(utf16.RuneLen(char))
	}
	hasText := l.valid(payload.Get("text"))
	var previous int64
	for mention := range list.Children() {
		span := mention.Get("range")
		startAt, endAt := span.Get("start"), span.Get("end")
		start, hasStart := startAt.Int()
		end, hasEnd := endAt.Int()
		switch {
		case !hasStart || !hasEnd || l.faulted[span.Get("unit")] && span.Get("unit").Exists():
		case start < 0:
			l.fault(ruleMentionRange, startAt, "the range starts at %d, before the text", start)
		case end <= start:
			l.fault(ruleMentionRange, endAt, "the range from %d to %d is empty; end is exclusive", start, end)
		case hasText && end > length:
			f := l.fault(ruleMentionRange, endAt, "the range ends at %d, and the text has %d code points", end, length)
			if end <= units {
				f.Diagnosis = "it would fit if counted in UTF-16 units, as JavaScript and Java count"
			} else if end <= int64(len(text)) {
				f.Diagnosis = "it would fit if counted in bytes of UTF-8, as Go and Rust count"
			}
		case start < previous:
			l.fault(ruleMentionOrder, startAt, "this mention stands earlier in the text than the one before it")
		default:
			previous = start
		}
	}
}

var ruleMentionTarget = rules.Error("mention.target", "P9 §5.6", 0,
	"A mention is of one DID or of a selector, not both.",
	"The kinds human and agent have a did. The kind group_selector has a selector.").
	Example(rules.Mentions, "body/payload/mentions/1/target/did", `"did:example:bob"`)

func (l walker) mentionTarget(target wire.Value, shape *catalog.Shape) {
	kind := target.Get("kind")
	if !l.valid(kind) {
		return
	}
	needed, excluded := "did", "selector"
	if kind.Is("group_selector") {
		needed, excluded = excluded, needed
	}
	if member := target.Get(excluded); l.valid(member) {
		l.fault(ruleMentionTarget, member, "a target of the kind %s has a %s, and no %s",
			kind.Text(), needed, excluded).AtName()
	} else {
		l.needAll(ruleFieldMissing, target, shape, kind, needed)
	}
}
