package lint

import (
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/internal/sample"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// This file has the rules of the two payloads that ANP defines: attachment manifests and mentions.

// uniqueIDs reports each element of a list that repeats an id. It returns the ids, or nil if one is broken.
func (l walker) uniqueIDs(rule *rules.Rule, list wire.Value, name string) map[string]bool {
	ids, complete := map[string]bool{}, list.Kind() == wire.Array && !l.faulted[list]
	for element := range list.Children() {
		id := element.Get(name)
		if !l.sound(id) {
			complete = false
		} else if text := id.Text(); ids[text] {
			l.fault(rule, id, "the %s %s is used twice in this message", name, check.Describe(id))
		} else {
			ids[text] = true
		}
	}
	if !complete {
		return nil
	}
	return ids
}

var ruleAttachmentID = rules.Error("attachment.id", "P7 §7.2", codeBadParams,
	"No two attachments of a message share an id.",
	"Grants and tickets find an attachment by it.").
	WithExample(sample.Manifest, "/params/body/payload/attachments/1/attachment_id", `"a"`)

var ruleAttachmentPrimary = rules.Error("attachment.primary", "P7 §7.1", codeBadParams,
	"primary_attachment_id is one of the listed attachments.",
	"It picks the one to show first.").
	WithExample(sample.Manifest, "/params/body/payload/primary_attachment_id", `"c"`, `"a"`)

func (l walker) attachments(message wire.Value) {
	ids := l.uniqueIDs(ruleAttachmentID, message.Get("attachments"), "attachment_id")
	if primary := message.Get("primary_attachment_id"); ids != nil && l.sound(primary) && !ids[primary.Text()] {
		l.fault(ruleAttachmentPrimary, primary, "no attachment has the id %s", check.Describe(primary))
	}
}

var keyMembers = []string{"object_key_b64u", "nonce_b64u", "object_cipher"}

var ruleAttachmentMode = rules.Error("attachment.encryption", "P7 §8.1", 6013,
	"An object's key travels only in an encrypted message.",
	"In a transport-protected message, every service on the way could read the key.").
	WithFix("use the mode none, or send the manifest under an E2EE profile").
	WithExample(sample.Manifest, "/params/body/payload/attachments/0/encryption_info/mode", `"object-e2ee"`)

func (l walker) encryptionInfo(info wire.Value, shape *catalog.Shape) {
	switch mode := info.Get("mode"); {
	case mode.Is("none"):
		for _, name := range keyMembers {
			if member := info.Get(name); l.sound(member) {
				check.AtName(l.fault(ruleAttachmentMode, member, "the mode is none, so there is no %s", name), member).Fix = "leave the key material out"
				break
			}
		}
		l.blame(info.Get("plaintext_size"))
	case !mode.Is("object-e2ee"):
	case l.row != nil: // lint can read this manifest, so the message around it is not encrypted
		l.fault(ruleAttachmentMode, mode, "the object is encrypted, and its key travels in a message that is not")
	default:
		l.needAll(ruleFieldMissing, info, shape, mode, "object_cipher", "object_key_b64u", "nonce_b64u", "plaintext_size")
	}
}

var ruleAttachmentSize = rules.Error("attachment.size", "P7 §8.4", codeBadParams,
	"An encrypted object is 16 bytes longer than its plaintext.",
	"size counts the bytes as uploaded, which end in the cipher's tag.").
	WithExample(sample.Commit, "/params/body/size", `"100"`)

func (l walker) encryptedSize(size, plaintextSize wire.Value) {
	const tag = 16
	sealed, err := strconv.ParseUint(size.Text(), 10, 63)
	plain, plainErr := strconv.ParseUint(plaintextSize.Text(), 10, 63)
	if err == nil && plainErr == nil && l.sound(plaintextSize) && sealed != plain+tag {
		l.fault(ruleAttachmentSize, size, "size is %d, and %d bytes encrypt to %d", sealed, plain, plain+tag).Expected = `"` + strconv.FormatUint(plain+tag, 10) + `"`
	}
}

var ruleMentionID = rules.Error("mention.id", "P9 §5.4", 0,
	"No two mentions of a message share an id.",
	"A receiver ignores a mention that breaks a rule. "+
		"A server never refuses a message over one, so these findings have no code.").
	WithExample(sample.Mentions, "/params/body/payload/mentions/1/id", `"m1"`)

var ruleMentionRange = rules.Error("mention.range", "P9 §5.5", 0,
	"A mention's range is a non-empty part of the text, counted in code points.",
	"start is from 0 and end is exclusive. Bytes and UTF-16 units give larger numbers for Chinese text and emoji.").
	WithFix("count the code points of payload.text").
	WithExample(sample.Mentions, "/params/body/payload/mentions/1/range/end", `16`)

var ruleMentionOrder = rules.Warning("mention.order", "P9 §5.3",
	"Mentions are listed in the order of the text.",
	"A receiver can then mark them in one pass.").
	WithFix("sort them by range.start").
	WithExample(sample.Mentions, "/params/body/payload/mentions/1/range/start", `0`)

func (l walker) mentions(payload wire.Value) {
	if l.hasSeenEnough() {
		return
	}
	list := payload.Get("mentions")
	l.uniqueIDs(ruleMentionID, list, "id")
	text := content(payload.Get("text"))
	length, units := int64(utf8.RuneCount(text)), int64(0)
	for _, char := range string(text) {
		units += int64(utf16.RuneLen(char))
	}
	hasText := l.sound(payload.Get("text"))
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
	WithExample(sample.Mentions, "/params/body/payload/mentions/1/target/did", `"did:example:bob"`)

func (l walker) mentionTarget(target wire.Value, shape *catalog.Shape) {
	kind := target.Get("kind")
	if !l.sound(kind) {
		return
	}
	needed, excluded := "did", "selector"
	if kind.Is("group_selector") {
		needed, excluded = excluded, needed
	}
	if member := target.Get(excluded); l.sound(member) {
		check.AtName(l.fault(ruleMentionTarget, member, "a target of the kind %s has a %s, and no %s", kind.Text(), needed, excluded), member)
	} else {
		l.needAll(ruleFieldMissing, target, shape, kind, needed)
	}
}
