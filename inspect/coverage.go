package inspect

import (
	"context"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

// cover returns the canonical JSON and the signature base of a message, as far as it has them.
func cover(message []byte) (canonical, base []byte, _ []Finding) {
	m := &subject{parsed: parse(message), ctx: context.Background()}
	switch m.summary.Kind {
	case Unreadable:
	case Request, Notification:
		if origin := m.prepareOrigin(); origin != nil {
			canonical, base = origin.canonical, origin.message
		} else if m.hasSignedParts() {
			canonical, _ = sign.RequestObject(m.Method.Raw(), m.Meta.Raw(), m.Body.Raw()) // Parse has accepted the parts
			m.report(ruleProofMissing, m.Auth.Get("origin_proof"), "a signature base holds the proof's parameters, and this message has no proof")
		}
	case Result, ErrorResponse:
		m.report(ruleProofRequest, m.Root, "this is a response, and no proof covers a whole response").Fix = "take the signed object out, for example with jq"
	default:
		canonical, _ = wire.Canonical(m.Root.Edit(wire.Drop("proof"))) // as above
		m.report(ruleProofRequest, m.Root, "this is no request, so it has no signature base").Fix = "`anpctl verify --explain` shows the hashes that an object proof signs"
	}
	return canonical, base, m.finish("").Findings
}
