package tools

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/cli/frames"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/formats"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// report is what the command line prints under --json, with the place of each finding in the text.
type report struct {
	Line     int             `json:"line"`
	OK       bool            `json:"ok"`
	Verdict  inspect.Verdict `json:"verdict,omitempty"`
	Signer   string          `json:"signer,omitempty"`
	Note     string          `json:"note,omitempty"`
	Findings []finding       `json:"findings"`
	Proofs   []inspect.Proof `json:"proofs,omitempty"`

	frames.Recorded `json:",inline"`
}

type finding struct {
	inspect.Finding
	Line   int `json:"line"`
	Column int `json:"column"`
}

func reportOf(item wire.Item, r inspect.Report) report {
	return report{Line: item.Line, OK: r.OK, Verdict: r.Verdict, Signer: r.Signer, Findings: locate(item, r.Findings)}
}

func locate(item wire.Item, findings []inspect.Finding) (located []finding) {
	for _, f := range findings {
		line, column := item.Position(f.Start)
		f.Fix = forTools(f.Fix)
		located = append(located, finding{f, line, column})
	}
	return located
}

func lint(ctx context.Context, text string, params wire.Value) ([]any, error) {
	messages, err := readFrames(text, params, false, frames.ToLint)
	if err != nil {
		return nil, err
	} else if len(messages) == 0 {
		return nil, invalid("the input holds no message to check")
	}
	options := inspect.LintOptions{Unsigned: params.Get("unsigned").True()}
	var open inspect.OpenRequests
	return eachMessage(ctx, messages, func(f *formats.Frame) any {
		if f.LacksBody() {
			return report{Line: f.Line, Note: "not checked: " + f.Note}
		}
		linted := inspect.Lint(f.Data, options)
		if request, found := open.Match(&linted.Summary); found {
			linted = inspect.Lint(f.Data, inspect.LintOptions{Answering: request, PairedByID: true})
		}
		record := reportOf(f.Item(), linted)
		if f.Format.IsLog() {
			record.Note = logNote(f)
		}
		return record
	})
}

func logNote(f *formats.Frame) string {
	return "this is a " + string(f.Format) + " with a message inside; give that message alone"
}

func (n *node) verify(ctx context.Context, text string, params wire.Value) ([]any, error) {
	const noProof = "the input holds no proof to verify"
	options, err := n.verifierOptions(ctx, params)
	if err != nil {
		return nil, err
	}
	recording := frames.NewRecording(options, timeOf(params) == "recorded")
	messages, err := readFrames(text, params, false, recording.ToVerify)
	if err != nil {
		return nil, err
	} else if len(messages) == 0 {
		return []any{report{Line: 1, Verdict: inspect.None, Note: noProof}}, nil
	}
	verifier := inspect.NewVerifier(options)
	var replays inspect.ReplaySet
	nothingToVerify := true
	records, err := eachMessage(ctx, messages, func(f *formats.Frame) any {
		judged := verifier.Start(ctx, []inspect.Input{recording.Input(f)})[0]()
		reason := recording.Limit(f, &judged)
		replays.Check(&judged)
		used := recording.Used(f.Time, &judged)
		record := reportOf(f.Item(), judged)
		record.Recorded = used
		if record.Note = cmp.Or(reason, f.Note); f.Format.IsLog() {
			record.Note = logNote(f)
		}
		if options.Explain {
			record.Proofs = judged.Proofs
		}
		nothingToVerify = nothingToVerify && judged.OK && judged.Verdict == inspect.None
		return &record
	})
	if nothingToVerify { // for which the command fails too
		for _, record := range records {
			r := record.(*report)
			r.OK, r.Note = false, noProof
		}
	}
	return records, err
}

func (n *node) verifierOptions(ctx context.Context, params wire.Value) (inspect.Options, error) {
	var documents []*keys.Document
	for given := range params.Get("did_documents").Children() {
		if err := ctx.Err(); err != nil {
			return inspect.Options{}, err
		}
		document, err := keys.ParseDocument([]byte(strings.TrimPrefix(textOf(given), "\uFEFF")))
		if err != nil {
			return inspect.Options{}, invalid("did_documents[%d] must be the JSON text of a DID document: %v",
				len(documents), err)
		}
		documents = append(documents, document)
	}
	options := inspect.Options{
		Resolver: givenFirst{keys.NewDocuments(documents...), n.resolver},
		Signer:   strings.TrimSpace(textOf(params.Get("signer"))),
		Explain:  params.Get("explain").True(),
	}
	if against := textOf(params.Get("against")); against != "" {
		options.Against = []byte(against)
	}
	at := timeOf(params)
	if options.AtCreated = at == "created"; options.AtCreated || at == "" || at == "recorded" {
		return options, nil
	}
	if at == "now" {
		options.Now = time.Now
		return options, nil
	}
	moment, err := wire.ParseTime(at)
	if seconds, notSeconds := strconv.ParseUint(at, 10, 36); notSeconds == nil { // too few bits for milliseconds
		moment = time.Unix(int64(seconds), 0)
	} else if err != nil {
		return options, invalid(`at must be Unix seconds, an RFC 3339 time such as 2026-03-29T12:00:00Z, "now", "created" or "recorded"`)
	}
	options.Now = func() time.Time { return moment }
	return options, nil
}

func timeOf(params wire.Value) string { return strings.TrimSpace(textOf(params.Get("at"))) }

// givenFirst keeps one call's documents out of the resolver that all calls share.
type givenFirst struct{ given, others keys.Resolver }

func (r givenFirst) Resolve(ctx context.Context, did string) (*keys.Document, error) {
	document, err := r.given.Resolve(ctx, did)
	if errors.Is(err, keys.ErrNotFound) {
		return r.others.Resolve(ctx, did)
	}
	return document, err
}

func (r givenFirst) Invalidate(did string) bool { return r.others.Invalidate(did) }

type canonical struct {
	OK       bool      `json:"ok"`
	Text     string    `json:"text,omitempty"`
	Findings []finding `json:"findings,omitempty"`
}

func canon(ctx context.Context, text string, params wire.Value) ([]any, error) {
	part := cmp.Or(params.Get("part").Text(), "whole")
	items, err := readTexts(text)
	if err != nil {
		return nil, err
	}
	return eachMessage(ctx, items, func(item wire.Item) any {
		bytes, findings := canonicalPart(item.Text, part)
		if bytes == nil {
			return canonical{Findings: locate(item, findings)}
		}
		return canonical{OK: true, Text: string(bytes)}
	})
}

func canonicalPart(message []byte, part string) ([]byte, []inspect.Finding) {
	if part == "whole" {
		if _, err := wire.Parse(message); err != nil {
			return nil, []inspect.Finding{inspect.RefusalFinding(err)}
		}
		text, _ := wire.Canonical(message) // Parse has accepted it
		return text, nil
	}
	covered, findings := inspect.Cover(message)
	switch {
	case part == "base":
		return covered.Base, findings
	case part == "digest" && covered.JSON != nil:
		return []byte(sign.ContentDigest(covered.JSON)), nil
	}
	return covered.JSON, findings
}
