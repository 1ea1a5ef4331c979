// Package traffic is the inspector without its screen. A [Source] yields frames, a [Judge] turns them
// into entries with findings, and a [Sink] takes those: a [Log] for the screen, or [Lines] for a pipe.
package traffic

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/wire/capture"
)

// Entry is a frame, with its tokens masked, and what was found in it. Once a [Sink] has it, it
// never changes: an update makes a new Entry.
type Entry struct {
	capture.Frame
	Number int // from 1, in arrival order
	Report inspect.Report
	// Pending means that the verdict waits for a DID document. The other findings are there.
	Pending bool
	// Partner is the number of the request that this answers, or of this request's answer.
	Partner int
	Latency time.Duration
	// Asked is the method of the request that this answers.
	Asked string
	// Opening is the handshake of the socket that carried the frame, if it was seen.
	Opening *capture.Frame
	// Encrypted is nil unless the frame is an encrypted direct message.
	Encrypted *Encrypted

	// request is the head of the HTTP request that the frame is, as it travelled. It is judged, and never shown.
	request *inspect.HTTPRequest
	// opened is the report of the signed request that this answers, or that opened its socket.
	opened   *inspect.Report
	judgedAt time.Time // the time against which its proofs' windows are checked
	original *original // nil if masking left Data as it travelled
	// uncheckable means that the frame came from a capture with its signed bytes masked.
	uncheckable bool
}

// IsMessage tells a judged frame from an event, such as a handshake or a ping.
func (e *Entry) IsMessage() bool { return e.Kind == capture.Message || e.Kind == capture.Binary }

// RequestReport returns the report that has what was found in the request of [Entry.Exchange].
func (e *Entry) RequestReport() *inspect.Report { return cmp.Or(e.opened, &e.Report) }

// IsAnswer reports whether the frame is a JSON-RPC result or error.
func (e *Entry) IsAnswer() bool {
	return e.Report.Summary.Kind == inspect.Result || e.Report.Summary.Kind == inspect.ErrorResponse
}

// Method returns the frame's method or, for an answer, that of its request.
func (e *Entry) Method() string {
	if e.IsAnswer() {
		return e.Asked
	}
	return e.Report.Summary.Method
}

// Level says how much attention a frame needs.
type Level uint8

// The levels. Warning and Error are the faults.
const (
	Fine Level = iota
	Warning
	Error
)

// Level counts an endpoint's refusal as an error too, however well it is formed.
func (e *Entry) Level() Level {
	r := &e.Report
	switch {
	case r.FirstError() != nil, r.Summary.Kind == inspect.ErrorResponse, e.refused():
		return Error
	case r.Count(inspect.Warning) > 0, !r.OK && !e.Pending, e.Kind == capture.Gap, e.closedBadly():
		return Warning
	}
	return Fine
}

func (e *Entry) refused() bool {
	return !e.IsMessage() && e.HTTP != nil && e.HTTP.Status >= http.StatusBadRequest
}

// isUnauthorized reports whether a frame is the answer that refuses a request's credentials.
func isUnauthorized(f *capture.Frame) bool {
	return f.HTTP != nil && f.Direction == capture.ToClient &&
		(f.HTTP.Status == http.StatusUnauthorized || f.HTTP.Status == http.StatusForbidden)
}

func (e *Entry) closedBadly() bool {
	const normal, goingAway, noCode = 1000, 1001, 1005
	return e.Kind == capture.Close && !slices.Contains([]int{0, normal, goingAway, noCode}, e.CloseCode)
}

func (e *Entry) isUnanswered() bool { return slices.ContainsFunc(e.Report.Findings, isUnanswered) }

func isUnanswered(f inspect.Finding) bool { return f.Rule == inspect.RuleUnanswered }

// withFinding returns the entry with one more finding.
func (e *Entry) withFinding(f inspect.Finding) *Entry {
	next := *e
	next.Report.Findings = slices.Clip(next.Report.Findings)
	next.Report.Add(f)
	return &next
}

// withVerdict returns a pending entry with its final report.
func (e *Entry) withVerdict(report inspect.Report) *Entry {
	next := *e
	next.Report, next.Pending = report, false
	if i := slices.IndexFunc(e.Report.Findings, isUnanswered); i >= 0 {
		return next.withFinding(e.Report.Findings[i])
	}
	return &next
}

// size estimates the memory that the entry keeps alive.
func (e *Entry) size() int {
	const entry, finding, proof, header = 640, 192, 224, 64
	s := &e.Report.Summary
	size := entry + len(e.Data) + len(e.Connection) + len(e.Note) + len(s.ID) +
		len(s.Method) + len(s.Profile) + len(s.SecurityProfile) +
		len(s.Sender) + len(s.TargetKind) + len(s.Target) + len(s.OperationID) + len(s.MessageID) + len(s.ContentType)
	if e.Encrypted != nil {
		size += entry + len(e.Data) // its plaintext is shorter than that
	}
	if e.original != nil {
		size += e.original.size()
	}
	for i := range e.Report.Findings {
		f := &e.Report.Findings[i]
		size += finding + len(f.Pointer) + len(f.Message) + len(f.Diagnosis) + len(f.Expected)
	}
	for i := range e.Report.Proofs {
		p := &e.Report.Proofs[i]
		size += proof + len(p.Pointer) + len(p.KeyID) + len(p.Nonce)
	}
	if e.HTTP != nil {
		size += len(e.HTTP.URL) + len(e.HTTP.ForwardedTo)
		if e.request != nil { // its headers share most of their text with the masked ones
			size += len(e.request.URL) + header*len(e.request.Header)
		}
		for _, fields := range []http.Header{e.HTTP.RequestHeader, e.HTTP.ResponseHeader} {
			for name, values := range fields {
				for _, value := range values {
					size += header + len(name) + len(value)
				}
			}
		}
	}
	return size
}
