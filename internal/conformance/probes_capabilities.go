package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

func transportProbes() []probe {
	return []probe{
		must("transport.tls", "P1 §4.2", "The endpoint is reached over authenticated TLS", usesTLS).evenWithoutRPC(),
		must("transport.answers", "P1 §5.6", "A good request gets a JSON-RPC response", answers).evenWithoutRPC(),
		must("transport.pipelining", "P1 §5.6", "Requests that share a socket are each answered once",
			answersEachOnce).onSocket(),
	}
}

func usesTLS(s *session) verdict {
	switch plain := transport.IsPlain(s.client.Transport().Map(s.endpoint.URL)); {
	case errors.Is(s.openErr, transport.ErrPlain) && s.transport == HTTPS:
		return fail(fmt.Sprintf("the DID document names %s, which is not encrypted", s.endpoint),
			"an https or wss serviceEndpoint")
	case s.openErr != nil:
		return skip("%s", s.skipReason)
	case plain:
		return skip("you chose a loopback URL without TLS")
	}
	return pass(s.capabilities.exchange)
}

func answers(s *session) verdict {
	x := s.capabilities.exchange
	// A POST to the given URL that is never answered fails, even if the socket works.
	unanswered := x.err != nil && !x.unsent && !transport.IsSocket(s.Endpoint.URL)
	switch {
	case s.openErr != nil && !unanswered:
		return skip("%s", s.skipReason)
	case !x.isResponse():
		return fail(x.got(), "a JSON-RPC response", x)
	}
	return pass(x)
}

func answersEachOnce(s *session) verdict {
	ids := []string{newID(), newID(), newID()}
	var requests [][]byte
	for _, id := range ids {
		requests = append(requests, s.capabilitiesCall(setText("/id", id)))
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.requestTimeout())
	defer cancel()
	const expected = "one response to each of the three requests, in any order"
	frames, failure := s.roundTrip(ctx, s.caller, len(requests), requests...)
	if failure != nil {
		if v, inconclusive := failure.inconclusive(); inconclusive {
			return v
		}
		return fail(fmt.Sprintf("%d of them were answered, and then: %s", len(frames), failure.outcome()), expected,
			failure)
	}
	var answered []*exchange
	for i, id := range ids {
		own := slices.DeleteFunc(slices.Clone(frames), func(frame []byte) bool {
			return !newExchange(nil, frame).ID.Is(id)
		})
		if len(own) != 1 {
			return fail(fmt.Sprintf("request %d got %d responses with its id", i+1, len(own)), expected,
				&exchange{request: requests[i], answer: slices.Concat(frames...)})
		}
		answered = append(answered, newExchange(requests[i], own[0]))
	}
	return pass(answered[0], answered[1:]...)
}

func capabilityProbes() []probe {
	return []probe{
		must("capabilities.offered", "P1 §8.1", "anp.get_capabilities returns a result",
			func(s *session) verdict { return isAccepted(s.capabilities.exchange) }).given(holdsCapabilities),
		must("capabilities.service-did", "P1 §8.1", "The capabilities name the service's DID",
			hasCapability("service_did", "a DID")),
		must("capabilities.profiles", "P1 §8.1", "The capabilities list the profiles",
			hasCapability("supported_profiles", "an array of profile ids")),
		must("capabilities.security-profiles", "P1 §8.1", "The capabilities list the security profiles",
			hasCapability("supported_security_profiles", "an array of security profiles")),
		must("capabilities.limits", "P1 §8.1", "The capabilities state the limits",
			hasCapability("limits", "an object")),
		should("capabilities.content-types", "P1 §8.2.2", "The capabilities list the content types",
			hasCapability("supported_content_types", "an array of content types")),
		must("capabilities.profile-names", "P1 §11.2", "Every profile id carries a version",
			lintsClean(listsProfiles, unversionProfiles, "meta.profile-id")),
		should("capabilities.core", "P1 §3.4", "The core binding is among the profiles", listsCore),
	}
}

// checkedElsewhere lists the lint rules that have a probe of their own.
var checkedElsewhere = []string{"meta.profile-id", "field.decimal", "field.base64url"}

const noCapabilities = "anp.get_capabilities gives no result"

// hasCapability checks one member of the capabilities against the lint rules.
func hasCapability(member, kind string) func(*session) verdict {
	return func(s *session) verdict {
		x, expected := s.capabilities.exchange, fmt.Sprintf("result.%s, as %s", member, kind)
		if !x.accepted() {
			return skip(noCapabilities)
		} else if !s.offered(member).Exists() {
			return fail(member+" is missing", expected, x)
		}
		pointer := "/result/" + member
		for _, f := range s.findings(x) {
			if f.Severity == inspect.Error && strings.HasPrefix(f.Pointer+"/", pointer+"/") &&
				!slices.Contains(checkedElsewhere, f.Rule) {
				return fail(f.Message, expected, x)
			}
		}
		if list := s.offered(member); list.Kind() == wire.Array && list.Len() == 0 {
			return skip("%s is empty", member)
		}
		return pass(x)
	}
}

// holdsCapabilities tells a method that exists from an endpoint that answers any call with a result.
func holdsCapabilities(s *session) verdict {
	if !s.offered("service_did").Exists() && !s.offered("supported_profiles").Exists() {
		return skip("the result holds no capabilities")
	}
	return pass(s.capabilities.exchange)
}

func listsCore(s *session) verdict {
	if x := s.capabilities.exchange; listsProfiles(x) && s.offered("supported_profiles").Len() == 0 {
		return fail("supported_profiles is empty", catalog.CoreBinding+" among them", x)
	}
	return lintsClean(listsProfiles, set("/result/supported_profiles", `["anp.direct.base.v1"]`),
		"result.core-profile")(s)
}

var unversionProfiles = replacing(`\.v\d+"`, `"`)

func listsProfiles(x *exchange) bool { return x.Result.Get("supported_profiles").Kind() == wire.Array }
