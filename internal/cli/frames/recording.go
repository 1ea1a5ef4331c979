package frames

import (
	"slices"
	"strings"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/internal/wire/formats"
)

// Recording decides what a verifier takes from a HAR or capture. Whoever wrote the file chose its times and
// DID documents: debugging needs those, and a gate must not rest on them.
type Recording struct {
	// Trusted means that the recording's documents count, and its times unless TimeGiven.
	Trusted, TimeGiven bool
	// HasDocument, if set, reports whether the recording brings a DID's document.
	HasDocument func(did string) bool
}

// NewRecording trusts a recording unless a signer is named, or if the user has asked for that.
func NewRecording(o inspect.Options, asked bool) Recording {
	return Recording{Trusted: asked || o.Signer == "", TimeGiven: o.AtCreated || o.Now != nil}
}

// ToVerify is [ToVerify] for a verifier that may be a gate.
func (r Recording) ToVerify(f *formats.Frame) bool { return ToVerify(f) || r.refuses(f) }

// Limit is [Limit] for a verifier that may be a gate.
func (r Recording) Limit(f *formats.Frame, report *inspect.Report) (reason string) {
	if !r.refuses(f) {
		return Limit(f, report)
	}
	*report = inspect.Report{Verdict: inspect.Unproven, Findings: []inspect.Finding{}}
	return "this line wraps a frame in members that nobody signed"
}

// refuses keeps any object from passing a gate on the strength of a signed one that it quotes as a frame.
func (r Recording) refuses(f *formats.Frame) bool { return f.Foreign && !r.Trusted }

// Input returns what a verifier needs of a frame.
func (r Recording) Input(f *formats.Frame) inspect.Input {
	input := inspect.Input{Message: f.Data}
	if f.Kind == capture.Handshake {
		input.Message = nil // its data is the server's refusal
	}
	if r.Trusted && !r.TimeGiven {
		input.At = f.Time
	}
	if !f.HeadLost {
		input.HTTP = Request(&f.Frame)
	}
	return input
}

// Recorded is what a verdict has taken from the input on trust.
type Recorded struct {
	Time      time.Time `json:"recorded_time,omitzero"`
	Documents []string  `json:"recorded_documents,omitempty"`
}

// String is "" if the verdict has taken nothing.
func (r Recorded) String() string {
	var parts []string
	if !r.Time.IsZero() {
		parts = append(parts, "at the recorded time "+r.Time.Format(time.RFC3339))
	}
	if len(r.Documents) > 0 {
		parts = append(parts, "with a DID document from the capture")
	}
	return strings.Join(parts, ", ")
}

// Used returns what the report on a frame with that time rests on. If the recording is not trusted, that is
// nothing, and the findings that trusting it could change say so.
func (r Recording) Used(at time.Time, report *inspect.Report) (used Recorded) {
	for _, proof := range report.Proofs {
		if !r.TimeGiven {
			used.Time = at.UTC()
		}
		if proof.Kind != inspect.DocumentProof && r.HasDocument != nil && r.HasDocument(proof.Signer) &&
			!slices.Contains(used.Documents, proof.Signer) {
			used.Documents = append(used.Documents, proof.Signer)
		}
	}
	if r.Trusted {
		return used
	}
	const advice = " with --signer; if you trust the input, use `anpctl verify --at recorded`"
	for i := range report.Findings {
		switch f := &report.Findings[i]; {
		case !used.Time.IsZero() && slices.Contains(rulesOfTime, f.Rule):
			f.Fix = "the recorded time does not count" + advice
		case used.Documents != nil && slices.Contains(rulesOfDocuments, f.Rule):
			f.Fix = "the capture's DID document does not count" + advice
		}
	}
	return Recorded{}
}

// The rules whose outcome changes with the time, and with the version of a document.
var (
	rulesOfTime      = []string{inspect.RuleProofTime, "object.time", "proof.key", "object.keys"}
	rulesOfDocuments = []string{inspect.RuleUnresolved, "proof.deactivated", "proof.key", "object.keys"}
)
