package server

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/server/profile"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/keys"
)

// handleSuperseded answers a call whose signer has a successor. An exact retry of what was accepted
// before the hand-over gets its first result (P1 §9.1), and anything else the refusal.
func (s *Server) handleSuperseded(ctx context.Context, call *profile.Call, refusal *profile.Refusal, message []byte) *reply {
	report := call.Report
	document, err := s.directory.Resolve(ctx, report.Signer)
	if err != nil {
		return refuse(report, refusal)
	}
	s.host.Supersede(ctx, refusal, document)
	method := s.offer.find(report.Summary.Profile, report.Summary.Method)
	if method == nil || !method.Once || len(report.Proofs) == 0 {
		return refuse(report, refusal)
	}
	then := keys.NewDocuments(document.AsOf(report.Proofs[0].Created))
	before := inspect.NewVerifier(inspect.Options{Resolver: then, Now: s.config.Now, Lint: true}).Verify(ctx, message)
	if s.firstFault(&before, method) == nil {
		call.Report, call.RetryOnly = &before, refusal
		if r := s.handle(ctx, method, call, message); r.outcome == Repeated {
			return r
		}
	}
	return refuse(report, refusal)
}

// declineSuperseded answers 409 if a hop's DID has a successor (did:wba §3.2), and reports whether it has.
func (x *exchange) declineSuperseded(did string, failure *hopFailure) bool {
	if did == "" || failure.name != "invalid_did" && failure.name != "invalid_access_token" {
		return false
	}
	document, err := x.directory.Resolve(x.r.Context(), did)
	if err != nil || !document.Deactivated || document.Successor == "" || document.DID().Subject() == "" {
		return false
	}
	const message = "the signer's DID has a successor; sign as that"
	x.event.Outcome, x.event.Status, x.event.Detail = Refused, http.StatusConflict, message
	x.log(x.event)
	x.write(http.StatusConflict, "application/json", wire.NewObject(
		wire.SetText("code", "did_superseded"), wire.SetText("message", message), wire.SetText("requestedDid", did),
		wire.SetText("currentDid", cmp.Or(x.host.Current(x.r.Context(), did), document.Successor)),
		wire.SetText("stableSubjectId", strings.TrimPrefix(did[:strings.LastIndexByte(did, ':')], "did:wba:"))))
	return true
}

// isWithdrawn reports whether a document is that of an identity here that has signed its end, with no successor.
// Serving it would keep its key valid for verifiers that ignore "deactivated".
func (d *directory) isWithdrawn(document *keys.Document) bool {
	if !document.Deactivated || document.Successor != "" || document.CheckProof() != nil {
		return false
	}
	_, err := d.identities.Resolve(context.Background(), document.ID)
	return err == nil
}
