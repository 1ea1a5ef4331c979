package traffic

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent/awiki"
	"github.com/anpctl/anpctl/internal/cli/frames"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

// original is a frame's data with its secrets. It is judged, and never shown.
type original struct {
	data   []byte
	masked secret.Masked
}

func (o *original) size() int {
	const edit = 32
	return len(o.data) + edit*o.masked.Count()
}

func newEntry(f capture.Frame) *Entry {
	if isUnauthorized(&f) && f.Kind == capture.Message && !bytes.Contains(f.Data, []byte(`"jsonrpc"`)) {
		f.Kind = capture.HTTP // a web framework's own words, which break no rule
	}
	shown, masked := f.Masked()
	e := &Entry{Frame: shown, uncheckable: f.ProofMasked, request: frames.Request(&f)}
	if masked.Changed() {
		e.original = &original{f.Data, masked}
	}
	if e.uncheckable {
		e.Note = cmp.Or(e.Note, "a secret was masked in the signed bytes, so the proof cannot be checked again")
	}
	return e
}

// judged returns the frame's data as it travelled.
func (e *Entry) judged() []byte {
	if e.original != nil {
		return e.original.data
	}
	return e.Data
}

// input returns the frame as a verifier takes it.
func (e *Entry) input() inspect.Input {
	if e.Kind == capture.Handshake { // its data is the server's refusal
		return inspect.Input{HTTP: e.request, At: e.judgedAt}
	}
	return inspect.Input{Message: e.judged(), HTTP: e.request, At: e.judgedAt}
}

// lintOnly is the report of an uncheckable frame. It is never OK, because anybody can put that mark in a capture.
func (e *Entry) lintOnly() inspect.Report {
	report := inspect.Lint(e.judged(), inspect.LintOptions{})
	if e.IsSigned() && report.Summary.Profile == "" { // no ANP message, so the rules of P1 do not apply
		report.Findings = []inspect.Finding{}
	}
	report.OK, report.Verdict = false, inspect.Unproven
	return report
}

func maskTexts(texts ...*string) {
	for _, text := range texts {
		*text = secret.MaskText(*text)
	}
}

func maskFinding(f inspect.Finding) inspect.Finding {
	maskTexts(&f.Pointer, &f.Message, &f.Fix, &f.Diagnosis, &f.Expected)
	return f
}

// maskReport returns a report of the original without the secrets that it quotes, and with its offsets in Data.
func (e *Entry) maskReport(r inspect.Report) inspect.Report {
	if s := &r.Summary; s.Kind == inspect.Notification && s.Sender == "" && s.Target == "" {
		if sender, target, ok := awiki.Parties(e.Data); ok { // Data is masked already
			s.Sender, s.TargetKind, s.Target = sender, catalog.Agent, target
		}
	}
	r.Findings = slices.Clone(r.Findings)
	for i, f := range r.Findings {
		if f.Header != "" {
			if shown := strings.Join(e.HTTP.RequestHeader.Values(f.Header), ", "); shown != f.Field.Value {
				f.Field = inspect.Field{Value: shown, End: len(shown)}
			}
		} else if e.original != nil {
			f.Start, f.End = e.original.masked.Span(f.Start, f.End)
		}
		r.Findings[i] = maskFinding(f)
	}
	if e.original == nil {
		return r
	}
	s := &r.Summary
	maskTexts(&r.Signer, &s.Method, &s.Profile, &s.SecurityProfile, &s.Sender, &s.TargetKind, &s.Target,
		&s.OperationID, &s.MessageID, &s.ContentType)
	if secret.MaskText(s.ID) != s.ID {
		s.ID = string(wire.Quote(secret.Mask))
	}
	r.Proofs = e.maskProofs(r.Proofs)
	return r
}

func (e *Entry) maskProofs(proofs []inspect.Proof) []inspect.Proof {
	if e.original == nil && !e.IsSigned() {
		return proofs
	}
	proofs = slices.Clone(proofs)
	for i := range proofs {
		p := &proofs[i]
		maskTexts(&p.Pointer, &p.Signer, &p.KeyID, &p.Nonce)
		if !e.ProofMasked && p.Header == "" {
			continue
		}
		// Only Explain records steps, and they are its own.
		for _, step := range p.Steps {
			for k, fact := range step.Facts {
				step.Facts[k].Value = secret.MaskText(fact.Value)
			}
		}
	}
	return proofs
}
