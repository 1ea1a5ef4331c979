package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/anpctl/anpctl/keys"
)

const fileBytes = 200 << 20

// files times a large attachment on its way through serve, against hashing it alone.
func (b *bench) files() {
	file := must(os.Create(b.path("large.bin")))
	must(io.CopyN(file, rand.NewChaCha8([32]byte{}), fileBytes))
	check(file.Sync()) // or it would be written back during the runs
	check(file.Close())

	server := b.command("anpctl", "serve", "--listen", "127.0.0.1:0", "--json")
	output := bufio.NewReader(must(server.StdoutPipe()))
	check(server.Start())
	defer server.Process.Kill() //nolint:errcheck // it has ended, unless a job failed
	var listening struct {
		URL string `json:"url"`
	}
	check(json.Unmarshal(must(output.ReadBytes('\n')), &listening))
	go discard(output)
	store := keys.OpenStore(b.path("home"))
	for _, name := range []string{"uploader", "downloader"} {
		check(store.Add(must(keys.NewIdentity(keys.Spec{Name: name, Domain: must(url.Parse(listening.URL)).Host}))))
	}

	send := anpctl("", 1, "send", "-i", "uploader", "downloader", "--file", "large.bin")
	costs := b.best(b.runs, job{args: []string{"sha256sum", "large.bin"}, lines: 1}, send)
	b.once(anpctl("", 1, "listen", "-i", "downloader", "--count", "1"))
	check(os.Rename(b.path("output"), b.path("input")))
	costs = append(costs, b.best(b.runs, anpctl("input", 1, "fetch", "-i", "downloader", "-o", "downloads"))...)
	check(server.Process.Kill())
	_ = server.Wait() // it was killed
	check(os.Remove(file.Name()))
	check(os.RemoveAll(b.path("downloads")))
	check(os.RemoveAll(b.path(filepath.Join("home", "objects"))))

	speed := func(c cost) string { return fmt.Sprintf("%.0f MB/s", fileBytes/1e6/c.time.Seconds()) }
	memory := func(c cost) string { return megabytes(c) + ", " + b.against("under 100 MB", c.memory < 100e6) }
	header("A file of 200 MiB", "Speed", "Against `sha256sum`", "Peak memory")
	row("`sha256sum`", speed(costs[0]), "", "")
	for i, name := range []string{"`send --file`", "`fetch`"} {
		c := costs[i+1]
		ratio := costs[0].time.Seconds() / c.time.Seconds()
		row(name, speed(c), times(ratio)+", "+b.against("at least 0.5x", ratio >= 0.5), memory(c))
	}
	row("`serve`, through both", "", "", memory(cost{memory: peakMemory(server.ProcessState)}))
}
