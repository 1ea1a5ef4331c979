package cmd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/cli/pipeline"
	"github.com/anpctl/anpctl/internal/cli/reference"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/formats"
	"github.com/anpctl/anpctl/internal/wire/openrpc"
)

func newExplainCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "explain [CODE|NAME|RULE|CAUSE|METHOD|DID|FILE]...",
		Short: "Decode an error, or look up a code, rule, cause, method or DID",
		Long: `Decode an error: what it means, whether to retry and what to do next. Give its
number or name, or the response in a file or a pipe. A response is also checked
against the error model of the Core Binding. The file may also be the output of
curl -i or curl -v, a HAR, a capture or a log; the challenge of a 401 is decoded too.

The same command explains a lint rule, the cause of a failed proof, a method
with its body and result, and the bridge's NWP-BRIDGE-* codes. Given nothing,
it lists them all; given "codes", "rules", "causes" or "methods", that list.

Given a DID, it shows its parts, the URL of its document and what its fingerprint
binds, without the network. The exit code is 1 if the DID cannot be used.`,
		Example: `  anpctl explain 2005
  anpctl explain -32602
  anpctl explain group.create
  anpctl explain meta.target-kind
  anpctl explain did:wba:example.com%3A8800:user:alice
  echo '{"jsonrpc":"2.0","id":"1","error":{"code":1007,"message":"gone"}}' |
    anpctl explain`,
		Annotations:       map[string]string{takesNegativeNumbers: "yes"},
		ValidArgsFunction: completeTopics,
		RunE:              func(c *cobra.Command, args []string) error { return a.runExplain(c.Context(), args) },
	}
	new(urlFlag).bind(command) // accepted as by verify, though no explanation depends on it
	return command
}

func completeTopics(_ *cobra.Command, _ []string, prefix string) (found []string, _ cobra.ShellCompDirective) {
	for _, entry := range reference.Index() {
		for _, word := range entry.Words() {
			if strings.HasPrefix(word, prefix) {
				found = append(found, cobra.CompletionWithDesc(word, entry.Summary))
			}
		}
	}
	return found, cobra.ShellCompDirectiveDefault
}

// explainer prints explanations with a blank line between them.
type explainer struct {
	*stream
	shown int
}

func (a *app) runExplain(ctx context.Context, args []string) error {
	e := &explainer{stream: a.newStream()}
	var err error
	switch {
	case len(args) > 0:
	case isTerminal(a.stdin):
		err = e.list("")
	default:
		err = e.decode(ctx, "-", true)
	}
	for _, arg := range args {
		if err := e.argument(ctx, arg); err != nil {
			_ = e.out.Flush() // the output remembers a failure
			e.fail(a.exit(nil, err))
		}
	}
	return cmp.Or(err, e.out.Flush(), exitWith(e.code))
}

func (e *explainer) argument(ctx context.Context, arg string) error {
	if found, err := e.topic(arg); found {
		return err
	}
	if strings.HasPrefix(strings.TrimSpace(arg), "{") {
		return e.response(wire.Item{Line: 1, Column: 1, Text: []byte(arg)})
	}
	looksLikePath := arg == "-" || strings.HasSuffix(arg, ".json") || strings.ContainsRune(arg, os.PathSeparator)
	if _, err := os.Stat(arg); err == nil || looksLikePath {
		return e.decode(ctx, arg, false)
	}
	return reference.Unknown(arg)
}

// show prints one explanation, as a value under --json and as text otherwise.
func (e *explainer) show(value any, text string) error {
	if e.shown++; e.json {
		return e.writeJSON(value)
	} else if e.shown > 1 {
		text = "\n" + text
	}
	_, err := e.out.WriteString(text)
	return err
}

// decode explains the error responses in a file, and skips its other messages.
func (e *explainer) decode(ctx context.Context, file string, listIfEmpty bool) error {
	before, failed := e.shown, e.code
	stages := pipeline.Stages[*formats.Frame, struct{}]{
		Split: splitFrames(formats.Options{Unwrap: true}, func(f *formats.Frame) bool { return f.HTTP != nil || f.HasMessage() }),
		Work:  pipeline.Each(func(*formats.Frame) struct{} { return struct{}{} }),
	}
	stages.Emit = func(f *formats.Frame, _ struct{}) error {
		if f.HTTP != nil {
			return e.exchange(f)
		}
		item := f.Item()
		if len(item.Text) == 0 && listIfEmpty && f.Format == formats.JSON {
			return e.list("")
		}
		// A code, name or DID alone, as jq prints one.
		const longestName = 2048
		if len(item.Text) < longestName && f.Format == formats.JSON {
			if found, err := e.topic(string(bytes.Trim(item.Text, `"`))); found {
				return err
			}
		}
		return e.response(item)
	}
	err := eachItem(ctx, e.stream, []string{file}, stages)
	if err == nil && e.shown == before && e.code == failed {
		return exitError{exitWrong, errors.New(safetext.Escape(e.source) + " holds no error response to explain")}
	}
	return err
}

func (e *explainer) response(item wire.Item) error {
	decoded, ok := inspect.DecodeError(item.Text)
	report := inspect.Lint(item.Text, inspect.LintOptions{})
	switch {
	case report.Summary.Kind == inspect.Unreadable:
		e.printFindings(item, report.Findings...)
		e.fail(exitWrong)
		return nil
	case !ok:
		root, _ := wire.Parse(item.Text)
		if openrpc.IsDescription(root) || openrpc.IsDocument(root) {
			e.notef(`note: this describes an agent; "anpctl lint" checks it, and "anpctl describe URL" shows its methods`)
		}
		return nil
	case report.Summary.Kind != inspect.ErrorResponse:
		report.Findings = []inspect.Finding{} // an error object alone, which is not a broken message
	}
	var text strings.Builder
	if !e.json {
		text.WriteString(e.stdout.DecodedError(decoded))
		if len(report.Findings) > 0 {
			text.WriteString("\nThe response itself violates the Core Binding:\n")
		}
		for _, f := range report.Findings {
			fmt.Fprint(&text, "\n", e.stdout.Finding(cmp.Or(e.source, "<argument>"), item, f))
		}
	}
	return e.show(struct {
		inspect.DecodedError `json:",inline"`
		Findings             []inspect.Finding `json:"findings"`
	}{decoded, report.Findings}, text.String())
}

// topic explains a name or number.
func (e *explainer) topic(term string) (found bool, err error) {
	if trimmed := strings.TrimSpace(term); agent.LooksLikeDID(trimmed) {
		return true, e.did(trimmed)
	}
	if slices.Contains([]string{"codes", "methods", "rules", "causes"}, term) {
		return true, e.list(strings.TrimSuffix(term, "s"))
	}
	topics := reference.Lookup(term, e.stdout.Style)
	for _, topic := range topics {
		err = cmp.Or(err, e.show(topic.Value, topic.Text))
	}
	return topics != nil, err
}

// list prints the index, or the part of it that has one kind.
func (e *explainer) list(kind string) (err error) {
	otherKind := func(entry reference.Entry) bool { return kind != "" && entry.Kind != kind }
	entries := slices.DeleteFunc(reference.Index(), otherKind)
	widths := map[string]int{}
	for _, entry := range entries {
		widths[entry.Kind] = max(widths[entry.Kind], len(strings.Join(entry.Words(), " ")))
	}
	for i, entry := range entries {
		if e.json {
			err = cmp.Or(err, e.show(entry, ""))
			continue
		}
		if i == 0 || entry.Kind != entries[i-1].Kind {
			err = cmp.Or(err, e.show(nil, e.stdout.Bold(strings.ToUpper(entry.Kind[:1])+entry.Kind[1:]+"s")+"\n"))
		}
		line := fmt.Sprintf("  %-*s  %s", widths[entry.Kind], strings.Join(entry.Words(), " "), entry.Summary)
		if e.stdout.Width > 0 {
			line = ansi.Truncate(line, e.stdout.Width, "…")
		}
		fmt.Fprintln(e.out, line)
	}
	return err
}
