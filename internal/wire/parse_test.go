package wire

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gowebpki/jcs"
	"pgregory.net/rapid"

	"github.com/anpctl/anpctl/internal/dev/testenv"
)

func TestParseEnvelopeNamesTheCause(t *testing.T) {
	// ¦ marks the position that must be reported.
	for _, tc := range []struct {
		text, want string
		fault      Fault
	}{
		{`¦`, "empty", Malformed},
		{"¦ \n", "empty", Malformed},
		{`{"a":1¦,}`, "trailing comma", Malformed},
		{"{\"a\":[1¦,\n ]}", "trailing comma", Malformed},
		{`{"a":1}¦,`, "trailing comma", Malformed},
		{"{\n  ¦// note\n  \"a\":1}", "no comments", Malformed},
		{`{"a":1, ¦/* note */ "b":2}`, "no comments", Malformed},
		{`{"a":1 ¦# note`, "no comments", Malformed},
		{`{"a":1} ¦// note`, "no comments", Malformed},
		{`{¦'a': 1}`, "Python dict", Malformed},
		{`{"a":1, ¦'b': 1}`, "single quotes", Malformed},
		{`¦'{"a":1}'`, "single quotes", Malformed},
		{`{"a": ¦True}`, "True is Python", Malformed},
		{`{"a": [1, ¦None]}`, "None is Python", Malformed},
		{`{"a": ¦NaN}`, "no NaN", Malformed},
		{`{¦“a”: 1}`, "curly quotes", Malformed},
		{`{¦a: 1}`, "no quotes", Malformed},
		{`{¦\"a\":1}`, "quotes are escaped", Malformed},
		{"{¦\u00a0\"a\":1}", "no-break space", Malformed},
		{`¦2026-03-29 12:00:00 INFO sent {"a":1}`, "log prefix", Malformed},
		{`¦[INFO] {"a":1}`, "log prefix", Malformed},
		{`¦[12:00:00] {"a":1}`, "log prefix", Malformed},
		{"¦request: {\n", "log prefix", Malformed},
		{`{"a":{"b":1¦`, "cut off", Malformed},
		{"{\"a\":¦\n", "cut off", Malformed},
		{"{\"a\":\"hel¦\n", "cut off", Malformed},
		{`{"a":1}¦}`, "follows the end", Malformed},
		{"¦```json\n", "code fence", Malformed},
		{`¦hello`, "not JSON", Malformed},
		{`¦"{\"a\":1}"`, "quoted inside a string", NotObject},
		{`¦7`, "a number", NotObject},
		{`¦[{"a":1}]`, "array of messages", Batch},
		{`{"a":1,¦"a":2}`, `"a" appears twice`, DuplicateName},
		{`{"a":1,¦"\u0061":2}`, `"a" appears twice`, DuplicateName},
		{`{"a":"x¦\ud800"}`, "lone surrogate", BadUnicode},
		{`{"a":"¦\ud83dx and more text"}`, "lone surrogate", BadUnicode},
		{`{"a":"¦\udc00\ud800"}`, "lone surrogate", BadUnicode},
		{"{\"a\":\"caf¦\xe9 au lait\"}", "invalid UTF-8", BadUnicode},
		{"{¦\x00\"\x00a\x00", "UTF-16 without", BadUnicode},
		{`{"a":[¦1e400]}`, "overflows a double", NumberOverflow},
		{`{"a":¦-1` + strings.Repeat("0", 400) + `}`, "overflows a double", NumberOverflow},
		{`{"a":` + strings.Repeat("[", MaxDepth-1) + "¦[", "256 levels", OverLimit},
		{`{"a":[` + strings.Repeat("0,", MaxValues-2) + "¦0]}", "1,000,000 values", OverLimit},
		{`¦{"a":"` + strings.Repeat("x", MaxBytes) + `"}`, "16 MiB", OverLimit},
	} {
		before, after, _ := strings.Cut(tc.text, "¦")
		_, err := ParseEnvelope([]byte(before + after))
		got, ok := errors.AsType[*SyntaxError](err)
		if !ok || got.Fault != tc.fault || got.Offset != len(before) || !strings.Contains(got.Message, tc.want) {
			t.Errorf("%.60q: got %+v, want fault %d at %d with %q", tc.text, got, tc.fault, len(before), tc.want)
		}
	}
}

func TestParseAcceptsWhatIsJustWithinTheLimits(t *testing.T) {
	for name, text := range map[string]string{
		"depth":  strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth),
		"values": "[" + strings.Repeat("0,", MaxValues-2) + "0]",
		"bytes":  `"` + strings.Repeat("x", MaxBytes-2) + `"`,
	} {
		if _, err := Parse([]byte(text)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestPointers(t *testing.T) {
	root := mustParse(t, `{"a/b": [10, {"\u007e": null}], "c": {}}`)
	for pointer, raw := range map[string]string{
		"/a~1b/0": "10", "/a~1b/1/~0": "null", "/c": "{}",
		"/c/d": "", "/c/d/e~1f": "", "/a~1b/7": "", "/": "",
	} {
		if v := root.Find(pointer); v.Pointer() != pointer || string(v.Raw()) != raw {
			t.Errorf("Find(%q) is %q at %q, want %q", pointer, v.Raw(), v.Pointer(), raw)
		}
	}
}

func TestRoundedIntegers(t *testing.T) {
	for want, numbers := range map[bool][]string{
		true: {
			"9007199254740993", "-9007199254740993", "1152921504606846976", "9007199254740993.0", "9.007199254740993e15", "90071992547409930E-1",
			"0.9007199254740993e+16", "9007199254740992.5", "99.999999999999999999", "100.00000000000000001", "1.00000000000000000001e21",
			"0." + strings.Repeat("0", 200_000) + "5e200001",
		},
		false: {
			"9007199254740992", "9007199254740992.000", "1000000000000000000000", "1e21", "1E+23", "1234567890123456800", "12345678901234568e2",
			"0.1", "0.10000000000000001", "333333333.33333329", "-0", "0.000000000000000000e5", "1e-400", "0.001e3",
		},
	} {
		for _, number := range numbers {
			root := mustParse(t, `{"before":9007199254740993,"a":[`+number+`],"after":9007199254740993}`)
			found := slices.Collect(root.Get("a").RoundedIntegers())
			if got := len(found) == 1 && found[0].Pointer() == "/a/0"; got != want || len(found) > 1 {
				t.Errorf("%.40s: found %d, want rounded to be %v", number, len(found), want)
			}
		}
	}
}

func TestEditKeepsOtherBytes(t *testing.T) {
	root := mustParse(t, `{"\u0061":1.0, "b":"\u00e9", "c":[ 1 ], "d":0}`)
	got := root.Edit(Drop("d"), SetText("b", "<\n>"), Set("e", []byte("true")), Drop("absent"))
	if want := `{"\u0061":1.0,"b":"<\n>","c":[ 1 ],"e":true}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := Compact([]byte("{ \"a\" : [ 1.0, \"\\u00e9 <\" ]\n}")), `{"a":[1.0,"\u00e9 <"]}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCanonicalVectors(t *testing.T) {
	inputs, _ := filepath.Glob(filepath.Join(testenv.Vectors(t, "jcs/input"), "*.json"))
	if len(inputs) == 0 {
		t.Fatal("no vectors")
	}
	for _, input := range inputs {
		want := testenv.Read(t, testenv.Vectors(t, "jcs/output/"+filepath.Base(input)))
		if got, err := Canonical(testenv.Read(t, input)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s: got %s, %v; want %s", filepath.Base(input), got, err, want)
		}
	}
}

// Large texts take another canonicaliser, and must get the same bytes from it.
func TestLargeTextsAreCanonicalisedAlike(t *testing.T) {
	var values []string
	for seed := range 400 {
		values = append(values, testenv.JSONValue().Example(seed))
	}
	text := []byte("[" + strings.Join(values, ",") + strings.Repeat(",1.0", maxBytesForJCS/4) + "]")
	want, err := jcs.Transform(text)
	if got, _ := Canonical(text); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the two canonical forms differ (%v)", err)
	}
}

func TestSpansCoverEachValue(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) { checkTree(t, []byte(testenv.JSONValue().Draw(t, "text"))) })
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a":[1,2.5e3,{"b":null}],"\u00e9":"x"}`, `{'a': True,}`, `[INFO] {"a":"\ud800"}`, "1e400", `"a" "b"`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		_, err := Parse(text)
		if err == nil {
			checkTree(t, text)
			return
		}
		syntax, ok := errors.AsType[*SyntaxError](err)
		if !ok || syntax.Offset > len(text) || strings.ContainsAny(syntax.Message, "\x1b\n") {
			t.Fatalf("bad error %#v", err)
		}
		if jsontext.Value(text).IsValid() && syntax.Fault != NumberOverflow && syntax.Fault != OverLimit {
			t.Fatalf("good JSON was refused: %v", err)
		}
	})
}

func checkTree(t rapid.TB, text []byte) {
	root, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	for v := range root.Descendants() {
		if !jsontext.Value(v.Raw()).IsValid() || root.Find(v.Pointer()) != v {
			t.Fatalf("%q has the bytes %q", v.Pointer(), v.Raw())
		}
	}
	other, err := CanonicalPart(text)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Canonical(text); err != nil || !bytes.Equal(got, other) {
		t.Fatalf("jcs gives %q, %v; jsontext gives %q", got, err, other)
	}
}

func mustParse(t *testing.T, text string) Value {
	t.Helper()
	v, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestALongPointerIsThatOfAnAncestor(t *testing.T) {
	fits := strings.Repeat("n", MaxPointer-len("/a~1/0//b"))
	for name, want := range map[string]string{fits: "/a~1/0/" + fits + "/b", fits + "n": "/a~1/0/" + fits + "n", strings.Repeat("n", 5000): "/a~1/0"} {
		text := `{"a/":[{"` + name + `":{"b":1}}]}`
		v := mustParse(t, text).Find("/a~1/0/" + name + "/b")
		if got, whole := v.ShortPointer(); got != want || whole != (got == v.Pointer()) {
			t.Errorf("a name of %d bytes: got %.20s (%d bytes), whole is %v", len(name), got, len(got), whole)
		}
		_, err := Parse([]byte(strings.Replace(text, `"b":1`, `"b":1,"b":1`, 1)))
		if syntax, _ := errors.AsType[*SyntaxError](err); syntax.Pointer != want || !strings.Contains(syntax.Message, `"b"`) {
			t.Errorf("a name of %d bytes: the error is at %.20s (%d bytes)", len(name), syntax.Pointer, len(syntax.Pointer))
		}
	}
}

func TestAColumnCountsCharacters(t *testing.T) {
	item := Item{Line: 3, Column: 5, Text: []byte("a\n" + strings.Repeat("aé订😀", 7) + "x")}
	if line, column := item.Position(len(item.Text) - 1); line != 4 || column != 29 {
		t.Errorf("got %d:%d, want 4:29", line, column)
	}
}
