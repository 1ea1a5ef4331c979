package inspect

import (
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// This file has the rules of the two payloads that ANP defines: attachment manifests and mentions.

// uniqueIDs reports each element of a list that repeats an id. It returns the ids, or nil if one is broken.
func (l walker) uniqueIDs(rule *Rule, list wire.Value, name string) map[string]bool {
	ids, complete := map[string]bool{}, list.Kind() == wire.Array && !l.faulted[list]
	for element := range list.Children() {
		id := element.Get(name)
		if !l.sound(id) {
			complete = false
		} else if text := id.Text(); ids[text] {
			l.fault(rule, id, "the %s %s is used twice in this message", name, describeValue(id))
		} else {
			ids[text] = true
		}
	}
	if !complete {
		return nil
	}
	return ids
}

func (l walker) attachments(message wire.Value) {
	ids := l.uniqueIDs(ruleAttachmentID, message.Get("attachments"), "attachment_id")
	if primary := message.Get("primary_attachment_id"); ids != nil && l.sound(primary) && !ids[primary.Text()] {
		l.fault(ruleAttachmentPrimary, primary, "no attachment has the id %s", describeValue(primary))
	}
}

var keyMembers = []string{"object_key_b64u", "nonce_b64u", "object_cipher"}

func (l walker) encryptionInfo(info wire.Value, shape *catalog.Shape) {
	switch mode := info.Get("mode"); {
	case mode.Is("none"):
		for _, name := range keyMembers {
			if member := info.Get(name); l.sound(member) {
				atName(l.fault(ruleAttachmentMode, member, "the mode is none, so there is no %s", name), member).Fix = "leave the key material out"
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

func (l walker) encryptedSize(size, plaintextSize wire.Value) {
	const tag = 16
	sealed, err := strconv.ParseUint(size.Text(), 10, 63)
	plain, plainErr := strconv.ParseUint(plaintextSize.Text(), 10, 63)
	if err == nil && plainErr == nil && l.sound(plaintextSize) && sealed != plain+tag {
		l.fault(ruleAttachmentSize, size, "size is %d, and %d bytes encrypt to %d", sealed, plain, plain+tag).Expected = `"` + strconv.FormatUint(plain+tag, 10) + `"`
	}
}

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
		atName(l.fault(ruleMentionTarget, member, "a target of the kind %s has a %s, and no %s", kind.Text(), needed, excluded), member)
	} else {
		l.needAll(ruleFieldMissing, target, shape, kind, needed)
	}
}
