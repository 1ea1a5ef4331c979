package cmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/cli/frames"
	"github.com/anpctl/anpctl/internal/cli/render"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/capture"
)

// pipeHoldTimeout is how long a request's line waits for its answer while a pipe is silent.
const pipeHoldTimeout = 250 * time.Millisecond

// frameLine is what inspect prints for each message under --json.
type frameLine struct {
	reportLine `json:",inline"`
	Frame      int               `json:"frame"`
	Time       time.Time         `json:"time,omitzero"`
	Connection string            `json:"connection,omitzero"`
	Direction  capture.Direction `json:"direction,omitzero"`
	Kind       inspect.Kind      `json:"kind"`
	Method     string            `json:"method,omitzero"`
	ID         jsontext.Value    `json:"id,omitzero"`
	Sender     string            `json:"sender,omitzero"`
	Target     string            `json:"target,omitzero"`
	Answers    int               `json:"answers,omitzero"`
	LatencyMS  float64           `json:"latency_ms,omitzero"`
	// ProofMasked marks a message whose signed bytes held a secret, and so are not shown or recorded as they were.
	ProofMasked bool `json:"proof_masked,omitzero"`
	// Late marks a second line for a live request, which has turned out unanswered.
	Late bool           `json:"late,omitzero"`
	E2EE *encryptedLine `json:"e2ee,omitzero"`
	// Message is given for live traffic only, which has no file to look it up in.
	Message jsontext.Value `json:"message,omitzero"`
}

func (a *app) inspectInLines(ctx context.Context, source *trafficSource, config traffic.Config, filter *traffic.Filter) error {
	if source.live {
		var stop context.CancelFunc
		ctx, stop = untilInterrupted(ctx)
		defer stop()
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := a.newStream()
	s.source = source.name
	meter := s.newMeter()
	recording := frames.Recording{Trusted: true, TimeGiven: config.AtCreated || config.At != nil}
	var rests bool // some verdict rests on what the input says of itself
	lines := &traffic.Lines{
		Hold: !source.live,
		Print: func(e *traffic.Entry) {
			var used frames.Recorded
			if s.count++; !source.live {
				meter()
				s.fail(reportExit(&e.Report))
				used = recording.Used(e.Time, &e.Report)
				rests = rests || !used.Time.IsZero() || used.Documents != nil
			}
			if filter.Match(e) && s.printFrame(e, used, source.live) != nil {
				stop()
			}
		},
		Late: func(number int, f inspect.Finding) {
			// The output remembers a failure. A file or pipe has one line for each message, and no more.
			if source.live && a.json {
				report := inspect.Report{OK: true, Findings: []inspect.Finding{f}}
				line := reportLine{Source: s.source, Line: number, Report: report}
				_ = s.writeJSON(&frameLine{reportLine: line, Frame: number, Kind: inspect.Request, Late: true})
				return
			}
			_ = s.out.Flush()
			a.notef("%s[%s]: frame %d: %s", f.Severity, f.Rule, number, f.Message)
		},
		Flush: func() {
			if s.out.Flush() != nil {
				stop()
			}
		},
		OnState: func(state traffic.State) {
			if source.live && state.Phase != traffic.Connecting {
				_ = s.out.Flush()
				a.notef("%s: %s", state.Phase, state.Detail)
			}
		},
	}
	if source.pausing {
		lines.HoldTimeout = pipeHoldTimeout
	}
	judge := traffic.NewJudge(config, lines)
	recording.HasDocument = judge.HasDocument
	err := judge.Run(ctx, source.run)
	if rests && !a.json {
		a.notef("note: these verdicts trust the input's recorded times or DID documents; `anpctl verify --signer` does not")
	}
	return cmp.Or(err, exitWith(s.code))
}

func (s *stream) printFrame(e *traffic.Entry, used frames.Recorded, live bool) error {
	switch {
	case !s.json:
		_, err := s.out.WriteString(describeFrame(s.stdout.Style, e))
		return err
	case !e.IsMessage():
		// Under --json, stdout has a line for each message and nothing else.
		if e.Kind != capture.Ping && e.Kind != capture.Pong && (live || e.Level() != traffic.Fine) {
			_ = s.out.Flush() // the output remembers a failure
			fmt.Fprint(s.stderr, describeFrame(s.stderr.Style, e))
		}
		return nil
	}
	summary := &e.Report.Summary
	line := frameLine{
		reportLine: reportLine{Source: s.source, Line: cmp.Or(e.Line, e.Number), Report: e.Report, Recorded: used},
		Frame:      e.Number, Time: e.Time.UTC(), Connection: e.Connection, Direction: e.Direction,
		Kind: cmp.Or(summary.Kind, inspect.Unreadable), Method: e.Method(),
		Sender: summary.Sender, Target: summary.Target,
		Answers: e.Partner, LatencyMS: float64(e.Latency.Microseconds()) / 1000, ProofMasked: e.ProofMasked,
	}
	if e.Encrypted != nil {
		line.E2EE = lineOfEncrypted(e.Encrypted)
	}
	if summary.ID != "" {
		line.ID = jsontext.Value(summary.ID)
	}
	if live && line.Kind != inspect.Unreadable && line.Kind != inspect.PlainHTTP {
		line.Message = e.Data
	} else if live {
		line.Message = wire.Quote(string(e.Data))
	}
	return s.writeJSON(&line)
}

// describeFrame gives a frame one line, which ends with its worst finding.
func describeFrame(style render.Style, e *traffic.Entry) string {
	const didCells = 40
	summary := &e.Report.Summary
	var parties string
	if summary.Sender != "" || summary.Target != "" {
		parties = cmp.Or(traffic.ShortDID(summary.Sender, didCells), "?") + " to " +
			cmp.Or(traffic.ShortDID(summary.Target, didCells), "the endpoint")
	}
	if e.Partner != 0 {
		parties = strings.TrimSpace("#" + strconv.Itoa(e.Partner) + " " + traffic.Latency(e.Latency))
	}
	remark := e.Remark()
	if worst := e.Worst(); worst != nil {
		remark = fmt.Sprintf("%s[%s]: %s", worst.Severity, worst.Rule, safetext.Clip(worst.Message, 600))
		remark = strings.TrimSuffix(remark+"; "+render.Diagnosis(*worst), "; ")
		if others := len(e.Report.Findings) - 1; others > 0 {
			remark += fmt.Sprintf(" (and %d more)", others)
		}
		if summary.Kind == inspect.ErrorResponse || e.Encrypted != nil && (e.Encrypted.Message == nil || worst.Severity != inspect.Error) {
			remark = e.Remark() + "; " + remark
		}
	}
	parts := []string{
		style.Faint(e.When()), "#" + strconv.Itoa(e.Number), safetext.Clip(e.Connection, 40),
		strings.TrimSpace(e.Arrow() + " " + e.Title()), parties,
		e.Paint(style, strings.TrimSpace(e.Mark()+" "+e.Outcome())), remark,
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "  ") + "\n"
}
