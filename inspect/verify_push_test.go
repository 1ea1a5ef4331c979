package inspect_test

import (
	"strings"
	"testing"
)

const groupDID = carolDID // so that the same keys can sign its receipts

func asPush(request string) string {
	return edited(request, `"id":"r-1","method":"direct.send"`, `"method":"direct.incoming"`)
}

func asGroupPush(request, method, hostFields string) string {
	return edited(request, `"id":"r-1","method":"`+method+`"`, `"method":"group.incoming"`,
		`{"kind":"group","did":"`+groupDID+`"}`, `{"kind":"agent","did":"`+bobDID+`"}`,
		`"body":{`, `"body":{"group_did":"`+groupDID+`","group_state_version":"v3","group_event_seq":"17","accepted_at":"2026-03-29T12:00:00Z",`+hostFields)
}

func withoutAuth(message string) string {
	before, _, _ := strings.Cut(message, `,"auth":`)
	return before + "}}"
}

func pushCases() map[string]verdictCase {
	const createdAt = `,"created_at":"2026-03-29T12:00:00Z"`
	hello := helloRequest()
	plain := asPush(byCarol(hello))
	dated := asPush(changedRequest(func(d *draftRequest) { d.extraMeta = createdAt + `,"anp_version":"1.0"` }))
	addMeta := func(push, members string) string { return edited(push, `"text/plain"`, `"text/plain"`+members) }

	groupSend := changedRequest(func(d *draftRequest) { d.method, d.kind, d.target = "group.send", "group", groupDID })
	digest, _, _ := careless{}.signed(draftRequest{"group.send", "group", groupDID, "", hello.body, ""}, carolDID)
	withReceipt := func(pairs ...string) string {
		return asGroupPush(groupSend, "group.send", `"group_receipt":`+carolReceipt(append([]string{receiptDigest, digest}, pairs...)...)+",")
	}

	cipher := changedRequest(func(d *draftRequest) {
		d.method, d.kind, d.target, d.body = "group.e2ee.send", "group", groupDID, `{"epoch":"1"}`
		d.extraMeta = `,"sender_device_id":"phone","created_at":"2026-03-29T11:59:58Z","x_a":1`
	})
	delivered := edited(asGroupPush(cipher, "group.e2ee.send", ""), `"epoch":"1"`, `"group_cipher_object":{"epoch":"1"}`,
		`"created_at":"2026-03-29T11:59:58Z","x_a":1`, `"created_at":"2026-03-29T12:00:09Z","recipient_device_id":"laptop"`)
	inContext := edited(delivered, `"auth":{`, `"auth":{"origin_context":{"created_at":"2026-03-29T11:59:58Z","extra_meta":{"x_a":1}},`)

	return map[string]verdictCase{
		"direct":            {plain, "verified"},
		"with an id":        {edited(plain, `"method"`, `"id":"1","method"`), "verified"},
		"long expired":      {asPush(timed(-9000, -8700)), "verified; proof.delivered-late signatureInput"},
		"metadata left out": {edited(dated, createdAt, "", `,"anp_version":"1.0"`, ""), "verified"},
		"time replaced":     {edited(dated, "12:00:00Z", "12:00:09Z"), "unconfirmed; proof.unconfirmed /meta/created_at"},
		"metadata added":    {addMeta(plain, createdAt+`,"x_hop":1`), "unconfirmed; proof.unconfirmed /meta/created_at; proof.unconfirmed /meta/x_hop"},
		"empty annotations": {edited(plain, `"hello"`, `"hello","annotations":{}`), "unconfirmed; proof.unconfirmed /body/annotations"},
		"body member added": {edited(plain, `"hello"`, `"hello","content_type":"text/plain"`), "unconfirmed; proof.unconfirmed /body/content_type [member-added]"},
		"text changed":      {edited(plain, "hello", "hallo"), "unconfirmed; proof.unconfirmed contentDigest"},
		"redirected":        {edited(plain, ":bob", ":eve"), "invalid; proof.unconfirmed contentDigest; proof.signature signature 2005 [unexplained]"},
		"a careless signer": {asPush(careless{"json-spaces"}.sign(hello, carolDID+"#ed", carolKeys["#ed"])), "invalid; proof.digest contentDigest 2005 [json-spaces]"},
		"a retired key":     {asPush(careless{}.sign(hello, carolDID+"#gone", carolKeys["#ed"])), "unproven; proof.key signatureInput 2005 [key-not-found]"},
		"a retired DID":     {asPush(careless{}.sign(hello, retiredDID+"#ed", carolKeys["#ed"])), "unproven; proof.deactivated signatureInput 2005"},
		"no proof":          {asPush(hello.envelope(carolDID, "")), "unproven; proof.absent /auth"},
		"a vendor's frame":  {`{"jsonrpc":"2.0","method":"direct.incoming","params":{"message":{}}}`, "unproven; proof.absent /auth"},

		"group":                {asGroupPush(groupSend, "group.send", ""), "verified"},
		"another group":        {edited(asGroupPush(groupSend, "group.send", ""), `"group_did":"`+groupDID, `"group_did":"did:web:x`), "invalid; proof.unconfirmed contentDigest; proof.signature signature 3008 [unexplained]"},
		"with a receipt":       {withReceipt(), "verified"},
		"another's receipt":    {withReceipt(`"message_id":"m-1"`, `"message_id":"m-2"`), "invalid; object.context /body/group_receipt/message_id 3010"},
		"another digest":       {withReceipt(digest, receiptDigest), "verified; object.payload-digest /body/group_receipt/payload_digest"},
		"a good receipt alone": {withoutAuth(withReceipt()), "unproven; proof.absent /auth; proof.objects-only /body/group_receipt"},

		"encrypted":                {inContext, "verified"},
		"encrypted, altered":       {edited(inContext, `"epoch":"1"`, `"epoch":"2"`), "invalid; proof.digest contentDigest 3008 [content-changed]"},
		"encrypted, no context":    {delivered, "unconfirmed; proof.unconfirmed contentDigest"},
		"encrypted, text beside":   {edited(inContext, `"group_cipher_object"`, `"text":"evil","group_cipher_object"`), "unconfirmed; proof.unconfirmed /body/text"},
		"encrypted, meta added":    {addMeta(inContext, `,"x_a":2`), "unconfirmed; proof.unconfirmed /meta/x_a"},
		"encrypted, meta clashing": {edited(inContext, `"x_a":1`, `"x_a":1,"message_id":"m-1"`), "unproven; proof.unconfirmed /auth/origin_context/extra_meta/message_id"},
		"encrypted, no proof":      {withoutAuth(delivered), "invalid; proof.missing /auth 3008"},
	}
}

func TestPushes(t *testing.T) { checkVerdicts(t, pushCases()) }
