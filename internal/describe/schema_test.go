package describe

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/openrpc"
)

func parse(t *testing.T, text string) wire.Value {
	t.Helper()
	v, err := wire.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestConvert(t *testing.T) {
	for _, c := range [][3]string{
		{`{"type":"integer"}`, "10", `10`},
		{`{"type":"integer"}`, "12345678901234567890123", `12345678901234567890123`},
		{`{"type":"integer"}`, "1.5", `"1.5"`},
		{`{"type":"string"}`, "007", `"007"`},
		{`{"type":["string","number"]}`, "7", `"7"`},
		{`{"anyOf":[{"type":"number"},{"type":"null"}]}`, "null", `null`},
		{`{"allOf":[{"type":"boolean"}]}`, "true", `true`},
		{`{"enum":[1,2]}`, "2", `2`},
		{`{"type":"array"}`, "[1]", `[1]`},
		{`{}`, "7", `"7"`},
		{`{}`, `{"a":1}`, `{"a":1}`},
	} {
		if got := (Schema{parse(t, c[0])}).Convert(c[1]); string(got) != c[2] {
			t.Errorf("%s makes %s of %s, want %s", c[0], got, c[1], c[2])
		}
	}
}

func TestCheck(t *testing.T) {
	schema := Schema{parse(t, `{"properties":{"size":{"enum":["S","M"]},"tags":{"items":{"type":"string"}},
		"slot":{"anyOf":[{"type":"null"},{"type":"object","properties":{"hour":{"type":"integer"}},"required":["hour"]}]}}}`)}
	for value, want := range map[string]string{
		`{"size":"M","slot":null,"unrelated":1}`: "<nil>",
		`{"size":"L"}`:                           `size must be "S"|"M", not "L"`,
		`{"tags":["a",2]}`:                       "tags[1] must be string, not 2",
		`{"slot":{}}`:                            "missing slot[hour] (integer)",
		`{"slot":{"huor":1}}`:                    `there is no parameter "slot[huor]"; did you mean "hour"?`,
		`{"slot":3}`:                             "slot must be null|object, not 3",
	} {
		if got := fmt.Sprint(schema.Check(parse(t, value))); got != want {
			t.Errorf("%s: %s, want %s", value, got, want)
		}
	}
}

func TestReferencesAreInlined(t *testing.T) {
	for schema, want := range map[string]string{
		`{"$ref":"#/components/schemas/room_name","title":"R"}`:        `{"type":"string","title":"R"}`,
		`{"$defs":{"N":{"type":"null"}},"items":{"$ref":"#/$defs/N"}}`: `{"items":{"type":"null"}}`,
		`{"$ref":"#/components/schemas/Tree"}`:                         `{"properties":{"child":{}}}`,
		`{"$ref":"https://example.com/s.json"}`:                        `{}`,
		`{"default":{"$ref":"data"}}`:                                  `{"default":{"$ref":"data"}}`,
	} {
		document := parse(t, `{"schema":`+schema+`,"components":{"schemas":{"RoomName":{"type":"string"},
			"Tree":{"properties":{"child":{"$ref":"#/components/schemas/Tree"}}}}}}`)
		in := inliner{refs: openrpc.NewResolver(document), budget: new(maxSchemaBytes)}
		if got := in.inline(document.Get("schema")); string(got) != want {
			t.Errorf("%s became %s, want %s", schema, got, want)
		}
	}
}

func TestRemoteDocumentCannotNameATrustedLoopbackPort(t *testing.T) {
	network, err := transport.New(transport.Config{})
	if err != nil {
		t.Fatal(err)
	}
	network.Trust("localhost:7443")
	f := Finder{&agent.Agent{Client: client.New(client.Config{Transport: network})}}
	_, err = f.link("https://localhost:7443/anp", client.Endpoint{URL: &url.URL{Scheme: "https", Host: "example.com"}})
	if !strings.Contains(fmt.Sprint(err), "is on this machine") {
		t.Errorf("the error is %v", err)
	}
}
