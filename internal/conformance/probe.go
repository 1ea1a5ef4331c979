package conformance

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/wire/secret"
)

type probe struct {
	Probe
	socketOnly bool
	// withoutRPC means that the probe can tell something even where the endpoint gives no JSON-RPC.
	withoutRPC bool
	run        func(*session) verdict
}

func probes() []probe {
	return slices.Concat(
		transportProbes(), capabilityProbes(), envelopeProbes(), metaProbes(),
		forEach(probe.sending,
			slices.Concat(messageProbes(), idempotencyProbes(), proofProbes(), serviceProbes(), groupProbes(),
				prekeyProbes(), pushProbes(), attachmentProbes())),
		answerProbes(), // last, since they check the other probes' answers
	)
}

func must(id, spec, title string, run func(*session) verdict) probe {
	return probe{Probe: Probe{ID: id, Spec: spec, Level: Must, Title: title}, run: run}
}

func should(id, spec, title string, run func(*session) verdict) probe {
	return probe{Probe: Probe{ID: id, Spec: spec, Level: Should, Title: title}, run: run}
}

func (p probe) onSocket() probe       { p.socketOnly = true; return p }
func (p probe) evenWithoutRPC() probe { p.withoutRPC = true; return p }
func (p probe) sending() probe        { p.Sends = true; return p }

func forEach(change func(probe) probe, list []probe) []probe {
	for i, p := range list {
		list[i] = change(p)
	}
	return list
}

// verdict is what a probe found. It is provisional until [session.confirm] has seen it.
type verdict struct {
	status           Status
	level            Level // if weaker than the probe's
	reason, expected string
	evidence         []*exchange
	refusals         []refused // on which the verdict rests
	controls         []control
	took             time.Duration
}

// pass takes the exchanges that show it: there is no pass without one.
func pass(x *exchange, more ...*exchange) verdict {
	return verdict{status: Pass, evidence: append([]*exchange{x}, more...)}
}

func skip(format string, args ...any) verdict {
	return verdict{status: Skip, reason: fmt.Sprintf(format, args...)}
}

func fail(reason, expected string, evidence ...*exchange) verdict {
	return verdict{status: Fail, reason: reason, expected: expected, evidence: evidence}
}

func (v verdict) passed() bool { return v.status == Pass }

// asWarning lowers a failure's level to SHOULD.
func (v verdict) asWarning() verdict { v.level = Should; return v }

// after shows an earlier exchange, without which the verdict cannot be understood.
func (v verdict) after(earlier *exchange) verdict {
	v.evidence = append([]*exchange{earlier}, v.evidence...)
	return v
}

// verdictOf runs a probe at most once, since it may also be another's control.
func (s *session) verdictOf(p probe) verdict {
	v, done := s.verdicts[p.ID]
	start := time.Now()
	switch {
	case done:
		return v
	case p.Sends && s.To == "":
		v = skip("sends a message, which needs --to")
	case s.skipReason != "" && !p.withoutRPC:
		v = skip("%s", s.skipReason)
	default:
		v = p.run(s)
	}
	v.took = time.Since(start)
	s.verdicts[p.ID] = v
	return v
}

func (s *session) result(p probe) Result {
	provisional := s.verdictOf(p)
	v := s.confirm(provisional)
	result := Result{
		Probe: p.Probe, Transport: s.transport, Status: v.status, Reason: mask(v.reason),
		Seconds: provisional.took.Round(time.Microsecond).Seconds(),
	}
	switch v.status {
	case Skip:
		return result
	case Fail:
		result.Level, result.Expected = cmp.Or(v.level, p.Level), v.expected
	}
	for i, x := range v.evidence {
		if slices.Index(v.evidence, x) < i {
			continue
		}
		if x.reported == nil {
			x.reported = &Exchange{excerpt(x.request), x.status, excerpt(x.answer)}
		}
		result.Exchanges = append(result.Exchanges, *x.reported)
	}
	return result
}

func mask(text string) string { return string(secret.MaskJSON([]byte(text))) }

func excerpt(data []byte) string {
	const most = 4 << 10
	text := mask(string(data))
	if len(text) > most {
		return fmt.Sprintf("%s… (%d bytes in all)", strings.ToValidUTF8(text[:most], ""), len(data))
	}
	return text
}
