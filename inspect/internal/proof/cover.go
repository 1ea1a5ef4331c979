package proof

import (
	"context"

	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/lint"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

// Cover returns the canonical JSON and the signature base of a message, as far as it has them.
func Cover(message []byte) (canonical, base []byte, _ []report.Finding) {
	m := &subject{Message: form.Parse(message), ctx: context.Background()}
	switch m.Summary.Kind {
	case report.Unreadable:
	case report.Request, report.Notification:
		if origin := m.prepareOrigin(); origin != nil {
			canonical, base = origin.canonical, origin.message
		} else if m.hasSignedParts() {
			canonical, _ = sign.RequestObject(m.Method.Raw(), m.Meta.Raw(), m.Body.Raw()) // Parse has accepted the parts
			m.Report(lint.RuleProofMissing, m.Auth.Get("origin_proof"), "a signature base holds the proof's parameters, and this message has no proof")
		}
	case report.Result, report.ErrorResponse:
		m.Report(ruleProofRequest, m.Root, "this is a response, and no proof covers a whole response").Fix = "take the signed object out, for example with jq"
	default:
		canonical, _ = wire.Canonical(m.Root.Edit(wire.Drop("proof"))) // as above
		m.Report(ruleProofRequest, m.Root, "this is no request, so it has no signature base").Fix = "`anpctl verify --explain` shows the hashes that an object proof signs"
	}
	return canonical, base, m.Finish("").Findings
}
