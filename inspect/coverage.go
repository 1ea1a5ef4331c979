package inspect

import (
	"context"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

// Coverage holds the bytes that a proof rests on.
type Coverage struct {
	// JSON is canonical: a request's Signed Request Object, that of the request behind a push, or
	// an object without its proof.
	JSON []byte
	// Base is an origin proof's signature base, with the digest and parameters as carried.
	Base []byte
}

// Cover returns what the proof of a message or object covers or, if there is no proof yet, would
// cover. Nothing is verified. Where a part is nil, the findings say why.
func Cover(message []byte) (Coverage, []Finding) {
	j := &job{pass: begin(message), ctx: context.Background()}
	var c Coverage
	switch j.summary.Kind {
	case Unreadable:
	case Request, Notification:
		if origin := j.prepareOrigin(); origin != nil {
			c = Coverage{origin.canonical, origin.message}
		} else if j.hasSignedParts() {
			c.JSON, _ = sign.RequestObject(j.Method.Raw(), j.Meta.Raw(), j.Body.Raw()) // Parse has accepted the parts
			j.report(ruleProofMissing, j.Auth.Get("origin_proof"), "a signature base holds the proof's parameters, and this message has no proof")
		}
	case Result, ErrorResponse:
		j.report(ruleProofRequest, j.Root, "this is a response, and no proof covers a whole response").Fix = "take the signed object out, for example with jq"
	default:
		c.JSON, _ = wire.Canonical(j.Root.Edit(wire.Drop("proof"))) // as above
		j.report(ruleProofRequest, j.Root, "this is no request, so it has no signature base").Fix = "`anpctl verify --explain` shows the hashes that an object proof signs"
	}
	return c, j.finish("").Findings
}
