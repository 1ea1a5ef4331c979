package proof

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

type signedText struct {
	name   string
	text   []byte
	at     wire.Value
	isJSON bool
	// isSigners reports whether other bytes are the ones that the signer really used.
	isSigners func([]byte) bool
	header    check.Header // in place of at
}

func (j *Job) signedTexts() []signedText {
	texts := j.hop.signedTexts()
	if c := j.origin; c != nil {
		texts = append(texts,
			signedText{"canonical JSON", c.canonical, c.fields.DigestAt, true, func(peer []byte) bool {
				sum := sha256.Sum256(peer)
				return bytes.Equal(sum[:], c.fields.Digest)
			}, check.Header{}},
			signedText{"signature base", c.message, c.fields.SignatureAt, false, func(peer []byte) bool {
				return c.key != nil && c.key.Verify(peer, c.bytes)
			}, check.Header{}})
	}
	for _, c := range j.objects {
		texts = append(texts, signedText{"canonical JSON", c.data.Document, c.fields.ValueAt, true, nil, check.Header{}},
			signedText{"proof options", c.data.Options, c.fields.ValueAt, true, nil, check.Header{}})
	}
	return slices.DeleteFunc(texts, func(t signedText) bool { return t.text == nil })
}

var ruleAgainst = rules.Note("proof.against", "P1 A.3, A.5",
	"With --against, the peer's bytes are compared with ours.",
	"The file may contain canonical JSON, a signature base or the body of an HTTP request. "+
		"The first byte that differs is where the peer's code goes wrong.").
	Made(rules.Request.Change(rules.Command, "$", " --against example example"))

// compareWithPeer shows where the peer's bytes first differ from whichever of ours they are most like.
func (j *Job) compareWithPeer() {
	peer := j.options.Against
	isJSON := bytes.HasPrefix(bytes.TrimSpace(peer), []byte("{"))
	texts := slices.DeleteFunc(j.signedTexts(), func(t signedText) bool { return t.isJSON != isJSON })
	if len(texts) == 0 {
		j.Report(ruleAgainst, j.Root, "this message has no proof that the peer's bytes could be compared with")
		return
	}
	likeness := func(t signedText) int {
		if t.isSigners != nil && (t.isSigners(peer) || t.isSigners(bytes.TrimRight(peer, "\r\n"))) {
			return len(peer) + 1
		}
		return commonPrefix(t.text, peer)
	}
	ours := slices.MaxFunc(texts, func(a, b signedText) int { return likeness(a) - likeness(b) })
	j.Header = ours.header
	isSigners := func(text []byte) bool { return ours.isSigners != nil && ours.isSigners(text) }

	// Saving a text to a file usually adds a line break. The proof tells whether the signer had it too.
	if trimmed := bytes.TrimRight(peer, "\r\n"); !isSigners(peer) &&
		(isSigners(trimmed) || bytes.Equal(trimmed, ours.text)) {
		peer = trimmed
	}
	if bytes.Equal(peer, ours.text) {
		j.Report(ruleAgainst, ours.at, "the peer's %s is the same as ours, all %d bytes", ours.name, len(peer)).Fix = ""
		return
	}
	offset := commonPrefix(ours.text, peer)
	line := bytes.Count(peer[:offset], []byte("\n")) + 1
	difference := describeDifference(ours.text, peer, offset)
	f := j.Report(ruleAgainst, ours.at, "the peer's %s first differs at byte %d (line %d): %s",
		ours.name, offset+1, line, difference)
	left, right := ours.text, peer
	if ours.header.Name != "" { // an excerpt would cut a secret from its name
		left, right = j.hop.mask(left), j.hop.mask(right)
		offset = commonPrefix(left, right)
	}
	f.Diagnosis = fmt.Sprintf("ours   %s\npeer's %s", around(left, offset), around(right, offset))
	if describeDifference(left, right, offset) != difference {
		f.Diagnosis = "the difference is inside a secret, which is not shown"
	}
	if isSigners(peer) {
		f.Diagnosis += "\nthe proof was made over the peer's bytes"
	}
}

func commonPrefix(a, b []byte) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func describeDifference(ours, peer []byte, offset int) string {
	return "it has " + describeByte(peer, offset) + " where ours has " + describeByte(ours, offset)
}

func describeByte(text []byte, offset int) string {
	switch {
	case offset == len(text):
		return "ended"
	case text[offset] >= utf8.RuneSelf:
		return fmt.Sprintf("0x%02X", text[offset])
	}
	return fmt.Sprintf("%q (0x%02X)", text[offset], text[offset])
}

func around(text []byte, offset int) string {
	const reach = 24
	boundary := func(at int) int {
		at = max(0, min(at, len(text)))
		for at > 0 && at < len(text) && !utf8.RuneStart(text[at]) {
			at--
		}
		return at
	}
	from, at, to := boundary(offset-reach), boundary(offset), boundary(offset+reach)
	excerpt := safetext.Escape(string(text[from:at])) + "▶" + safetext.Escape(string(text[at:to]))
	if from > 0 {
		excerpt = "…" + excerpt
	}
	if to < len(text) {
		excerpt += "…"
	}
	return excerpt
}
