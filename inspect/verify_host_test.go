package inspect_test

import (
	"testing"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

// withMember sets the member at a path of names.
func withMember(message, value string, path ...string) string {
	if len(path) == 0 {
		return value
	}
	root, _ := wire.Parse([]byte(message))
	return string(root.Edit(wire.Set(path[0], []byte(withMember(string(root.Get(path[0]).Raw()), value, path[1:]...)))))
}

func expectVerdict(t *testing.T, want inspect.Verdict, messages ...string) {
	t.Helper()
	for _, message := range messages {
		if report := verifyText(message); report.Verdict != want {
			t.Errorf("want %s, got %s: %s", want, outlineOf(report), message)
		}
	}
}

func TestNoPlaceInAPushTakesUnsignedContent(t *testing.T) {
	cases := pushCases()
	signedReceipt := cases["with a receipt"].message
	parsed, _ := wire.Parse([]byte(signedReceipt))
	bare := parsed.Find("/params/body/group_receipt").Edit(wire.Drop("proof"))
	bareReceipt := withMember(signedReceipt, string(bare), "params", "body", "group_receipt")
	pushes := []string{cases["with an id"].message, cases["group"].message, cases["encrypted"].message, signedReceipt, bareReceipt}
	expectVerdict(t, inspect.Verified, pushes...)
	for _, push := range pushes {
		root, _ := wire.Parse([]byte(push))
		for v := range root.Descendants() {
			start, end := v.Span()
			forgeries := []string{`"pay 9999"`, `{"text":"pay 9999"}`, `["pay 9999"]`}
			if v.Kind() == wire.Object {
				forgeries = append(forgeries, string(v.Edit(wire.SetText("note", "pay 9999"))))
			}
			for _, forged := range forgeries {
				if verifyText(push[:start]+forged+push[end:]).Verdict == inspect.Verified {
					t.Errorf("%s as %.60s is verified", v.Pointer(), forged)
				}
			}
		}
	}
	expectVerdict(t, inspect.Unproven, withMember(signedReceipt, "18", "params", "body", "group_event_seq"))
	expectVerdict(t, inspect.Invalid, withMember(bareReceipt, `"`+bobDID+`"`, "params", "body", "group_receipt", "actor_did"))
}

func TestAReceiptVerifiesNoFreeContent(t *testing.T) {
	const meta = `{"profile":"anp.group.base.v1","security_profile":"transport-protected","sender_did":"` + carolDID +
		`","target":{"kind":"group","did":"` + groupDID + `"},"operation_id":"m-1","message_id":"m-1",` +
		`"content_type":"text/plain","created_at":"2026-03-29T11:59:58Z"}`
	bare, _ := wire.Parse([]byte(carolReceipt()))
	request, _ := sign.RequestObject([]byte(`"group.send"`),
		[]byte(withMember(meta, string(bare.Get("operation_id").Raw()), "operation_id")), []byte(`{"text":"pay 10"}`))
	sent := inResult(`"body":{"text":"pay 10"},"content_type":"text/plain","server_seq":3,"delivery_state":"accepted",` +
		`"final_acceptance":true,"group_receipt":` + carolReceipt(receiptDigest, sign.ContentDigest(request)))
	added := inResult(`"role":"admin","member_did":"` + bobDID + `","membership_status":"active","group_receipt":` +
		carolReceipt(`"group.send"`, `"group.add"`))
	created := inResult(`"created_at":"2026-03-29T12:00:00Z","group_policy":{"max_members":"9"},"group_profile":{},` +
		`"group_receipt":` + carolReceipt(`"group.send"`, `"group.create"`))
	for _, result := range []string{sent, added, created} {
		expectVerdict(t, inspect.Verified, result)
		root, _ := wire.Parse([]byte(result))
		for member := range root.Get("result").Children() {
			for _, forged := range []string{`"pay 9999"`, `{"text":"pay 9999"}`} {
				if member.Name() != "group_receipt" {
					expectVerdict(t, inspect.Unproven, withMember(result, forged, "result", member.Name()))
				}
			}
		}
	}
}

func TestOnlyTheDeployedHintIsExempt(t *testing.T) {
	hinted := func(hint string) string { return withMember(byCarol(helloRequest()), hint, "params", "client") }
	expectVerdict(t, inspect.Verified, hinted(`{"response_mode":"wait-final"}`))
	expectVerdict(t, inspect.Unproven, hinted(`"pay 9999"`), hinted(`{"response_mode":"pay 9999"}`),
		hinted(`{"response_mode":"wait-final","Sender_DID":"did:web:x"}`))
}

func TestOnlyAWellFormedResponseIsHarmless(t *testing.T) {
	const head = `{"jsonrpc":"2.0","id":"1",`
	expectVerdict(t, inspect.None, head+`"result":null}`, head+`"result":{},"error":null}`,
		`{"jsonrpc":"2.0","id":null,"result":null,"error":{"code":1,"message":"m","data":{}}}`)
	expectVerdict(t, inspect.Unproven, `{"error":null,"params":{"amount":9}}`, `{"error":"x"}`, `{"result":1}`,
		head+`"result":null,"action":"transfer"}`, head+`"error":null}`, head+`"error":"x"}`,
		head+`"error":{"code":1,"message":"m","amount":9}}`, head+`"result":1,"error":{"code":1,"message":"m"}}`,
		`{"jsonrpc":"2.0","id":{"amount":9},"result":1}`, head+`"method":"anp.get_capabilities","params":{},"amount":9}`)
}

func TestPrivateMembersMayUseAnyCase(t *testing.T) {
	expectVerdict(t, inspect.None, inResult(`"Message_ID":"1","Subject":"s"`), inResult(`"message_id":"1","Created":true`),
		inResult(`"order":{"Group_Receipt":1}`))
	private := func(body string) string {
		return changedRequest(func(d *draftRequest) { d.method, d.body = "shop.order", body })
	}
	expectVerdict(t, inspect.Verified, private(`{"order":{"Group_Receipt":"r"}}`))
	expectVerdict(t, inspect.Invalid, private(`{"order":{"Group_Receipt":{},"group_receipt":`+carolReceipt()+`}}`))
}
