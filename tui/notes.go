package tui

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/internal/wire/secret"
	"github.com/anpctl/anpctl/keys"
)

// note is what is right or worth knowing about a field. Its texts are escaped.
type note struct {
	text            string // for the field's row
	more, fix, spec string // for the explanation
	// good means that the field was checked, and proven that a valid signature covers it.
	good, proven bool
	refusal      bool // the field is an endpoint's error code
}

func provenNote(text, more, spec string) note {
	return note{text: text, more: more, spec: spec, good: true, proven: true}
}

// noteOn reads only short values, so it costs the same for any frame.
func (d *detail) noteOn(n *node) note {
	if n.isRange || !n.value.Exists() {
		return note{}
	}
	if found := cmp.Or(d.proofNote(n), d.encryptedNote(n)); found.text != "" {
		return found
	}
	found := valueNote(n, d.entry.Time)
	const envelopeDepth = 4
	if n.depth <= envelopeDepth {
		if known := d.envelopeNote(n); known != (note{}) {
			known.good = known.proven || known.good && d.wellFormed()
			if known.text == "" {
				known.text, known.more = found.text, found.more
			}
			return known
		}
	}
	return found
}

// wellFormed reports whether the shape rules all ran and found no error.
func (d *detail) wellFormed() bool {
	return !slices.ContainsFunc(d.entry.Report.Findings, func(f inspect.Finding) bool {
		area, _, _ := strings.Cut(f.Rule, ".")
		return f.Severity == inspect.Error && area != "proof" && area != "session" && area != "http"
	})
}

func (d *detail) proofNote(n *node) note {
	if proof := d.tree.proofs[n.start]; proof != nil && proof.Verdict == inspect.Verified {
		key := safetext.Clip(proof.KeyID, 600)
		more := "The key " + key + " made this " + string(proof.Kind) + " proof. View 2 has the steps."
		return provenNote("signed by "+traffic.ShortDID(proof.Signer, 40), more, "")
	}
	if n.parent == nil || n.parent.isRange {
		return note{}
	}
	proof := d.tree.proofs[n.parent.start]
	if proof == nil {
		if d.entry.Pending && (n.label == "origin_proof" || n.label == "proof") {
			return note{text: "waiting for the signer's DID document…"}
		}
		return note{}
	}
	_, key := keys.SplitKeyID(proof.KeyID)
	valid := proof.Authentic || proof.Verdict == inspect.Verified
	switch {
	case n.label == "signatureInput" && !proof.Created.IsZero():
		lifetime := proof.Expires.Sub(proof.Created)
		return note{
			text: "from " + proof.Created.Local().Format(time.TimeOnly) + " for " + roughDuration(lifetime),
			more: "Signed at " + date(proof.Created) + ", and valid until " + date(proof.Expires) + ".",
			spec: "P1 A.2", good: proof.Verdict == inspect.Verified,
		}
	case n.label == "contentDigest" && valid:
		return provenNote("matches the content", "This is the SHA-256 of the signed method, meta and body in canonical form.", "P1 A.3")
	case (n.label == "signature" || n.label == "proofValue") && valid:
		return provenNote("made by the key #"+safetext.Clip(key, 40), "", "")
	}
	return note{}
}

func (d *detail) envelopeNote(n *node) note {
	e := d.entry
	s, partner := &e.Report.Summary, "#"+strconv.Itoa(e.Partner)
	if took := traffic.Latency(e.Latency); took != "" {
		partner += " after " + took
	}
	isCall := s.Kind == inspect.Request || s.Kind == inspect.Notification
	proofs := e.Report.Proofs
	proven := isCall && len(proofs) > 0 &&
		proofs[0].Kind == inspect.OriginProof && proofs[0].Verdict == inspect.Verified
	switch path := n.path(); {
	case !isCall && !e.IsAnswer():
	case path == "/jsonrpc":
		return note{good: true, spec: "P1 §4.1"}
	case path == "/id" && e.Partner != 0 && isCall:
		return note{text: "answered by " + partner, spec: "P1 §5.6", good: true}
	case path == "/id" && e.Partner != 0:
		return note{text: "answers " + partner, spec: "P1 §5.6", good: true}
	case path == "/id" && s.Kind == inspect.Request:
		return note{spec: "P1 §5.2", good: true}
	case path == "/error/code":
		return errorNote(&d.tree.refusal)
	case !isCall:
	case path == "/method":
		if method := catalog.Lookup(s.Method, s.Profile); method != nil {
			return note{text: method.Summary, spec: method.Spec, good: true}
		}
	case path == "/params/meta/sender_did" && proven:
		return provenNote(traffic.ShortDID(s.Sender, 40)+" signed this", "The origin proof shows that this DID wrote the message.", "P1 A.6")
	case path == "/params/body" && proven && s.Kind == inspect.Request:
		return provenNote("as it was signed", "The origin proof covers every byte of the method, meta and body.", "P1 A.3")
	case path == "/params/meta/security_profile":
		return note{text: securityNotes[s.SecurityProfile], spec: "P1 §6.2.3", good: true}
	default:
		if member, inMeta := strings.CutPrefix(path, "/params/meta/"); inMeta && metaSections[member] != "" {
			return note{spec: "P1 §" + metaSections[member], good: true}
		}
	}
	return note{}
}

var securityNotes = map[string]string{
	catalog.TransportProtected: "servers can read this",
	catalog.DirectEncrypted:    "end-to-end encrypted",
	catalog.GroupEncrypted:     "end-to-end encrypted",
}

var metaSections = map[string]string{
	"profile": "6.2.2", "sender_did": "6.2.4", "target/kind": "6.2.5", "target/did": "6.2.5",
	"operation_id": "6.2.6", "message_id": "6.2.7", "created_at": "6.2.8", "content_type": "6.2.10",
}

func errorNote(e *inspect.DecodedError) note {
	const maxLen = 600
	name, meaning := safetext.Clip(e.ANPCode, maxLen), safetext.Clip(e.Meaning, maxLen)
	more := strings.TrimPrefix(name+": "+meaning, ": ")
	if e.StandardCode != 0 {
		more += fmt.Sprintf(" A conforming server sends the code %d for this.", e.StandardCode)
	}
	if e.Retryable {
		more += " The same request may succeed later."
	}
	fix := safetext.Clip(e.Fix, maxLen)
	return note{text: cmp.Or(name, meaning), more: more, fix: fix, spec: e.Spec, refusal: true}
}

// valueNote decodes a value by its form and its name.
func valueNote(n *node, arrived time.Time) note {
	const maxRead = 600
	raw := n.value.Raw()
	if n.value.Kind() == wire.String && strings.HasSuffix(n.label, "_b64u") {
		return base64Note(raw[1 : len(raw)-1])
	}
	if len(raw) > maxRead {
		return note{}
	}
	text := strings.Trim(string(raw), `"`)
	if text == secret.Mask {
		return note{text: "a token, which anpctl has masked"}
	}
	if _, err := keys.ParseDID(text); err == nil {
		return note{text: traffic.ShortDID(text, 40)}
	}
	if at, err := wire.ParseTime(text); err == nil {
		return timeNote(at, arrived)
	}
	number, err := strconv.ParseFloat(text, 64)
	name := strings.ToLower(n.label)
	timeSuffixes := []string{"_at", "time", "timestamp", "created", "expires", "exp", "iat"}
	isTime := slices.ContainsFunc(timeSuffixes, func(end string) bool { return strings.HasSuffix(name, end) })
	switch {
	case err != nil:
	case strings.HasSuffix(name, "_bytes") && number >= 1<<10 && number < 1<<31:
		return note{text: wire.Size(int(number))}
	case isTime && number >= 1e9 && number < 1e10:
		return timeNote(time.Unix(int64(number), 0), arrived)
	case isTime && number >= 1e12 && number < 1e13:
		return timeNote(time.UnixMilli(int64(number)), arrived)
	}
	return note{}
}

func date(at time.Time) string { return at.Local().Format("Mon 2 Jan 2006 15:04:05 MST") }

func timeNote(at, arrived time.Time) note {
	found := note{text: date(at)}
	switch gap := arrived.Sub(at); {
	case arrived.IsZero() || gap.Abs() < 2*time.Second:
	case gap > 0:
		found.more = found.text + ", " + roughDuration(gap) + " before this frame"
	default:
		found.more = found.text + ", " + roughDuration(gap.Abs()) + " after this frame"
	}
	return found
}

func roughDuration(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}

// base64Note shows the beginning of what base64url holds, as text if it is text.
func base64Note(encoded []byte) note {
	const maxRead, shownBytes = 800, 48
	start, err := base64.RawURLEncoding.AppendDecode(nil, encoded[:min(len(encoded), maxRead)])
	if err != nil || len(start) == 0 {
		return note{}
	}
	size := wire.Size(base64.RawURLEncoding.DecodedLen(len(encoded)))
	text, ellipsis := string(start), ""
	if len(encoded) > maxRead {
		// The cut may have split a character.
		text, ellipsis = strings.TrimRight(text, string(utf8.RuneError)), "…"
	}
	isControl := func(char rune) bool { return unicode.IsControl(char) && !unicode.IsSpace(char) }
	if utf8.ValidString(text) && text != "" && !strings.ContainsFunc(text, isControl) {
		text = safetext.Escape(text) + ellipsis
		return note{text: `= "` + text + `"`, more: size + " of text: " + text}
	}
	if len(start) > shownBytes {
		start, ellipsis = start[:shownBytes], " …"
	}
	return note{text: fmt.Sprintf("%s: % x%s", size, start, ellipsis)}
}
