package conformance

import (
	"context"
	"testing"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// inGroupResults edits the results of a method, and takes their receipts out, which would not agree.
func inGroupResults(method string, edits ...edit) func(*testing.T, *front) {
	return answering(func(c *call) []byte {
		answer := c.conform()
		if c.Method.Is("group."+method) && newExchange(nil, answer).accepted() {
			return apply(drop("/result/group_receipt")(answer), edits...)
		}
		return answer
	})
}

// allows answers with the method's first result where it should give an error, and leaves the order intact.
func allows(method string, code int, applies func(*call) bool) func(*testing.T, *front) {
	return answering(func(c *call) []byte {
		answer := c.conform()
		if !c.Method.Is("group."+method) || !newExchange(nil, answer).is(code) || !applies(c) {
			return answer
		}
		_, did := c.Target()
		result := catalog.ResultTemplate(catalog.Draft{
			Method: c.Method.Text(), Profile: c.Profile(), Sender: c.Sender(), Target: did,
			MessageID: c.Meta.Get("message_id").Text(), OperationID: c.Meta.Get("operation_id").Text(),
		})
		return apply(c.respond("result", result), drop("/result/group_receipt"), drop("/result/group_event_seq"),
			setText("/result/group_state_version", "other"))
	})
}

// withoutService resolves a group to a document that names no host.
type withoutService struct{ keys.Resolver }

func (r withoutService) Resolve(ctx context.Context, did string) (*keys.Document, error) {
	document, err := r.Resolver.Resolve(ctx, did)
	if err != nil {
		return nil, err
	}
	bare := *document
	bare.Services = nil
	return &bare, nil
}

func groupDefects() []defect {
	always := func(*call) bool { return true }
	signed := func(c *call) bool { return c.header.Get("Signature") != "" }
	return []defect{
		{"group.results", inGroupResults("leave", drop("/result/leaver_did"))},
		{"group.document", func(_ *testing.T, f *front) { f.Resolver = withoutService{f.Resolver} }},
		{"group.receipts", rewrites("/result/group_receipt", setText("/result/group_receipt/receipt_type", "changed"))},
		{"group.order", inGroupResults("update_profile", setText("/result/group_event_seq", "1"))},
		{"group.retry", answering(func(c *call) []byte {
			if c.Method.Is("group.send") && c.recall(c.Meta.Get("operation_id").Text(), c.raw) != nil {
				return c.refuse(idempotencyConflict)
			}
			return c.conform()
		})},
		{"group.owner", inGroupResults("get_info", replacing(`"role":"owner"`, `"role":"admin"`))},
		{"group.patch", inGroupResults("update_profile", drop("/result/group_profile/display_name"))},
		{"group.policy-invalid", allows("update_policy", invalidShape, always)},
		{"group.private", allows("get_info", groupPolicy, func(c *call) bool { return !signed(c) })},
		{"group.roster", allows("get_info", groupPolicy, signed)},
		{"group.not-member group.results group.order", allows("send", notMember, always)},
		{"group.role", allows("update_profile", groupPolicy, always)},
		{"group.admission", allows("join", groupPolicy, always)},
		{"group.join-twice", allows("join", alreadyMember, always)},
		{"group.remove", func(t *testing.T, f *front) {
			f.To = f.NewIdentity("bob").DID
			allows("remove", memberConflict, where("", "/params/body/member_did", wire.Value.Exists))(t, f)
		}},
	}
}

func TestTheLocalEndpointPassesEveryGroupProbe(t *testing.T) {
	t.Parallel()
	f := newFront(t, newBackend(t), time.Minute)
	f.To, f.Only = f.NewIdentity("bob").DID, []string{"group"}
	results := f.grade(t)
	expectIDs(t, results, HTTPS, Pass, matching("group")...)
	expectIDs(t, results, WSS, Pass, matching("group")...)
}
