package server_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// withAdded returns message with a member added to the object at a pointer, or nil if it has none there.
func withAdded(message []byte, pointer, member string) []byte {
	object := must(wire.Parse(message)).Find(pointer)
	if object.Kind() != wire.Object {
		return nil
	}
	start, _ := object.Span()
	return slices.Concat(message[:start+1], []byte(member+","), message[start+1:])
}

func TestWhateverIsAcceptedVerifiesAsAPush(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	verifier := inspect.NewVerifier(inspect.Options{Resolver: keys.NewDocuments(w.alice.Document)})
	listener, sent, accepted := w.listen(), 0, 0
	for _, pointer := range []string{
		"", "/params", "/params/meta", "/params/meta/target", "/params/body", "/params/auth", "/params/auth/origin_proof",
	} {
		for _, member := range []string{
			`"note":"x"`, `"x_note":{"a":1}`, `"client":{"response_mode":"wait-final"}`, `"annotations":{}`,
			`"origin_context":{}`, `"Signature":"x"`, `"group_receipt":{}`, `"trace_id":"t"`, `"x_n":9007199254740993`,
		} {
			sent += 2
			messages := [][]byte{withAdded(w.message(fmt.Sprint(sent)), pointer, member)}
			if draft := withAdded(w.draft(fmt.Sprint(sent+1)), pointer, member); draft != nil &&
				member != `"x_n":9007199254740993` { // which sign refuses
				messages = append(messages, w.signAs(w.alice, draft, ""))
			}
			for _, message := range messages {
				if w.post(message).Result == nil {
					continue
				}
				accepted++
				if report := verifier.Verify(t.Context(), listener.read()); report.Verdict != inspect.Verified {
					t.Errorf("%s in %q was accepted, and its push is %s", member, pointer, report.Verdict)
				}
			}
		}
	}
	if accepted == 0 {
		t.Error("nothing was accepted")
	}
	w.expect(2005, withAdded(w.message("m"), "/params/auth/origin_proof", `"note":"x"`))
}
