package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/anpctl/anpctl/internal/text/safetext"
)

// Fault is the class of a [SyntaxError].
type Fault uint8

// The reasons for which a text is refused.
const (
	Malformed Fault = iota
	DuplicateName
	BadUnicode
	NumberOverflow
	OverLimit
	Batch     // an array where one message belongs
	NotObject // any other value where an object belongs
	Unusable  // valid JSON that the caller cannot use
)

// SyntaxError says why a text was refused, in terms of what its author probably did.
type SyntaxError struct {
	Fault   Fault
	Offset  int    // in bytes from the start of the text
	Pointer string // of the value that was being read, shortened as by [Value.ShortPointer]
	Message string
	Fix     string
}

func (e *SyntaxError) Error() string {
	if e.Fix == "" {
		return e.Message
	}
	return e.Message + "; " + e.Fix
}

// Locate puts the file and position in front of a [SyntaxError] that was found in text.
// Any other error gets the file alone.
func Locate(err error, file string, text []byte) error {
	if syntax, ok := errors.AsType[*SyntaxError](err); ok {
		line, column := Item{Line: 1, Column: 1, Text: text}.Position(syntax.Offset)
		return fmt.Errorf("%s:%d:%d: %w", file, line, column, err)
	}
	return fmt.Errorf("%s: %w", file, err)
}

// Refuse returns an [Unusable] error at the position of v, or of its parent if v is missing.
func (v Value) Refuse(message, fix string) error {
	offset, _ := v.Span()
	if !v.Exists() {
		offset, _ = v.Parent().Span()
	}
	pointer, _ := v.ShortPointer()
	return &SyntaxError{Fault: Unusable, Offset: offset, Pointer: pointer, Message: message, Fix: fix}
}

func tooLarge() *SyntaxError {
	return overLimit(0, "the message is over the limit of 16 MiB", "send large content as an attachment")
}

func tooDeep(offset int) *SyntaxError {
	return overLimit(offset, "the message is nested past the limit of 256 levels", "flatten it")
}

func tooManyValues(offset int) *SyntaxError {
	return overLimit(offset, "the message is over the limit of 1,000,000 values",
		"split it, or send the content as an attachment")
}

func overLimit(offset int, message, fix string) *SyntaxError {
	return &SyntaxError{Fault: OverLimit, Offset: offset, Message: message, Fix: fix}
}

func overflow(number Value) *SyntaxError {
	pointer, _ := number.ShortPointer()
	start, _ := number.Span()
	return &SyntaxError{
		Fault: NumberOverflow, Offset: start, Pointer: pointer,
		Message: fmt.Sprintf("the number %s overflows a double, so it has no canonical form", safetext.Clip(string(number.Raw()), 40)),
		Fix:     "write it as a decimal string",
	}
}

func notAnObject(v Value, isMessage bool) *SyntaxError {
	start, _ := v.Span()
	e := &SyntaxError{Fault: NotObject, Offset: start}
	e.Message = "this is " + v.Kind().String() + ", where a JSON object belongs"
	switch inner := strings.TrimSpace(v.Text()); {
	case v.Kind() == Array && isMessage:
		e.Fault, e.Message = Batch, "this is an array of messages, and ANP has no batches"
		e.Fix = "give one message at a time; `jq -c '.[]'` splits an array"
	case strings.HasPrefix(inner, "{") || strings.HasPrefix(inner, "["):
		e.Message, e.Fix = "this is JSON quoted inside a string: it was encoded twice", "decode it once; `jq -r .` does that"
	}
	return e
}

func trailingText(text []byte, offset int) *SyntaxError {
	e := &SyntaxError{Offset: offset, Message: "text follows the end of the JSON value"}
	e.Fix = "remove it, or look for a closing bracket that came too early"
	switch rest := text[offset:]; {
	case isComment(rest):
		e.Message, e.Fix = commentMessage, commentFix
	case string(bytes.TrimRight(rest, whiteSpace)) == ",":
		e.Message, e.Fix = "a trailing comma follows the JSON value", "remove it: messages in a stream are separated by line breaks only"
	case startsWithPrefix(text):
		return logPrefix()
	}
	return e
}

// describe turns the decoder's error into one that names the cause.
func describe(text []byte, err error) *SyntaxError {
	if len(bytes.TrimLeft(text, whiteSpace)) == 0 {
		return &SyntaxError{Message: "the input is empty", Fix: "give a JSON message"}
	}
	e := &SyntaxError{Offset: len(text), Message: err.Error()}
	var at jsontext.Pointer
	if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		e.Offset, at = min(int(syntactic.ByteOffset), len(text)), syntactic.JSONPointer
		if e.Message, e.Pointer = syntactic.Err.Error(), string(at); len(at) > MaxPointer {
			e.Pointer = strings.Clone(e.Pointer[:strings.LastIndexByte(e.Pointer[:MaxPointer+1], '/')])
		}
	}
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		e.Fault = DuplicateName
		e.Message = "the name " + safetext.Quote(at.LastToken()) + " appears twice in one object"
		e.Fix = "keep one: parsers disagree on which of the two counts"
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		e.Offset = len(bytes.TrimRight(text, whiteSpace))
		e.Message, e.Fix = "the value is cut off before its end", "copy the whole message; a log may have shortened it"
	case startsWithPrefix(text):
		return logPrefix()
	default:
		e.guess(text)
	}
	return e
}

const (
	commentMessage = "JSON has no comments"
	commentFix     = "remove the comment"
)

var (
	pythonLiteral = lazyPattern(`^(True|False|None)\b`)
	nonFinite     = lazyPattern(`^-?(NaN|Infinity|undefined)\b`)
	bareName      = lazyPattern(`^[A-Za-z_]\w*\s*:`)
	surrogate     = lazyPattern(`^\\u[dD][89a-fA-F][0-9a-fA-F]{2}`)
	// A log prefix is text that is not JSON, on the first line, before something that looks like a message.
	prefixed = lazyPattern(`^\s*(\[[^\]{"\n]+\]|[^\s{\["'/#\x00])[^\n]*?\{\s*("|$|\r?\n)`)
)

// lazyPattern defers compiling to first use, which keeps it out of every command's start-up.
func lazyPattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

func isComment(rest []byte) bool {
	start := string(rest[:min(len(rest), 2)])
	return start == "//" || start == "/*" || strings.HasPrefix(start, "#")
}

func startsWithPrefix(text []byte) bool {
	return !bytes.HasPrefix(text, byteOrderMark) && prefixed().Match(text[:min(len(text), 4096)])
}

func logPrefix() *SyntaxError {
	return &SyntaxError{Message: "other text, such as a log prefix, comes before the JSON", Fix: "cut it off, for example with `sed 's/^[^{]*//'`; `anpctl inspect` reads such a log as it is"}
}

// guess names the likely mistake at e.Offset, or else keeps the decoder's message.
func (e *SyntaxError) guess(text []byte) {
	// The decoder points at a comma when it does not like what follows.
	afterComma := e.Offset < len(text) && text[e.Offset] == ','
	at := e.Offset
	if afterComma {
		at = len(text) - len(bytes.TrimLeft(text[at+1:], whiteSpace))
	}
	rest := text[at:min(len(text), at+256)]
	before := bytes.TrimRight(text[:at], whiteSpace)
	char, size := utf8.DecodeRune(rest)

	switch {
	case (char == '}' || char == ']') && bytes.HasSuffix(before, []byte(",")):
		at = len(before) - 1
		e.Message, e.Fix = "a trailing comma comes before the closing bracket", "remove the comma"
	case isComment(rest):
		e.Message, e.Fix = commentMessage, commentFix
	case bytes.HasPrefix(rest, []byte("```")):
		e.Message, e.Fix = "a Markdown code fence is not JSON", "remove this line"
	case char == '\'':
		e.Message, e.Fix = "single quotes are not JSON; this may be a printed Python dict", "use double quotes; in Python, print json.dumps(value)"
	case strings.ContainsRune("“”‘’„", char):
		e.Message, e.Fix = "curly quotes are not JSON; an editor or chat program put them in", `use straight double quotes (")`
	case pythonLiteral().Match(rest):
		e.Message = fmt.Sprintf("%s is Python, not JSON; this may be a printed Python dict", pythonLiteral().Find(rest))
		e.Fix = "write true, false and null; in Python, print json.dumps(value)"
	case nonFinite().Match(rest):
		e.Message, e.Fix = fmt.Sprintf("JSON has no %s", nonFinite().Find(rest)), "write a finite number, a string or null"
	case char == 0:
		e.Fault, e.Message = BadUnicode, "a NUL is here: the text is UTF-16 without a byte-order mark, UTF-32, or UTF-16 with a lone surrogate"
		e.Fix = "save it as UTF-8"
	case surrogate().Match(rest):
		e.Fault, e.Message = BadUnicode, fmt.Sprintf("%s is a lone surrogate: half of a character", surrogate().Find(rest))
		e.Fix = "do not cut strings inside a character, such as an emoji"
	case char == utf8.RuneError && size == 1:
		e.Fault, e.Message = BadUnicode, fmt.Sprintf("byte 0x%02X is invalid UTF-8", rest[0])
		e.Fix = "save the text as UTF-8"
	case char == '\n' || char == '\r':
		e.Message, e.Fix = "the string is cut off: the line ends inside it", `copy the whole message; a line break in a string is written \n`
	case bytes.HasPrefix(rest, []byte(`\"`)):
		e.Message, e.Fix = "the quotes are escaped: this is JSON that was quoted inside a string", "remove one level of quoting"
	case char == '\uFEFF':
		e.Message, e.Fix = "a byte-order mark is not JSON", "write UTF-8 without one"
	case char == '\u00A0':
		e.Message, e.Fix = "a no-break space is not JSON white space; it comes from copying a web page", "replace it with a plain space"
	case bareName().Match(rest) && len(before) > 0:
		e.Message, e.Fix = "a member name has no quotes; a shell may have removed them", "put names and strings in double quotes"
	default:
		e.Message = "this is not JSON: " + safetext.Clip(e.Message, 120)
		return
	}
	e.Offset = at
}
