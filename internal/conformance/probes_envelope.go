package conformance

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// callIsRefused makes a probe of anp.get_capabilities with one fault.
func callIsRefused(want refusal, edits ...edit) func(*session) verdict {
	return func(s *session) verdict {
		if want.open && !s.capabilities.accepted() {
			return skip(noCapabilities)
		}
		return want.judge(s.send(s.capabilitiesCall(edits...)), s.capabilities)
	}
}

func callIsAccepted(edits ...edit) func(*session) verdict {
	return func(s *session) verdict {
		if !s.capabilities.accepted() {
			return skip(noCapabilities)
		}
		return isAccepted(s.send(s.capabilitiesCall(edits...)))
	}
}

// each makes one probe of several, which ends at the first that does not pass.
func each(runs ...func(*session) verdict) func(*session) verdict {
	return func(s *session) verdict {
		all := verdict{status: Pass}
		for _, run := range runs {
			v := run(s)
			if !v.passed() {
				return v
			}
			all.evidence = append(all.evidence, v.evidence...)
			all.refusals = append(all.refusals, v.refusals...)
			all.controls = append(all.controls, v.controls...)
		}
		return all
	}
}

func envelopeProbes() []probe {
	badID := func(id string) func(*session) verdict { return callIsRefused(exactly(invalidID), set("/id", id)) }
	notRequest, badShape := suchAs(invalidRequest), suchAs(invalidShape)
	// An unknown method may be taken to need a target and a sender.
	noMethod := preferably(methodNotFound, invalidTarget, invalidShape)
	return []probe{
		should("json.malformed", "P1 §10.1", "Text that is not JSON gets -32700",
			callIsRefused(exactly(parseError), func(text []byte) []byte { return text[:len(text)/2] })),
		should("json.not-object", "P1 §10.1", "JSON that is not a request gets -32600",
			callIsRefused(exactly(invalidRequest), func([]byte) []byte { return []byte(`"anp.get_capabilities"`) })),
		must("jsonrpc.version", "P1 §4.1", `A jsonrpc other than "2.0" is refused`,
			each(callIsRefused(notRequest, set("/jsonrpc", `"1.0"`)),
				callIsRefused(notRequest, set("/jsonrpc", `2.0`)))),
		must("jsonrpc.missing", "P1 §4.1", "A request without jsonrpc is refused",
			callIsRefused(notRequest, drop("/jsonrpc"))),

		must("id.number", "P1 §5.2", "A numeric id gets 1000", badID(`7`)),
		must("id.null", "P1 §5.2", "A null id gets 1000", badID(`null`)),
		must("id.empty", "P1 §5.2", "An empty id gets 1000", badID(`""`)),
		must("id.other-type", "P1 §5.2", "An id that is an object or a boolean gets 1000",
			each(badID(`{"n":"1"}`), badID(`true`))),
		must("id.any-string", "P1 §5.2", "Any other string is accepted as an id",
			each(callIsAccepted(setText("/id", "007")), callIsAccepted(setText("/id", `Id "请求" <é> 😀`)))).
			given(refusesAny("an invalid id", "id.number", "id.null", "id.empty", "id.other-type")),
		must("notification.unanswered", "P1 §5.3", "A notification gets no result", func(s *session) verdict {
			return isUnanswered(s.sendNotification(s.capabilitiesCall(drop("/id"))))
		}).given(answersWithID),

		must("batch.refused", "P1 §5.4", "A batch gets 1004", func(s *session) verdict {
			return isRefusedBatch(s, fmt.Appendf(nil, "[%s,%s]", s.capabilitiesCall(), s.capabilitiesCall()))
		}),
		must("batch.single", "P1 §5.4", "A batch of one gets 1004", func(s *session) verdict {
			return isRefusedBatch(s, fmt.Appendf(nil, "[%s]", s.capabilitiesCall()))
		}),

		must("method.unknown", "P1 §5.6, §10.1", "An unknown method is refused",
			callIsRefused(noMethod, setText("/method", "anpctl.no_such_method"))),
		must("method.not-string", "P1 §5.5", "A method that is missing or not a string is refused",
			each(callIsRefused(notRequest, drop("/method")), callIsRefused(notRequest, set("/method", `7`)))),
		must("method.reserved", "P1 §5.5", `A method that begins with "rpc." is refused`,
			callIsRefused(suchAs(methodNotFound), setText("/method", "rpc.anpctl_no_such_method"))),
		must("method.case", "P1 §5.5", "A method that begins with a capital is refused",
			callIsRefused(suchAs(methodNotFound), setText("/method", "ANP.get_capabilities"))),

		must("params.array", "P1 §5.1", "Array params get 1003",
			callIsRefused(exactly(invalidShape), set("/params", `[]`))),
		must("params.not-object", "P1 §5.1", "Params that are missing or a string are refused",
			each(callIsRefused(badShape, drop("/params")), callIsRefused(badShape, set("/params", `"meta"`)))),
		must("params.meta", "P1 §6.1", "Params without a meta object are refused",
			each(callIsRefused(badShape, drop("/params/meta")), callIsRefused(badShape, set("/params/meta", `[]`)))),
		must("params.body", "P1 §6.1", "Params without a body object are refused",
			each(callIsRefused(badShape, drop("/params/body")), callIsRefused(badShape, set("/params/body", `[]`)))),
		must("params.unknown-member", "P1 §6.1", "A member beside meta, auth and body is refused",
			callIsRefused(badShape, set("/params/anpctl_unknown", `{}`))),
	}
}

// isUnanswered lets an error pass: P1 has no way to tell a notification from a request that lost its id.
func isUnanswered(x *exchange) verdict {
	if x.accepted() {
		return fail("it got a result", "no JSON-RPC response; over HTTP, a status such as 204", x)
	} else if x.err != nil {
		return skip("the connection ended after the notification (%s)", x.outcome())
	}
	if v, inconclusive := x.inconclusive(); inconclusive {
		return v
	} else if x.status >= http.StatusInternalServerError && !x.refused() {
		return skip("the endpoint failed on the notification (%s)", x.outcome())
	}
	return pass(x)
}

func answersWithID(s *session) verdict {
	x := s.send(s.capabilitiesCall())
	if !x.accepted() {
		return skip("the same call with an id gets no result either (%s)", x.outcome())
	}
	return pass(x)
}

func isRefusedBatch(s *session, batch []byte) verdict {
	x := s.send(batch)
	v := exactly(batchNotSupported).judge(x, s.capabilities)
	if v.status == Fail && len(x.answer) > 0 && x.answer[0] == '[' {
		v.reason, v.expected = "it got an array of responses", "one response, with "+v.expected
	}
	return v
}

func metaProbes() []probe {
	const profile, security = "/params/meta/profile", "/params/meta/security_profile"
	badShape := suchAs(invalidShape)
	return []probe{
		must("meta.profile-missing", "P1 §6.2.2", "A request without a profile is refused",
			callIsRefused(badShape, drop(profile))),
		must("meta.profile-several", "P1 §6.2.2", "A request under several profiles is refused",
			callIsRefused(badShape, set(profile, fmt.Sprintf("[%q,%q]", catalog.CoreBinding, catalog.DirectBase)))),
		must("meta.profile-unsupported", "P1 §8.3", "An unsupported profile is refused",
			callIsRefused(preferably(unsupportedProfile), setText(profile, "anpctl.no_such_profile.v1"))),
		must("meta.security-missing", "P1 §6.2.3", "A request without a security profile is refused",
			callIsRefused(badShape, drop(security))),
		must("meta.security-unknown", "P1 §6.2.3", "A security profile that P1 does not define is refused",
			callIsRefused(suchAs(unsupportedSecurity), setText(security, "anpctl-no-such-security"))),
		must("meta.security-unsupported", "P1 §13.1", "An unsupported security profile gets 1002",
			func(s *session) verdict {
				if profile := s.unsupportedSecurityProfile(); profile != "" {
					return callIsRefused(exactly(unsupportedSecurity), setText(security, profile))(s)
				}
				return skip(noUnsupportedSecurity)
			}),
		must("meta.unknown-member", "P1 §12.1", "An unknown member of meta is refused",
			callIsRefused(badShape, set("/params/meta/anpctl_unknown", `"1"`))),
		must("meta.anp-version", "P1 §6.2.1", `An anp_version of "1.0" means the same as none`,
			callIsAccepted(set("/params/meta/anp_version", `"1.0"`))).
			given(refusesAny("an unknown member of meta", "meta.unknown-member")),
		should("meta.created-at", "P1 §6.2.8", "A request without created_at is accepted",
			callIsAccepted(drop("/params/meta/created_at"))).
			given(refusesAny("an incomplete meta", "meta.profile-missing", "meta.security-missing")),
		must("auth.unknown-member", "P1 §12.1", "An unknown member of auth is refused", refusesUnknownAuth),
		must("body.unknown-member", "P1 §12.1", "An unknown member of body is refused",
			callIsRefused(badShape, set("/params/body/anpctl_unknown", `"1"`))),
	}
}

// refusesUnknownAuth adds the member to an auth that is accepted without it. An endpoint may refuse
// any auth that holds no proof.
func refusesUnknownAuth(s *session) verdict {
	want, unknown := suchAs(invalidShape, unauthorized), set("/params/auth/anpctl_unknown", `"1"`)
	calls := []func() []byte{func() []byte { return s.capabilitiesCall(set("/params/auth", "{}")) }}
	if self, service := s.Client.Identity(), s.offered("service_did").Text(); self != nil && service != "" {
		calls = append(calls, func() []byte {
			return s.signed(s.capabilitiesCall(), setText("/params/meta/sender_did", self.DID),
				setText("/params/meta/target/kind", catalog.Service), setText("/params/meta/target/did", service))
		})
	}
	for _, call := range calls {
		if good := s.sendBaseline(call); good.accepted() {
			return want.judge(s.send(unknown(call())), good)
		}
	}
	if x := s.send(unknown(calls[0]())); x.accepted() {
		return want.compare(x)
	}
	if s.Client.Identity() == nil {
		return skip("an empty auth is refused too; signing one needs an identity (-i)")
	}
	return skip("anp.get_capabilities is refused even with an auth that has no unknown member")
}

const noUnsupportedSecurity = "no security profile is known to be unsupported"

// unsupportedSecurityProfile returns a security profile that the capabilities leave out, or "".
func (s *session) unsupportedSecurityProfile() string {
	const list = "supported_security_profiles"
	candidates := []string{catalog.DirectEncrypted, catalog.GroupEncrypted}
	i := slices.IndexFunc(candidates, func(c string) bool { return !s.offers(list, c) })
	if i >= 0 && s.offered(list).Len() > 0 {
		return candidates[i]
	}
	return ""
}
