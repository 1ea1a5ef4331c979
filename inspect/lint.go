package inspect

import (
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/anpctl/anpctl/inspect/internal/form"
	"github.com/anpctl/anpctl/inspect/internal/lint"
)

// LintOptions say what is known about a message beyond its bytes.
type LintOptions struct {
	// Unsigned accepts a request that has no origin proof yet.
	Unsigned bool
	// Answering is the summary of the request that a response answers. With it, a result must have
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

// OpenRequests pairs the responses in a stream with the requests before them, for
// [LintOptions.Answering]. It keeps only the latest few thousand unanswered ones. The zero value is
// ready to use.
type OpenRequests struct {
	open *simplelru.LRU[string, *Summary]
}

const (
	maxOpen = 16384
	// longestSummary keeps a stream of huge ids from filling the memory.
	longestSummary = 2048
)

// Match is given each message's summary in order. For a response it returns the request, if that
// is known and no other unanswered request has the same id.
func (o *OpenRequests) Match(s *Summary) (request Summary, found bool) {
	if s.ID == "" || s.Kind != Request && s.Kind != Result && s.Kind != ErrorResponse {
		return request, false
	}
	if o.open == nil {
		o.open, _ = simplelru.NewLRU[string, *Summary](maxOpen, nil) // fails only for a size below 1
	}
	open, known := o.open.Peek(s.ID)
	if s.Kind != Request {
		if o.open.Remove(s.ID); open != nil {
			return *open, true
		}
		return request, false
	}
	size := 0
	for _, text := range [...]string{s.Method, s.Profile, s.SecurityProfile, s.Sender, s.TargetKind, s.Target,
		s.OperationID, s.MessageID, s.ContentType} {
		size += len(text)
	}
	switch {
	case len(s.ID) > longestSummary:
	case size > longestSummary, known && (open == nil || *open != *s):
		o.open.Add(s.ID, nil) // which of the two a response answers cannot be told
	default:
		o.open.Add(s.ID, new(*s))
	}
	return request, false
}
