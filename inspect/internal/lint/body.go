package lint

import (
	"cmp"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/internal/sample"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

var carriers = []string{"text", "payload", "payload_b64u"}

// carrier returns the first member of a body that holds content.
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
	WithFix("use the E2EE profile and its security profile, or the type of the plain content").
	WithExample(sample.Encrypted, "/params/body", `{"text":"hello"}`)

func (l callLinter) callBody() {
	l.place = place{l.row.Spec, cmp.Or(l.row.Body.Code, codeBadParams)}
	contentType := l.meta.Get("content_type")
	switch {
	case l.row.Envelopes != nil:
		l.place.code = codeBadParams
		l.encryptedBody(contentType)
	case l.row.BearsMessage && isCipherType(mediaType(contentType)):
		l.fault(ruleContentSecurity, contentType, "%s is for ciphertext, and this profile carries none", check.Describe(contentType))
		if carrier(l.body).Exists() {
			l.walk(l.body, l.row.Body)
		}
	default:
		l.walk(l.body, l.row.Body)
		if l.row.BearsMessage {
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
	WithFix("use application/json for a JSON object, and payload_b64u for bytes").
	WithExample(sample.JSON, "/params/meta/content_type", `"application/x-order+json"`)

var ruleContentEnvelope = rules.Error("content.envelope", "P1 §6.2.10", 1009,
	"Under E2EE, content_type names the encrypted envelope.",
	"The content's own type goes inside the ciphertext, as application_content_type.").
	WithExample(sample.Of("group.e2ee.send"), "/params/meta/content_type", `"text/plain"`)

func (l callLinter) encryptedBody(contentType wire.Value) {
	has := func(name string) bool { return l.body.Get(name).Exists() }
	shape := l.row.BodyFor(mediaType(contentType))
	if plain := carrier(l.body); plain.Exists() && !slices.ContainsFunc([]string{"ciphertext_b64u", "private_message_b64u", "group_cipher_object"}, has) {
		if shape == nil && l.sound(contentType) {
			plain = contentType
		}
		l.fault(ruleContentSecurity, plain, "the message is in the clear, under the security profile %s", l.row.Security).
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
			l.fault(ruleContentUnusual, contentType, "%s needs a negotiated extension, so its body is not checked", catalog.DirectControl).Fix = ""
		}
	case l.sound(contentType):
		f := l.fault(ruleContentEnvelope, contentType, "meta.content_type is %s, where the type of this encrypted envelope belongs", check.Describe(contentType))
		f.Expected = `"` + likely.ContentType + `"`
		fallthrough
	default:
		shape = likely.Body
	}
	l.walk(l.body, shape)
}

// plaintext judges what an E2EE message holds inside, for somebody who has it before encryption.
func (l walker) plaintext(root wire.Value) {
	l.place = place{catalog.Plaintext.Spec, 0}
	l.walk(root, catalog.Plaintext)
	l.content(root, root.Get("application_content_type"), !root.Get("conversation_id").Exists())
}

var ruleContentCarrier = rules.Error("content.carrier", "P1 §6.2.10, §13.4", codeBadParams,
	"The content stands in the member that its type calls for.",
	"text/plain goes in text. application/json and attachment manifests go in payload, as an object.").
	WithFix("change meta.content_type, or move the content").
	WithExample(sample.JSON, "/params/body", `{"text":"{\"a\":1}"}`)

// content holds a message's carrier to its type, and looks into the two payloads that ANP defines.
// Any other payload is the application's.
func (l walker) content(body, contentType wire.Value, inGroup bool) {
	member := carrier(body)
	if !l.sound(contentType) || !member.Exists() || l.faulted[member] {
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
			l.fault(ruleContentUnusual, contentType, "content of the type %s normally travels in payload_b64u, not in %s", check.Describe(contentType), member.Name())
		}
		return
	}
	switch {
	case name != wanted:
		check.AtName(l.fault(ruleContentCarrier, member, "content of the type %s travels in %s, not in %s", media, wanted, member.Name()), member)
	case media == catalog.Manifest:
		l.walk(member, catalog.AttachmentMessage)
	case inGroup && member.Get("mentions").Kind() == wire.Array:
		// Mentions are for the receiver to judge: no server refuses a message over one (P9 §9.1).
		l.place.code = 0
		l.walk(member, catalog.MentionPayload)
	}
}
