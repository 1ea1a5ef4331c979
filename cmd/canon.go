package cmd

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/cli/pipeline"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

type canonOptions struct{ signed, digest, base bool }

func newCanonCommand(a *app) *cobra.Command {
	var o canonOptions
	command := &cobra.Command{
		Use:   "canon [FILE...]",
		Short: "Print canonical JSON (RFC 8785), or what a proof covers",
		Long: `Print the RFC 8785 form of each JSON value. A single value in a pipe gets no
final newline, so its bytes can be hashed or compared as they are.

With a flag, print what a proof covers instead. For a push that is the request
which it delivers, and for a signed object the object without its proof.`,
		Example: `  echo '{"b": 1.0, "a": "é"}' | anpctl canon
  anpctl build direct.send --to bob text=hello | anpctl sign |
    anpctl canon --base`,
		RunE: func(command *cobra.Command, files []string) error { return a.runCanon(command.Context(), o, files) },
	}
	flags := command.Flags()
	flags.BoolVar(&o.signed, "signed", false, "print the Signed Request Object: the canonical method, meta and body")
	flags.BoolVar(&o.digest, "digest", false, "print the contentDigest that those bytes give")
	flags.BoolVar(&o.base, "base", false, "print the signature base, with the digest and parameters as carried")
	command.MarkFlagsMutuallyExclusive("signed", "digest", "base")
	return command
}

// canonResult is a message's text or, if that is nil, the reasons why not.
type canonResult struct {
	text     []byte
	findings []inspect.Finding
}

func (a *app) runCanon(ctx context.Context, o canonOptions, files []string) error {
	s := a.newStream()
	// The first text gets its newline only when a second one comes.
	lineOpen := false
	err := eachMessage(ctx, s, files, pipeline.Each(o.convert), func(item wire.Item, result canonResult) error {
		if result.text == nil {
			s.fail(exitWrong)
			s.printFindings(item, result.findings...)
			return nil
		}
		switch {
		case a.json && o.digest:
			result.text = wire.NewObject(wire.SetText("digest", string(result.text)))
		case a.json && o.base:
			result.text = wire.NewObject(wire.SetText("base", string(result.text)))
		}
		if a.stdout.terminal {
			result.text = []byte(safetext.Lines(string(result.text)))
		}
		if lineOpen {
			result.text = slices.Insert(result.text, 0, '\n')
		}
		if lineOpen = s.count == 1 && !a.stdout.terminal && !a.json && !o.digest; !lineOpen {
			result.text = append(result.text, '\n')
		}
		_, err := s.out.Write(result.text)
		return err
	})
	return cmp.Or(err, exitWith(s.code))
}

func (o canonOptions) convert(item wire.Item) canonResult {
	if o == (canonOptions{}) {
		_, err := wire.Parse(item.Text)
		if err != nil {
			return canonResult{findings: []inspect.Finding{inspect.RefusalFinding(err)}}
		}
		text, _ := wire.Canonical(item.Text) // Parse has accepted it
		return canonResult{text: text}
	}
	covered, findings := inspect.Cover(item.Text)
	switch {
	case o.base:
		return canonResult{covered.Base, findings}
	case o.digest && covered.JSON != nil:
		return canonResult{text: []byte(sign.ContentDigest(covered.JSON))}
	}
	return canonResult{covered.JSON, findings}
}
