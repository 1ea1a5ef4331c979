package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/text/safetext"
)

// maxFact keeps the canonical bytes of a large message from burying the steps around them.
const maxFact = 4000

// Steps writes a proof's steps with the values that each worked on. Values are never wrapped, so
// that they can be copied.
func (s Style) Steps(proof inspect.Proof) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s at %s: %s\n",
		s.Bold(ProofName(proof.Kind)), safetext.Clip(cmp.Or(proof.Header, proof.Pointer), 200), s.Verdict(proof.Verdict))
	for _, step := range proof.Steps {
		fmt.Fprintf(&out, "  %s %s %s\n", s.Status(step.Status), step.Title, s.Faint("("+step.Spec+")"))
		for _, fact := range step.Facts {
			lines := strings.Split(fact.Value[:min(len(fact.Value), 4*maxFact)], "\n")
			if len(lines) == 1 || len(lines) > 20 {
				fmt.Fprintf(&out, "          %s %s\n", s.Faint(fact.Name+":"), clipFact(fact.Value))
				continue
			}
			fmt.Fprintf(&out, "          %s\n", s.Faint(fact.Name+":"))
			for _, line := range lines {
				fmt.Fprintf(&out, "            %s\n", clipFact(line))
			}
		}
	}
	return out.String()
}

// ProofName names a kind of proof in a sentence.
func ProofName(kind inspect.ProofKind) string {
	switch kind {
	case inspect.HTTPSignature:
		return "HTTP signature"
	case inspect.DIDWbaHeader:
		return "DIDWba header"
	}
	return string(kind) + " proof"
}

func clipFact(value string) string {
	clipped := safetext.Clip(value, maxFact)
	if len(value) > maxFact && strings.HasSuffix(clipped, "…") {
		return fmt.Sprintf("%s (%d bytes in all; --json has them)", clipped, len(value))
	}
	return clipped
}

// Status returns a step's outcome in its colour, padded to one width.
func (s Style) Status(status inspect.Status) string {
	word := fmt.Sprintf("%-7s", status)
	switch status {
	case inspect.Passed:
		return s.Good(word)
	case inspect.Failed:
		return s.Bad(word)
	}
	return s.Faint(word)
}
