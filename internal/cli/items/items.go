// Package items builds a JSON object from command-line items in HTTPie's notation.
//
//	name=text     a string         name=@file    a text file, as a string
//	name:=json    any JSON value   name:=@file   a JSON file
//	name@file     any file, as unpadded base64url
//
// A name may continue with [member], [0] or [], which adds an element. A backslash makes the next
// character of a name, or a value's leading @ or =, literal.
package items

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/anpctl/anpctl/internal/text/safetext"
	"github.com/anpctl/anpctl/internal/wire"
)

// ErrNotation is wrapped by the error for an item that is wrongly written, as opposed to one whose
// value is bad.
var ErrNotation = errors.New("bad item")

// Builder applies items to an object.
type Builder struct {
	// Open opens a file that an item names.
	Open func(path string) (io.ReadCloser, error)
	// Nests reports whether a top-level member is known to hold others, so that a dot after its
	// name can only mean nesting. Elsewhere a dot is part of the name. It may be nil.
	Nests func(name string) bool
	// Convert, if not nil, gives the JSON for the text of a NAME=TEXT item, in place of a string.
	Convert func(path []string, text string) []byte
}

// Format writes the item that sets a member to a JSON value. convert is as [Builder.Convert] for that member.
func Format(name string, value []byte, convert func(text string) []byte) string {
	name = escapeName.Replace(name)
	parsed, _ := wire.Parse(value)
	text := string(value)
	if parsed.Kind() == wire.String {
		text = parsed.Text()
	}
	special := strings.HasPrefix(text, "@") || strings.HasPrefix(text, "=") || strings.HasPrefix(text, `\`)
	if special || parsed.Kind() > wire.String || safetext.Escape(text) != text || !bytes.Equal(convert(text), value) {
		return name + ":=" + string(safetext.JSON(value))
	}
	return name + "=" + text
}

var escapeName = strings.NewReplacer(`\`, `\\`, "[", `\[`, "=", `\=`, ":", `\:`, "@", `\@`, ".", `\.`)

// Build returns base, a JSON object or nil, with the items applied. An item may replace a part of
// base, but not the value of an earlier item. Strings and numbers given as JSON keep their spelling.
func (b Builder) Build(base []byte, items []string) ([]byte, error) {
	root := &node{raw: base}
	if base == nil {
		root.raw = []byte("{}")
	}
	for _, item := range items {
		if err := b.apply(root, item); err != nil {
			return nil, fmt.Errorf("%s: %w", safetext.Clip(item, 60), err)
		}
	}
	return root.appendTo(nil), nil
}

func (b Builder) apply(root *node, item string) error {
	if !utf8.ValidString(item) {
		return errors.New("this is not valid UTF-8; check the terminal's encoding, or send bytes as payload_b64u@FILE")
	}
	path, rest, err := b.parsePath(item)
	if err != nil {
		return err
	}
	value, err := b.value(rest)
	if err != nil {
		return err
	}
	if b.Convert != nil && strings.HasPrefix(rest, "=") {
		names := make([]string, len(path))
		for i, s := range path {
			names[i] = s.text
		}
		text, _ := wire.Parse(value)
		value = b.Convert(names, text.Text())
	}
	return root.set(path, value)
}

type notationError string

func (e notationError) Error() string      { return string(e) }
func (notationError) Is(target error) bool { return target == ErrNotation }

type step struct {
	text string
	// index means that text, which may be empty, is a position in an array.
	index bool
}

// parsePath reads an item's name, and returns the rest from its separator on.
func (b Builder) parsePath(item string) (path []step, rest string, err error) {
	name, rest := readName(item, "[=:@.")
	dotted := b.Nests != nil && b.Nests(name)
	if !dotted {
		name, rest = readName(item, "[=:@")
	}
	for path = []step{{text: name}}; ; {
		switch {
		case name == "" && !path[len(path)-1].index:
			return nil, "", notationError("a name is missing; write NAME=TEXT or NAME:=JSON")
		case dotted && strings.HasPrefix(rest, "."):
			name, rest = readName(rest[1:], "[=:@.")
			path = append(path, step{text: name})
		case strings.HasPrefix(rest, "["):
			escaped := strings.HasPrefix(rest, `[\`)
			if name, rest = readName(rest[1:], "]"); rest == "" {
				return nil, "", notationError("a [ is not closed")
			}
			path, rest = append(path, step{name, !escaped && strings.Trim(name, "0123456789") == ""}), rest[1:]
		default:
			return path, rest, nil
		}
	}
}

// readName reads up to the first unescaped byte of ends.
func readName(text, ends string) (name, rest string) {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) {
			i++
		} else if strings.IndexByte(ends, text[i]) >= 0 {
			return out.String(), text[i:]
		}
		out.WriteByte(text[i])
	}
	return out.String(), ""
}

// value returns the JSON text for a separator and what follows it.
func (b Builder) value(rest string) ([]byte, error) {
	switch {
	case strings.HasPrefix(rest, ":=@"):
		text, err := b.read(rest[len(":=@"):], wire.ReadText)
		if err != nil {
			return nil, err
		}
		return checkJSON(text, rest[len(":=@"):])
	case strings.HasPrefix(rest, ":="):
		return checkJSON([]byte(rest[len(":="):]), "value")
	case strings.HasPrefix(rest, "=@"):
		text, err := b.read(rest[len("=@"):], readPlainText)
		if errors.Is(err, os.ErrNotExist) {
			err = fmt.Errorf(`%w; for text that begins with @, write 'name=\@text', in quotes`, err)
		}
		return wire.Quote(string(text)), err
	case strings.HasPrefix(rest, "=="):
		return nil, notationError(`ANP has no query parameters; for text that begins with =, write 'name=\=text', in quotes`)
	case strings.HasPrefix(rest, `=\@`), strings.HasPrefix(rest, `=\=`):
		return wire.Quote(rest[len(`=\`):]), nil
	case strings.HasPrefix(rest, "="):
		return wire.Quote(rest[len("="):]), nil
	case strings.HasPrefix(rest, "@"):
		raw, err := b.read(rest[len("@"):], readBytes)
		return wire.Quote(base64.RawURLEncoding.EncodeToString(raw)), err
	}
	return nil, notationError("this is not NAME=TEXT or NAME:=JSON; a message's text is text=…, and its recipient is --to")
}

func (b Builder) read(path string, read func(io.Reader, int) ([]byte, error)) ([]byte, error) {
	file, err := b.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return read(file, wire.MaxBytes)
}

func checkJSON(text []byte, source string) ([]byte, error) {
	value, err := wire.Parse(text)
	if err != nil {
		return nil, wire.Locate(err, source, text)
	}
	return value.Raw(), nil
}

// readPlainText refuses text that could not be sent unchanged.
func readPlainText(r io.Reader, limit int) ([]byte, error) {
	text, err := wire.ReadText(r, limit)
	if err != nil {
		return nil, err
	}
	for offset := 0; offset < len(text); {
		char, size := utf8.DecodeRune(text[offset:])
		if char == 0 || char == utf8.RuneError && size == 1 {
			what := "is not valid UTF-8"
			if char == 0 {
				what = "has a NUL, as UTF-16 without a byte-order mark does"
			}
			line := 1 + bytes.Count(text[:offset], []byte("\n"))
			return nil, fmt.Errorf("line %d %s; save the file as UTF-8, or send its bytes as payload_b64u@FILE", line, what)
		}
		offset += size
	}
	return text, nil
}

func readBytes(r io.Reader, limit int) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(raw) > limit {
		return nil, fmt.Errorf("%w of %s", wire.ErrTooLong, wire.Size(limit))
	}
	return raw, err
}
