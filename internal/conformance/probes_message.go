package conformance

import (
	"net/http"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

const messageText = "This is a test message from anpctl check. It can be ignored."

// delivery is the baseline for every probe that sends: a good message, and its answer.
type delivery struct {
	*baseline
	unsigned []byte
	proof    *proof
}

// method returns the catalog entry of the method that carries messages to the recipient.
func (s *session) method() *catalog.Method {
	if s.Group {
		return catalog.Default("group.send")
	}
	return catalog.Default("direct.send")
}

// profile returns the first of a method's profiles that the endpoint offers, or "". An endpoint
// that lists none is tried with the usual one.
func (s *session) profile(m *catalog.Method) string {
	if m.Name == "group.send" && s.offers("supported_profiles", s.GroupProfile) {
		return s.GroupProfile
	}
	for _, profile := range m.Profiles {
		if s.offers("supported_profiles", profile) || s.offered("supported_profiles").Len() == 0 {
			return profile
		}
	}
	return ""
}

// message returns a new, unsigned message.
func (s *session) message(edits ...edit) []byte {
	return build(catalog.Draft{
		Method: s.method().Name, Profile: s.profile(s.method()), ID: newID(),
		Sender: s.Client.Identity().DID, Target: s.To,
		MessageID: newID(), Body: wire.NewObject(wire.SetText("text", messageText)),
	}, edits...)
}

// sendFirst sends the good message, the first time. It passes or skips.
func (s *session) sendFirst() verdict {
	if s.profile(s.method()) == "" {
		return skip("the endpoint does not offer %s", strings.Join(s.method().Profiles, " or "))
	}
	if s.first == nil {
		s.first = &delivery{unsigned: s.message(), proof: newProof(s.Client.Identity())}
		s.first.baseline = &baseline{
			exchange: s.send(s.first.proof.attach(s.first.unsigned)),
			another:  func() []byte { return s.signed(s.message()) },
		}
	}
	if !s.first.accepted() {
		return skip("a good message is not accepted (%s)", s.first.outcome())
	}
	return pass(s.first.exchange)
}

// controlled runs a probe only where a good message is accepted. If a refusal fails the probe, that
// stands only if good messages are not refused likewise by the end of the run.
func controlled(list ...probe) []probe {
	return forEach(func(p probe) probe {
		run := each((*session).sendFirst, p.run)
		p.run = func(s *session) verdict {
			v := run(s)
			if v.status == Fail && len(v.refusals) == 0 {
				if last := v.evidence[len(v.evidence)-1]; last.refused() || last.authRejected() {
					v.refusals = []refused{{last, s.first.baseline}}
				}
			}
			return v
		}
		return p
	}, list)
}

// messageIsRefused makes a probe of a message with one fault, and a good proof over it.
func messageIsRefused(want refusal, edits ...edit) func(*session) verdict {
	return func(s *session) verdict { return want.judge(s.send(s.signed(s.message(edits...))), s.first.baseline) }
}

const jsonBody = `{"payload":{"text":"` + messageText + `"}}`

// jsonIsRefused is [messageIsRefused] for a message of JSON, which an endpoint may not take at all.
func jsonIsRefused(want refusal, fault edit) func(*session) verdict {
	return func(s *session) verdict {
		message := func() []byte {
			return s.message(setText("/params/meta/content_type", catalog.JSON), set("/params/body", jsonBody))
		}
		if s.json == nil {
			s.json = s.sendBaseline(func() []byte { return s.signed(message()) })
		}
		return want.judge(s.send(s.signed(message(), fault)), s.json)
	}
}

func messageProbes() []probe {
	const meta, body = "/params/meta/", "/params/body/"
	badShape, badTarget := suchAs(invalidShape), suchAs(invalidTarget, targetNotFound, recipientUnreachable)
	checksIDs := refusesAny("a message without its ids", "message.operation-id", "message.message-id")
	checksShape := refusesAny("a malformed message",
		"message.operation-id", "message.message-id", "message.content-type", "target.missing", "proof.missing")
	return append([]probe{
		must("message.accepted", "P1 §15, §16.1", "A well-formed, signed message is not refused as malformed",
			acceptsMessage).given(checksShape),
	}, controlled(
		must("message.result", "P1 §16.2, P3 §7.1.3", "The result names the message that was accepted", namesMessage),
		must("message.receipt", "P1 B.2, B.7", "The object proof on a group's receipt verifies", signsReceipt),
		must("message.distinct-ids", "P1 §6.2.7", "message_id and operation_id may differ", func(s *session) verdict {
			return isAccepted(s.send(s.signed(s.message(setText(meta+"operation_id", newID())))))
		}).given(checksIDs),
		must("message.as-notification", "P1 §5.3", "A message without an id is not processed", ignoresNotification),
		must("message.sender", "P1 §6.2.4", "A message without sender_did is refused",
			messageIsRefused(suchAs(invalidShape, unauthorized), drop(meta+"sender_did"))),
		must("message.operation-id", "P1 §6.2.6", "A message without operation_id is refused",
			messageIsRefused(badShape, drop(meta+"operation_id"))),
		must("message.message-id", "P1 §6.2.7", "A message without message_id is refused",
			messageIsRefused(badShape, drop(meta+"message_id"))),
		must("message.content-type", "P1 §6.2.10", "A message without content_type is refused",
			messageIsRefused(badShape, drop(meta+"content_type"))),
		must("message.content-unsupported", "P1 §10.3, P3 §6.1", "A content type that is not offered is refused",
			refusesContentType),
		should("message.content-mismatch", "P1 §6.2.10", "A body that does not fit its content type is refused",
			jsonIsRefused(badShape, set("/params/body", `{"text":"`+messageText+`"}`))),
		must("message.payloads", "P1 §13.4", "payload together with payload_b64u is refused",
			jsonIsRefused(badShape, setText(body+"payload_b64u", "e30"))),
		must("message.unknown-meta", "P1 §12.1", "A message with an unknown member of meta is refused",
			messageIsRefused(badShape, set(meta+"anpctl_unknown", `"1"`))),
		must("message.unknown-body", "P1 §6.3, §12.1", "A message with an unknown member of body is refused",
			messageIsRefused(badShape, set(body+"anpctl_unknown", `"1"`))),
		must("message.profile", "P1 §8.3", "A message under an unsupported profile is refused",
			messageIsRefused(preferably(unsupportedProfile), setText(meta+"profile", "anpctl.no_such_profile.v1"))),
		must("message.no-downgrade", "P1 §13.1", "A message that asks for unsupported security gets 1002",
			func(s *session) verdict {
				if profile := s.unsupportedSecurityProfile(); profile != "" {
					// Its plain body does not fit that security profile either, which may be seen first.
					return messageIsRefused(exactly(unsupportedSecurity, invalidSecurity),
						setText(meta+"security_profile", profile))(s)
				}
				return skip(noUnsupportedSecurity)
			}),
		should("message.unauthenticated", "P1 §10.3", "An unauthenticated caller gets 1005, or HTTP 401",
			rejectsAnonymous),

		must("target.missing", "P1 §6.2.5.1", "A message without a target is refused",
			messageIsRefused(badTarget, drop(meta+"target"))),
		must("target.wrong-kind", "P1 §6.2.5.1", "A target of another kind than the method's gets 1014",
			messageIsRefused(exactly(invalidTarget), setText(meta+"target/kind", catalog.Service))),
		must("target.unknown-kind", "P1 §6.2.5", "A kind that P1 does not define is refused",
			messageIsRefused(badTarget, setText(meta+"target/kind", "device"))),
		must("target.url", "P1 §6.2.5", "A URL in place of the target's DID is refused", func(s *session) verdict {
			return messageIsRefused(badTarget,
				setText(meta+"target/did", s.anonymous().endpoint.WithSocket(false).URL.String()))(s)
		}),
		should("target.not-found", "P1 §10.3", "An unknown recipient gets 1007",
			withUnknownDID(func(s *session, unknown string) verdict {
				// An endpoint need not say who exists.
				want := preferably(targetNotFound, forbidden, deliveryRejected,
					recipientUnreachable, recipientPolicy, notMember, groupPolicy)
				return messageIsRefused(want, setText(meta+"target/did", unknown))(s)
			})),
	)...)
}

func withUnknownDID(run func(s *session, did string) verdict) func(*session) verdict {
	return func(s *session) verdict {
		unknown, err := s.unknownIdentity()
		if err != nil {
			return skip("could not generate a test DID: %v", err)
		}
		return run(s, unknown.DID)
	}
}

// acceptsMessage skips a refusal of this sender or recipient, which the endpoint is free to make.
func acceptsMessage(s *session) verdict {
	v := s.sendFirst()
	malformed := []int{parseError, invalidRequest, invalidID, invalidShape, invalidSecurity, invalidTarget}
	if x := s.first; x != nil && x.is(malformed...) {
		return isAccepted(x.exchange)
	}
	return v
}

func namesMessage(s *session) verdict {
	x := s.first.exchange
	const expected = "a result with the members that the profile requires, and the request's ids"
	for _, f := range s.findings(x) {
		if f.Severity == inspect.Error && strings.HasPrefix(f.Pointer, "/result") &&
			!slices.Contains(checkedElsewhere, f.Rule) {
			return fail(f.Message, expected, x)
		}
	}
	return pass(x)
}

func signsReceipt(s *session) verdict {
	x := s.first.exchange
	if !x.Result.Get("group_receipt").Get("proof").Exists() {
		return skip("the result has no signed receipt; a group's has (--to GROUP)")
	}
	report := inspect.NewVerifier(inspect.Options{Resolver: s.Resolver}).Verify(s.ctx, x.answer)
	switch f := report.FirstError(); {
	case report.Unreachable():
		return skip("could not fetch the group's DID document")
	case f != nil:
		return fail(f.Message, "a receipt that the group's assertion key signed, as Appendix B says", x)
	case report.Verdict != inspect.Verified:
		return skip("the receipt's proof could not be verified (%s)", report.Verdict)
	}
	return pass(x)
}

// ignoresNotification finds out whether a silent endpoint acted, by using the operation id again.
func ignoresNotification(s *session) verdict {
	message := s.message()
	notified := s.sendNotification(s.signed(message, drop("/id")))
	if v := isUnanswered(notified); !v.passed() {
		return v
	} else if notified.refused() {
		v.refusals = []refused{{notified, s.first.baseline}}
		return v
	}
	switch again := s.send(s.signed(message, otherText())); {
	case again.is(idempotencyConflict):
		return fail("it was processed without an answer: its operation_id is now in use", "no effect", notified,
			again).asWarning()
	case again.accepted():
		return pass(notified, again).given(detectsConflicts)
	default:
		return skip("could not tell whether it was processed: reusing its operation_id got %s", again.outcome())
	}
}

var detectsConflicts = refusesAny("a reused operation_id", "idempotency.conflict", "idempotency.other-message")

func otherText() edit { return setText("/params/body/text", messageText+" (another text)") }

func refusesContentType(s *session) verdict {
	list := s.offered("supported_content_types")
	if list.Len() == 0 || strings.Contains(string(list.Raw()), "*") {
		return skip("the capabilities rule out no content type")
	}
	return messageIsRefused(preferably(unsupportedContent),
		setText("/params/meta/content_type", "application/x-anpctl-check"),
		set("/params/body", `{"payload_b64u":"AAEC"}`))(s)
}

func rejectsAnonymous(s *session) verdict {
	anonymous := s.anonymous()
	defer anonymous.client.Close()
	x := s.sendAs(anonymous, s.signed(s.message()))
	switch {
	case x.accepted():
		return skip("the endpoint needs no hop authentication")
	case x.unsent && (x.status == http.StatusUnauthorized || x.status == http.StatusForbidden):
		return pass(x) // a refused upgrade has no place for a code
	case x.err != nil:
		return skip("a caller without credentials gets no connection (%s)", x.outcome())
	}
	return exactly(unauthorized, forbidden).judge(x, s.first.baseline)
}
