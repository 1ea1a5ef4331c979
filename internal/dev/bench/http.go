package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// httpSignatures measures verify on raw HTTP requests that are signed as the official SDKs sign them.
func (b *bench) httpSignatures() {
	const target = 3
	count := b.size(100_000)
	requests := b.write("signed-requests", count, func(i int) []byte { return signedRequest(b.signers[i%len(b.signers)], i) })
	ours := b.best(b.runs, anpctl(requests, count, "verify", "--json"))[0].each(count)
	baseline := b.baselineVerify(count, small)
	ratio := baseline.time.Seconds() / ours.time.Seconds()
	header("Work", "anpctl", "Baseline", "Ratio", "Target")
	row("`verify`, "+grouped(count)+" signed HTTP requests (baseline: messages of 1 KB)", rate(1, ours), rate(1, baseline),
		times(ratio), b.against(fmt.Sprintf("%dx", target), ratio >= target))
}

func (b *bench) verifyHAR(count int) cost {
	entries := b.write("input", count, func(i int) []byte {
		r, body := newSignedRequest(b.signers[i%len(b.signers)], i)
		var headers [][]byte
		for name := range r.Header {
			headers = append(headers, wire.NewObject(wire.SetText("name", name), wire.SetText("value", r.Header.Get(name))))
		}
		entry := fmt.Appendf(nil, `{"startedDateTime":%q,"request":{"method":"POST","url":%q,"httpVersion":"HTTP/1.1",`+
			`"headers":[%s],"postData":{"mimeType":"application/json","text":%s}},"response":{"status":204,"headers":[]}}`,
			time.Now().Format(time.RFC3339), r.URL, bytes.Join(headers, []byte(",")), wire.Quote(string(body)))
		if i == 0 {
			entry = append([]byte(`{"log":{"version":"1.2","entries":[`), entry...)
		}
		if i == count-1 {
			return append(entry, "]}}"...)
		}
		return append(entry, ',')
	})
	return b.best(b.runs, anpctl(entries, count, "verify", "--json"))[0]
}

// httpRequests runs one process for each request.
func (b *bench) httpRequests(count int) cost {
	url, stop := b.serve()
	defer stop()
	check(os.WriteFile(b.path("input"), must(catalog.Build(catalog.Draft{Method: "anp.get_capabilities"})), 0o600))
	return b.repeat(count, anpctl("", 0, "http", url, "--body", "input"))
}

// describe reads a description whose methods each refer to a schema of their own.
func (b *bench) describe(count int) cost {
	var methods [][]byte
	var schemas []wire.Member
	for i := range count {
		methods = append(methods, fmt.Appendf(nil, `{"name":"order_%d","description":"Places an order.","params":[`+
			`{"name":"order","required":true,"schema":{"$ref":"#/components/schemas/Order%[1]d"}},`+
			`{"name":"note","schema":{"type":"string"}}],"result":{"name":"id","schema":{"type":"string"}}}`, i))
		schemas = append(schemas, wire.Set(fmt.Sprint("Order", i),
			[]byte(`{"type":"object","properties":{"sku":{"type":"string"},"count":{"type":"integer"}},"required":["sku"]}`)))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"openrpc":"1.3.2","info":{"title":"Orders","version":"1"},"servers":[{"url":"/rpc"}],`+
			`"methods":[%s],"components":{"schemas":%s}}`, bytes.Join(methods, []byte(",")), wire.NewObject(schemas...))
	}))
	defer server.Close()
	c := b.best(5*b.runs, anpctl("", 0, "describe", server.URL+"/interface.json"))[0]
	if listed := bytes.Count(must(os.ReadFile(b.path("output"))), []byte("order_")); listed < count {
		panic(fmt.Sprintf("describe listed %d methods, not %d", listed, count))
	}
	return c
}

func newSignedRequest(from *keys.Identity, i int) (*http.Request, []byte) {
	body := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":"%d","method":"book","params":%s}`, i, payload(i, 3*small))
	r := must(http.NewRequest(http.MethodPost, "https://b.example/desk/rpc", bytes.NewReader(body)))
	r.Header.Set("Content-Type", "application/json")
	check(sign.HTTPRequest(r, body, from.Key, sign.Params{KeyID: from.KeyID, Expires: time.Now().Add(time.Hour)}))
	return r, body
}

func signedRequest(from *keys.Identity, i int) []byte {
	r, _ := newSignedRequest(from, i)
	var text bytes.Buffer
	check(r.WriteProxy(&text))
	return text.Bytes()
}
