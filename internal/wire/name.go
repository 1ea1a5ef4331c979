package wire

// NameSpan returns the offsets of a member's name in the text, with its quotes.
func (v Value) NameSpan() (start, end int) { return int(v.node().nameStart), int(v.node().nameEnd) }
