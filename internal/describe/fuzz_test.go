package describe

import (
	"net/url"
	"strings"
	"testing"
	"unicode"

	"github.com/anpctl/anpctl/internal/agent"
	"github.com/anpctl/anpctl/internal/client"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/openrpc"
)

func FuzzDescription(f *testing.F) {
	const methods = `"servers":[{"url":"/rpc"}],"methods":[{"name":"book","paramStructure":"by-position","params":[
		{"name":"room","required":true,"schema":{"$ref":"#/components/schemas/Room"}},
		{"name":"n","schema":{"anyOf":[{"type":["integer","null"]},{"enum":["all",1.5]}],"default":1}}],
		"result":{"schema":{"type":"array","items":{"const":true}}}},
		{"name":"list","params":{"properties":{"q":{"type":"string"}},"required":["q"]}}],
		"components":{"schemas":{"Room":{"type":"object","properties":{"next":{"$ref":"#/components/schemas/Room"}}}}}`
	f.Add(`{"openrpc":"1.3.2",`+methods+`}`, `{"room":{"next":{}},"n":2}`)
	f.Add(`{"name":"Desk","interfaces":[{"protocol":"openrpc","humanAuthorization":true,"content":{`+methods+`}}]}`, `7`)
	network, err := transport.New(transport.Config{})
	if err != nil {
		f.Fatal(err)
	}
	finder := Finder{&agent.Agent{Client: client.New(client.Config{Transport: network})}}
	at := client.Endpoint{URL: &url.URL{Scheme: "https", Host: "localhost:1"}}
	f.Fuzz(func(t *testing.T, text, typed string) {
		root, err := wire.Parse([]byte(text))
		if err != nil {
			return
		}
		// The merger is used without Load, which would fetch the URLs that the fuzzer makes up.
		a, source := &Agent{}, Source{at, root}
		m := merger{Finder: finder, agent: a, description: source, byName: map[string]*Method{}, budget: maxSchemaBytes}
		m.add(source, false)
		for entry := range openrpc.Field(root, "interfaces").Children() {
			if openrpc.Speaks(entry) {
				m.add(Source{at, openrpc.Inline(entry)}, asksHuman(entry))
			}
		}
		for _, method := range a.Methods {
			input := method.Input()
			if !input.Exists() {
				t.Fatalf("the input schema of %q is not JSON", method.Name)
			}
			if value, err := wire.Parse([]byte(typed)); err == nil {
				_ = input.Check(value) // either answer may be right
			}
			for _, p := range method.Params {
				for _, value := range [][]byte{p.Schema.Example(), p.Schema.Convert(strings.ToValidUTF8(typed, ""))} {
					if _, err := wire.Parse(value); err != nil {
						t.Fatalf("%q, a %s, got the value %q: %v", p.Name, p.Schema, value, err)
					}
				}
			}
		}
	})
}

func FuzzDecodeError(f *testing.F) {
	f.Add([]byte(`{"error":{"code":-32602,"message":"no \u001b[2J room","data":{"field":"room"}}}`))
	f.Fuzz(func(t *testing.T, response []byte) {
		if _, text := DecodeError(response); strings.ContainsFunc(text, unicode.IsControl) {
			t.Fatalf("%q is not safe to show", text)
		}
	})
}
