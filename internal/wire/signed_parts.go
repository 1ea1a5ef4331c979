package wire

import "iter"

// BadSignedParts yields each part of the Signed Request Object (P1 A.3) that is missing or of the
// wrong kind, with the kind that it needs.
func (e *Envelope) BadSignedParts() iter.Seq2[Value, Kind] {
	return func(yield func(Value, Kind) bool) {
		kinds := [...]Kind{String, Object, Object}
		for i, part := range [...]Value{e.Method, e.Meta, e.Body} {
			if part.Kind() != kinds[i] && !yield(part, kinds[i]) {
				return
			}
		}
	}
}

// BadTarget returns the value that keeps meta.target from giving a @target-uri (P1 A.4), with the kind
// that it needs. That kind is Missing if the target is good.
func (e *Envelope) BadTarget() (Value, Kind) {
	switch target := e.Meta.Get("target"); {
	case target.Kind() != Object:
		return target, Object
	case len(target.Get("did").Raw()) <= len(`""`) || target.Get("did").Kind() != String:
		return target.Get("did"), String
	default:
		if kind := target.Get("kind"); !kind.Is("agent") && !kind.Is("group") && !kind.Is("service") {
			return kind, String
		}
		return target, Missing
	}
}
