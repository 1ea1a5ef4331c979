package secret

import (
	"html"
	"regexp"
	"strings"
	"sync"

	"github.com/anpctl/anpctl/internal/wire"
)

// textFields finds the secrets that are named in a text of any form: in URLs, form bodies, name=value
// pairs, XML, PEM blocks, and JSON that is broken or embedded in other text.
func textFields(text string) (fields []field) {
	isGrant, hasJWK := strings.Contains(text, "grant_type="), strings.Contains(text, `"kty"`)
	urlEnd := 0
	for at := 0; at < len(text); at++ {
		var found []field
		switch text[at] {
		case '=':
			name := percentDecoded(nameBefore(text, at))
			if c := classOf(name); c != public {
				found, at = pairValue(text, at+1, c)
			} else if isGrant && (name == "code" || name == "assertion") {
				found, at = pairValue(text, at+1, credential)
			}
		case '<':
			found, at = elementValue(text, at)
		case ':':
			if at >= urlEnd && strings.HasPrefix(text[at:], "://") {
				found, urlEnd = urlAt(text, at) // and read on inside it, since the rest of a form may follow
			} else if before, quoted := strings.CutSuffix(strings.TrimRight(text[:at], " \t\r\n"), `"`); quoted {
				if c := classOfMember(nameBefore(before, len(before)), hasJWK); c != public {
					found, at = memberValue(text, at+1, c)
				}
			} else if strings.EqualFold(text[max(at-len("authorization"), 0):at], "authorization") {
				if parts := headerValue().FindStringSubmatch(text[at:]); parts != nil {
					end := at + len(parts[0])
					found = []field{{span{end - len(parts[1]), end}, parts[1], credential}}
				}
			}
		}
		fields = append(fields, found...)
	}
	if strings.Contains(text, "PRIVATE KEY-----") {
		for _, at := range pemKey().FindAllStringSubmatchIndex(text, -1) {
			fields = append(fields, field{span{at[2], at[3]}, text[at[2]:at[3]], credential})
		}
	}
	if strings.Contains(text, "form-data;") {
		for _, at := range multipartField().FindAllStringSubmatchIndex(text, -1) {
			if c := classOf(text[at[2]:at[3]]); c != public {
				fields = append(fields, field{span{at[4], at[5]}, text[at[4]:at[5]], c})
			}
		}
	}
	return fields
}

var headerValue = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^: *(?:bearer|basic) +([\w.~+/=-]{8,})`)
})

var pemKey = sync.OnceValue(func() *regexp.Regexp {
	const space = `\s|\\+[rn]` // a .env file, a log or an error has the line breaks escaped
	return regexp.MustCompile(`BEGIN [A-Z0-9 ]*PRIVATE KEY-----(?:` + space + `)*((?:(?:` + space + `)*(?:\\?/|[\w+=]))+)`)
})

var multipartField = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`form-data; *name="([^"\r\n]*)"\r?\n(?:[\w-]+:.*\n){0,4}\r?\n([^\r\n]+)`)
})

func nameBefore(text string, end int) string {
	start := end
	for start > 0 && (isAlphanumeric(text[start-1]) || strings.IndexByte(`_-%[]\`, text[start-1]) >= 0) {
		start--
	}
	name := text[start:end]
	if strings.Contains(name, `\`) {
		return string(unescape(name))
	}
	return name
}

// punctuation may follow a value in a sentence.
const punctuation = ",;.')"

// endOf is IndexAny from start on, but returns len(text) for no match.
func endOf(text string, start int, characters string) int {
	if length := strings.IndexAny(text[start:], characters); length >= 0 {
		return start + length
	}
	return len(text)
}

// urlAt, pairValue, elementValue and memberValue also return the offset of the last byte that they have read.
func urlAt(text string, colon int) ([]field, int) {
	end := colon + len(strings.TrimRight(text[colon:endOf(text, colon, " \t\r\n\"<>")], punctuation))
	fields := urlFields(text[colon:end])
	for i := range fields {
		f := &fields[i]
		if f.class != password { // in a message, a name such as "key" is too weak a reason to search for its value
			f.value = ""
		}
		f.start, f.end, f.class = f.start+colon, f.end+colon, min(f.class, ambiguous)
	}
	return fields, end - 1
}

func pairValue(text string, start int, c class) ([]field, int) {
	end := endOf(text, start, "& \t\r\n\"<")
	if strings.HasPrefix(text[start:], `"`) {
		start++
		end = endOf(text, start, "\"\n")
	} else if strings.HasPrefix(text[end:], " ") || strings.HasPrefix(text[end:], "\n") {
		end = start + len(strings.TrimRight(text[start:end], punctuation))
	}
	if value := text[start:end]; strings.Trim(value, "=") != "" && !strings.HasPrefix(value, Placeholder) {
		return []field{{span{start, end}, percentDecoded(value), c}}, end - 1
	}
	return nil, end - 1
}

// elementValue reads the text of an XML element that has no children.
func elementValue(text string, open int) ([]field, int) {
	start := endOf(text, open+1, "<>") + 1
	if start > len(text) || text[start-1] != '>' || text[open+1] == '/' {
		return nil, open
	}
	name := text[open+1 : endOf(text, open+1, " \t\r\n>")]
	c, end := classOf(name[strings.IndexByte(name, ':')+1:]), endOf(text, start, "<")
	if c == public {
		return nil, open
	}
	if rest, ok := strings.CutPrefix(text[end:], "<![CDATA["); ok {
		value, _, _ := strings.Cut(rest, "]]>")
		start = len(text) - len(rest)
		return []field{{span{start, start + len(value)}, value, c}}, start + len(value) - 1
	}
	if strings.TrimSpace(text[start:end]) == "" || !strings.HasPrefix(text[end:], "</") {
		return nil, open
	}
	return []field{{span{start, end}, html.UnescapeString(text[start:end]), c}}, open // attributes are still to be read
}

// memberValue reads a string, or the strings of an array or object, as far as the text goes.
func memberValue(text string, at int, named class) (fields []field, last int) {
	for depth := 0; at < len(text); at++ {
		switch c := text[at]; {
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		case c == '"':
			start := at + 1
			for at = start; at < len(text) && text[at] != '"'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
			at = min(at, len(text))
			isName := strings.HasPrefix(strings.TrimLeft(text[min(at+1, len(text)):], " \t\r\n"), ":")
			if at > start && (depth == 0 || !isName) {
				value := text[start:at]
				if v, err := wire.Parse([]byte(`"` + value + `"`)); err == nil {
					value = v.Text()
				}
				fields = append(fields, field{span{start, at}, value, named})
			}
		case c <= ' ':
			continue
		}
		if depth <= 0 {
			break
		}
	}
	return fields, at
}
