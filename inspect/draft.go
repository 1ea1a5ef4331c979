package inspect

import (
	"bytes"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// draft is a finding that its check may still refine.
type draft struct {
	Finding
	at wire.Value // a pointer may be shortened, so it cannot tell which value is meant
}

// newFinding returns a finding that is not tied to any bytes.
func newFinding(r *ruleDef, pointer, message string) Finding {
	return Finding{
		Rule: r.ID, Severity: Severity(r.Severity), Pointer: pointer, Message: message,
		Fix: r.Fix, Spec: r.Spec, Code: r.Code,
	}
}

// nameCode completes an error's code with its name. Only an error is answered with a code.
func (f *draft) nameCode() {
	if f.Severity != Error {
		f.Code = 0
	}
	known, _ := catalog.ErrorByCode(f.Code)
	if f.ANPCode = ""; f.Code > 0 {
		f.ANPCode = known.Name
	}
}

// atName moves a finding's mark from a member's value to its name.
func atName(f *draft, member wire.Value) *draft {
	f.Start, f.End = member.NameSpan()
	return f
}

// narrow points a finding at one parameter of a signatureInput, if it is there.
func (f *draft) narrow(field wire.Value, parameter string) *draft {
	raw := field.Raw()
	if start := bytes.Index(raw, []byte(";"+parameter+"=")) + 1; start > 0 {
		length := bytes.IndexByte(raw[start:], ';')
		if length < 0 {
			length = len(raw) - start - len(`"`)
		}
		offset, _ := field.Span()
		f.Start, f.End = offset+start, offset+start+length
	}
	return f
}
