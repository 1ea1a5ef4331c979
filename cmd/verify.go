package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/cli/frames"
	"github.com/anpctl/anpctl/internal/cli/pipeline"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire/formats"
	"github.com/anpctl/anpctl/keys"
)

type verifyOptions struct {
	documents       documentFlags
	transport       transportFlags
	at              atFlag
	url             urlFlag
	explain         bool
	signer, against string
}

func newVerifyCommand(a *app) *cobra.Command {
	var o verifyOptions
	command := &cobra.Command{
		Use:   "verify [FILE...]",
		Short: "Check every proof, and name the signer's mistake",
		Long: `Check every proof in each message, signed object or DID document.

An origin proof is verified when all of this is true:
  - the digest is that of the canonical method, meta and body;
  - the named key signed the signature base;
  - that key is the sender's, and listed under authentication;
  - the sender's document is active, and bound to its DID's fingerprint;
  - the proof is inside its time window, and its nonce is on no other request.

A push is checked as the request that it delivers. An object proof needs a key
of the object's issuer, listed under assertionMethod.

The input may also be raw HTTP, the output of curl -v or curl -i, a curl command,
a HAR or a capture. Each request's HTTP signature is then checked too. For logs,
use "anpctl inspect".

When a proof fails, anpctl redoes the signer's work with likely mistakes until
the bytes match, and names those that did it.

Anybody can make a DID: use --signer when it matters who signed. Without it, a
HAR or capture is judged at its recorded times, and with the DID documents in it.
With it, those count only under --at recorded.

Exits 1 if a proof fails, if the input has none, or if it has anything that
no proof covers, other than responses and standard calls that need none. Exits 4
if the only problem is a DID document that could not be fetched.`,
		Example: `  anpctl build direct.send --to bob text=hello | anpctl sign | anpctl verify
  anpctl build direct.send --to bob text=hello | anpctl sign |
    anpctl verify --explain --signer alice`,
		RunE: func(command *cobra.Command, files []string) error {
			if o.signer == "" && command.Flags().Changed("signer") { // an unset variable must not open a gate
				return usagef("--signer is empty")
			}
			return a.runVerify(command.Context(), &o, files)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&o.explain, "explain", false, "show each step of the check, with its bytes")
	flags.StringVar(&o.signer, "signer", "", "accept no signer but this `DID`, handle or local identity")
	flags.StringVar(&o.against, "against", "", "compare the peer's own canonical JSON or signature base in `FILE` with ours")
	_ = command.RegisterFlagCompletionFunc("signer", a.completeIdentities)
	o.at.bind(command)
	o.url.bind(command)
	o.documents.bind(command)
	o.transport.bind(command)
	return command
}

func (a *app) verifierOptions(ctx context.Context, o *verifyOptions) (inspect.Options, error) {
	resolver, err := a.directory(&o.documents, &o.transport)
	if err != nil {
		return inspect.Options{}, err
	}
	options := inspect.Options{Resolver: resolver, Explain: o.explain, Now: o.at.clock(), AtCreated: o.at.created}
	if o.signer != "" {
		if options.Signer, err = resolver.Recipient(ctx, o.signer); err != nil {
			return options, fmt.Errorf("--signer: %w", err)
		}
	}
	if o.against != "" {
		_, options.Against, err = a.readText(o.against)
	}
	return options, err
}

func (a *app) runVerify(ctx context.Context, o *verifyOptions, files []string) error {
	options, err := a.verifierOptions(ctx, o)
	if err != nil {
		return err
	}
	recording := frames.NewRecording(options, o.at.recorded)
	if documents := a.capturedDocuments(files); len(documents) > 0 {
		given, err := keys.LoadDocuments(o.documents.paths...)
		if err != nil {
			return err
		}
		var captured keys.Resolver
		if captured, recording.HasDocument = traffic.WithDocuments(options.Resolver, given, documents); recording.Trusted {
			options.Resolver = captured
		}
	}
	verifier := inspect.NewVerifier(options)
	var replays inspect.ReplaySet
	verdicts := map[inspect.Verdict]int{}
	s := a.newStream()
	err = eachItem(ctx, s, files, pipeline.Stages[*formats.Frame, func() inspect.Report]{
		Split: splitFrames(formats.Options{URL: o.url.url}, recording.ToVerify),
		Work: func(batch []*formats.Frame) []func() inspect.Report {
			inputs := make([]inspect.Input, len(batch))
			for i, f := range batch {
				inputs[i] = recording.Input(f)
			}
			return verifier.Start(ctx, inputs)
		},
		Emit: func(f *formats.Frame, finish func() inspect.Report) error {
			report := finish()
			if err := ctx.Err(); err != nil {
				return err // the report may be of a check that was stopped
			}
			reason := recording.Limit(f, &report)
			replays.Check(&report)
			verdicts[report.Verdict]++
			if s.fail(reportExit(&report)); reason != "" {
				s.fail(exitWrong)
			}
			if f.Format.IsLog() {
				s.pointToInspect(f)
			}
			return s.printVerdict(f, &report, recording.Used(f.Time, &report), reason, o.explain)
		},
	})
	if s.count > 1 && !a.json {
		a.notef("%s", tallyVerdicts(s.count, verdicts))
	}
	if err == nil && s.code == exitOK && verdicts[inspect.None] == s.count {
		return exitError{exitWrong, errors.New("the input holds no proof to verify")}
	}
	return cmp.Or(err, exitWith(s.code))
}

// capturedDocuments returns the DID documents in those of files that are captures.
func (a *app) capturedDocuments(files []string) (documents [][]byte) {
	read := func(r io.Reader) {
		found, _ := traffic.ReadDocuments(r) // reading the frames reports a failure
		documents = append(documents, found...)
	}
	if (len(files) == 0 || slices.Contains(files, "-")) && !isTerminal(a.stdin) {
		read(a.stdin)
	}
	for _, path := range files {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue // opening a named pipe twice would lose its data
		}
		if file, err := os.Open(path); err == nil {
			read(file)
			file.Close()
		}
	}
	return documents
}

func reportExit(report *inspect.Report) int {
	switch {
	case report.OK:
		return exitOK
	case report.Unreachable():
		return exitNoAnswer
	}
	return exitWrong
}

func (s *stream) printVerdict(frame *formats.Frame, report *inspect.Report, used frames.Recorded, reason string, explain bool) error {
	item, note := frame.Item(), cmp.Or(reason, frame.Note)
	if s.json {
		line := struct {
			reportLine `json:",inline"`
			Note       string          `json:"note,omitzero"`
			Proofs     []inspect.Proof `json:"proofs,omitempty"`
		}{reportLine: reportLine{Source: s.source, Line: item.Line, Report: *report, Recorded: used}, Note: note}
		if explain {
			line.Proofs = report.Proofs
		}
		return s.writeJSON(&line)
	}
	style := s.stdout.Style
	if explain {
		for _, proof := range report.Proofs {
			fmt.Fprintln(s.out, style.Steps(proof))
		}
	}
	frames.LearnSecrets(frame, report.Findings)
	for _, f := range report.Findings {
		fmt.Fprintln(s.out, style.Finding(s.source, item, f))
	}
	position := safetext.Escape(s.source) + ":" + strconv.Itoa(item.Line)
	description := safetext.Escape(note)
	if reason == "" && note == "" {
		description = describeVerdict(frame, report)
	} else if reason == "" {
		description = describeVerdict(frame, report) + " (" + description + ")"
	}
	if trusted := used.String(); trusted != "" {
		description += " (" + trusted + ")"
	}
	_, err := s.out.WriteString(position + ": " + style.Verdict(report.Verdict) + ": " + description + "\n")
	return err
}

// describeVerdict says what was checked and who signed it, claiming no more than was proven.
func describeVerdict(frame *formats.Frame, report *inspect.Report) string {
	subject := safetext.Clip(cmp.Or(report.Summary.Method, string(report.Summary.Kind)), 80)
	if frame.IsSigned() && report.Summary.Method == "" || report.Summary.Kind == inspect.PlainHTTP {
		subject = safetext.Clip(frame.HTTP.Method, 20) + " request"
	}
	signer := safetext.Clip(report.Signer, 600)
	switch {
	case report.Summary.Kind == inspect.Unreadable:
		return "not a JSON object"
	case report.Verdict == inspect.None, report.Verdict == inspect.Unproven && !hasSigner(report.Proofs):
		return subject + " has no proof"
	case signer == "":
		return subject + " with no known signer"
	case report.Verdict == inspect.Unproven && report.Proofs[0].Verdict == inspect.Verified:
		return subject + " is signed only in part, by " + signer
	case report.Verdict != inspect.Verified:
		return subject + " claims to be signed by " + signer
	case report.Proofs[0].Kind == inspect.ObjectProof && report.Proofs[0].Pointer != "/proof":
		return subject + " holds an object signed by " + signer
	}
	return subject + " signed by " + signer
}

func hasSigner(proofs []inspect.Proof) bool {
	return slices.ContainsFunc(proofs, func(p inspect.Proof) bool { return p.Signer != "" })
}

func tallyVerdicts(total int, verdicts map[inspect.Verdict]int) string {
	var parts []string
	order := []inspect.Verdict{inspect.Verified, inspect.Invalid, inspect.Unconfirmed, inspect.Unproven, inspect.None}
	for _, verdict := range order {
		if count := verdicts[verdict]; count > 0 {
			label := strings.Replace(string(verdict), "none", "with no proof", 1)
			parts = append(parts, fmt.Sprintf("%d %s", count, label))
		}
	}
	return fmt.Sprintf("%d messages: %s", total, strings.Join(parts, ", "))
}
