package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/anpctl/anpctl/internal/wire/catalog"
	"github.com/anpctl/anpctl/keys"
	"github.com/anpctl/anpctl/sign"
)

// Sizes of a message's payload. With the envelope and its proof, small gives about 1.1 KB.
const (
	small = 100
	large = 250_000
)

var words = strings.Fields(`order invoice 订单 发票 shipped <pending> café total "quoted" item 😀 warehouse a&b tomorrow`)

// payload returns about size bytes of rows with text, numbers and nesting, the same for the same seed.
func payload(seed, size int) []byte {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	word := func() string { return words[random.IntN(len(words))] }
	text := []byte(`{"payload":{"rows":[`)
	for len(text) < size {
		text = fmt.Appendf(text, `{"sku":"S-%d","note":%q,"price":%d.%d5,"count":%d,"tags":[%q,%q],"paid":%t},`,
			random.IntN(1e6), word()+" "+word()+" "+word(), random.IntN(1000), random.IntN(10), random.IntN(50),
			word(), word(), random.IntN(2) == 0)
	}
	return append(text[:len(text)-1], "]}}"...)
}

func (b *bench) request(from *keys.Identity, body []byte) []byte {
	return must(catalog.Build(catalog.Draft{Method: "direct.send", Sender: from.DID, Target: b.bob.DID, Body: body}))
}

// signed signs a request to stay valid for the whole benchmark.
func signed(from *keys.Identity, request []byte) []byte {
	return must(sign.Request(request, from.Key, sign.Params{KeyID: from.KeyID, Expires: time.Now().Add(time.Hour)}))
}

// write makes an input file of count lines, and returns its name. It calls line from two goroutines.
func (b *bench) write(name string, count int, line func(i int) []byte) string {
	file := must(os.Create(b.path(name)))
	out := bufio.NewWriter(file)
	var lines [2]chan []byte
	for first := range lines {
		lines[first] = make(chan []byte, 16)
		go func() {
			for i := first; i < count; i += len(lines) {
				lines[first] <- append(line(i), '\n')
			}
		}()
	}
	for i := range count {
		must(out.Write(<-lines[i%len(lines)]))
	}
	check(out.Flush())
	check(file.Close())
	return name
}

func (b *bench) writeUnsigned(name string, count, size int) string {
	return b.write(name, count, func(i int) []byte { return b.request(b.signers[0], payload(i, size)) })
}

func (b *bench) writeSigned(name string, count, size int, signers ...*keys.Identity) string {
	return b.write(name, count, func(i int) []byte {
		from := signers[i%len(signers)]
		return signed(from, b.request(from, payload(i, size)))
	})
}
