package tui

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/cli/reference"
	"github.com/anpctl/anpctl/internal/cli/render"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/traffic"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/secret"
	"github.com/anpctl/anpctl/keys"
)

// exchangeLines shows the headers around a frame, each with what is wrong with it or worth knowing.
// Those with a finding come first.
func (m *model) exchangeLines(e *traffic.Entry) []string {
	const maxLen, maxHeaders = 2000, 200
	t, x, width := m.theme, e.Exchange(), m.width-1
	var lines []string
	indented := func(more []string) {
		for _, line := range more {
			lines = append(lines, "   "+line)
		}
	}
	add := func(arrow, first string, header http.Header, report *inspect.Report) {
		lines = append(lines, wrapAfter(" "+t.Accent(arrow)+" ", first, width)...)
		findings := map[string][]inspect.Finding{}
		for _, f := range report.Findings {
			if f.Header != "" {
				findings[f.Header] = append(findings[f.Header], f)
			}
		}
		names := slices.Sorted(maps.Keys(header))
		names = slices.Concat(slices.Sorted(maps.Keys(findings)),
			slices.DeleteFunc(names, func(name string) bool { return findings[name] != nil }))
		for _, name := range names[:min(len(names), maxHeaders)] {
			value := safetext.Clip(strings.Join(header[name], ", "), maxLen)
			mark, found := " ", headerNote(name, value, report)
			if severity := worst(findings[name]); severity != "" {
				mark = t.Severity(severity, marks[severity])
			} else if found.good {
				mark = t.Good("✓")
			} else if found.refusal {
				mark = t.Bad("✗")
			}
			if header[name] == nil {
				value = t.Faint("(missing)")
			}
			lines = append(lines, wrapAfter(" "+mark+" "+t.name.Render(safetext.Clip(name, 40))+t.Faint(": "), value, width)...)
			indented(m.explainFindings(findings[name], width-3, false))
			for _, f := range findings[name] {
				for _, line := range render.ExpectedBase(f) {
					lines = append(lines, wrapAfter("     "+t.Faint("want")+"  ", line, width)...)
				}
			}
			if paint := t.Faint; found.text != "" {
				if found.proven {
					paint = t.Good
				} else if found.refusal {
					paint = t.Bad
				}
				indented(wrapAfter("  ", paint(found.text), width-3))
				indented(m.labelled(width-3, "fix", found.fix))
			}
		}
		if len(names) > maxHeaders {
			lines = append(lines, t.Faint("   and "+traffic.Count(len(names)-maxHeaders, "more header")))
		}
	}
	request := t.Bold(safetext.Clip(x.Method, 20)) + " " + safetext.Clip(x.URL, maxLen)
	if x.ForwardedTo != "" {
		request += t.Faint(", forwarded to " + safetext.Clip(x.ForwardedTo, maxLen))
	}
	add("→", request, x.RequestHeader, e.RequestReport())
	if x.Status != 0 {
		paint := t.Good
		if x.Status >= http.StatusBadRequest {
			paint = t.Bad
		}
		lines = append(lines, "")
		add("←", paint(strconv.Itoa(x.Status)+" "+http.StatusText(x.Status)), x.ResponseHeader, new(inspect.Report))
	}
	return lines
}

// headerNote takes a value that is escaped.
func headerNote(name, value string, report *inspect.Report) note {
	i := slices.IndexFunc(report.Proofs, func(p inspect.Proof) bool {
		return p.Header != "" && (p.Kind == inspect.DIDWbaHeader) == (name == "Authorization")
	})
	var proof inspect.Proof
	if i >= 0 {
		proof = report.Proofs[i]
	}
	_, key := keys.SplitKeyID(proof.KeyID)
	signer := "the key #" + safetext.Clip(key, 40) + " of " + traffic.ShortDID(proof.Signer, 40)
	switch {
	case (name == "Signature" || name == "Authorization") && proof.Authentic:
		return provenNote("made by "+signer, "", "")
	case (name == "Signature-Input" || name == "Authorization") && !proof.Created.IsZero():
		return note{good: proof.Verdict == inspect.Verified, text: "names " + signer + ", from " +
			proof.Created.Local().Format(time.TimeOnly) + " for " + roughDuration(proof.Expires.Sub(proof.Created))}
	case name == "Content-Digest" && proof.Verdict == inspect.Verified:
		return provenNote("matches the body", "", "")
	case name == "Www-Authenticate":
		named := wire.AuthParams(value)["error"]
		if meaning, fix := reference.HTTPError(named); meaning != "" {
			return note{text: named + ": " + meaning, fix: fix, refusal: true}
		}
	case strings.Contains(value, secret.Mask):
		return note{text: cmp.Or(headerNotes[name], "has a secret") + ", which anpctl has masked"}
	}
	return note{text: headerNotes[name]}
}

var headerNotes = map[string]string{
	"Accept-Signature":    "what the server wants a signature to cover",
	"Authentication-Info": "has a token for later requests",
	"Www-Authenticate":    "the server's challenge",
	"Forwarded":           "added by a proxy; the server may rebuild the signed URL from it",
	"X-Forwarded-Host":    "added by a proxy; the server may rebuild the signed URL from it",
	"X-Forwarded-Proto":   "added by a proxy; the server may rebuild the signed URL from it",
}
