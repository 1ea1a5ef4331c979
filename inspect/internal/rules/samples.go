package rules

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/sign"
)

// WithValue returns a text with the value at a pointer set or, given "", removed.
func WithValue(text []byte, pointer, value string) []byte {
	root, _ := wire.Parse(text)
	at, replacement := root.Find(pointer), []byte(value)
	if !at.Exists() || value == "" {
		edit := wire.Drop(pointer[strings.LastIndexByte(pointer, '/')+1:])
		if value != "" {
			edit.Value = replacement
		}
		at = at.Parent()
		replacement = at.Edit(edit)
	}
	start, end := at.Span()
	return slices.Concat(text[:start], replacement, text[end:])
}

// Base is a good message that examples start from.
type Base struct {
	Draft catalog.Draft
	// Result asks for the answer to the draft, and Alone for that answer without its request.
	Result, Alone bool
	// signed adds a proof that the method does not require.
	signed bool
	// literal is a message of another kind, which context describes.
	literal, context string
}

// Build says what the message is, and returns it. A result may come with its request.
func (b Base) Build() (context string, message, request []byte) {
	if b.literal != "" {
		return b.context, []byte(b.literal), nil
	}
	d := b.Draft
	d.CreatedAt = time.Date(2026, 3, 29, 12, 0, 0, 0, time.UTC)
	row := d.Row()
	if d.OperationID = "op-1"; row.HasMessage {
		d.OperationID = "msg-1"
	}
	if !row.Notification {
		d.ID = "req-1"
	}
	d = catalog.WithPlaceholders(d)
	call, _ := catalog.Build(d) // a test lints every one
	if b.signed || row.Proof == catalog.ProofRequired || row.Proof == catalog.ProofCopiedRequired {
		call = WithValue(call, "/params/auth", placeholderAuth(d.Sender))
	}
	if row.Proof == catalog.ProofCopiedRequired {
		call = WithValue(call, "/params/auth/origin_context", `{"created_at":"2026-03-29T12:00:00Z"}`)
	}

	under := ""
	if b.Draft.Profile != "" {
		under = " under " + d.Profile
	}
	if !b.Result {
		return cmp.Or(b.context, "a call of "+d.Method+under), call, nil
	}
	response := wire.NewObject(wire.SetText("jsonrpc", "2.0"), wire.SetText("id", d.ID),
		wire.Set("result", catalog.ResultTemplate(d)))
	if b.Alone {
		return "a result whose request is not known", response, nil
	}
	return "the result of " + d.Method + under, response, call
}

func placeholderAuth(sender string) string {
	zeros := func(size int) string { return ":" + base64.StdEncoding.EncodeToString(make([]byte, size)) + ":" }
	return string(wire.NewObject(wire.SetText("scheme", sign.Scheme), wire.Set("origin_proof", wire.NewObject(
		wire.SetText("contentDigest", "sha-256="+zeros(32)),
		wire.SetText("signatureInput", PlaceholderInput(sender+"#key-1")),
		wire.SetText("signature", "sig1="+zeros(64)),
	))))
}

// PlaceholderInput returns a signatureInput of the right form.
func PlaceholderInput(keyID string) string {
	return `sig1=("@method" "@target-uri" "content-digest");created=1774785600;keyid="` + keyID + `"`
}

// Call returns a call of a method under its usual profile.
func Call(method string) Base { return Under(method, "") }

// Under returns a call of a method under a profile.
func Under(method, profile string) Base {
	return Base{Draft: catalog.Draft{Method: method, Profile: profile}}
}

// Answer returns the result of a method.
func Answer(method string) Base {
	return Base{Draft: catalog.Draft{Method: method}, Result: true}
}

func sending(method, contentType, body, context string) Base {
	d := catalog.Draft{Method: method, ContentType: contentType, Body: []byte(body)}
	return Base{Draft: d, context: context}
}

func errorResponse(object string) Base {
	return Base{literal: `{"jsonrpc":"2.0","id":"req-1","error":` + object + `}`, context: "an error response"}
}

// Zeros is 32 bytes of base64url, as JSON.
const Zeros = `"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"`

const file = `"mime_type":"image/png","size":"116","digest":{"alg":"sha-256","value_b64u":` + Zeros +
	`},"access_info":{"object_uri":"https://example.com/1"},"encryption_info":{"mode":"none"}}`

// The messages that examples share.
var (
	Send         = Call("direct.send")
	Capabilities = Call("anp.get_capabilities")
	Create       = Call("group.create")
	Encrypted    = Under("direct.send", catalog.DirectE2EE)
	EncryptedV2  = Under("direct.send", catalog.DirectE2EEV2)
	Event        = Call("group.state_changed")
	Notice       = Call("group.e2ee.notice")
	Publish      = Call("group.e2ee.publish_key_package")
	Ticket       = Call("attachment.get_download_ticket")
	Accepted     = Answer("direct.send")
	Delivery     = Base{Draft: catalog.Draft{Method: "group.incoming"}, signed: true}
	Lone         = Base{Draft: catalog.Draft{Method: "direct.send"}, Result: true, Alone: true}

	JSON     = sending("direct.send", catalog.JSON, `{"payload":{"a":1}}`, "a JSON message")
	Binary   = sending("direct.send", "image/png", `{"payload_b64u":"aGk"}`, "a binary message")
	Manifest = sending("direct.send", catalog.Manifest,
		`{"payload":{"attachments":[{"attachment_id":"a",`+file+`,{"attachment_id":"b",`+file+`]}}`,
		`a manifest of the attachments "a" and "b"`)
	Commit = sending("attachment.commit_object", "",
		`{"attachment_id":"a","slot_id":"s","commit_token":"t","size":"116",`+
			`"digest":{"alg":"sha-256","value_b64u":`+Zeros+
			`},"object_encryption_mode":"object-e2ee","plaintext_size":"100"}`, "the commit of 100 encrypted bytes")
	Mentions = sending("group.send", catalog.JSON, `{"payload":{"text":"你好 @bob @all","mentions":[`+
		`{"id":"m1","range":{"start":3,"end":7,"unit":"unicode_code_point"},"target":{"kind":"agent","did":"did:example:bob"}},`+
		`{"id":"m2","range":{"start":8,"end":12,"unit":"unicode_code_point"},"target":{"kind":"group_selector","selector":"all"}}]}}`,
		`the group message "你好 @bob @all"`)
	Welcome = sending("group.e2ee.notice", "",
		`{"notice_type":"welcome-delivery","group_did":"did:example:alice","subject_did":"did:example:bob",`+
			`"group_state_ref":{"group_did":"did:example:alice","group_state_version":"2"},`+
			`"crypto_group_id_b64u":"aGk","epoch":"1","welcome_b64u":"aGk","ratchet_tree_b64u":"aGk"}`,
		"a welcome sent to did:example:bob")

	Refused   = errorResponse(`{"code":1007,"message":"No such agent","data":{"anp_code":"anp.target_not_found","retryable":false}}`)
	NotMember = errorResponse(`{"code":3000,"message":"Not a member","data":{"anp_code":"group.not_member","retryable":false}}`)
	Any       = Base{literal: `{"jsonrpc":"2.0","id":"req-1","result":{}}`, context: "any input"}
)
