package session

import (
	"slices"
	"time"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

const (
	answerTimeout = 30 * time.Second
	maxWaiting    = 10_000
	// maxRemembered is the longest string of a request that is kept for its answer.
	maxRemembered = 512
)

type connection struct {
	serial  uint64 // tells it from an earlier connection of the same name
	waiting []*call
	// sawCall and sawAnswer tell whether the log has that half of the traffic at all.
	sawCall, sawAnswer bool
	// forgot means that a request was dropped while it waited, so its answer will look unknown.
	forgot bool
	// unnumbered has, by direction, the latest message to which an answer could only say null.
	unnumbered [3]*call
}

type callState uint8

const (
	waiting callState = iota
	overdue
	answered
)

type call struct {
	number    int
	time      time.Time
	direction report.Direction
	conn      *connection
	state     callState
	summary   *report.Summary // nil once answered
	content   key
	operation key // 0, unless this call was the first of its operation
	// idSpan locates the id, for a finding made when the message itself is long gone.
	idSpan [2]int
	// twin is the next call that took this id while it was in use, and last the latest of them.
	twin, last *call
}

func (s *Tracker) connection(name string) *connection {
	k := keyOf(name)
	c, known := s.connections.Peek(k)
	if !known {
		s.serial++
		c = &connection{serial: s.serial}
	}
	s.connections.Add(k, c)
	return c
}

// idKey treats "a" and "\u0061" as one id, and 7 and "7" as two.
func (c *connection) idKey(direction report.Direction, id wire.Value) key {
	text := string(id.Raw())
	if id.Kind() == wire.String {
		text = `"` + id.Text()
	}
	return keyOf(text) ^ key(c.serial<<2|uint64(direction))
}

func (s *Tracker) newCall(o *observation) *call {
	summary := o.Summary
	for _, text := range []*string{
		&summary.ID, &summary.Method, &summary.Profile, &summary.SecurityProfile, &summary.Sender,
		&summary.TargetKind, &summary.Target, &summary.OperationID, &summary.MessageID, &summary.ContentType,
	} {
		if len(*text) > maxRemembered {
			*text = ""
		}
	}
	c := &call{number: o.Number, time: o.Time, direction: o.Direction, conn: s.connection(o.Connection),
		summary: &summary}
	c.idSpan[0], c.idSpan[1] = o.ID.Span()
	return c
}

func (s *Tracker) observeUnreadable(o *observation) {
	c := s.newCall(o)
	c.conn.unnumbered[o.Direction] = c
}

func (s *Tracker) observeCall(o *observation) {
	c := s.newCall(o)
	c.conn.sawCall = true
	hasID := o.ID.Exists() && o.ID.Kind() != wire.Null
	if o.Summary.Kind == report.Notification || o.ID.Text() == "" {
		c.conn.unnumbered[o.Direction] = c
	}
	s.checkDowngrade(o)
	if o.Summary.Kind == report.Notification {
		if hasID {
			s.ids.Add(c.conn.idKey(o.Direction, o.ID), c)
		}
		return
	}

	c.content = contentOf(o)
	if hasID {
		s.claimID(o, c)
	}
	s.checkOperation(o, c)
	s.checkCapabilities(o)
	if s.Waiting(); len(s.waiting) == maxWaiting {
		s.waiting[0].conn.forgot = true
		s.waiting[0].settle(answered)
		s.Waiting()
	}
	s.waiting, c.conn.waiting = append(s.waiting, c), append(c.conn.waiting, c)
}

var ruleReusedID = rules.Warning("session.reused-id", "P1 §5.6",
	"Different requests on one connection have different ids.",
	"Answers may come in any order, and a late one would be taken for the other request's. "+
		"A retry of the same call may keep its id.").
	Fix("give each request an id of its own").
	Made(rules.Traffic.Change(rules.Frames, "req-2", "req-1"))

// claimID files a request under its id, behind any that still wait with the same one.
func (s *Tracker) claimID(o *observation, c *call) {
	k := c.conn.idKey(o.Direction, o.ID)
	first, used := s.firstWith(k)
	if !used {
		s.ids.Add(k, c)
		return
	}
	latest := first
	if first.last != nil {
		latest = first.last
	}
	if latest.content != c.content {
		o.Report(ruleReusedID, o.ID, "the id %s was used by #%d for another request", showID(o.ID), latest.number)
	}
	if first.state != waiting || first.summary.Kind != report.Request {
		first = c
	} else {
		latest.twin, first.last = c, c
	}
	s.ids.Add(k, first)
}

// firstWith returns the oldest unanswered call with an id or, failing that, the latest one.
func (s *Tracker) firstWith(k key) (*call, bool) {
	c, used := s.ids.Peek(k)
	for used && c.state == answered && c.twin != nil {
		next := c.twin
		next.last, c.twin, c.last = c.last, nil, nil
		c = next
		s.ids.Add(k, c)
	}
	return c, used
}

var ruleUnknownID = rules.Error("session.unknown-id", "P1 §5.6", 0,
	"An answer carries the id of a request that is waiting for it.",
	"A caller finds its answer by the id alone, so it drops one whose id it did not send, "+
		"sent with another type, or has had an answer to. "+
		"Where no request at all has been seen, this is not checked.").
	Fix("answer each request once, and copy its id unchanged").
	Made(rules.Traffic.Change(rules.Frames, `(< .*)req-2(.*\n)`, "$0${1}req-9$2"))

var ruleAnsweredNotification = rules.Error("session.answered-notification", "P1 §5.3, JSON-RPC 2.0 §4.1", 0,
	"A notification is not answered.",
	"Nobody waits for the answer to a notification or a push. "+
		"Only a call that is refused as malformed may get an error with a null id.").
	Fix("send nothing back").
	Made(rules.Traffic.Change(rules.Frames, "$",
		`> {"jsonrpc":"2.0","id":null,"error":{"code":-32603,"message":"Internal error"}}`))

func (s *Tracker) observeAnswer(o *observation) report.Pairing {
	conn := s.connection(o.Connection)
	conn.sawAnswer = true
	c := s.callFor(o, conn)
	switch {
	case c == nil:
		if !conn.forgot && (conn.sawCall || o.Direction != report.EitherWay) && o.ID.Exists() {
			o.Report(ruleUnknownID, o.ID, "no request with the id %s is waiting on this connection", showID(o.ID))
		}
		return report.Pairing{}
	case c.state == answered:
		if !conn.forgot {
			o.Report(ruleUnknownID, o.ID, "the request with the id %s, #%d, has had its answer", showID(o.ID), c.number)
		}
		return report.Pairing{}
	}

	pairing := report.Pairing{Number: c.number, Request: *c.summary}
	if !c.time.IsZero() && o.Time.After(c.time) {
		pairing.Latency = o.Time.Sub(c.time)
	}
	c.settle(answered)
	switch refused := o.Summary.Kind == report.ErrorResponse; {
	case pairing.Request.Kind == report.Notification && !refusesAsMalformed(o.Summary.ErrorCode):
		o.Report(ruleAnsweredNotification, o.ID, "this answers #%d, a %s notification",
			pairing.Number, safetext.Clip(pairing.Request.Method, 80))
	case refused:
		s.operations.Remove(c.operation)
	case pairing.Request.Method == methodCapabilities:
		s.learnCapabilities(o)
	}
	return pairing
}

// callFor finds the call that an answer refers to. With a null id, that is the latest one whose id
// the server could not read or, for a refusal, the only one that waits.
func (s *Tracker) callFor(o *observation, conn *connection) *call {
	from := opposite(o.Direction)
	if o.ID.Exists() && o.ID.Kind() != wire.Null {
		c, _ := s.firstWith(conn.idKey(from, o.ID))
		return c
	}
	c := conn.unnumbered[from]
	if c != nil && c.state == answered {
		c = nil
	}
	if o.Summary.Kind == report.ErrorResponse && len(conn.waiting) == 1 {
		if only := conn.waiting[0]; only.direction == from && (c == nil || c.number < only.number) {
			return only
		}
	}
	return c
}

func refusesAsMalformed(code int) bool { return code == -32700 || code == -32600 || code == 1000 }

func (c *call) settle(state callState) {
	if i := slices.Index(c.conn.waiting, c); i == 0 {
		c.conn.waiting[0], c.conn.waiting = nil, c.conn.waiting[1:]
	} else if i > 0 {
		c.conn.waiting = slices.Delete(c.conn.waiting, i, i+1)
	}
	if c.state = state; state == answered {
		c.summary = nil
	}
}

var ruleUnanswered = rules.Warning(report.RuleUnanswered, "P1 §5.6",
	"Every request is answered.",
	"A server must answer every request, if only with an error. "+
		"This is a warning because the caller may have left first. A log that contains only requests is not checked.").
	Fix("look for a crash or a dropped connection at the server; a retry keeps its operation_id").
	Made(rules.Traffic.Change(rules.Frames, `< .*"req-2".*\n`, ""))

// giveUp reports a request as unanswered. A late answer is still paired with it.
func (s *Tracker) giveUp(c *call, out Sink) {
	c.settle(overdue)
	if out == nil || c.direction == report.EitherWay && !c.conn.sawAnswer {
		return
	}
	// The words are the same for each reason, so that a capture reopens with the same finding.
	f := check.NewFinding(ruleUnanswered, "/id", "no answer came within 30 s, or before the connection ended")
	f.Start, f.End = c.idSpan[0], c.idSpan[1]
	out(c.number, f)
}

func showID(id wire.Value) string {
	const longest = 80
	raw := id.Raw()
	return safetext.Clip(string(raw[:min(len(raw), 4*longest+4)]), longest)
}
