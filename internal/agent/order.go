package agent

import (
	"context"
	"slices"
	"strconv"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent/inbox"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

const eventMethod = "group.state_changed"

// positionOf reads the place of a push or a result in its group's order. Seq is 0 if it has none.
func positionOf(carrier wire.Value) inbox.Position {
	group := carrier.Get("group_did").Text()
	seq, err := strconv.ParseInt(carrier.Get("group_event_seq").Text(), 10, 64)
	if err != nil || seq < 0 || group == "" || len(group) > maxLabelBytes {
		return inbox.Position{}
	}
	return inbox.Position{Group: group, Seq: seq}
}

// provenPosition is positionOf, and prefers the number in a receipt that the report has verified.
func provenPosition(carrier wire.Value, report *inspect.Report) inbox.Position {
	receipt := carrier.Get("group_receipt")
	at := positionOf(receipt)
	at.Signed = report.Verdict != inspect.Invalid && slices.ContainsFunc(report.Proofs, func(p inspect.Proof) bool {
		return p.Verdict == inspect.Verified && p.Signer == at.Group && p.Pointer == receipt.Get("proof").Pointer()
	})
	if claimed := positionOf(carrier); !at.Signed && claimed.Seq != 0 {
		return claimed
	}
	return at
}

// place records where a judged push stands in its group's order, and what is missing before it.
func (j *judge) place(tx *inbox.Tx, m *inbox.Message, report *inspect.Report) error {
	if s := report.Summary; s.Method == "direct.incoming" || !j.isMine(s) {
		return nil
	}
	push, _ := wire.ParseEnvelope(m.Frame) // it has a summary, so it can be read
	at := provenPosition(push.Body, report)
	at.First = m.State == inbox.Event && push.Body.Get("event_type").Is("member-activated") &&
		j.self.HasDID(push.Body.Get("subject_did").Text())
	return tx.Place(m, at)
}

// RecordPosition notes the number that the identity's own call took in a group's order. A host need not
// push it back, and that is no gap.
func (a *Agent) RecordPosition(ctx context.Context, result client.Result) error {
	request, _ := wire.ParseEnvelope(result.Request)
	response, _ := wire.ParseEnvelope(result.Response)
	report := inspect.NewVerifier(inspect.Options{Resolver: a.Resolver()}).Verify(ctx, result.Response)
	at := provenPosition(response.Result, &report)
	if at.Seq == 0 {
		return nil
	}
	at.First = request.Method.Is("group.create")
	box, err := a.Inbox()
	if err != nil {
		return err
	}
	return box.AddOwn(at)
}

// eventReason says why a group.state_changed is not its group's own, or returns "".
func eventReason(report *inspect.Report, event wire.Value) string {
	receipt := event.Get("group_receipt")
	if len(report.Proofs) != 1 || report.Proofs[0].Pointer != "/params/body/group_receipt/proof" ||
		report.Proofs[0].Verdict != inspect.Verified {
		return "it is unproven: the event has no receipt that its group has signed"
	}
	if at := positionOf(event); at.Seq == 0 || at != positionOf(receipt) ||
		report.Proofs[0].Signer != at.Group || report.Summary.Sender != at.Group ||
		contradicts(event.Get("event_type").Text(), receipt.Get("subject_method").Text()) {
		return "it is unproven: its receipt is not for this event"
	}
	return ""
}

// contradicts reports whether an event's type, which is not signed, cannot come from the method that is.
// A host may have types and methods of its own.
func contradicts(eventType, method string) bool {
	i := slices.IndexFunc(catalog.Events, func(e catalog.Event) bool { return e.Type == eventType })
	return i >= 0 && !slices.Contains(catalog.Events[i].Methods, method) && catalog.Lookup(method, catalog.GroupBase) != nil
}

// awaitsGroup reports whether all that an event lacks is its group's DID document.
func awaitsGroup(report *inspect.Report) bool {
	unresolved := func(f inspect.Finding) bool { return f.Rule == inspect.RuleUnresolved }
	return report.Verdict != inspect.Invalid && slices.ContainsFunc(report.Findings, unresolved)
}
