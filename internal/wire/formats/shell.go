package formats

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"mvdan.cc/sh/v3/syntax"
)

// shellCommands returns the words of each curl command on a line of a POSIX shell.
func (r *reader) shellCommands() (commands [][]word, err error) {
	number := r.line
	size, ok := r.shellLineSize()
	if !ok {
		return nil, &Error{CurlCommand, number, 1, "it is too long"}
	}
	text := bytes.ReplaceAll(r.skip(size), []byte("\r\n"), []byte("\n"))
	file, err := syntax.NewParser().Parse(bytes.NewReader(text), "")
	if broken, ok := errors.AsType[syntax.ParseError](err); ok {
		return nil, &Error{CurlCommand, number + max(int(broken.Pos.Line()), 1) - 1, int(broken.Pos.Col()), broken.Text}
	} else if err != nil {
		return nil, &Error{CurlCommand, number, 1, err.Error()}
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		call, isCall := node.(*syntax.CallExpr)
		if isCall && len(call.Args) > 0 && strings.TrimSuffix(call.Args[0].Lit(), ".exe") == "curl" {
			words := make([]word, len(call.Args))
			for i, arg := range call.Args {
				words[i] = unquoteWord(arg.Parts, false)
			}
			commands = append(commands, words)
		}
		return !isCall
	})
	return commands, nil
}

// shellLineSize finds the first line break that is neither quoted nor escaped, since curl's output may
// follow. It bounds the text outside quotes, on which the parser recurses without a limit.
func (r *reader) shellLineSize() (size int, ok bool) {
	var quote byte // '$' stands for $'
	unquoted, substituted := 0, false
	for ; size < maxText && unquoted < 16<<10; size++ {
		if !r.has(size) {
			return len(r.pending), true
		}
		c, afterDollar := r.pending[size], size > 0 && r.pending[size-1] == '$'
		if substituted = substituted || quote == '"' && afterDollar && strings.ContainsRune("({[", rune(c)) ||
			quote == '"' && c == '`'; quote == 0 || substituted && quote == '"' {
			unquoted++
		}
		switch {
		case c == '\\' && quote != '\'':
			if size++; r.has(size) && r.pending[size] == '\r' {
				size++
			}
		case quote == 0 && c == '\n':
			return size + 1, true
		case quote == 0 && c == '\'' && afterDollar:
			quote = '$'
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case c == quote && c != '$', quote == '$' && c == '\'':
			quote = 0
		}
	}
	return 0, false
}

func unquoteWord(parts []syntax.WordPart, inQuotes bool) (w word) {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			for i, s := 0, part.Value; i < len(s); i++ {
				if s[i] == '\\' && i+1 < len(s) && (!inQuotes || strings.IndexByte("$`\"\\", s[i+1]) >= 0) {
					i++
				}
				text.WriteByte(s[i])
			}
		case *syntax.SglQuoted:
			if part.Dollar {
				text.Write(unescapeANSIC(part.Value))
			} else {
				text.WriteString(part.Value)
			}
		case *syntax.DblQuoted:
			inner := unquoteWord(part.Parts, true)
			text.WriteString(inner.text)
			w.dynamic = w.dynamic || inner.dynamic
		default:
			text.WriteString("$…")
			w.dynamic = true
		}
	}
	w.text = text.String()
	return w
}

// unescapeANSIC decodes $'…' as browsers mean it, which is not always as a shell would: they write
// é as \xe9, and an emoji as two \u escapes.
func unescapeANSIC(s string) []byte {
	const pair = len(`\ud83d\ude00`)
	var exact, latin1 []byte
	for s != "" {
		c, multibyte, rest, err := strconv.UnquoteChar(s, '\'')
		switch {
		case err == nil:
		case strings.HasPrefix(s, `\"`), strings.HasPrefix(s, `\?`):
			c, rest = rune(s[1]), s[2:]
		default:
			c, rest = rune(s[0]), s[1:]
			if joined, err := jsontext.AppendUnquote(nil, `"`+s[:min(pair, len(s))]+`"`); err == nil && len(joined) == 4 {
				c, _ = utf8.DecodeRune(joined)
				multibyte, rest = true, s[min(pair, len(s)):]
			}
		}
		if s, latin1 = rest, utf8.AppendRune(latin1, c); multibyte {
			exact = utf8.AppendRune(exact, c)
		} else {
			exact = append(exact, byte(c))
		}
	}
	if utf8.Valid(exact) || bytes.HasPrefix(exact, []byte("\x1f\x8b")) {
		return exact
	}
	return latin1
}

// cmdCommands returns the words of a command for Windows: first cmd removes its carets, and then the
// program splits what is left.
func (r *reader) cmdCommands() ([][]word, error) {
	number := r.line
	var line []byte
	quoted, carets := false, false
	next := func() (c byte) {
		for c = '\r'; c == '\r'; c = r.skip(1)[0] {
			if !r.has(0) {
				return '\n'
			}
		}
		return c
	}
	for c := next(); c != '\n' && (quoted || c != '&'); c = next() {
		if c == '"' {
			quoted = !quoted
		} else if c == '^' && !quoted {
			if c = next(); c == '\n' {
				c = next()
			}
			carets = carets || c == '"'
		}
		if line = append(line, c); len(line) > maxText {
			return nil, &Error{CurlCommand, number, 1, "it is too long"}
		}
	}
	words, closed := splitWindows(string(line), carets)
	if !closed {
		return nil, &Error{CurlCommand, number, 1, "a double quote is not closed"}
	}
	return [][]word{words}, nil
}

// splitWindows follows the C runtime, where backslashes escape only before a quote. Browsers that
// quote with carets double every backslash.
func splitWindows(line string, doubled bool) (words []word, closed bool) {
	var text []byte
	quoted, begun := false, false
	for line += " "; line != ""; {
		size := 1
		switch c := line[0]; {
		case c == '\\':
			size = len(line) - len(strings.TrimLeft(line, `\`))
			count := size
			if line[size] == '"' {
				count = size / 2
			} else if doubled {
				count = (size + 1) / 2
			}
			if text = append(text, line[:count]...); line[size] == '"' && size%2 == 1 {
				text, size = append(text, '"'), size+1
			}
		case quoted && strings.HasPrefix(line, `""`):
			text, size = append(text, '"'), 2
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ' ' || c == '\t' || c == '\n'):
			if begun {
				words = append(words, word{text: string(text)})
			}
			text, begun, line = text[:0], false, line[1:]
			continue
		default:
			text = append(text, c)
		}
		begun, line = true, line[size:]
	}
	return words, !quoted
}
