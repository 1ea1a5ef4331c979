package inspect

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// briefly writes a report as "rule pointer code; ...", with pointers from below /params.
func briefly(r Report) string {
	var parts []string
	for _, f := range r.Findings {
		parts = append(parts, strings.TrimSuffix(fmt.Sprintf("%s %s %d", f.Rule, strings.TrimPrefix(f.Pointer, "/params/"), f.Code), " 0"))
	}
	return strings.Join(parts, "; ")
}

// lintEdited lints a good message after edits. The message is named as "METHOD [PROFILE] [TYPE]
// [result]", and each edit as "POINTER JSON", where a relative pointer starts from params.
func lintEdited(name string, edits ...string) Report {
	var base rules.Base
	for i, word := range strings.Fields(name) {
		switch {
		case i == 0:
			base.Draft.Method = word
		case word == "result", word == "alone":
			base.Result, base.Alone = true, word == "alone"
		case strings.Contains(word, "/"):
			base.Draft.ContentType = word
		default:
			base.Draft.Profile = word
		}
	}
	example := exampleOf(base)
	message := example.Passing
	for _, edit := range edits {
		pointer, value, _ := strings.Cut(edit, " ")
		if !strings.HasPrefix(pointer, "/") {
			pointer = "/params/" + pointer
		}
		message = rules.WithValue(message, pointer, value)
	}
	return Lint(message, example.Options)
}

type lintCase struct {
	base  string
	edits []string
	want  string
}

func edits(list ...string) []string { return list }

func runLintCases(t *testing.T, cases []lintCase) {
	t.Helper()
	for _, c := range cases {
		if got := briefly(lintEdited(c.base, c.edits...)); got != c.want {
			t.Errorf("%s with %q:\n got: %s\nwant: %s", c.base, c.edits, got, c.want)
		}
	}
}

const (
	manifestSend = "direct.send " + catalog.Manifest
	jsonToGroup  = "group.send " + catalog.JSON
)

func TestLintRaisesNoFalseAlarm(t *testing.T) {
	runLintCases(t, []lintCase{
		{"direct.send", edits(`body/text ""`, `body/annotations {"n":1,"x_b64u":"=","proof":null}`, `meta/x_anything null`), ""},
		{"direct.send", edits(`meta/content_type "Text/Plain; charset=utf-8"`), ""},
		{"direct.send", edits(`meta/content_type "text/markdown"`), ""},
		{"direct.send", edits(`meta/created_at "2016-12-31t23:59:60.5+08:00"`), ""},
		{"direct.send", edits(`meta/target/did "did:web:peer.example%3A9000:u%C3%A9::x"`, `meta/profile "anp.direct.base.v\u0031"`), ""},
		{"direct.send application/json", edits(`body/payload {"epoch":1,"a_b64u":"=","group_receipt":1,"mentions":[1],"attachments":[]}`), ""},
		{jsonToGroup, edits(`body/payload {"mentions":"@bob"}`), ""},
		{jsonToGroup, edits(`body/payload {"text":"","mentions":[],"device_id":"the application's"}`), ""},
		{"anp.get_capabilities result", edits(`/result/requires_device_id true`), ""},
		{"direct.send image/png", edits(`body/payload_b64u ""`), ""},
		{"direct.incoming", edits(`meta/operation_id "op-9"`), ""},
		{"group.get_info", edits(`meta/sender_did`, `meta/operation_id`), ""},
		{"anp.get_capabilities", edits(`meta/sender_did`, `meta/operation_id`), ""},
		{"group.update_profile", edits(`body/group_profile_patch {"description":null,"labels":{"a":null},"gone":null}`), ""},
		{"group.update_policy", edits(`body/group_policy_patch {"max_members":null,"permissions":{"send":"admin"}}`), ""},
		{"group.e2ee.send", edits(`body/group_state_ref/group_state_version "v-9"`), ""},
		{"group.add", edits(`body {"member_handle":"bob.example.com"}`), ""},
		{"group.send result", edits(`/result/delivery_state {"device_id":1}`, `/result/idempotent_replay true`), ""},
		{"group.get_info result", edits(`/result/group_profile/slug "a"`), ""},
		{"direct.send alone", edits(`/result {"accepted":false,"group_profile":null,"items":[{"epoch":1}]}`), ""},
		{"direct.send alone", edits(`/result [1]`), ""},
		{"group.incoming anp.group.e2ee.v1", edits(`meta/profile "anp.group.base.v1"`, `body/private_message_b64u "aGk"`), ""},
	})
}

func TestLintEnvelope(t *testing.T) {
	runLintCases(t, []lintCase{
		{"direct.send", edits(`/id ""`), "envelope.id /id 1000"},
		{"direct.send", edits(`/result {}`), "envelope.kind /result -32600"},
		{"direct.send", edits(`/method "Direct.Send"`), "method.name /method -32600"},
		{"direct.send", edits(`/params {"text":"hi","to":"bob"}`), "params.parts meta 1003"},
		{"direct.send", edits(`body`, `text "hi"`), "params.parts body 1003"},
		{"direct.send", edits(`meta/message_id`, `body/message_id "msg-1"`), "meta.message-id body/message_id 1003"},
		{"direct.send", edits(`auth`, `/auth {}`), "proof.missing /auth 2005"},
		{"direct.send", edits(`meta/created_at`, `meta/timestamp 1`), "meta.unknown meta/timestamp 1003"},
		{"direct.send", edits(`meta/target`, `meta/to "did:example:bob"`), "meta.target meta/to 1014"},
		{"direct.send", edits(`meta/target`, `meta/Target {"kind":"group","did":"did:example:bob"}`), "meta.target meta/Target 1014; meta.target-kind meta/Target/kind 1014"},
		{"direct.send", edits(`meta/target/kind "device"`), "meta.target-kind meta/target/kind 1014"},
		{"direct.send", edits(`meta/target/url "x"`), "meta.unknown meta/target/url 1003"},
		{"direct.send", edits(`meta/profile "anp.direct.base.v1.2"`), "meta.profile-id meta/profile 1001"},
		{"direct.send", edits(`meta/profile "anp.direct.base.v1,anp.attachment.v1"`), "meta.profile-id meta/profile 1001"},
		{"direct.send", edits(`meta/profile "acme.chat.v1"`, `body {"any":1}`), "method.private meta/profile"},
		{"direct.send", edits(`meta/profile "acme.chat.v1"`, `meta/message_id`), "method.private meta/profile; meta.message-id meta/message_id 1003"},
		{"direct.send", edits(`/method "acme.ping"`, `body {"any":1}`, `meta/target`, `auth`), "method.private /method"},
		{"direct.send", edits(`/method "acme.ping"`, `/id 1`, `meta/odd 1`), "envelope.id /id 1000; method.private /method; meta.unknown meta/odd 1003"},
		{"group.rebind_member", edits(`meta/profile "anp.group.base.v2"`), "meta.profile-method meta/profile -32601"},
		{"anp.get_capabilities", edits(`meta/target {"kind":"agent","did":"did:example:bob"}`), "meta.target-kind meta/target/kind 1014"},
		{"group.send", edits(`auth`), "proof.missing auth 3008"},
		{"group.send", edits(`meta/sender_did "did:example:eve"`), "proof.signer meta/sender_did 3009"},
		{"group.incoming anp.group.e2ee.v2", edits(`auth`), "proof.missing auth 3008"},
		{"group.e2ee.notice anp.group.e2ee.v2", edits(`auth {}`), "auth.forbidden auth 1013"},
		{"group.e2ee.send anp.group.e2ee.v2", edits(`meta/recipient_device_id "d"`), "meta.device-forbidden meta/recipient_device_id 1003"},
		{"group.e2ee.send anp.group.e2ee.v2", edits(`meta/sender_device_id`), "meta.device-required meta/sender_device_id 1015"},
		{"direct.send anp.direct.e2ee.v1", edits(`meta/sender_device_id "d"`), "meta.device-forbidden meta/sender_device_id 1003"},
		{"direct.send anp.direct.e2ee.v1", edits(`meta/profile "anp.direct.base.v1"`), "meta.security-method meta/security_profile 1013"},
		{"group.e2ee.get_key_package", edits(`meta/security_profile "group-e2ee"`), "meta.security-method meta/security_profile 1013"},
		// Every fault in one run, in the order in which a server checks.
		{
			"direct.send", edits(`auth`, `body/urgent true`, `meta/target/kind "group"`, `meta/profile`, `/id 1`),
			"envelope.id /id 1000; meta.profile meta/profile 1003; meta.target-kind meta/target/kind 1014; field.unknown body/urgent 2002; proof.missing auth 2005",
		},
	})
}

func TestLintBodies(t *testing.T) {
	const entry, mention = "body/payload/attachments/0", "body/payload/mentions/0"
	mentioning := func(edit ...string) []string {
		return append(edits(`body/payload {"text":"😀 @bob","mentions":[{"id":"m","range":{"start":2,"end":6,"unit":"unicode_code_point"},"target":{"kind":"human","did":"did:example:bob"}}]}`), edit...)
	}
	runLintCases(t, []lintCase{
		{"direct.send", edits(`body {}`), "field.missing body/text 2002"},
		{"group.send", edits(`body {}`), "field.missing body/text 1003"},
		{"direct.send", edits(`body {"content":"hi"}`), "field.missing body/content 2002"},
		{"direct.send", edits(`body/payload null`), "field.type body/payload 2002"},
		{"direct.send", edits(`body {"payload":{}}`), "content.carrier body/payload 2002"},
		{"direct.send", edits(`body/thread_id "t"`), "field.unknown body/thread_id 2002"},
		{"direct.send", edits(`meta/content_type "application/anp-direct-cipher+json"`), "content.security meta/content_type 1013"},
		{"direct.send image/png", edits(`body/payload_b64u "a+b/"`), "field.base64url body/payload_b64u 2002"},
		{"direct.send image/png", edits(`body/payload_b64u "aaaaa"`), "field.base64url body/payload_b64u 2002"},
		{"anp.get_capabilities", edits(`body/verbose true`), "field.unknown body/verbose 1003"},

		{"group.create", edits(`body/group_policy/permissions/invite "admin"`), "field.unknown body/group_policy/permissions/invite 1003"},
		{"group.create", edits(`body/initial_members [{"agent_did":"did:example:bob"}]`), "field.missing body/initial_members/0/agent_did 1003"},
		{"group.create anp.group.base.v2", edits(`body/creator_handle "a.example"`), "field.version body/creator_handle 1003"},
		{"group.add", edits(`body/member_handle "b.example"`), "field.exclusive body/member_handle 1003"},
		{"group.add anp.group.base.v2", edits(`body/member_handle "b.example"`), "field.version body/member_handle 1003"},
		{"group.add anp.group.base.v2", edits(`body {}`), "field.missing body/member_did 1003"},
		{"group.leave", edits(`body/reason_text "bye"`), "field.unknown body/reason_text 1003"},
		{"group.update_policy", edits(`body/group_policy_patch {"permissions":{"send":"guest"}}`), "field.value body/group_policy_patch/permissions/send 1003"},
		{"group.rebind_member", edits(`body/handle_binding_generation "0"`), "field.decimal body/handle_binding_generation 1003"},
		{"group.rebind_member", edits(`body/new_member_did "did:example:eve"`), "field.sender body/new_member_did 1003"},
		{"group.incoming", edits(`body/group_receipt/actor_did "did:example:eve"`), "object.context body/group_receipt/actor_did 3010"},
		{"group.incoming", edits(`body/group_receipt/subject_method "group.add"`), "object.context body/group_receipt/subject_method 3010"},
		{"group.incoming", edits(`body/group_event_seq "x"`), "field.decimal body/group_event_seq 1003"},
		{"group.state_changed", edits(`body/event_type "member-did-updated"`), "field.version body/event_type 1003"},
		{
			"group.state_changed anp.group.base.v2",
			edits(`body/event_type "member-did-updated"`, `body/group_receipt`, `body/subject_method "group.member_did_update"`, `body/subject_did "did:example:b"`, `body/membership_status "left"`),
			"field.recommended body/group_receipt; field.missing body/previous_subject_did 1003; group.event body/membership_status 1003",
		},

		{"direct.send anp.direct.e2ee.v1", edits(`body/ratchet_header/n 0`), "field.decimal body/ratchet_header/n 1003"},
		{"direct.send anp.direct.e2ee.v1", edits(`meta/content_type "text/plain"`, `body {"text":"hi"}`), "content.security meta/content_type 1013"},
		{"direct.send anp.direct.e2ee.v1", edits(`meta/content_type "application/anp-direct-init+json"`), "content.envelope meta/content_type 1009"},
		{"direct.send anp.direct.e2ee.v1", edits(`meta/content_type "application/anp-direct-control+json"`), "content.unusual meta/content_type"},
		{"direct.send anp.direct.e2ee.v1 " + catalog.DirectInit, edits(`body/session_id "aGk"`), "field.base64url body/session_id 4007"},
		{"direct.send anp.direct.e2ee.v1 " + catalog.DirectInit, edits(`meta/sender_did "did:example:eve"`), "e2ee.key body/sender_static_key_agreement_id 4007"},
		{"direct.e2ee.publish_prekey_bundle", edits(`body/one_time_prekeys []`), "field.value body/one_time_prekeys 1003"},
		{"direct.e2ee.publish_prekey_bundle", edits(`body/prekey_bundle/one_time_prekey {"key_id":"k"}`), "field.forbidden body/prekey_bundle/one_time_prekey 4001"},
		{"direct.e2ee.publish_prekey_bundle anp.direct.e2ee.v2", edits(`meta/sender_device_id "other"`), "e2ee.owner body/prekey_bundle/owner_device_id 4001"},
		{"direct.e2ee.get_prekey_bundle", edits(`body/target_device_id "d"`), "field.version body/target_device_id 1003"},
		{"group.e2ee.send", edits(`body/thread_id "t"`), "field.forbidden body/thread_id 5007"},
		{"group.e2ee.send", edits(`body/epoch 1`), "field.decimal body/epoch 5007"},
		{"group.e2ee.create", edits(`body/group_did "did:example:other"`), "group.state-ref body/group_state_ref/group_did 1003"},
		{"group.e2ee.add", edits(`body/member_did "did:example:eve"`), "e2ee.owner body/group_key_package/owner_did 5001"},
		{"group.e2ee.add", edits(`body/commit_b64u "="`), "field.base64url body/commit_b64u 5008"},
		{"group.e2ee.notice", edits(`body/notice_type "hello"`), "field.value body/notice_type 5011"},
		{"group.e2ee.notice", edits(`body/commit_b64u`), "field.missing body/commit_b64u 1003"},

		{"attachment.create_slot", edits(`body/object_encryption_mode "object-e2ee"`), "attachment.encryption body/object_encryption_mode 6013"},
		{"attachment.commit_object", edits(`body/object_encryption_mode "object-e2ee"`), "field.missing body/plaintext_size 1003"},
		{"attachment.abort_object", edits(`body/device_id "d"`), "field.device body/device_id 1003"},
		{"attachment.get_download_ticket", edits(`body/group_did "did:example:g"`), "field.exclusive body/group_did 1003"},
		{"attachment.get_download_ticket", edits(`body/requester_did "did:example:eve"`), "field.sender body/requester_did 6006"},
		{manifestSend, edits(`body/payload/attachments []`, `body/payload/primary_attachment_id "a"`), "field.value body/payload/attachments 2002"},
		{manifestSend, edits(entry + `/size 7`), "field.decimal " + entry + "/size 2002"},
		{manifestSend, edits(entry + `/thumbnail {}`), "field.forbidden " + entry + "/thumbnail 2002"},
		{manifestSend, edits(entry + `/encryption_info/mode "service-managed"`), "field.value " + entry + "/encryption_info/mode 6013"},
		{manifestSend, edits(entry + `/encryption_info/nonce_b64u "AAAAAAAAAAAAAAAA"`), "attachment.encryption " + entry + "/encryption_info/nonce_b64u 6013"},

		{jsonToGroup, mentioning(), ""},
		{jsonToGroup, mentioning(mention + `/range/end 7`), "mention.range " + mention + "/range/end"},
		{jsonToGroup, mentioning(mention + `/range/start 6`), "mention.range " + mention + "/range/end"},
		{jsonToGroup, mentioning(mention + `/range/start -1`), "mention.range " + mention + "/range/start"},
		{jsonToGroup, mentioning(mention + `/range/start "2"`), "field.type " + mention + "/range/start"},
		{jsonToGroup, mentioning(mention+`/range/unit "byte"`, mention+`/range/end 9`), "field.value " + mention + "/range/unit"},
		{jsonToGroup, mentioning(mention + `/sender_did "did:example:a"`), "field.forbidden " + mention + "/sender_did"},
		{jsonToGroup, mentioning(mention + `/target {"kind":"group_selector"}`), "field.missing " + mention + "/target/selector"},
		{jsonToGroup, mentioning(`body/payload/text`), "field.missing body/payload/text"},
	})
}

func TestLintResponses(t *testing.T) {
	failing := func(id, object string) []string { return edits("/result", "/id "+id, "/error "+object) }
	runLintCases(t, []lintCase{
		{"direct.send result", edits(`/id "req-2"`), "response.id /id"},
		{"direct.send result", edits(`/id "req\u002d1"`), ""},
		{"direct.send result", edits(`/result null`), "field.type /result"},
		{"direct.send result", edits(`/result/accepted false`), "field.value /result/accepted"},
		{"direct.send result", edits(`/result/target_did "did:example:eve"`), "result.echo /result/target_did"},
		{"group.send result", edits(`/result/message_id "other"`), "result.echo /result/message_id"},
		{"group.join result", edits(`/result/member_did "did:example:eve"`), "result.echo /result/member_did"},
		{"group.join result", edits(`/result/member_handle "a.example"`), "field.missing /result/handle_binding_generation"},
		{"group.leave result", edits(`/result/leaver_did`, `/result/member_did "did:example:alice"`), "field.missing /result/member_did"},
		{"group.add result", edits(`/result/group_receipt/subject_method "group.join"`), "result.echo /result/group_receipt/subject_method"},
		{"group.get_info result", edits(`/result/member_list [{"agent_did":"did:example:a","role":"owner","status":"gone"}]`), "field.value /result/member_list/0/status"},
		{"group.e2ee.get_key_package result", edits(`/result/target_did "did:example:eve"`), "e2ee.owner /result/group_key_package/owner_did"},
		{"group.send alone", edits(`/result/group_event_seq 1`), "field.decimal /result/group_event_seq"},
		{"group.send alone", edits(`/result/group_receipt/actor_did`), "field.missing /result/group_receipt/actor_did"},
		{"anp.get_capabilities alone", edits(`/result/limits {"max_request_bytes":1048576,"rate":{"burst":1}}`), "field.decimal /result/limits/max_request_bytes"},
		{"anp.get_capabilities alone", edits(`/result/supported_profiles`, `/result/supported_security_profiles`),
			"field.missing /result/supported_profiles; field.missing /result/supported_security_profiles"},
		{"anp.get_capabilities alone", edits(`/result/supported_profiles ["anp.core.binding"]`), "meta.profile-id /result/supported_profiles/0"},
		{"anp.get_capabilities alone", edits(`/result/service_did`), "field.missing /result/service_did"},

		{"direct.send alone", failing("null", `{"code":-32700,"message":"Parse error"}`), ""},
		{"direct.send alone", failing("7", `{"code":1000,"message":"Bad id","data":{"anp_code":"anp.invalid_request_id","retryable":false}}`), ""},
		{"direct.send alone", failing(`"1"`, `{"code":-32602,"message":"Bad","data":{"anp_code":"anp.invalid_params_shape"}}`), ""},
		{"direct.send alone", failing(`"1"`, `{"code":9000,"message":"Own","data":{"anp_code":"acme.own","retryable":true}}`), ""},
		{"direct.send alone", failing("", `{"code":-32603,"message":"Oops","data":"text"}`), "response.id /id"},
		{"direct.send alone", failing(`"1"`, `"forbidden"`), "error.object /error"},
		{"direct.send alone", failing(`"1"`, `{"code":1006,"message":"No"}`), "error.anp-code /error/data/anp_code"},
		{"direct.send alone", failing(`"1"`, `{"code":1006,"message":"No","data":{"anpCode":"anp.forbidden","retryable":"no"}}`), "error.anp-code /error/data/anpCode; error.object /error/data/retryable"},
		{"direct.send alone", failing(`"1"`, `{"code":1019,"message":"Moved","data":{"anp_code":"anp.did_superseded","retryable":false}}`), "error.details /error/data/details/requested_did"},
	})
}

func TestLintObjectsThatStandAlone(t *testing.T) {
	part := func(method, pointer string) []byte {
		root, _ := wire.Parse(exampleOf(rules.Base{Draft: catalog.Draft{Method: method}}).Passing)
		return root.Find("/params/body/" + pointer).Raw()
	}
	receipt, keyPackage := part("group.incoming", "group_receipt"), part("group.e2ee.add", "group_key_package")
	for message, want := range map[string]string{
		string(receipt):    "",
		string(keyPackage): "",
		string(part("group.e2ee.add", "group_key_package/did_wba_binding")):    "",
		string(part("direct.e2ee.publish_prekey_bundle", "prekey_bundle")):     "",
		string(rules.WithValue(receipt, "/group_event_seq", "1")):              "field.decimal /group_event_seq 3010",
		string(rules.WithValue(keyPackage, "/owner_did", `"did:example:eve"`)): "e2ee.owner /owner_did 5001",
		`{"application_content_type":"text/plain","text":"hi"}`:                "",
		`{"application_content_type":"text/plain","payload":{}}`:               "content.carrier /payload",
		`{"attachments":[]}`: "field.value /attachments 1003",
		`{"@context":[],"id":"did:web:a.example","authentication":["#key-1"]}`: "envelope.other",
		`{"hello":1}`:                           "envelope.kind /method -32600",
		`{"jsonrpc":"2.0","id":"1","reslt":{}}`: "envelope.kind /reslt -32600",
	} {
		if got := strings.TrimSpace(briefly(Lint([]byte(message), LintOptions{}))); got != want {
			t.Errorf("%s:\n got: %s\nwant: %s", message, got, want)
		}
	}
}

func TestLintTimes(t *testing.T) {
	for text, want := range map[string]bool{
		"2026-03-29T12:00:00Z": true, "2026-03-29T12:00:00.123456789012-00:00": true, "1990-12-31T23:59:60Z": true,
		"2026-03-29T12:00:00": false, "2026-03-29T1:00:00.0Z": false, "2026-03-29T12:00:00,5Z": false, "2026-02-30T12:00:00Z": false,
		"2026-03-29T12:00:00+0800": false, "2026-03-29": false, "": false, "ɐɐɐɐɐɐɐɐ:ſſ": false, "ſſſſſſſſ:60Z": false,
	} {
		value, _ := wire.Parse(wire.Quote(text))
		if _, ok := check.ReadTime(value); ok != want {
			t.Errorf("%q is a time: %t", text, ok)
		}
	}
}

func TestLintReportsStayShort(t *testing.T) {
	var body strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&body, `,"texts%d":1`, i)
	}
	report := lintEdited("direct.send", `body {"`+strings.Repeat("名", 100_000)+`\u001b":1`+body.String()+`}`)
	if len(report.Findings) > check.MaxPerRule+2 || !slices.ContainsFunc(report.Findings, func(f Finding) bool { return f.Rule == check.RuleTooMany.ID }) {
		t.Errorf("%d findings", len(report.Findings))
	}
	for _, f := range report.Findings {
		if len(f.Message) > 1000 {
			t.Errorf("a message of %d bytes", len(f.Message))
		}
	}
}

func TestOpenRequests(t *testing.T) {
	var open OpenRequests
	ask := func(id, method string) { open.Match(&Summary{Kind: Request, ID: id, Method: method}) }
	answer := func(id string) string {
		request, _ := open.Match(&Summary{Kind: Result, ID: id})
		return request.Method
	}
	ask(`"1"`, "a")
	ask(`"1"`, "a") // a retry
	ask(`"2"`, "a")
	ask(`"2"`, "b")
	if got := []string{answer(`"1"`), answer(`"1"`), answer(`"2"`), answer(`"3"`)}; !slices.Equal(got, []string{"a", "", "", ""}) {
		t.Errorf("answers went to %q", got)
	}
	for i := range 5 * maxOpen / 2 {
		ask(fmt.Sprint(i), "c")
	}
	if kept := open.open.Len(); kept > maxOpen || answer(fmt.Sprint(2*maxOpen-1)) != "c" {
		t.Errorf("%d requests are kept, or a recent one is not", kept)
	}
}
