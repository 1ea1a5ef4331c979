package main

import (
	"bytes"
	"fmt"
	"net/http"
	"time"

	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// httpSignatures measures verify on raw HTTP requests that are signed as the official SDKs sign them.
func (b *bench) httpSignatures() {
	const count, target = 100_000, 3
	requests := b.write("signed-requests", count, func(i int) []byte { return signedRequest(b.signers[i%len(b.signers)], i) })
	messages := b.writeSigned("baseline-messages", count, small, b.signers[0])
	costs := b.best(b.runs, anpctl(requests, count, "verify", "--json"),
		job{args: []string{"baseline", "verify", "alice.pem"}, input: messages})
	ratio := costs[1].time.Seconds() / costs[0].time.Seconds()
	header("Work", "anpctl", "Baseline", "Ratio", "Target")
	row("`verify`, 100,000 signed HTTP requests (baseline: messages of 1 KB)", rate(count, costs[0]), rate(count, costs[1]),
		times(ratio), b.against(fmt.Sprintf("%dx", target), ratio >= target))
}

func signedRequest(from *keys.Identity, i int) []byte {
	body := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":"%d","method":"book","params":%s}`, i, payload(i, 3*small))
	r := must(http.NewRequest(http.MethodPost, "https://b.example/desk/rpc", bytes.NewReader(body)))
	r.Header.Set("Content-Type", "application/json")
	check(sign.HTTPRequest(r, body, from.Key, sign.Params{KeyID: from.KeyID, Expires: time.Now().Add(time.Hour)}))
	var text bytes.Buffer
	check(r.WriteProxy(&text))
	return text.Bytes()
}
