package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/anpctl/anpctl/internal/dev/testenv"
)

// outline lists a stream's items as "LINE TEXT", or "LINE!" for a broken one.
func outline(t rapid.TB, source io.Reader) []string {
	var got []string
	for r := NewReader(source); ; {
		item, err := r.Next()
		if err == io.EOF {
			return got
		} else if err != nil {
			t.Fatal(err)
		}
		if _, err := Parse(item.Text); err != nil {
			got = append(got, fmt.Sprintf("%d!", item.Line))
		} else {
			got = append(got, fmt.Sprintf("%d %s", item.Line, Compact(item.Text)))
		}
	}
}

func TestReaderCutsAndRecovers(t *testing.T) {
	const pretty = "{\n  \"a\": [\n    {\n      \"b\": 1\n    }\n  ]\n}\n"
	const compact = `{"a":[{"b":1}]}`
	for _, tc := range []struct{ name, stream, want string }{
		{"lines", "{}\n[1]\n\"s\"\n7", `1 {}|2 [1]|3 "s"|4 7`},
		{"CRLF and blank lines", "\r\n{}\r\n\r\n  \r\n{}\r\n", "2 {}|5 {}"},
		{"joined on one line", `{"a":1}{"a":2} {"a":3}`, `1 {"a":1}|1 {"a":2}|1 {"a":3}`},
		{"joined files with marks", "\uFEFF{}\n\uFEFF{}\uFEFF{}", "1 {}|2 {}|2 {}"},
		{"pretty", pretty + pretty, "1 " + compact + "|8 " + compact},
		{"pretty without indentation", "{\n\"a\": [\n{\n\"b\": 1\n}\n]\n}\n{}", "1 " + compact + "|8 {}"},
		{"brackets in strings", `{"a":"}{\"\\"}` + "\n{}", `1 {"a":"}{\"\\"}|2 {}`},
		{"cut in a string", "{}\n{\"a\":\"x\n{}\n", "1 {}|2!|3 {}"},
		{"cut in an escape", "{\"a\":\"x\\\n{}\n", "1!|2 {}"},
		{"cut after a value", "{\"a\":1\n{}\n", "1!|2 {}"},
		{"cut after a comma", "{\"a\":1,\n{}\n", "1!|2 {}"},
		{"cut after a colon", "{\"a\":\n{}\n{}\n", "1!|2 {}|3 {}"},
		{"cut in an array, then the end", "{\"a\":[1,\n{}\n", "1!|2 {}"},
		{"cut twice", "{\"a\":\n{\"b\":\n{}\n{}", "1!|2!|3 {}|4 {}"},
		{"cut, then blank lines and a quoted message", "{\"a\":1\n\n\n{}\n\"{}\"", `1!|4 {}|5 "{}"`},
		{"words", "{}\nhello\nworld\n{}", "1 {}|2!|3!|4 {}"},
		{"PEM", "-----BEGIN KEY-----\r\nAA\r\n12\r\n-----END KEY-----\r\nhello\n{}", "1!|5!|6 {}"},
		{"PEM cut short", "-----BEGIN KEY-----\nAA\n{}\n-----BEGIN KEY-----\nAA", "1!|3 {}|4!"},
		{"log prefixes", "INFO {\"a\":1}\n[WARN] {\"a\":1}\n{}", "1!|2!|3 {}"},
		{"numbered log prefix", "[1] {\"a\":1}\n{}", "1!|2 {}"},
		{"closed too early", "{\"a\":{}},\"b\":{}}\n{}", "1!|2 {}"},
		{"pretty with a trailing comma", strings.Replace(pretty, "1", "1,", 1) + pretty, "1!|8 " + compact},
		{"pretty with a broken string", strings.Replace(pretty, `"b"`, `"b`, 1) + pretty, "1!|8 " + compact},
		{"pretty with a broken first string", strings.Replace(pretty, `"a"`, `"a`, 1) + "{}", "1!|8 {}"},
		{"pretty cut short", pretty[:20] + "\n" + pretty, "1!|5 " + compact},
		{"pretty after a log prefix", "sent: " + pretty + "{}", "1!|8 {}"},
		{"indented lines", "  {\"a\":1\n  {}\n  {}", "1!|2 {}|3 {}"},
		{"an indented bad line among good ones", " nonsense\n{}\n  {}", "1!|2 {}|3 {}"},
		{"too deep", strings.Repeat("[", 300) + strings.Repeat("]", 300) + "\n{}", "1!|2 {}"},
		{"nothing", " \n\n", ""},
	} {
		if got := strings.Join(outline(t, strings.NewReader(tc.stream)), "|"); got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestReaderRefusesAnEndlessMessageAtTheLimit(t *testing.T) {
	for _, start := range []string{`{"a":"`, `[`, `x`} {
		item, err := NewReader(io.MultiReader(strings.NewReader(start), endless{})).Next()
		if _, parseErr := Parse(item.Text); err != nil || parseErr == nil || !strings.Contains(parseErr.Error(), "16 MiB") {
			t.Errorf("%s: got %v and %v", start, err, parseErr)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte("1"), len(p))), nil }

func TestReaderGoesOnAfterAnOversizedMessage(t *testing.T) {
	half := `  "` + strings.Repeat("x", MaxBytes/2) + "\",\n"
	stream := "[\n" + half + half + half + "  {}\n]\n{}\n" + `{"a":"` + strings.Repeat("x", MaxBytes) + "\"}\n{}"
	stream += "\n" + `{"a":"` + strings.Repeat("x", MaxBytes+1-len(`{"a":""}`)) + "\"}\n{}"
	if got := strings.Join(outline(t, strings.NewReader(stream)), "|"); got != "1!|7 {}|8!|9 {}|10!|11 {}" {
		t.Errorf("got %.200s", got)
	}
}

func TestReaderDoesNotWaitPastAValue(t *testing.T) {
	for _, text := range []string{"{}", "{}\n", "1\n", "{\"a\":\"cut\n", "\uFEFF{}\n"} {
		source := io.MultiReader(strings.NewReader(text), readerFunc(func([]byte) (int, error) {
			t.Errorf("%q: read on before returning the value", text)
			return 0, io.EOF
		}))
		if _, err := NewReader(source).Next(); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestReaderReportsAFailedRead(t *testing.T) {
	failure := errors.New("disk on fire")
	r := NewReader(io.MultiReader(strings.NewReader("{}\n{\"a\":"), iotest.ErrReader(failure)))
	if _, err := r.Next(); err != nil {
		t.Fatal(err)
	}
	if _, err := r.Next(); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}

func encodeUTF16(order binary.AppendByteOrder, units ...uint16) []byte {
	text := order.AppendUint16(nil, 0xFEFF)
	for _, unit := range units {
		text = order.AppendUint16(text, unit)
	}
	return text
}

func TestUTF16(t *testing.T) {
	units := utf16.Encode([]rune("{\"a\":\"你😀\"}\r\n{\"a\":\"😀\"}\r\n{}"))
	broken := slices.Delete(slices.Clone(units), 20, 21)
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		got := outline(t, iotest.OneByteReader(bytes.NewReader(encodeUTF16(order, broken...))))
		if strings.Join(got, "|") != `1 {"a":"你😀"}|2!|3 {}` {
			t.Errorf("%v: got %q", order, got)
		}
		text, err := ReadText(bytes.NewReader(encodeUTF16(order, units...)), 100)
		if err != nil || string(text) != string(utf16.Decode(units)) {
			t.Errorf("%v: got %q, %v", order, text, err)
		}
		for _, text := range [][]byte{encodeUTF16(order, broken...), append(encodeUTF16(order, units...), 'x')} {
			if _, err := ReadText(bytes.NewReader(text), 100); err == nil {
				t.Errorf("%v: half a character was accepted", order)
			}
		}
	}
}

func TestReadTextLimit(t *testing.T) {
	if _, err := ReadText(endless{}, 1<<20); !errors.Is(err, ErrTooLong) || !strings.Contains(err.Error(), "1 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestATruncatedLineLosesNoOther(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(testenv.JSONObject(), 1, 5).Draw(t, "lines")
		cut := rapid.IntRange(0, len(lines)-1).Draw(t, "cut")
		var want []string
		for i, line := range lines {
			if want = append(want, fmt.Sprintf("%d %s", i+1, Compact([]byte(line)))); i == cut {
				lines[i], want[i] = line[:rapid.IntRange(1, len(line)-1).Draw(t, "at")], fmt.Sprintf("%d!", i+1)
			}
		}
		if got := outline(t, iotest.HalfReader(strings.NewReader(strings.Join(lines, "\n")))); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func FuzzReader(f *testing.F) {
	for _, seed := range []string{"{}\n{\"a\":\n{}\n", "[x] {}\n  \"a\n}", "\xff\xfe{\x00}\x00", "\uFEFF{\"a\":\"\\\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		outline(t, iotest.OneByteReader(bytes.NewReader(stream)))
		// A text that is one good value is never cut.
		if _, err := Parse(stream); err == nil {
			got := outline(t, bytes.NewReader(stream))
			if len(got) != 1 || !strings.HasSuffix(got[0], " "+string(Compact(stream))) {
				t.Fatalf("got %q", got)
			}
		}
	})
}
