package conformance

import (
	"slices"

	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// refusal is the error that a faulty request should get.
type refusal struct {
	codes []int // the first is the one to name
	// fixed means that P1 leaves no choice of code. Otherwise another code breaks only a SHOULD.
	fixed bool
	// open admits every other code that the specifications give to a malformed request.
	open bool
}

func exactly(codes ...int) refusal    { return refusal{codes: codes, fixed: true} }
func preferably(codes ...int) refusal { return refusal{codes: codes} }
func suchAs(codes ...int) refusal     { return refusal{codes: codes, open: true} }

func (want refusal) String() string {
	switch code := describeCode(want.codes[0]); {
	case want.fixed:
		return "error " + code
	case want.open:
		return "an error, such as " + code
	default:
		return "an error, which should be " + code
	}
}

// judge compares the answer to a faulty request with the expected error. good is the same request
// without the fault.
func (want refusal) judge(x *exchange, good *baseline) verdict {
	if x.sameRefusal(good.exchange) {
		return skip("a good request gets the same %s", good.outcome())
	}
	v := want.compare(x)
	if v.status != Skip && (x.refused() || x.authRejected()) {
		v.refusals = []refused{{x, good}}
	}
	return v
}

func (want refusal) compare(x *exchange) verdict {
	expected := want.String()
	switch {
	case x.accepted():
		return fail("it was accepted", expected, x)
	case x.is(want.codes...), x.authRejected() && !x.unsent && slices.Contains(want.codes, unauthorized):
		return pass(x)
	}
	if v, inconclusive := x.inconclusive(); inconclusive {
		return v
	}
	switch {
	case !x.refused(), want.fixed:
		return fail(x.got(), expected, x)
	case want.open && x.is(deliveryCodes...):
		return skip("it was refused for another reason (%s)", x.outcome())
	case want.open && x.blamesCaller():
		return pass(x)
	}
	return fail("it was refused, but with "+x.outcome(), expected, x).asWarning()
}

// deliveryCodes refuse a request for who sends it, to whom or when, however well it is formed.
var deliveryCodes = []int{
	targetNotFound, idempotencyConflict, deliveryRejected,
	recipientUnreachable, recipientPolicy, notMember, groupPolicy, groupUnavailable,
}

// inconclusive returns a skip for an answer that says nothing about the request.
func (x *exchange) inconclusive() (verdict, bool) {
	switch {
	case x.authRejected():
		return skip("the endpoint requires authentication first (%s)", x.outcome()), true
	case x.busy():
		return skip("the endpoint stayed busy (%s)", x.outcome()), true
	case x.unsent:
		return skip("the request could not be sent: %s", x.outcome()), true
	}
	return verdict{}, false
}

func (x *exchange) blamesCaller() bool {
	known, _ := catalog.ErrorByCode(x.code())
	return known.ANPCode() != "" || x.is(invalidRequest, methodNotFound, invalidParams)
}

// isAccepted judges the answer to a request that is unusual, and right.
func isAccepted(x *exchange) verdict {
	if v, inconclusive := x.inconclusive(); inconclusive {
		return v
	} else if x.accepted() {
		return pass(x)
	}
	return fail(x.got(), "a result", x)
}
