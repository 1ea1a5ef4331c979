package proof

import (
	"fmt"
	"strings"
	"time"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

func (m *subject) timeFor(created time.Time) time.Time {
	if m.options.AtCreated {
		return created
	}
	return m.at
}

var ruleDeliveredLate = rules.Note("proof.delivered-late", "P6 §13.6",
	"A push may arrive after its proof has expired.",
	"The window was checked when the message was submitted. A mailbox may keep it for much longer.").
	Made(rules.Push.Change(rules.Input, "=17747", "=17746"))

var ruleTime = rules.Error(report.RuleProofTime, "P1 A.6", 2005,
	"A request's proof is inside its time window.",
	"The window runs from created to expires, with 60 seconds for clock skew at each end. "+
		"Without expires it lasts 300 seconds.").
	Made(rules.Request.Change(rules.Input, "=17747", "=17746"))

// judgeTime judges an origin proof's window. A delivered proof was judged when it was submitted, so
// there the window is only worth a note.
func (m *subject) judgeTime(input *sign.Input, at wire.Value, delivered bool) report.Verdict {
	created, until := input.Window()
	now, grace := m.timeFor(created), sign.ClockSkew
	if input.Expires == nil {
		grace = 0
	}
	var cause report.Cause
	var message string
	parameter := "created"
	switch {
	case check.InMilliseconds(*input.Created):
		cause, message = "time-in-milliseconds", fmt.Sprintf("created is %d, which is %s in milliseconds",
			*input.Created, formatTime(time.UnixMilli(*input.Created)))
	case created.Sub(now) > sign.ClockSkew:
		cause, message = "not-yet-valid", fmt.Sprintf("the proof is dated %s, which is %s ahead of %s",
			formatTime(created), formatDuration(created.Sub(now)), formatTime(now))
	case now.Sub(until) > grace:
		cause, message = "expired", fmt.Sprintf("the proof expired at %s, %s before %s",
			formatTime(until), formatDuration(now.Sub(until)), formatTime(now))
		if input.Expires == nil {
			message += "; without expires it lasts 5 minutes"
		} else {
			parameter = "expires"
		}
	default:
		if !delivered {
			m.checkReplayGuards(input, at)
		}
		return verified
	}
	if delivered {
		m.Report(ruleDeliveredLate, at, "%s; that does not fail a push", message).Narrow(parameter)
		return verified
	}
	f := m.Report(ruleTime, at, "%s", message).Name(cause).Narrow(parameter)
	f.Code = m.ProofCode()
	if zone, ok := likeTimeZone(created.Sub(now)); ok {
		f.Diagnosis += fmt.Sprintf("; the gap looks like a time zone, as if local time at UTC%s had been taken for UTC",
			zone)
	}
	return invalid
}

var ruleReplayable = rules.Warning("proof.replayable", "P1 §13.2",
	"A proof has a nonce and a short life.",
	"Whoever sees a request can send it again for as long as its proof lasts.").
	Fix("sign with a random nonce, and with expires 300 seconds after created").
	Made(rules.Request.Change(rules.Input, `;nonce="n-1"`, ""))

func (m *subject) checkReplayGuards(input *sign.Input, at wire.Value) {
	const longest = 24 * time.Hour
	if input.Nonce == "" {
		m.Report(ruleReplayable, at, "the proof has no nonce, and many servers require one")
	}
	if from, until := input.Window(); until.Sub(from) > longest {
		f := m.Report(ruleReplayable, at, "the proof lasts until %s", formatTime(until))
		if check.InMilliseconds(*input.Expires) {
			f.Message += "; expires seems to be in milliseconds"
		}
	}
}

func likeTimeZone(gap time.Duration) (offset string, ok bool) {
	const tolerance = 3 * time.Minute
	zone := gap.Round(30 * time.Minute)
	if zone.Abs() < time.Hour || zone < -12*time.Hour || zone > 14*time.Hour || (gap-zone).Abs() > tolerance {
		return "", false
	}
	return time.Time{}.In(time.FixedZone("", int(zone.Seconds()))).Format("-07:00"), true
}

var formatTime = check.FormatTime

func formatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = d.Round(time.Second); {
	case d >= 100*365*day:
		return "over a century"
	case d >= 2*day:
		return fmt.Sprintf("%d days", d/day)
	case d >= time.Hour:
		d = d.Round(time.Minute)
		return strings.TrimSuffix(fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute), " 0 min")
	case d >= time.Minute:
		return strings.TrimSuffix(fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second), " 0 s")
	}
	return fmt.Sprintf("%d s", d/time.Second)
}
