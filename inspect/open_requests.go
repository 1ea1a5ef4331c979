package inspect

// OpenRequests pairs the responses in a stream with the requests before them, for
// [LintOptions.Answering]. It keeps only the latest few thousand unanswered ones. The zero value is
// ready to use.
type OpenRequests struct{ current, previous map[string]*Summary }

const (
	openPerGeneration = 8192
	// longestSummary keeps a stream of huge ids from filling the memory.
	longestSummary = 2048
)

// Match is given each message's summary in order. For a response it returns the request, if that
// is known and no other unanswered request has the same id.
func (o *OpenRequests) Match(s *Summary) (request Summary, found bool) {
	if s.ID == "" || s.Kind != Request && s.Kind != Result && s.Kind != ErrorResponse {
		return request, false
	}
	open, known := o.current[s.ID]
	if !known {
		open, known = o.previous[s.ID]
	}
	delete(o.previous, s.ID)
	if s.Kind != Request {
		if delete(o.current, s.ID); open != nil {
			return *open, true
		}
		return request, false
	}

	if o.current == nil || len(o.current) == openPerGeneration {
		o.previous, o.current = o.current, map[string]*Summary{}
	}
	size := 0
	for _, text := range [...]string{s.Method, s.Profile, s.SecurityProfile, s.Sender, s.TargetKind, s.Target, s.OperationID, s.MessageID, s.ContentType} {
		size += len(text)
	}
	switch {
	case len(s.ID) > longestSummary:
	case size > longestSummary, known && (open == nil || *open != *s):
		o.current[s.ID] = nil // which of the two a response answers cannot be told
	default:
		o.current[s.ID] = new(*s)
	}
	return request, false
}
