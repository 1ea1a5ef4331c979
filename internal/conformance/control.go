package conformance

import (
	"slices"
)

// control shows that a probe could have failed on this endpoint. It passes if so, and otherwise
// skips with the reason.
type control func(*session) verdict

// given names a control without which the probe cannot pass. A failure needs none.
func (p probe) given(c control) probe {
	run := p.run
	p.run = func(s *session) verdict { return run(s).given(c) }
	return p
}

// given is [probe.given] for one way of passing.
func (v verdict) given(c control) verdict {
	v.controls = append(slices.Clone(v.controls), c)
	return v
}

// refusesAny is the control that the endpoint refuses the request of one of these probes, with
// whatever code. They run even if [Config.Only] leaves them out.
func refusesAny(what string, ids ...string) control {
	return func(s *session) verdict {
		for _, id := range ids {
			p := s.probes[slices.IndexFunc(s.probes, func(p probe) bool { return p.ID == id })]
			if v := s.confirm(s.verdictOf(p)); len(v.refusals) > 0 {
				return pass(v.refusals[0].answer)
			}
		}
		return skip("the endpoint was not seen to refuse %s (%s), so this proves nothing", what, ids[0])
	}
}

// refused is the answer to a faulty request, beside that to the same request without the fault.
type refused struct {
	answer *exchange
	good   *baseline
}

// baseline is a good request, with its answer.
type baseline struct {
	*exchange
	another func() []byte // builds a new request of the same kind
	closing *exchange     // the answer to one more, sent after the probes
}

func (s *session) sendBaseline(build func() []byte) *baseline {
	return &baseline{exchange: s.send(build()), another: build}
}

// closing sends one more good request after the probes, the first time. It is nil if that is too late.
func (s *session) closing(good *baseline) *exchange {
	if good.closing == nil && s.skipReason == "" && s.ctx.Err() == nil {
		good.closing = s.send(good.another())
	}
	return good.closing
}

// confirm turns a verdict into a skip unless its controls hold. It is called once all probes of
// the transport have run, because an endpoint may begin to refuse everything at any point: a token
// expires, or a quota is used up.
func (s *session) confirm(v verdict) verdict {
	for _, r := range v.refusals {
		if closing := s.closing(r.good); closing != nil && r.answer.sameRefusal(closing) {
			return skip("by the end of the run a good request got the same %s", closing.outcome())
		}
	}
	if !v.passed() {
		return v
	}
	for _, r := range v.refusals {
		if !r.good.accepted() {
			return skip("the same request without the fault is not accepted (%s)", r.good.outcome())
		}
		v = v.after(r.good.exchange)
	}
	for _, check := range v.controls {
		if s.ctx.Err() != nil {
			return skip("interrupted before its control ran")
		} else if s.skipReason != "" {
			return skip("%s", s.skipReason)
		}
		held := check(s)
		if !held.passed() {
			return skip("%s", held.reason)
		}
		v.evidence = slices.Concat(v.evidence, held.evidence)
	}
	return v
}
