package lint

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/anpctl/anpctl/inspect/internal/check"
	"github.com/anpctl/anpctl/inspect/internal/rules"
	"github.com/anpctl/anpctl/internal/text/spelling"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

var (
	aString  = &catalog.Shape{Type: catalog.Text}
	anID     = &catalog.Shape{Type: catalog.Text, NonEmpty: true}
	aDID     = &catalog.Shape{Type: catalog.DID}
	aTime    = &catalog.Shape{Type: catalog.Time}
	aDecimal = &catalog.Shape{Type: catalog.Decimal}
	anyBytes = &catalog.Shape{Type: catalog.Base64URL}
	aBoolean = &catalog.Shape{Type: catalog.Boolean}
	anObject = &catalog.Shape{Type: catalog.Object}
	aNumber  = &catalog.Shape{Type: catalog.Integer}
)

// problem says how a value departs from its shape. Its zero value means that it does not.
type problem struct{ what, fix, expected string }

// fits reports whether v is there and has its shape, not looking inside objects and arrays. If v is
// there and has not, that is a finding of the rule.
func (l *linter) fits(rule *rules.Rule, v wire.Value, shape *catalog.Shape) bool {
	if !v.Exists() {
		return false
	}
	p := problemOf(v, shape)
	if p.what != "" {
		l.reportProblem(rule, v, p)
	}
	return p.what == ""
}

func (l *linter) reportProblem(rule *rules.Rule, v wire.Value, p problem) {
	f := l.fault(rule, v, "%s %s", path(v), p.what)
	if f.Expected = p.expected; p.fix != "" {
		f.Fix = p.fix
	}
}

func kindFor(t catalog.Type) wire.Kind {
	switch t {
	case catalog.Boolean, catalog.True:
		return wire.Bool
	case catalog.Integer:
		return wire.Number
	case catalog.Object:
		return wire.Object
	case catalog.Array:
		return wire.Array
	}
	return wire.String
}

func problemOf(v wire.Value, shape *catalog.Shape) problem {
	if v.Kind() != kindFor(shape.Type) {
		return wrongKind(v, shape)
	}
	switch shape.Type {
	case catalog.True:
		if !v.True() {
			return problem{what: "is false in a result", fix: "answer a refusal with an error", expected: "true"}
		}
	case catalog.Integer:
		if _, ok := v.Int(); !ok {
			return mismatch(v, shape)
		}
	case catalog.Array:
		if shape.NonEmpty && v.Count() == 1 {
			return problem{what: "is empty", fix: "give it an element or, if it is optional, leave it out"}
		}
	case catalog.Object, catalog.Boolean:
	default:
		return stringProblem(v, shape)
	}
	return problem{}
}

func describeShape(shape *catalog.Shape) string {
	return cmp.Or(listed(shape.Values), shape.Type.String())
}

func mismatch(v wire.Value, shape *catalog.Shape) problem {
	return problem{what: fmt.Sprintf("is %s, where %s belongs", describe(v), describeShape(shape))}
}

func wrongKind(v wire.Value, shape *catalog.Shape) problem {
	p := mismatch(v, shape)
	number, isInteger := v.Int()
	switch wanted := kindFor(shape.Type); {
	case v.Kind() == wire.Null:
		p.fix = "give it a value or, if it is optional, leave it out"
	case isInteger && shape.Type == catalog.Time:
		if check.InMilliseconds(number) {
			number /= 1000
		}
		p.expected = strconv.Quote(check.FormatTime(time.Unix(number, 0)))
	case v.Kind() == wire.Number && (shape == anID || shape.Type == catalog.Decimal) && isDecimal(v.Raw()):
		p.expected = `"` + describe(v) + `"`
	case v.Kind() == wire.String && wanted != wire.String:
		if inner, err := wire.Parse([]byte(v.Text())); err == nil && inner.Kind() == wanted {
			p.what = fmt.Sprintf("is JSON text inside a string, where %s belongs", wanted)
			p.fix = "put the value itself there, not its serialisation"
		}
	}
	return p
}

func content(v wire.Value) []byte {
	if raw := v.Raw(); v.Kind() == wire.String && bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	return []byte(v.Text())
}

func stringProblem(v wire.Value, shape *catalog.Shape) problem {
	if shape.NonEmpty && len(v.Raw()) == len(`""`) {
		return problem{what: "is empty", fix: "give it a value or, if it is optional, leave it out"}
	}
	ok := true
	switch shape.Type {
	case catalog.Text:
		if shape.Values != nil && !slices.ContainsFunc(shape.Values, v.Is) {
			return notListed(v, shape)
		}
	case catalog.Decimal:
		if ok = isDecimal(content(v)); ok && shape.NonEmpty && len(bytes.TrimLeft(content(v), "0")) == 0 {
			return problem{what: "is zero, where a positive number belongs"}
		}
	case catalog.Time:
		_, ok = check.ReadTime(v)
	case catalog.Base64URL:
		return base64Problem(content(v), shape.Bytes)
	case catalog.DID, catalog.DIDURL:
		return didProblem(v, shape)
	case catalog.URL, catalog.HTTPSURL:
		parsed, err := url.Parse(v.Text())
		ok = err == nil && parsed.Host != "" && parsed.Scheme != "" &&
			(shape.Type == catalog.URL || parsed.Scheme == "https")
	}
	if !ok {
		return mismatch(v, shape)
	}
	return problem{}
}

func notListed(v wire.Value, shape *catalog.Shape) problem {
	p := mismatch(v, shape)
	if near := spelling.Closest(v.Text(), shape.Values); near != "" {
		p.what, p.expected = fmt.Sprintf("is %s; did you mean %q?", describe(v), near), strconv.Quote(near)
	}
	return p
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isLetter(c byte) bool { return isLower(c | ' ') }

// isWordByte tells the alphabet of base64url, which is also that of names.
func isWordByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '-' || c == '_' }

func span(text []byte, in func(byte) bool) int {
	for i, c := range text {
		if !in(c) {
			return i
		}
	}
	return len(text)
}

func isDecimal(text []byte) bool { return len(text) > 0 && span(text, isDigit) == len(text) }

func base64Problem(text []byte, size int) problem {
	switch end := span(text, isWordByte); {
	case end == len(text):
	case text[end] == '=':
		return problem{what: "is padded with =", fix: "leave the padding out"}
	case text[end] == '+', text[end] == '/':
		return problem{what: fmt.Sprintf("has %c, which is base64 and not base64url", text[end]),
			fix: "write - for + and _ for /, and no padding"}
	default:
		return problem{what: fmt.Sprintf("has a character outside base64url at byte %d", end+1)}
	}
	switch length := base64.RawURLEncoding.DecodedLen(len(text)); {
	case len(text)%4 == 1:
		return problem{what: "has a length that no base64url has", fix: "check whether it was cut off"}
	case size > 0 && len(text) == 2*size:
		return problem{what: fmt.Sprintf("has the length of %d bytes in hex, where base64url belongs", size)}
	case size > 0 && length != size:
		return problem{what: fmt.Sprintf("has %d bytes, where %d belong", length, size),
			fix: fmt.Sprintf("encode the %d raw bytes", size)}
	}
	return problem{}
}

// didLength returns the length of the DID that text begins with (DID Core §3.1), or 0.
func didLength(text []byte) int {
	const scheme = len("did:")
	if !bytes.HasPrefix(text, []byte("did:")) {
		return 0
	}
	end := scheme + span(text[scheme:], func(c byte) bool { return isLower(c) || isDigit(c) })
	if end == scheme || end == len(text) || text[end] != ':' {
		return 0
	}
	isHex := func(c byte) bool { return isDigit(c) || 'a' <= c|' ' && c|' ' <= 'f' }
	for ; end < len(text); end++ {
		c := text[end]
		if !isWordByte(c) && c != '.' && c != ':' &&
			(c != '%' || end+2 >= len(text) || !isHex(text[end+1]) || !isHex(text[end+2])) {
			break
		}
	}
	if text[end-1] == ':' {
		return 0
	}
	return end
}

func didProblem(v wire.Value, shape *catalog.Shape) problem {
	text := content(v)
	length := didLength(text)
	rest := text[length:]
	isURL := length > 0 && len(rest) > 1 && strings.IndexByte("#/?", rest[0]) >= 0
	if shape.Type == catalog.DID && length > 0 && len(rest) == 0 || shape.Type == catalog.DIDURL && isURL {
		return problem{}
	}
	p := mismatch(v, shape)
	switch {
	case shape.Type == catalog.DIDURL:
		p.fix = "give the whole DID and the key's fragment, as in did:wba:example.com#key-1"
	case isURL && rest[0] == '#':
		p.fix = "leave out the fragment, which names a key"
	case bytes.Contains(text, []byte("://")):
		p.fix = "give the DID, not a URL: the endpoint is found from the DID's document"
	case len(bytes.TrimSpace(text)) < len(text):
		p.fix = "take away the white space around it"
	case !bytes.HasPrefix(text, []byte("did:")):
		p.fix = "give a DID such as did:wba:example.com:user:alice; a handle has to be resolved first"
	default:
		p.fix = "write did:METHOD:ID, and percent-encode whatever is not a letter, a digit or one of .-_:"
	}
	return p
}

func didOf(didURL string) string { return didURL[:didLength([]byte(didURL))] }
