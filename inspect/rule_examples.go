package inspect

import (
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// examples is a function, not a variable, so that it costs nothing until it is wanted.
func examples() []exampleEdit {
	under := func(method, profile string) exampleBase {
		return exampleBase{draft: catalog.Draft{Method: method, Profile: profile}}
	}
	of := func(method string) exampleBase { return under(method, "") }
	answer := func(method string) exampleBase {
		return exampleBase{draft: catalog.Draft{Method: method}, result: true}
	}
	sending := func(method, contentType, body, context string) exampleBase {
		return exampleBase{draft: catalog.Draft{Method: method, ContentType: contentType, Body: []byte(body)}, context: context}
	}
	failure := func(object string) exampleBase {
		return exampleBase{literal: `{"jsonrpc":"2.0","id":"req-1","error":` + object + `}`, context: "an error response"}
	}
	input := func(keyID string) string { return string(wire.Quote(placeholderInput(keyID))) }
	const (
		meta, body = "/params/meta", "/params/body"
		proof      = "/params/auth/origin_proof"
		receipt    = "/result/group_receipt"
		entry      = body + "/payload/attachments/0"
		mention    = body + "/payload/mentions/1"
		zeros32    = `"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"`
		file       = `"mime_type":"image/png","size":"116","digest":{"alg":"sha-256","value_b64u":` + zeros32 +
			`},"access_info":{"object_uri":"https://example.com/1"},"encryption_info":{"mode":"none"}}`
	)
	var (
		send, caps, create = of("direct.send"), of("anp.get_capabilities"), of("group.create")
		sealed, sealedV2   = under("direct.send", catalog.DirectE2EE), under("direct.send", catalog.DirectE2EEV2)
		event, notice      = of("group.state_changed"), of("group.e2ee.notice")
		publish, ticket    = of("group.e2ee.publish_key_package"), of("attachment.get_download_ticket")
		accepted, lone     = answer("direct.send"), exampleBase{draft: catalog.Draft{Method: "direct.send"}, result: true, alone: true}

		json     = sending("direct.send", catalog.JSON, `{"payload":{"a":1}}`, "a JSON message")
		binary   = sending("direct.send", "image/png", `{"payload_b64u":"aGk"}`, "a binary message")
		manifest = sending("direct.send", catalog.Manifest,
			`{"payload":{"attachments":[{"attachment_id":"a",`+file+`,{"attachment_id":"b",`+file+`]}}`, `a manifest of the attachments "a" and "b"`)
		commit = sending("attachment.commit_object", "", `{"attachment_id":"a","slot_id":"s","commit_token":"t","size":"116",`+
			`"digest":{"alg":"sha-256","value_b64u":`+zeros32+`},"object_encryption_mode":"object-e2ee","plaintext_size":"100"}`, "the commit of 100 encrypted bytes")
		mentions = sending("group.send", catalog.JSON, `{"payload":{"text":"你好 @bob @all","mentions":[`+
			`{"id":"m1","range":{"start":3,"end":7,"unit":"unicode_code_point"},"target":{"kind":"agent","did":"did:example:bob"}},`+
			`{"id":"m2","range":{"start":8,"end":12,"unit":"unicode_code_point"},"target":{"kind":"group_selector","selector":"all"}}]}}`,
			`the group message "你好 @bob @all"`)
		welcome = sending("group.e2ee.notice", "", `{"notice_type":"welcome-delivery","group_did":"did:example:alice","subject_did":"did:example:bob",`+
			`"group_state_ref":{"group_did":"did:example:alice","group_state_version":"2"},"crypto_group_id_b64u":"aGk","epoch":"1","welcome_b64u":"aGk","ratchet_tree_b64u":"aGk"}`,
			"a welcome sent to did:example:bob")

		refused   = failure(`{"code":1007,"message":"No such agent","data":{"anp_code":"anp.target_not_found","retryable":false}}`)
		notMember = failure(`{"code":3000,"message":"Not a member","data":{"anp_code":"group.not_member","retryable":false}}`)
	)
	return []exampleEdit{
		{ruleJSONRPC, send, "/jsonrpc", `2.0`, ""},
		{ruleMessageKind, accepted, "/result", absent, ""},
		{ruleNoMessage, exampleBase{literal: `{"jsonrpc":"2.0","id":"req-1","result":{}}`, context: "any input"}, "", `{"id":"did:web:example.com","verificationMethod":[]}`, ""},
		{ruleRequestID, send, "/id", `1`, ""},
		{ruleNotification, send, "/id", absent, ""},
		{rulePushID, of("direct.incoming"), "/id", `"req-1"`, ""},
		{ruleEnvelopeMember, send, "/trace", `"t-1"`, ""},
		{ruleEnvelopeCase, send, "/params/Body", `{"text":"forged"}`, ""},
		{ruleMethodName, send, "/method", `"direct/send"`, ""},
		{ruleMethodReserved, send, "/method", `"rpc.send"`, ""},
		{ruleMethodStyle, send, "/method", `"direct_send"`, ""},
		{ruleMethodPrefix, send, "/method", `"direct.sned"`, ""},
		{ruleMethodLabel, of("group.leave"), "/method", `"group.member_did_update"`, ""},
		{ruleMethodPrivate, send, "/method", `"acme.ping"`, ""},
		{ruleParams, send, "/params", `["did:example:bob","hello"]`, ""},
		{ruleParamsParts, caps, body, absent, ""},
		{ruleParamsMember, send, "/params/client", `"my-agent/1.0"`, ""},
		{ruleAuthObject, caps, "/params/auth", `null`, ""},
		{ruleAuthUnknown, send, "/params/auth/token", `"abc"`, ""},
		{ruleAuthKeyID, send, proof + "/signatureInput", input("#key-1"), ""},
		{ruleAuthForbidden, sealed, "/params/auth", `{"scheme":"anp-rfc9421-origin-proof-v1"}`, ""},
		{ruleAuthUnneeded, of("group.leave"), "/method", `"group.get_info"`, ""},
		{ruleAuthContext, under("group.incoming", catalog.GroupE2EEV2), "/params/auth/origin_context/extra_meta", `{"sender_did":"did:example:eve"}`, `{"x_trace_id":"t-1"}`},

		{ruleMetaProfile, send, meta + "/profile", absent, ""},
		{ruleProfileID, send, meta + "/profile", `"anp.direct.base"`, ""},
		{ruleProfileMethod, send, meta + "/profile", `"anp.core.binding.v1"`, ""},
		{ruleProfileUnknown, send, meta + "/profile", `"anp.direct.base.v2"`, ""},
		{ruleMetaSecurity, send, meta + "/security_profile", absent, ""},
		{ruleSecurityUnknown, send, meta + "/security_profile", `"tls"`, ""},
		{ruleSecurityMethod, send, meta + "/security_profile", `"direct-e2ee"`, ""},
		{ruleMetaSender, send, meta + "/sender_did", `"alice.example.com"`, ""},
		{ruleMetaNoSender, notice, meta + "/sender_did", absent, ""},
		{ruleMetaTarget, send, meta + "/target", `"did:example:bob"`, ""},
		{ruleTargetKind, create, meta + "/target/kind", `"group"`, ""},
		{ruleTargetDID, send, meta + "/target/did", `"https://example.com/anp"`, ""},
		{ruleTargetUnneeded, caps, meta + "/target", `{"kind":"service","did":"did:example:service"}`, ""},
		{ruleMetaOperation, of("group.join"), meta + "/operation_id", absent, ""},
		{ruleMetaNoOperation, ticket, meta + "/operation_id", absent, ""},
		{ruleMetaMessage, send, meta + "/message_id", absent, ""},
		{ruleMetaSameIDs, send, meta + "/operation_id", `"op-7"`, ""},
		{ruleMetaSameIDsE2EE, sealed, meta + "/operation_id", `"op-7"`, ""},
		{ruleMetaContentType, send, meta + "/content_type", `"text"`, ""},
		{ruleMetaCreated, send, meta + "/created_at", `1774785600`, ""},
		{ruleMetaNoCreated, send, meta + "/created_at", absent, ""},
		{ruleMetaVersionType, send, meta + "/anp_version", `1.0`, ""},
		{ruleMetaVersion, send, meta + "/anp_version", `"1.0"`, ""},
		{ruleMetaTrace, send, meta + "/trace_id", `"t-1"`, ""},
		{ruleMetaUnknown, send, meta + "/priority", `"high"`, ""},
		{ruleDeviceMissing, sealedV2, meta + "/recipient_device_id", absent, ""},
		{ruleDeviceID, sealedV2, meta + "/sender_device_id", `1`, ""},
		{ruleDeviceForbidden, send, meta + "/sender_device_id", `"device-1"`, ""},

		{ruleFieldMissing, of("group.remove"), body + "/member_did", absent, ""},
		{ruleFieldRecommended, create, body + "/group_profile", absent, ""},
		{ruleFieldType, json, body + "/payload", `"{\"a\":1}"`, ""},
		{ruleFieldValue, of("group.add"), body + "/role", `"moderator"`, `"admin"`},
		{ruleFieldUnusual, create, body + "/group_profile/discoverability", `"hidden"`, `"private"`},
		{ruleFieldDecimal, create, body + "/group_policy/max_members", `500`, `"500"`},
		{ruleFieldTime, accepted, "/result/accepted_at", `"2026-03-29 12:00:00"`, ""},
		{ruleFieldBase64, binary, body + "/payload_b64u", `"aGk="`, ""},
		{ruleFieldDID, of("group.add"), body + "/member_did", `"did:example:bob#key-1"`, ""},
		{ruleFieldURL, manifest, entry + "/access_info/object_uri", `"http://example.com/1"`, ""},
		{ruleFieldExclusive, send, body + "/payload", `{}`, ""},
		{ruleFieldUnknown, of("group.send"), body + "/conversation_id", `"c-1"`, ""},
		{ruleFieldUnlisted, of("attachment.abort_object"), body + "/reason", `"cancelled"`, ""},
		{ruleFieldForbidden, of("attachment.create_slot"), body + "/object_key_b64u", zeros32, ""},
		{ruleFieldVersion, under("group.join", catalog.GroupBaseV2), body + "/member_handle", `"alice.example.com"`, ""},
		{ruleFieldDevice, accepted, "/result/recipient_device_id", `"device-2"`, ""},
		{rulePlaceholder, answer("group.add"), receipt + "/note", `null`, ""},
		{ruleIsSender, ticket, body + "/requester_did", `"did:example:eve"`, ""},
		{ruleContentCarrier, json, body, `{"text":"{\"a\":1}"}`, ""},
		{ruleContentUnusual, json, meta + "/content_type", `"application/x-order+json"`, ""},
		{ruleContentSecurity, sealed, body, `{"text":"hello"}`, ""},
		{ruleContentEnvelope, of("group.e2ee.send"), meta + "/content_type", `"text/plain"`, ""},

		{ruleGroupDID, of("group.e2ee.send"), body + "/group_state_ref/group_did", `"did:example:other"`, ""},
		{ruleGroupSender, event, meta + "/sender_did", `"did:example:host"`, ""},
		{ruleGroupEvent, event, body + "/subject_method", `"group.leave"`, ""},
		{ruleNoticeSender, notice, meta + "/sender_did", `"did:example:host"`, ""},
		{ruleNoticeWelcome, welcome, body + "/subject_did", `"did:example:carol"`, ""},
		{ruleOwner, publish, meta + "/sender_did", `"did:example:eve"`, ""},
		{ruleOwnKey, of("direct.e2ee.publish_prekey_bundle"), body + "/prekey_bundle/static_key_agreement_id", `"did:example:eve#key-2"`, ""},
		{ruleBindingWindow, publish, body + "/group_key_package/did_wba_binding/expires_at", `"2025-03-29T12:00:00Z"`, ""},
		{ruleAttachmentID, manifest, body + "/payload/attachments/1/attachment_id", `"a"`, ""},
		{ruleAttachmentPrimary, manifest, body + "/payload/primary_attachment_id", `"c"`, `"a"`},
		{ruleAttachmentMode, manifest, entry + "/encryption_info/mode", `"object-e2ee"`, ""},
		{ruleAttachmentSize, commit, body + "/size", `"100"`, ""},
		{ruleMentionID, mentions, mention + "/id", `"m1"`, ""},
		{ruleMentionRange, mentions, mention + "/range/end", `16`, ""},
		{ruleMentionOrder, mentions, mention + "/range/start", `0`, ""},
		{ruleMentionTarget, mentions, mention + "/target/did", `"did:example:bob"`, ""},

		{ruleResponseOne, accepted, "/error", `null`, ""},
		{ruleResponseID, accepted, "/id", `1`, ""},
		{ruleResponseNullID, refused, "/id", `null`, ""},
		{ruleResultEcho, accepted, "/result/message_id", `"msg-2"`, ""},
		{ruleResultOther, answer("anp.get_capabilities"), "/result", `{"accepted":true}`, ""},
		{ruleResultUnusual, lone, "/result/accepted_at", `1774785600`, ""},
		{ruleResultCounter, accepted, "/result/server_seq", `7`, `"7"`},
		{ruleCapabilitiesCore, answer("anp.get_capabilities"), "/result/supported_profiles", `["anp.direct.base.v1"]`, `["anp.core.binding.v1","anp.direct.base.v1"]`},
		{ruleErrorObject, refused, "/error/code", `"1007"`, ""},
		{ruleErrorCode, refused, "/error/code", `-32004`, ""},
		{ruleErrorName, refused, "/error/data/anp_code", absent, ""},
		{ruleErrorPair, refused, "/error/data/anp_code", `"anp.not_found"`, ""},
		{ruleErrorNumber, notMember, "/error/code", `3004`, ""},
		{ruleErrorRetryable, refused, "/error/data/retryable", absent, ""},
		{ruleErrorMessage, refused, "/error/message", `""`, ""},
		{ruleErrorDetails, refused, "/error/data/details", `"did:example:bob"`, `{"did":"did:example:bob"}`},
		{ruleErrorLeak, refused, "/error/message", `"Traceback (most recent call last): KeyError"`, ""},

		// Those of the verifier's rules that lint applies too.
		{ruleRounded, json, body + "/payload/a", `9007199254740993`, `"9007199254740993"`},
		{ruleProofMissing, send, "/params/auth", absent, ""},
		{ruleProofScheme, send, "/params/auth/scheme", `"didwba"`, ""},
		{ruleProofShape, send, proof + "/signature", absent, ""},
		{ruleProofDigestForm, send, proof + "/contentDigest", `"sha-512=:AAAA:"`, ""},
		{ruleProofSigner, send, meta + "/sender_did", `"did:example:eve"`, ""},
		{ruleObjectShape, answer("group.add"), receipt + "/proof/proofPurpose", `"authentication"`, ""},
		{ruleObjectUnsigned, answer("group.add"), receipt + "/proof", absent, ""},
		{ruleObjectMissing, publish, body + "/group_key_package/did_wba_binding/proof", absent, ""},
		{ruleObjectIssuer, answer("group.add"), receipt + "/proof/verificationMethod", `"did:example:service#key-1"`, ""},
		{ruleObjectContext, answer("group.send"), receipt + "/group_event_seq", `"2"`, ""},
	}
}
