package formats

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/internal/wire/secret"
)

func (f *Frame) loseBody(why string) {
	f.DataChanged = true
	f.addNote(why)
}

func (f *Frame) loseHead(why string) {
	f.HeadLost = true
	f.addNote(why + ", so the HTTP signature cannot be checked")
}

func (f *Frame) addNote(note string) {
	if !strings.Contains(f.Note, note) {
		f.Note = strings.TrimPrefix(f.Note+"; "+note, "; ")
	}
}

// checkLength notices a request's body that is not the one that was sent. A whole JSON text is kept,
// since its own proofs do not depend on its layout.
func (f *Frame) checkLength() {
	header := f.HTTP.RequestHeader
	length := contentLength(header)
	switch {
	case length < 0, length == len(f.Data), len(f.Data) == capture.MaxData, matchesDigest(header, f.Data):
	case len(f.Data) == 0:
		f.loseBody(fmt.Sprintf("the %s does not have the request's body of %d bytes", f.Format, length))
	default:
		f.loseBody(fmt.Sprintf("the body in the %s has %d bytes and Content-Length says %d: it is not as it was sent",
			f.Format, len(f.Data), length))
		if len(f.Data) < length && !jsontext.Value(f.Data).IsValid(lenient) {
			f.Data = nil
		}
	}
}

var (
	masked        = lazyRegexp(`(?i)` + secret.Mask + `|\*{3}|[\[<](masked|hidden|filtered|removed)[\]>]`)
	componentList = lazyRegexp(`\([^()]*\)`)
)

// isMasked spares most headers the regular expression, which takes longer than checking their signature.
func isMasked(value string) bool {
	return (strings.ContainsAny(value, "*[<") || strings.Contains(strings.ToUpper(value), secret.Mask)) &&
		masked().MatchString(value)
}

// checkHead notices that a part of a request's head which its signature needs was masked or removed.
func (f *Frame) checkHead() {
	if !f.IsSigned() {
		return
	}
	header := f.HTTP.RequestHeader
	needed := []string{"authorization"}
	if header["Signature-Input"] != nil || header["Signature"] != nil {
		lists := componentList().FindAllString(strings.Join(header.Values("Signature-Input"), ","), -1)
		needed = strings.FieldsFunc(strings.ToLower(strings.Join(lists, " ")),
			func(c rune) bool { return strings.ContainsRune(`()" `, c) })
		slices.Sort(needed) // a name may be repeated, and its header long
		needed = append(slices.Compact(needed), "signature", "signature-input")
	}
	for _, name := range needed {
		switch values := header.Values(name); {
		case (name == "@target-uri" || name == "@query") && strings.Contains(f.HTTP.URL, secret.Mask):
			f.loseHead(fmt.Sprintf("a part of the URL is masked in the %s", f.Format))
		case isMasked(strings.Join(values, ",")):
			f.loseHead(fmt.Sprintf("the %s header is masked in the %s", name, f.Format))
		case f.Format == HAR && values == nil && (name == "authorization" || name == "cookie"):
			f.loseHead(fmt.Sprintf("the HAR was exported without the %s header", name))
		default:
			continue
		}
		return
	}
}
