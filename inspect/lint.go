package inspect

import (
	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/lint"
)

// LintOptions say what is known about a message beyond its bytes.
type LintOptions struct {
	// Unsigned accepts a request that has no origin proof yet.
	Unsigned bool
	// Answering is the summary of the request that a response answers. With it, a result is held to
	// that method's shape. Without it, only what is wrong under any method is reported.
	Answering Summary
	// PairedByID says that only an equal id ties the response to Answering, as in a file. Ids such as
	// "1" recur, so a result that is plainly another method's is then a warning.
	PairedByID bool
}

// Lint applies the shape rules to a request, notification or response, or to an object that stands
// alone, such as a group receipt. It needs no key or network, and checks no signature. Findings come
// in the order in which a server checks, so [Report.FirstError] is what a server answers.
func Lint(message []byte, o LintOptions) Report {
	p := form.Parse(message)
	if p.Summary.Kind != Unreadable {
		lint.Check(p, lint.Options(o))
	}
	return p.Finish("")
}
