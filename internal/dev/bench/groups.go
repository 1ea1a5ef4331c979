package main

import (
	"fmt"
	"os"

	"github.com/anpctl/anpctl/internal/agent/group"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/catalog"
)

// groups times messages to a group, one at a time, while none of its members listens.
func (b *bench) groups() {
	header("One message to a group", "100 members", "1,000 members", "Ratio", "Target", "Store at 1,000")
	owner := b.signers[0]
	members, remove := b.addIdentities(b.size(1000) - 1)
	defer remove()
	for _, load := range []struct {
		name        string
		count, size int
	}{{"1 KB", b.size(100), small}, {"250 KB", b.size(20), large}} {
		measure := func(size int) cost {
			return b.bestOf(func() cost {
				url, stop := b.serve()
				defer stop()
				did := b.createGroup(url, members[:size-1])
				input := b.write("input", load.count, func(i int) []byte {
					return signed(owner, must(catalog.Build(catalog.Draft{Method: "group.send", Target: did, Body: payload(i, load.size)})))
				})
				return b.once(anpctl(input, load.count, "call", "--endpoint", url)).each(load.count)
			})
		}
		hundred, thousand := measure(b.size(100)), measure(b.size(1000))
		ratio := thousand.time.Seconds() / hundred.time.Seconds()
		stored := cost{memory: must(os.Stat(b.path("home/endpoint.db"))).Size()}
		row(fmt.Sprintf("%s, %d times", load.name, load.count), milliseconds(hundred), milliseconds(thousand), times(ratio),
			b.against("at most 10x", ratio <= 10), megabytes(stored))
	}
}

func (b *bench) createGroup(url string, members []string) string {
	draft := must(group.Create(group.Defaults("bench"), b.signers[0].DID, members))
	check(os.WriteFile(b.path("group"), draft.Body, 0o600))
	b.once(anpctl("", 1, "call", draft.Method, "--body", "group", "--profile", catalog.GroupBase, "--endpoint", url))
	return must(wire.Parse(must(os.ReadFile(b.path("output"))))).Find("/result/group_did").Text()
}
