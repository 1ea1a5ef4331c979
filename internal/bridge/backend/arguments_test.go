package backend

import (
	"cmp"
	"testing"

	"github.com/anpctl/anpctl/internal/wire"
)

func TestCoerce(t *testing.T) {
	schema, err := wire.Parse([]byte(`{"required":["need"],"$defs":{
		"room":{"type":"object","properties":{"beds":{"type":"integer"},"next":{"$ref":"#/$defs/room"}}},
		"loop":{"anyOf":[{"$ref":"#/$defs/loop"}]}},"properties":{
		"need":{"type":"integer"},"text":{"type":"string"},"id":{"type":"string","minLength":1},
		"did":{"type":"string","pattern":"^did:"},"at":{"type":"string","format":"date"},"mode":{"enum":["a"]},
		"on":{"type":"boolean"},"free":{"type":"object"},"any":{},"either":{"type":["string","object"]},
		"maybe":{"anyOf":[{"$ref":"#/$defs/room"},{"type":"null"}]},"old":{"type":"integer","nullable":true},
		"rooms":{"type":"array","items":{"$ref":"#/$defs/room"}},"loop":{"$ref":"#/$defs/loop"},
		"lost":{"$ref":"#/nowhere"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for given, want := range map[string]string{ // "" is for arguments that stay as they are
		`{"text":null,"id":"","did":"","at":"","mode":"","on":"","free":"null","rooms":""}`: `{}`,
		`{"need":"9007199254740993","on":"true","free":" {\"a\":null,\"b\":\"1\"}"}`:        `{"need":9007199254740993,"on":true,"free":{"a":null,"b":"1"}}`,
		`{"rooms":"[\"{\\\"beds\\\":\\\"2\\\"}\",{\"next\":{\"beds\":null}}]"}`:             `{"rooms":[{"beds":2},{"next":{}}]}`,
		`{"maybe":"{\"beds\":1.0}"}`: `{"maybe":{"beds":1.0}}`,
		`{"text":"{\"a\":1}","id":"007","any":"[1]","either":"{}","other":"{}"}`:  "",
		`{"text":"","any":null,"maybe":null,"old":null,"need":null,"other":null}`: "",
		`{"text":"null","free":"[1]","on":"yes","need":"","rooms":"[1"}`:          "",
		`{"loop":"1","lost":"1"}`: "",
	} {
		arguments, _ := wire.Parse([]byte(given))
		if got := string(coerce(arguments, schema).Raw()); got != cmp.Or(want, given) {
			t.Errorf("%s became %s", given, got)
		}
	}
}

func TestWithoutCommands(t *testing.T) {
	for advice, want := range map[string]string{
		"Run `anpctl verify` on it: it names the mistake. Then sign again.": "Then sign again.",
		"Pick one that `anpctl caps` lists.":                                "Pick one that anp.get_capabilities lists.",
		"sign the message, for example with `anpctl sign`":                  "sign the message",
		"a.example is not trusted; give its CA with --ca-file":              "a.example is not trusted",
		"set meta.profile; use a-b. Done.":                                  "set meta.profile; use a-b. Done.",
	} {
		if got := WithoutCommands(advice); got != want {
			t.Errorf("%q became %q", advice, got)
		}
	}
}
