package conformance

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/anpctl/anpctl/internal/wire/catalog"
)

func serviceProbes() []probe {
	const target = "/params/meta/target"
	return []probe{
		must("service.wrong-kind", "P1 §6.2.5.1, §15", "A service-scoped call to an agent gets 1014",
			func(s *session) verdict {
				return s.serviceCallIsRefused(exactly(invalidTarget), setText(target+"/kind", catalog.Agent))
			}),
		must("service.other-did", "P1 §15", "A service-scoped call to another service is refused",
			withUnknownDID(func(s *session, unknown string) verdict {
				return s.serviceCallIsRefused(preferably(invalidTarget, targetNotFound),
					setText(target+"/did", unknown))
			})),
		must("service.no-target", "P1 §15", "A service-scoped call without a target is refused",
			func(s *session) verdict {
				return s.serviceCallIsRefused(suchAs(invalidTarget), drop(target))
			}),
		should("service.base64url", "P1 §7.2", "A binary value is accepted in base64url",
			acceptsBase64URL).given(refusesBadBinary),
	}
}

// serviceCall returns a good call of a service-scoped method, or nil if the endpoint offers none.
func (s *session) serviceCall(method string, edits ...edit) []byte {
	m, service := catalog.Default(method), s.offered("service_did").Text()
	if s.profile(m) == "" || service == "" {
		return nil
	}
	d := catalog.Draft{
		Method: method, Profile: s.profile(m), ID: newID(), OperationID: newID(), Sender: s.Client.Identity().DID,
		Target: service,
	}
	if method == "attachment.create_slot" {
		d.Body = fmt.Appendf(nil,
			`{"attachment_id":%q,"intended_message_security_profile":%q,`+
				`"object_encryption_mode":"none","expected_size":"1","mime_type":"text/plain"}`,
			newID(), catalog.TransportProtected)
	}
	call, err := catalog.Template(d)
	if err != nil {
		return nil
	}
	if m.Proof == catalog.ProofRequired {
		return s.signed(call, edits...)
	}
	return apply(call, edits...)
}

// openSlot is the baseline of the service-scoped calls, or nil. An upload slot that is never used expires.
func (s *session) openSlot() *baseline {
	call := func() []byte { return s.serviceCall("attachment.create_slot") }
	if s.slot == nil && call() != nil {
		s.slot = s.sendBaseline(call)
	}
	return s.slot
}

// serviceCallIsRefused falls back on group.create. No method deletes a group again, so no good call
// is sent. Only an answer about the target counts, and only if the right target gets another.
func (s *session) serviceCallIsRefused(want refusal, fault edit) verdict {
	if good := s.openSlot(); good != nil && good.accepted() {
		return want.judge(s.send(s.serviceCall("attachment.create_slot", fault)), good)
	}
	call := s.serviceCall("group.create", fault)
	if call == nil {
		return skip("the endpoint offers this caller no service-scoped method")
	}
	x := s.send(call)
	if x.refused() && !x.is(want.codes...) {
		return skip("group.create is refused, perhaps for another reason (%s)", x.outcome())
	}
	return want.compare(x).given(func(s *session) verdict {
		other := s.send(s.serviceCall("group.create", set("/params/body", `{"anpctl_unknown":"1"}`)))
		if _, inconclusive := other.inconclusive(); inconclusive || !other.isResponse() || other.is(want.codes...) {
			return skip("group.create with the right target gets %s", other.outcome())
		}
		return pass(other)
	})
}

func (s *session) sendDigest(value string) *exchange {
	digest := fmt.Sprintf(`{"alg":"sha-256","value_b64u":%q}`, value)
	return s.send(s.serviceCall("attachment.create_slot", set("/params/body/expected_digest", digest)))
}

func acceptsBase64URL(s *session) verdict {
	if good := s.openSlot(); good == nil || !good.accepted() {
		return skip("the endpoint opens no attachment slot, which is where a binary value could be sent")
	}
	// In base64url, this digest has a character that plain base64 lacks.
	sum := sha256.Sum256([]byte("\n"))
	return isAccepted(s.sendDigest(base64.RawURLEncoding.EncodeToString(sum[:])))
}

func refusesBadBinary(s *session) verdict {
	v := s.confirm(suchAs(invalidShape).judge(s.sendDigest("not base64!"), s.slot))
	if len(v.refusals) == 0 {
		return skip("the endpoint was not seen to refuse a value that is not base64url, so this proves nothing")
	}
	return pass(v.refusals[0].answer)
}
