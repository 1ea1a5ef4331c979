package main

import (
	"fmt"
	"os"
	"os/exec"
)

// targets measures the work that has a performance target.
func (b *bench) targets() {
	header("Work", "anpctl", "Baseline", "Ratio", "Target")
	compare := func(work string, count int, target float64, ours, baseline job) {
		costs := b.best(b.runs, ours, baseline)
		ratio := costs[1].time.Seconds() / costs[0].time.Seconds()
		row(work, rate(count, costs[0]), rate(count, costs[1]), times(ratio),
			b.against(fmt.Sprintf("%gx", target), ratio >= target))
	}
	for _, load := range []struct {
		name                     string
		count, size              int
		verifyTarget, signTarget float64
	}{{"100,000 messages of 1 KB", 100_000, small, 3.5, 2.5}, {"400 messages of 250 KB", 400, large, 2.5, 2.5}} {
		unsigned := b.writeUnsigned(fmt.Sprintf("unsigned-%d", load.size), load.count, load.size)
		one := b.writeSigned(fmt.Sprintf("one-signer-%d", load.size), load.count, load.size, b.signers[0])
		few := b.writeSigned(fmt.Sprintf("four-signers-%d", load.size), load.count, load.size, b.signers...)
		// The baseline knows one key, so it gets messages of the same shape from one signer.
		baseline := job{args: []string{"baseline", "verify", "alice.pem"}, input: one}
		compare("`verify`, "+load.name, load.count, load.verifyTarget, anpctl(few, load.count, "verify", "--json"), baseline)
		compare("`sign`, "+load.name, load.count, load.signTarget, anpctl(unsigned, load.count, "sign"),
			job{args: []string{"baseline", "sign", "alice.pem", b.signers[0].KeyID}, input: unsigned, lines: load.count})
		if load.size == small {
			compare("`lint`, "+load.name+" (baseline: verify)", load.count, 6,
				anpctl(few, load.count, "lint", "--json"), baseline)
		}
	}
	b.startUp()
	b.longStream()
}

func (b *bench) startUp() {
	if _, err := exec.LookPath("curl"); err != nil {
		row("One `sign` or `verify`", "skipped: curl is not installed", "", "", "")
		return
	}
	costs := b.best(50*b.runs, job{args: []string{"curl", "--version"}},
		anpctl(b.writeUnsigned("one-unsigned", 1, small), 1, "sign"),
		anpctl(b.writeSigned("one-signed", 1, small, b.signers[0]), 1, "verify"))
	for i, name := range []string{"sign", "verify"} {
		ours, curl := costs[i+1], costs[0]
		row("One `"+name+"`, whole process (baseline: `curl --version`)", milliseconds(ours), milliseconds(curl),
			times(curl.time.Seconds()/ours.time.Seconds()), b.against("1x", ours.time <= curl.time))
	}
}

func (b *bench) longStream() {
	const count, limit = 1_000_000, 150e6
	signing := b.once(anpctl(b.writeUnsigned("million", count, small), count, "sign", "--expires", "1h"))
	check(os.Rename(b.path("output"), b.path("million")))
	costs := map[string]cost{"sign": signing}
	for _, name := range []string{"verify", "lint"} {
		costs[name] = b.once(anpctl("million", count, name, "--json"))
	}
	check(os.Remove(b.path("million")))
	for _, name := range []string{"verify", "sign", "lint"} {
		target := b.against("under 150 MB", costs[name].memory < limit)
		row("Peak memory of `"+name+"`, 1,000,000 messages", megabytes(costs[name]), "", "", target)
	}
}
