package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// CheckReceipt checks the result of a request that changes a group or sends to it (P4 §7.9). The error is a
// receipt that is forged or is for something else. The warning is what a correct host may leave unproven.
func CheckReceipt(ctx context.Context, resolver keys.Resolver, requestText, responseText []byte) (warning string, err error) {
	request, _ := wire.ParseEnvelope(requestText)
	response, _ := wire.ParseEnvelope(responseText)
	result, receipt := response.Result, response.Result.Get("group_receipt")
	kind, did := request.Target()
	if kind == catalog.Service {
		did = result.Get("group_did").Text()
	}
	if _, err := keys.ParseDID(did); err != nil || !result.Get("group_did").Is(did) {
		return "", errors.New("the result does not name the group")
	} else if receipt.Kind() <= wire.Null {
		return "the host gave no receipt, so nothing proves that the group accepted this", nil
	}
	expected := [][2]string{
		{"group_did", did}, {"actor_did", request.Sender()}, {"subject_method", request.Method.Text()},
	}
	// A host that knows the message under another operation answers with that one's receipt.
	if id := request.Meta.Get("message_id"); id.Exists() && receipt.Get("message_id").Exists() {
		expected = append(expected, [2]string{"message_id", id.Text()})
	} else {
		expected = append(expected, [2]string{"operation_id", request.Meta.Get("operation_id").Text()})
	}
	for _, pair := range expected {
		if name, want := pair[0], pair[1]; !receipt.Get(name).Is(want) {
			return "", fmt.Errorf("the receipt's %s is %s, not %s", name,
				safetext.Quote(receipt.Get(name).Text()), safetext.Quote(want))
		}
	}
	switch report := inspect.NewVerifier(inspect.Options{Resolver: resolver}).Verify(ctx, responseText); {
	case !receipt.Get("proof").Exists():
		return "the receipt is not signed, so nothing proves that the group accepted this", nil
	case report.Verdict == inspect.Invalid || len(report.Proofs) == 0:
		finding := cmp.Or(report.FirstError(), &inspect.Finding{Message: "its proof cannot be read"})
		return "", fmt.Errorf("the receipt is invalid: %s", safetext.Clip(finding.Message, 300))
	case report.Proofs[0].Verdict != inspect.Verified:
		return "the receipt is not checked: could not fetch the group's DID document", nil
	}
	if receipt.Get("payload_digest").Is(request.Auth.Find("/origin_proof/contentDigest").Text()) {
		return "", nil
	}
	// P4 does not define the digest, and a repeat that was dated anew gets the first attempt's.
	return "the receipt's payload_digest is not this request's, as when the same id was sent before", nil
}
