package check

import (
	"bytes"
	"strings"
	"time"

	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/inspect/report"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// Finding is one that its check may still refine.
type Finding struct {
	report.Finding
	at wire.Value // a pointer may be shortened, so it cannot tell which value is meant
}

// NewFinding returns a finding that is not tied to any bytes.
func NewFinding(r *rules.Rule, pointer, message string) report.Finding {
	return report.Finding{
		Rule: r.ID, Severity: report.Severity(r.Severity), Pointer: pointer, Message: message,
		Fix: r.Advice, Spec: r.Spec, Code: r.Code,
	}
}

func (f *Finding) nameCode() {
	if f.Severity != report.Error {
		f.Code = 0
	}
	known, _ := catalog.ErrorByCode(f.Code)
	if f.ANPCode = ""; f.Code > 0 {
		f.ANPCode = known.Name
	}
}

// AtName moves the finding's mark from a member's value to its name.
func (f *Finding) AtName() *Finding {
	f.Start, f.End = f.at.NameSpan()
	return f
}

// Narrow points a finding at one parameter of a signatureInput, if it is there.
func (f *Finding) Narrow(parameter string) *Finding {
	if f.Header != "" {
		return f.narrowField(parameter)
	}
	raw := f.at.Raw()
	if start := bytes.Index(raw, []byte(";"+parameter+"=")) + 1; start > 0 {
		length := bytes.IndexByte(raw[start:], ';')
		if length < 0 {
			length = len(raw) - start - len(`"`)
		}
		offset, _ := f.at.Span()
		f.Start, f.End = offset+start, offset+start+length
	}
	return f
}

// Describe shows a scalar as written, and anything else by its kind.
func Describe(v wire.Value) string {
	if kind := v.Kind(); kind == wire.Missing || kind >= wire.Array {
		return kind.String()
	}
	return safetext.Clip(string(v.Raw()[:min(len(v.Raw()), 1024)]), 160)
}

// Path names a value in a sentence, such as meta.target.did.
func Path(v wire.Value) string {
	pointer, whole := v.ShortPointer()
	if !whole {
		pointer += "/…"
	}
	pointer = strings.TrimPrefix(strings.TrimPrefix(pointer, "/params/"), "/")
	if pointer == "" {
		return "the message"
	}
	return safetext.Clip(strings.ReplaceAll(pointer, "/", "."), 120)
}

// ClipDID makes a DID fit for a message.
func ClipDID(did string) string { return safetext.Clip(did, 200) }

// ReadTime reads an RFC 3339 time.
func ReadTime(v wire.Value) (time.Time, bool) {
	t, err := wire.ParseTime(v.Text())
	return t, err == nil
}

// InMilliseconds tells a time in milliseconds since 1973 from one in seconds before the year 5138.
func InMilliseconds(unix int64) bool { return unix > 1e11 }

// FormatTime writes a time in UTC.
func FormatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
