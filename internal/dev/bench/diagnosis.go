package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/anpctl/anpctl/inspect"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/sign"
)

// diagnosis measures what naming a mistake costs, beside verifying good messages of the same shape.
func (b *bench) diagnosis() {
	header("Input", "Mistake", "Broken", "Good", "Ratio", "Limit")
	const largest = wire.MaxBytes - 4096
	for _, load := range []struct {
		name  string
		count int
		limit float64
		body  func(i int) []byte
	}{
		{grouped(b.size(10_000)) + " messages of 1 KB", b.size(10_000), 10, func(i int) []byte { return payload(i, small) }},
		{"One message, 16 MiB of text", 1, 20, func(int) []byte {
			const phrase = "order 订单 <1> "
			return []byte(`{"text":"` + strings.Repeat(phrase, b.size(largest)/len(phrase)) + `"}`)
		}},
		{"One message, 900,000 values", 1, 20, func(int) []byte { return payload(0, b.size(11<<20)) }},
	} {
		alice := b.signers[0]
		good := func(i int) []byte { return signed(alice, b.request(alice, load.body(i))) }
		goodCost := b.best(b.runs, anpctl(b.write("good", load.count, good), load.count, "verify", "--json"))[0]
		for _, mistake := range []struct {
			name  string
			apply func([]byte) []byte
		}{
			{"three at once", b.signCarelessly},
			{"content changed", corruptAfter(`"message_id":"`)},
			{"unexplained", corruptAfter(`;nonce=\"`)},
		} {
			broken := b.write("broken", load.count, func(i int) []byte { return mistake.apply(good(i)) })
			c := b.best(b.runs, anpctl(broken, load.count, "verify", "--json").failing())[0]
			ratio := c.time.Seconds() / goodCost.time.Seconds()
			limit := b.against(fmt.Sprintf("%gx", load.limit), ratio <= load.limit)
			row(load.name, mistake.name, milliseconds(c), milliseconds(goodCost), times(ratio), limit)
		}
	}
}

func corruptAfter(text string) func([]byte) []byte {
	return func(m []byte) []byte { return bytes.Replace(m, []byte(text), []byte(text+"x"), 1) }
}

// signCarelessly signs a message again, with json-html-escapes, base-http-method and base-crlf.
func (b *bench) signCarelessly(message []byte) []byte {
	covered, _ := inspect.Cover(message)
	escapeHTML := strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`)
	digest := sign.ContentDigest([]byte(escapeHTML.Replace(string(covered.JSON))))
	mistakes := strings.NewReplacer(sign.ContentDigest(covered.JSON), digest, "direct.send", "POST", "\n", "\r\n")
	base := mistakes.Replace(string(covered.Base))
	signature := "sig1=:" + base64.StdEncoding.EncodeToString(must(b.signers[0].Key.Sign([]byte(base)))) + ":"

	e := must(wire.ParseEnvelope(message))
	proof := e.Auth.Get("origin_proof").Edit(wire.SetText("contentDigest", digest), wire.SetText("signature", signature))
	return e.WithParams(wire.Set("auth", e.Auth.Edit(wire.Set("origin_proof", proof))))
}
