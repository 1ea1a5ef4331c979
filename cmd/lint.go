package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/cli/frames"
	"github.com/anpctl/anpctl/internal/cli/pipeline"
	"github.com/anpctl/anpctl/internal/wire/formats"
)

var errNoMessage = errors.New("the input holds no message to check")

type lintOptions struct {
	strict, unsigned bool
	url              urlFlag
}

func newLintCommand(a *app) *cobra.Command {
	var o lintOptions
	command := &cobra.Command{
		Use:   "lint [FILE...]",
		Short: "Check the shape of messages, field by field",
		Long: `Check requests, notifications, results and errors against the Core Binding and
the profile of their method. Receipts, prekey bundles, key packages, bindings
and attachment manifests may also stand alone, as may agent descriptions. No key or network is needed, and
no signature is checked: that is for "anpctl verify".

A broken MUST is an error, with the code that a conforming server answers. A
broken SHOULD is a warning. A result is checked against its method when its
request comes earlier in the input. "anpctl explain RULE" describes a rule.

The input may also be raw HTTP, curl's output, a curl command, a HAR or a capture.

Exits 1 if there is an error.`,
		Example: `  anpctl build direct.send --to bob text=hello | anpctl lint --unsigned
  anpctl build direct.send --to bob text=hello | anpctl sign |
    anpctl lint --strict --json`,
		RunE: func(command *cobra.Command, files []string) error { return a.runLint(command.Context(), o, files) },
	}
	command.Flags().BoolVar(&o.strict, "strict", false, "fail on warnings too")
	command.Flags().BoolVar(&o.unsigned, "unsigned", false, "accept requests that have no origin proof yet")
	o.url.bind(command)
	return command
}

func (a *app) runLint(ctx context.Context, o lintOptions, files []string) error {
	options := inspect.LintOptions{Unsigned: o.unsigned}
	var (
		open             inspect.OpenRequests
		errors, warnings int
	)
	s := a.newStream()
	stages := pipeline.Stages[*formats.Frame, inspect.Report]{
		Split: splitFrames(formats.Options{URL: o.url.url}, frames.ToLint),
		Work:  pipeline.Each(func(f *formats.Frame) inspect.Report { return inspect.Lint(f.Data, options) }),
	}
	stages.Emit = func(f *formats.Frame, report inspect.Report) error {
		item := f.Item()
		if f.LacksBody() {
			s.count--
			_ = s.out.Flush() // the output remembers a failure
			a.notef("%s:%d: not checked: %s", s.source, f.Line, f.Note)
			return nil
		}
		if f.Format.IsLog() {
			s.pointToInspect(f)
		}
		// Only here are the messages in order, so a response whose request is known is linted again.
		if request, found := open.Match(&report.Summary); found {
			report = inspect.Lint(item.Text, inspect.LintOptions{Answering: request, PairedByID: true})
		}
		errors, warnings = errors+report.Count(inspect.Error), warnings+report.Count(inspect.Warning)
		if report.OK = report.OK && (!o.strict || report.Count(inspect.Warning) == 0); !report.OK {
			s.fail(exitWrong)
		}
		if a.json {
			return s.writeJSON(&reportLine{Source: s.source, Line: item.Line, Report: report})
		}
		frames.LearnSecrets(f, report.Findings)
		for _, f := range report.Findings {
			fmt.Fprintln(s.out, a.stdout.Finding(s.source, item, f))
		}
		return nil
	}
	err := eachItem(ctx, s, files, stages)
	if err == nil && s.count == 0 && s.code == exitOK {
		return exitError{exitWrong, errNoMessage}
	}
	if s.count > 0 && !a.json {
		a.notef("%s", tallyFindings(s.count, errors, warnings))
	}
	return cmp.Or(err, exitWith(s.code))
}

func tallyFindings(messages, errors, warnings int) string {
	counted := func(count int, noun string) string {
		if count == 1 {
			return "1 " + noun
		}
		return fmt.Sprintf("%d %ss", count, noun)
	}
	var parts []string
	if errors > 0 {
		parts = append(parts, counted(errors, "error"))
	}
	if warnings > 0 {
		parts = append(parts, counted(warnings, "warning"))
	}
	return counted(messages, "message") + ": " + cmp.Or(strings.Join(parts, ", "), "no errors or warnings")
}
