package inspect_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/inspect"
)

func unsignedPartCases() map[string]verdictCase {
	receipt, bundle := `"group_receipt":`+carolReceipt(), `"prekey_bundle":`+objectByCarol(plainBundle)
	call := func(method, body string) string {
		return `{"jsonrpc":"2.0","id":"1","method":"` + method + `","params":{"meta":{},"body":{` + body + `}}}`
	}
	good, push := byCarol(helloRequest()), asPush(byCarol(helloRequest()))
	const inReceipt, inBundle = "; proof.objects-only /result/group_receipt", "; proof.objects-only /result/prekey_bundle"
	beside := func(member string) verdictCase {
		name, _, _ := strings.Cut(member[1:], `"`)
		return verdictCase{inResult(member + "," + receipt), "unproven" + inReceipt + "; proof.uncovered /result/" + name}
	}
	return map[string]verdictCase{
		"a receipt in a call":       {call("bank.transfer", `"amount":1,`+receipt), "unproven; proof.uncovered /auth; proof.objects-only /body/group_receipt"},
		"a receipt in an event":     {call("group.state_changed", receipt), "unproven; proof.objects-only /body/group_receipt"},
		"a bundle in a call":        {call("direct.e2ee.publish_prekey_bundle", bundle), "unproven; proof.objects-only /body/prekey_bundle"},
		"a receipt in an object":    {`{"amount":1,` + receipt + `}`, "unproven; proof.uncovered /proof"},
		"a bundle deep in one":      {`{"a":[{` + bundle + `}]}`, "unproven; proof.uncovered /proof"},
		"a receipt in a signed one": {objectByCarol(`{"issuer":"` + carolDID + `",` + receipt + `}`), "verified"},

		"a private call":            {call("shop.order", ""), "unproven; proof.uncovered /auth"},
		"an unknown object":         {`{"amount":1}`, "unproven; proof.uncovered /proof"},
		"a log record":              {`{"level":"info","request":` + good + `}`, "unproven; proof.uncovered /request"},
		"one that has an error":     {`{"level":"info","error":"boom","request":` + good + `}`, "unproven; proof.uncovered /request"},
		"one that has a result":     {`{"level":"info","result":{` + receipt + `}}`, "unproven; proof.uncovered /proof"},
		"one that has a method":     {`{"level":"info","method":"group.get_info","request":` + good + `}`, "unproven; proof.uncovered /request"},
		"one that holds it as text": {`{"method":"POST","body":` + strconv.Quote(good) + `}`, "unproven; proof.uncovered /body"},
		"a standard call":           {call("group.get_info", ""), "none"},
		"an error":                  {`{"jsonrpc":"2.0","id":"1","error":{"code":1003,"message":"x"}}`, "none"},
		"a private result":          {inResult(`"amount":1,"Created":true`), "none"},
		"a member at the top":       {edited(good, `{`, `{"amount":1,`), "unproven; proof.unsigned-member /amount"},
		"a member in params":        {edited(push, `"body"`, `"text":"evil","body"`), "unproven; proof.unsigned-member /text"},
		"a hint on a push":          {edited(push, `"body"`, `"client":{},"body"`), "unproven; proof.unsigned-member /client"},
		"a context nobody signed":   {edited(push, `"auth":{`, `"auth":{"origin_context":{},`), "unproven; proof.unsigned-member /auth/origin_context"},

		"a standard result":        {inResult(`"accepted":true,"group_event_seq":17,"sender_did":"` + carolDID + `",` + receipt), "verified" + inReceipt},
		"a null error beside it":   {edited(inResult(receipt), `{`, `{"error":null,`), "verified" + inReceipt},
		"a real error beside it":   {edited(inResult(receipt), `{`, `{"error":{},`), "unproven" + inReceipt},
		"a member beside it":       {edited(inResult(receipt), `{`, `{"amount":1,`), "unproven; proof.unsigned-member /amount" + inReceipt},
		"a receipt further down":   {inResult(`"items":[{` + receipt + `}]`), "unproven; proof.objects-only /result/items/0/group_receipt"},
		"a private member":         beside(`"amount":1`),
		"another method's member":  beside(`"member_did":"` + bobDID + `"`),
		"another sender":           beside(`"sender_did":"` + bobDID + `"`),
		"another counter":          beside(`"group_event_seq":18`),
		"a refusal":                beside(`"accepted":false`),
		"the bundle asked for":     {inResult(`"target_did":"` + carolDID + `",` + bundle), "verified" + inBundle},
		"somebody else's bundle":   {inResult(`"target_did":"` + bobDID + `",` + bundle), "unproven" + inBundle + "; proof.uncovered /result/target_did"},
		"an unsigned one-time key": {inResult(`"one_time_prekey":{},` + bundle), "unproven" + inBundle + "; proof.uncovered /result/one_time_prekey"},
	}
}

func TestOnlyWhatIsSignedIsVerified(t *testing.T) { checkVerdicts(t, unsignedPartCases()) }

func TestNamingTheSignerVerifiesNoMore(t *testing.T) {
	options := testOptions()
	options.Signer = carolDID
	for name, tc := range unsignedPartCases() {
		report := inspect.NewVerifier(options).Verify(t.Context(), []byte(tc.message))
		if want := strings.HasPrefix(tc.want, "verified"); report.OK != (want || tc.want == "none") || (report.Verdict == inspect.Verified) != want {
			t.Errorf("%s: %s", name, outlineOf(report))
		}
	}
}

func TestWhatNeedsNoProofBreaksNoRule(t *testing.T) {
	options := testOptions()
	options.Lint = true
	publication := `{"jsonrpc":"2.0","id":"1","method":"direct.e2ee.publish_prekey_bundle","params":{"meta":{"profile":"anp.direct.e2ee.v1",` +
		`"security_profile":"transport-protected","sender_did":"` + carolDID + `","target":{"kind":"service","did":"did:web:s.example"},` +
		`"operation_id":"o"},"body":{"prekey_bundle":` + objectByCarol(plainBundle) + `}}}`
	for message, ok := range map[string]bool{publication: true, edited(publication, `"bundle_id":"b"`, `"bundle_id":"c"`): false} {
		report := inspect.NewVerifier(options).Verify(t.Context(), []byte(message))
		if report.Add(); report.OK != ok || (report.Verdict == inspect.Unproven) != ok {
			t.Errorf("ok is %v: %s", report.OK, outlineOf(report))
		}
	}
}

func TestAFlatProofIsOneFault(t *testing.T) {
	flat := []byte(edited(byCarol(helloRequest()), `"origin_proof":{`, "", `:"}`, `:"`))
	options := testOptions()
	options.Lint = true
	for _, report := range []inspect.Report{
		inspect.Lint(flat, inspect.LintOptions{}), verifyText(string(flat)), inspect.NewVerifier(options).Verify(t.Context(), flat),
	} {
		if report.Count(inspect.Error) != 1 || !strings.Contains(report.FirstError().Message, "belong under origin_proof") {
			t.Error(outlineOf(report))
		}
	}
}
