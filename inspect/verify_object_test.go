package inspect_test

import (
	"strings"
	"testing"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/keys"
)

const (
	receiptDigest = "sha-256=:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=:"
	plainReceipt  = `{"receipt_type":"group-message-accepted","group_did":"` + groupDID + `","group_state_version":"v3","group_event_seq":"17",` +
		`"subject_method":"group.send","operation_id":"m-1","message_id":"m-1","actor_did":"` + carolDID + `",` +
		`"accepted_at":"2026-03-29T20:00:00+08:00","payload_digest":"` + receiptDigest + `"}`
	plainBundle = `{"bundle_id":"b","owner_did":"` + carolDID + `","suite":"s","static_key_agreement_id":"` + carolDID + `#agree",` +
		`"signed_prekey":{"key_id":"k","public_key_b64u":"AA","expires_at":"2027-01-01T00:00:00Z"}}`
	plainBinding = `{"agent_did":"` + carolDID + `","verification_method":"` + carolDID + `#ed","leaf_signature_key_b64u":"AA",` +
		`"issued_at":"2026-01-01T00:00:00Z","expires_at":"2027-01-01T00:00:00Z"}`
)

func objectByCarol(object string, pairs ...string) string {
	return signObject(edited(object, pairs...), carolDID+"#ed", carolKeys["#ed"])
}

func carolReceipt(pairs ...string) string { return objectByCarol(plainReceipt, pairs...) }

func inResult(members string) string { return `{"jsonrpc":"2.0","id":"1","result":{` + members + `}}` }

func objectCases() map[string]verdictCase {
	receipt := carolReceipt()
	forged := edited(receipt, `"17"`, `"18"`)
	return map[string]verdictCase{
		"a receipt":           {receipt, "verified"},
		"a forged receipt":    {forged, "invalid; object.signature /proof/proofValue 3010 [unexplained]"},
		"a member added":      {edited(receipt, `{`, `{"server_seq":3,`), "invalid; object.signature /server_seq 3010 [member-added]"},
		"signed by the host":  {carolReceipt(`"group_did":"`+groupDID, `"group_did":"did:web:g`), "invalid; object.issuer /group_did 3010 [signer-mismatch]"},
		"an incomplete one":   {carolReceipt(`"operation_id":"m-1",`, ""), "invalid; object.fields /operation_id 3010"},
		"an unsigned one":     {plainReceipt, "unproven; object.unsigned /proof"},
		"the wrong key":       {signObject(plainReceipt, carolDID+"#ed", carolKeys["#second"]), "invalid; object.signature /proof/proofValue 3010 [other-key]"},
		"an unlisted key":     {signObject(plainReceipt, carolDID+"#unlisted", carolKeys["#unlisted"]), "invalid; proof.key /proof/verificationMethod 3010 [key-not-authorized]"},
		"an unknown key":      {signObject(plainReceipt, carolDID+"#gone", carolKeys["#ed"]), "invalid; proof.key /proof/verificationMethod 3010 [key-not-found]"},
		"an ECDSA key":        {signObject(plainReceipt, carolDID+"#k1", carolKeys["#k1"]), "invalid; object.shape /proof/verificationMethod 3010"},
		"a relative key":      {signObject(plainReceipt, "#ed", carolKeys["#ed"]), "invalid; object.shape /proof/verificationMethod 3010"},
		"no multibase prefix": {edited(receipt, `"proofValue":"z`, `"proofValue":"`), "invalid; object.proof-value /proof/proofValue 3010 [object-no-multibase-prefix]"},
		"a list of proofs":    {edited(plainReceipt, "{", `{"proof":[],`), "invalid; object.shape /proof 3010"},

		"in a result":          {inResult(`"group_event_seq":"17","accepted_at":"2026-03-29T12:00:00Z","group_receipt":` + receipt), "verified; proof.objects-only /result/group_receipt"},
		"in another result":    {inResult(`"group_event_seq":"18","group_receipt":` + receipt), "invalid; object.context /result/group_receipt/group_event_seq 3010; proof.objects-only /result/group_receipt"},
		"the worst one counts": {inResult(`"a":[{"group_receipt":` + receipt + `},{"group_receipt":` + forged + `}]`), "invalid; object.signature /result/a/1/group_receipt/proof/proofValue 3010 [unexplained]; proof.objects-only /result/a/0/group_receipt"},
		"in a payload":         {changedRequest(func(d *draftRequest) { d.body = `{"payload":{"group_receipt":` + forged + `}}` }), "verified"},
		"beside content":       {`{"jsonrpc":"2.0","method":"x.say","params":{"body":{"text":"forged","group_receipt":` + receipt + `}}}`, "unproven; proof.uncovered /auth; proof.objects-only /body/group_receipt"},
		"in a key package":     {`{"key_package_id":"k","did_wba_binding":` + objectByCarol(plainBinding) + `}`, "unproven; proof.uncovered /proof"},

		"a bundle":             {objectByCarol(plainBundle), "verified"},
		"a device's bundle":    {objectByCarol(plainBundle, "{", `{"owner_device_id":"phone",`), "verified"},
		"an unknown device":    {objectByCarol(plainBundle, "{", `{"owner_device_id":"watch",`), "invalid; proof.device /owner_device_id 4001"},
		"an expired bundle":    {objectByCarol(plainBundle, "2027", "2025"), "invalid; object.time /signed_prekey/expires_at 4002 [expired]"},
		"no agreement key":     {objectByCarol(plainBundle, "#agree", "#ed"), "invalid; object.keys /static_key_agreement_id 4001"},
		"a one-time prekey":    {objectByCarol(plainBundle, "{", `{"one_time_prekey":{},`), "invalid; object.fields /one_time_prekey 4001"},
		"an unsigned bundle":   {inResult(`"prekey_bundle":` + plainBundle), "invalid; object.missing /result/prekey_bundle/proof 4001"},
		"a binding":            {objectByCarol(plainBinding), "verified"},
		"a future binding":     {objectByCarol(plainBinding, "2026-01", "2026-06"), "invalid; object.time /issued_at 5002 [not-yet-valid]"},
		"a binding's bad key":  {objectByCarol(plainBinding, "#ed", "#unlisted"), "invalid; object.keys /verification_method 5002"},
		"any other object":     {objectByCarol(`{"method":"cash"}`), "verified; object.no-issuer /proof/verificationMethod"},
		"a changed integer":    {edited(objectByCarol(`{"issuer":"`+carolDID+`","n":1234567890123456800}`), "6800", "6700.0"), "unconfirmed; json.big-integer /n"},
		"an offset of a day":   {objectByCarol(plainBundle, "00:00:00Z", "00:00:00+24:00"), "invalid; object.fields /signed_prekey/expires_at 4001"},
		"another's credential": {objectByCarol(`{"issuer":"` + bobDID + `"}`), "invalid; object.issuer /issuer [signer-mismatch]"},
	}
}

func TestObjectProofs(t *testing.T) { checkVerdicts(t, objectCases()) }

func TestAMessageWithTooManyProofsIsUnproven(t *testing.T) {
	report := verifyText(inResult(`"a":[` + strings.Repeat(`{"group_receipt":`+carolReceipt()+`},`, 320) + `{}]`))
	got := outlineOf(report)
	if len(report.Proofs) != 256 || !strings.HasPrefix(got, "unproven; object.limit /result/a/256/") || !strings.Contains(got, "report.shortened") {
		t.Errorf("%d proofs: %.200s", len(report.Proofs), got)
	}
}

// selfSignedDocument gives any DID two of Carol's keys, and signs with one of them.
func selfSignedDocument(did, fragment, extra string) string {
	method := func(id string) string {
		return `{"id":"` + id + `","type":"Multikey","publicKeyMultibase":"` + carolKeys[id].Public().String() + `"}`
	}
	return signObject(`{"id":"`+did+`","verificationMethod":[`+method("#ed")+`,`+method("#second")+`],`+
		`"authentication":["#ed"],"assertionMethod":["#ed","#second"]`+extra+`}`, did+fragment, carolKeys[fragment])
}

func documentCases(t *testing.T) map[string]verdictCase {
	document := func(spec keys.Spec) string {
		spec.Name = "a"
		identity, err := keys.NewIdentity(spec)
		if err != nil {
			t.Fatal(err)
		}
		return string(identity.Document.Raw)
	}
	key := carolKeys["#ed"]
	bound := document(keys.Spec{Key: key})
	const unsigned = `{"id":"did:web:a.example","verificationMethod":[]`
	retired := func(fragment string) string {
		return selfSignedDocument("did:wba:c.example:user:e1_"+key.Public().Fingerprint(), fragment, `,"deactivated":true`)
	}
	return map[string]verdictCase{
		"retired by its own key": {retired("#ed"), "verified; document.deactivated /deactivated"},
		"retired by another key": {retired("#second"), "unproven; document.unbound /proof/verificationMethod; document.deactivated /deactivated"},

		"e1":          {bound, "verified"},
		"W3C form":    {document(keys.Spec{ProofForm: keys.FormW3C}), "verified"},
		"k1":          {document(keys.Spec{Type: keys.Secp256k1}), "verified"},
		"root":        {document(keys.Spec{Path: keys.RootPath}), "verified; document.unbound /id"},
		"edited":      {edited(bound, "/anp", "/evil"), "invalid; document.proof /proof"},
		"another key": {edited(bound, key.Public().String(), carolKeys["#second"].Public().String()), "invalid; document.binding /id [fingerprint-mismatch]"},
		"unsigned":    {unsigned + "}", "unproven; proof.uncovered /proof"},
		"deactivated": {unsigned + `,"deactivated":true}`, "unproven; document.deactivated /deactivated; proof.uncovered /proof"},
	}
}

func TestDocumentProofs(t *testing.T) { checkVerdicts(t, documentCases(t)) }

func TestOnlyTheIssuerMaySignAnObject(t *testing.T) {
	for object, allowed := range map[string]bool{
		plainReceipt: true, `{"a":1}`: true, `{"issuer":"https://x.example"}`: true,
		edited(plainBundle, carolDID, bobDID): false, `{"receipt_type":"x"}`: false, byCarol(helloRequest()): false,
	} {
		if err := inspect.CheckIssuer([]byte(object), carolDID); (err == nil) != allowed {
			t.Errorf("%.60s: %v", object, err)
		} else if err != nil && inspect.RefusalFinding(err).Rule != "proof.unsignable" {
			t.Errorf("%.60s: %+v", object, inspect.RefusalFinding(err))
		}
	}
}
