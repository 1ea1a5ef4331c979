package traffic

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/cli/render"
	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/capture"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
)

// The descriptions of an entry that the screen and the lines share. All are safe for a terminal.

const longestRemark = 300

// Mark sums the entry up in one character, which needs no colour.
func (e *Entry) Mark() string {
	switch level := e.Level(); {
	case level == Error:
		return "✗"
	case level == Warning:
		return "!"
	case e.Pending:
		return "…"
	case e.Report.Verdict == inspect.Verified:
		return "✓"
	}
	return " "
}

// Paint colours text by how much attention the entry needs.
func (e *Entry) Paint(style render.Style, text string) string {
	switch level := e.Level(); {
	case level == Error:
		return style.Bad(text)
	case level == Warning:
		return style.Warn(text)
	case e.Report.Verdict == inspect.Verified:
		return style.Good(text)
	}
	return style.Faint(text)
}

// Worst returns the first error or, failing that, the first warning, or nil.
func (e *Entry) Worst() *inspect.Finding {
	if first := e.Report.FirstError(); first != nil {
		return first
	}
	for i, f := range e.Report.Findings {
		if f.Severity == inspect.Warning {
			return &e.Report.Findings[i]
		}
	}
	return nil
}

// Arrow points right for a frame to the server, and left for one from it.
func (e *Entry) Arrow() string {
	switch e.Direction {
	case capture.ToServer:
		return "→"
	case capture.ToClient:
		return "←"
	}
	return " "
}

// When returns the frame's time or, without one, its line in the file.
func (e *Entry) When() string {
	switch {
	case !e.Time.IsZero():
		return e.Time.Local().Format("15:04:05.000")
	case e.Line > 0:
		return "line " + strconv.Itoa(e.Line)
	}
	return ""
}

// Title names what the frame is.
func (e *Entry) Title() string {
	const longest = 60
	s := &e.Report.Summary
	switch {
	case e.Kind == capture.HTTP && e.HTTP != nil:
		return "HTTP " + safetext.Clip(e.HTTP.Method, longest)
	case !e.IsMessage(), e.Kind == capture.Binary && s.Kind == "":
		return safetext.Clip(string(e.Kind), longest)
	case e.IsAnswer():
		return "↳ " + safetext.Clip(cmp.Or(e.Asked, string(s.Kind)), longest)
	}
	return safetext.Clip(cmp.Or(s.Method, string(s.Kind)), longest)
}

// Outcome is the verdict or, where that says less, what else matters most. It has at most 11 cells.
func (e *Entry) Outcome() string {
	r := &e.Report
	switch errs, warnings := r.Count(inspect.Error), r.Count(inspect.Warning); {
	case e.Kind == capture.Close && e.CloseCode == capture.Dropped:
		return "dropped"
	case e.Kind == capture.Close:
		return safetext.Clip("code "+strconv.Itoa(e.CloseCode), 10)
	case !e.IsMessage() && e.HTTP != nil && e.HTTP.Status != 0 && r.Verdict != inspect.Invalid:
		return safetext.Clip("HTTP "+strconv.Itoa(e.HTTP.Status), 10)
	case !e.IsMessage() && !e.IsSigned():
		return ""
	case r.Summary.Kind == inspect.ErrorResponse:
		return safetext.Clip("code "+strconv.Itoa(r.Summary.ErrorCode), 11)
	case r.Verdict == inspect.Invalid, r.Unreachable():
		return string(r.Verdict)
	case errs > 0:
		return Count(errs, "error")
	case e.Pending:
		return "checking"
	case e.isUnanswered():
		return "no answer"
	case r.Verdict != inspect.None:
		return string(r.Verdict)
	case warnings > 0:
		return Count(warnings, "warning")
	}
	return "ok"
}

// Remark says in a line what is wrong with the frame or, failing that, what it holds.
func (e *Entry) Remark() string {
	if x := e.Encrypted; x != nil && (x.Message == nil || e.Report.FirstError() == nil) {
		return safetext.Clip(x.remark(), longestRemark)
	}
	if f := e.Worst(); f != nil && e.Report.Summary.Kind != inspect.ErrorResponse {
		if f.Header != "" && f.Causes != nil { // the message is the same for them all
			return safetext.Clip(fmt.Sprint(f.Causes, " ", f.Message), longestRemark)
		}
		return safetext.Clip(f.Message, longestRemark)
	}
	if !e.IsMessage() {
		return e.eventRemark()
	}
	return safetext.Clip(cmp.Or(e.Note, e.content()), longestRemark)
}

func (e *Entry) eventRemark() string {
	switch {
	case e.Note != "":
		return safetext.Clip(e.Note, longestRemark)
	case e.HTTP != nil && e.Kind == capture.HTTP && e.Direction == capture.ToClient:
		if isUnauthorized(&e.Frame) {
			reason := cmp.Or(e.HTTP.ResponseHeader.Get("WWW-Authenticate"), string(e.Data[:min(len(e.Data), 4*longestRemark)]))
			return safetext.Clip(cmp.Or(reason, http.StatusText(e.HTTP.Status)), longestRemark)
		}
		return http.StatusText(e.HTTP.Status)
	case e.HTTP != nil:
		return safetext.Clip(e.HTTP.URL, longestRemark)
	}
	return safetext.Clip(string(e.Data[:min(len(e.Data), 4*longestRemark)]), longestRemark)
}

// content picks the text of a message or error. It does not read a large frame, to stay cheap.
func (e *Entry) content() string {
	const largestRead = 8 << 10
	var envelope wire.Envelope
	if len(e.Data) <= largestRead {
		envelope, _ = wire.ParseEnvelope(e.Data)
	}
	s := &e.Report.Summary
	if s.Kind == inspect.ErrorResponse {
		known, _ := catalog.ErrorByCode(s.ErrorCode)
		return strings.Trim(known.ANPCode()+": "+envelope.Error.Get("message").Text(), ": ")
	}
	if text := envelope.Body.Get("text"); text.Kind() == wire.String {
		return `"` + text.Text() + `"`
	}
	return s.ContentType
}

// Count writes a number with its noun, such as "1 error" or "1,200 frames".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Number writes a count with its thousands set apart.
func Number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Number(n/1000), n%1000)
}

// Latency writes a duration in at most six cells, and 0 as nothing.
func Latency(d time.Duration) string {
	switch {
	case d <= 0:
		return ""
	case d < 9950*time.Microsecond:
		return fmt.Sprintf("%.1fms", d.Seconds()*1000)
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < 10*time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return ">10min"
}

// ShortDID fits a DID into some cells, keeping what tells it from others: its name, then the start of
// its fingerprint, then its host. did:wba:example.com:user:alice:e1_BrfT… is alice·BrfT@example.com.
func ShortDID(did string, cells int) string {
	const tagLength, longestDID = 4, 1024
	did = did[:min(len(did), longestDID)]
	parsed, err := keys.ParseDID(did)
	if err != nil {
		return clipMiddle(safetext.Escape(did), cells)
	}
	host := parsed.Host()
	if host == "" {
		return clipMiddle(strings.TrimPrefix(did, "did:"), min(cells, len("key:z6Mk…12345678")))
	}
	path := strings.Split(did, ":")[3:]
	tag := ""
	if _, fingerprint := parsed.Binding(); len(fingerprint) >= tagLength {
		path, tag = path[:len(path)-1], "·"+fingerprint[:tagLength]
	}
	if len(path) == 0 {
		return clipMiddle(host+tag, cells)
	}
	name := path[len(path)-1]
	whole := name + tag + "@" + host
	if ansi.StringWidth(whole) <= cells || cells <= 2*tagLength {
		return clipMiddle(whole, cells)
	}
	if tag == "" { // a checksum stands in for the host, which is all that sets this apart from a namesake
		tag = fmt.Sprintf("~%04x", uint16(crc32.ChecksumIEEE([]byte(did))))
	}
	return clipMiddle(name, cells-1-tagLength) + tag
}

func clipMiddle(text string, cells int) string {
	size := ansi.StringWidth(text)
	if size <= cells {
		return text
	}
	head := max(cells/2, 0)
	return ansi.Truncate(ansi.Truncate(text, head, "")+"…"+ansi.TruncateLeft(text, size-(cells-head-1), ""),
		max(cells, 0), "")
}
